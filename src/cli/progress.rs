//! A live line for each running function, if stderr is a terminal.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use tablecast_core::{Error, Name};
use tablecast_engine::Event;

use super::{json_log, report};

const RUNNING: &str = "{spinner} {prefix}  {human_pos} rows, {elapsed}";
const FINISHED: &str = "  {prefix}  {msg}";
const TICK: Duration = Duration::from_millis(100);

/// The bars of one cycle. Clones share them.
#[derive(Clone, Default)]
pub(super) struct Progress {
    screen: MultiProgress,
    bars: Arc<Mutex<HashMap<Name, ProgressBar>>>,
}

impl Progress {
    pub(super) fn show(&self, event: &Event) {
        match event {
            Event::Waiting { function, .. } => {
                self.screen.suspend(|| {
                    report::say(format_args!("waiting for another run of `{function}` to end"))
                });
            }
            Event::Retrying { error, delay, .. } => {
                self.warn(&report::retrying(error, *delay));
            }
            Event::Warning(error) => self.warn(error),
            Event::Started { function, .. } if !self.screen.is_hidden() && !json_log::is_on() => {
                let bar = self.screen.add(ProgressBar::no_length().with_style(style(RUNNING)));
                bar.set_prefix(function.to_string());
                bar.enable_steady_tick(TICK);
                self.bars().insert(function.clone(), bar);
            }
            Event::Rows { function, rows, .. } => {
                if let Some(bar) = self.bars().get(function) {
                    bar.set_position(*rows);
                }
            }
            Event::Finished(outcome) => {
                if let Some(bar) = self.bars().get(&outcome.function) {
                    bar.set_style(style(FINISHED));
                    bar.finish_with_message(report::describe(&outcome.status));
                }
            }
            _ => {}
        }
    }

    /// Makes way for the summary.
    pub(super) fn clear(&self) {
        self.bars().drain().for_each(|(_, bar)| bar.finish_and_clear());
    }

    fn warn(&self, warning: &Error) {
        self.screen.suspend(|| report::warning(warning));
    }

    fn bars(&self) -> MutexGuard<'_, HashMap<Name, ProgressBar>> {
        self.bars.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the templates are valid")
}

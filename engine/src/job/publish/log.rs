//! A publisher's place in its source's log, which is one for all its tables and is never rewound.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tablecast_core::{
    ErrorKind, Extent, Log, LogRead, Name, ReadRequest, Result, State, TableRead,
    internal::{Draft, Progress, Slots},
};
use tracing::{Instrument, info_span};
use xxhash_rust::xxh3::xxh3_64;

use super::{PublishJob, SOURCE, names};
use crate::{
    Engine,
    job::{RunOutput, slot::Slot},
};

const LOG: Slot<Bookmark> = Slot::new("log");

/// Saved before the first read, which may leave something at the source even if it fails.
const CONSUMER: Slot<String> = Slot::new("consumer");

/// How much of a function's name goes into that of a consumer.
const NAME_CHARS: usize = 31;

#[derive(Serialize, Deserialize)]
struct Bookmark {
    position: State,
    /// A hash of all that was declared about its tables then.
    declared: u64,
}

/// The name under which a function has read a log, if its source may still keep anything for it.
pub(crate) fn consumer(progress: &Progress) -> Result<Option<String>> {
    CONSUMER.get(progress)
}

/// A request that names a function as its log's consumer, and has its position.
pub(crate) async fn log_request(
    engine: &Engine,
    function: &Name,
    progress: &Progress,
) -> Result<ReadRequest> {
    let name = progress.first_name.clone().unwrap_or_else(|| function.to_string());
    let store = engine.store.identity().await?;
    let words = name.split(|it: char| !it.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    let words = words.format("_").to_string().to_ascii_lowercase();
    let hash = xxh3_64(format!("{name} in {store}").as_bytes());
    Ok(ReadRequest::default()
        .with_consumer(format!("{words:.NAME_CHARS$}_{hash:016x}"))
        .with_position(LOG.get(progress)?.map(|it| it.position)))
}

impl PublishJob<'_> {
    /// With no key, changes can't be netted for the checks, and a delete may be of a row that a check
    /// turned away. So such a table gets a second chance, as a whole.
    pub(super) async fn read_log(&mut self, log: &dyn Log) -> Result<RunOutput> {
        let mut before = self.job.progress.clone();
        loop {
            let mut keyless = Vec::new();
            let error = match self.read_once(log, &mut keyless).await {
                Ok(done) => return Ok(done),
                Err(error) => error,
            };
            let is_at = |table: &&Name| error.place().table == Some(table.to_string());
            let found = keyless.iter().find(is_at).filter(|_| error.kind() == ErrorKind::Data);
            let Some(table) = found.map(Name::bare) else { return Err(error) };
            if SOURCE.of(table).get(&before)?.is_none() {
                return Err(error);
            }
            self.job.notices.say(format!("table `{table}` is read again: {}", error.message()));
            SOURCE.of(table).clear(&mut before);
            self.job.progress = before.clone();
        }
    }

    /// Records that it is about to read a log.
    pub(super) async fn enlist(&mut self) -> Result<()> {
        if consumer(&self.job.progress)?.is_some() {
            return Ok(());
        }
        // A function that was renamed still reads its log under the name that this one has now.
        let others = self.job.engine.store.all_progress().await?;
        let own = self.job.node().name.to_string();
        if self.job.progress.first_name.is_none()
            && others.values().any(|it| it.first_name.as_ref() == Some(&own))
        {
            self.job.progress.first_name = Some(format!("{own} {}", uuid::Uuid::new_v4()));
        }
        let request =
            log_request(&self.job.engine, &self.job.node().name, &self.job.progress).await?;
        CONSUMER.set(&mut self.job.progress, &request.consumer().to_owned())?;
        self.job.save_progress().await
    }

    /// It lists in `keyless` the tables that it gives edits with no key.
    async fn read_once(&mut self, log: &dyn Log, keyless: &mut Vec<Name>) -> Result<RunOutput> {
        let (saved, request) = self.prepare().await?;
        CONSUMER.set(&mut self.job.progress, &request.consumer().to_owned())?;
        if saved.is_empty() && self.job.node().program.is_some() {
            self.offers().await?;
        }
        if LOG.get(&self.job.progress)?.is_none() {
            let mut heads = self.job.node().heads(&self.job.view);
            heads.try_for_each(|head| self.refuse_doubling(head.table()))?;
        }
        let LogRead { tables, position, .. } =
            log.read(request).instrument(info_span!("read_log")).await?;
        let names = names(self.publishing, tables.iter().map(TableRead::name).collect())?;
        for (name, read) in names.iter().zip(&tables).filter(|it| it.1.extent() == Extent::Edits) {
            if read.schema().is_some_and(|schema| schema.key().is_empty()) {
                keyless.push(Name::parse(name, self.job.node().name.collection())?);
            }
        }
        // The log moves on without a table that this read lacks, so its state would be of no use.
        SOURCE.clear_each(&mut self.job.progress);
        let bookmark =
            Bookmark { position, declared: self.job.engine.graph.declared_of(self.job.node())? };
        LOG.set(&mut self.job.progress, &bookmark)?;
        let mut done = self.publish(tables, saved).await?;
        let all = self.saved()?.into_keys().collect_vec();
        done.drafts = done.drafts.into_iter().map(|it| self.with_no_rewind(it, &all)).collect();
        Ok(done)
    }

    /// Has a rollback to a version forget the state of the source's tables that it came from.
    fn with_no_rewind(&self, draft: Draft, all: &[String]) -> Draft {
        let own = [draft.table().bare().to_owned()];
        let tables = if self.job.node().program.is_some() { all } else { &own };
        let forgotten = tables.iter().map(|table| SOURCE.of(table).entry(&Progress::default()));
        draft.with_slots(forgotten.collect::<Slots>())
    }

    pub(super) async fn acknowledge_log(&self, log: &dyn Log) -> Result<()> {
        let Some(bookmark) = LOG.get(&self.job.progress)? else { return Ok(()) };
        log.acknowledge(&bookmark.position).await
    }

    /// Has the source let go of a log that the publisher has stopped following.
    pub(super) async fn leave_log(&self) -> Result<()> {
        let job = &*self.job;
        if consumer(&job.progress)?.is_some() {
            let request = log_request(&job.engine, &job.node().name, &job.progress).await?;
            self.publishing.source.release(request).await?;
            job.notices.say("it no longer follows a log, so the source keeps none for it");
        }
        Ok(())
    }

    /// Forgets the tables' states if they were of a log and now aren't, or the reverse, or if the
    /// stored rows were made by other options, checks or queries than changes would now go through.
    pub(super) fn forget_outdated_tables(&mut self) -> Result<()> {
        let was = LOG.get(&self.job.progress)?.map(|it| it.declared);
        let (graph, node) = (&self.job.engine.graph, self.job.node());
        let now = node.log().map(|_| graph.declared_of(node)).transpose()?;
        if was != now {
            SOURCE.clear_each(&mut self.job.progress);
        }
        if now.is_none() {
            LOG.clear(&mut self.job.progress);
            CONSUMER.clear(&mut self.job.progress);
        }
        Ok(())
    }
}

//! One run of a program: its lines, its logs, and the limits on both.

use std::{
    collections::VecDeque,
    mem,
    process::{ExitStatus, Stdio},
    time::Duration,
};

use humantime::format_duration;
use tablecast_core::{Error, ErrorKind, Notices, Result, internal::KnownSecrets};
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, BufReader},
    process::{Child, ChildStderr, ChildStdout, Command},
    time::{Instant, sleep, timeout_at},
};
use tracing::Level;

use crate::{TapOptions, settings::quote, watchdog::Watchdog};

const BUFFER_BYTES: usize = 64 << 10;

/// The most that it may log between two messages.
const MAX_LOG_MIB: usize = 32;

/// How much of its log an error quotes.
const QUOTED_LINES: usize = 5;
const KEPT_LINE_BYTES: usize = 16 << 10;

/// How long its last logs are waited for, since a daemon that it started may hold stderr open.
const LAST_LOGS: Duration = Duration::from_secs(1);

/// A running program. It and its children are killed when this value is dropped.
pub(crate) struct Process<'a> {
    name: &'a str,
    options: &'a TapOptions,
    notices: &'a Notices,
    child: Child,
    status: Option<ExitStatus>,
    watchdog: Option<Watchdog>,
    stdout: Lines<ChildStdout>,
    stderr: Lines<ChildStderr>,
    /// When to stop waiting for stderr, once it has ended.
    logs_deadline: Option<Instant>,
    printed: usize,
    last_message: Instant,
    /// The bytes of its logs since then.
    logged: usize,
    /// They are only redacted when they are quoted, by when a rotated secret is known too.
    last_logs: VecDeque<String>,
}

impl<'a> Process<'a> {
    pub fn start(
        name: &'a str,
        mut command: Command,
        options: &'a TapOptions,
        notices: &'a Notices,
    ) -> Result<Self> {
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let watchdog = Watchdog::of_processes(&mut command);
        let mut child = command.kill_on_drop(true).spawn().map_err(|error| {
            Error::config(format!("`{name}` can't be started: {error}"))
                .hint("give a path or a name on the PATH, and put any arguments in `args`")
        })?;
        let pipes = child.stdout.take().zip(child.stderr.take());
        let (stdout, stderr) = pipes.ok_or_else(|| Error::bug("a program has no pipes"))?;
        let process = Self {
            name,
            options,
            notices,
            child,
            status: None,
            watchdog,
            stdout: Lines::new(stdout),
            stderr: Lines::new(stderr),
            logs_deadline: None,
            printed: 0,
            last_message: Instant::now(),
            logged: 0,
            last_logs: VecDeque::new(),
        };
        if process.watchdog.is_none() {
            process.warn_of_children();
        }
        Ok(process)
    }

    /// The next line of its stdout, or `None` once it has ended well. A cancelled call loses nothing.
    pub async fn next_line(&mut self, hidden: &KnownSecrets) -> Result<Option<String>> {
        let (limit, idle) =
            (self.options.max_message_size.bytes(), self.options.idle_timeout.into());
        loop {
            if let Some(status) = self.status.filter(|_| self.stdout.is_ended) {
                return self.finish(status, hidden).await;
            }
            let left = Duration::saturating_sub(idle, self.last_message.elapsed());
            tokio::select! {
                line = self.stdout.next(limit), if !self.stdout.is_ended => {
                    if let Some(line) = line? {
                        return self.admit(line).map(Some);
                    }
                }
                line = self.stderr.next(MAX_LOG_MIB << 20), if !self.stderr.is_ended => {
                    self.log(&String::from_utf8_lossy(&line?.unwrap_or_default()), hidden)?;
                }
                status = self.child.wait(), if self.status.is_none() => {
                    // After a success, its stdout may still be passing through a child.
                    if !self.status.insert(status?).success() {
                        self.kill_children().await;
                    }
                }
                () = sleep(left) => {
                    let what = format!("sent no message for {}", format_duration(idle));
                    return Err(self
                        .failure(ErrorKind::Transient, &what, hidden)
                        .hint("if it is only slow, raise `idle_timeout`"));
                }
            }
        }
    }

    /// Notes that the last line was more than a log.
    pub fn progressed(&mut self) {
        (self.last_message, self.logged) = (Instant::now(), 0);
    }

    /// Passes on a line of its log.
    pub fn log(&mut self, line: &str, hidden: &KnownSecrets) -> Result<()> {
        self.logged += line.len() + 1;
        let line = line[..line.floor_char_boundary(KEPT_LINE_BYTES)].trim();
        if !line.is_empty() {
            if tracing::enabled!(Level::INFO) {
                tracing::info!("{}: {}", self.name, quote(hidden, line));
            }
            if self.last_logs.len() == QUOTED_LINES {
                self.last_logs.pop_front();
            }
            self.last_logs.push_back(line.to_owned());
        }
        if self.logged > MAX_LOG_MIB << 20 {
            let what = format!("logged over {MAX_LOG_MIB} MiB with no message");
            return Err(self.failure(ErrorKind::Data, &what, hidden).hint("lower its log level"));
        }
        Ok(())
    }

    fn admit(&mut self, line: Vec<u8>) -> Result<String> {
        self.printed = self.printed.saturating_add(line.len());
        let limits = [
            (line.len(), self.options.max_message_size, "a line of over", "max_message_size"),
            (self.printed, self.options.max_output_size, "over", "max_output_size"),
        ];
        if let Some((_, limit, what, option)) = limits.iter().find(|it| it.0 > it.1.bytes()) {
            return Err(Error::data(format!(
                "`{}` printed {what} {} bytes",
                self.name,
                limit.bytes()
            ))
            .hint(format!("if that is right, raise `{option}`")));
        }
        String::from_utf8(line)
            .map_err(|_| Error::data(format!("`{}` printed a line that is not UTF-8", self.name)))
    }

    /// A last line with no end only counts if the program succeeded, and so wasn't cut short.
    async fn finish(
        &mut self,
        status: ExitStatus,
        hidden: &KnownSecrets,
    ) -> Result<Option<String>> {
        self.kill_children().await;
        let deadline = *self.logs_deadline.get_or_insert_with(|| Instant::now() + LAST_LOGS);
        while !self.stderr.is_ended
            && let Ok(line) = timeout_at(deadline, self.stderr.next(MAX_LOG_MIB << 20)).await
        {
            self.log(&String::from_utf8_lossy(&line?.unwrap_or_default()), hidden)?;
        }
        let rest = mem::take(&mut self.stderr.line);
        self.log(&String::from_utf8_lossy(&rest), hidden)?;
        if !status.success() {
            let kind = status.code().map_or(ErrorKind::Transient, |_| ErrorKind::Data);
            let error = self.failure(kind, &format!("ended with {status}"), hidden);
            return Err(error.hint("`-v` shows its whole log"));
        }
        let rest = mem::take(&mut self.stdout.line);
        (!rest.is_empty()).then(|| self.admit(rest)).transpose()
    }

    async fn kill_children(&mut self) {
        if let Some(watchdog) = self.watchdog.take()
            && !watchdog.kill().await
        {
            self.warn_of_children();
        }
    }

    fn warn_of_children(&self) {
        self.notices
            .say(format!("without `/bin/sh`, `{}` or its children may outlive a run", self.name));
    }

    /// An error that says what it did, and quotes the end of its log.
    pub fn failure(&self, kind: ErrorKind, what: &str, hidden: &KnownSecrets) -> Error {
        let logs = self.last_logs.iter().flat_map(|line| ["\n  ".to_owned(), quote(hidden, line)]);
        let after = if self.last_logs.is_empty() { "" } else { ", after logging:" };
        Error::new(kind, format!("`{}` {what}{after}{}", self.name, String::from_iter(logs)))
    }
}

/// Splits a pipe into lines of bounded length.
struct Lines<R> {
    reader: BufReader<R>,
    /// What has come of the next line.
    line: Vec<u8>,
    is_ended: bool,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    fn new(pipe: R) -> Self {
        Self {
            reader: BufReader::with_capacity(BUFFER_BYTES, pipe),
            line: Vec::new(),
            is_ended: false,
        }
    }

    /// A whole line, or the start of one that is over `limit`. It loses nothing if it is cancelled.
    async fn next(&mut self, limit: usize) -> Result<Option<Vec<u8>>> {
        let room = limit.saturating_add(1).saturating_sub(self.line.len());
        (&mut self.reader).take(room as u64).read_until(b'\n', &mut self.line).await?;
        self.is_ended = !self.line.ends_with(b"\n") && self.line.len() <= limit;
        Ok((!self.is_ended).then(|| mem::take(&mut self.line)))
    }
}

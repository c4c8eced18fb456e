//! Following a database's log, in all that the databases share.
//!
//! A run is a snapshot of the database, and the log only spares reading it. So whatever the log
//! can't tell is taken from that snapshot, and every version is a state that the source really had.
//! `follower` brings the two level, `changes` decides what comes from which, and this file keeps
//! the connections from one run to the next.

mod changes;
mod connection;
mod edits;
mod follower;
mod spool;

use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, stream, stream::BoxStream};
use serde::de::IgnoredAny;
use tablecast_core::{
    Backlog, Error, ErrorKind, Extent, Log, LogRead, Offer, ReadRequest, Result, State,
};
use tokio::sync::{Mutex, oneshot, watch};
use tokio_util::task::AbortOnDropHandle;

use self::follower::Follower;
pub use self::{
    changes::{Changes, LoggedRow},
    connection::{Lacks, LogConnection, LogSetup, LogValues, LoggedTable},
};
use super::{Reader, SqlSource, relation::Relation};

/// How long a follower that has told of news waits for its run. It answers no server meanwhile.
const PARKED: Duration = Duration::from_secs(10);

/// With any of these a filter may change its mind about a row that hasn't changed.
const UNSTEADY: [&str; 17] = [
    "select",
    "now",
    "today",
    "yesterday",
    "tomorrow",
    "age",
    "curdate",
    "curtime",
    "sysdate",
    "rand",
    "random",
    "localtime",
    "localtimestamp",
    "unix_timestamp",
    "clock_timestamp",
    "statement_timestamp",
    "transaction_timestamp",
];

/// A [`Log`] that can also say what it would read.
#[async_trait]
pub trait DatabaseLog: Log {
    /// [`Source::offers`](tablecast_core::Source::offers), which fails with all that the server lacks.
    async fn offers(&self, request: ReadRequest) -> Result<Vec<Offer>>;
}

/// The log of a [`SqlSource`], which `L` reads.
pub struct SqlLog<L: LogConnection> {
    source: SqlSource<L::Reader>,
    /// The follower between two runs, with where it has read to.
    idle: Mutex<Option<(State, Idle<L>)>>,
    /// It has a receiver for as long as the log is followed.
    news: watch::Sender<()>,
    /// The connection that measures the backlog, while the log is followed.
    prober: Mutex<Option<L::Reader>>,
}

enum Idle<L: LogConnection> {
    Unacknowledged(Box<Follower<L>>),
    /// It waits for news, until `recall` is dropped.
    Waiting {
        recall: oneshot::Sender<()>,
        task: AbortOnDropHandle<Option<Follower<L>>>,
    },
}

impl<L: LogConnection> SqlLog<L> {
    /// The log of the database that `source` reads.
    pub fn new(source: SqlSource<L::Reader>) -> Self {
        Self {
            source,
            idle: Mutex::default(),
            news: watch::Sender::new(()),
            prober: Mutex::default(),
        }
    }

    fn is_followed(&self) -> bool {
        !self.news.is_closed()
    }

    /// The follower of the last run, if it is still there and has read to `position`.
    async fn take(&self, position: Option<&State>) -> Option<Follower<L>> {
        let (read_to, idle) = self.idle.lock().await.take()?;
        let follower = match idle {
            Idle::Unacknowledged(follower) => *follower,
            Idle::Waiting { recall, task } => {
                drop(recall);
                task.await.ok()??
            }
        };
        if position == Some(&read_to) {
            return Some(follower);
        }
        let _ = follower.log.close().await;
        None
    }

    /// Acknowledges on the follower's own connection, which then waits for news or is closed.
    async fn acknowledge_on(&self, mut follower: Follower<L>, position: &State) -> Result<()> {
        follower.log.acknowledge().await?;
        if !self.is_followed() {
            return follower.log.close().await;
        }
        let (recall, recalled) = oneshot::channel();
        let task =
            AbortOnDropHandle::new(tokio::spawn(wait(follower, self.news.clone(), recalled)));
        *self.idle.lock().await = Some((position.clone(), Idle::Waiting { recall, task }));
        Ok(())
    }
}

/// Tells of the log's next news, and gives the follower back once it is recalled.
async fn wait<L: LogConnection>(
    mut follower: Follower<L>,
    news: watch::Sender<()>,
    recalled: oneshot::Receiver<()>,
) -> Option<Follower<L>> {
    let until_unused = async {
        let waited = follower.log.wait().await;
        news.send_replace(());
        if waited.is_ok() {
            tokio::time::sleep(PARKED).await;
        }
    };
    tokio::select! {
        () = until_unused => {}
        _ = recalled => return Some(follower),
        () = news.closed() => {}
    }
    let _ = follower.log.close().await;
    None
}

#[async_trait]
impl<L: LogConnection> Log for SqlLog<L> {
    fn extent(&self) -> Extent {
        Extent::Edits
    }

    async fn read(&self, request: ReadRequest) -> Result<LogRead> {
        let position = request.position::<L::Position>()?.map(|it| State::new(&it)).transpose()?;
        let read = async {
            let follower = match self.take(position.as_ref()).await {
                Some(follower) => follower,
                None => Follower::open(&self.source, &request).await?,
            };
            follower.read(&self.source, &request).await
        };
        let read = read.await;
        if read.as_ref().is_err_and(|error| error.kind() == ErrorKind::Config) {
            // The run's own error says more than this one's would.
            let _ = L::protect_source(&self.source.log_setup(&request)).await;
        }
        let (read, follower) = read?;
        let idle = follower.map(|it| (read.position.clone(), Idle::Unacknowledged(it.into())));
        *self.idle.lock().await = idle;
        Ok(read)
    }

    async fn acknowledge(&self, position: &State) -> Result<()> {
        if let Some(follower) = self.take(Some(position)).await
            && self.acknowledge_on(follower, position).await.is_ok()
        {
            return Ok(());
        }
        // Only a run can open the log again.
        self.news.send_replace(());
        L::acknowledge_anew(&self.source.credentials(), position.get()?).await
    }

    fn follow(&self) -> BoxStream<'static, ()> {
        let next = async |mut news: watch::Receiver<()>| Some((news.changed().await.ok()?, news));
        stream::unfold(self.news.subscribe(), next).boxed()
    }

    async fn backlog(&self, request: ReadRequest) -> Result<Option<Backlog>> {
        let Some(position) = request.position()? else { return Ok(None) };
        let mut prober = self.prober.lock().await;
        let mut reader = match prober.take() {
            Some(reader) => reader,
            None => self.source.opener().open().await?,
        };
        let backlog = L::backlog(&mut reader, position).await?;
        L::rest(&mut reader).await?;
        *prober = self.is_followed().then_some(reader);
        Ok(Some(backlog))
    }
}

#[async_trait]
impl<L: LogConnection> DatabaseLog for SqlLog<L> {
    async fn offers(&self, request: ReadRequest) -> Result<Vec<Offer>> {
        let source = &self.source;
        let (mut reader, selection) = source.discover(&request).await?;
        let relations = source.describe(&mut reader, &selection, &request).await?;
        L::check(&mut reader, &source.log_setup(&request), &logged(&relations)?).await?;
        let offer = |relation: Relation<_>| {
            Ok(match request.table(&relation.name).state::<IgnoredAny>()? {
                Some(_) => relation.offer("the changes in its log"),
                None => relation.offer("all rows, and from then on its log"),
            })
        };
        relations.into_iter().map(offer).collect()
    }
}

/// The relations as tables of a log, which has nothing on what a filter looks at besides the row.
fn logged<R: Reader>(relations: &[Relation<R>]) -> Result<Vec<LoggedTable>> {
    let table = |relation: &Relation<R>| {
        let filter = relation.options.filter.as_deref().unwrap_or_default().to_lowercase();
        if let Some(word) = unsteady_word(&filter, relation) {
            return Err(Error::config(format!(
                "with `{word}`, its `filter` may change for a row that hasn't, and no log shows that"
            ))
            .table(&relation.name)
            .hint("filter on the row's own values alone, and do the rest in a transformer"));
        }
        let name = relation.origin.table().ok_or_else(|| Error::bug("a query has no log"))?;
        let (called, schema) = (relation.name.clone(), relation.masking.read.clone());
        Ok(LoggedTable { name: name.clone(), called, schema })
    };
    relations.iter().map(table).collect()
}

fn unsteady_word<'a, R>(filter: &'a str, relation: &Relation<R>) -> Option<&'a str> {
    let is_column = |word: &str| {
        relation.stored.columns().iter().any(|it| it.name().eq_ignore_ascii_case(word))
    };
    let is_clock = |word: &str| word.starts_with("current_") || word.starts_with("utc_");
    let mut words = filter.split(|it: char| !it.is_alphanumeric() && it != '_');
    words.find(|word| (UNSTEADY.contains(word) || is_clock(word)) && !is_column(word))
}

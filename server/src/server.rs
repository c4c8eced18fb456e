//! The listening socket, and what its requests share.

use std::{
    io,
    net::SocketAddr,
    sync::{Arc, atomic::AtomicU64},
    time::Duration,
};

use axum::{Router, extract::DefaultBodyLimit, middleware, routing::get, serve::ListenerExt};
use tablecast_core::{Error, Result, Secret};
use tablecast_engine::Engine;
use tokio::{net::TcpListener, sync::watch, time::timeout};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{Monitor, Tokens, access, api, page, webhook::Webhook, workers::Workers};

const USUAL_ADDRESS: SocketAddr = SocketAddr::new(access::LOOPBACK, 7420);

const MAX_REQUEST_BYTES: usize = 64 << 10;

/// How long the answers in progress get to end. A client that has stalled never takes its own.
const FAREWELL: Duration = Duration::from_secs(1);

/// How a [`Server`] runs.
#[derive(Default)]
#[non_exhaustive]
pub struct Options {
    /// Where it listens. The default is `127.0.0.1:7420`, or a free port if that one is taken.
    pub listen: Option<SocketAddr>,
    /// Who may use it.
    pub tokens: Tokens,
    /// What one request for rows may take.
    pub limits: Limits,
    /// The URL that is told when something goes wrong, and when that ends.
    pub webhook: Option<Secret>,
}

/// What one request for rows may take.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Limits {
    /// Its time, with any wait for its turn. The default is 30 seconds.
    pub time: Duration,
    /// The bytes that a query holds, and also those of an answer. The default is 256 MiB.
    pub memory: usize,
    /// The rows of an answer. The default is a million.
    pub rows: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(30), memory: 256 << 20, rows: 1_000_000 }
    }
}

/// A server that has its address, and answers once it is [run](Server::run).
pub struct Server {
    listener: TcpListener,
    webhook: Option<Webhook>,
    context: Arc<Context>,
}

/// What every request can reach.
pub(crate) struct Context {
    pub engines: watch::Receiver<Engine>,
    pub monitor: Monitor,
    pub tokens: Tokens,
    pub limits: Limits,
    pub workers: Workers,
    /// The cycles and rollbacks that requests began. They go on if their client leaves.
    pub tasks: TaskTracker,
    /// How many cycles requests have begun.
    pub cycles: AtomicU64,
    pub stopping: CancellationToken,
}

impl Context {
    pub fn engine(&self) -> Engine {
        self.engines.borrow().clone()
    }
}

impl Server {
    /// Takes the address. Every engine must report to `monitor`, and none should be running yet.
    pub async fn bind(
        options: Options,
        engines: watch::Receiver<Engine>,
        monitor: Monitor,
    ) -> Result<Self> {
        let Options { listen, tokens, limits, webhook } = options;
        let address = listen.unwrap_or(USUAL_ADDRESS);
        tokens.require_for(address)?;
        let listener = match TcpListener::bind(address).await {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse && listen.is_none() => {
                TcpListener::bind((address.ip(), 0)).await
            }
            other => other,
        };
        let listener = listener.map_err(|error| {
            Error::config(format!("can't listen on {address}: {error}"))
                .hint("choose another address with `--listen`; port 0 takes any that is free")
        })?;
        let context = Arc::new(Context {
            workers: Workers::start(limits.time)?,
            tasks: TaskTracker::new(),
            cycles: AtomicU64::new(0),
            stopping: CancellationToken::new(),
            engines,
            monitor,
            tokens,
            limits,
        });
        let webhook = match webhook {
            Some(url) => Some(Webhook::new(&url, &context.engine(), &context.monitor).await?),
            None => None,
        };
        Ok(Self { listener, webhook, context })
    }

    /// Where it listens.
    pub fn address(&self) -> Result<SocketAddr> {
        Ok(self.listener.local_addr()?)
    }

    /// Answers until `stop` is ready, and returns when the cycles that it began have ended.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let Self { listener, webhook, context } = self;
        // An event is a small write, which would otherwise wait for the last one's acknowledgement.
        let listener = listener.tap_io(|socket| drop(socket.set_nodelay(true)));
        let answering = axum::serve(listener, router(context.clone()))
            .with_graceful_shutdown(context.stopping.clone().cancelled_owned());
        let answering = tokio::spawn(answering.into_future());
        let telling = async {
            let alerts =
                webhook.map(|it| it.run(context.engines.clone(), true, std::future::pending()));
            let alerts = futures::future::OptionFuture::from(alerts);
            tokio::join!(alerts, context.monitor.follow_versions(context.engines.clone()))
        };
        tokio::select! {
            () = stop => {}
            _ = telling => {}
        }
        context.stopping.cancel();
        context.tasks.close();
        _ = tokio::join!(timeout(FAREWELL, answering), context.tasks.wait());
    }
}

fn router(context: Arc<Context>) -> Router {
    api::router()
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .layer(middleware::from_fn_with_state(context.clone(), access::authorize))
        .route("/healthz", get(api::health))
        .merge(page::router())
        .layer(middleware::from_fn_with_state(context.clone(), access::refuse_other_sites))
        .layer(middleware::map_response(page::with_policy))
        .with_state(context)
}

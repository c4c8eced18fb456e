//! The alerts of failures and recoveries.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use axum::{Json, Router, http::StatusCode, routing::post};
use serde_json::{Value, json};
use tablecast_core::Secret;
use tablecast_server::{Options, Server};
use tokio::{net::TcpListener, sync::mpsc};

use crate::{
    events::Events,
    fixture::{Site, Target, USERS, options},
};

/// Options with a webhook whose first answer is an error, and the alerts that it then takes.
async fn with_receiver() -> (Options, mpsc::UnboundedReceiver<Value>) {
    let (taken, alerts) = mpsc::unbounded_channel();
    let is_up = Arc::new(AtomicBool::new(false));
    let take = move |Json(alert)| async move {
        if !is_up.swap(true, Ordering::Relaxed) {
            return StatusCode::SERVICE_UNAVAILABLE;
        }
        taken.send(alert).unwrap();
        StatusCode::OK
    };
    let (listener, mut options) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), options());
    options.webhook = Some(Secret::new(format!("http://{}/", listener.local_addr().unwrap())));
    tokio::spawn(axum::serve(listener, Router::new().route("/", post(take))).into_future());
    (options, alerts)
}

#[tokio::test]
async fn a_streak_of_failures_is_one_alert_and_its_end_another() {
    let (options, mut alerts) = with_receiver().await;
    let site = Site::loaded(options).await;
    for target in [Target::Down, Target::Down, Target::Up] {
        site.target.send_replace(target);
        site.publish(USERS).await;
    }
    let failed = alerts.recv().await.unwrap();
    assert_eq!(failed["event"], "failed");
    assert_eq!(failed["text"], "Failed: function `main/export`: the &lt;target&gt; is down");
    assert_eq!(failed["run"]["error"]["hint"], "start it");
    assert_eq!(alerts.recv().await.unwrap()["event"], "recovered");
}

#[tokio::test]
async fn a_failure_from_before_the_start_is_not_repeated_and_can_recover() {
    let site = Site::new(options()).await;
    site.target.send_replace(Target::Down);
    site.publish(USERS).await;

    let (options, mut alerts) = with_receiver().await;
    let later = Server::bind(options, site.engines.subscribe(), site.monitor.clone()).await;
    tokio::spawn(later.unwrap().run(std::future::pending()));
    for target in [Target::Down, Target::Up] {
        site.target.send_replace(target);
        site.publish(USERS).await;
    }
    assert_eq!(alerts.recv().await.unwrap()["event"], "recovered");
}

#[tokio::test]
async fn a_cancel_is_no_failure_and_hides_none() {
    let (options, mut alerts) = with_receiver().await;
    let site = Site::new(options).await;
    site.write(USERS);
    site.target.send_replace(Target::Stuck);
    let mut events = Events::open(&site).await;
    site.post("runs", json!({})).await;
    while events.next("started").await["function"] != "main/export" {}
    site.post("functions/main/export/cancel", json!({})).await;
    events.next("run").await;
    site.target.send_replace(Target::Down);
    site.publish(USERS).await;
    let first = alerts.recv().await.unwrap();
    assert_eq!(first["text"], "Failed: function `main/export`: the &lt;target&gt; is down");
}

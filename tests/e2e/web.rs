//! A webhook's receiver, and a client of `serve`.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::mpsc::{self, Receiver},
    thread,
};

use serde_json::Value;

use crate::{
    sandbox::Sandbox,
    serve::{Running, SERVE},
};

/// Takes posts on loopback.
pub struct Inbox {
    pub url: String,
    pub posts: Receiver<Value>,
}

impl Inbox {
    pub fn new() -> Self {
        let (listener, (taken, posts)) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), mpsc::channel());
        let url = format!("http://{}/", listener.local_addr().unwrap());
        thread::spawn(move || {
            for mut socket in listener.incoming().map(Result::unwrap) {
                _ = taken.send(body(&socket));
                socket.write_all(b"HTTP/1.1 204 \r\nconnection: close\r\n\r\n").unwrap();
            }
        });
        Self { url, posts }
    }

    /// The `event` of each post since it was last asked.
    pub fn events(&self) -> Vec<String> {
        self.posts.try_iter().map(|post| post["event"].as_str().unwrap().to_owned()).collect()
    }
}

fn body(socket: &TcpStream) -> Value {
    let mut reader = BufReader::new(socket);
    let head = reader.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty());
    let lengths: Vec<u64> =
        head.filter_map(|it| it.strip_prefix("content-length: ")?.parse().ok()).collect();
    serde_json::from_reader(reader.take(lengths[0])).unwrap()
}

/// A `serve`, and its API.
pub struct Site {
    pub process: Running,
    origin: String,
}

impl Site {
    pub fn start(sandbox: &Sandbox) -> Self {
        let process = Running::start(sandbox, SERVE);
        let origin = process.says("listening on").rsplit(' ').next().unwrap().to_owned();
        Self { process, origin }
    }

    pub fn get(&self, path: &str) -> Value {
        self.ask(reqwest::Method::GET, path, Value::Null)
    }

    pub fn post(&self, path: &str, body: Value) -> Value {
        self.ask(reqwest::Method::POST, path, body)
    }

    /// A function of the collection `main`.
    pub fn function(&self, name: &str) -> Value {
        let (all, name) = (self.get("functions"), format!("main/{name}"));
        all.as_array().unwrap().iter().find(|it| it["name"] == name).unwrap().clone()
    }

    fn ask(&self, method: reqwest::Method, path: &str, body: Value) -> Value {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let client = reqwest::Client::builder().no_proxy().tls_built_in_root_certs(false).build();
        let request = client.unwrap().request(method, format!("{}/api/v1/{path}", self.origin));
        runtime.block_on(async { request.json(&body).send().await?.json().await }).unwrap()
    }
}

//! Clients that a test steers by hand: stock Yjs, a Rust replica with a chosen client id, and a thin socket.

use std::{
    io::{BufRead, BufReader, Write},
    process::{ChildStdout, Command as Program, Stdio},
};

use serde_json::{Value as Json, json};
use setdress_model::{Command, Edit, Field, Id, Kind, Level, Value};
use setdress_protocol::Document;
use setdress_sdk::{Client, Status, replica::Replica};

use crate::{harness::Process, socket::Socket};

/// The real `y-websocket` in Node, with one tab for each client id.
pub struct YWebsocket {
    process: Process,
    answers: BufReader<ChildStdout>,
    /// The tab that commands go to.
    pub tab: usize,
}

impl YWebsocket {
    pub fn start(client: &Client, level: &str, client_ids: &[u64]) -> Self {
        let mut node = Program::new("node");
        node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/js/stock-artist.mjs"));
        node.args([&client.url().replacen("http", "ws", 1), level, client.token()])
            .args(client_ids.iter().map(u64::to_string));
        let mut child = node.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("Node is installed");
        Self { answers: BufReader::new(child.stdout.take().unwrap()), process: Process(child), tab: 0 }
    }

    pub fn ask(&mut self, command: &str, argument: Json) -> Json {
        writeln!(self.process.0.stdin.as_mut().unwrap(), "{}", json!([self.tab, command, argument])).unwrap();
        let mut line = String::new();
        self.answers.read_line(&mut line).unwrap();
        serde_json::from_str(&line).expect("the script runs; `make test` installs what it needs")
    }

    pub fn sync(&mut self) {
        self.ask("sync", Json::Null);
    }

    /// Writes fields of one object in one transaction.
    pub fn set(&mut self, id: Id, fields: Json) {
        let fields = fields.as_object().unwrap().iter();
        self.ask("set", fields.map(|(field, value)| (format!("{id}/{field}"), value.clone())).collect());
    }

    pub fn get(&mut self, id: Id, field: &str) -> Json {
        self.ask("get", format!("{id}/{field}").into())
    }

    /// The level that its document reads as.
    pub fn level(&mut self) -> Level {
        let hex = self.ask("state", Json::Null);
        let pairs = hex.as_str().unwrap().as_bytes().chunks(2);
        let bytes: Vec<u8> =
            pairs.map(|pair| u8::from_str_radix(str::from_utf8(pair).unwrap(), 16).unwrap()).collect();
        let mut document = Document::new(0);
        document.apply(&bytes).unwrap();
        document.level().clone()
    }
}

/// A `y-websocket` or Rust replica. It is offline but for the moments when it is told to sync.
pub enum ManualClient {
    YWebsocket(YWebsocket),
    Rust(Box<Replica>, Client, String),
}

impl ManualClient {
    pub async fn join(stock: bool, client: &Client, level: &str, client_id: u64) -> Self {
        let mut artist = match stock {
            true => Self::YWebsocket(YWebsocket::start(client, level, &[client_id])),
            false => Self::Rust(Replica::new(client_id).into(), client.clone(), level.to_owned()),
        };
        artist.sync().await;
        artist
    }

    /// With a `kind`, this adds the object.
    pub fn set(&mut self, id: Id, fields: Json) {
        match self {
            Self::YWebsocket(stock) => stock.set(id, fields),
            Self::Rust(replica, ..) => {
                let is_new = fields.get("kind").is_some();
                let command = if is_new { Command::add(Kind::Node).id(id) } else { Command::update(id) };
                let set = serde_json::from_value::<std::collections::BTreeMap<Field, Value>>(fields).unwrap();
                replica.edit(Edit::new("", [Command { set, ..command }])).unwrap();
            }
        }
    }

    pub async fn sync(&mut self) {
        match self {
            Self::YWebsocket(stock) => {
                stock.sync();
                stock.ask("offline", Json::Null);
            }
            Self::Rust(replica, client, level) => {
                let mut socket = Socket::yjs(client, level).await;
                replica.connected();
                while *replica.status() != Status::Online || replica.unsaved().len() > 0 {
                    for frame in replica.take_frames() {
                        socket.send(frame).await;
                    }
                    replica.receive(&socket.next().await.unwrap()).unwrap();
                }
                replica.disconnected(None);
            }
        }
    }

    pub fn level(&mut self) -> Level {
        match self {
            Self::YWebsocket(stock) => stock.level(),
            Self::Rust(replica, ..) => replica.level().clone(),
        }
    }
}

/// The thin websocket, in the JSON that a script would write.
pub struct ThinClient {
    socket: Socket,
    requests: u64,
    /// The resolved objects by id, and where their inherited fields come from.
    pub objects: serde_json::Map<String, Json>,
    pub from: serde_json::Map<String, Json>,
}

impl ThinClient {
    pub async fn join(client: &Client, level: &str) -> Self {
        let path = format!("/api/levels/{level}/live?token={}", client.token());
        let socket = Socket::open(client.url(), &path).await;
        let mut thin = Self { socket, requests: 0, objects: Default::default(), from: Default::default() };
        thin.event("ready").await;
        thin
    }

    /// Reads on to the next event of this name, and keeps the objects up to date on the way.
    pub async fn event(&mut self, name: &str) -> Json {
        loop {
            let event: Json = serde_json::from_slice(&self.socket.next().await.unwrap()).unwrap();
            let changes = &event["changes"];
            for (id, object) in changes["objects"].as_object().into_iter().flatten() {
                self.objects.insert(id.clone(), object.clone());
                self.from.insert(id.clone(), changes["from"][id].clone());
            }
            for id in changes["removed"].as_array().into_iter().flatten() {
                self.objects.remove(id.as_str().unwrap());
            }
            if let Some(body) = event.get(name) {
                return body.clone();
            }
        }
    }

    pub async fn call(&mut self, call: Json) -> Json {
        self.requests += 1;
        self.socket.send(json!({ "id": self.requests, "call": call }).to_string()).await;
        let reply = self.event("reply").await;
        assert_eq!(reply["id"], self.requests);
        reply["reply"].clone()
    }

    pub async fn edit(&mut self, commands: Json) -> Json {
        self.call(json!({ "edit": { "commands": commands } })).await["answer"].clone()
    }

    pub fn object(&self, id: Id) -> &Json {
        &self.objects[&id.to_string()]
    }
}

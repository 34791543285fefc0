//! A plugin whose every step its test decides.

use std::fs;

use serde_json::{Value, json};
use setdress_sdk::{
    Client, Remote,
    api::{ActionAnswer, ActionRequest},
};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
    time::timeout,
};

use crate::harness::{Server, TIMEOUT};

pub struct ScriptedPlugin(TcpListener);

impl ScriptedPlugin {
    /// With the action `play`, and whatever `more` adds to its manifest.
    pub async fn install(server: &Server, more: Value) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port().to_string();
        let mut manifest = json!({
            "format": 1, "name": "scripted", "timeout": 600, "command": ["python3", "scripted.py", port],
            "network": true, "actions": [{ "name": "play", "title": "Play" }],
        });
        manifest.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("plugin.json"), manifest.to_string()).unwrap();
        fs::write(folder.path().join("scripted.py"), include_str!("scripted.py")).unwrap();
        server.run(["plugin", "install", folder.path().to_str().unwrap()]).text();
        Self(listener)
    }

    /// Waits for the program to start.
    pub async fn started(&self) -> Run {
        let accepted = timeout(TIMEOUT, self.0.accept()).await.expect("the program starts");
        let (mut line, mut given) = (BufReader::new(accepted.unwrap().0), String::new());
        line.read_line(&mut given).await.unwrap();
        let given: Value = serde_json::from_str(&given).unwrap();
        let [url, token] =
            ["SETDRESS_URL", "SETDRESS_TOKEN"].map(|it| given["environment"][it].as_str().unwrap());
        let remote = Client::new(url, token).unwrap().level(given["input"]["level"].as_str().unwrap());
        Run { given, remote, line }
    }

    /// Has `caller` run the action, and waits for the program to start.
    pub async fn play(&self, caller: &Remote) -> (Run, JoinHandle<setdress_sdk::Result<ActionAnswer>>) {
        let caller = caller.clone();
        let answer =
            tokio::spawn(async move { caller.act("scripted", "play", &ActionRequest::default()).await });
        (self.started().await, answer)
    }
}

pub struct Run {
    /// Its `input`, `environment` and `arguments`.
    pub given: Value,
    /// The level, under the program's token.
    pub remote: Remote,
    line: BufReader<TcpStream>,
}

impl Run {
    /// Has the program end with this Python, in which `line` is its socket to the test.
    pub async fn end_with(&mut self, code: &str) {
        self.line.write_all(code.as_bytes()).await.unwrap();
        self.line.shutdown().await.unwrap();
    }

    pub async fn receive(&mut self) {
        timeout(TIMEOUT, self.line.read_u8()).await.unwrap().unwrap();
    }

    /// Waits until no process is left that holds the socket.
    pub async fn gone(&mut self) {
        drop(timeout(TIMEOUT, self.line.read_to_end(&mut Vec::new())).await.expect("its processes end"));
    }
}

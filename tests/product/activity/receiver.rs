//! A webhook's other end, on loopback.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    process::Command,
    sync::{Arc, Mutex},
};

use serde_json::Value;

use crate::harness::{CommandOutput, eventually};

#[derive(Clone, Debug)]
pub struct Post {
    pub headers: HashMap<String, String>,
    pub body: String,
    pub event: Value,
}

impl Post {
    fn read(stream: &TcpStream) -> Option<Self> {
        let mut reader = BufReader::new(stream);
        let lines = reader.by_ref().lines().map_while(Result::ok).skip(1).take_while(|line| !line.is_empty());
        let header = |line: String| line.split_once(": ").map(|(name, text)| (name.into(), text.into()));
        let headers: HashMap<String, String> = lines.filter_map(header).collect();
        let mut body = String::new();
        reader.take(headers.get("content-length")?.parse().ok()?).read_to_string(&mut body).ok()?;
        Some(Self { event: serde_json::from_str(&body).ok()?, headers, body })
    }

    /// Checks it by the manual's recipe, with Python's HMAC.
    pub fn is_signed_by(&self, secret: &str) -> bool {
        let script = "import base64, hmac, sys
key = base64.b64decode(sys.argv[1].removeprefix('whsec_'))
print('v1,' + base64.b64encode(hmac.digest(key, sys.stdin.buffer.read(), 'sha256')).decode())";
        let signed =
            format!("{}.{}.{}", self.headers["webhook-id"], self.headers["webhook-timestamp"], self.body);
        let signature = CommandOutput::of(Command::new("python3").args(["-c", script, secret]), &signed);
        signature.text().trim() == self.headers["webhook-signature"]
    }
}

#[derive(Default)]
struct State {
    /// The status and any headers. With none it never answers.
    answer: Option<String>,
    posts: Vec<Post>,
    hanging: Vec<TcpStream>,
}

pub struct Receiver {
    pub url: String,
    state: Arc<Mutex<State>>,
}

impl Receiver {
    pub fn start(answer: Option<&str>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/hook", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State { answer: answer.map(str::to_owned), ..State::default() }));
        let shared = state.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let post = Post::read(&stream);
                let mut state = shared.lock().unwrap();
                state.posts.extend(post);
                match &state.answer {
                    // The server may have been killed meanwhile.
                    Some(answer) => drop(write!(stream, "HTTP/1.1 {answer}\r\ncontent-length: 0\r\n\r\n")),
                    None => state.hanging.push(stream),
                }
            }
        });
        Self { url, state }
    }

    pub fn answer(&self, answer: &str) {
        self.state.lock().unwrap().answer = Some(answer.to_owned());
    }

    pub fn posts(&self, kind: &str) -> Vec<Post> {
        self.state.lock().unwrap().posts.iter().filter(|post| post.event["kind"] == kind).cloned().collect()
    }

    /// Waits until it has had this many of a kind.
    pub async fn wait_for(&self, count: usize, kind: &str) -> Vec<Post> {
        eventually(&format!("{count} of {kind} are posted"), async || self.posts(kind).len() >= count).await;
        self.posts(kind)
    }
}

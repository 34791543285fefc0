//! Bare sockets and requests, for what the Rust client would never do.

use bytes::Bytes;
use futures_util::{SinkExt, StreamExt};
use reqwest::{Method, Response};
use setdress_model::{Command, Delta, Edit, Field, Level, Value, field};
use setdress_protocol::{Document, Frame};
use setdress_sdk::{
    Client,
    api::{self, Call, Event, Reply, Request},
};
use tokio::{net::TcpStream, time::timeout};
use tokio_tungstenite::{WebSocketStream, tungstenite::Message};

use crate::harness::{Server, TIMEOUT, id};

/// The code and reason that a websocket was closed with. 1006 is a connection that just ended.
pub type Closed = (u16, String);

pub async fn connect_tcp(url: &str) -> TcpStream {
    let stream = TcpStream::connect(url.split_once("://").unwrap().1).await.unwrap();
    stream.set_nodelay(true).unwrap();
    stream
}

/// An HTTP request with this token, unless it is empty.
pub async fn request(server: &Server, token: &str, method: Method, path: &str, body: &str) -> Response {
    // Making a client chooses the TLS provider that reqwest needs.
    drop(server.owner());
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let request = client.request(method, format!("{}{path}", server.url)).body(body.to_owned());
    if token.is_empty() { request } else { request.bearer_auth(token) }.send().await.unwrap()
}

pub async fn metric(server: &Server, name: &str) -> u64 {
    let text = request(server, &server.token, Method::GET, "/metrics", "").await.text().await.unwrap();
    let value =
        text.lines().find_map(|line| line.strip_prefix("setdress_")?.strip_prefix(name)?.strip_prefix(' '));
    value.unwrap().parse().unwrap()
}

/// Puts the node of this name at `x`.
pub fn moving(node: &str, x: u32) -> Edit {
    Edit::new("", [Command::update(id(node)).set(field::TRANSLATION, [x as f32, 0.0, 0.0])])
}

/// Where [`moving`] last put it.
pub fn place(level: &Level, node: &str) -> u32 {
    let translation = level.own(id(node), &field::TRANSLATION);
    translation.map_or(0.0, |value| serde_json::to_value(value).unwrap()[0].as_f64().unwrap()) as u32
}

pub struct Socket(pub WebSocketStream<TcpStream>);

impl Socket {
    pub async fn open(url: &str, path: &str) -> Self {
        let address = format!("{}{path}", url.replacen("http", "ws", 1));
        Self(tokio_tungstenite::client_async(address, connect_tcp(url).await).await.unwrap().0)
    }

    pub async fn yjs(client: &Client, level: &str) -> Self {
        Self::open(client.url(), &format!("/yjs/{level}?token={}", client.token())).await
    }

    /// The thin websocket, once it has the level.
    pub async fn thin(client: &Client, level: &str) -> Self {
        let path = format!("/api/levels/{level}/live?format=msgpack&token={}", client.token());
        let mut socket = Self::open(client.url(), &path).await;
        while !matches!(socket.event().await.unwrap(), Event::Ready { .. }) {}
        socket
    }

    /// What became of it shows in what is read next.
    pub async fn send(&mut self, message: impl Into<Message>) {
        drop(self.0.send(message.into()).await);
    }

    pub async fn next(&mut self) -> Result<Bytes, Closed> {
        loop {
            match timeout(TIMEOUT, self.0.next()).await.expect("the server says something") {
                Some(Ok(Message::Close(Some(frame)))) => {
                    return Err((frame.code.into(), frame.reason.to_string()));
                }
                Some(Ok(Message::Ping(_) | Message::Pong(_))) => {}
                None | Some(Err(_) | Ok(Message::Close(None))) => return Err((1006, String::new())),
                Some(Ok(message)) => return Ok(message.into_data()),
            }
        }
    }

    pub async fn event(&mut self) -> Result<Event, Closed> {
        Ok(api::from_msgpack(&self.next().await?).unwrap())
    }

    pub async fn reply(&mut self) -> Result<Reply, Closed> {
        loop {
            if let Event::Reply { reply, .. } = self.event().await? {
                return Ok(reply);
            }
        }
    }

    pub async fn call(&mut self, call: Call) -> Result<Reply, Closed> {
        self.send(api::to_msgpack(&Request { id: Some(1), call })).await;
        self.reply().await
    }

    /// Reads to the end, and checks how it came.
    pub async fn is_closed_with(&mut self, code: u16, cause: &str) {
        let closed = loop {
            if let Err(closed) = self.next().await {
                break closed;
            }
        };
        assert!(closed.0 == code && closed.1.contains(cause), "expected {code} {cause:?}, got {closed:?}");
    }
}

/// Sets a field in a document, and gives the update.
pub fn write(document: &mut Document, node: &str, field: Field, value: impl Into<Value>) -> Vec<u8> {
    let after = [(field, value.into())].into_iter().collect();
    let deltas = [Delta::creating(id(node), after)];
    document.level_mut().apply(&deltas);
    document.write(&deltas, &[])
}

/// A client that speaks only the Yjs protocol, and never reconnects.
pub struct YjsClient {
    pub socket: Socket,
    pub document: Document,
}

impl YjsClient {
    pub async fn join(client: &Client, level: &str) -> Self {
        static CLIENTS: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(1000);
        let document = Document::new(CLIENTS.fetch_add(1, std::sync::atomic::Ordering::Relaxed));
        let mut stock = Self::connect(client, level, document).await;
        while !stock.receive().await.unwrap() {}
        stock
    }

    pub async fn connect(client: &Client, level: &str, document: Document) -> Self {
        let mut socket = Socket::yjs(client, level).await;
        socket.send(Frame::SyncStep1(&document.clocks()).encode()).await;
        Self { socket, document }
    }

    /// Acts on one message. Says whether it was the end of a sync.
    pub async fn receive(&mut self) -> Result<bool, Closed> {
        let message = self.socket.next().await?;
        let frame = Frame::parse(&message).unwrap();
        match frame {
            Frame::SyncStep1(_) => self.socket.send(Frame::SyncStep2(&self.document.state()).encode()).await,
            Frame::SyncStep2(update) | Frame::Update(update) => drop(self.document.apply(update).unwrap()),
            _ => {}
        }
        Ok(matches!(frame, Frame::SyncStep2(_)))
    }

    pub async fn receive_until(&mut self, holds: impl Fn(&Level) -> bool) {
        while !holds(self.document.level()) {
            self.receive().await.unwrap();
        }
    }

    /// Follows the protocol until the server ends it.
    pub async fn closed(&mut self) -> Closed {
        loop {
            if let Err(closed) = self.receive().await {
                return closed;
            }
        }
    }

    pub async fn put(&mut self, node: &str, x: u32) {
        let update = write(&mut self.document, node, field::TRANSLATION, [x as f32, 0.0, 0.0]);
        self.socket.send(Frame::Update(&update).encode()).await;
    }
}

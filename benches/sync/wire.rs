//! As little of each protocol as an editor needs, so that the load costs less than any server.

use anyhow::{Context, Result, bail};
use futures_util::{SinkExt, StreamExt};
use setdress_model::{Command, Edit, field};
use setdress_protocol::Frame;
use setdress_sdk::api::{self, Call, Drag, Presence, Request};
use tokio::net::TcpStream;
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{Bytes, Message, protocol::WebSocketConfig},
};

use crate::servers::{Address, ServerKind, prop};

/// Editors have the Yjs client ids from here on, which are as long as Yjs's own.
const FIRST_CLIENT: u64 = 3_000_000_000;
const EMPTY_UPDATE: [u8; 2] = [0, 0];

/// How an editor moves an object.
#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Yjs,
    Command,
    Drag,
}

fn put(out: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

fn put_text(out: &mut Vec<u8>, text: &str) {
    put(out, text.len() as u64);
    out.extend(text.as_bytes());
}

/// It panics on what is no update of a level.
struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn number(&mut self) -> u64 {
        let (mut number, mut length) = (0, 0);
        loop {
            let byte = self.0[length];
            number |= u64::from(byte & 0x7f) << (7 * length);
            length += 1;
            if byte < 0x80 {
                self.0 = &self.0[length..];
                return number;
            }
        }
    }

    fn skip(&mut self, length: usize) -> u8 {
        let first = self.0[0];
        self.0 = &self.0[length..];
        first
    }

    fn skip_bytes(&mut self) {
        let length = self.number() as usize;
        self.0 = &self.0[length..];
    }

    fn skip_value(&mut self) {
        match self.skip(1) {
            116 => self.skip_bytes(),
            117 => (0..self.number()).for_each(|_| self.skip_value()),
            123 => drop(self.skip(8)),
            124 => drop(self.skip(4)),
            125 => drop(self.number()),
            other => panic!("nobody wrote a value of type {other}"),
        }
    }

    /// Skips one struct, and gives how many writes it is.
    fn skip_struct(&mut self) -> u64 {
        let info = self.skip(1);
        if info & 0x80 != 0 {
            self.number();
            self.number();
        } else {
            self.skip(1);
            self.skip_bytes();
            self.skip_bytes();
        }
        match info & 0x1f {
            1 => self.number(),
            3 => {
                self.skip_bytes();
                1
            }
            8 => (0..self.number()).map(|_| self.skip_value()).count() as u64,
            other => panic!("nobody wrote a struct of type {other}"),
        }
    }
}

/// Calls `visit` with each client's span of clocks in an update.
fn spans(update: &[u8], mut visit: impl FnMut(u64, u64, u64)) {
    let mut reader = Reader(update);
    for _ in 0..reader.number() {
        let (structs, client, first) = (reader.number(), reader.number(), reader.number());
        visit(client, first, first + (0..structs).map(|_| reader.skip_struct()).sum::<u64>());
    }
}

pub struct Connection {
    pub socket: WebSocketStream<TcpStream>,
    protocol: Protocol,
    /// Hocuspocus has the document's name before each message.
    prefix: Vec<u8>,
}

impl Connection {
    pub async fn open(address: &Address, level: &str, protocol: Protocol) -> Result<Self> {
        let Address { kind, port, token } = address;
        let stream = TcpStream::connect(("127.0.0.1", *port)).await?;
        stream.set_nodelay(true)?;
        let url = match protocol {
            Protocol::Yjs => format!("ws://127.0.0.1:{port}/yjs/{level}?token={token}"),
            _ => format!("ws://127.0.0.1:{port}/api/levels/{level}/live?token={token}&format=msgpack"),
        };
        let config =
            WebSocketConfig::default().read_buffer_size(32 << 10).max_message_size(None).max_frame_size(None);
        let socket = tokio_tungstenite::client_async_with_config(url, stream, Some(config)).await?.0;
        let mut connection = Self { socket, protocol, prefix: Vec::new() };
        if *kind == ServerKind::Hocuspocus {
            put_text(&mut connection.prefix, level);
            // An empty token.
            connection.socket.send(connection.framed(&[2, 0, 0])).await?;
        }
        Ok(connection)
    }

    fn framed(&self, body: &[u8]) -> Message {
        Message::binary([&self.prefix, body].concat())
    }

    pub async fn send_update(&mut self, update: &[u8]) -> Result<()> {
        Ok(self.socket.send(self.framed(&Frame::Update(update).encode())).await?)
    }

    /// The next message. It is safe to cancel.
    pub async fn next(&mut self) -> Result<Bytes> {
        loop {
            match self.socket.next().await.context("the server hung up")?? {
                Message::Binary(bytes) if bytes.len() > self.prefix.len() => {
                    return Ok(bytes.slice(self.prefix.len()..));
                }
                Message::Close(frame) => bail!("the server closed the connection: {frame:?}"),
                _ => {}
            }
        }
    }

    /// Fetches the level, which has this many objects or more. `keep` sees each update.
    pub async fn join(&mut self, objects: usize, mut keep: impl FnMut(&[u8])) -> Result<()> {
        if self.protocol != Protocol::Yjs {
            while !self.next().await?.starts_with(b"\x81\xa5ready") {}
            return Ok(());
        }
        self.socket.send(self.framed(&Frame::SyncStep1(&[0]).encode())).await?;
        // `@y/websocket-server` answers before it has loaded the document, and sends that later.
        let (mut answered, mut items) = (false, 0);
        while !answered || items < objects as u64 {
            let bytes = self.next().await?;
            let frame = Frame::parse(&bytes);
            answered |= matches!(frame, Ok(Frame::SyncStep2(_)));
            match frame {
                Ok(Frame::SyncStep1(_)) => {
                    self.socket.send(self.framed(&Frame::SyncStep2(&EMPTY_UPDATE).encode())).await?
                }
                Ok(Frame::SyncStep2(update) | Frame::Update(update)) => {
                    spans(update, |_, first, end| items += end - first);
                    keep(update);
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The message of an editor's move number `count`, from 0. `replaces` is their last one of that object.
    pub fn moving(&self, editor: usize, count: u64, object: usize, replaces: Option<u64>) -> Message {
        // The value says whose move it is, since nothing else does on the thin websocket.
        let place = [editor as f32 + 0.5, count as f32 + 0.5, fastrand::f32() * 200.0 + 0.1];
        let call = match self.protocol {
            Protocol::Yjs => {
                return self.framed(&Frame::Update(&set(editor, count, object, replaces)).encode());
            }
            Protocol::Command => {
                Call::Edit(Edit::new("", [Command::update(prop(object)).set(field::TRANSLATION, place)]))
            }
            Protocol::Drag => {
                let drag =
                    Drag { object: prop(object), translation: Some(place), rotation: None, scale: None };
                Call::Presence(Presence { drags: vec![drag], ..Presence::default() })
            }
        };
        let id = (self.protocol == Protocol::Command).then_some(count);
        self.framed(&api::to_msgpack(&Request { id, call }))
    }

    /// Calls `visit` with each editor in a message, and the span of their moves that it brings. The thin websocket
    /// sends only the newest state, which stands for all moves before it.
    pub fn read(&self, message: &[u8], mut visit: impl FnMut(usize, u64, u64)) {
        if self.protocol != Protocol::Yjs {
            const NAME: &[u8] = b"translation\x93";
            for at in memchr::memmem::find_iter(message, NAME) {
                let float = |index: usize| {
                    let bytes = message[at + NAME.len() + 5 * index + 1..].first_chunk();
                    f32::from_be_bytes(*bytes.expect("a translation has three floats"))
                };
                visit(float(0) as usize, 0, float(1) as u64 + 1);
            }
        } else if let Ok(Frame::Update(update)) = Frame::parse(message) {
            spans(update, |client, first, end| visit((client - FIRST_CLIENT) as usize, first, end));
        }
    }
}

/// What Yjs sends for `map.set(key, [x, y, z])`, where the numbers are doubles.
fn set(editor: usize, count: u64, object: usize, replaces: Option<u64>) -> Vec<u8> {
    let (client, mut out) = (FIRST_CLIENT + editor as u64, Vec::with_capacity(128));
    [1, 1, client, count].into_iter().for_each(|number| put(&mut out, number));
    if let Some(origin) = replaces {
        out.push(0xa8);
        [client, origin].into_iter().for_each(|number| put(&mut out, number));
    } else {
        out.extend([0x28, 1]);
        put_text(&mut out, "level");
        put_text(&mut out, &format!("{}/translation", prop(object)));
    }
    out.extend([1, 117, 3]);
    for _ in 0..3 {
        out.push(123);
        out.extend((fastrand::f64() * 200.0).to_be_bytes());
    }
    match replaces {
        Some(origin) => [1, client, 1, origin, 1].into_iter().for_each(|number| put(&mut out, number)),
        None => out.push(0),
    }
    out
}

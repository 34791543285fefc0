//! Past a limit the sender is told which, and everyone else goes on.

#[path = "../../shared/protocol/tests/protocol/mutate.rs"]
mod mutate;

use std::{sync::Arc, time::Duration};

use reqwest::Method;
use setdress_model::{Command, Edit, Kind, field};
use setdress_protocol::{AwarenessEntry, Document, Frame};
use setdress_room::{Format, Message, Protocol, Room};
use setdress_sdk::api::{self, Call, Code, Grant, Heading, LockRequest, Presence, Reply, Request, Role};
use setdress_store::Store;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
    time::timeout,
};

use crate::{
    durability::bulky,
    harness::{Server, TIMEOUT, eventually, id, level_of, upload},
    socket::{Socket, YjsClient, connect_tcp, metric, moving, request, write},
};

async fn send_raw(server: &Server, text: &str) -> TcpStream {
    let mut stream = connect_tcp(&server.url).await;
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

/// All that the server says before it hangs up, which it must.
async fn read_to_end(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    drop(timeout(TIMEOUT, stream.read_to_end(&mut bytes)).await.expect("the server hangs up"));
    String::from_utf8_lossy(&bytes).into_owned()
}

/// The start of a request with a body of this length.
fn head(server: &Server, line: &str, length: usize) -> String {
    format!(
        "{line} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {}\r\nContent-Length: {length}\r\n\r\n",
        server.token
    )
}

#[tokio::test]
async fn a_message_a_body_or_a_blob_that_is_too_large_is_refused_before_it_is_sent() {
    let (server, _) = Server::with_level("yard", &["crate"]).await;
    let owner = server.owner();
    for mut socket in [Socket::yjs(&owner, "yard").await, Socket::thin(&owner, "yard").await] {
        let length = (api::MAX_MESSAGE_BYTES as u64 + 1).to_be_bytes();
        socket.0.get_mut().write_all(&[&[0x82, 0xff][..], &length, &[0; 4]].concat()).await.unwrap();
        socket.is_closed_with(4413, "limit of 67108864 bytes").await;
    }
    for (line, limit) in [
        ("POST /api/levels/yard/edits", api::MAX_MESSAGE_BYTES),
        ("POST /api/levels/yard/blobs", api::MAX_BLOB_BYTES),
        ("PUT /api/levels/shed", api::MAX_BLOB_BYTES),
    ] {
        let answer = read_to_end(send_raw(&server, &head(&server, line, limit + 1)).await).await;
        assert!(answer.starts_with("HTTP/1.1 413") && answer.contains(&limit.to_string()), "{answer}");
    }
    let endless = format!("GET /healthz HTTP/1.1\r\nCookie: {}", "a".repeat(70_000));
    assert!(!read_to_end(send_raw(&server, &endless).await).await.contains("200"));
}

#[tokio::test]
async fn deep_nesting_is_refused_by_every_interface() {
    const DEPTH: usize = 100_000;
    let (server, remote) = Server::with_level("yard", &["crate"]).await;
    let owner = server.owner();

    let mut update = write(&mut Document::new(1), "crate", field::VISIBLE, false);
    update.truncate(update.len() - 2);
    update.extend([117, 1].repeat(DEPTH).into_iter().chain([126, 0]));
    let mut socket = Socket::yjs(&owner, "yard").await;
    socket.send(Frame::Update(&update).encode()).await;
    socket.is_closed_with(4400, "nests deeper than the limit").await;

    let edit = Edit::new("", [Command::update(id("crate")).set(field::EXTRAS.entry("deep"), "hole")]);
    let nested = "[".repeat(DEPTH) + &"]".repeat(DEPTH);
    let json = serde_json::to_string(&edit).unwrap().replace("\"hole\"", &nested);
    let response = request(&server, &server.token, Method::POST, "/api/levels/yard/edits", &json).await;
    assert_eq!(response.status(), 400);
    let message = response.text().await.unwrap();
    assert!(message.contains("limit") && message.len() < 2000, "{message}");

    let mut thin = Socket::thin(&owner, "yard").await;
    let mut packed = api::to_msgpack(&Request { id: Some(1), call: Call::Edit(edit) });
    let hole = memchr::memmem::find(&packed, b"\xa4hole").unwrap();
    packed.splice(hole..hole, [0x91; DEPTH]);
    thin.send(packed).await;
    thin.send(format!(r#"{{"id":1,"call":{{"edit":{json}}}}}"#)).await;
    for _ in 0..2 {
        assert!(matches!(thin.reply().await, Ok(Reply::Refused(problem)) if problem.code == Code::Invalid));
    }
    assert_eq!(remote.edit(&moving("crate", 1)).await.unwrap().revision, 2);
}

#[tokio::test]
async fn what_is_no_yjs_or_no_websocket_gets_a_final_close_code() {
    let (server, _) = Server::with_level("yard", &["crate"]).await;
    for (message, cause) in
        [(&[][..], "ends too early"), (&[9], "unknown message"), (&[0, 2, 1, 5], "bad update")]
    {
        let mut socket = Socket::yjs(&server.owner(), "yard").await;
        socket.send(message.to_vec()).await;
        socket.is_closed_with(4400, cause).await;
    }
    let mut socket = Socket::yjs(&server.owner(), "yard").await;
    socket.0.get_mut().write_all(&[0x82, 1, 0]).await.unwrap();
    socket.is_closed_with(4400, "unmasked").await;
    Socket::yjs(&server.owner(), "shed").await.is_closed_with(4404, "no level").await;
}

#[tokio::test]
async fn a_socket_past_the_rate_is_told_to_try_later() {
    let server = Server::start_with(&["--no-worker", "--max-rate", "20"]);
    server.create("yard", &["crate"]).await;
    let mut socket = Socket::yjs(&server.owner(), "yard").await;
    for _ in 0..100 {
        socket.send(Frame::QueryAwareness.encode()).await;
    }
    socket.is_closed_with(1013, "limit of 20 messages a second").await;
}

#[tokio::test]
async fn past_the_limit_of_connections_newcomers_wait_but_strangers_keep_nobody_out() {
    let server = Server::start_with(&["--no-worker", "--max-connections", "2", "--timeout", "1000"]);
    let (remote, owner) = (server.create("yard", &["crate"]).await, server.owner());
    let mut first = Socket::thin(&owner, "yard").await;
    let mut strangers = Vec::new();
    for _ in 0..100 {
        strangers.push(send_raw(&server, "GET /healthz HTTP/1.1\r\n").await);
    }
    let second = Socket::thin(&owner, "yard").await;
    assert_eq!(read_to_end(strangers.remove(0)).await, "");

    Socket::yjs(&owner, "yard").await.is_closed_with(1013, "limit of 2 connections").await;
    remote.edit(&moving("crate", 1)).await.unwrap();
    assert!(matches!(first.call(Call::Undo).await, Ok(Reply::Answer(_))));
    drop(second);
    eventually("a place is free", async || metric(&server, "connections").await == 1).await;
    YjsClient::join(&owner, "yard").await;
}

#[tokio::test]
async fn a_connection_that_stalls_at_any_stage_is_closed_but_a_slow_one_is_not() {
    let mut server = Server::start();
    let hash = upload(&server.create("yard", &["crate"]).await, vec![0; 24 << 20]).await;
    server.restart_by(|serve| serve.args(["--timeout", "2"]));
    let unread = send_raw(&server, &head(&server, &format!("GET /api/levels/yard/blobs/{hash}"), 0)).await;
    unread.readable().await.unwrap();
    let stalled = [
        (send_raw(&server, "").await, ""),
        (send_raw(&server, "GET /healthz HTTP/1.1\r\nHo").await, ""),
        (send_raw(&server, "GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n").await, "200 OK"),
        (send_raw(&server, &head(&server, "POST /api/levels/yard/edits", 9)).await, "stopped arriving"),
    ];
    let _deaf = Socket::yjs(&server.owner(), "yard").await;

    // One message that takes twice the timeout to arrive, and so holds up every pong.
    let mut slow = Socket::thin(&server.owner(), "yard").await;
    let message = api::to_msgpack(&Request { id: Some(1), call: Call::Edit(bulky("crate", 0, 40)) });
    let frame = [&[0x82, 0xfe][..], &(message.len() as u16).to_be_bytes(), &[0; 4], &message].concat();
    for part in frame.chunks(1000) {
        slow.0.get_mut().write_all(part).await.unwrap();
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    assert!(matches!(slow.reply().await, Ok(Reply::Answer(_))));
    drop(slow);

    for (stream, answer) in stalled {
        assert!(read_to_end(stream).await.contains(answer));
    }
    eventually("the deaf one is closed", async || server.log().contains("nothing has been heard")).await;
    assert!(read_to_end(unread).await.len() < 24 << 20);
}

#[tokio::test]
async fn presence_has_limits_of_size_and_number() {
    let (server, remote) = Server::with_level("yard", &["crate"]).await;
    let viewer = server.invite("vi", Role::Viewer).await;
    let presence = Presence { selection: vec![id("crate"); 50_001], ..Presence::default() };
    let reply = Socket::thin(&viewer, "yard").await.call(Call::Presence(presence)).await;
    assert!(matches!(reply, Ok(Reply::Refused(problem)) if problem.code == Code::TooLarge));

    let mut socket = Socket::yjs(&viewer, "yard").await;
    let crowd = |clock, state| {
        Frame::Awareness((0..100).map(|client| AwarenessEntry { client, clock, state }).collect())
    };
    socket.send(crowd(1, "{}").encode()).await;
    eventually("some of them show", async || remote.peers().await.unwrap().len() == 16).await;
    let state = &format!("\"{}\"", "a".repeat(4 << 20));
    socket.send(Frame::Awareness(vec![AwarenessEntry { client: 1, clock: 2, state }]).encode()).await;
    socket.is_closed_with(4413, "at most").await;
    assert_eq!(remote.peers().await.unwrap(), []);
}

#[test]
fn mangled_messages_never_panic_a_room_or_damage_its_level() {
    let folder = tempfile::tempdir().unwrap();
    let store = Arc::new(Store::open(folder.path()).unwrap());
    let record =
        setdress_room::create(&store, "yard", None, "ana".into(), String::new(), &level_of(&["a", "b"]))
            .unwrap();
    let mut room = Room::load(store.clone(), record.clone(), 1).unwrap();
    let (grant, mut random) = (Arc::new(Grant::new("ana", Role::Owner)), fastrand::Rng::with_seed(1));
    for peer in 0..6000 {
        let node = ["a", "b"][random.usize(..2)];
        let update = write(&mut Document::new(peer), node, field::TRANSLATION, [random.f32(); 3]);
        let added = Command::add(Kind::Node).set(field::PARENT, id(node)).set(field::EXTRAS.entry("x"), 1.5);
        let seen = setdress_model::Seen::Value(None);
        let naming =
            setdress_model::Write { object: id(node), field: field::NAME, seen, value: Some("é".into()) };
        let calls = [
            Call::Edit(Edit::new("Add", [added])),
            Call::Edit(moving(node, peer as u32)),
            Call::Writes(Heading::new(""), vec![naming.into()]),
            Call::Update(Heading::new(""), update.clone().into()),
            Call::Lock(LockRequest { objects: vec![id(node)], subtree: true, seconds: Some(9) }),
            Call::Presence(Presence { selection: vec![id(node)], ..Presence::default() }),
            Call::Undo,
        ];
        let request = Request { id: Some(peer), call: random.choice(calls).unwrap() };
        let state = r##"{"user":{"color":"#aabbcc"},"camera":{"position":[1,2,3],"target":[0,0,0]}}"##;
        let awareness = vec![AwarenessEntry { client: 1, clock: peer, state }];
        let (protocol, bytes) = match random.usize(..6) {
            0 => (Protocol::Thin(Format::Json), serde_json::to_vec(&request).unwrap()),
            1 => (Protocol::Thin(Format::Msgpack), api::to_msgpack(&request)),
            2 => (Protocol::Yjs, Frame::Setdress(&api::to_msgpack(&request)).encode()),
            3 => (Protocol::Yjs, Frame::Awareness(awareness).encode()),
            4 => (Protocol::Yjs, Frame::SyncStep1(&[2, 1, 5, 9, 1]).encode()),
            _ => (Protocol::Yjs, Frame::Update(&update).encode()),
        };
        let bytes = mutate::mutate(&bytes, &mut random).into();
        room.join(peer, grant.clone(), protocol);
        let is_text = protocol == Protocol::Thin(Format::Json);
        room.receive(peer, &if is_text { Message::Text(bytes) } else { Message::Binary(bytes) });
        if peer % 100 == 0 {
            room.commit().unwrap();
        }
        room.leave(peer);
    }
    room.commit().unwrap();
    assert!(room.revision() > 100, "many of them are still edits");
    assert_eq!(setdress_room::check(&store, &record), Ok(room.revision()));
    setdress_model::validate(room.level()).unwrap();
}

#[tokio::test]
async fn a_wrong_path_or_method_is_refused_by_name() {
    let server = Server::start();
    for (path, status) in [("/api/nothing", 404), ("/api/levels", 405)] {
        let response = request(&server, &server.token, Method::PATCH, path, "").await;
        assert_eq!(response.status(), status);
        assert!(response.text().await.unwrap().contains(&format!("there is no endpoint PATCH {path}")));
    }
}

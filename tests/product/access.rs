//! Who may do what. The routes come from the OpenAPI description, so a new one is tested unasked.

use std::{fs, path::Path};

use reqwest::Method;
use serde_json::{Value, json};
use setdress_model::{Command, Edit, Kind, Write, field};
use setdress_protocol::{AwarenessEntry, Document, Frame};
use setdress_sdk::{
    Client,
    api::{self, Call, Code, Grant, Heading, LockRequest, Presence, Reply, Request, Role, Selection, Time},
};

use crate::{
    harness::{RunToEnd, Server, current, eventually, files_below, id, limited_to, make_certificate, upload},
    socket::{Socket, YjsClient, moving, place, request, write},
};

const SOCKETS: [&str; 3] = ["/yjs/yard?", "/api/levels/yard/live?", "/api/live?level=yard&"];

/// Every method and path but the websockets, with "yard" for the level.
fn routes() -> Vec<(Method, String)> {
    let api = serde_json::to_value(setdress_api::openapi()).unwrap();
    let fill = |segment: &str| match segment {
        "{level}" => "yard".to_owned(),
        "{id}" | "{thread}" | "{request}" | "{approval}" => "1".to_owned(),
        _ if segment.starts_with('{') => id("crate").to_string(),
        _ => segment.to_owned(),
    };
    let mut routes = Vec::new();
    for (path, methods) in api["paths"].as_object().unwrap() {
        let path = path.split('/').map(fill).collect::<Vec<_>>().join("/");
        let methods = methods
            .as_object()
            .unwrap()
            .keys()
            .filter(|_| !SOCKETS.iter().any(|it| it.starts_with(&format!("{path}?"))));
        routes.extend(methods.map(|method| (method.to_uppercase().parse().unwrap(), path.clone())));
    }
    assert!(routes.len() > 40);
    routes
}

#[tokio::test]
async fn every_route_but_the_health_check_needs_a_token_on_loopback_too() {
    let (server, _) = Server::with_level("yard", &["crate"]).await;
    for token in ["", "sd_wrong", &server.token[..server.token.len() - 1]] {
        for (method, path) in routes() {
            let status = request(&server, token, method.clone(), &path, "{}").await.status();
            assert_eq!(status, if path == "/healthz" { 200 } else { 401 }, "{method} {path}");
        }
        for path in SOCKETS {
            let mut socket = Socket::open(&server.url, &format!("{path}token={token}")).await;
            assert_eq!(socket.next().await.unwrap_err().0, 4401);
        }
    }
}

#[tokio::test]
async fn a_token_that_is_limited_to_a_level_reaches_no_other_and_none_of_its_blobs() {
    let (server, yard) = Server::with_level("yard", &["crate"]).await;
    let secret = b"a secret mesh";
    let hash = upload(&yard, secret.into()).await;
    server.create("shed", &["lamp"]).await;
    let guest = server.grant(limited_to(&["shed"], "guest", Role::Owner)).await;

    let is_forbidden =
        |path: &str| ["yard", "token", "plugins", "webhooks", "audit"].iter().any(|part| path.contains(part));
    for (method, path) in routes().into_iter().filter(|(_, path)| is_forbidden(path)) {
        let status = request(&server, guest.token(), method.clone(), &path, r#"{"name":"x","role":"owner"}"#);
        assert_eq!(status.await.status(), 403, "{method} {path}");
    }
    for path in SOCKETS {
        let mut socket = Socket::open(&server.url, &format!("{path}token={}", guest.token())).await;
        assert_eq!(socket.next().await.unwrap_err().0, 4403);
    }
    let names: Vec<_> = guest.levels().await.unwrap().into_iter().map(|level| level.name).collect();
    assert_eq!(names, ["shed"]);
    for (path, body) in
        [("merge", r#"{"from":"yard","dry_run":true}"#), ("assets/copy", r#"{"from":"yard","assets":[]}"#)]
    {
        let response =
            request(&server, guest.token(), Method::POST, &format!("/api/levels/shed/{path}"), body).await;
        assert_eq!(response.status(), 403, "{}", response.text().await.unwrap());
    }

    // Knowing a blob's hash is not having it.
    let shed = guest.level("shed");
    assert_eq!(shed.blob(hash).await.unwrap_err().code(), Some(Code::NotFound));
    assert_eq!(shed.missing_blobs(&[hash]).await.unwrap(), [hash]);
    let naming = Edit::new("", [Command::add(Kind::Texture).set(field::IMAGE, hash)]);
    assert!(shed.edit(&naming).await.unwrap().held[0].detail.contains("has not been uploaded"));
    assert_eq!(shed.blob(hash).await.unwrap_err().code(), Some(Code::NotFound));
    let viewer = server.grant(limited_to(&["yard"], "guest", Role::Viewer)).await;
    assert_eq!(viewer.level("yard").blob(hash).await.unwrap(), secret[..]);
}

#[tokio::test]
async fn viewers_reviewers_and_workers_cannot_write_over_http() {
    let (server, remote) = Server::with_level("yard", &["crate"]).await;
    let reads = [
        "/blobs/missing",
        "/world/data",
        "yard/jobs",
        "/orders",
        "/excerpt",
        "/inbox",
        "/checks",
        "/requests/1/",
    ];
    for role in [Role::Viewer, Role::Reviewer, Role::Worker] {
        let client = server.invite("guest", role).await;
        let own: &[_] = match role {
            Role::Reviewer => &["/comments", "/tags", "/approvals", "/requests"],
            Role::Worker => &["/api/jobs", "/api/cooked", "/failed-builds"],
            _ => &[],
        };
        for (method, path) in routes().into_iter().filter(|(method, _)| method != Method::GET) {
            let body = match path.rsplit('/').next().unwrap() {
                _ if reads.iter().chain(own).any(|part| path.contains(part)) => continue,
                "edits" => serde_json::to_value(moving("crate", 1)).unwrap(),
                "locks" => json!({ "objects": [id("crate")] }),
                "branches" => json!({ "name": "fork" }),
                "merge" => json!({ "from":"yard" }),
                "copy" => json!({ "from": "yard", "assets": [] }),
                "exports" => json!(1),
                "revert" => json!({ "edit": "1" }),
                "comments" => json!({ "text": "hello" }),
                "tokens" => json!({ "name": "guest", "role": "owner" }),
                "failure" => json!({ "code": "invalid", "error": "" }),
                _ => json!({}),
            };
            let response = request(&server, client.token(), method.clone(), &path, &body.to_string()).await;
            assert_eq!(response.status(), 403, "{role}: {method} {path}: {}", response.text().await.unwrap());
        }
    }
    assert_eq!(remote.info(None).await.unwrap().revision, 1);
}

#[tokio::test]
async fn viewers_and_reviewers_cannot_write_over_either_websocket() {
    let (server, remote) = Server::with_level("yard", &["crate"]).await;
    let offline = || {
        let mut document = Document::new(5);
        (write(&mut document, "crate", field::NAME, "Mine"), document)
    };
    let seen = setdress_model::Seen::Current;
    let naming = Write { object: id("crate"), field: field::NAME, seen, value: Some("Mine".into()) };
    let all = || Selection { all: true, ..Selection::default() };
    let calls = [
        Call::Edit(moving("crate", 1)),
        Call::Writes(Heading::new(""), vec![naming.into()]),
        Call::Undo,
        Call::Redo,
        Call::ApplyConflicts(all()),
        Call::DismissConflicts(all()),
        Call::Lock(LockRequest { objects: vec![id("crate")], ..LockRequest::default() }),
        Call::Unlock(Default::default()),
    ];
    for role in [Role::Viewer, Role::Reviewer] {
        let client = server.invite("guest", role).await;
        let mut thin = Socket::thin(&client, "yard").await;
        for call in calls.clone() {
            let reply = thin.call(call).await.unwrap();
            assert!(matches!(&reply, Reply::Refused(it) if it.code == Code::Forbidden), "{reply:?}");
        }
        let update = || Call::Update(Heading::new(""), offline().0.into());
        assert_eq!(thin.call(update()).await.unwrap_err().0, 4403);

        // Its SyncStep2 has an edit in it, and is ignored: stock clients always send one.
        let mut stock = YjsClient::connect(&client, "yard", offline().1).await;
        while !stock.receive().await.unwrap() {}
        stock.put("crate", 1).await;
        stock.socket.is_closed_with(4403, "may not edit").await;

        let mut socket = Socket::yjs(&client, "yard").await;
        for call in calls.clone().into_iter().chain([update()]) {
            socket.send(Frame::Setdress(&api::to_msgpack(&Request { id: None, call })).encode()).await;
        }
        socket.is_closed_with(4403, "may not edit").await;
    }
    assert_eq!(remote.info(None).await.unwrap().revision, 1);
    assert_eq!((remote.conflicts().await.unwrap(), remote.locks().await.unwrap()), (vec![], vec![]));
}

#[tokio::test]
async fn revoking_a_token_closes_its_sockets_and_no_others_and_lasts() {
    let (mut server, _) = Server::with_level("yard", &["crate"]).await;
    let (ana, ben) = (server.invite("ana", Role::Editor).await, server.invite("ben", Role::Editor).await);
    let (mut thin, mut yjs) = (Socket::thin(&ana, "yard").await, YjsClient::join(&ana, "yard").await.socket);
    let mut other = Socket::thin(&ben, "yard").await;

    server.run(["tokens", "--revoke", "ana"]).text();

    thin.is_closed_with(4401, "revoked").await;
    yjs.is_closed_with(4401, "revoked").await;
    assert!(matches!(other.call(Call::Edit(moving("crate", 1))).await, Ok(Reply::Answer(_))));
    assert_eq!(ana.me().await.unwrap_err().code(), Some(Code::Unauthorized));
    server.restart();
    server.run_as(&ana, ["levels"]).fails_with("not valid");
}

#[tokio::test]
async fn a_token_that_expires_closes_its_sockets_and_no_longer_counts_as_an_owner() {
    let (server, _) = Server::with_level("yard", &["crate"]).await;
    let expires = Some(Time(Time::now().0 + 1500));
    let brief = server.grant(Grant { expires, ..Grant::new("ana", Role::Owner) }).await;
    Socket::yjs(&brief, "yard").await.is_closed_with(4401, "expired").await;
    assert!(brief.me().await.unwrap_err().to_string().contains("expired"));
    server.run(["tokens", "--revoke", "owner"]).fails_with("last owner");
}

/// The files below `folder` that have `text` in them.
fn files_with(folder: &Path, text: &str) -> Vec<String> {
    let mut files = files_below(folder);
    files.retain(|path| {
        fs::read(path).is_ok_and(|bytes| memchr::memmem::find(&bytes, text.as_bytes()).is_some())
    });
    files.iter().map(|path| path.file_name().unwrap().display().to_string()).collect()
}

#[tokio::test]
async fn tokens_reach_neither_the_data_folder_nor_the_most_talkative_log() {
    let mut server = Server::start();
    server.restart_by(|serve| serve.env("SETDRESS_LOG", "trace").env("RUST_LOG", "trace"));
    server.create("yard", &["crate"]).await;
    let ana = server.invite("ana", Role::Editor).await;
    let token = ana.token();
    let mut stock = YjsClient::join(&ana, "yard").await;
    stock.socket.send("no Yjs").await;
    stock.socket.is_closed_with(4400, "text").await;
    Socket::open(&server.url, &format!("/yjs/yard&token={token}")).await.is_closed_with(4401, "token").await;
    for path in ["/api/levels/yard?token=", "/", "/api/levels/"].map(|start| format!("{start}{token}")) {
        assert!(request(&server, token, Method::GET, &path, "").await.status().as_u16() < 500);
    }
    assert!(server.log().contains("/yjs/{level}"));
    assert_eq!(files_with(server.home.path(), &token[3..]), [""; 0]);
    assert_eq!(files_with(server.home.path(), &server.token[3..]), ["owner.token"]);
    for name in ["data", "data/owner.token", "data/setdress.sqlite", "data/setdress.sqlite-wal"] {
        let mode = std::os::unix::fs::MetadataExt::mode(&fs::metadata(server.path(name)).unwrap());
        assert_eq!(mode & 0o077, 0, "{name} is private");
    }
}

#[tokio::test]
async fn authors_come_from_the_token_whatever_a_client_says() {
    let (server, remote) = Server::with_level("yard", &["crate"]).await;
    let mallory = server.invite("mallory", Role::Editor).await;
    let (mut stock, mut thin) =
        (YjsClient::join(&mallory, "yard").await, Socket::thin(&mallory, "yard").await);
    let state = r#"{"name":"ana","user":{"name":"ana"}}"#;
    stock.socket.send(Frame::Awareness(vec![AwarenessEntry { client: 9, clock: 1, state }]).encode()).await;
    stock.put("crate", 1).await;
    thin.call(Call::Presence(Presence { name: "ana".into(), ..Presence::default() })).await.unwrap();
    eventually("it lands", async || place(&current(&remote).await, "crate") == 1).await;
    let claim = r#"{"author":"ana","commands":[]}"#;
    let response = request(&server, mallory.token(), Method::POST, "/api/levels/yard/edits", claim).await;
    assert_eq!(response.status(), 400);

    assert_eq!(&*remote.log(&Default::default()).await.unwrap().entries[0].author, "mallory");
    let names: Vec<_> =
        remote.peers().await.unwrap().into_iter().map(|it| it.presence.unwrap().name).collect();
    assert_eq!(names, ["mallory"; 2]);
    loop {
        if let Frame::Awareness(entries) = Frame::parse(&stock.socket.next().await.unwrap()).unwrap()
            && let Some(entry) = entries.iter().find(|entry| entry.client == 9)
        {
            let state: Value = serde_json::from_str(entry.state).unwrap();
            return assert_eq!([&state["name"], &state["user"]["name"]], ["mallory"; 2]);
        }
    }
}

#[tokio::test]
async fn the_clients_speak_https_and_wss_to_a_server_with_a_certificate() {
    // The client reads its trust from the environment, so the test runs itself again with its own.
    let Ok(folder) = std::env::var("SETDRESS_TEST_CERTIFICATES") else {
        let folder = tempfile::tempdir().unwrap();
        make_certificate(folder.path());
        let mut again = std::process::Command::new(std::env::current_exe().unwrap());
        again.args(["--exact", std::thread::current().name().unwrap()]).env_remove("SSL_CERT_DIR");
        again
            .env("SETDRESS_TEST_CERTIFICATES", folder.path())
            .env("SSL_CERT_FILE", folder.path().join("cert.pem"));
        let report = String::from_utf8(again.output().unwrap().stdout).unwrap();
        return assert!(report.contains("1 passed"), "{report}");
    };
    let [certificate, key] = ["cert", "key"].map(|name| format!("{folder}/{name}.pem"));
    let server = Server::start_with(&["--no-worker", "--tls-cert", &certificate, "--tls-key", &key]);
    assert!(server.url.starts_with("https://"));
    // One that never shakes hands keeps nobody waiting.
    let _silent = crate::socket::connect_tcp(&server.url).await;
    let session = server.create("yard", &["crate"]).await.open().await.unwrap();
    assert_eq!(session.edit(moving("crate", 1)).unwrap().saved().await.unwrap().revision, 2);
    assert_eq!(server.run(["show", "yard", "--json"]).json()["revision"], 2);

    server.command(&server.token).env_remove("SSL_CERT_FILE").arg("levels").run().fails_with("certificate");
    assert!(Client::new(&server.url.replace("https", "http"), &server.token).unwrap().me().await.is_err());
    let swapped =
        ["serve", "--data", "other", "--listen", "127.0.0.1:0", "--tls-cert", &key, "--tls-key", &key];
    server.run(swapped).fails_with("no certificate");
}

#[tokio::test]
async fn a_token_that_does_not_open_a_branch_sees_nothing_of_its_requests_result() {
    let (server, _) = Server::with_level("yard", &["crate"]).await;
    server.run_all(["branch yard night", "edit night delete crate", "request new yard Night --branch night"]);
    let guest = server.grant(limited_to(&["yard"], "guest", Role::Reviewer)).await;
    for part in ["review", "result", "changes", "world", "picture", "cost", "checks"] {
        let path = format!("/api/levels/yard/requests/1/{part}");
        assert_eq!(request(&server, guest.token(), Method::POST, &path, "{}").await.status(), 403, "{part}");
    }
}

//! A server with 2 GB survives any request, and goes on serving the other levels.
#![cfg(target_os = "linux")]

use std::os::unix::process::CommandExt;

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::json;
use setdress_model::{BlobHash, Command, Edit, Kind, field};
use setdress_protocol::{AwarenessEntry, Frame};
use setdress_sdk::api::{self, Call, Code, Event, Output, Presence, Reply, Role, Task};

use crate::{
    harness::{Server, apply, current, id, object},
    socket::{Socket, moving, request},
};

const CAP_BYTES: u64 = 2 << 30;

/// A server that the system would end at [`CAP_BYTES`], with the levels `yard` and `calm`.
async fn capped_server() -> Server {
    let mut server = Server::start();
    // SAFETY: the closure makes one system call.
    server.restart_by(|serve| unsafe { serve.pre_exec(|| rlimit::Resource::DATA.set(CAP_BYTES, CAP_BYTES)) });
    for level in ["yard", "calm"] {
        server.create(level, &["crate"]).await;
    }
    server
}

/// Checks that the server has never had more than this, and that another level can still be edited.
async fn assert_stayed_below(server: &Server, mebibytes: u64) {
    server.owner().level("calm").edit(&moving("crate", fastrand::u32(..1000))).await.unwrap();
    let status = format!("/proc/{}/status", server.process.as_ref().unwrap().0.id());
    let status = std::fs::read_to_string(status).unwrap();
    let peak =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")).unwrap();
    assert!(peak.parse::<u64>().unwrap() >> 10 < mebibytes, "it took {peak} kB");
}

/// Five prefabs, each with ten instances of the one before. The last has 111,110 parts.
fn nested_prefabs() -> Vec<Command> {
    let prefab = |depth: u32| id(&format!("prefab {depth}"));
    let with_nodes = |depth: u32| {
        let node = Command::add(Kind::Node)
            .set(field::PARENT, prefab(depth))
            .set(field::PREFAB, depth.checked_sub(1).map(prefab));
        [Command::add(Kind::Prefab).id(prefab(depth))].into_iter().chain(vec![node; 10])
    };
    (0..5).flat_map(with_nodes).collect()
}

fn placed(count: usize) -> Edit {
    Edit::new("", vec![Command::add(Kind::Node).set(field::PREFAB, id("prefab 4")); count])
}

#[tokio::test]
async fn nested_prefabs_cannot_pass_the_limit_on_parts_by_any_way_in() {
    let server = capped_server().await;
    let remote = server.owner().level("yard");
    apply(&remote, nested_prefabs()).await;
    let assert_refused =
        |error: setdress_sdk::Error| assert!(error.to_string().contains("the limit is 2000000"), "{error}");
    assert_refused(remote.edit(&placed(200)).await.unwrap_err());
    let first = remote.edit(&placed(16)).await.unwrap().created[0];
    assert_refused(remote.edit(&placed(1)).await.unwrap_err());
    assert_refused(
        remote
            .edit(&Edit::new("", [Command::new(setdress_model::Op::Duplicate, [first])]))
            .await
            .unwrap_err(),
    );
    let leaf = Command::add(Kind::Node).set(field::PARENT, id("prefab 0"));
    assert_refused(remote.edit(&Edit::new("", [leaf])).await.unwrap_err());

    let mut level = current(&remote).await;
    let (extra, instance) = object("extra", Kind::Node, [(field::PREFAB, id("prefab 4").into())]);
    let creating = setdress_model::Delta::creating(extra, instance);
    let answer = remote.submit("", setdress_model::Write::of(&creating).collect()).await.unwrap();
    assert!(answer.held.iter().any(|held| held.field == field::PREFAB), "{answer:?}");
    level.apply(&[creating]);
    assert_refused(server.owner().level("shed").create("", &level).await.unwrap_err());

    let viewer = server.invite("vi", Role::Viewer).await;
    let response = request(&server, viewer.token(), Method::GET, "/api/levels/yard/export.glb", "").await;
    assert_eq!(response.status(), 413);
    assert!(response.text().await.unwrap().contains("`setdress export`"));
    assert_stayed_below(&server, 300).await;
}

#[tokio::test]
async fn a_thin_client_gets_a_change_to_many_parts_in_pieces_and_its_revision_with_the_last() {
    let server = capped_server().await;
    let remote = server.owner().level("yard");
    apply(&remote, nested_prefabs()).await;
    let mut socket = Socket::thin(&server.owner(), "yard").await;
    remote.edit(&placed(1)).await.unwrap();
    let mut count = 0;
    loop {
        let Event::Changes(changes) = socket.event().await.unwrap() else { continue };
        assert!(changes.objects.len() <= 2000);
        count += changes.objects.len();
        if changes.revision == 3 {
            break;
        }
    }
    assert_eq!(count, 111_111);
}

#[tokio::test]
async fn a_viewers_large_body_is_refused_unread_on_every_route_that_it_may_not_use() {
    let server = capped_server().await;
    let viewer = server.invite("vi", Role::Viewer).await;
    // A route that parsed this before it looked at the role would answer 400.
    let body = format!("[{}", "0,".repeat(1 << 20));
    let for_viewers = [
        "/inbox/read",
        "/blobs/missing",
        "/excerpt",
        "/yard/jobs",
        "/yard/merge",
        "/yard/libraries/update",
        "/orders",
        "/request/changes",
        "/request/checks",
        "/request/cost",
        "/request/picture",
        "/request/result",
        "/request/review",
        "/request/world",
        "/world/data",
    ];
    let description = serde_json::to_value(setdress_api::openapi()).unwrap();
    for (path, methods) in description["paths"].as_object().unwrap() {
        for (method, _) in
            methods.as_object().unwrap().iter().filter(|(_, it)| it.get("requestBody").is_some())
        {
            let path = path.replace("{level}", "yard").replace(['{', '}'], "");
            let method = method.to_uppercase().parse().unwrap();
            let status = request(&server, viewer.token(), method, &path, &body).await.status();
            assert!(status == 403 || for_viewers.iter().any(|it| path.ends_with(it)), "{path} gave {status}");
        }
    }
    let mut socket = Socket::thin(&viewer, "yard").await;
    socket
        .send(format!(r#"{{"id":1,"call":{{"edit":{{"commands":[{}{{}}]}}}}}}"#, "{},".repeat(2 << 20)))
        .await;
    assert!(matches!(socket.reply().await, Ok(Reply::Refused(problem)) if problem.code == Code::Forbidden));
    assert_stayed_below(&server, 150).await;
}

#[tokio::test]
async fn an_editors_message_of_millions_of_values_is_refused_before_it_takes_memory() {
    let server = capped_server().await;
    let zeros = format!("[{}0]", "0,".repeat(api::MAX_VALUES));
    let edit = json!({"commands": [{"op": "update", "id": id("crate"), "set": {"extras.x": "hole"}}]});
    let edit = edit.to_string().replace("\"hole\"", &zeros);
    let response = request(&server, &server.token, Method::POST, "/api/levels/yard/edits", &edit).await;
    assert_eq!(response.status(), 413);
    let mut socket = Socket::thin(&server.owner(), "yard").await;
    socket.send(format!(r#"{{"id":1,"call":{{"edit":{edit}}}}}"#)).await;
    assert!(matches!(socket.reply().await, Ok(Reply::Refused(problem)) if problem.code == Code::TooLarge));

    // One struct of 2^24 writes of `true` to one key, at a byte each.
    let start = [&[1, 1, 7, 0, 0x28, 1, 5][..], b"level", &[1, b'k', 0x80, 0x80, 0x80, 8]].concat();
    let mut socket = Socket::yjs(&server.owner(), "yard").await;
    socket.send(Frame::Update(&[start, vec![120; 1 << 24], vec![0]].concat()).encode()).await;
    socket.is_closed_with(4413, "over the limit").await;
    assert_stayed_below(&server, 400).await;
}

#[tokio::test]
async fn a_message_that_is_too_large_gets_its_close_code_although_all_of_it_is_sent() {
    let server = capped_server().await;
    let mut socket = Socket::yjs(&server.owner(), "yard").await;
    futures_util::SinkExt::send(&mut socket.0, vec![0; 65 << 20].into()).await.unwrap();
    socket.is_closed_with(4413, "limit of 67108864 bytes").await;
}

#[tokio::test]
async fn a_file_that_grows_past_the_limit_as_it_is_read_costs_the_server_nothing() {
    let mut server = capped_server().await;
    server.restart_by(|serve| serve.args(["--request-memory", "256"]));
    let file = format!(r#"{{"asset":{{"version":"2.0"}},"nodes":[{}{{}}]}}"#, "{},".repeat(5 << 20));
    let response = request(&server, &server.token, Method::POST, "/api/levels/new/import", &file).await;
    assert_eq!(response.status(), 413);
    assert!(response.text().await.unwrap().contains("limit of 256 MiB"));
    assert_stayed_below(&server, 150).await;
}

#[tokio::test]
async fn exports_of_the_largest_terrain_take_turns() {
    let server = capped_server().await;
    server.run_line("terrain create yard Hills --size 8193").text();
    server.run_line("terrain raise yard -p 0,0 --radius 300 --height 40").text();
    let viewer = server.invite("vi", Role::Viewer).await;
    let export = async || {
        let response = request(&server, viewer.token(), Method::GET, "/api/levels/yard/export.glb", "").await;
        response.error_for_status().unwrap().bytes().await.unwrap()
    };
    let files = join_all([export(), export()]).await;
    assert!(files[0].starts_with(b"glTF") && files[0] == files[1]);
    assert_stayed_below(&server, 900).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn large_blobs_and_a_result_of_over_a_gibibyte_pass_through_the_disk() {
    let server = capped_server().await;
    let (remote, worker) = (server.owner().level("yard"), server.invite("farm", Role::Worker).await);
    let blob = bytes::Bytes::from(vec![7; 200 << 20]);
    let hash = BlobHash::of(&blob);
    remote.upload([(hash, blob)], |_, _| {}).await.unwrap();
    assert!(join_all([remote.blob(hash), remote.blob(hash)]).await.iter().all(Result::is_ok));

    let size = api::MAX_BLOB_BYTES + 1;
    let working = async {
        let job = worker.take_job().await.unwrap().unwrap();
        worker
            .finish_job(job.id, Ok(Output { bytes: vec![0; size].into(), details: String::new() }))
            .await
            .unwrap();
    };
    let task = Task::Pack { profile: "desktop".to_owned(), base: None };
    let (result, ()) = tokio::join!(remote.run(None, &task), working);
    assert_eq!(result.unwrap().1.bytes.len(), size);
    assert_stayed_below(&server, 300).await;
}

#[tokio::test]
async fn parts_are_costed_by_their_size() {
    let server = capped_server().await;
    let remote = server.owner().level("yard");
    let mut commands = nested_prefabs();
    commands.truncate(44);
    commands[1..11].iter_mut().for_each(|leaf| *leaf = leaf.clone().set("extras.notes", "x".repeat(200_000)));
    apply(&remote, commands).await;
    let mut socket = Socket::thin(&server.owner(), "yard").await;
    let placed = Command::add(Kind::Node).id(id("heavy")).set(field::PREFAB, id("prefab 3"));
    apply(&remote, [placed]).await;

    let first = loop {
        if let Event::Changes(changes) = socket.event().await.unwrap() {
            break changes;
        }
    };
    assert!(first.objects.len() < 100 && first.revision == 2);
    let excerpt = json!({ "objects": [id("heavy")], "below": true }).to_string();
    for (method, path, body) in [
        (Method::GET, "export.glb", ""),
        (Method::GET, "changes?from=0", ""),
        (Method::GET, "replay?from=2", ""),
        (Method::POST, "excerpt", &excerpt),
    ] {
        let response =
            request(&server, &server.token, method, &format!("/api/levels/yard/{path}"), body).await;
        assert_eq!(response.status(), 413, "{path}");
    }
    server.run_line("export yard -o yard.json").text();
    server
        .run_line("cook yard.json -o yard.pack")
        .fails_with("MiB of fields, such as extras, and the limit is 512 MiB");
    assert_stayed_below(&server, 600).await;
}

#[tokio::test]
async fn level_json_of_millions_of_tiny_values_is_refused_before_it_takes_memory() {
    let server = capped_server().await;
    let object = format!(r#"{{"kind":"node","extras":{{"x":[{}0]}}}}"#, "[0],".repeat(6 << 20));
    let level = format!(r#"{{"format":1,"objects":{{"{}":{object}}}}}"#, id("crate"));
    assert_eq!(request(&server, &server.token, Method::PUT, "/api/levels/shed", &level).await.status(), 413);
    assert_stayed_below(&server, 200).await;
}

#[tokio::test]
async fn many_viewers_large_messages_arrive_in_turns() {
    let server = capped_server().await;
    let viewer = server.invite("vi", Role::Viewer).await;
    let message = format!(r#"{{"id":1,"call":"locks"{}}}"#, " ".repeat(4 << 20));
    let send = async |_| {
        let mut socket = Socket::thin(&viewer, "yard").await;
        socket.send(message.clone()).await;
        assert!(
            matches!(socket.reply().await, Ok(Reply::Refused(problem)) if problem.code == Code::Forbidden)
        );
        socket
    };
    let _still_open = join_all((0..100).map(send)).await;
    assert_stayed_below(&server, 300).await;
}

#[tokio::test]
async fn a_small_edit_cannot_multiply_a_large_value() {
    let server = capped_server().await;
    let remote = server.owner().level("yard");
    let nodes = apply(&remote, vec![Command::add(Kind::Node); 3000]).await.created;
    let noting = |ids| Command::new(setdress_model::Op::Update, ids).set("extras.note", "x".repeat(1 << 20));
    let (tiny, prefab) =
        (noting(vec![id("crate")]), Command::new(setdress_model::Op::MakePrefab, [id("crate")]));
    let prefab = apply(&remote, [tiny, prefab]).await.created[0];
    let placed = Command::add(Kind::Node).set(field::PREFAB, prefab);
    let instances = apply(&remote, vec![placed; 3000]).await.created;
    for command in [noting(nodes), Command::new(setdress_model::Op::Unpack, instances)] {
        let refusal = remote.edit(&Edit::new("", [command])).await.unwrap_err();
        assert!(refusal.to_string().contains("limit of 64 MiB of values"), "{refusal}");
    }
    assert_stayed_below(&server, 400).await;
}

#[tokio::test]
async fn presence_is_limited_for_each_account_and_small_states_always_show() {
    let server = capped_server().await;
    let state = format!(r#"{{"notes":"{}"}}"#, "x".repeat(3 << 20));
    let mut sockets = Vec::new();
    for (number, name) in (0..).zip(["vi", "wu", "xa"]) {
        let mut socket = Socket::yjs(&server.invite(name, Role::Viewer).await, "yard").await;
        for client in 0..4 {
            let entry = AwarenessEntry { client: 4 * number + client + 1, clock: 1, state: &state };
            socket.send(Frame::Awareness(vec![entry]).encode()).await;
        }
        // Its answer shows that the states before it have been taken.
        socket.send(Frame::SyncStep1(&[0]).encode()).await;
        while !matches!(Frame::parse(&socket.next().await.unwrap()), Ok(Frame::SyncStep2(_))) {}
        sockets.push(socket);
    }
    let mut ana = Socket::thin(&server.invite("ana", Role::Editor).await, "yard").await;
    assert_eq!(ana.call(Call::Presence(Presence::default())).await, Ok(Reply::Done));
    let Ok(Reply::Peers(peers)) = ana.call(Call::Peers).await else { panic!("no peers") };
    let names: Vec<_> = peers.into_iter().filter_map(|peer| Some(peer.presence?.name)).collect();
    assert_eq!(names, ["vi", "vi", "wu", "wu", "xa", "ana"]);
}

#[tokio::test]
async fn a_message_that_would_take_more_than_a_request_may_is_refused() {
    let server = Server::start_with(&["--no-worker", "--request-memory", "64"]);
    let remote = server.create("yard", &["crate"]).await;
    let edit = Edit::new("", [Command::update(id("crate")).set("extras.note", "x".repeat(5 << 20))]);
    assert!(remote.edit(&edit).await.unwrap_err().to_string().contains("--request-memory"));
    let mut socket = Socket::thin(&server.owner(), "yard").await;
    assert!(matches!(socket.call(Call::Edit(edit)).await, Err((4413, _))));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_reader_of_files_that_hangs_is_ended() {
    let folder = tempfile::tempdir().unwrap();
    let mut config = setdress_api::Config::new(folder.path(), "127.0.0.1:0");
    let script = format!("echo $$ > {:?}; exec /bin/sleep 600", folder.path().join("pid"));
    config.file_reader = ["/bin/sh", "-c", &script].map(Into::into).into();
    config.timeout = std::time::Duration::from_secs(3);
    let server = setdress_api::Server::bind(&config).await.unwrap();
    let url = format!("http://{}", server.address());
    tokio::spawn(server.run(std::future::pending()));
    let read = |name| std::fs::read_to_string(folder.path().join(name)).unwrap().trim().to_owned();
    // Making a client chooses the TLS provider that reqwest needs.
    drop(setdress_sdk::Client::new(&url, "-"));
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();

    let import = client.post(format!("{url}/api/levels/yard/import")).bearer_auth(read("owner.token"));
    let response = import.body("{}").send().await.unwrap();

    assert_eq!(response.status(), 422);
    assert!(response.text().await.unwrap().contains("longer than this server's limit of 3 s"));
    assert!(!std::path::Path::new("/proc").join(read("pid")).exists());
}

#[tokio::test]
async fn a_join_that_takes_longer_than_the_timeout_is_not_taken_for_silence() {
    let server = Server::start_with(&["--no-worker", "--timeout", "2"]);
    let remote = server.create("yard", &[]).await;
    apply(&remote, nested_prefabs()).await;
    remote.edit(&placed(3)).await.unwrap();
    let mut socket =
        Socket::open(&server.url, &format!("/api/levels/yard/live?token={}", server.token)).await;
    while !socket.next().await.unwrap().starts_with(br#"{"ready""#) {}
    socket.send(r#"{"id":1,"call":"locks"}"#).await;
    while !socket.next().await.unwrap().starts_with(br#"{"reply""#) {}
}

#[tokio::test]
async fn edits_that_make_many_copies_in_several_levels_at_once_all_land() {
    let server = capped_server().await;
    let copy = async |name| {
        let remote = server.create(name, &["crate"]).await;
        apply(&remote, [Command::update(id("crate")).set("extras.note", "x".repeat(1_000_000))]).await;
        let copying = vec![Command::new(setdress_model::Op::Duplicate, [id("crate")]); 66];
        apply(&remote, copying).await.created.len()
    };
    assert_eq!(join_all(["a", "b", "c", "d"].map(copy)).await, [66; 4]);
    assert_stayed_below(&server, 1400).await;
}

/// Holds `count` writes of this value, to a node that does not exist.
async fn hold(remote: &setdress_sdk::Remote, node: &str, count: usize, value: &str) {
    let write = |key| setdress_model::Write {
        object: id(node),
        field: field::EXTRAS.entry(key),
        seen: setdress_model::Seen::Current,
        value: Some(value.into()),
    };
    assert_eq!(remote.submit("", (0..count).map(write).collect()).await.unwrap().held.len(), count);
}

#[tokio::test]
async fn long_lists_of_conflicts_are_made_in_turns_and_refused_past_the_limit() {
    let mut server = capped_server().await;
    server.restart_by(|serve| serve.args(["--request-memory", "64"]));
    let (remote, viewer) = (server.owner().level("yard"), server.invite("vi", Role::Viewer).await);
    let before = crate::socket::metric(&server, "level_memory_bytes").await;
    hold(&remote, "gone", 1000, &"x".repeat(2000)).await;
    assert!(crate::socket::metric(&server, "level_memory_bytes").await > before + 2_000_000);
    let ask_without_reading = async |_| {
        let mut socket = Socket::thin(&viewer, "yard").await;
        for _ in 0..10 {
            socket.send(r#"{"id":1,"call":"conflicts"}"#).await;
        }
        socket
    };
    let _unread = join_all((0..20).map(ask_without_reading)).await;
    // A list this short does not wait for the account's other connections.
    let mut socket = Socket::thin(&viewer, "yard").await;
    assert!(matches!(socket.call(Call::Conflicts).await, Ok(Reply::Conflicts(all)) if all.len() == 1000));
    assert_stayed_below(&server, 250).await;

    for node in 0..8 {
        hold(&remote, &node.to_string(), 1, &"x".repeat(2 << 20)).await;
    }
    let reply = socket.call(Call::Conflicts).await;
    assert!(matches!(reply, Ok(Reply::Refused(problem)) if problem.code == Code::TooLarge));
    assert_eq!(remote.conflicts().await.unwrap_err().code(), Some(Code::TooLarge));
    remote.dismiss_conflicts(&api::Selection { revision: Some(2), ..Default::default() }).await.unwrap();
    remote.dismiss_conflicts(&api::Selection { revision: Some(3), ..Default::default() }).await.unwrap();
    assert!(matches!(socket.call(Call::Conflicts).await, Ok(Reply::Conflicts(all)) if all.len() == 7));
}

#[tokio::test]
async fn a_job_that_passes_the_workers_memory_says_so_and_the_next_gets_a_new_worker() {
    let server = Server::start_with(&["--worker-memory", "160"]);
    let (large, small) = (server.create("yard", &[]).await, server.create("calm", &["crate"]).await);
    apply(&large, nested_prefabs()).await;
    large.edit(&placed(16)).await.unwrap();
    let task = Task::Content { profile: "desktop".to_owned() };
    let refusal = large.run(None, &task).await.unwrap_err();
    assert_eq!(refusal.to_string(), "the worker needs more than its 160 MiB of memory (--worker-memory)");
    assert_eq!(refusal.code(), Some(Code::TooLarge));
    small.run(None, &task).await.unwrap();
}

#[tokio::test]
async fn a_job_that_may_fit_in_another_worker_is_tried_once_more() {
    let server = Server::start_with(&["--no-worker"]);
    let (remote, worker) = (server.create("yard", &["crate"]).await, server.owner());
    let problem = Code::Unavailable.because("no memory").with_fault(api::Fault::WorkerMemory);
    let fail_twice = async {
        for _ in 0..2 {
            let job = worker.take_job().await.unwrap().unwrap();
            worker.finish_job(job.id, Err(problem.clone())).await.unwrap();
        }
    };
    let task = Task::Content { profile: "desktop".to_owned() };
    let (result, ()) = tokio::join!(remote.run(None, &task), fail_twice);
    assert_eq!(result.unwrap_err(), setdress_sdk::Error::Refused(problem));
}

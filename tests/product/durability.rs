//! Whatever anyone has been told is saved stays saved, whatever then goes wrong.

use std::{
    cell::Cell,
    fs,
    path::PathBuf,
    time::{Duration, Instant},
};

use reqwest::Method;
use setdress_model::{BlobHash, Command, Edit, Kind, Level, field};
use setdress_protocol::{Document, Frame};
use setdress_sdk::{
    Remote,
    api::{Call, Code, LockRequest, Reply, Role},
};

use crate::{
    harness::{RunToEnd, Server, apply, current, eventually, files_below, id, image, upload},
    socket::{Socket, YjsClient, metric, moving, place, request, write},
};

/// An edit of about this many kilobytes, which differs with `seed`.
pub fn bulky(node: &str, seed: usize, kilobytes: usize) -> Edit {
    let text = format!("{seed:9} ").repeat(100 * kilobytes);
    Edit::new("", [Command::update(id(node)).set(field::EXTRAS.entry("notes"), text)])
}

/// Sends SIGTERM, and checks that the server ends well.
pub fn terminate(server: &mut Server) {
    let mut process = server.process.take().unwrap();
    assert!(std::process::Command::new("kill").arg(process.0.id().to_string()).status().unwrap().success());
    assert!(process.0.wait().unwrap().success(), "{}", server.log());
}

/// A stopped server whose level has both kinds of checkpoint, and these files.
async fn checkpointed() -> (Server, Remote, Level, Vec<PathBuf>) {
    let (mut server, remote) = Server::with_level("yard", &["crate"]).await;
    remote.edit(&moving("crate", 7)).await.unwrap();
    remote.edit(&bulky("crate", 0, 400)).await.unwrap();
    let (level, id) = (current(&remote).await, remote.info(None).await.unwrap().id);
    terminate(&mut server);
    let listing = fs::read_dir(server.path(&format!("data/checkpoints/{id}"))).unwrap();
    let files: Vec<_> = listing.map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files.len(), 2);
    (server, remote, level, files)
}

#[tokio::test]
async fn fifty_kills_under_load_lose_no_edit_that_was_acknowledged_or_forwarded() {
    let (mut server, mut random) = (Server::start(), fastrand::Rng::with_seed(1));
    let nodes = ["http", "thin", "yjs"];
    let remote = server.create("yard", &nodes).await;
    let mut saved = [0; 3];
    for _ in 0..50 {
        let owner = server.owner();
        let (mut thin, mut writer) =
            (Socket::thin(&owner, "yard").await, YjsClient::join(&owner, "yard").await);
        let (mut watcher, told) = (YjsClient::join(&owner, "yard").await, saved.map(Cell::new));
        let tell = |node: usize, x: u32| told[node].set(told[node].get().max(x));
        let over_http = async {
            let remote = owner.level("yard");
            for x in saved[0] + 1.. {
                let Ok(_) = remote.edit(&moving("http", x)).await else { break };
                tell(0, x);
            }
        };
        let over_thin = async {
            for x in saved[1] + 1.. {
                let Ok(Reply::Answer(_)) = thin.call(Call::Edit(moving("thin", x))).await else { break };
                tell(1, x);
            }
        };
        let over_yjs = async {
            for x in saved[2] + 1.. {
                writer.put("yjs", x).await;
                if x % 4 == 0 && writer.receive().await.is_err() {
                    break;
                }
            }
        };
        let watching = async {
            while watcher.receive().await.is_ok() {
                (0..3).for_each(|node| tell(node, place(watcher.document.level(), nodes[node])));
            }
        };
        let killing = async {
            eventually("all three edit", async || (0..3).all(|node| told[node].get() > saved[node])).await;
            tokio::time::sleep(Duration::from_millis(random.u64(..20))).await;
            server.kill();
        };
        tokio::join!(over_http, over_thin, over_yjs, watching, killing);

        server.restart();
        let (revision, level) = server.owner().level("yard").level_at(None).await.unwrap();
        saved = nodes.map(|node| place(&level, node));
        assert!((0..3).all(|node| saved[node] >= told[node].get()), "told {told:?}, but saved {saved:?}");
        assert_eq!(revision, 1 + u64::from(saved.iter().sum::<u32>()), "every move is one revision");
    }
    assert_eq!(*YjsClient::join(&server.owner(), "yard").await.document.level(), current(&remote).await);
    server.run(["check", "data"]).text();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn on_a_full_disk_editors_are_told_nothing_is_acknowledged_and_work_goes_on_afterwards() {
    let (server, remote) = Server::with_level("yard", &["crate", "lamp"]).await;
    let owner = server.owner();
    let (mut watcher, session) = (YjsClient::join(&owner, "yard").await, remote.open().await.unwrap());
    let limit_files = |bytes| {
        let process = server.process.as_ref().unwrap().0.id() as i32;
        rlimit::prlimit(process, rlimit::Resource::FSIZE, Some((bytes, rlimit::INFINITY)), None).unwrap();
    };
    // The next commit gets a part of the way.
    limit_files(fs::metadata(server.path("data/setdress.sqlite-wal")).unwrap().len() + 100);

    let refusal = remote.edit(&moving("crate", 1)).await.unwrap_err();
    assert_eq!(refusal.code(), Some(Code::Unavailable));
    assert!(refusal.to_string().contains("could not be saved"), "{refusal}");
    let (code, reason) = watcher.closed().await;
    assert!(code == 1013 && reason.contains("could not be saved"), "{code} {reason}");
    assert_eq!(place(watcher.document.level(), "crate"), 0);
    let blob = vec![7; 4 << 20];
    let upload = [(BlobHash::of(&blob), blob.into())];
    assert_eq!(remote.upload(upload.clone(), |_, _| {}).await.unwrap_err().code(), Some(Code::Unavailable));
    assert_eq!(remote.level_at(None).await.unwrap().0, 1, "the level can still be read");

    let receipt = session.edit(moving("lamp", 2)).unwrap();
    eventually("the session tries", async || metric(&server, "room_failures_total").await >= 2).await;
    assert_eq!(session.unsaved().len(), 1);

    limit_files(rlimit::INFINITY);
    assert_eq!(receipt.saved().await.unwrap().revision, 2);
    remote.upload(upload, |_, _| {}).await.unwrap();
    let level = current(&remote).await;
    assert_eq!((place(&level, "crate"), place(&level, "lamp")), (0, 2));
    server.run(["check", "data"]).text();
}

/// A server whose level has a texture.
async fn textured() -> (Server, Remote) {
    let (server, remote) = Server::with_level("yard", &["crate"]).await;
    let texture =
        Command::add(Kind::Texture).id(id("brick")).set(field::IMAGE, upload(&remote, image("brick")).await);
    apply(&remote, [texture, Command::add(Kind::Material).set(field::BASE_COLOR_TEXTURE, id("brick"))]).await;
    (server, remote)
}

async fn export_over_http(server: &Server) -> Vec<u8> {
    let response = request(server, &server.token, Method::GET, "/api/levels/yard/export.glb", "").await;
    response.error_for_status().unwrap().bytes().await.unwrap().into()
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn on_a_full_disk_the_server_starts_and_levels_can_be_exported() {
    use std::os::unix::process::CommandExt;
    for stop in [Server::kill, terminate] {
        let (mut server, remote) = textured().await;
        remote.lock(&LockRequest { objects: vec![id("crate")], ..Default::default() }).await.unwrap();
        server.create("unopened", &["barrel"]).await;
        stop(&mut server);
        // As after an upgrade.
        fs::remove_file(server.path("data/install.key")).unwrap();
        // Just room for `server.url`, by which the test finds it.
        let fill = || rlimit::Resource::FSIZE.set(32, rlimit::INFINITY);
        // SAFETY: `setrlimit` may be called between fork and exec.
        server.restart_by(|serve| unsafe { serve.pre_exec(fill) });

        server.run_line("export unopened -o unopened.glb").text();
        server.run_line("export yard -o yard.glb").text();
        for file in [server.read("yard.glb"), export_over_http(&server).await] {
            assert!(memchr::memmem::find(&file, &image("brick")).is_some());
        }
        assert_eq!(remote.edit(&moving("crate", 1)).await.unwrap_err().code(), Some(Code::Unavailable));

        let process = server.process.as_ref().unwrap().0.id() as i32;
        rlimit::prlimit(process, rlimit::Resource::FSIZE, Some((rlimit::INFINITY, rlimit::INFINITY)), None)
            .unwrap();
        remote.edit(&moving("crate", 2)).await.unwrap();
        server.restart();
        assert_eq!(place(&current(&server.owner().level("yard")).await, "crate"), 2);
    }
}

#[tokio::test]
async fn importing_the_original_file_again_mends_a_lost_or_damaged_blob() {
    let (source, server) = (textured().await.0, Server::start());
    source.run(["export", "yard", "--no-stamps", "-o", server.path("yard.glb").to_str().unwrap()]).text();
    server.run_line("import yard.glb --level yard").text();
    let (remote, hash) = (server.owner().level("yard"), BlobHash::of(&image("brick")));
    let blob = server.path(&format!("data/blobs/{:.2}/{hash}", hash.to_string()));
    for (is_lost, is_over_http) in [(true, false), (false, false), (true, true), (false, true)] {
        if is_lost { fs::remove_file(&blob) } else { fs::write(&blob, image("brock")) }.unwrap();
        server.run(["check"]).fails_with("damage was found");
        if is_over_http {
            let post =
                reqwest::Client::new().post(format!("{}/api/levels/yard/import?name=yard.glb", server.url));
            let post = post.bearer_auth(&server.token).body(server.read("yard.glb"));
            post.send().await.unwrap().error_for_status().unwrap();
        } else {
            server.run_line("import yard.glb --level yard").text();
        }
        server.run(["check"]).text();
        assert_eq!(remote.blob(hash).await.unwrap(), image("brick"));
        assert_eq!(remote.info(None).await.unwrap().revision, 1);
    }
}

#[tokio::test]
async fn a_restore_revives_no_revoked_token_unless_it_is_told_to_keep_them() {
    let (mut server, _) = textured().await;
    let (ana, owner) = (server.invite("ana", Role::Editor).await, server.owner());
    server.run_line("backup saved").text();
    server.run_line("tokens --revoke ana").text();
    for (line, keeps) in [("restore saved", false), ("restore saved --keep-tokens", true)] {
        server.lose_data();
        let restored = server.run_line(line);
        restored.text();
        assert_eq!(restored.messages().contains("ana (editor)"), !keeps);
        server.restart();
        for token in [ana.token(), owner.token()] {
            let refusal = server.client(token).me().await.err().and_then(|error| error.code());
            assert_eq!(refusal, (!keeps).then_some(Code::Unauthorized));
        }
        assert_eq!(server.owner().level("yard").info(None).await.unwrap().revision, 2);
        assert_eq!(server.run_line("audit").text().contains("revoked token 2 of ana"), !keeps);
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_read_only_folder_can_be_checked_backed_up_and_restored() {
    use std::os::unix::{fs::MetadataExt, process::CommandExt};
    const NOBODY: u32 = 65534;
    for (is_killed, has_index) in [(false, false), (true, true), (true, false)] {
        let (mut server, _) = textured().await;
        if is_killed {
            server.kill()
        } else {
            terminate(&mut server)
        }
        if is_killed && !has_index {
            fs::remove_file(server.path("data/setdress.sqlite-shm")).unwrap();
        }
        assert!(!is_killed || server.path("data/setdress.sqlite-wal").exists());
        let chmod = |line: &str| {
            std::process::Command::new("chmod").args(line.split(' ')).current_dir(&server.home).run().text()
        };
        // Another user may not be able to reach the build.
        let (built, program) = (env!("CARGO_BIN_EXE_setdress"), server.path("setdress"));
        fs::hard_link(built, &program).or_else(|_| fs::copy(built, &program).map(drop)).unwrap();
        let run = |line: &str| {
            let mut command = std::process::Command::new(&program);
            // Modes do not bind root.
            if server.home.path().metadata().unwrap().uid() == 0 {
                command.uid(NOBODY).gid(NOBODY);
            }
            command.args(line.split(' ')).env_clear().current_dir(&server.home).run().text()
        };
        let whole = "whole, up to revision 2";
        chmod("777 .");
        chmod("-R a=rX data");
        let before = files_below(&server.path("data"));

        assert!(run("check data").contains(whole));
        run("backup --data data saved");
        chmod("-R a=rX saved");
        run("restore saved --data first");
        run("restore data --data second");

        for folder in ["saved", "first", "second"] {
            assert!(run(&format!("check {folder}")).contains(whole));
        }
        assert_eq!(files_below(&server.path("data")), before);
        chmod("-R u+w data saved");
    }
}

#[tokio::test]
async fn locks_outlive_a_restart_and_end_with_their_holder_s_token() {
    let (mut server, yard) = Server::with_level("yard", &["crate", "lamp"]).await;
    let ana = server.invite("ana", Role::Editor).await.level("yard");
    let locking = |node| LockRequest { objects: vec![id(node)], ..Default::default() };
    let session = ana.open().await.unwrap();
    ana.lock(&locking("crate")).await.unwrap();
    session.lock(locking("lamp")).await.unwrap();
    let locks = yard.locks().await.unwrap();
    assert_eq!(locks.len(), 2);
    for stop in [Server::kill, terminate] {
        stop(&mut server);
        server.restart();
        assert_eq!(server.owner().level("yard").locks().await.unwrap(), locks);
        session.sync().await.unwrap();
    }

    let yard = server.owner().level("yard");
    drop(session);
    eventually("a session's lock still ends with it", async || yard.locks().await.unwrap().len() == 1).await;
    assert_eq!(yard.edit(&moving("crate", 1)).await.unwrap().held.len(), 1);
    server.run_line("tokens --revoke ana").text();
    assert_eq!(yard.locks().await.unwrap(), []);
}

#[tokio::test]
async fn damaged_checkpoints_are_rebuilt_from_the_journal() {
    let (mut server, remote, level, files) = checkpointed().await;
    let flip: fn(&mut Vec<u8>) = |bytes| bytes[20] ^= 1;
    for damage in [flip, |bytes| bytes.truncate(9), Vec::clear] {
        for file in &files {
            let mut bytes = fs::read(file).unwrap();
            damage(&mut bytes);
            fs::write(file, bytes).unwrap();
        }
        server.restart();
        assert_eq!(current(&remote).await, level);
        assert_eq!(*YjsClient::join(&server.owner(), "yard").await.document.level(), level);
        terminate(&mut server);
    }
    assert_eq!(server.log().matches("a checkpoint is damaged").count(), 6);
}

#[tokio::test]
async fn a_level_that_cannot_be_read_is_refused_and_never_replaced() {
    for (damage, keeps_checkpoints, cause) in [
        ("UPDATE journal SET revisions = x'0100deadbeefdeadbeef00' WHERE revision = 2", false, "checksum"),
        ("DELETE FROM journal WHERE revision = 2", false, "revision"),
        ("DELETE FROM journal WHERE revision = 3", true, "it had reached 3"),
        ("DELETE FROM journal", true, "journal is missing"),
    ] {
        let (mut server, remote, _, files) = checkpointed().await;
        let database = rusqlite::Connection::open(server.path("data/setdress.sqlite")).unwrap();
        database.execute_batch(damage).unwrap();
        files.iter().filter(|_| !keeps_checkpoints).for_each(|file| fs::remove_file(file).unwrap());
        let rows = || database.query_row("SELECT count(*) FROM journal", [], |row| row.get::<_, i64>(0));
        let before = rows().unwrap();
        server.restart();

        let refusal = remote.level_at(None).await.unwrap_err().to_string();
        assert!(refusal.contains("yard cannot be read") && refusal.contains(cause), "{refusal}");
        Socket::yjs(&server.owner(), "yard").await.is_closed_with(1013, "cannot be read").await;
        assert_eq!(remote.edit(&moving("crate", 1)).await.unwrap_err().code(), Some(Code::Unavailable));
        assert_eq!(remote.create("", &Level::default()).await.unwrap_err().code(), Some(Code::Conflict));
        assert_eq!(rows().unwrap(), before);
        assert!(files.iter().all(|file| file.exists() == keeps_checkpoints));
        server.run(["check", "data"]).fails_with("damage was found in 1 level");
        server.create("other", &["crate"]).await.edit(&moving("crate", 1)).await.unwrap();
    }
}

#[tokio::test]
async fn an_emptied_database_stops_the_server_from_starting_afresh() {
    let (mut server, _) = Server::with_level("yard", &["crate"]).await;
    terminate(&mut server);
    server.write("data/setdress.sqlite", "");
    server.run(["serve", "--data", "data", "--listen", "127.0.0.1:0"]).fails_with("restore a backup");
}

#[tokio::test]
async fn a_join_during_an_unload_gets_all_of_the_level() {
    let server = Server::start_with(&["--no-worker", "--unload-after", "0.002"]);
    let (remote, owner) = (server.create("yard", &["crate"]).await, server.owner());
    let mut random = fastrand::Rng::with_seed(1);
    for x in 1..=60 {
        // These make the unload write checkpoints, which is when it is slow.
        if x % 10 == 0 {
            remote.edit(&bulky("crate", x as usize, 200)).await.unwrap();
        }
        remote.edit(&moving("crate", x)).await.unwrap();
        if x % 20 == 1 {
            eventually("the room unloads", async || metric(&server, "rooms").await == 0).await;
        }
        tokio::time::sleep(Duration::from_millis(random.u64(..6))).await;
        assert_eq!(place(YjsClient::join(&owner, "yard").await.document.level(), "crate"), x);
    }
    assert_eq!(metric(&server, "room_failures_total").await, 0);
}

#[tokio::test]
async fn sigterm_tells_peers_to_come_back_and_their_edits_land_once() {
    let (mut server, remote) = Server::with_level("yard", &["crate"]).await;
    let (mut watcher, session) =
        (YjsClient::join(&server.owner(), "yard").await, remote.open().await.unwrap());
    (1..=200).for_each(|x| drop(session.edit(moving("crate", x)).unwrap()));
    watcher.receive_until(|level| place(level, "crate") > 0).await;

    terminate(&mut server);

    assert_eq!(watcher.closed().await, (1013, "the server is stopping".to_owned()));
    session.edit(moving("crate", 201)).unwrap();
    server.restart();
    session.sync().await.unwrap();
    let (revision, level) = remote.level_at(None).await.unwrap();
    assert_eq!((revision, place(&level, "crate")), (202, 201));
}

#[tokio::test]
async fn a_peer_that_stops_reading_is_cut_off_while_the_others_go_on_and_then_catches_up() {
    let (server, remote) = Server::with_level("yard", &["crate"]).await;
    let owner = server.owner();
    let (mut stalled, mut watcher) =
        (YjsClient::join(&owner, "yard").await, YjsClient::join(&owner, "yard").await);
    let mut megabytes = 0;
    while !server.log().contains("fell too far behind") {
        assert!(megabytes < 100, "the queue has no bound");
        megabytes += 1;
        let before = watcher.document.level().clone();
        remote.edit(&bulky("crate", megabytes, 1000)).await.unwrap();
        watcher.receive_until(|level| *level != before).await;
    }
    eventually("it is let go", async || metric(&server, "connections").await == 1).await;

    stalled.closed().await;
    let mut returned = YjsClient::connect(&owner, "yard", stalled.document).await;
    returned.receive_until(|level| level == watcher.document.level()).await;
}

/// It takes 47 seconds, which is longer than any timeout of the server's or of a stock client's.
#[tokio::test]
async fn a_join_of_70_megabytes_at_one_and_a_half_a_second_arrives_with_the_edits_made_meanwhile() {
    const BYTES_PER_SECOND: f64 = 1.5e6;
    let server = Server::start();
    let names: Vec<_> = (0..70).map(|index| index.to_string()).collect();
    let remote = server.create("yard", &names.iter().map(String::as_str).collect::<Vec<_>>()).await;
    for name in &names {
        remote.edit(&bulky(name, 0, 1000)).await.unwrap();
    }
    let (mut socket, mut document) = (Socket::yjs(&server.owner(), "yard").await, Document::new(1));
    socket.send(Frame::SyncStep1(&document.clocks()).encode()).await;
    let (started, mut bytes) = (Instant::now(), 0.0);
    while place(document.level(), "0") == 0 {
        let message = socket.next().await.unwrap();
        assert!(message.len() as f64 / BYTES_PER_SECOND < 10.0, "a stock client gives up on a long silence");
        if let Frame::Update(update) = Frame::parse(&message).unwrap() {
            if document.level().is_empty() {
                remote.edit(&moving("0", 1)).await.unwrap();
            }
            document.apply(update).unwrap();
        }
        bytes += message.len() as f64;
        tokio::time::sleep_until((started + Duration::from_secs_f64(bytes / BYTES_PER_SECOND)).into()).await;
    }
    assert!(bytes > 70e6);
    assert!(*document.level() == current(&remote).await);
}

#[tokio::test]
async fn a_reused_client_id_is_refused_for_good_and_changes_nothing() {
    let (mut server, remote) = Server::with_level("yard", &["crate"]).await;
    let owner = server.owner();
    let mut first = YjsClient::connect(&owner, "yard", Document::new(7)).await;
    while !first.receive().await.unwrap() {}
    first.put("crate", 1).await;
    eventually("it lands", async || place(&current(&remote).await, "crate") == 1).await;
    for _ in 0..2 {
        let mut twin = Document::new(7);
        write(&mut twin, "crate", field::TRANSLATION, [2.0_f32, 0.0, 0.0]);
        let (code, reason) = YjsClient::connect(&owner, "yard", twin).await.closed().await;
        assert!(code == 4409 && reason.contains("client id 7"), "{code} {reason}");
        let (revision, level) = remote.level_at(None).await.unwrap();
        assert_eq!((revision, place(&level, "crate")), (2, 1));
        server.restart();
    }
}

//! A level that has been overwritten so often that it starts a new document.

use serde_json::json;
use setdress_model::{Command, Op, field};
use setdress_sdk::api::Role;

use crate::{
    clients::{ThinClient, YWebsocket},
    harness::{Server, apply, current, eventually, id},
    socket::{YjsClient, write},
    together::rename,
};

#[tokio::test(flavor = "multi_thread")]
async fn a_new_document_loses_nothing_of_anyones() {
    let mut server = Server::start_with(&["--no-worker", "--unload-after", "2"]);
    let names: Vec<String> = (0..1000).map(|index| index.to_string()).collect();
    let remote = server.create("yard", &names.iter().map(String::as_str).collect::<Vec<_>>()).await;
    let away = server.invite("Away", Role::Editor).await.level("yard");
    drop(away.open_in(server.path("laptop")).await.unwrap());
    let mut stock = YWebsocket::start(&server.invite("Yjs", Role::Editor).await, "yard", &[5]);
    stock.sync();
    stock.set(id("1"), json!({ "name": "synced" }));
    stock.sync();
    stock.ask("offline", json!(null));
    stock.set(id("1"), json!({ "name": "stock, offline" }));
    stock.set(id("2"), json!({ "name": "stock, too late" }));
    server.kill();
    let session = away.open_in(server.path("laptop")).await.unwrap();
    session.edit(rename("3", "Rust, offline")).unwrap();
    session.edit(rename("2", "Rust, too late")).unwrap();
    drop(session);

    server.restart();
    let mut thin = ThinClient::join(&server.owner(), "yard").await;
    for round in 0..21 {
        let all = Command::new(Op::Update, names.iter().map(|name| id(name)));
        apply(&remote, [(0..10).fold(all, |all, key| all.set(field::EXTRAS.entry(key), round))]).await;
    }
    remote.edit(&rename("2", "the team's")).await.unwrap();
    eventually("an epoch starts", async || server.log().contains("began a new document")).await;
    assert_eq!(thin.edit(json!([{ "op": "delete", "id": id("4") }])).await["revision"], 25);

    server.restart();
    assert_eq!(stock.ask("refusal", json!(null)), 4409);
    let session = away.open_in(server.path("laptop")).await.unwrap();
    session.sync().await.unwrap();
    session.edit(rename("3", "Rust, back")).unwrap().saved().await.unwrap();
    remote.undo().await.unwrap();
    session.sync().await.unwrap();
    let level = current(&remote).await;
    let names = ["1", "2", "3"].map(|name| level.name(id(name)));
    assert_eq!(names, ["stock, offline", "the team's", "Rust, back"]);
    assert!(level.is_live(id("4")) && session.level() == level);
    let conflicts = remote.conflicts().await.unwrap();
    let held: Vec<_> = conflicts.iter().map(|it| json!(it.value)).collect();
    assert_eq!(held, ["stock, too late", "Rust, too late"]);
    assert_eq!(remote.level_at(Some("2")).await.unwrap().1.name(id("1")), "synced");
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_restore_a_stock_client_lands_its_own_edits_and_only_offers_a_colleagues() {
    let (mut server, remote) = Server::with_level("yard", &["a", "b", "c"]).await;
    let mut ana = YWebsocket::start(&server.invite("Ana", Role::Editor).await, "yard", &[5]);
    let mut bo = YWebsocket::start(&server.invite("Bo", Role::Editor).await, "yard", &[6]);
    ana.sync();
    bo.sync();
    server.run_line("backup copy").text();
    bo.set(id("a"), json!({ "name": "Bo's, after the backup" }));
    bo.sync();
    remote.edit(&rename("b", "the owner's, after the backup")).await.unwrap();
    ana.sync();
    bo.ask("offline", json!(null));
    ana.ask("offline", json!(null));
    ana.set(id("b"), json!({ "name": "Ana's, unsent" }));
    ana.set(id("c"), json!({ "visible": false }));
    server.restore("copy");

    for _ in 0..2 {
        assert_eq!(ana.ask("refusal", json!(null)), 4409);
        let (revision, level) = remote.level_at(None).await.unwrap();
        assert_eq!(["a", "b"].map(|name| level.name(id(name))), ["a", "Ana's, unsent"]);
        assert_eq!((revision, level.own(id("c"), &field::VISIBLE)), (3, Some(false.into())));
        let held: Vec<_> = remote.conflicts().await.unwrap().iter().map(|it| json!(it.value)).collect();
        assert_eq!(held, ["Bo's, after the backup"]);
        server.restart();
    }
    assert_eq!(bo.ask("refusal", json!(null)), 4409);
    assert_eq!(current(&remote).await.name(id("a")), "Bo's, after the backup");
    assert_eq!(remote.conflicts().await.unwrap(), [], "Ana has nothing left to decide");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_document_that_began_after_the_backup_offers_its_edits_once_and_another_levels_offers_none() {
    let (mut server, remote) = Server::with_level("yard", &["a", "b"]).await;
    server.create("quay", &["boat"]).await;
    let ana = server.invite("Ana", Role::Editor).await;
    server.run_line("backup copy").text();

    server.restore("copy");
    let mut stock = YWebsocket::start(&ana, "yard", &[5]);
    stock.sync();
    stock.ask("offline", json!(null));
    stock.set(id("a"), json!({ "name": "Tuesday" }));
    let mut stranger = YjsClient::join(&ana, "quay").await.document;
    write(&mut stranger, "boat", field::NAME, "secret");
    server.restore("copy");

    assert_eq!(YjsClient::connect(&ana, "yard", stranger).await.closed().await.0, 4409);
    for _ in 0..2 {
        assert_eq!(stock.ask("refusal", json!(null)), 4409);
        let held: Vec<_> =
            remote.conflicts().await.unwrap().iter().map(|it| json!([it.name, it.value])).collect();
        assert_eq!(held, [json!(["a", "Tuesday"])]);
        assert_eq!(remote.info(None).await.unwrap().revision, 2);
        server.restart();
    }
    server.run_as(&ana, ["conflicts", "yard", "--apply", "all"]).text();
    assert_eq!(current(&remote).await.name(id("a")), "Tuesday");
}

//! Undo, conflicts, locks, presence and reuse, through each way in.

use serde_json::{Value as Json, json};
use setdress_model::{Address, Command, Edit, Id, field};
use setdress_sdk::{
    SessionEvent,
    api::{Code, Drag, LockRequest, Presence, Role, Selection},
};

use crate::{
    clients::{ThinClient, YWebsocket},
    harness::{CommandOutput, Server, current, eventually, id},
};

pub fn rename(name: &str, to: &str) -> Edit {
    Edit::new("", [Command::update(id(name)).set(field::NAME, to)])
}

// With a second thread the client notices its connections end, as it would outside a test.
#[tokio::test(flavor = "multi_thread")]
async fn undo_is_the_accounts_own_through_any_client_and_across_restarts() {
    let (mut server, remote) = Server::with_level("yard", &["A", "B"]).await;
    let ana = server.invite("Ana", Role::Editor).await;
    let session = ana.level("yard").open().await.unwrap();
    let gesture = Some(Id::random());
    for step in ["1", "2", "3"] {
        session.edit(Edit { gesture, ..rename("A", step) }).unwrap();
    }
    session.edit(Edit::new("", [Command::reparent([id("A")], Some(id("B")))])).unwrap();
    session.sync().await.unwrap();
    let before_delete = current(&remote).await.to_json(0);
    ThinClient::join(&ana, "yard").await.edit(json!([{ "op": "delete", "id": id("B") }])).await;
    server.run(["undo", "yard"]).fails_with("owner has nothing to undo");

    server.restart();
    assert!(server.run_as(&ana, ["undo", "yard"]).text().contains("Undo Delete B"));
    assert_eq!(current(&remote).await.to_json(0), before_delete);
    let undone = ThinClient::join(&ana, "yard").await.call("undo".into()).await;
    assert_eq!(undone["answer"]["label"], "Undo Reparent 3");
    session.sync().await.unwrap();
    session.undo().await.unwrap();
    assert_eq!(session.level().name(id("A")), "A");

    server.restart();
    ana.level("yard").redo().await.unwrap();
    server.run_as(&ana, ["redo", "yard"]).text();
    assert_eq!(current(&remote).await.to_json(0), before_delete);
    ana.level("yard").edit(&rename("B", "new")).await.unwrap();
    server.run_as(&ana, ["redo", "yard"]).fails_with("nothing to redo");
    remote.edit(&rename("B", "theirs")).await.unwrap();
    assert!(server.run_as(&ana, ["undo", "yard"]).text().contains("1 write skipped"));
}

#[tokio::test]
async fn conflicts_are_listed_by_edit_and_settled_one_or_all_by_their_author() {
    let (mut server, remote) = Server::with_level("yard", &["A", "B", "C"]).await;
    let (ana, bo) = (server.invite("Ana", Role::Editor).await, server.invite("Bo", Role::Editor).await);
    let stale = |name| json!({ "op": "update", "id": id(name), "set": { "name": "mine" }, "expect": { "name": "old" } });
    let edit = json!({ "label": "Rename", "commands": [stale("A"), stale("B")] }).to_string();
    let answer = CommandOutput::of(server.command(ana.token()).args(["apply", "yard", "-", "--json"]), &edit)
        .wholly_held();
    assert_eq!((&answer["revision"], answer["held"].as_array().unwrap().len()), (&json!(2), 2));
    let mut thin = ThinClient::join(&ana, "yard").await;
    assert_eq!(thin.event("conflicts").await, 2);
    assert_eq!(thin.edit(json!([stale("C")])).await["held"][0]["reason"], "changed");

    server.restart();
    let listed = server.run(["conflicts", "yard", "--json"]).json();
    let expected = json!({ "id": 3, "object": id("C"), "field": "name", "value": "mine", "theirs": "C", "author": "Ana", "reason": "changed" });
    assert!(expected.as_object().unwrap().iter().all(|(key, value)| listed[2][key] == *value), "{listed}");
    assert!(server.run(["conflicts", "yard"]).text().starts_with("r2 by Ana: Rename\n  1  name of"));
    server.run_as(&bo, ["conflicts", "yard", "--dismiss", "1"]).fails_with("for Ana to settle");
    let all = Selection { all: true, ..Selection::default() };
    assert_eq!(bo.level("yard").dismiss_conflicts(&all).await.unwrap(), []);
    server.run_as(&ana, ["conflicts", "yard", "--dismiss", "r2"]).text();

    server.restart();
    let mut thin = ThinClient::join(&ana, "yard").await;
    thin.call(json!({ "apply_conflicts": { "ids": [3] } })).await;
    assert_eq!(["A", "C"].map(|name| thin.object(id(name))["name"].clone()), ["A", "mine"]);
    assert_eq!(remote.conflicts().await.unwrap(), []);
}

#[tokio::test]
async fn an_edit_that_is_sent_twice_lands_once() {
    let (mut server, remote) = Server::with_level("yard", &["A"]).await;
    let edit = Edit::new("", [Command::add(setdress_model::Kind::Node)]);
    let first = remote.edit(&edit).await.unwrap();
    server.restart();
    assert_eq!((remote.edit(&edit).await.unwrap(), remote.info(None).await.unwrap().revision), (first, 2));
}

#[tokio::test]
async fn a_lock_names_its_holder_and_ends_by_disconnect_time_or_force() {
    let (server, remote) = Server::with_level("yard", &["A", "B"]).await;
    server.run(["edit", "yard", "reparent", "B", "--parent", "A"]).text();
    let (ana, bo) = (server.invite("Ana", Role::Editor).await, server.invite("Bo", Role::Editor).await);
    let request = LockRequest { objects: vec![id("A")], subtree: true, seconds: None };
    let unlocked =
        async || eventually("the lock ends", async || remote.locks().await.unwrap().is_empty()).await;

    let (session, mut thin) = (ana.level("yard").open().await.unwrap(), ThinClient::join(&bo, "yard").await);
    session.lock(request.clone()).await.unwrap();
    let answer = thin.edit(json!([{ "op": "delete", "id": id("B") }])).await;
    assert_eq!(answer["held"][0]["detail"], "Ana has locked A");
    server.run_as(&bo, ["lock", "yard", "A/B"]).fails_with("Ana has locked A");
    server.run_as(&bo, ["unlock", "yard", "A", "--force"]).fails_with("may not");
    assert_eq!(session.edit(rename("B", "mine")).unwrap().saved().await.unwrap().held, []);
    drop(session);
    unlocked().await;

    assert_eq!(thin.call(json!({ "lock": { "objects": [id("A")] } })).await["locks"][0]["holder"], "Bo");
    assert_eq!(ana.level("yard").lock(&request).await.unwrap_err().code(), Some(Code::Conflict));
    assert_eq!(server.run(["unlock", "yard", "A", "--force"]).text(), "No locks.\n");
    assert!(server.run_as(&ana, ["lock", "yard", "A", "--for", "1s"]).text().contains("Ana"));
    unlocked().await;
}

#[tokio::test]
async fn presence_is_the_same_on_both_websockets_and_never_under_another_name() {
    let (server, remote) = Server::with_level("yard", &["A"]).await;
    let drag = Drag { object: id("A"), translation: Some([1.0, 2.0, 3.0]), rotation: None, scale: None };
    let session = server.invite("Rust", Role::Editor).await.level("yard").open().await.unwrap();
    session.set_presence(Presence { name: "owner".into(), drags: vec![drag.clone()], ..Presence::default() });
    let mut thin = ThinClient::join(&server.invite("Thin", Role::Viewer).await, "yard").await;
    let camera = json!({ "position": [0.0, 1.0, 2.0], "target": [0.0, 0.0, 0.0] });
    thin.call(json!({ "presence": { "name": "Rust", "color": "red;<b>", "camera": camera } })).await;
    let mut stock = YWebsocket::start(&server.invite("Yjs", Role::Editor).await, "yard", &[7]);
    stock.ask("show", json!({ "user": { "name": "Thin", "color": "#00ff00" }, "selection": [id("A")] }));
    stock.sync();
    let mut onlooker = YWebsocket::start(&server.invite("Onlooker", Role::Viewer).await, "yard", &[8]);
    onlooker.ask("show", Json::Null);

    eventually("all three show", async || session.peers().len() == 3).await;
    onlooker.sync();
    let by_name = |mut all: Vec<Presence>| {
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all
    };
    let peers = by_name(session.peers().into_values().collect());
    assert_eq!(peers.iter().map(|it| it.name.as_str()).collect::<Vec<_>>(), ["Rust", "Thin", "Yjs"]);
    assert!(peers[0].drags == [drag] && peers[1].camera.is_some() && peers[1].color.starts_with('#'));
    assert_eq!((&peers[2].selection[..], peers[2].color.as_str()), (&[id("A")][..], "#00ff00"));
    assert_eq!(by_name(serde_json::from_value(onlooker.ask("peers", Json::Null)).unwrap()), peers);
    assert_eq!(thin.call("peers".into()).await["peers"], server.run(["who", "yard", "--json"]).json());

    drop((stock, thin));
    eventually("two leave", async || session.peers().len() == 1 && remote.peers().await.unwrap().len() == 1)
        .await;
    onlooker.sync();
    assert_eq!(onlooker.ask("peers", Json::Null)[0]["user"]["name"], "Rust");
}

#[tokio::test]
async fn prefabs_and_materials_reach_every_client_resolved() {
    let (server, remote) = Server::with_level("yard", &["Hut", "Door"]).await;
    let edit = |line: &str| -> Vec<Id> {
        let answer = server.run_line(&format!("edit yard --json {line}")).json();
        serde_json::from_value(answer["created"].clone()).unwrap_or_default()
    };
    edit("reparent Door --parent Hut");
    let first = edit("make-prefab Hut")[1];
    let (mut thin, session) = (ThinClient::join(&server.owner(), "yard").await, remote.open().await.unwrap());
    let (_, mut events) = session.subscribe();
    let second = edit(&format!("duplicate {first} --set name=Second"))[0];
    edit("update Second --part Door --set scale=[2,2,2]");
    edit("update Door --set scale=[3,3,3]");

    let door = |object| Address { object, part: vec![id("Door")] }.id();
    thin.call("hello".into()).await;
    assert_eq!([first, second].map(|it| thin.object(door(it))["scale"][0].clone()), [3, 2]);
    assert_eq!(
        [first, second].map(|it| thin.from[&door(it).to_string()]["scale"].clone()),
        [json!(id("Door")), Json::Null]
    );
    let moves_door =
        |event| matches!(event, SessionEvent::Changed(it) if it.objects.contains_key(&door(first)));
    while !moves_door(events.next().await.unwrap()) {}
    let revert = json!({ "op": "revert", "id": second, "part": [id("Door")] });
    thin.edit(json!([revert, { "op": "delete", "id": first }])).await;
    assert_eq!(thin.object(door(second))["scale"][0], 3);
    assert!(!thin.objects.contains_key(&door(first).to_string()));

    edit("add --kind material --set name=Oak --set roughness=0.8");
    edit("make-variant Oak --set name=Wet");
    let shown = server.run_line("show yard --object Wet").text();
    assert!(shown.lines().any(|line| line.contains("0.8") && line.ends_with("from Oak")));
    server.run(["edit", "yard", "delete", "Oak"]).fails_with("Oak is used by Wet");
    edit(r#"add --kind component_type --set name=spawn --set properties.team={"type":"integer"}"#);
    assert!(server.run(["schema", "yard"]).text().contains("## Component spawn"));
    server
        .run_line("edit yard update Second --set components.spawn.team=red")
        .fails_with("expected a whole number");
}

#[tokio::test]
async fn a_malformed_request_on_the_thin_socket_is_refused_and_the_socket_lives_on() {
    let (server, _) = Server::with_level("yard", &["A"]).await;
    let mut thin = ThinClient::join(&server.owner(), "yard").await;
    let refused = thin.call(json!({ "edit": { "commands": [{ "op": "fly" }] } })).await;
    assert!(refused["refused"]["error"].as_str().unwrap().contains("commands[0].op"), "{refused}");
    assert_eq!(thin.edit(json!([{ "op": "delete", "id": id("A") }])).await["revision"], 2);
}

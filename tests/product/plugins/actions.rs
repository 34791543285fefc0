//! An action lands whole, as its caller's, or not at all.

use reqwest::Method;
use serde_json::json;
use setdress_model::{BlobHash, Command, Edit, Kind, Reason, field};
use setdress_sdk::api::{ActionRequest, Code, LockRequest, Role, Task};

use super::scripted::ScriptedPlugin;
use crate::{
    harness::{RunToEnd, Server, apply, current, id, image},
    socket::{moving, place, request},
};

#[tokio::test]
async fn all_the_edits_of_an_action_are_one_revision_and_one_undo_step_of_its_caller() {
    let (server, yard) = Server::with_level("yard", &["crate", "lamp"]).await;
    let (scripted, ana) =
        (ScriptedPlugin::install(&server, json!({})).await, server.invite("ana", Role::Editor).await);
    let (ana, before) = (ana.level("yard"), current(&yard).await);

    let (mut run, answer) = scripted.play(&ana).await;
    let (image, hash) = (image("paint"), BlobHash::of(&image("paint")));
    let adding = Edit::new("Paint", [Command::add(Kind::Texture).id(id("paint")).set(field::IMAGE, hash)]);
    assert!(run.remote.edit(&adding).await.unwrap_err().to_string().contains("has not been uploaded"));
    run.remote.upload([(hash, image.into())], |_, _| {}).await.unwrap();
    for edit in [&moving("crate", 1), &adding, &adding, &moving("lamp", 2)] {
        run.remote.edit(edit).await.unwrap();
    }
    assert_eq!(place(&current(&run.remote).await, "crate"), 1, "it reads its own edits");
    assert_eq!(yard.level_at(None).await.unwrap(), (1, before.clone()), "nobody else does");
    run.end_with(r#"print('{"message": "Done"}')"#).await;

    let answer = answer.await.unwrap().unwrap();
    assert_eq!((answer.answer.revision, answer.message.as_deref()), (2, Some("Done")));
    assert_eq!(answer.answer.created, [id("paint")]);
    let entry = yard.log(&Default::default()).await.unwrap().entries.remove(0);
    assert_eq!((&*entry.author, &*entry.label), ("ana", "Paint (plugin scripted)"));
    let after = current(&yard).await;
    assert_eq!((place(&after, "crate"), place(&after, "lamp")), (1, 2));
    ana.undo().await.unwrap();
    assert_eq!(current(&yard).await.live(), before.live());
}

#[tokio::test]
async fn an_action_overwrites_nothing_that_a_colleague_did_while_it_ran() {
    let (server, ben) =
        Server::with_level("yard", &["crate", "lamp", "shed", "boat", "rope", "oar", "net"]).await;
    let (scripted, ana) =
        (ScriptedPlugin::install(&server, json!({})).await, server.invite("ana", Role::Editor).await);

    let (mut run, answer) = scripted.play(&ana.level("yard")).await;
    ben.edit(&moving("crate", 7)).await.unwrap();
    apply(&ben, [Command::reparent([id("rope")], Some(id("shed")))]).await;
    ben.lock(&LockRequest { objects: vec![id("boat")], ..Default::default() }).await.unwrap();
    assert_eq!(place(&current(&run.remote).await, "crate"), 0, "its level stands still");
    for node in ["crate", "lamp", "boat", "rope"] {
        run.remote.edit(&moving(node, 1)).await.unwrap();
    }
    apply(&run.remote, ["shed", "oar"].map(|it| Command::delete(id(it)))).await;
    run.end_with("").await;

    let held = answer.await.unwrap().unwrap().answer.held;
    let reason = |node| held.iter().find(|held| held.object == id(node)).map(|held| held.reason);
    assert_eq!(["crate", "shed"].map(reason), [Some(Reason::Changed); 2]);
    assert_eq!((reason("boat"), held.len()), (Some(Reason::Locked), 3));
    let level = current(&ben).await;
    assert_eq!(["crate", "lamp", "boat", "rope"].map(|node| place(&level, node)), [7, 1, 0, 1]);
    assert_eq!(["shed", "oar"].map(|node| level.is_live(id(node))), [true, false]);
    assert!(ben.conflicts().await.unwrap().iter().all(|conflict| &*conflict.author == "ana"));
}

#[tokio::test]
async fn a_program_that_fails_after_editing_changes_nothing_and_the_error_names_the_cause() {
    let (server, yard) = Server::with_level("yard", &["crate"]).await;
    let scripted = ScriptedPlugin::install(&server, json!({})).await;
    for (code, causes) in [
        (
            "print('x' * 9999, 'out of rope', file=sys.stderr); sys.exit(3)",
            &["exit status: 3", "out of rope"][..],
        ),
        ("1 / 0", &["exit status: 1", "ZeroDivisionError"]),
        ("os.kill(os.getpid(), 9)", &["SIGKILL"]),
        ("print('All done!')", &["no JSON object", "All done!"]),
        ("sys.stdout.buffer.write(b'\\xff\\x00')", &["no JSON object"]),
        ("print('{\"message\": ')", &["not valid JSON"]),
        ("print('{\"mesage\": 1}')", &["unknown field `mesage`"]),
        ("print('{\"findings\": []}')", &["only a check"]),
        ("while True: print('y' * 9999)", &["more than the limit"]),
        ("while True: print('y' * 9999, file=sys.stderr)", &["more than the limit"]),
        ("sys.exit('mine is ' + os.environ['SETDRESS_TOKEN'])", &["mine is [token]"]),
    ] {
        let (mut run, answer) = scripted.play(&yard).await;
        run.remote.edit(&moving("crate", 1)).await.unwrap();
        run.end_with(code).await;
        let error = answer.await.unwrap().unwrap_err();
        let text = error.to_string();
        assert!(causes.iter().all(|cause| text.contains(cause)) && text.len() < 2500, "{code}: {text}");
        assert!(text.starts_with("the plugin scripted failed: ") && error.code() == Some(Code::Failed));
        assert_eq!(yard.info(None).await.unwrap().revision, 1, "{code}");
        assert!(!server.log().contains(run.remote.client().token()));
    }
}

#[tokio::test]
async fn a_program_s_token_reaches_one_level_changes_only_its_draft_and_ends_with_the_run() {
    let (server, yard) = Server::with_level("yard", &["crate"]).await;
    server.create("shed", &[]).await;
    let scripted = ScriptedPlugin::install(&server, json!({})).await;

    let (mut run, answer) = scripted.play(&yard).await;
    let (own, token) = (run.remote.client().clone(), run.remote.client().token().to_owned());
    assert_ne!(token, server.token);
    assert_eq!(&*own.me().await.unwrap().name, "plugin scripted");
    assert_eq!(own.level("shed").level_at(None).await.unwrap_err().code(), Some(Code::Forbidden));
    for (method, path, body) in [
        (Method::GET, "/api/tokens", ""),
        (Method::GET, "/api/plugins", ""),
        (Method::DELETE, "/api/plugins/scripted", ""),
        (Method::POST, "/api/jobs", ""),
        (Method::POST, "/api/levels/shed/edits", r#"{"commands":[]}"#),
        (Method::POST, "/api/levels/yard/undo", ""),
        (Method::POST, "/api/levels/yard/writes", ""),
        (Method::POST, "/api/levels/yard/revert", r#"{"edit":"1"}"#),
        (Method::POST, "/api/levels/yard/comments", r#"{"text":"hello"}"#),
        (Method::PUT, "/api/levels/yard/tags/mine", ""),
        (Method::POST, "/api/levels/yard/plugins/scripted/actions/play", "{}"),
        (Method::GET, "/api/levels/yard/checks", ""),
    ] {
        assert_eq!(request(&server, &token, method, path, body).await.status(), 403, "{path}");
    }
    let pack = Task::Pack { profile: "web".into(), base: None };
    assert_eq!(run.remote.run(None, &pack).await.unwrap_err().code(), Some(Code::Forbidden));
    let mut socket = crate::socket::Socket::thin(&own, "yard").await;
    let reply = socket.call(setdress_sdk::api::Call::Edit(moving("crate", 1))).await.unwrap();
    assert!(matches!(reply, setdress_sdk::api::Reply::Refused(_)));
    run.end_with("").await;

    assert_eq!(answer.await.unwrap().unwrap().answer.label, None);
    assert_eq!(own.me().await.unwrap_err().code(), Some(Code::Unauthorized));
    socket.is_closed_with(4401, "revoked").await;
}

#[tokio::test]
async fn parameters_are_checked_and_reach_the_program_as_data() {
    let (server, yard) = Server::with_level("yard", &["crate", "$(touch x); `id`"]).await;
    let parameters = json!({
        "note": { "type": "text" },
        "count": { "type": "integer", "min": 1, "default": 2 },
        "towards": { "type": "reference", "kind": "node" },
    });
    let actions = json!({ "actions": [{ "name": "play", "selection": 1, "parameters": parameters }] });
    let scripted = ScriptedPlugin::install(&server, actions).await;
    let play = |more: &[&'static str]| [&["plugin", "run", "yard", "scripted", "play"], more].concat();
    let (note, towards) = ("--set=note='; exit 1 #\n12", "--set=towards=crate");

    server.run(play(&[note, towards])).fails_with("play needs a selection of at least 1");
    server.run(play(&["crate", towards])).fails_with("play needs the parameter note: text");
    server.run(play(&["crate", note, towards, "--set=count=0"])).fails_with("count: expected a whole number");
    server.run(play(&["crate", "--set=size=1"])).fails_with("play has no parameter \"size\"");
    server.run_line("plugin run yard scripted rest").fails_with("no action \"rest\"; it has [\"play\"]");
    server.run(["plugin", "run", "yard", "doll", "play"]).fails_with("yard has no plugin \"doll\"");
    let given = |towards| [("note".to_owned(), "".into()), ("towards".to_owned(), id(towards).into())].into();
    for (selected, towards) in [("ghost", "crate"), ("crate", "ghost")] {
        let request =
            ActionRequest { selection: vec![id(selected)], parameters: given(towards), ..Default::default() };
        assert_eq!(yard.act("scripted", "play", &request).await.unwrap_err().code(), Some(Code::NotFound));
    }

    let mut command = server.command(&server.token);
    command.args(play(&["$(touch x); `id`", "crate", "crate", note, towards]));
    let ran = tokio::task::spawn_blocking(move || command.run().text());
    let mut run = scripted.started().await;
    let expected = json!({
        "format": 1, "level": "yard", "revision": 1, "caller": "owner", "action": "play", "check": null,
        "selection": [id("$(touch x); `id`"), id("crate")],
        "parameters": { "note": "'; exit 1 #\n12", "count": 2, "towards": id("crate") },
    });
    assert_eq!((&run.given["input"], run.given["arguments"].as_array().unwrap().len()), (&expected, 2));
    run.end_with("").await;
    assert!(ran.await.unwrap().starts_with("Nothing changed"));
}

#[tokio::test]
async fn an_action_that_is_sent_twice_lands_once() {
    let (server, yard) = Server::with_level("yard", &[]).await;
    let (scripted, request) = (ScriptedPlugin::install(&server, json!({})).await, ActionRequest::default());
    let programs = async {
        for mut run in [scripted.started().await, scripted.started().await] {
            apply(&run.remote, [Command::add(Kind::Node)]).await;
            run.end_with("").await;
        }
    };
    let play = async || yard.act("scripted", "play", &request).await.unwrap();
    let (first, second, ()) = tokio::join!(play(), play(), programs);
    assert_eq!((&first, &first, first.answer.created.len()), (&second, &play().await, 1));
    assert_eq!(current(&yard).await.of_kind(Kind::Node).len(), 1);
}

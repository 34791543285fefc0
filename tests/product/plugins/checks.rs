//! Checks stand before every cook of a served level.

use serde_json::json;
use setdress_model::{Command, field};
use setdress_sdk::api::{Code, Role, Severity, Task};

use super::{examples::example, scripted::ScriptedPlugin};
use crate::{
    harness::{Server, apply, id},
    socket::{moving, place},
};

#[tokio::test]
async fn an_error_stops_every_kind_of_cook_but_no_preview_and_a_warning_stops_nothing() {
    let server = Server::start_with(&[]);
    let yard = server.create("yard", &["crate?", "Cube.001"]).await;
    server.run(["approve", "yard"]).text();
    server.run(["plugin", "install", &example("naming")]).text();
    let finding =
        format!("error from naming/names: \"crate?\" ({}): the name has the reserved", id("crate?"));

    let cook = |more: &[&str]| server.run([&["cook", "yard", "-o", "yard.pack"], more].concat());
    cook(&[]).fails_with(&finding);
    cook(&["--approved"]).fails_with(&finding);
    cook(&["--only", "Cube.001"]).fails_with(&finding);
    server.run(["approve", "yard"]).fails_with(&finding);
    server.run(["plugin", "check", "yard"]).fails_with("the checks would stop a cook");
    assert!(!server.path("yard.pack").exists());
    let viewer = server.invite("vi", Role::Viewer).await.level("yard");
    let tasks =
        [Task::Pack { profile: "web".into(), base: None }, Task::Content { profile: "desktop".into() }];
    for task in &tasks {
        let error = viewer.run(None, task).await.unwrap_err();
        assert!(error.code() == Some(Code::Failed) && error.to_string().contains(&finding), "{error}");
    }
    let preview = Task::Preview { width: 8, height: 8, camera: None, view: None, against: None };
    viewer.run(None, &preview).await.unwrap();

    apply(&yard, [Command::update(id("crate?")).set(field::NAME, "crate")]).await;
    let cooked = cook(&[]);
    assert!(cooked.text().starts_with("Wrote"));
    assert!(cooked.messages().contains("warning from naming/names: \"Cube.001\""));
    viewer.run(None, &tasks[0]).await.unwrap();
    cook(&["--at", "1"]).fails_with(&finding);
}

#[tokio::test]
async fn a_check_reads_the_revision_that_is_cooked_and_cannot_edit_and_fails_unless_it_reports() {
    let (mut server, yard) = Server::with_level("yard", &["crate"]).await;
    yard.edit(&moving("crate", 5)).await.unwrap();
    let scripted = ScriptedPlugin::install(&server, json!({ "checks": [{ "name": "look" }] })).await;
    for (code, cause) in [
        ("sys.exit('no licence')", Some("no licence")),
        ("", Some("it printed no \"findings\"")),
        (r#"print('{"findings": [{"severity": "fatal", "message": ""}]}')"#, Some("findings[0].severity")),
        (r#"print('{"findings": []}')"#, None),
    ] {
        let program = async {
            let mut run = scripted.started().await;
            let (revision, level) = run.remote.level_at(None).await.unwrap();
            assert_eq!((revision, place(&level, "crate")), (1, 0));
            assert_eq!(run.given["input"]["check"], "look");
            assert_eq!(run.remote.edit(&moving("crate", 1)).await.unwrap_err().code(), Some(Code::Forbidden));
            run.end_with(code).await;
        };
        let report = tokio::join!(yard.checks(Some("1")), program).0.unwrap();
        assert_eq!((report.passed, report.findings.len()), (cause.is_none(), cause.iter().len()));
        for (finding, cause) in report.findings.iter().zip(cause) {
            assert!(finding.severity == Severity::Error && finding.message.contains(cause), "{finding}");
        }
    }

    server.restart_by(|serve| serve.arg("--no-plugins"));
    server.run(["cook", "yard", "-o", "yard.pack"]).fails_with("this server runs no plugins");
    server.run(["plugin", "install", &example("naming")]).fails_with("this server runs no plugins");
    server.run(["plugin", "remove", "scripted"]).text();
    server.run(["cook", "yard", "-o", "yard.pack"]).text();
}

#[tokio::test]
async fn a_request_is_checked_as_it_would_land() {
    let (server, yard) = Server::with_level("yard", &["Crate"]).await;
    server.run(["plugin", "install", &example("naming")]).text();
    yard.branch("night", None).await.unwrap();
    let misname = || [Command::update(id("Crate")).set(field::NAME, "Crate?")];
    apply(&server.owner().level("night"), misname()).await;
    server.run_line("request new yard Night --branch night").text();
    server.run_line("request check yard 1").fails_with("the checks would stop a cook");
    assert!(server.run_line("request check yard 1 --leave-out Crate?").text().contains("has 0 errors"));

    apply(&yard, misname()).await;
    server.run_line("request new yard Day --since 1").text();
    server.run_line("request check yard 2").fails_with("the checks would stop a cook");
    server.run_line("request check yard 2 --leave-out Crate?").text();
}

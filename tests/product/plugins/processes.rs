//! What a program is given, and that nothing of it outlives its run.
#![cfg(target_os = "linux")]

use serde_json::json;
use setdress_sdk::api::{Code, Role};

use super::scripted::{Run, ScriptedPlugin};
use crate::{harness::Server, socket::moving};

/// Leaves a daemon behind, in a session of its own, that holds the socket and says so.
const DAEMON: &str = "
import time
if os.fork() == 0:
    os.setsid()
    if os.fork() == 0:
        line.sendall(b'!')
        time.sleep(600)
    os._exit(0)
";

async fn hang(run: &mut Run) {
    run.remote.edit(&moving("crate", 1)).await.unwrap();
    run.end_with(&format!("{DAEMON}time.sleep(600)")).await;
    run.receive().await;
}

#[tokio::test]
async fn a_program_gets_none_of_the_server_s_secrets() {
    let mut server = Server::start();
    server.restart_by(|serve| {
        serve.env("AWS_SECRET_ACCESS_KEY", "hush").env("SETDRESS_TOKEN", "hush").env("SETDRESS_LOG", "trace")
    });
    let yard = server.create("yard", &[]).await;
    let scripted = ScriptedPlugin::install(&server, json!({})).await;
    let (mut run, answer) = scripted.play(&yard).await;
    let (given, token) = (run.given.to_string(), run.remote.client().token().to_owned());
    assert!(!given.contains("hush") && !given.contains(&server.token), "{given}");
    assert_eq!(given.matches(&token).count(), 1, "it is in one variable, and in no argument");

    let (data, beside) = (server.path("data"), server.path("note"));
    let code = format!(
        "
import ctypes
def opens(path, mode):
    try: open(path, mode).close(); return 'yes'
    except PermissionError: return 'no'
tries = [({data:?} + '/owner.token', 'r'), ({data:?} + '/setdress.sqlite', 'a'), ({beside:?}, 'w'),
         ('scripted.py', 'a'), ('scripted.py', 'r'), (os.environ['TMPDIR'] + '/mine', 'w')]
has_landlock = ctypes.CDLL(None).syscall(444, 0, 0, 1) > 0
print(json.dumps({{'message': ' '.join(opens(*it) for it in tries) if has_landlock else None}}))"
    );
    run.end_with(&code).await;
    match answer.await.unwrap().unwrap().message {
        Some(opened) => assert_eq!(opened, "no no no no yes yes"),
        None => eprintln!("Skipped the confinement of plugins: this kernel has no Landlock"),
    }
    assert!(!std::path::Path::new(run.given["environment"]["HOME"].as_str().unwrap()).exists());
    assert!(!server.log().contains(&token));
}

#[tokio::test]
async fn no_process_outlives_a_run_that_ends_well() {
    let (server, yard) = Server::with_level("yard", &["crate"]).await;
    let (mut run, answer) = ScriptedPlugin::install(&server, json!({})).await.play(&yard).await;
    run.end_with(&format!("{DAEMON}os.wait()")).await;
    answer.await.unwrap().unwrap();
    run.gone().await;
}

#[tokio::test]
async fn a_program_is_ended_at_its_timeout() {
    let (server, yard) = Server::with_level("yard", &["crate"]).await;
    let command = ["sh", "-c", "echo still thinking >&2; sleep 600"];
    ScriptedPlugin::install(&server, json!({ "timeout": 0.2, "command": command })).await;
    server.run(["plugin", "run", "yard", "scripted", "play"]).fails_with("it ran past its limit of 0.2 s");
    assert_eq!(yard.info(None).await.unwrap().revision, 1);
}

#[tokio::test]
async fn a_run_ends_and_changes_nothing_when_its_caller_its_plugin_or_its_server_goes() {
    let (mut server, yard) = Server::with_level("yard", &["crate"]).await;
    let scripted = ScriptedPlugin::install(&server, json!({})).await;

    let (mut run, answer) = scripted.play(&yard).await;
    hang(&mut run).await;
    answer.abort();
    run.gone().await;

    let (mut run, answer) = scripted.play(&server.invite("ana", Role::Editor).await.level("yard")).await;
    hang(&mut run).await;
    server.run(["tokens", "--revoke", "ana"]).text();
    assert_eq!(answer.await.unwrap().unwrap_err().code(), Some(Code::Unauthorized));
    run.gone().await;

    let (mut run, answer) = scripted.play(&yard).await;
    hang(&mut run).await;
    server.restart();
    assert!(answer.await.unwrap().unwrap_err().is_transient());
    run.gone().await;

    let (mut run, answer) = scripted.play(&server.owner().level("yard")).await;
    hang(&mut run).await;
    server.run(["plugin", "remove", "scripted"]).text();
    assert_eq!(run.remote.info(None).await.unwrap_err().code(), Some(Code::Unauthorized));
    assert!(answer.await.unwrap().unwrap_err().to_string().contains("it was removed or replaced"));
    run.gone().await;

    assert_eq!(yard.info(None).await.unwrap().revision, 1);
}

//! A plugin that is installed through one server runs on any.

use serde_json::json;
use setdress_sdk::api::Code;

use crate::{
    harness::RunToEnd,
    scripted::ScriptedPlugin,
    site::{Site, adding, labels, stop},
};

#[tokio::test]
async fn a_plugin_runs_where_the_level_is_and_any_server_can_remove_it() {
    let site = Site::start();
    let mut servers: [_; 2] = site.servers("60");
    let near = servers[0].create("yard", &[]).await;
    near.edit(&adding("crate")).await.unwrap();
    let (scripted, far) =
        (ScriptedPlugin::install(&servers[1], json!({})).await, servers[1].owner().level("yard"));

    let (mut run, answer) = scripted.play(&far).await;
    assert_eq!(site.holder("yard", &servers), Some(0));
    run.remote.edit(&adding("lamp")).await.unwrap();
    run.end_with("").await;
    answer.await.unwrap().unwrap();

    let (mut run, answer) = scripted.play(&near).await;
    run.remote.edit(&adding("boat")).await.unwrap();
    site.run(&["backup", "saved"]).text();
    servers[1].run(["plugin", "remove", "scripted"]).text();
    assert!(answer.await.unwrap().unwrap_err().to_string().contains("it was removed or replaced"));
    assert_eq!(run.remote.info(None).await.unwrap_err().code(), Some(Code::Unauthorized));
    run.gone().await;

    let scripted = ScriptedPlugin::install(&servers[0], json!({})).await;
    stop(&mut servers[0]).await;
    let (mut run, answer) = scripted.play(&far).await;
    run.remote.edit(&adding("oar")).await.unwrap();
    run.end_with("").await;
    answer.await.unwrap().unwrap();
    assert_eq!(labels(&far).await, ["crate", "lamp (plugin scripted)", "oar (plugin scripted)"]);

    let saved = setdress_store::Store::open_beside(&site.folder.path().join("saved")).unwrap();
    let package = saved.plugin("scripted").unwrap().unwrap().package;
    assert!(saved.unpacked(&package).unwrap().join("scripted.py").is_file());
}

#[test]
fn each_server_takes_only_its_own_install_key() {
    let site = Site::start();
    let servers: [_; 2] = site.servers("60");
    let install = ["plugin", "install", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/plugins/naming")];
    let mut elsewhere = servers[0].command(&servers[0].token);
    elsewhere.env("SETDRESS_URL", &servers[1].url).args(install).run().fails_with("the server's own machine");
    for server in &servers {
        server.run(install).text();
    }
}

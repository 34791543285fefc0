//! Any server does for any client all that a single one would.

use std::{fs, path::Path};

use setdress_model::{BlobHash, Command, Id, Kind, field};
use setdress_sdk::{
    Client, Status,
    api::{Code, Grant, Output, Role, Task},
};
use setdress_store::Urls;

use crate::{
    engines::{PASSWORD, free_port},
    harness::{Process, RunToEnd, Server, apply, eventually, id, image, limited_to, make_certificate},
    site::{Site, adding, labels, stop, uploading},
};

#[tokio::test]
async fn clients_of_different_servers_edit_one_level_and_merge_across_owners() {
    let site = Site::start();
    let servers: [_; 2] = site.servers("60");
    let [first, second] = [0, 1].map(|index| servers[index].owner());
    servers[0].create("yard", &[]).await;
    let near = first.level("yard").open().await.unwrap();
    let far = second.level("yard").open().await.unwrap();
    far.edit(adding("crate")).unwrap().saved().await.unwrap();
    near.sync().await.unwrap();
    assert_eq!(near.level(), far.level());

    second.level("yard").branch("night", None).await.unwrap();
    let night = second.level("night");
    night.edit(&uploading(&night, "moon").await.unwrap()).await.unwrap();
    assert_eq!(["yard", "night"].map(|name| site.holder(name, &servers)), [Some(0), Some(1)]);
    assert_eq!(second.level("yard").merge("night", false).await.unwrap().changed, 1);
    eventually("the merge arrives", async || far.level().get(id("moon")).is_some()).await;
    assert_eq!(first.level("yard").blob(BlobHash::of(&image("moon"))).await.unwrap(), image("moon"));
    assert_eq!(site.holder("night", &servers), Some(1));

    for missing in ["nowhere", "a\0b"] {
        assert_eq!(second.level(missing).info(None).await.unwrap_err().code(), Some(Code::NotFound));
    }
    let viewer = servers[1].invite("vi", Role::Viewer).await.level("yard");
    assert_eq!(viewer.edit(&adding("lamp")).await.unwrap_err().code(), Some(Code::Forbidden));
}

#[tokio::test]
async fn a_level_that_is_unloaded_is_free_and_a_stranger_cannot_move_it() {
    let site = Site::start();
    let servers = [(); 2].map(|()| site.serve(&["--no-worker", "--lease", "60", "--unload-after", "0.2"]));
    servers[0].create("yard", &[]).await.edit(&adding("crate")).await.unwrap();
    eventually("the lease is given up", async || site.holder("yard", &servers).is_none()).await;

    let stranger = servers[1].client("sd_wrong").level("yard");
    assert_eq!(stranger.open().await.err().unwrap().code(), Some(Code::Unauthorized));
    assert_eq!(site.holder("yard", &servers), None);

    let session = servers[1].owner().level("yard").open().await.unwrap();
    assert!(session.level().get(id("crate")).is_some());
    assert_eq!(site.holder("yard", &servers), Some(1));
}

#[tokio::test]
async fn a_token_that_is_revoked_on_one_server_is_closed_on_all() {
    let site = Site::start();
    let servers: [_; 3] = site.servers("60");
    let _keeping_it_open = servers[0].create("yard", &[]).await.open().await.unwrap();
    let invitation = servers[2].owner().invite(&Grant::new("ana", Role::Editor)).await.unwrap();
    let ana = servers[1].client(&invitation.token);
    let session = ana.level("yard").open().await.unwrap();

    servers[2].owner().revoke(invitation.id).await.unwrap();

    eventually("her socket is closed", async || matches!(session.status(), Status::Refused(_))).await;
    let is_refused = async || ana.me().await.is_err_and(|it| it.code() == Some(Code::Unauthorized));
    eventually("she is refused", is_refused).await;
}

#[test]
fn servers_that_speak_tls_pass_traffic_on_over_it() {
    let site = Site::start();
    make_certificate(site.folder.path());
    let [chain, key] = ["cert", "key"].map(|name| format!("{}/{name}.pem", site.folder.path().display()));
    let servers = [(); 2].map(|()| site.serve(&["--no-worker", "--tls-cert", &chain, "--tls-key", &key]));
    let run = |server: &Server, arguments: &[&str]| {
        server.command(&server.token).env("SSL_CERT_FILE", &chain).args(arguments).run()
    };
    run(&servers[0], &["create", "yard"]).text();
    for server in &servers {
        assert_eq!(run(server, &["show", "yard", "--json"]).json()["revision"], 1);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn workers_of_any_server_share_one_queue_which_outlives_its_server() {
    let site = Site::start();
    let mut servers: [_; 3] = site.servers("60");
    let remote = servers[1].create("yard", &[]).await;
    let (leaving, staying) =
        (servers[0].invite("a", Role::Worker).await, servers[2].invite("b", Role::Worker).await);
    // Whoever is asked about jobs first has the queue.
    leaving.renew_job(Id::random()).await.unwrap();
    let task = Task::Content { profile: "desktop".to_owned() };
    let asking = tokio::spawn(async move { remote.run(None, &task).await });
    let take = async |worker: &Client| loop {
        if let Ok(Some(job)) = worker.take_job().await {
            return job;
        }
    };

    let abandoned = take(&staying).await;
    stop(&mut servers[0]).await;
    let job = take(&staying).await;
    assert_eq!((&job.level, job.revision, &job.task), (&abandoned.level, 1, &abandoned.task));
    let output = Output { bytes: "cooked".into(), details: "{}".to_owned() };
    staying.finish_job(job.id, Ok(output.clone())).await.unwrap();

    assert_eq!(asking.await.unwrap().unwrap(), (1, output));
}

#[tokio::test]
async fn a_request_is_pictured_when_another_server_holds_its_branch() {
    let site = Site::start();
    let servers = [site.serve(&["--no-worker", "--lease", "60"]), site.serve(&["--lease", "60"])];
    servers[0].create("yard", &["crate"]).await.branch("night", None).await.unwrap();
    let tower = Command::add(Kind::Node).set(field::SHAPE, "box");
    apply(&servers[1].owner().level("night"), [tower]).await;
    assert_eq!(["yard", "night"].map(|name| site.holder(name, &servers)), [Some(0), Some(1)]);

    servers[1]
        .run_all(["request new yard Tower --branch night", "request preview yard 1 --area 1 -o out.png"]);

    let picture = image::open(servers[1].path("out.png")).unwrap().into_rgb8();
    assert!(picture.pixels().any(|it| it.0 == [40, 230, 90]), "the tower is outlined as new");
}

fn cached(folder: &Path) -> Vec<Vec<u8>> {
    let mut files: Vec<_> =
        fs::read_dir(folder).unwrap().map(|it| fs::read(it.unwrap().path()).unwrap()).collect();
    files.sort();
    files
}

#[tokio::test]
async fn what_one_worker_has_cooked_another_fetches() {
    let site = Site::start();
    let [front] = site.servers("60");
    let remote = front.create("yard", &["crate"]).await;
    front.owner().renew_job(Id::random()).await.unwrap();
    // Its own worker reaches the queue through the other server.
    let mut cooking = site.serve(&["--lease", "60"]);
    let task = Task::Content { profile: "desktop".to_owned() };
    let (_, content) = remote.run(None, &task).await.unwrap();
    stop(&mut cooking).await;
    let shared = site.folder.path().join("main/cooked");
    let written =
        || fs::read_dir(&shared).unwrap().map(|it| it.unwrap().metadata().unwrap().modified().unwrap()).max();
    let before = written().expect("something was worth sharing");

    let _worker =
        Process(front.command(&front.token).args(["worker", "--cache", "fetched"]).spawn().unwrap());
    let twin = front.create("twin", &["crate"]).await;

    assert_eq!(twin.run(None, &task).await.unwrap().1, content);
    assert_eq!((cached(&front.path("fetched")), written()), (cached(&shared), Some(before)));
    let editor = front.invite("ana", Role::Editor).await;
    let limited = limited_to(&["yard"], "hired", Role::Worker);
    let hired = front.grant(limited).await;
    for client in [editor, hired] {
        let refusal = client.offer_cooked(Id::random(), vec![1]).await.unwrap_err();
        assert_eq!(refusal.code(), Some(Code::Forbidden));
    }
}

#[tokio::test]
async fn a_wrong_database_or_place_for_blobs_is_refused_by_its_cause_and_no_password_is_shown() {
    let site = Site::with_s3();
    let [server] = site.servers("60");
    let remote = server.create("yard", &[]).await;
    remote.edit(&uploading(&remote, "moon").await.unwrap()).await.unwrap();
    let Urls { database: Some(database), blobs: Some(blobs) } = site.urls.clone() else { unreachable!() };
    let Urls { database: Some(other), blobs: Some(empty) } = site.fresh_urls("other") else { unreachable!() };
    let closed = database.replace(&site.postgres.port.to_string(), &free_port().to_string());
    let wrong = |url: &str| url.replace(PASSWORD, &format!("{PASSWORD}-not"));
    let mut cases = vec![
        (wrong(&database), blobs.clone(), "password authentication failed"),
        (closed, blobs.clone(), "refused"),
        (database.replace("postgres:", "mysql:"), blobs.clone(), "is not a URL such as postgres://"),
        (database.replace("setdress:", "setdress:@"), blobs.clone(), "%40"),
        (format!("{database}?sslmode=require"), blobs.clone(), "TLS"),
        (database.clone(), format!("s3://key:{PASSWORD}@levels"), "AWS_SECRET_ACCESS_KEY"),
        (database.clone(), empty, "keeps its blobs elsewhere"),
        (other.clone(), blobs.clone(), "belongs to another database"),
    ];
    cases.extend(site.s3.as_ref().map(|_| (database, wrong(&blobs), "refuses these credentials")));
    for (database, blobs, cause) in cases {
        site.assert_refuses(&database, &blobs, cause);
    }
    assert_eq!(labels(&remote).await, ["moon"]);
}

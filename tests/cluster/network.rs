//! What passes between the servers, and between them and S3.

use setdress_model::{BlobHash, Id};
use setdress_sdk::api::{Code, Output, Role, Task};

use crate::{
    harness::{Server, image, upload},
    relay::Relay,
    site::{Site, adding, labels, noise},
};

#[tokio::test]
async fn servers_with_no_certificate_speak_tls_to_each_other_and_in_the_clear_to_clients() {
    let (site, relay) = (Site::start(), Relay::to(0));
    let advertised = format!("127.0.0.1:{}", relay.port);
    let owner = site.serve(&["--no-worker", "--lease", "60", "--advertise", &advertised]);
    relay.lead_to(owner.url.rsplit(':').next().unwrap().parse().unwrap());
    let [other] = site.servers("60");
    assert!(owner.url.starts_with("http://"));
    let near = owner.create("secret-harbour", &[]).await;
    near.edit(&adding("first crate")).await.unwrap();

    let far = other.owner().level("secret-harbour");
    far.edit(&adding("second crate")).await.unwrap();
    far.open().await.unwrap().edit(adding("third crate")).unwrap().saved().await.unwrap();

    assert_eq!(labels(&near).await, ["first crate", "second crate", "third crate"]);
    let carried = relay.carried();
    assert!(carried.starts_with(&[0x16, 3]), "it starts with a handshake");
    for secret in [&other.token, "secret-harbour", " crate"] {
        assert_eq!(memchr::memmem::find(&carried, secret.as_bytes()), None, "{secret}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn bodies_and_results_too_large_for_memory_pass_between_servers() {
    let site = Site::start();
    let servers: [_; 2] = site.servers("60");
    servers[0].create("yard", &[]).await.edit(&adding("crate")).await.unwrap();
    servers[1].owner().renew_job(Id::random()).await.unwrap();
    assert_eq!(["yard", "/jobs"].map(|name| site.holder(name, &servers)), [Some(0), Some(1)]);
    let (far, large) = (servers[1].owner().level("yard"), [image("sky"), noise(40 << 20)].concat());

    let hash = upload(&far, large.clone()).await;
    assert!(far.blob(hash).await.unwrap() == large);

    // The result goes to the queue's server, from there to the level's, and back again.
    let worker = servers[0].invite("hired", Role::Worker).await;
    let asking = tokio::spawn(async move { far.run(None, &Task::Content { profile: "web".into() }).await });
    let job = loop {
        if let Some(job) = worker.take_job().await.unwrap() {
            break job;
        }
    };
    let output = Output { bytes: large.into(), details: "{}".to_owned() };
    worker.finish_job(job.id, Ok(output.clone())).await.unwrap();
    assert!(asking.await.unwrap().unwrap() == (2, output));
}

#[tokio::test]
async fn importing_a_file_again_mends_its_damaged_blob_in_s3_and_an_outage_leaves_no_backup() {
    let mut site = Site::with_s3();
    let Some(s3) = &site.s3 else { return };
    let [server] = site.servers("60");
    server.write("moon.png", image("moon"));
    server.run_line("import moon.png --level yard").text();
    let (remote, hash) = (server.owner().level("yard"), BlobHash::of(&image("moon")));
    s3.overwrite(&format!("main/blobs/{:.2}/{hash}", hash.to_string()), &image("noon"));
    assert!(remote.blob(hash).await.unwrap_err().to_string().contains("does not match its hash"));

    server.run_line("import moon.png --level yard").text();

    assert_eq!(remote.blob(hash).await.unwrap(), image("moon"));
    assert_eq!(remote.info(None).await.unwrap().revision, 1);
    let (store, backup) = (site.store(), server.path("backup"));
    site.s3.as_mut().unwrap().crash();
    let outcome = setdress_store::copy(&store, &backup, true, &|_, _| {});
    assert!(matches!(outcome, Err(setdress_store::Error::Bucket(_))) && !backup.exists(), "{outcome:?}");
}

/// Each of the three takes over 30 seconds, so they share them.
#[tokio::test(flavor = "multi_thread")]
async fn a_slow_s3_transfer_succeeds_in_either_direction_and_a_silent_one_is_given_up() {
    const BYTES_PER_SECOND: usize = 20_000;
    let site = Site::with_s3();
    let Some(s3) = &site.s3 else { return };
    let relays = [(); 2].map(|()| Relay::to(s3.port()));
    let servers = relays.each_ref().map(|relay| {
        let [_, database, _, blobs] = site.arguments();
        Server::start_with(&["--no-worker", "--database", database, "--blobs", &relay.in_url(blobs)])
    });
    let [slow, silent] = servers.each_ref().map(|server| server.owner().level("yard"));
    let [down, up] = ["down", "up"].map(|name| [image(name), noise(35 * BYTES_PER_SECOND)].concat());
    let hash = upload(&slow, down.clone()).await;
    relays[0].slow_down(BYTES_PER_SECOND as u32);
    relays[1].slow_down(1);

    let unsent = silent.upload([(BlobHash::of(&image("moon")), image("moon").into())], |_, _| {});
    let (downloaded, uploaded, unsent) = tokio::join!(slow.blob(hash), upload(&slow, up.clone()), unsent);

    assert!(downloaded.unwrap() == down && site.store().blob(&uploaded).unwrap() == up);
    let refusal = unsent.unwrap_err();
    assert!(refusal.code() == Some(Code::Unavailable) && refusal.to_string().contains("S3"), "{refusal}");
}

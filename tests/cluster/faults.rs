//! Whatever fails, each edit that was acknowledged is there exactly once.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
    time::Duration,
};

use setdress_model::{BlobHash, Command, Edit, Level};
use setdress_sdk::{
    Client, Remote,
    api::{Code, LockRequest, Role},
};
use tokio::{task::JoinHandle, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::{
    engines::PASSWORD,
    harness::{Server, eventually, id, image},
    site::{Balancer, Site, adding, labels, send, stop, uploading},
};

const LEVELS: [&str; 2] = ["yard", "quay"];
const PAUSE: Duration = Duration::from_millis(25);

#[derive(Clone, Copy, Debug, PartialEq)]
enum EditorKind {
    /// A replica, with several edits on their way at once.
    Session,
    Http,
    Uploads,
}

struct Editor {
    level: &'static str,
    kind: EditorKind,
    acknowledged: Arc<Mutex<Vec<String>>>,
    /// Gives a replica's level in the end.
    task: JoinHandle<Option<Level>>,
}

/// Editors who never pause for long, and never give an edit up.
struct Load {
    editors: Vec<Editor>,
    done: CancellationToken,
}

async fn retry<T, Attempt: Future<Output = setdress_sdk::Result<T>>>(attempt: impl Fn() -> Attempt) -> T {
    loop {
        match attempt().await {
            Ok(value) => return value,
            Err(error) => assert!(error.is_transient(), "{error}"),
        }
        sleep(4 * PAUSE).await;
    }
}

async fn edit(
    remote: Remote,
    kind: EditorKind,
    name: String,
    told: Arc<Mutex<Vec<String>>>,
    done: CancellationToken,
) -> Option<Level> {
    let mut names = (0..).map(|number| format!("{name} {number}"));
    let session = if kind == EditorKind::Session { Some(retry(|| remote.open()).await) } else { None };
    while done.run_until_cancelled(sleep(PAUSE)).await.is_some() {
        if let Some(session) = &session {
            let receipts: Vec<_> =
                names.by_ref().take(3).map(|it| (session.edit(adding(&it)).unwrap(), it)).collect();
            for (receipt, name) in receipts {
                assert_eq!(receipt.saved().await.unwrap().held, []);
                told.lock().unwrap().push(name);
            }
        } else {
            let name = names.next().unwrap();
            let edit = if kind == EditorKind::Http {
                adding(&name)
            } else {
                retry(|| uploading(&remote, &name)).await
            };
            assert_eq!(retry(|| remote.edit(&edit)).await.held, []);
            told.lock().unwrap().push(name);
        }
    }
    let session = session?;
    session.sync().await.unwrap();
    Some(session.level())
}

impl Load {
    async fn start(server: &Server, balancer: &Balancer, kinds: &[EditorKind]) -> Self {
        let (mut editors, done) = (Vec::new(), CancellationToken::new());
        for level in LEVELS {
            server.create(level, &[]).await;
            for (number, &kind) in kinds.iter().enumerate() {
                let remote = Client::new(&balancer.url, &server.token).unwrap().level(level);
                let (name, acknowledged) = (format!("{level} {kind:?} {number}"), Arc::<Mutex<_>>::default());
                let task = tokio::spawn(edit(remote, kind, name, acknowledged.clone(), done.clone()));
                editors.push(Editor { level, kind, acknowledged, task });
            }
        }
        let load = Self { editors, done };
        load.keeps_editing("at first", None).await;
        load
    }

    /// Waits until everyone has made new edits, apart from those who cannot.
    async fn keeps_editing(&self, when: &str, apart_from: Option<EditorKind>) {
        let count = |editor: &Editor| editor.acknowledged.lock().unwrap().len();
        let goals: Vec<_> = self.editors.iter().map(|it| (it, count(it) + 6)).collect();
        eventually(&format!("everyone edits {when}"), async || {
            assert!(self.editors.iter().all(|editor| !editor.task.is_finished()), "an editor failed {when}");
            goals.iter().all(|(editor, goal)| count(editor) >= *goal || Some(editor.kind) == apart_from)
        })
        .await;
    }

    /// Every edit was sent until it was acknowledged, so the log must hold just those.
    async fn check(mut self, client: &Client) {
        self.done.cancel();
        let mut replicas = Vec::new();
        for editor in &mut self.editors {
            replicas.push((&mut editor.task).await.unwrap());
        }
        for name in LEVELS {
            let remote = client.level(name);
            let (log, (_, level)) = (labels(&remote).await, retry(|| remote.level_at(None)).await);
            let mut told = 0;
            for (editor, replica) in self.editors.iter().zip(&replicas).filter(|(it, _)| it.level == name) {
                let acknowledged = editor.acknowledged.lock().unwrap().clone();
                let own = BTreeSet::from_iter(&acknowledged);
                assert!(log.iter().filter(|label| own.contains(label)).eq(&acknowledged), "{log:?}");
                for label in &acknowledged {
                    let object = level.get(id(label)).unwrap();
                    assert!(replica.iter().all(|replica| replica.get(id(label)) == Some(object)));
                    if editor.kind == EditorKind::Uploads {
                        assert_eq!(retry(|| remote.blob(BlobHash::of(&image(label)))).await, image(label));
                    }
                }
                told += acknowledged.len();
            }
            assert_eq!(log.len(), told);
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn three_servers_under_load_lose_and_repeat_nothing_through_a_kill_a_pause_and_outages() {
    let mut site = Site::with_s3();
    let mut servers: [_; 3] = site.servers("2");
    let balancer = Balancer::start(&servers).await;
    let load = Load::start(
        &servers[0],
        &balancer,
        &[EditorKind::Session, EditorKind::Session, EditorKind::Http, EditorKind::Uploads],
    )
    .await;
    let owner = async |site: &Site, servers: &[Server]| loop {
        match site.holder("yard", servers) {
            Some(owner) => return owner,
            None => sleep(PAUSE).await,
        }
    };

    let killed = owner(&site, &servers).await;
    servers[killed].kill();
    load.keeps_editing("after the owner was killed", None).await;
    servers[killed].restart();

    let paused = owner(&site, &servers).await;
    send(&servers[paused], "STOP");
    balancer.mark(paused, false);
    load.keeps_editing("while the owner is paused", None).await;
    assert_ne!(owner(&site, &servers).await, paused);
    send(&servers[paused], "CONT");
    balancer.mark(paused, true);
    load.keeps_editing("after the old owner woke", None).await;

    for outage in [0, 3] {
        site.postgres.crash();
        sleep(Duration::from_secs(outage)).await;
        site.postgres.resume();
        load.keeps_editing("after PostgreSQL restarted", None).await;
    }

    let killed = owner(&site, &servers).await;
    if let Some(s3) = &mut site.s3 {
        s3.crash();
        let refusal =
            uploading(&servers[killed].owner().level("yard"), "during the outage").await.unwrap_err();
        assert!(refusal.code() == Some(Code::Unavailable) && refusal.to_string().contains("S3"), "{refusal}");
        servers[killed].kill();
        load.keeps_editing("without S3, and with a new owner", Some(EditorKind::Uploads)).await;
        s3.resume();
        load.keeps_editing("after S3 came back", None).await;
    }

    load.check(&servers[(killed + 1) % 3].owner()).await;
    site.run(&["check"]).text();
    assert!(servers.iter().all(|server| !server.log().contains(PASSWORD)));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rolling_restart_hands_levels_over_without_waiting_for_a_lease() {
    let site = Site::start();
    // Far longer than this test is ready to wait.
    let mut servers: [_; 3] = site.servers("600");
    let balancer = Balancer::start(&servers).await;
    let load = Load::start(&servers[0], &balancer, &[EditorKind::Session, EditorKind::Http]).await;
    for index in 0..3 {
        stop(&mut servers[index]).await;
        load.keeps_editing("with one server stopped", None).await;
        assert!(LEVELS.iter().all(|level| site.holder(level, &servers).is_some_and(|owner| owner != index)));
        servers[index].restart();
    }
    load.check(&servers[0].owner()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_owner_that_wakes_after_its_lease_neither_writes_nor_shows_its_old_level() {
    let site = Site::start();
    let [old, new] = site.servers("1");
    let (on_old, on_new) = (old.create("yard", &[]).await, new.owner().level("yard"));
    let session = on_old.open().await.unwrap();
    send(&old, "STOP");
    let unsent = session.edit(adding("into the pause")).unwrap();
    let edit = adding("meanwhile");
    assert_eq!(retry(|| on_new.edit(&edit)).await.revision, 2);

    let reading = tokio::spawn(async move { retry(|| on_old.level_at(None)).await.1 });
    sleep(PAUSE).await;
    send(&old, "CONT");

    assert!(reading.await.unwrap().get(id("meanwhile")).is_some());
    assert_eq!(unsent.saved().await.unwrap().revision, 3);
    assert_eq!(labels(&on_new).await, ["meanwhile", "into the pause"]);
    site.run(&["check"]).text();
}

#[tokio::test]
async fn a_server_without_its_database_fails_its_health_check_until_it_is_back() {
    let mut site = Site::start();
    let [server] = site.servers("1");
    let remote = server.create("yard", &[]).await;
    let health = async || reqwest::get(format!("{}/healthz", server.url)).await.unwrap().status();
    site.postgres.crash();
    eventually("it says so", async || health().await == 503).await;
    assert_eq!(remote.edit(&adding("lost")).await.unwrap_err().code(), Some(Code::Unavailable));
    site.postgres.resume();
    eventually("it recovers", async || health().await == 200).await;
    assert_eq!(remote.edit(&adding("kept")).await.unwrap().revision, 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn locks_outlive_a_failover_and_end_when_any_server_revokes_their_holder() {
    let site = Site::start();
    let mut servers: [_; 3] = site.servers("2");
    let near = servers[0].create("yard", &["crate", "lamp"]).await;
    near.edit(&adding("boat")).await.unwrap();
    let ana = servers[2].invite("ana", Role::Editor).await.level("yard");
    let locking = |node| LockRequest { objects: vec![id(node)], ..Default::default() };
    let session = retry(|| ana.open()).await;
    session.lock(locking("lamp")).await.unwrap();
    let locks = ana.lock(&locking("crate")).await.unwrap();
    assert_eq!(locks.len(), 2);

    servers[0].kill();
    let far = servers[1].owner().level("yard");
    assert_eq!(retry(|| far.locks()).await, locks);
    session.edit(adding("oar")).unwrap().saved().await.unwrap();
    let deleting = Edit::new("", ["crate", "lamp"].map(|node| Command::delete(id(node))));
    assert_eq!(retry(|| far.edit(&deleting)).await.held.len(), 2);

    let owner = site.holder("yard", &servers);
    let other = (1..3).find(|index| Some(*index) != owner).unwrap();
    servers[other].run(["tokens", "--revoke", "ana"]).text();
    eventually("her locks end", async || retry(|| far.locks()).await.is_empty()).await;
}

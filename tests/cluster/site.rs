//! Servers on one database, and a plain load balancer in front of them.

use std::sync::{Arc, Mutex};

use setdress_model::{BlobHash, Command, Edit, Kind, field};
use setdress_sdk::{Remote, api::LogQuery};
use setdress_store::{Store, Urls};
use tempfile::TempDir;
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;

use crate::{
    engines::{PASSWORD, Postgres, S3, signal},
    harness::{CommandOutput, RunToEnd, Server, id, image, setdress},
};

pub struct Site {
    pub postgres: Postgres,
    pub s3: Option<S3>,
    pub folder: TempDir,
    pub urls: Urls,
}

impl Site {
    /// With its blobs in a folder.
    pub fn start() -> Self {
        Self::with(None)
    }

    pub fn with_s3() -> Self {
        Self::with(S3::start())
    }

    fn with(s3: Option<S3>) -> Self {
        let (postgres, folder) = (Postgres::start(), TempDir::new().unwrap());
        let mut site = Self { postgres, s3, folder, urls: Urls::default() };
        site.urls = site.fresh_urls("main");
        site
    }

    /// A new database and a new place for blobs.
    pub fn fresh_urls(&self, name: &str) -> Urls {
        let in_folder = || format!("file://{}/{name}", self.folder.path().display());
        let blobs = self.s3.as_ref().map_or_else(in_folder, |s3| s3.url(name));
        Urls { database: Some(self.postgres.database(name)), blobs: Some(blobs) }
    }

    pub fn arguments(&self) -> [&str; 4] {
        ["--database", self.urls.database.as_ref().unwrap(), "--blobs", self.urls.blobs.as_ref().unwrap()]
    }

    pub fn serve(&self, arguments: &[&str]) -> Server {
        Server::start_with(&[&self.arguments(), arguments].concat())
    }

    /// Servers with no worker, and a lease of this many seconds.
    pub fn servers<const COUNT: usize>(&self, lease: &str) -> [Server; COUNT] {
        std::array::from_fn(|_| self.serve(&["--no-worker", "--lease", lease]))
    }

    /// Checks that a server does not start on these, and says why without the password.
    #[track_caller]
    pub fn assert_refuses(&self, database: &str, blobs: &str, cause: &str) {
        let mut serve = setdress(self.folder.path());
        serve.args(["serve", "--listen", "127.0.0.1:0", "--data", "data"]);
        let ran = serve.args(["--database", database, "--blobs", blobs]).run();
        ran.fails_with(cause);
        assert!(!ran.messages().contains(PASSWORD), "{cause}");
    }

    /// Runs a command on the database and the blobs.
    pub fn run(&self, arguments: &[&str]) -> CommandOutput {
        setdress(self.folder.path()).args(arguments).args(self.arguments()).run()
    }

    pub fn store(&self) -> Store {
        Store::open_with(self.folder.path(), &self.urls).unwrap()
    }

    /// Which of the servers holds a lease.
    pub fn holder(&self, name: &str, servers: &[Server]) -> Option<usize> {
        let address = self.store().holder(name).unwrap()?.address;
        servers.iter().position(|server| server.url.ends_with(&address))
    }
}

pub fn send(server: &Server, name: &str) {
    signal(&server.process.as_ref().unwrap().0, name);
}

/// As a service manager stops it.
pub async fn stop(server: &mut Server) {
    send(server, "TERM");
    let mut process = server.process.take().unwrap();
    let status = tokio::task::spawn_blocking(move || process.0.wait().unwrap()).await.unwrap();
    assert!(status.success() && !server.log().contains(PASSWORD), "{}", server.log());
}

/// An edit that adds a node, and has its name for a label.
pub fn adding(name: &str) -> Edit {
    Edit::new(name, [Command::add(Kind::Node).id(id(name)).set(field::NAME, name)])
}

/// Uploads the [`image`] of `name`, and gives the edit that adds it.
pub async fn uploading(remote: &Remote, name: &str) -> setdress_sdk::Result<Edit> {
    let hash = BlobHash::of(&image(name));
    remote.upload([(hash, image(name).into())], |_, _| {}).await?;
    Ok(Edit::new(name, [Command::add(Kind::Texture).id(id(name)).set(field::IMAGE, hash)]))
}

/// Bytes in which no part is like another.
pub fn noise(size: usize) -> Vec<u8> {
    let mut bytes = vec![0; size];
    fastrand::Rng::with_seed(size as u64).fill(&mut bytes);
    bytes
}

/// Of every revision but the first, oldest first.
pub async fn labels(remote: &Remote) -> Vec<String> {
    let (mut entries, mut query) = (Vec::new(), LogQuery::default());
    loop {
        let page = remote.log(&query).await.unwrap();
        entries.extend(page.entries);
        let Some(next) = page.next else { break };
        query.until = Some(next.to_string());
    }
    entries.into_iter().rev().skip(1).map(|entry| entry.label).collect()
}

/// Gives each new connection to the next server that accepts it.
pub struct Balancer {
    pub url: String,
    /// Each is cancelled while its server counts as down.
    up: Arc<Mutex<Vec<CancellationToken>>>,
}

impl Balancer {
    pub async fn start(servers: &[Server]) -> Self {
        let addresses: Vec<_> = servers.iter().map(|it| it.url.replace("http://", "")).collect();
        let up = Arc::new(Mutex::new(addresses.iter().map(|_| CancellationToken::new()).collect::<Vec<_>>()));
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let balancer = Self { url: format!("http://{}", listener.local_addr().unwrap()), up: up.clone() };
        tokio::spawn(async move {
            let mut turns = addresses.iter().enumerate().cycle();
            while let Ok((mut client, _)) = listener.accept().await {
                for (index, address) in turns.by_ref().take(addresses.len()) {
                    let up = up.lock().unwrap()[index].clone();
                    if let Some(Ok(mut server)) = up.run_until_cancelled(TcpStream::connect(address)).await {
                        tokio::spawn(up.run_until_cancelled_owned(async move {
                            drop((client.set_nodelay(true), server.set_nodelay(true)));
                            tokio::io::copy_bidirectional(&mut client, &mut server).await
                        }));
                        break;
                    }
                }
            }
        });
        balancer
    }

    /// As its health check would.
    pub fn mark(&self, server: usize, is_up: bool) {
        let token = &mut self.up.lock().unwrap()[server];
        if is_up { *token = CancellationToken::new() } else { token.cancel() }
    }
}

//! The servers, as processes that can be started again and measured.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use setdress_model::{Id, Kind, Level, Object, field, order};
use setdress_sdk::Client;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

#[derive(Clone, Copy, PartialEq)]
pub enum ServerKind {
    Setdress,
    Hocuspocus,
    YWebsocket,
}

/// Where a server listens, and what it wants to hear.
#[derive(Clone)]
pub struct Address {
    pub kind: ServerKind,
    pub port: u16,
    pub token: String,
}

pub struct Server {
    pub address: Address,
    process: Child,
    command: Command,
    folder: TempDir,
}

/// The folder with Node 22 and the other servers, which the first call installs.
fn peers() -> Result<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/sync/peers");
    if !folder.join("node_modules/node/bin/node").exists() {
        let installed =
            Command::new("npm").arg("ci").current_dir(&folder).status().context("npm is needed")?;
        ensure!(installed.success(), "npm ci failed in {}", folder.display());
    }
    Ok(folder)
}

fn launch(command: &mut Command, port: u16) -> Result<Child> {
    let mut process = command.spawn()?;
    while TcpStream::connect(("127.0.0.1", port)).is_err() {
        ensure!(process.try_wait()?.is_none(), "{command:?} ended");
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(process)
}

impl Server {
    pub fn start(kind: ServerKind, arguments: &[&str]) -> Result<Self> {
        // Not in the system's temporary folder, which may be in memory and make syncing free.
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let port = TcpListener::bind("127.0.0.1:0")?.local_addr()?.port();
        let node = |script| -> Result<Command> {
            let mut command = Command::new(peers()?.join("node_modules/node/bin/node"));
            command.arg(peers()?.join(script));
            command.envs([("HOST", "127.0.0.1"), ("PORT", &port.to_string()), ("YPERSISTENCE", "leveldb")]);
            Ok(command)
        };
        let mut command = match kind {
            ServerKind::Hocuspocus => node("hocuspocus.mjs")?,
            ServerKind::YWebsocket => node("node_modules/@y/websocket-server/src/server.js")?,
            ServerKind::Setdress => {
                let mut command = Command::new(env!("CARGO_BIN_EXE_setdress"));
                command.args(["serve", "--data", ".", "--listen", &format!("127.0.0.1:{port}")]);
                command.env("SETDRESS_LOG", "warn");
                command
            }
        };
        command.args(arguments).current_dir(&folder).stdout(Stdio::null());
        let process = launch(&mut command, port)?;
        let address = Address { kind, port, token: String::new() };
        let mut server = Self { address, process, command, folder };
        if kind == ServerKind::Setdress {
            // It listens a moment before it has written its files.
            while !server.folder.path().join("server.url").exists() {
                std::thread::sleep(Duration::from_millis(10));
            }
            fs::read_to_string(server.folder.path().join("owner.token"))?
                .trim()
                .clone_into(&mut server.address.token);
        }
        Ok(server)
    }

    pub fn terminate(&self) -> Result<()> {
        Ok(Command::new("kill").arg(self.process.id().to_string()).status().map(drop)?)
    }

    /// Stops it as a service manager would, and starts it on the same data.
    pub fn restart(&mut self) -> Result<()> {
        self.terminate()?;
        self.process.wait()?;
        self.process = launch(&mut self.command, self.address.port)?;
        Ok(())
    }

    pub fn client(&self) -> Result<Client> {
        Ok(Client::new(&format!("127.0.0.1:{}", self.address.port), &self.address.token)?)
    }

    pub async fn metric(&self, name: &str) -> Result<u64> {
        let Address { port, token, .. } = &self.address;
        let mut stream = tokio::net::TcpStream::connect(("127.0.0.1", *port)).await?;
        let mut text = format!("GET /metrics HTTP/1.0\r\nAuthorization: Bearer {token}\r\n\r\n");
        stream.write_all(std::mem::take(&mut text).as_bytes()).await?;
        stream.read_to_string(&mut text).await?;
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        Ok(value.with_context(|| format!("there is no metric {name}"))?.parse()?)
    }

    /// The user and system time of all its threads.
    pub fn cpu(&self) -> Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.process.id()))?;
        let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2);
        Ok(Duration::from_millis(10 * fields.map(str::parse::<u64>).sum::<Result<u64, _>>()?))
    }

    /// In megabytes: `VmRSS` for now, or `VmHWM` for the most so far.
    pub fn memory(&self, name: &str) -> Result<f64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let line = status.lines().find(|line| line.starts_with(name)).context("no such figure")?;
        Ok(line.split_whitespace().nth(1).unwrap_or_default().parse::<f64>()? * 1024.0 / 1e6)
    }

    /// Waits until it has done what it had put off, such as saving.
    pub async fn settle(&self, quiet: Duration) -> Result<()> {
        let started = Instant::now();
        loop {
            let before = self.cpu()?;
            tokio::time::sleep(quiet).await;
            if self.cpu()? - before <= quiet / 20 {
                return Ok(());
            }
            ensure!(started.elapsed() < Duration::from_secs(300), "the server never came to rest");
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop((self.process.kill(), self.process.wait()));
    }
}

pub fn prop(index: usize) -> Id {
    Id::LEVEL.derive(index.to_le_bytes())
}

/// Named, placed props in groups of a hundred.
pub fn level(objects: usize) -> Level {
    let mut random = fastrand::Rng::with_seed(1);
    let node = |index: usize| {
        let (sine, cosine) = (random.f32() * 3.0).sin_cos();
        let mut fields = vec![
            (field::NAME, format!("Prop {index}").into()),
            (field::ORDER, order::nth(index).into()),
            (field::TRANSLATION, [random.f32() * 200.0, random.f32(), random.f32() * 200.0].into()),
            (field::ROTATION, [0.0, sine, 0.0, cosine].into()),
            (field::SCALE, [0.5 + random.f32(); 3].into()),
        ];
        if !index.is_multiple_of(100) {
            fields.push((field::PARENT, prop(index - index % 100).into()));
        }
        (prop(index), Object::new(Kind::Node, fields).expect("a prop fits the schema"))
    };
    (0..objects).map(node).collect()
}

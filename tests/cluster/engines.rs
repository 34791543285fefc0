//! PostgreSQL and SeaweedFS on loopback, each in a temporary folder and gone when it is dropped.

use std::{
    fs::{self, File},
    io::{Read, Write},
    net::{TcpListener, TcpStream},
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command},
    sync::{
        LazyLock,
        atomic::{AtomicU32, Ordering},
    },
    time::{Duration, Instant},
};

use tempfile::TempDir;

/// It must never show in a log or a message.
pub const PASSWORD: &str = "correct-horse-battery";
const STARTING: Duration = Duration::from_secs(120);

/// One below those that the system hands out, so that it is still free after a restart.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| fastrand::u32(..12_000).into());
    let mut ports =
        std::iter::repeat_with(|| 20_000 + (NEXT.fetch_add(1, Ordering::Relaxed) % 12_000) as u16);
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

pub fn signal(process: &Child, signal: &str) {
    assert!(Command::new("kill").args(["-s", signal, &process.id().to_string()]).status().unwrap().success());
    // On a busy machine its threads run on for a while after `kill` has returned.
    while signal == "STOP" && is_running(process) {
        std::thread::yield_now();
    }
}

fn is_running(process: &Child) -> bool {
    let threads = std::fs::read_dir(format!("/proc/{}/task", process.id())).into_iter().flatten().flatten();
    let mut states = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("status")).ok());
    states.any(|status| ["State:\tR", "State:\tS", "State:\tD"].iter().any(|it| status.contains(it)))
}

fn find(program: &str, also: impl IntoIterator<Item = PathBuf>) -> Option<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path)
        .chain(also)
        .map(|folder| folder.join(program))
        .find_map(|it| it.canonicalize().ok())
}

fn launch(mut command: Command, folder: &Path, is_ready: impl Fn() -> bool) -> Child {
    let log = File::options().create(true).append(true).open(folder.join("log")).unwrap();
    let mut process = command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
    let started = Instant::now();
    while !is_ready() {
        if process.try_wait().unwrap().is_some() || started.elapsed() > STARTING {
            drop((process.kill(), process.wait()));
            panic!("{command:?} did not start: {}", fs::read_to_string(folder.join("log")).unwrap());
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    process
}

pub struct Postgres {
    pub port: u16,
    programs: PathBuf,
    /// The user and group to run as, since it refuses to run as root.
    account: Option<(u32, u32)>,
    process: Option<Child>,
    folder: TempDir,
}

impl Postgres {
    pub fn start() -> Self {
        let mut postgres = Self::without_data();
        postgres.write("password", PASSWORD);
        let options = "-D data -U setdress --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync";
        postgres.run("initdb", &options.split(' ').collect::<Vec<_>>());
        postgres.resume();
        postgres
    }

    /// A standby that follows this one, under the name `walreceiver`.
    pub fn standby(&self) -> Self {
        let mut standby = Self::without_data();
        let options = format!("-D data -p {} --write-recovery-conf --checkpoint fast --no-sync", self.port);
        standby.run("pg_basebackup", &options.split(' ').collect::<Vec<_>>());
        standby.resume();
        standby
    }

    fn without_data() -> Self {
        let versions = fs::read_dir("/usr/lib/postgresql").into_iter().flatten();
        let initdb = find("initdb", versions.map(|it| it.unwrap().path().join("bin")));
        let programs =
            initdb.expect("PostgreSQL is installed: run scripts/setup test").parent().unwrap().to_owned();
        let folder = TempDir::new().unwrap();
        let number = |flag| {
            let output = Command::new("id").args([flag, "postgres"]).output().unwrap();
            String::from_utf8(output.stdout).unwrap().trim().parse().expect("there is a user postgres")
        };
        let account = (folder.path().metadata().unwrap().uid() == 0).then(|| (number("-u"), number("-g")));
        account.inspect(|(user, group)| chown(&folder, Some(*user), Some(*group)).unwrap());
        Self { port: free_port(), programs, account, process: None, folder }
    }

    /// Writes a file in its folder that only it can read.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
        self.account.inspect(|(user, group)| chown(&path, Some(*user), Some(*group)).unwrap());
    }

    /// Runs each statement on the database `main`.
    pub fn execute(&self, statements: &[&str]) {
        statements.iter().for_each(|statement| self.run("psql", &["main", "-c", statement]));
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.programs.join(program));
        command.current_dir(&self.folder).env_clear().env("LC_ALL", "C").env("PGPORT", self.port.to_string());
        command.env("PGHOST", "127.0.0.1").env("PGUSER", "setdress").env("PGPASSWORD", PASSWORD);
        self.account.map(|(user, group)| command.uid(user).gid(group));
        command
    }

    pub fn run(&self, program: &str, arguments: &[&str]) {
        let output = self.command(program).args(arguments).output().unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    }

    /// The dump is piped in, since its user may not be able to read the checkout.
    pub fn restore(&self, database: &str, dump: &Path) {
        let mut restore = self.command("pg_restore");
        assert!(restore.args(["-d", database]).stdin(File::open(dump).unwrap()).status().unwrap().success());
    }

    /// The URL of a new database.
    pub fn database(&self, name: &str) -> String {
        self.run("createdb", &[name]);
        format!("postgres://setdress:{PASSWORD}@127.0.0.1:{}/{name}", self.port)
    }

    /// With no checkpoint and no goodbye, so that it starts again by recovering from its log.
    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take() {
            signal(&process, "QUIT");
            process.wait().unwrap();
        }
    }

    pub fn resume(&mut self) {
        let mut command = self.command("postgres");
        command.args(["-D", "data", "-h", "127.0.0.1", "-k", ""]);
        let is_ready = || {
            self.command("pg_isready").args(["-q", "-d", "postgres"]).status().is_ok_and(|it| it.success())
        };
        self.process = Some(launch(command, self.folder.path(), is_ready));
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.crash();
    }
}

/// An S3 server with one bucket.
pub struct S3 {
    program: PathBuf,
    /// For HTTP and for gRPC, of each of [`Self::PARTS`].
    ports: [[u16; 2]; 4],
    process: Option<Child>,
    folder: TempDir,
}

impl S3 {
    const PARTS: [&str; 4] = ["master", "volume", "filer", "s3"];

    /// `None`, said aloud, where SeaweedFS is not installed.
    #[expect(clippy::explicit_write, reason = "the test runner hides what a passing test prints")]
    pub fn start() -> Option<Self> {
        let Some(program) = find("weed", [Path::new(env!("CARGO_MANIFEST_DIR")).join("target/tools/s3/bin")])
        else {
            writeln!(std::io::stderr(), "Skipped S3 for a folder: SeaweedFS is not installed").unwrap();
            return None;
        };
        let folder = TempDir::new().unwrap();
        let credentials = serde_json::json!([{ "accessKey": "setdress", "secretKey": PASSWORD }]);
        let identity =
            serde_json::json!({ "name": "setdress", "credentials": credentials, "actions": ["Admin"] });
        fs::write(folder.path().join("s3.json"), serde_json::json!({ "identities": [identity] }).to_string())
            .unwrap();
        let ports = Self::PARTS.map(|_| [free_port(), free_port()]);
        let mut s3 = Self { program, ports, process: None, folder };
        s3.resume();
        Some(s3)
    }

    pub fn port(&self) -> u16 {
        self.ports[3][0]
    }

    /// It has its own endpoint and keys, so nothing else is ever asked for either.
    pub fn url(&self, prefix: &str) -> String {
        let endpoint = format!("aws_endpoint_url_s3=http://127.0.0.1:{}", self.port());
        format!(
            "s3://levels/{prefix}?{endpoint}&region=us-east-1&access_key_id=setdress&secret_access_key={PASSWORD}"
        )
    }

    /// Replaces an object, as another program with the bucket's keys might.
    pub fn overwrite(&self, name: &str, bytes: &[u8]) {
        assert!(self.write_file(name, bytes).unwrap());
    }

    fn write_file(&self, name: &str, bytes: &[u8]) -> std::io::Result<bool> {
        let (mut filer, mut answer) = (TcpStream::connect(("127.0.0.1", self.ports[2][0]))?, String::new());
        let head = format!("PUT /buckets/levels/{name} HTTP/1.0\r\nContent-Length: {}\r\n\r\n", bytes.len());
        filer.write_all(&[head.as_bytes(), bytes].concat())?;
        filer.read_to_string(&mut answer).map(|_| answer.contains(" 201 "))
    }

    pub fn crash(&mut self) {
        if let Some(mut process) = self.process.take() {
            drop((process.kill(), process.wait()));
        }
    }

    pub fn resume(&mut self) {
        let mut command = Command::new(&self.program);
        let options = "server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 -master.peers=none -master.telemetry=false \
                       -master.volumeSizeLimitMB=64 -volume.max=32 -s3 -s3.config=s3.json -s3.port.iceberg=0 \
                       -filer.localSocket=filer.sock -s3.localSocket=s3.sock";
        command.args(options.split_whitespace()).current_dir(&self.folder);
        command.env_clear().env("HOME", self.folder.path());
        for (part, [http, grpc]) in Self::PARTS.iter().zip(self.ports) {
            command.args([format!("-{part}.port={http}"), format!("-{part}.port.grpc={grpc}")]);
        }
        // A file in its folder makes the bucket, and shows that there is somewhere to write.
        let is_ready = || {
            TcpStream::connect(("127.0.0.1", self.port())).is_ok()
                && self.write_file("ready", b"ok").is_ok_and(|it| it)
        };
        self.process = Some(launch(command, self.folder.path(), is_ready));
    }
}

impl Drop for S3 {
    fn drop(&mut self) {
        self.crash();
    }
}

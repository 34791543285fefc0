//! Starts a real server for one test, and runs commands against it.

use std::{
    ffi::OsStr,
    fs::{self, File},
    io::Write,
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    time::{Duration, Instant},
};

use setdress_model::{BlobHash, Edit, Field, Id, Kind, Level, Object, Value, field, order};
use setdress_sdk::{
    Client, Remote,
    api::{Answer, Grant, Role},
};
use tempfile::TempDir;

/// Long enough for a loaded machine. No test passes or fails by how long it takes.
pub const TIMEOUT: Duration = Duration::from_secs(120);

/// The `setdress` command, with `home` for all that it would keep in the user's folders.
pub fn setdress(home: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_setdress"));
    for name in [
        "SETDRESS_URL",
        "SETDRESS_TOKEN",
        "SETDRESS_DATA",
        "SETDRESS_DATABASE",
        "SETDRESS_BLOBS",
        "XDG_DATA_HOME",
        "XDG_CONFIG_HOME",
        "XDG_CACHE_HOME",
    ] {
        command.env_remove(name);
    }
    command.env("HOME", home).env("TZ", "UTC").current_dir(home).stdin(Stdio::null());
    command
}

/// How a command ended.
pub struct CommandOutput(pub Output);

impl CommandOutput {
    pub fn of(command: &mut Command, input: &str) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // A command that fails early does not read its input.
        drop(child.stdin.take().unwrap().write_all(input.as_bytes()));
        Self(child.wait_with_output().unwrap())
    }

    /// What it printed. It must have succeeded.
    #[track_caller]
    pub fn text(&self) -> String {
        assert!(self.0.status.success(), "the command failed: {}", self.messages());
        String::from_utf8(self.0.stdout.clone()).unwrap()
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.text()).unwrap()
    }

    /// What it said on standard error.
    pub fn messages(&self) -> String {
        String::from_utf8_lossy(&self.0.stderr).into_owned()
    }

    /// The answer to an edit of which nothing landed. It must have failed for that.
    #[track_caller]
    pub fn wholly_held(&self) -> serde_json::Value {
        self.fails_with("nothing has landed");
        serde_json::from_slice(&self.0.stdout).unwrap()
    }

    /// Checks that it failed with no result, and with a message that has `cause` in it.
    #[track_caller]
    pub fn fails_with(&self, cause: &str) {
        let message = self.messages();
        let printed = String::from_utf8_lossy(&self.0.stdout);
        assert!(!self.0.status.success(), "the command succeeded: {printed}");
        assert!(message.contains(cause) && !message.contains("panicked"), "expected {cause:?} in: {message}");
    }
}

pub trait RunToEnd {
    /// Runs the command with no input.
    fn run(&mut self) -> CommandOutput;
}

impl RunToEnd for Command {
    fn run(&mut self) -> CommandOutput {
        CommandOutput::of(self, "")
    }
}

/// A process that ends with its test.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended by itself.
        drop((self.0.kill(), self.0.wait()));
    }
}

/// `setdress serve` on a free loopback port, with a data folder of its own.
pub struct Server {
    pub home: TempDir,
    pub url: String,
    /// The owner's.
    pub token: String,
    pub process: Option<Process>,
    arguments: Vec<String>,
}

impl Server {
    /// With no worker.
    pub fn start() -> Self {
        Self::start_with(&["--no-worker"])
    }

    /// One that has a level, made as [`Self::create`] does.
    pub async fn with_level(name: &str, nodes: &[&str]) -> (Self, Remote) {
        let server = Self::start();
        let remote = server.create(name, nodes).await;
        (server, remote)
    }

    pub fn start_with(arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(|it| (*it).to_owned()).collect();
        let (home, url, token) = (TempDir::new().unwrap(), String::new(), String::new());
        let mut server = Self { home, url, token, process: None, arguments };
        server.restart();
        server
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// Writes a file in its home, with any folders above it.
    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    /// All that the server has logged.
    pub fn log(&self) -> String {
        fs::read_to_string(self.path("server.log")).unwrap()
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        self.process = None;
    }

    /// Kills it, and takes its data folder away.
    pub fn lose_data(&mut self) {
        self.kill();
        fs::remove_dir_all(self.path("data")).unwrap();
    }

    /// Starts it again on a backup, with that one's tokens.
    pub fn restore(&mut self, backup: &str) {
        self.lose_data();
        self.run(["restore", backup, "--keep-tokens"]).text();
        self.restart();
    }

    /// Kills the server if it runs, and starts it on the same port and data.
    pub fn restart(&mut self) {
        self.restart_by(|serve| serve);
    }

    /// The same, with the command changed.
    pub fn restart_by(&mut self, prepare: impl Fn(&mut Command) -> &mut Command) {
        self.kill();
        let (announced, started) = (self.path("data/server.url"), Instant::now());
        drop(fs::remove_file(&announced));
        self.url = loop {
            if let Ok(url) = fs::read_to_string(&announced) {
                break url.trim().to_owned();
            }
            // Another test's outgoing connection can hold the old port for a moment.
            if self.process.as_mut().is_none_or(|it| it.0.try_wait().unwrap().is_some()) {
                let may_start = self.process.is_none() || self.log().ends_with("--listen\n");
                assert!(may_start, "the server ended: {}", self.log());
                let address = self.url.split_once("://").map_or("127.0.0.1:0", |it| it.1);
                let mut serve = setdress(self.home.path());
                serve.args(["serve", "--data", "data", "--listen", address]).args(&self.arguments);
                let log = File::options().create(true).append(true).open(self.path("server.log")).unwrap();
                self.process = Some(Process(prepare(&mut serve).stderr(log).spawn().unwrap()));
            }
            assert!(started.elapsed() < TIMEOUT, "the server did not start: {}", self.log());
            std::thread::sleep(Duration::from_millis(5));
        };
        if let Ok(token) = fs::read_to_string(self.path("data/owner.token")) {
            self.token = token.trim().to_owned();
        }
    }

    pub fn owner(&self) -> Client {
        self.client(&self.token)
    }

    pub fn client(&self, token: &str) -> Client {
        Client::new(&self.url, token).unwrap()
    }

    pub async fn grant(&self, grant: Grant) -> Client {
        self.client(&self.owner().invite(&grant).await.unwrap().token)
    }

    pub async fn invite(&self, name: &str, role: Role) -> Client {
        self.grant(Grant::new(name, role)).await
    }

    /// Makes a level of root nodes with these names. Each has the [`id`] of its name.
    pub async fn create(&self, name: &str, nodes: &[&str]) -> Remote {
        let remote = self.owner().level(name);
        remote.create("Start", &level_of(nodes)).await.unwrap();
        remote
    }

    /// A command against this server, on its own machine.
    pub fn command(&self, token: &str) -> Command {
        let mut command = setdress(self.home.path());
        command
            .env("SETDRESS_URL", &self.url)
            .env("SETDRESS_TOKEN", token)
            .env("SETDRESS_DATA", self.path("data"));
        command
    }

    /// Starts a command of the owner's that goes on until it is dropped.
    pub fn spawn(&self, line: &str) -> Process {
        let mut command = self.command(&self.token);
        Process(command.args(line.split(' ')).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    /// Runs a command as the owner.
    pub fn run(&self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> CommandOutput {
        self.run_as(&self.owner(), arguments)
    }

    /// The same for a command line, in which a tilde stands for a space within an argument.
    pub fn run_line(&self, line: &str) -> CommandOutput {
        self.run_line_as(&self.owner(), line)
    }

    /// Runs command lines, which must all succeed.
    #[track_caller]
    pub fn run_all<const COUNT: usize>(&self, lines: [&str; COUNT]) {
        for line in lines {
            self.run_line(line).text();
        }
    }

    /// The result of a command line, as JSON.
    #[track_caller]
    pub fn json(&self, line: &str) -> serde_json::Value {
        self.run_line(&format!("{line} --json")).json()
    }

    pub fn run_line_as(&self, client: &Client, line: &str) -> CommandOutput {
        self.run_as(client, line.split(' ').map(|argument| argument.replace('~', " ")))
    }

    pub fn run_as(&self, client: &Client, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> CommandOutput {
        self.command(client.token()).args(arguments).run()
    }

    /// Checks each command in a fixture's `expected.json` against what it printed then. It may print more members now.
    pub fn assert_shows(&self, expected: &Path) {
        let expected: serde_json::Map<_, _> = serde_json::from_slice(&fs::read(expected).unwrap()).unwrap();
        for (line, printed) in expected {
            let mut now = self.run(line.split(' ').chain(["--json"])).json();
            drop_added_members(&mut now, &printed);
            assert_eq!(now, printed, "{line}");
        }
    }
}

/// Takes out of a list's entries the members that they did not have in `earlier`. Values are left whole.
fn drop_added_members(list: &mut serde_json::Value, earlier: &serde_json::Value) {
    let entries = list.as_array_mut().into_iter().flatten();
    for (entry, earlier) in entries.zip(earlier.as_array().into_iter().flatten()) {
        if let Some(members) = entry.as_object_mut() {
            members.retain(|name, _| earlier.get(name).is_some());
        }
    }
}

/// One member of each entry of a list.
pub fn column(list: &serde_json::Value, key: &str) -> serde_json::Value {
    list.as_array().unwrap().iter().map(|entry| entry[key].clone()).collect()
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

pub fn copy_folder(from: &Path, to: &Path) {
    Command::new("cp").arg("-R").args([from, to]).run().text();
}

/// Every file in a folder, however deep.
pub fn files_below(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.to_owned()] };
    entries.flat_map(|entry| files_below(&entry.unwrap().path())).collect()
}

/// Writes `cert.pem`, a certificate for loopback, and its `key.pem`.
pub fn make_certificate(folder: &Path) {
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem \
        -days 2 -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    Command::new("openssl").args(request.split_whitespace()).current_dir(folder).run().text();
}

pub fn limited_to(levels: &[&str], name: &str, role: Role) -> Grant {
    Grant { levels: Some(levels.iter().map(|it| (*it).to_owned()).collect()), ..Grant::new(name, role) }
}

/// The level as it is now.
pub async fn current(remote: &Remote) -> Level {
    remote.level_at(None).await.unwrap().1
}

/// Makes an edit with no label.
pub async fn apply(remote: &Remote, commands: impl IntoIterator<Item = setdress_model::Command>) -> Answer {
    remote.edit(&Edit::new("", commands)).await.unwrap()
}

/// A whole PNG, which is another for each name.
pub fn image(name: &str) -> Vec<u8> {
    [&setdress_blob::placeholder::image(), name.as_bytes()].concat()
}

pub async fn upload(remote: &Remote, bytes: Vec<u8>) -> BlobHash {
    let hash = BlobHash::of(&bytes);
    remote.upload([(hash, bytes.into())], |_, _| {}).await.unwrap();
    hash
}

/// The id that tests give the object of this name.
pub fn id(name: &str) -> Id {
    Id::LEVEL.derive(name)
}

pub fn object(name: &str, kind: Kind, fields: impl IntoIterator<Item = (Field, Value)>) -> (Id, Object) {
    (id(name), Object::new(kind, fields).unwrap().with(field::NAME, name))
}

pub fn level_of(nodes: &[&str]) -> Level {
    let node =
        |(index, name): (usize, &&str)| object(name, Kind::Node, [(field::ORDER, order::nth(index).into())]);
    nodes.iter().enumerate().map(node).collect()
}

/// Polls until `holds` is true, and fails the test after [`TIMEOUT`].
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(started.elapsed() < TIMEOUT, "timed out waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

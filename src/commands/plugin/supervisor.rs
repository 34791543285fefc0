//! The process between the server and one run of a plugin's program.
//!
//! It reads one line, and hands it to the program. Once the program has ended, or the server has closed
//! this one's standard input or died, it ends every process that the program has started.

use std::{
    ffi::OsString,
    io::{self, BufRead, Write},
    path::PathBuf,
    process::{self, Child, Command, Stdio},
    sync::mpsc,
    thread,
};

use anyhow::{Context, Result, anyhow, ensure};
use setdress_sync::Config;

use super::confinement::confine;

/// The command that a server with this configuration starts its plugins through.
pub fn supervisor(config: &Config) -> Result<Vec<OsString>> {
    // That name holds even after an upgrade has replaced the file.
    let this = if cfg!(target_os = "linux") { "/proc/self/exe".into() } else { std::env::current_exe()? };
    let own =
        [dirs::config_dir(), dirs::data_local_dir()].into_iter().flatten().map(|it| it.join("setdress"));
    let blobs = config.urls.blobs.as_deref().and_then(|url| url::Url::parse(url).ok()?.to_file_path().ok());
    let key = config.tls.as_ref().map(|(_, key)| key.clone());
    let mut command = vec![this.into_os_string(), "plugin".into(), "supervise".into()];
    for path in own.chain(crate::files::cook_cache()).chain(blobs).chain(key).chain([config.data.clone()]) {
        command.extend(["--hide".into(), std::path::absolute(path)?.into()]);
    }
    Ok(command)
}

#[derive(clap::Args)]
pub struct Supervise {
    /// What the program may not read
    #[arg(long)]
    hide: Vec<PathBuf>,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Supervise {
    pub fn run(self) -> Result<()> {
        let Err(error) = self.supervise() else { return Ok(()) };
        // The server takes the last line for the cause. With the server gone there is nobody to tell.
        drop(writeln!(io::stderr(), "\n{error:#}"));
        process::exit(1)
    }

    fn supervise(self) -> Result<()> {
        let mut invocation = Vec::new();
        io::stdin().lock().read_until(b'\n', &mut invocation)?;
        let home = tempfile::Builder::new().prefix("setdress-plugin-").tempdir()?;
        adopt_orphans()?;
        // Confinement is of one thread and what it starts, so the program cannot signal this process.
        let started = thread::scope(|scope| scope.spawn(|| self.start(home.path())).join());
        let mut child = started.map_err(|_| anyhow!("it could not be started"))??;

        let (id, input, (ended, end)) = (child.id(), child.stdin.take(), mpsc::channel());
        // A program need not read its input, and nobody hears of an end but the first.
        thread::spawn(move || input.map(|mut input| input.write_all(&invocation)));
        let abandoned = ended.clone();
        thread::spawn(move || abandoned.send(io::copy(&mut io::stdin(), &mut io::sink()).map(|_| None)));
        thread::spawn(move || ended.send(child.wait().map(Some)));
        let status = end.recv();
        end_all(id);
        let status = status??.context("the server ended it")?;
        ensure!(status.success(), "it ended with {status}");
        Ok(())
    }

    fn start(&self, home: &std::path::Path) -> Result<Child> {
        confine(&self.hide, home).context("it could not be confined")?;
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).stdin(Stdio::piped());
        command.envs(["HOME", "TMPDIR", "TEMP", "TMP"].map(|name| (name, home)));
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        command.spawn().with_context(|| format!("{:?} could not be started", self.command[0]))
    }
}

/// Makes this the parent of any process below it that loses its own, as a daemon does.
fn adopt_orphans() -> io::Result<()> {
    // SAFETY: it takes no pointer.
    #[cfg(target_os = "linux")]
    if unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1_usize, 0_usize, 0_usize, 0_usize) } != 0 {
        return Err(io::Error::last_os_error());
    }
    Ok(())
}

/// Kills the program's group, and then the children of this process until there are none.
#[cfg(unix)]
fn end_all(program: u32) {
    // SAFETY: neither call is given a pointer to anything.
    let kill = |id: i32| unsafe { libc::kill(id, libc::SIGKILL) };
    let reap = || unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG) };
    kill(-(program as i32));
    loop {
        match reap() {
            -1 => return,
            0 => {
                children().for_each(|child| _ = kill(child));
                thread::sleep(std::time::Duration::from_millis(1));
            }
            _ => {}
        }
    }
}

/// Without `/proc` there are none to be found, and none has been adopted either.
#[cfg(unix)]
fn children() -> impl Iterator<Item = i32> {
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        // The parent comes second after the name, which is in brackets and may hold anything.
        let status = std::fs::read(entry.path().join("stat")).ok()?;
        let parent = String::from_utf8_lossy(&status).rsplit_once(')')?.1.split_whitespace().nth(1)?.parse();
        (parent == Ok(process::id())).then_some(id)
    })
}

#[cfg(windows)]
fn end_all(program: u32) {
    // It fails if the program has ended already.
    drop(Command::new("taskkill").args(["/F", "/T", "/PID", &program.to_string()]).output());
}

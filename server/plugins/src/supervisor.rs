//! The process between the server and one run of a plugin's program.
//!
//! It reads one line, and hands it to the program. Once the program has ended, or the server has closed
//! this one's standard input or died, it ends every process that the program has started.

use std::{
    error::Error,
    ffi::OsString,
    io::{self, BufRead, Write},
    path::Path,
    process::{self, Child, Command, Stdio},
    sync::mpsc,
    thread,
};

use crate::confinement::{Confinement, confine};

/// Runs `command` to its end. A failure ends this process.
pub fn supervise(command: &[OsString], confinement: &Confinement) {
    if let Err(error) = run(command, confinement) {
        // The server takes the last line for the cause. With the server gone there is nobody to tell.
        drop(writeln!(io::stderr(), "\n{error}"));
        process::exit(1)
    }
}

fn run(command: &[OsString], confinement: &Confinement) -> Result<(), Box<dyn Error>> {
    let mut invocation = Vec::new();
    io::stdin().lock().read_until(b'\n', &mut invocation)?;
    let home = tempfile::Builder::new().prefix("setdress-plugin-").tempdir()?;
    adopt_orphans()?;
    // Confinement is of one thread and what it starts, so the program cannot signal this process.
    let started = thread::scope(|scope| scope.spawn(|| start(command, confinement, home.path())).join());
    let mut child = started.map_err(|_| "it could not be started")??;

    let (id, input) = (child.id(), child.stdin.take());
    let (ended, end) = mpsc::channel();
    // A program need not read its input, and nobody hears of an end but the first.
    thread::spawn(move || input.map(|mut input| input.write_all(&invocation)));
    let abandoned = ended.clone();
    thread::spawn(move || abandoned.send(io::copy(&mut io::stdin(), &mut io::sink()).map(|_| None)));
    thread::spawn(move || ended.send(child.wait().map(Some)));
    let status = end.recv();
    end_all(id);
    match status?? {
        Some(status) if status.success() => Ok(()),
        Some(status) => Err(format!("it ended with {status}").into()),
        None => Err("the server ended it".into()),
    }
}

fn start(words: &[OsString], confinement: &Confinement, home: &Path) -> Result<Child, String> {
    confine(confinement, home).map_err(|error| format!("it could not be confined: {error}"))?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).stdin(Stdio::piped());
    command.envs(["HOME", "TMPDIR", "TEMP", "TMP"].map(|name| (name, home)));
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    limit_memory(&mut command, confinement.memory);
    command.spawn().map_err(|error| format!("{:?} could not be started: {error}", words[0]))
}

/// Limits the memory of each process that the command starts.
pub fn limit_memory(command: &mut Command, bytes: u64) {
    // Our allocator would otherwise ask for a gibibyte at a time, which counts although it is never used.
    command.env("MIMALLOC_ARENA_RESERVE", "32MiB");
    #[cfg(unix)]
    {
        let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
        // SAFETY: `setrlimit` may be called between fork and exec, and the pointer is to the closure's own value.
        unsafe {
            std::os::unix::process::CommandExt::pre_exec(command, move || {
                // It fails only where the limit is lower already.
                libc::setrlimit(libc::RLIMIT_DATA, &raw const limit);
                Ok(())
            });
        }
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

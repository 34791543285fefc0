//! One run of a plugin's program.
//!
//! The server starts a supervisor, which starts the program. When the supervisor's standard input
//! closes, however that comes about, it ends the program and all that it has started.

use std::{io, process::Stdio, sync::Arc, time::Duration};

use setdress_model::from_json;
use setdress_protocol::api::{
    Invocation, MANIFEST_FILE, MAX_MESSAGE_BYTES, PLUGIN_FORMAT, Plugin, Problem, ProgramOutput,
    check_value_count, problem,
};
use setdress_store::blocking;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{Draft, Host};

/// How much of the end of its standard error a failure shows.
const TAIL_BYTES: usize = 2000;
/// How often a run makes sure that no other server has removed its plugin.
const RECHECK: Duration = Duration::from_millis(200);
/// How long a supervisor gets to clear up before the answer goes out without it.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);
/// All that a program gets of the server's environment. Its own temporary folder is made in the server's.
const INHERITED: [&str; 7] = ["PATH", "LANG", "LC_ALL", "TZ", "SYSTEMROOT", "TMPDIR", "TEMP"];

/// A run's token, which holds until this is dropped.
struct RunToken<'a, H: Host> {
    host: &'a H,
    key: usize,
    token: String,
    revoked: CancellationToken,
}

impl<'a, H: Host> RunToken<'a, H> {
    fn new(host: &'a H, plugin: &Plugin, draft: Arc<Draft>) -> Self {
        let (token, revoked) = host.add_token(&plugin.manifest.name, draft);
        let key = host.plugins().running.lock().insert((plugin.clone(), revoked.clone()));
        Self { host, key, token, revoked }
    }

    /// What a program has printed, fit to be shown.
    fn redact(&self, bytes: &[u8]) -> String {
        String::from_utf8_lossy(bytes).replace(&self.token, "[token]")
    }
}

impl<H: Host> Drop for RunToken<'_, H> {
    fn drop(&mut self) {
        self.host.remove_token(&self.token);
        self.host.plugins().running.lock().remove(self.key);
    }
}

pub(crate) fn failure(plugin: &Plugin, cause: impl std::fmt::Display) -> Problem {
    problem!(Failed, "the plugin {} failed: {cause}", plugin.manifest.name)
}

/// What every program is told, whatever it is run for.
pub(crate) fn invocation(host: &impl Host, revision: u64) -> Invocation {
    let (level, caller) = (host.level().to_owned(), host.caller().grant.name.clone());
    Invocation { format: PLUGIN_FORMAT, level, revision, caller, ..Invocation::default() }
}

/// Runs a program to its end. If this is dropped, the program is ended.
pub(crate) async fn run(
    host: &impl Host,
    plugin: &Plugin,
    invocation: &Invocation,
    draft: Arc<Draft>,
) -> Result<ProgramOutput, Problem> {
    let token = RunToken::new(host, plugin, draft);
    // It may have gone while this waited for its turn.
    require_installed(host, plugin).await?;
    let mut child = start(host, plugin, &token.token).await?;
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let seconds = plugin.manifest.timeout;
    let ending = tokio::select! {
        ended = exchange(&mut child, invocation, &mut stdout, &mut stderr) => ended.map_err(|it| it.to_string()),
        () = sleep(Duration::from_secs_f64(seconds)) => Err(format!("it ran past its limit of {seconds} s")),
        problem = interruption(host, plugin, &token.revoked) => return Err(problem),
    };
    // Its standard input has closed by now.
    if timeout(CLEANUP_TIMEOUT, child.wait()).await.is_err() {
        tracing::warn!(plugin = plugin.manifest.name, "a plugin's processes have yet to end");
    }

    let stderr = token.redact(&stderr);
    let (cause, stderr) = match ending {
        Ok(true) => match read_output(&token.redact(&stdout)) {
            Ok(output) => return require_installed(host, plugin).await.map(|()| output),
            Err(cause) => (cause, &*stderr),
        },
        // The supervisor's last line says how the program ended.
        Ok(false) => match stderr.trim_end().rsplit_once('\n') {
            Some((stderr, cause)) => (cause.to_owned(), stderr),
            None => ("its supervisor ended early".to_owned(), &*stderr),
        },
        Err(cause) => (cause, &*stderr),
    };
    tracing::info!(plugin = plugin.manifest.name, level = host.level(), cause, "a plugin failed");
    let tail = stderr[stderr.ceil_char_boundary(stderr.len().saturating_sub(TAIL_BYTES))..].trim();
    let said = if tail.is_empty() { String::new() } else { format!("; it said:\n{tail}") };
    let memory = if suggests_lack_of_memory(&cause, stderr) {
        let limit = plugin.manifest.memory;
        format!(", perhaps at its limit of {limit} MiB, which is \"memory\" in {MANIFEST_FILE}")
    } else {
        String::new()
    };
    Err(failure(plugin, cause + &memory + &said))
}

/// The system only refuses an allocation, and each language ends in its own way after that.
fn suggests_lack_of_memory(cause: &str, stderr: &str) -> bool {
    let stderr = stderr.to_lowercase();
    let words = ["memoryerror", "out of memory", "cannot allocate", "allocation fail", "bad_alloc"];
    words.iter().any(|it| stderr.contains(it))
        || ["SIGABRT", "SIGSEGV", "SIGTRAP"].iter().any(|it| cause.contains(it))
}

async fn start(host: &impl Host, plugin: &Plugin, token: &str) -> Result<Child, Problem> {
    let (store, package) = (host.plugins().store.clone(), plugin.package);
    let (supervisor, arguments) = host.plugins().supervisor()?;
    let url = host.url().await?;
    let folder = blocking(move || Ok(store.unpacked(&package)?)).await?;
    let mut command = Command::new(supervisor);
    command.args(arguments).arg(format!("--memory={}", plugin.manifest.memory.saturating_mul(1 << 20)));
    if !plugin.manifest.network {
        command.args(["--port", url.rsplit(':').next().unwrap_or_default()]);
    }
    command.arg("--").args(&plugin.manifest.command).current_dir(folder);
    command.env_clear().envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
    command.env("SETDRESS_URL", url).env("SETDRESS_TOKEN", token);
    // Ctrl+C at the server's terminal must not end it before it has cleared up.
    #[cfg(unix)]
    command.process_group(0);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    child.map_err(|error| failure(plugin, format_args!("its supervisor cannot be started: {error}")))
}

async fn require_installed(host: &impl Host, plugin: &Plugin) -> Result<(), Problem> {
    let (store, name) = (host.plugins().store.clone(), plugin.manifest.name.clone());
    let installed = blocking(move || Ok(store.plugin(&name)?)).await?;
    if installed.as_ref() == Some(plugin) { Ok(()) } else { Err(removed(plugin)) }
}

/// Waits for a reason to end a run early.
async fn interruption(host: &impl Host, plugin: &Plugin, revoked: &CancellationToken) -> Problem {
    let removed_elsewhere = async {
        loop {
            sleep(RECHECK).await;
            if let Err(problem) = require_installed(host, plugin).await {
                return problem;
            }
        }
    };
    tokio::select! {
        () = revoked.cancelled() => removed(plugin),
        problem = removed_elsewhere, if host.plugins().store.server_id().is_some() => problem,
        problem = host.interrupted() => problem,
    }
}

fn removed(plugin: &Plugin) -> Problem {
    failure(plugin, "it was removed or replaced meanwhile")
}

/// Hands over the invocation, takes all that is printed, and says whether the program succeeded.
async fn exchange(
    child: &mut Child,
    invocation: &Invocation,
    stdout: &mut Vec<u8>,
    stderr: &mut Vec<u8>,
) -> io::Result<bool> {
    let pipes = child.stdin.take().zip(child.stdout.take().zip(child.stderr.take()));
    let (mut stdin, (output, errors)) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    stdin.write_all(&[serde_json::to_vec(invocation)?, vec![b'\n']].concat()).await?;
    tokio::try_join!(collect(output, stdout), collect_tail(errors, stderr))?;
    Ok(child.wait().await?.success())
}

async fn collect(pipe: impl AsyncRead + Unpin, bytes: &mut Vec<u8>) -> io::Result<()> {
    check_printed(pipe.take(MAX_MESSAGE_BYTES as u64 + 1).read_to_end(bytes).await?)
}

/// Keeps only the end. That is far more than a message shows, so no token that is cut in two gets into one.
async fn collect_tail(mut pipe: impl AsyncRead + Unpin, bytes: &mut Vec<u8>) -> io::Result<()> {
    const KEPT_BYTES: usize = 1 << 20;
    let mut printed = 0;
    while let count @ 1.. = (&mut pipe).take(KEPT_BYTES as u64).read_to_end(bytes).await? {
        printed += count;
        check_printed(printed)?;
        bytes.drain(..bytes.len().saturating_sub(KEPT_BYTES));
    }
    Ok(())
}

fn check_printed(count: usize) -> io::Result<()> {
    if count > MAX_MESSAGE_BYTES {
        return Err(io::Error::other(format!("it printed more than the limit of {MAX_MESSAGE_BYTES} bytes")));
    }
    Ok(())
}

fn read_output(stdout: &str) -> Result<ProgramOutput, String> {
    match stdout.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']) {
        "" => Ok(ProgramOutput::default()),
        // Left to itself, serde would take a list for a struct.
        text if text.starts_with('{') => {
            check_value_count(text.as_bytes(), true)
                .map_err(|problem| format!("its output is no result: {problem}"))?;
            from_json(text.as_bytes()).map_err(|error| format!("its output is no result: {error}"))
        }
        text => Err(format!(
            "its output is no JSON object, but starts {:?}; other text belongs on standard error",
            &text[..text.floor_char_boundary(60)]
        )),
    }
}

//! One run of a plugin's program.
//!
//! The server starts a supervisor, which starts the program. The supervisor's standard input is its
//! lifeline: when that closes, however that comes about, it ends the program and all that it has started.

use std::{ffi::OsString, io, process::Stdio, sync::Arc, time::Duration};

use parking_lot::Mutex;
use setdress_model::from_json;
use setdress_protocol::api::{Code, Invocation, MAX_MESSAGE_BYTES, Plugin, Problem, ProgramOutput};
use slab::Slab;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::{Child, Command},
    sync::{OnceCell, Semaphore, SemaphorePermit},
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{Draft, Errand};
use crate::{App, blocking, listener::Listener, rooms::stopping};

/// How many runs may be under way or waiting for their turn.
const MAX_RUNS: usize = 256;
/// How much of the end of its standard error a failure shows.
const TAIL_BYTES: usize = 2000;
/// How often a run makes sure that no other server has removed its plugin.
const RECHECK: Duration = Duration::from_millis(200);
/// How long a supervisor gets to clear up before the answer goes out without it.
const CLEARING_UP: Duration = Duration::from_secs(5);
/// All that a program gets of the server's environment. Its own temporary folder is made in the server's.
const INHERITED: [&str; 7] = ["PATH", "LANG", "LC_ALL", "TZ", "SYSTEMROOT", "TMPDIR", "TEMP"];

pub(crate) struct Programs {
    supervisor: Option<Vec<OsString>>,
    /// Where programs reach this server: on loopback, whatever its own address and certificate.
    url: OnceCell<String>,
    places: Semaphore,
    turns: Semaphore,
    /// Each run's plugin, and what revokes its token.
    running: Mutex<Slab<(Plugin, CancellationToken)>>,
}

impl Programs {
    pub fn new(supervisor: Option<Vec<OsString>>) -> Self {
        let turns = std::thread::available_parallelism().map_or(1, usize::from).max(4) * 2;
        let (places, turns) = (Semaphore::new(MAX_RUNS), Semaphore::new(turns));
        Self { supervisor, url: OnceCell::new(), places, turns, running: Mutex::default() }
    }

    pub fn supervisor(&self) -> Result<(&OsString, &[OsString]), Problem> {
        let command = self.supervisor.as_deref().and_then(<[_]>::split_first);
        command.ok_or_else(|| {
            Code::Failed.because("this server runs no plugins: it was started with --no-plugins")
        })
    }

    /// Waits until one more program may run.
    pub async fn turn(&self) -> Result<[SemaphorePermit<'_>; 2], Problem> {
        let crowded =
            |_| Code::TooFast.because(format_args!("{MAX_RUNS} plugins are waiting to run; try again later"));
        Ok([self.places.try_acquire().map_err(crowded)?, self.turns.acquire().await.map_err(|_| stopping())?])
    }

    pub fn end_runs(&self, is_over: impl Fn(&Plugin) -> bool) {
        self.running
            .lock()
            .iter()
            .filter(|(_, (plugin, _))| is_over(plugin))
            .for_each(|(_, (_, it))| it.cancel());
    }
}

/// A run's token, which holds until this is dropped.
struct Pass<'a> {
    app: &'a App,
    key: usize,
    token: String,
    revoked: CancellationToken,
}

impl<'a> Pass<'a> {
    fn new(app: &'a App, plugin: &Plugin, level: &str, draft: Arc<Draft>) -> Self {
        let (token, revoked) = app.tokens.add_plugin(&plugin.manifest.name, level, draft);
        let key = app.programs.running.lock().insert((plugin.clone(), revoked.clone()));
        Self { app, key, token, revoked }
    }

    /// What a program has printed, fit to be shown.
    fn censor(&self, bytes: &[u8]) -> String {
        String::from_utf8_lossy(bytes).replace(&self.token, "[token]")
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        self.app.tokens.forget(&self.token);
        self.app.programs.running.lock().remove(self.key);
    }
}

pub(super) fn failure(plugin: &Plugin, cause: impl std::fmt::Display) -> Problem {
    Code::Failed.because(format_args!("the plugin {} failed: {cause}", plugin.manifest.name))
}

impl Errand<'_> {
    /// Runs a program to its end. If this is dropped, the program is ended.
    pub(super) async fn run(
        &self,
        plugin: &Plugin,
        invocation: &Invocation,
        draft: Arc<Draft>,
    ) -> Result<ProgramOutput, Problem> {
        let pass = Pass::new(self.app, plugin, self.level, draft);
        // It may have gone while this waited for its turn.
        self.require_installed(plugin).await?;
        let mut child = self.start(plugin, &pass.token).await?;
        let (mut printed, mut complaints) = (Vec::new(), Vec::new());
        let seconds = plugin.manifest.timeout;
        let ending = tokio::select! {
            ended = converse(&mut child, invocation, &mut printed, &mut complaints) => ended.map_err(|it| it.to_string()),
            () = sleep(Duration::from_secs_f64(seconds)) => Err(format!("it ran past its limit of {seconds} s")),
            problem = self.interruption(plugin, &pass) => return Err(problem),
        };
        // Its lifeline has closed by now.
        if timeout(CLEARING_UP, child.wait()).await.is_err() {
            tracing::warn!(plugin = plugin.manifest.name, "a plugin's processes have yet to end");
        }

        let complaints = pass.censor(&complaints);
        let (cause, complaints) = match ending {
            Ok(true) => match read_output(&pass.censor(&printed)) {
                Ok(output) => return self.require_installed(plugin).await.map(|()| output),
                Err(cause) => (cause, &*complaints),
            },
            // The supervisor's last line says how the program ended.
            Ok(false) => match complaints.trim_end().rsplit_once('\n') {
                Some((complaints, cause)) => (cause.to_owned(), complaints),
                None => ("its supervisor ended early".to_owned(), &*complaints),
            },
            Err(cause) => (cause, &*complaints),
        };
        tracing::info!(plugin = plugin.manifest.name, level = self.level, cause, "a plugin failed");
        let tail =
            complaints[complaints.ceil_char_boundary(complaints.len().saturating_sub(TAIL_BYTES))..].trim();
        let said = if tail.is_empty() { String::new() } else { format!("; it said:\n{tail}") };
        Err(failure(plugin, cause + &said))
    }

    async fn start(&self, plugin: &Plugin, token: &str) -> Result<Child, Problem> {
        let (app, package) = (self.app.clone(), plugin.package);
        let (supervisor, arguments) = self.app.programs.supervisor()?;
        let url = self.app.programs.url.get_or_try_init(|| Listener::serve_locally(self.app.clone())).await;
        let url = url.map_err(|error| Code::Unavailable.because(error))?;
        let folder = blocking(move || Ok(app.store.unpacked(&package)?)).await?;
        let mut command = Command::new(supervisor);
        command.args(arguments).arg("--").args(&plugin.manifest.command).current_dir(folder);
        command.env_clear().envs(INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.env("SETDRESS_URL", url).env("SETDRESS_TOKEN", token);
        // Ctrl+C at the server's terminal must not end it before it has cleared up.
        #[cfg(unix)]
        command.process_group(0);
        let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        child.map_err(|error| failure(plugin, format_args!("its supervisor cannot be started: {error}")))
    }

    async fn require_installed(&self, plugin: &Plugin) -> Result<(), Problem> {
        let (store, name) = (self.app.store.clone(), plugin.manifest.name.clone());
        let installed = blocking(move || Ok(store.plugin(&name)?)).await?;
        (installed.as_ref() == Some(plugin)).then_some(()).ok_or_else(|| removed(plugin))
    }

    /// Waits for a reason to end a run early.
    async fn interruption(&self, plugin: &Plugin, pass: &Pass<'_>) -> Problem {
        let removed_elsewhere = async {
            loop {
                sleep(RECHECK).await;
                if let Err(problem) = self.require_installed(plugin).await {
                    return problem;
                }
            }
        };
        tokio::select! {
            () = self.app.stopping.cancelled() => stopping(),
            () = pass.revoked.cancelled() => removed(plugin),
            problem = removed_elsewhere, if self.app.cluster.is_some() => problem,
            problem = self.access.ended() => problem,
        }
    }
}

fn removed(plugin: &Plugin) -> Problem {
    failure(plugin, "it was removed or replaced meanwhile")
}

/// Hands over the invocation, takes all that is printed, and says whether the program succeeded.
async fn converse(
    child: &mut Child,
    invocation: &Invocation,
    printed: &mut Vec<u8>,
    complaints: &mut Vec<u8>,
) -> io::Result<bool> {
    let pipes = child.stdin.take().zip(child.stdout.take().zip(child.stderr.take()));
    let (mut lifeline, (output, errors)) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
    lifeline.write_all(&[serde_json::to_vec(invocation)?, vec![b'\n']].concat()).await?;
    tokio::try_join!(collect(output, printed), collect(errors, complaints))?;
    Ok(child.wait().await?.success())
}

async fn collect(pipe: impl AsyncRead + Unpin, bytes: &mut Vec<u8>) -> io::Result<()> {
    match pipe.take(MAX_MESSAGE_BYTES as u64 + 1).read_to_end(bytes).await? > MAX_MESSAGE_BYTES {
        true => Err(io::Error::other(format!("it printed more than the limit of {MAX_MESSAGE_BYTES} bytes"))),
        false => Ok(()),
    }
}

fn read_output(printed: &str) -> Result<ProgramOutput, String> {
    match printed.trim_start_matches(['\u{feff}', ' ', '\t', '\r', '\n']) {
        "" => Ok(ProgramOutput::default()),
        // Left to itself, serde would take a list for a struct.
        text if text.starts_with('{') => {
            from_json(text.as_bytes()).map_err(|error| format!("its output is no result: {error}"))
        }
        text => Err(format!(
            "its output is no JSON object, but starts {:?}; other text belongs on standard error",
            &text[..text.floor_char_boundary(60)]
        )),
    }
}

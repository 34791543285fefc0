//! Importing again whenever files change.
//!
//! It looks at them several times a second. The system's notifications would miss changes on a network drive.

use std::{
    fs,
    path::Path,
    time::{Duration, SystemTime},
};

use anyhow::Result;
use setdress_sdk::api::Code;

use crate::{commands::stop_signal, output::message};

const INTERVAL: Duration = Duration::from_millis(250);
/// How long to wait for a server that is away.
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

/// What tells one version of a file from the next, without reading it. A file that is not there has none.
pub type Stamp = Option<(u64, Option<SystemTime>)>;

pub fn stamp(path: &Path) -> Stamp {
    fs::metadata(path).ok().map(|file| (file.len(), file.modified().ok()))
}

/// Calls `import` whenever `look` gives something new, until it is stopped.
///
/// It goes on through errors in the files and through the server's absences, and says each once.
pub async fn watch<State: Clone + PartialEq>(
    what: &str,
    look: impl Fn() -> Result<State>,
    import: impl AsyncFn(State) -> Result<()>,
) -> Result<()> {
    let stop = stop_signal()?;
    message(format_args!("Watching {what}. Ctrl+C stops."));
    tokio::select! { () = stop => Ok(()), failure = follow(look, import) => failure }
}

async fn follow<State: Clone + PartialEq>(
    look: impl Fn() -> Result<State>,
    import: impl AsyncFn(State) -> Result<()>,
) -> Result<()> {
    let (mut imported, mut seen, mut last_error) = (None, None, None);
    loop {
        let (state, mut pause) = (look(), INTERVAL);
        // A program may save in several steps, so the files must have stood still for a moment.
        let before = std::mem::replace(&mut seen, state.as_ref().ok().cloned());
        let outcome = match state {
            Ok(state) if seen == before && seen != imported => {
                if imported.is_some() {
                    last_error = None;
                }
                imported = seen.clone();
                import(state).await
            }
            other => other.map(drop),
        };
        if let Err(error) = outcome {
            match error.downcast_ref::<setdress_sdk::Error>() {
                Some(refusal) if refusal.is_transient() => (imported, pause) = (None, RETRY_INTERVAL),
                // Other files may do better. Any other refusal is of the caller or the level.
                Some(refusal) if !matches!(refusal.code(), Some(Code::Invalid | Code::TooLarge)) => {
                    return Err(error);
                }
                _ => {}
            }
            let text = format!("error: {error:#}");
            if last_error.as_ref() != Some(&text) {
                message(&text);
                last_error = Some(text);
            }
        }
        tokio::time::sleep(pause).await;
    }
}

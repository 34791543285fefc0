//! `setdress demo`: a server, a worker, the harbour and three scripted artists.

mod artists;
mod level;

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use serde_json::json;
use setdress_api::{Config, Server};
use setdress_sdk::{
    Client, Remote,
    api::{Grant, Role, Task},
};
use setdress_store::OWNER_TOKEN_FILE;
use tokio_util::sync::CancellationToken;

use crate::{
    commands::{Context, client_files, file_reader, init_logs, start_worker, stop_signal, supervisor},
    connection::{DEFAULT_ADDRESS, link},
    files,
    output::{Progress, message},
};

const LEVEL: &str = "harbour";

/// Run a server with a sample level and three scripted artists
///
/// The level lives in a temporary folder, and is gone when the demo ends.
#[derive(clap::Args)]
pub struct Demo {
    /// The address and port to listen on [default: 127.0.0.1:7700, or a free port if that is taken]
    #[arg(long, value_name = "ADDR")]
    listen: Option<String>,
    /// Where the previews, the pack and the patch go
    #[arg(long, short = 'o', value_name = "DIR", default_value = "setdress-demo")]
    output: PathBuf,
    /// End once they are written, and do not wait for Ctrl+C
    #[arg(long)]
    once: bool,
}

impl Demo {
    pub async fn run(self, context: &Context) -> Result<()> {
        init_logs(false, tracing::Level::WARN);
        let (interrupted, data) = (stop_signal()?, tempfile::tempdir()?);
        let mut config = Config::new(data.path(), self.listen.as_deref().unwrap_or(DEFAULT_ADDRESS));
        config.files = client_files();
        (config.supervisor, config.file_reader) = (Some(supervisor(&config)?), file_reader()?);
        let server = match Server::bind(&config).await {
            Err(setdress_api::Error::AddressInUse(_)) if self.listen.is_none() => {
                "127.0.0.1:0".clone_into(&mut config.listen);
                Server::bind(&config).await?
            }
            bound => bound?,
        };
        start_worker(&server, &config, None, context).await?;
        let token = std::fs::read_to_string(data.path().join(OWNER_TOKEN_FILE))?;
        let (owner, stop) =
            (Client::new(&format!("http://{}", server.address()), &token)?, CancellationToken::new());
        let serving = tokio::spawn(server.run(stop.clone().cancelled_owned()));
        let outcome = tokio::select! {
            outcome = self.run_script(context, &owner, data.path()) => outcome,
            () = interrupted => Ok(()),
        };
        stop.cancel();
        serving.await?;
        outcome
    }

    async fn run_script(&self, context: &Context, owner: &Client, data: &std::path::Path) -> Result<()> {
        let (remote, (harbour, blobs)) = (owner.level(LEVEL), level::harbour());
        remote.upload(blobs.into_iter().map(|(hash, bytes)| (hash, bytes.into())), |_, _| ()).await?;
        remote.create("Build the harbour", &harbour).await?;
        let token = owner.invite(&Grant::new("You", Role::Owner)).await?.token;
        let link = link(owner.url(), &token, Some(LEVEL));
        message(format_args!("The harbour is open at {link}\n"));

        let artists = artists::Artists::connect(owner, LEVEL).await?;
        artists.run_edits(self.once).await?;
        let files = self.draw_and_cook(&remote).await?;
        let result =
            json!({ "link": link, "server": owner.url(), "token": token, "level": LEVEL, "files": files });
        context.output.print(&result, |_| {
            let mut lines = vec![String::new(), "The previews, the pack and the patch:".to_owned()];
            lines.extend(files.iter().map(|path| format!("  {}", path.display())));
            if !self.once {
                lines.extend([String::new(), format!("Open {link}"), "or, in another terminal:".to_owned()]);
                let (url, data) = (owner.url(), data.display());
                lines
                    .push(format!("  export SETDRESS_URL={url} SETDRESS_TOKEN={token} SETDRESS_DATA={data}"));
                lines.push(format!("  setdress log {LEVEL}"));
            }
            lines
        })?;
        if self.once {
            return Ok(());
        }
        message("\nThe artists carry on. Press Ctrl+C to end the demo.");
        artists.keep_editing().await
    }

    /// Has the worker draw and cook the level as it was and as it is.
    async fn draw_and_cook(&self, remote: &Remote) -> Result<Vec<PathBuf>> {
        let preview = Task::Preview { width: 1280, height: 720, camera: None, view: None, against: None };
        let pack = |base| Task::Pack { profile: "desktop".to_owned(), base };
        let jobs = [
            ("before.png", Some("1"), preview.clone()),
            ("after.png", None, preview),
            ("base.pack", Some("1"), pack(None)),
            ("patch.pack", None, pack(Some(1))),
        ];
        let (progress, mut written) = (Progress::new("Drawing and cooking"), Vec::new());
        for (done, (name, at, task)) in jobs.iter().enumerate() {
            progress.set(done, jobs.len());
            match remote.run(*at, task).await {
                Ok((_, output)) => {
                    written.push(self.output.join(name));
                    files::write(&self.output.join(name), &output.bytes)?;
                }
                // With no graphics adapter there is still the rest to show.
                Err(error) if Path::new(name).extension().is_some_and(|it| it == "png") => {
                    message(format_args!("no {name}: {error}"))
                }
                Err(error) => return Err(error).with_context(|| format!("cannot make {name}")),
            }
        }
        Ok(written)
    }
}

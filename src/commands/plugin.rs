//! Installing plugins, and using them.

mod folder;

use std::{ffi::OsString, path::PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde_json::json;
use setdress_model::{
    Level, Value,
    schema::{Type, components::declared_type},
};
use setdress_plugins::{Confinement, confinement_gaps};
use setdress_sdk::api::{self, ActionRequest, Declarations, Offer, Severity};

use super::{
    Context,
    editing::{answer_lines, print_answer, require_landed, typed_value},
};
use crate::{
    output::{Progress, counted, local_time, message},
    source::{find_objects, state_until},
};

/// Install plugins, and run their actions and checks
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  setdress plugin install examples/plugins/align
  setdress plugin list harbour
  setdress plugin run harbour align distribute "Crate 1" "Crate 2" "Crate 3" --set axis=z"#)]
pub struct Plugin {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Install(Install),
    /// List the installed plugins or, with a level, what they offer there
    List {
        level: Option<String>,
    },
    /// Remove a plugin. Levels keep its component types
    Remove {
        plugin: String,
    },
    Run(Run),
    /// Run the checks that a cook must pass
    Check {
        level: String,
        /// An earlier state: a revision, a tag or a time
        #[arg(long, value_name = "STATE", value_parser = state_until)]
        at: Option<String>,
    },
    /// Copy a plugin's component types into a level, or bring its copies up to date
    Declare {
        level: String,
        plugin: String,
    },
    #[command(hide = true)]
    Supervise {
        /// What the program may not read
        #[arg(long)]
        hide: Vec<PathBuf>,
        /// The only TCP port that it may connect to
        #[arg(long)]
        port: Option<u16>,
        /// How many bytes each of its processes may take
        #[arg(long)]
        memory: u64,
        #[arg(last = true, required = true)]
        command: Vec<OsString>,
    },
}

impl Plugin {
    pub async fn run(self, context: &Context) -> Result<()> {
        let Context { connection, output } = context;
        match self.command {
            Command::Install(install) => install.run(context).await,
            Command::List { level: None } => {
                output.print_table(&connection.client()?.plugins().await?, row, "No plugins are installed.")
            }
            Command::List { level: Some(level) } => {
                output.print(&connection.level(&level)?.plugins().await?, |offers| {
                    let none = offers.is_empty().then(|| format!("No plugins are installed for {level}."));
                    offers.iter().flat_map(offer_lines).chain(none).collect::<Vec<_>>()
                })
            }
            Command::Remove { plugin } => {
                connection.client()?.remove_plugin(&plugin).await?;
                output.print_line(&json!({ "removed": plugin }), format!("Removed {plugin}."))
            }
            Command::Run(run) => run.run(context).await,
            Command::Check { level, at } => check(context, &level, at.as_deref()).await,
            Command::Declare { level, plugin } => {
                print_answer(context, &connection.level(&level)?.declare_components(&plugin).await?)
            }
            Command::Supervise { hide, port, memory, command } => {
                setdress_plugins::supervise(&command, &Confinement { hidden: hide, port, memory });
                Ok(())
            }
        }
    }
}

fn row(plugin: &api::Plugin) -> [String; 5] {
    [
        plugin.manifest.name.clone(),
        plugin.manifest.version.clone(),
        plugin.levels.as_ref().map_or_else(|| "all levels".to_owned(), |levels| levels.join(", ")),
        format!("by {} on {}", plugin.installed_by, local_time(plugin.installed)),
        plugin.manifest.about.clone(),
    ]
}

fn described(name: impl std::fmt::Display, about: &str) -> String {
    if about.is_empty() { name.to_string() } else { format!("{name}: {about}") }
}

fn declaration_lines(declarations: &Declarations) -> impl Iterator<Item = String> {
    declarations.iter().map(|(name, declaration)| {
        let ty = declared_type(declaration).map_or_else(|why| why, |ty| ty.to_string());
        let default = declaration.get("default").map(|value| format!("; {} unless given", value.excerpt()));
        let about = declaration.get("about").and_then(Value::as_str).unwrap_or_default();
        described(format_args!("    {name} ({ty}{})", default.unwrap_or_default()), about)
    })
}

fn offer_lines(offer: &Offer) -> Vec<String> {
    let mut lines = vec![described(&offer.name, &offer.about)];
    for action in &offer.actions {
        let needs = (action.selection > 0).then(|| format!(", on {} or more objects", action.selection));
        let heading = format!("  action {}{}", action.name, needs.unwrap_or_default());
        lines.push(described(heading, &action.about));
        lines.extend(declaration_lines(&action.parameters));
    }
    lines.extend(
        offer.checks.iter().map(|check| described(format_args!("  check {}", check.name), &check.about)),
    );
    for (name, properties) in &offer.components {
        lines.push(format!("  component type {name}"));
        lines.extend(declaration_lines(properties));
    }
    lines
}

/// Install the plugin in a folder, in the place of any of the same name
///
/// Run it on the server's own machine, with the server's --data.
#[derive(clap::Args)]
struct Install {
    /// The folder that holds plugin.json
    folder: PathBuf,
    /// Install it for this level alone. Repeat it for others
    #[arg(long = "level", value_name = "LEVEL")]
    levels: Vec<String>,
    /// Do not run the manifest's build command first
    #[arg(long)]
    no_build: bool,
}

impl Install {
    async fn run(self, context: &Context) -> Result<()> {
        let (folder, manifest) = folder::open(&self.folder)?;
        let (client, key) = (context.connection.client()?, context.connection.install_key()?);
        // A refusal should come before a long build.
        client.check_install_key(key.as_deref().unwrap_or_default()).await?;
        self.levels.iter().try_for_each(|level| api::check_name("level", level))?;
        if !self.no_build {
            folder::build(&folder, &manifest)?;
        }
        let package = folder::package(&folder)?;
        let plugin =
            client.install_plugin(&package, &self.levels, key.as_deref().unwrap_or_default()).await?;
        if let Some(gaps) = confinement_gaps().filter(|_| key.is_some()) {
            message(format_args!("warning: {gaps}"));
        }
        context.output.print(&plugin, |plugin| {
            let mut lines = offer_lines(&plugin.clone().into());
            lines[0].insert_str(0, "Installed ");
            lines
        })
    }
}

/// Run an action, as one revision and one undo step
#[derive(clap::Args)]
struct Run {
    level: String,
    plugin: String,
    action: String,
    /// The selection
    #[arg(value_name = "OBJECT")]
    objects: Vec<String>,
    /// A parameter's value: JSON, text, or the name of the object that it refers to
    #[arg(long, value_name = "PARAMETER=VALUE")]
    set: Vec<String>,
}

impl Run {
    async fn run(self, context: &Context) -> Result<()> {
        let (remote, progress) = (context.connection.level(&self.level)?, Progress::new("Running"));
        let (selection, offers) =
            tokio::try_join!(find_objects(&remote, &self.objects), async { Ok(remote.plugins().await?) })?;
        let actions =
            offers.iter().filter(|offer| offer.name == self.plugin).flat_map(|offer| &offer.actions);
        let declared =
            actions.filter(|action| action.name == self.action).map(|action| &action.parameters).next();
        let mut request = ActionRequest { selection, ..ActionRequest::default() };
        for text in &self.set {
            let (name, typed) =
                text.split_once('=').with_context(|| format!("--set takes PARAMETER=VALUE, not {text:?}"))?;
            // The server refuses what is not declared.
            let ty = declared.and_then(|declared| declared_type(declared.get(name.trim())?).ok());
            let level = match ty {
                Some(Type::Reference(_)) => remote.level_at(None).await?.1,
                _ => Level::default(),
            };
            request.parameters.insert(name.trim().to_owned(), typed_value(&level, ty.as_ref(), typed)?);
        }
        let answer = remote.act(&self.plugin, &self.action, &request).await?;
        drop(progress);
        context.output.print(&answer, |it| {
            let message = it.message.iter().flat_map(|message| message.lines().map(str::to_owned));
            message.chain(answer_lines(&it.answer)).collect::<Vec<_>>()
        })?;
        require_landed(&answer.answer)
    }
}

async fn check(context: &Context, level: &str, at: Option<&str>) -> Result<()> {
    let report = Progress::during("Checking", context.connection.level(level)?.checks(at)).await?;
    print_checks(context, &report, &format!("Revision {}", report.revision))
}

/// `state` is what the last line calls that which was checked. It fails if they would stop a cook.
pub fn print_checks(context: &Context, report: &api::CheckReport, state: &str) -> Result<()> {
    let errors = report.findings.iter().filter(|finding| finding.severity == Severity::Error).count();
    context.output.print(report, |report| {
        let warnings = counted(report.findings.len() - errors, "warning");
        let total = format!("{state} has {} and {warnings}.", counted(errors, "error"));
        let mut lines = Vec::new();
        for finding in &report.findings {
            // An object's name is quoted, so each line break is the message's own.
            lines.extend(finding.to_string().lines().map(str::to_owned));
        }
        lines.into_iter().chain([total])
    })?;
    ensure!(report.passed, "the checks would stop a cook");
    Ok(())
}

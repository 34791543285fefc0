//! Every command. Each has its arguments and its `run` in one place.

mod accounts;
mod approvals;
mod assets;
mod branches;
mod content;
mod cook;
mod data;
mod editing;
mod export;
mod history;
mod history_analysis;
mod import;
mod inbox;
mod levels;
mod libraries;
mod lifecycle;
mod migrate;
mod plugin;
mod preview;
mod requests;
mod review;
mod serve;
mod shader;
mod teamwork;
mod unpack;
mod verify;
mod webhook;
mod worker;
mod world;

use anyhow::Result;
use clap::{CommandFactory, Parser, Subcommand};

use crate::{connection::Connection, output::Output};

/// Collaborative level editing: the server, the worker and the command line.
///
/// Start with `setdress demo`. Wherever a command takes a STATE, that is a revision number, a tag, or a
/// time such as "2027-01-02 14:00" or "yesterday". An OBJECT is an id, a name, or a path such as
/// "Cargo/Crate 1".
#[derive(Parser)]
#[command(version, max_term_width = 100)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    context: Context,
}

/// What all commands share.
#[derive(clap::Args)]
#[command(next_help_heading = "Common options")]
pub struct Context {
    #[command(flatten)]
    pub connection: Connection,
    #[command(flatten)]
    pub output: Output,
}

macro_rules! commands {
    ($($name:ident($arguments:ty),)*) => {
        #[derive(Subcommand)]
        enum Command {
            $($name($arguments),)*
        }

        impl Cli {
            pub async fn run(self) -> Result<()> {
                match self.command {
                    $(Command::$name(command) => command.run(&self.context).await,)*
                }
            }
        }
    };
}

commands! {
    Demo(crate::demo::Demo),
    Serve(serve::Serve),
    Worker(worker::Worker),
    Invite(accounts::Invite),
    Tokens(accounts::Tokens),
    Role(accounts::SetRole),
    Audit(accounts::Audit),
    Login(accounts::Login),
    Logout(accounts::Logout),
    Levels(levels::Levels),
    Create(levels::Create),
    Rename(lifecycle::Rename),
    Archive(lifecycle::Archive),
    Unarchive(lifecycle::Unarchive),
    Protect(lifecycle::Protect),
    Delete(lifecycle::Delete),
    Purge(lifecycle::Purge),
    Import(import::Import),
    ReadUpload(import::ReadUpload),
    Export(export::Export),
    Show(levels::Show),
    Assets(assets::Assets),
    Folders(content::Folders),
    Replace(content::Replace),
    Link(libraries::Link),
    Update(libraries::Update),
    Libraries(libraries::Libraries),
    Follow(libraries::Follow),
    Unlink(libraries::Unlink),
    Schema(levels::Schema),
    Preview(preview::Preview),
    Thumbnail(preview::Thumbnail),
    Pick(preview::Pick),
    Apply(editing::Apply),
    Edit(editing::Edit),
    Terrain(world::Terrain),
    Road(world::Road),
    Scatter(world::Scatter),
    Undo(editing::Undo),
    Redo(editing::Redo),
    Conflicts(teamwork::Conflicts),
    Lock(teamwork::Lock),
    Unlock(teamwork::Unlock),
    Who(teamwork::Who),
    Log(history::Log),
    Diff(history::Diff),
    Blame(history::Blame),
    Replay(history::Replay),
    Bisect(history_analysis::Bisect),
    Cost(history_analysis::Cost),
    Revert(history::Revert),
    Tag(branches::Tag),
    Untag(lifecycle::Untag),
    Branch(branches::Branch),
    Merge(branches::Merge),
    Comment(review::Comment),
    Inbox(inbox::Inbox),
    Request(requests::Request),
    Approve(approvals::Approve),
    Shader(shader::Shader),
    Plugin(plugin::Plugin),
    Cook(cook::Cook),
    Verify(verify::Verify),
    Unpack(unpack::Unpack),
    Webhook(webhook::Webhook),
    Backup(data::Backup),
    Restore(data::Restore),
    Check(data::Check),
    Migrate(migrate::Migrate),
    Completions(Completions),
}

pub use serve::{client_files, file_reader, init_logs, stop_signal, supervisor};
pub use worker::start_worker;

/// `COUNT` numbers with commas between them, in brackets or not.
fn numbers<const COUNT: usize>(text: &str) -> Result<[f32; COUNT], String> {
    let number = |text: &str| text.trim().parse().ok().filter(|number: &f32| number.is_finite());
    let numbers: Option<Vec<f32>> =
        text.trim_matches(['[', ']', '(', ')', ' ']).split(',').map(number).collect();
    numbers
        .and_then(|it| it.try_into().ok())
        .ok_or_else(|| format!("expected {COUNT} numbers with commas between"))
}

/// Print a shell's completion script
#[derive(clap::Args)]
struct Completions {
    shell: clap_complete::Shell,
}

impl Completions {
    async fn run(self, _: &Context) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "setdress", &mut script);
        crate::output::bytes(&script)
    }
}

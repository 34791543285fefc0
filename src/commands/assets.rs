//! Listing, searching, tracing and copying a level's assets.

use std::collections::HashSet;

use anyhow::{Context as _, Result, bail};
use setdress_model::{Id, Kind, Level};
use setdress_sdk::api::{Asset, AssetLink, AssetQuery, AssetUser, CopyRequest};

use super::{
    Context,
    editing::{answer_lines, require_landed},
};
use crate::{
    output::counted,
    source::{LevelSource, Loaded},
};

/// List or search a level's assets, find what uses one, or copy some to another level
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  setdress assets harbour wall --kind mesh
  setdress assets harbour --users "Crate Wood"
  setdress assets kit --linked-by
  setdress assets harbour --copy Lighthouse --to cliffs"#)]
pub struct Assets {
    #[command(flatten)]
    source: LevelSource,
    /// List only those whose name has this text, in any case
    #[arg(group = "action")]
    search: Option<String>,
    /// mesh, material, texture, prefab or another kind that `setdress schema` lists
    #[arg(long)]
    kind: Option<Kind>,
    /// List only those that nothing uses
    #[arg(long, conflicts_with_all = ["users", "copy"])]
    unused: bool,
    /// List all that uses this asset, directly or through other assets
    #[arg(long, value_name = "ASSET", group = "action")]
    users: Option<String>,
    /// Copy this asset with all that it uses, or bring an earlier copy up to date. May be given more than once
    #[arg(long, value_name = "ASSET", group = "action", requires = "to")]
    copy: Vec<String>,
    /// List the levels that link this level's assets, and how much each uses them
    #[arg(long, conflicts_with_all = ["users", "copy", "unused"])]
    linked_by: bool,
    /// The level to copy to
    #[arg(long, value_name = "LEVEL", requires = "copy")]
    to: Option<String>,
}

impl Assets {
    pub async fn run(self, context: &Context) -> Result<()> {
        let loaded = self.source.load(context).await?;
        let level = &loaded.level;
        if let Some(to) = &self.to {
            return self.copy_to(context, &loaded, to).await;
        } else if self.linked_by {
            return self.list_links(context, &loaded).await;
        } else if let Some(text) = &self.users {
            let asset = find_asset(level, self.kind, text)?;
            let row = |user: &AssetUser| {
                let through =
                    (user.through != asset).then(|| format!("through {}", level.title(user.through)));
                [user.id.to_string(), user.kind.to_string(), user.name.clone(), through.unwrap_or_default()]
            };
            return context.output.print_table(&AssetUser::all(level, asset), row, "Nothing uses it.");
        }
        let query = AssetQuery { at: None, search: self.search, kind: self.kind, unused: self.unused };
        let row = |asset: &Asset| {
            let library =
                asset.library.as_ref().map(|name| format!("linked from {name}")).unwrap_or_default();
            [
                asset.id.to_string(),
                asset.kind.to_string(),
                asset.name.clone(),
                counted(asset.users, "user"),
                library,
            ]
        };
        context.output.print_table(&query.run(level), row, "No such assets.")
    }

    async fn list_links(self, context: &Context, library: &Loaded) -> Result<()> {
        let remote = library.remote.as_ref().context("--linked-by needs a level on a server")?;
        let query = AssetQuery { search: self.search, kind: self.kind, ..AssetQuery::default() };
        let wanted: HashSet<Id> = query.run(&library.level).iter().map(|asset| asset.id).collect();
        let mut links = remote.linked_by().await?;
        links.retain(|link| wanted.contains(&link.asset));
        let row = |link: &AssetLink| {
            [link.kind.to_string(), link.name.clone(), link.level.clone(), counted(link.users, "user")]
        };
        context.output.print_table(&links, row, "No level that you may open links these assets.")
    }

    async fn copy_to(&self, context: &Context, source: &Loaded, to: &str) -> Result<()> {
        let from = source
            .remote
            .as_ref()
            .context("--copy needs a level on a server; bring in a file with `setdress import`")?;
        let assets =
            self.copy.iter().map(|text| find_asset(&source.level, self.kind, text)).collect::<Result<_>>()?;
        let request =
            CopyRequest { from: from.name().to_owned(), at: Some(source.revision.to_string()), assets };
        let copied = context.connection.level(to)?.copy_assets(&request).await?;
        let copies = self.copy.iter().zip(&copied.copies).map(|(text, copy)| format!("  {text} is {copy}"));
        context.output.print(&copied, |copied| answer_lines(&copied.answer).into_iter().chain(copies))?;
        require_landed(&copied.answer)
    }
}

/// The asset of this name or id.
fn find_asset(level: &Level, kind: Option<Kind>, text: &str) -> Result<Id> {
    let mut found = AssetQuery { kind, ..AssetQuery::default() }.run(level);
    found.retain(|asset| asset.name == text || text.trim().parse::<Id>().is_ok_and(|id| id == asset.id));
    // A piece of a kit is a prefab, whose mesh often has its name too.
    if found.iter().filter(|asset| asset.kind == Kind::Prefab).count() == 1 {
        found.retain(|asset| asset.kind == Kind::Prefab);
    }
    match &found[..] {
        [asset] => Ok(asset.id),
        [] => bail!("no {} is called {text:?}", kind.map_or("asset", Kind::name)),
        _ => {
            let choices = found.iter().take(5).map(|asset| format!("{} {}", asset.kind, asset.id));
            let choices = choices.collect::<Vec<_>>().join(", ");
            bail!("{} assets are called {text:?}; give --kind or an id: {choices}", found.len())
        }
    }
}

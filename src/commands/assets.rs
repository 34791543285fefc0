//! Listing, searching, tracing and copying a level's assets.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result, bail};
use serde::Serialize;
use serde_json::json;
use setdress_model::{Id, Kind, Level, field};

use super::{
    Context,
    editing::answer_lines,
    import::{blobs_in, transfer},
};
use crate::{
    output::{counted, table},
    source::{Loaded, Source},
};

/// List or search a level's assets, find what uses one, or copy some to another level
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  setdress assets harbour wall --kind mesh
  setdress assets harbour --users "Crate Wood"
  setdress assets harbour --copy Lighthouse --to cliffs"#)]
pub struct Assets {
    #[command(flatten)]
    source: Source,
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
    /// Copy this asset, with all that it uses. May be given more than once
    #[arg(long, value_name = "ASSET", group = "action", requires = "to")]
    copy: Vec<String>,
    /// The level to copy to
    #[arg(long, value_name = "LEVEL", requires = "copy")]
    to: Option<String>,
}

#[derive(Serialize)]
struct Asset<'a> {
    id: Id,
    kind: Kind,
    name: &'a str,
    /// How many objects name it directly.
    users: usize,
}

#[derive(Serialize)]
struct User {
    id: Id,
    kind: Kind,
    /// With its parent's before it, for a node.
    name: String,
    /// The asset that it names, which is the one asked about or leads to it.
    through: Id,
}

impl Assets {
    pub async fn run(self, context: &Context) -> Result<()> {
        let loaded = self.source.load(context).await?;
        let level = &loaded.level;
        if let Some(to) = &self.to {
            return self.copy_to(context, &loaded, to).await;
        } else if let Some(text) = &self.users {
            let asset = self.find(level, text)?;
            let row = |user: &User| {
                let through = if user.through == asset {
                    String::new()
                } else {
                    format!("through {}", level.title(user.through))
                };
                [user.id.to_string(), user.kind.to_string(), user.name.clone(), through]
            };
            return context
                .output
                .print(&users(level, asset), |users| table(users.iter().map(row), "Nothing uses it."));
        }
        let search = self.search.as_deref().unwrap_or_default().to_lowercase();
        let mut assets = self.assets(level);
        assets
            .retain(|asset| asset.name.to_lowercase().contains(&search) && !(self.unused && asset.users > 0));
        let row = |asset: &Asset| {
            [
                asset.id.to_string(),
                asset.kind.to_string(),
                asset.name.to_owned(),
                counted(asset.users, "user"),
            ]
        };
        context.output.print(&assets, |assets| table(assets.iter().map(row), "No such assets."))
    }

    fn assets<'a>(&self, level: &'a Level) -> Vec<Asset<'a>> {
        let asset = |(id, object): (Id, &'a setdress_model::Object)| {
            let kind = object
                .kind()
                .filter(|kind| kind.is_asset() && self.kind.is_none_or(|wanted| wanted == *kind))?;
            Some(Asset { id, kind, name: object.name(), users: level.users(id).count() })
        };
        let mut assets: Vec<_> = level.live().into_iter().filter_map(asset).collect();
        assets.sort_by_key(|asset| (asset.kind, asset.name));
        assets
    }

    fn find(&self, level: &Level, text: &str) -> Result<Id> {
        let mut found = self.assets(level);
        found.retain(|asset| asset.name == text || text.trim().parse::<Id>().is_ok_and(|id| id == asset.id));
        match &found[..] {
            [asset] => Ok(asset.id),
            [] => bail!("no {} is called {text:?}", self.kind.map_or("asset", Kind::name)),
            _ => {
                let choices: Vec<_> =
                    found.iter().take(5).map(|asset| format!("{} {}", asset.kind, asset.id)).collect();
                bail!(
                    "{} assets are called {text:?}; give --kind or an id: {}",
                    found.len(),
                    choices.join(", ")
                )
            }
        }
    }

    async fn copy_to(&self, context: &Context, source: &Loaded, to: &str) -> Result<()> {
        let from = source
            .remote
            .as_ref()
            .context("--copy needs a level on a server; bring in a file with `setdress import`")?;
        let assets =
            self.copy.iter().map(|text| self.find(&source.level, text)).collect::<Result<Vec<_>>>()?;
        let target = context.connection.level(to)?;
        let (writes, ids) =
            setdress_gltf::copy_assets(&target.level_at(None).await?.1, &source.level, &assets);
        transfer(from, &target, blobs_in(&writes)).await?;
        let what =
            if let [asset] = assets[..] { source.level.title(asset) } else { counted(assets.len(), "asset") };
        let answer = target.submit(&format!("Copy {what:.200} from {}", from.name()), writes).await?;
        let copies = assets
            .iter()
            .zip(&ids)
            .map(|(asset, copy)| format!("  {} is {copy}", source.level.title(*asset)));
        let result = json!({"revision": answer.revision, "held": answer.held, "copies": ids});
        context.output.print(&result, |_| answer_lines(&answer).into_iter().chain(copies))
    }
}

/// All that would change if the asset did, nearest first.
fn users(level: &Level, asset: Id) -> Vec<User> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::from([asset]));
    let mut pending = std::collections::VecDeque::from([asset]);
    while let Some(through) = pending.pop_front() {
        let mut direct: Vec<_> = level.users(through).filter(|user| seen.insert(*user)).collect();
        direct.sort_by_cached_key(|user| (level.title(*user), *user));
        for id in direct {
            let Some(kind) = level.kind(id) else { continue };
            let holder = level.parent(id).or(level.object(id).and_then(|object| object.id(&field::INSTANCE)));
            let name = holder.map_or_else(
                || level.title(id),
                |holder| format!("{}/{}", level.title(holder), level.title(id)),
            );
            found.push(User { id, kind, name, through });
            match level.home(id) {
                setdress_model::Home::In(prefab) if seen.insert(prefab) => pending.push_back(prefab),
                _ => pending.extend(kind.is_asset().then_some(id)),
            }
        }
    }
    found
}

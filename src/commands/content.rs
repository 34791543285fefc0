//! Sorting assets into folders, and replacing one with another.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, bail, ensure};
use serde::Serialize;
use setdress_model::{Command, Id, Kind, Level, field, folder};
use setdress_sdk::api::{Asset, AssetQuery};

use super::{Context, editing::print_answer};
use crate::{output::counted, source::find_each};

/// Of assets with one name, a kind that comes earlier is meant. A piece's mesh is called what its prefab is.
const KINDS: [Kind; 5] = [Kind::Prefab, Kind::Mesh, Kind::Material, Kind::Texture, Kind::Shader];

/// The asset that an id, a name or `FOLDER/NAME` means, of the first of `kinds` that has one.
fn find_asset(level: &Level, kinds: &[Kind], text: &str) -> Result<Id> {
    if let Ok(id) = text.trim().parse() {
        return level.kind(id).map(|_| id).ok_or_else(|| anyhow!("there is no asset {id}"));
    }
    let path = |id: Id| format!("{}/{}", level.folder(id), level.name(id));
    for &kind in kinds {
        let mut found: Vec<Id> = level.of_kind(kind).into_iter().map(|(id, _)| id).collect();
        found.retain(|id| {
            level.name(*id) == text || path(*id) == text || path(*id).ends_with(&format!("/{text}"))
        });
        match found[..] {
            [] => {}
            [id] => return Ok(id),
            _ => {
                let choices: Vec<_> =
                    found.iter().take(5).map(|id| format!("{} ({id})", path(*id))).collect();
                let count = counted(found.len(), kind.name());
                bail!("{count} are called {text:?}; give its folder too, or an id: {}", choices.join(", "))
            }
        }
    }
    bail!("no {} is called {text:?}", if let [kind] = kinds { kind.name() } else { "asset" })
}

/// The same for several, of a kind if one is given.
pub fn find_assets(level: &Level, kind: Option<Kind>, texts: &[String]) -> Result<Vec<Id>> {
    texts.iter().map(|text| find_asset(level, kinds(&kind), text)).collect()
}

fn kinds(kind: &Option<Kind>) -> &[Kind] {
    if kind.is_some() { kind.as_slice() } else { &KINDS }
}

/// Use one prefab, mesh, material or texture in place of another, as one undo step
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  setdress replace castle wall wall_broken
  setdress replace castle Stone "Mossy stone" --in Cellar --in "Yard/Well""#)]
pub struct Replace {
    level: String,
    /// The asset to stop using: its name, FOLDER/NAME or its id
    asset: String,
    /// The asset to use instead
    with: String,
    /// Only in this object and below it. May be given more than once [default: everywhere]
    #[arg(long = "in", value_name = "OBJECT")]
    objects: Vec<String>,
    /// The kind of both [default: the first of prefab, mesh, material and texture that has the name]
    #[arg(long)]
    kind: Option<Kind>,
    /// What the log shows
    #[arg(long, short = 'm')]
    label: Option<String>,
}

impl Replace {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        let (revision, mut level) = remote.level_at(None).await?;
        let asset = find_asset(&level, kinds(&self.kind), &self.asset)?;
        let kind = level.kind(asset);
        let preferred: Vec<Kind> = kind.iter().chain(kinds(&self.kind)).copied().collect();
        let with = find_asset(&level, &preferred, &self.with)?;
        let ids = if self.objects.is_empty() { vec![Id::LEVEL] } else { find_each(&level, &self.objects)? };

        let old = format!("the {} {:.200}", kind.map_or("asset", Kind::name), level.title(asset));
        let label = self.label.unwrap_or_else(|| format!("Replace {old} with {:.200}", level.title(with)));
        let commands = [Command::replace(ids, asset, with)];
        let edit =
            setdress_model::Edit { base: Some(revision), ..setdress_model::Edit::new(label, commands) };
        let place = if self.objects.is_empty() { "" } else { " there" };
        ensure!(!edit.plan(&mut level).is_ok_and(|it| it.writes.is_empty()), "nothing{place} uses {old}");
        print_answer(context, &remote.edit(&edit).await?)
    }
}

/// List the folders that assets are sorted into, move assets to one, or rename one
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  setdress folders castle
  setdress folders castle Dungeon/Walls
  setdress folders castle Dungeon/Doors --add gate portcullis
  setdress folders castle Dungeon/Doors --rename Shared/Doors"#)]
pub struct Folders {
    level: String,
    /// The folder to list or to change. "/" is the top
    folder: Option<String>,
    /// Move these assets to the folder, which is made if it is new
    #[arg(long, value_name = "ASSET", num_args = 1.., requires = "folder")]
    add: Vec<String>,
    /// The kind of those assets [default: the first of prefab, mesh, material, texture and shader that has the name]
    #[arg(long, requires = "add")]
    kind: Option<Kind>,
    /// Give the folder this path, with all that is below it
    #[arg(long, value_name = "PATH", requires = "folder", conflicts_with = "add")]
    rename: Option<String>,
}

#[derive(Serialize)]
struct FolderSummary {
    folder: String,
    assets: usize,
}

impl Folders {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        let (revision, level) = remote.level_at(None).await?;
        let mut assets = AssetQuery::default().run(&level);
        assets.retain(|asset| asset.kind.has(&field::FOLDER));
        let Some(path) = &self.folder else { return list(context, &assets) };
        let path = folder::canonical(path).map_err(|why| anyhow!(why))?;
        assets.retain(|asset| folder::below(&asset.folder, &path).is_some());
        ensure!(!assets.is_empty() || !self.add.is_empty() || path.is_empty(), "there is no folder {path:?}");

        let (label, commands): (_, Vec<_>) = if let Some(new) = &self.rename {
            let moved = |asset: &Asset| {
                let rest = folder::below(&asset.folder, &path).unwrap_or_default();
                level.move_to_folder(asset.id, &format!("{new}/{rest}"))
            };
            (format!("Rename the folder {path:.100} to {new:.100}"), assets.iter().map(moved).collect())
        } else if !self.add.is_empty() {
            let added = find_assets(&level, self.kind, &self.add)?;
            let label = format!("Move {} to the folder {path:.200}", counted(self.add.len(), "asset"));
            (label, added.into_iter().map(|id| level.move_to_folder(id, &path)).collect())
        } else {
            assets.sort_by(|a, b| a.folder.cmp(&b.folder));
            let row =
                |it: &Asset| [it.id.to_string(), it.kind.to_string(), it.name.clone(), it.folder.clone()];
            return context.output.print_table(&assets, row, "No assets.");
        };
        let edit =
            setdress_model::Edit { base: Some(revision), ..setdress_model::Edit::new(label, commands) };
        print_answer(context, &remote.edit(&edit).await?)
    }
}

fn list(context: &Context, assets: &[Asset]) -> Result<()> {
    let mut counts = BTreeMap::<&str, usize>::new();
    for asset in assets {
        *counts.entry(&asset.folder).or_default() += 1;
    }
    let folders: Vec<_> = counts
        .into_iter()
        .map(|(folder, assets)| FolderSummary { folder: folder.to_owned(), assets })
        .collect();
    let row = |it: &FolderSummary| [format!("{}/", it.folder), counted(it.assets, "asset")];
    context.output.print_table(&folders, row, "No assets.")
}

#[test]
fn every_kind_that_is_sorted_into_folders_is_found_by_name() {
    assert!(Kind::ALL.iter().all(|kind| kind.has(&field::FOLDER) == KINDS.contains(kind)));
}

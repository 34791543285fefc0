//! Listing, making and showing levels.

use std::collections::BTreeMap;

use anyhow::Result;
use setdress_model::{Id, Kind, Level, field, schema};
use setdress_sdk::api::LevelInfo;

use super::{Context, libraries::mention_updates};
use crate::{
    output::{self, counted, table},
    source::{LevelSource, find_object},
};

/// List the levels
#[derive(clap::Args)]
pub struct Levels {
    /// List the archived ones instead
    #[arg(long)]
    archived: bool,
    /// Only those with this in their name
    #[arg(long, value_name = "TEXT")]
    search: Option<String>,
}

impl Levels {
    pub async fn run(self, context: &Context) -> Result<()> {
        let all = context.connection.client()?.all_levels().await?;
        let names: BTreeMap<_, _> = all.iter().map(|level| (level.id, &level.name)).collect();
        let (mut levels, search) = (all.clone(), self.search.unwrap_or_default().to_lowercase());
        levels.retain(|level| level.archived == self.archived && level.name.to_lowercase().contains(&search));
        let row = |level: &LevelInfo| {
            let origin = level.fork.map(|fork| match names.get(&fork.level) {
                Some(name) => format!("branched from {name} at {}", fork.revision),
                None => "branched from a level that is deleted, or not open to you".to_owned(),
            });
            let protected = if level.protected { ", protected" } else { "" };
            [
                level.name.clone(),
                format!("revision {}{protected}", level.revision),
                origin.unwrap_or_default(),
            ]
        };
        let none = if all.is_empty() {
            "No levels yet. Make one with `setdress import`."
        } else {
            "No such levels."
        };
        context.output.print_table(&levels, row, none)
    }
}

/// Make an empty level
#[derive(clap::Args)]
pub struct Create {
    level: String,
}

impl Create {
    pub async fn run(self, context: &Context) -> Result<()> {
        let info =
            context.connection.level(&self.level)?.create("Create the level", &Level::default()).await?;
        context.output.print_line(&info, format!("Made {}.", info.name))
    }
}

/// Show a level as a tree, or as level JSON with --json
#[derive(clap::Args)]
pub struct Show {
    #[command(flatten)]
    source: LevelSource,
    /// Show this one object's fields, inherited ones too
    #[arg(long, value_name = "OBJECT")]
    object: Option<String>,
}

impl Show {
    pub async fn run(self, context: &Context) -> Result<()> {
        let loaded = self.source.load(context).await?;
        let level = &loaded.level;
        if let Some(text) = &self.object {
            let id = find_object(level, text)?;
            let resolved = level.address_of(id).and_then(|address| level.resolve(&address));
            let resolved = resolved.or_else(|| level.resolved().find(|it| it.id == id));
            let resolved = resolved
                .ok_or_else(|| anyhow::anyhow!("{} is deleted, or was never made", level.title(id)))?;
            let mut rows = vec![["id".to_owned(), id.to_string(), String::new()]];
            for (field, value) in resolved.object.fields() {
                let from = resolved.from.get(&field).map(|from| format!("from {}", level.title(*from)));
                rows.push([field.to_string(), value.to_string(), from.unwrap_or_default()]);
            }
            return context.output.print(&resolved.object, |_| table(rows, ""));
        } else if context.output.json {
            return output::bytes(&level.to_json(loaded.revision));
        }
        output::lines(outline(level, &self.source.level, loaded.revision))?;
        match &loaded.remote {
            Some(remote) if !level.libraries().is_empty() => mention_updates(remote).await,
            _ => Ok(()),
        }
    }
}

fn outline(level: &Level, name: &str, revision: u64) -> Vec<String> {
    /// Deeper nodes are not indented further, or a long chain would take the square of its length.
    const MAX_INDENT: usize = 40;
    let mut kinds = BTreeMap::<Kind, Vec<Id>>::new();
    for (id, kind) in level.live().into_iter().filter_map(|(id, object)| Some((id, object.kind()?))) {
        kinds.entry(kind).or_default().push(id);
    }
    let counts: Vec<_> = kinds.iter().map(|(kind, ids)| counted(ids.len(), kind.name())).collect();
    let counts = if counts.is_empty() { "empty".to_owned() } else { counts.join(", ") };
    let mut lines = vec![format!("{name}, revision {revision}: {counts}")];
    let others = kinds
        .into_iter()
        .filter(|(kind, _)| ![Kind::Node, Kind::Override].contains(kind))
        .flat_map(|(_, ids)| ids)
        .filter(|id| level.parent(*id).is_none());
    let mut pending: Vec<(usize, Id)> =
        level.children(None).into_iter().chain(others).rev().map(|id| (0, id)).collect();
    while let Some((depth, id)) = pending.pop() {
        let Some(object) = level.get(id) else { continue };
        let kind = object.kind().filter(|kind| *kind != Kind::Node).map(|kind| kind.to_string());
        let uses = [field::MESH, field::LIGHT, field::CAMERA, field::PREFAB, field::BASE].into_iter();
        let uses = uses.filter_map(|field| Some(format!("{field} {}", level.title(object.id(&field)?))));
        let hidden = (!object.flag(&field::VISIBLE)).then(|| "hidden".to_owned());
        let role = if object.flag(&field::TRIGGER) { "trigger" } else { "collider" };
        let built_in =
            [(field::SHAPE, "shape"), (field::COLLIDER, role), (field::MARKER, "marker")].into_iter();
        let built_in = built_in.filter_map(|(field, noun)| Some(format!("{} {noun}", object.text(&field)?)));
        let notes: Vec<_> = kind.into_iter().chain(uses).chain(built_in).chain(hidden).collect();
        let notes = if notes.is_empty() { String::new() } else { format!("  ({})", notes.join(", ")) };
        lines.push(format!("{id}  {}{}{notes}", "  ".repeat(depth.min(MAX_INDENT)), level.name(id)));
        pending.extend(level.children(Some(id)).into_iter().rev().map(|child| (depth + 1, child)));
    }
    lines
}

/// Print the kinds and their fields, and a level's own component types
#[derive(clap::Args)]
pub struct Schema {
    /// A level's name, or a level file
    level: Option<String>,
    /// Print the OpenAPI description of the server's API instead
    #[arg(long, conflicts_with = "level")]
    openapi: bool,
}

impl Schema {
    pub async fn run(self, context: &Context) -> Result<()> {
        if self.openapi {
            return crate::output::bytes((setdress_api::openapi().to_pretty_json()? + "\n").as_bytes());
        }
        let level = match self.level {
            Some(level) => LevelSource { level, at: None }.load(context).await?.level,
            None => Level::default(),
        };
        let page = schema::reference_page(&level);
        context.output.print(&schema::describe(&level), |_| page.lines())
    }
}

//! Making edits, and taking them back.

use std::{collections::BTreeSet, path::PathBuf};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use serde::{Deserialize, de::IntoDeserializer};
use setdress_model::{
    Address, Command, Field, Held, Id, Kind, Level, Object, Op, Value, field, schema::Type,
};
use setdress_sdk::{Remote, api::Answer};

use super::Context;
use crate::{
    files,
    output::{counted, message, shown},
    source::{find_each, find_object, find_of_kinds, has_path},
};

/// How many held or skipped writes an answer lists.
const LISTED: usize = 20;
pub const WHOLLY_HELD: &str = "nothing has landed: every write is held as a conflict";

/// Prints what became of an edit, and fails if nothing of it has landed.
pub fn print_answer(context: &Context, answer: &Answer) -> Result<()> {
    context.output.print(answer, answer_lines)?;
    require_landed(answer)
}

pub fn require_landed(answer: &Answer) -> Result<()> {
    ensure!(answer.changed > 0 || answer.held.is_empty(), WHOLLY_HELD);
    Ok(())
}

pub fn answer_lines(answer: &Answer) -> Vec<String> {
    let mut lines = vec![match &answer.label {
        Some(label) => format!("Revision {}: {label}", answer.revision),
        None => format!("Nothing changed. The level is at revision {}.", answer.revision),
    }];
    lines.extend(answer.created.iter().take(LISTED).map(|id| format!("  made {id}")));
    lines.extend(held_lines(&answer.skipped, "skipped", ""));
    lines.extend(held_lines(&answer.held, "held", "; see `setdress conflicts`"));
    lines
}

pub fn held_lines(writes: &[Held], outcome: &str, hint: &str) -> Vec<String> {
    if writes.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![format!("{} {outcome}{hint}:", counted(writes.len(), "write"))];
    // All the writes of a group or a new object are held for one cause, which is said once.
    let causes: Vec<&[Held]> = writes.chunk_by(|a, b| a.detail == b.detail).collect();
    for cause in causes.iter().take(LISTED) {
        lines.push(match cause {
            [held] => format!("  {} = {}: {}", held.field, shown(held.value.as_ref()), held.detail),
            many => format!("  {}: {}", counted(many.len(), "write"), many[0].detail),
        });
    }
    if causes.len() > LISTED {
        lines.push("  …".to_owned());
    }
    lines
}

/// Make one edit, given in JSON
#[derive(clap::Args)]
#[command(after_help = r#"Example:
  {"label": "Move the crate", "commands": [
    {"op": "update", "id": "<uuid>", "set": {"translation": [1, 0, 2]}}]}"#)]
pub struct Apply {
    level: String,
    /// The edit's file, or - for standard input
    file: PathBuf,
}

impl Apply {
    pub async fn run(self, context: &Context) -> Result<()> {
        let edit = setdress_model::from_json(&files::read(&self.file)?).context("the edit is malformed")?;
        print_answer(context, &context.connection.level(&self.level)?.edit(&edit).await?)
    }
}

/// Make an edit of one command, with objects by name
#[derive(clap::Args)]
#[command(after_help = r#"Examples:
  setdress edit harbour update "Crate 1" "Crate 2" --set visible=false
  setdress edit harbour add --set name=Lamp --set mesh=Lamp --set translation=[4,0,2]
  setdress edit harbour add --set name=Wall --set shape=box --set size=4,3,0.2 --set collider=convex
  setdress edit harbour update --set exposure=1.5
  setdress edit harbour apply "Boat 2" --part Mast --field translation
  setdress edit harbour reparent "Crate 1" --parent Boats"#)]
pub struct Edit {
    level: String,
    /// add, update, delete, duplicate, group, reorder, reparent, make-prefab, make-variant, revert, apply, unpack
    /// or unshare
    #[arg(value_parser = op)]
    op: Op,
    /// For update: the level itself unless given
    #[arg(value_name = "OBJECT")]
    objects: Vec<String>,
    /// A field's new value: JSON, text, or the name of the object that it refers to. null unsets
    #[arg(long, value_name = "FIELD=VALUE")]
    set: Vec<String>,
    /// For add: the new object's kind [default: node]
    #[arg(long)]
    kind: Option<Kind>,
    /// For an instance: the node of its prefab to override, after any nested instances on the way
    #[arg(long, value_name = "OBJECT")]
    part: Vec<String>,
    /// For apply: a field to move into the prefab [default: all that are overridden]
    #[arg(long = "field", value_name = "FIELD")]
    fields: Vec<Field>,
    /// For reparent: the new parent [default: the root]
    #[arg(long, value_name = "OBJECT")]
    parent: Option<String>,
    /// For reorder: the sibling to go before [default: the end]
    #[arg(long, value_name = "OBJECT")]
    before: Option<String>,
    /// For delete: delete it although it is in use
    #[arg(long)]
    force: bool,
    /// What the log shows
    #[arg(long, short = 'm', default_value = "", hide_default_value = true)]
    label: String,
}

fn op(text: &str) -> Result<Op, serde::de::value::Error> {
    Op::deserialize(text.replace('-', "_").into_deserializer())
}

/// Reads `FIELD=VALUE` by the field's type, so that a name of digits is text and a mesh can go by its name.
fn assignment(level: &Level, text: &str) -> Result<(Field, Value)> {
    let (name, typed) =
        text.split_once('=').ok_or_else(|| anyhow!("--set takes FIELD=VALUE, not {text:?}"))?;
    let field = Field::named(name.trim());
    let value = match field_type(level, &field) {
        Some(ty) => typed_value(level, Some(&ty), typed)?,
        None => with_ids_in_entries(level, &field, &typed_value(level, None, typed)?)?,
    };
    Ok((field, value))
}

/// None for a field whose entries each have a type of their own, such as a whole component.
fn field_type(level: &Level, field: &Field) -> Option<Type> {
    match (field.whole(), field.key()) {
        (field::COMPONENTS, key) => level.component_entry_type(key?).ok()?,
        (field::PARAMETERS, key) => {
            let after_slot = key?.split_once('.').filter(|(slot, _)| slot.parse::<usize>().is_ok());
            field_type(level, &Field::named(after_slot.map_or(key?, |(_, name)| name)))
        }
        (_, Some(key)) => field.spec()?.ty.member(key).cloned(),
        (_, None) => Some(field.spec()?.ty.clone()),
    }
}

fn with_ids_in_entries(level: &Level, field: &Field, value: &Value) -> Result<Value> {
    with_members(value, |key, member| {
        let entry = Field::named(&format!("{field}.{key}"));
        match field_type(level, &entry) {
            Some(ty) => with_ids(level, &ty, member),
            None => with_ids_in_entries(level, &entry, member),
        }
    })
}

/// The value with an object's id for each name that stands where the type has a reference.
fn with_ids(level: &Level, ty: &Type, value: &Value) -> Result<Value> {
    match (ty, value) {
        (Type::Reference(kinds), Value::Text(name)) => Ok(find_of_kinds(level, kinds, name)?.into()),
        (Type::List(item), Value::List(items)) => {
            Ok(Value::List(items.iter().map(|it| with_ids(level, item, it)).collect::<Result<_>>()?))
        }
        _ => with_members(value, |key, member| match ty.member(key) {
            Some(ty) => with_ids(level, ty, member),
            None => Ok(member.clone()),
        }),
    }
}

/// A map with each member changed. Any other value stays as it is.
fn with_members(value: &Value, change: impl Fn(&str, &Value) -> Result<Value>) -> Result<Value> {
    let Some(members) = value.as_map() else { return Ok(value.clone()) };
    let members = members.iter().map(|(key, member)| Ok((key.clone(), change(key, member)?)));
    Ok(Value::Map(members.collect::<Result<_>>()?))
}

pub fn typed_value(level: &Level, ty: Option<&Type>, typed: &str) -> Result<Value> {
    Ok(match (ty, typed.parse::<Value>()) {
        (_, Ok(Value::Null)) => Value::Null,
        (Some(Type::Reference(kinds)), _) => find_of_kinds(level, kinds, typed)?.into(),
        (_, Ok(text @ Value::Text(_))) => text,
        (Some(Type::Vector(_) | Type::Size { .. } | Type::Color(_) | Type::Rotation), Err(_)) => {
            format!("[{typed}]").parse().unwrap_or_else(|_| typed.into())
        }
        (Some(Type::Text | Type::Enum(_)), _) | (_, Err(_)) => typed.into(),
        (Some(ty), Ok(value)) => with_ids(level, ty, &value)?,
        (None, Ok(value)) => value,
    })
}

/// Refuses a measure of a shape or a collider that the node does not have, which would silently do nothing.
fn check_effect(level: &Level, command: &Command) -> Result<()> {
    let Ok(given) = Object::fitted(command.set.clone()) else { return Ok(()) };
    let resolve = |id: &Id| level.resolve(&Address { object: *id, part: command.part.clone() });
    let mut nodes: Vec<Object> =
        command.id.iter().chain(&command.ids).filter_map(resolve).map(|it| it.object).collect();
    nodes.retain(|it| it.kind() == Some(Kind::Node) && matches!(command.op, Op::Update | Op::Duplicate));
    nodes.extend((command.kind == Some(Kind::Node)).then(Object::default));
    for spec in given.names().filter(|field| Kind::Node.has(field)).filter_map(|field| field.spec()) {
        if let Some(when) = &spec.when
            && nodes.iter().any(|node| !spec.applies_to(&node.overlaid(&given)))
        {
            bail!("`{}` has no effect unless {when}", spec.name);
        }
    }
    Ok(())
}

/// Says how to name a part, if a path that was not found leads into an instance.
fn with_part_advice(level: &Level, paths: &[String], error: anyhow::Error) -> anyhow::Error {
    let lost = paths.iter().filter(|path| find_object(level, path).is_err());
    let mut fronts = lost.flat_map(|path| path.match_indices('/').map(|(at, _)| &path[..at]));
    let is_instance =
        |path| level.all().any(|(id, _)| level.prefab_of(id).is_some() && has_path(level, id, path));
    match fronts.find(|front| is_instance(*front)) {
        Some(instance) => {
            anyhow!("{error}. For a part of an instance, give {instance:?} and then --part NAME")
        }
        None => error,
    }
}

impl Edit {
    pub async fn run(self, context: &Context) -> Result<()> {
        let remote = context.connection.level(&self.level)?;
        let (revision, level) = remote.level_at(None).await?;
        let find = |text: &String| find_object(&level, text);
        let ids = match (self.op, &self.objects[..]) {
            (Op::Update, []) => vec![Id::LEVEL],
            (Op::Update, [name]) if *name == self.level => vec![find(name).unwrap_or(Id::LEVEL)],
            (op, []) if op != Op::Add => bail!("no object is given: add its name or id after the operation"),
            (_, names) => find_each(&level, names).map_err(|error| with_part_advice(&level, names, error))?,
        };
        // Each step of a part is looked for in the prefab that the step before is an instance of.
        let mut part = Vec::new();
        for text in &self.part {
            let prefab = part.last().or(ids.first()).and_then(|instance| level.prefab_of(*instance));
            let nodes = level.descendants(prefab.context("--part needs an instance of a prefab")?);
            let nodes = nodes.into_iter().filter_map(|id| Some((id, level.object(id)?.clone())));
            part.push(find_object(&nodes.collect(), text)?);
        }
        let is_asset = |id: &Id| level.kind(*id).is_some_and(Kind::is_asset);
        let has_assets = self.op == Op::Delete && ids.iter().any(is_asset);
        let warnings = if has_assets { uses_elsewhere(&remote, &ids).await } else { Vec::new() };
        let command = Command {
            part,
            kind: self.kind.or((self.op == Op::Add).then_some(Kind::Node)),
            set: self.set.iter().map(|text| assignment(&level, text)).collect::<Result<_>>()?,
            parent: self.parent.as_ref().map(find).transpose()?,
            before: self.before.as_ref().map(find).transpose()?,
            fields: self.fields,
            force: self.force,
            ..Command::new(self.op, ids)
        };
        check_effect(&level, &command)?;
        let edit =
            setdress_model::Edit { base: Some(revision), ..setdress_model::Edit::new(self.label, [command]) };
        print_answer(context, &remote.edit(&edit).await?)?;
        warnings.iter().for_each(message);
        Ok(())
    }
}

/// A line for each of these assets that other levels link and use.
async fn uses_elsewhere(remote: &Remote, assets: &[Id]) -> Vec<String> {
    let mut links = match remote.linked_by().await {
        Ok(links) => links,
        Err(error) => return vec![format!("warning: the levels that link it are not known: {error}")],
    };
    let assets = BTreeSet::from_iter(assets);
    links.retain(|link| link.users > 0 && assets.contains(&link.asset));
    let lines = links.chunk_by(|a, b| a.asset == b.asset).map(|links| {
        let levels: Vec<_> = links.iter().map(|it| format!("{} ({})", it.level, it.users)).collect();
        let (name, levels) = (&links[0].name, levels.join(", "));
        format!("warning: {name} is in use in {levels}, where the next update will be a conflict; `setdress undo` brings it back")
    });
    lines.collect()
}

/// Undo your own last step, as a new revision
#[derive(clap::Args)]
pub struct Undo {
    level: String,
}

impl Undo {
    pub async fn run(self, context: &Context) -> Result<()> {
        print_answer(context, &context.connection.level(&self.level)?.undo().await?)
    }
}

/// Redo what you last undid
#[derive(clap::Args)]
pub struct Redo {
    level: String,
}

impl Redo {
    pub async fn run(self, context: &Context) -> Result<()> {
        print_answer(context, &context.connection.level(&self.level)?.redo().await?)
    }
}

//! A plugin's component types are copied into each level that uses them. The level then needs no plugin
//! to be checked, shown or cooked.

use std::collections::{BTreeMap, BTreeSet};

use setdress_model::{Edit, EditError, Id, Kind, Level, Value, field};
use setdress_protocol::api::{Answer, Code, Declarations, Problem, declare_component};
use setdress_store::blocking;

use crate::Host;

/// Gives the level all of a plugin's types, and brings those that it has up to date.
pub async fn declare_types(host: &impl Host, name: &str) -> Result<Answer, Problem> {
    let caller = host.caller();
    let types = host.plugins().find(host.level(), name).await?.manifest.components;
    let label = format!("Declare component types (plugin {name})");
    host.in_room(move |room| {
        let commands = types.iter().map(|(name, it)| declare_component(room.level(), name, it, Id::random()));
        let edit = Edit::new(label, commands);
        room.edit(&caller, edit)
    })
    .await
}

/// Makes an edit, in the level or in a plugin's draft, after declaring the types that it is the first to use.
pub async fn edit_declaring_types(host: &impl Host, edit: Edit) -> Result<Answer, Problem> {
    let used = used_types(&edit);
    let mut types = BTreeMap::new();
    if !used.is_empty() {
        let plugins = host.plugins().for_level(host.level()).await?;
        let offered = plugins.into_iter().flat_map(|plugin| plugin.manifest.components);
        types.extend(offered.filter(|(name, _)| used.contains(name)));
    }
    if let Some(draft) = host.draft() {
        let (store, name) = (host.plugins().store.clone(), host.level().to_owned());
        return blocking(move || {
            let (edit, own) = with_types(edit, &types, || draft.level())?;
            draft.edit(edit, &store, &name).map(|answer| without(answer, &own))
        })
        .await;
    }
    let caller = host.caller();
    host.in_room(move |room| {
        let (edit, own) = with_types(edit, &types, || room.level().clone())?;
        room.edit(&caller, edit).map(|answer| without(answer, &own))
    })
    .await
}

/// The types that an edit sets components of.
fn used_types(edit: &Edit) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    let values = edit.commands.iter().flat_map(|command| &command.set);
    for (field, value) in values.filter(|(field, _)| field.whole() == field::COMPONENTS) {
        field.split(value, &mut |field, value| {
            let name = field.key().and_then(|key| key.split('.').next());
            names.extend(name.filter(|_| value.is_some()).map(str::to_owned));
        });
    }
    // An edit may declare a type by itself.
    for command in edit.commands.iter().filter(|command| command.kind == Some(Kind::ComponentType)) {
        if let Some(name) = command.set.get(&field::NAME).and_then(Value::as_str) {
            names.remove(name);
        }
    }
    names
}

/// The edit after the commands that add those of `types` that the level lacks, and the ids that they use.
fn with_types(
    mut edit: Edit,
    types: &BTreeMap<String, Declarations>,
    level: impl FnOnce() -> Level,
) -> Result<(Edit, Vec<Id>), Problem> {
    let id_of = |name: &String| edit.id.derive(format!("component type {name}"));
    let ids: Vec<Id> = types.keys().map(id_of).collect();
    if types.is_empty() {
        return Ok((edit, ids));
    }
    let mut level = level();
    // An id that is taken means that this edit has landed before.
    let lacking = types
        .iter()
        .zip(&ids)
        .filter(|((name, _), id)| level.component_type(name).is_none() && level.object(**id).is_none());
    let added: Vec<_> = lacking.map(|((name, it), id)| declare_component(&level, name, it, *id)).collect();
    let count = added.len();
    edit.commands.splice(..0, added);
    // A refusal must count the commands as their author does.
    if count > 0
        && let Err(EditError::Command { index, why }) = edit.plan(&mut level)
    {
        return Err(Code::Invalid.because(EditError::Command { index: index.saturating_sub(count), why }));
    }
    Ok((edit, ids))
}

/// An answer lists what its author's own commands made.
fn without(mut answer: Answer, ids: &[Id]) -> Answer {
    answer.created.retain(|id| !ids.contains(id));
    answer
}

//! Running a plugin's action, and landing what it did.

use std::{collections::BTreeMap, sync::Arc};

use setdress_model::{
    Level, Value,
    schema::{Type, components::declared_type},
};
use setdress_protocol::api::{
    ActionAnswer, ActionRequest, Code, Invocation, PluginAction, Problem, ProgramOutput, problem,
};
use setdress_store::blocking;

use crate::{
    Draft, Host,
    program::{self, invocation},
};

/// Runs an action, for a caller who may edit.
pub async fn run_action(
    host: &impl Host,
    name: &str,
    action: &str,
    request: ActionRequest,
) -> Result<ActionAnswer, Problem> {
    let plugin = host.plugins().find(host.level(), name).await?;
    let actions = &plugin.manifest.actions;
    let action = actions.iter().find(|it| it.name == action).ok_or_else(|| {
        let known: Vec<_> = actions.iter().map(|it| &it.name).collect();
        problem!(NotFound, "the plugin {name} has no action {action:?}; it has {known:?}")
    })?;
    let ActionRequest { id, mut selection, parameters } = request;
    let parameters = action.arguments(&parameters).map_err(|why| Code::Invalid.because(why))?;
    let mut listed = foldhash::HashSet::default();
    selection.retain(|id| listed.insert(*id));
    if (selection.len() as u64) < action.selection {
        let (title, least) = (&action.title, action.selection);
        return Err(problem!(Invalid, "{title} needs a selection of at least {least}"));
    }

    let caller = host.caller();
    if let Some(answer) = host.in_room(move |room| room.earlier_answer(&caller, id)).await? {
        return Ok(ActionAnswer { answer, message: None });
    }
    let _turn = host.plugins().turn().await?;
    let view = host.in_room(|room| Ok(room.view())).await?;
    if let Some(id) = selection.iter().find(|id| !view.level.is_live(**id)) {
        return Err(problem!(NotFound, "there is no object {id}"));
    }
    require_references(&view.level, action, &parameters)?;
    let common = invocation(host, view.revision);
    let invocation = Invocation { action: Some(action.name.clone()), selection, parameters, ..common };
    let draft = Arc::new(Draft::new(view.revision, view.level, true));
    let ProgramOutput { message, findings } = program::run(host, &plugin, &invocation, draft.clone()).await?;
    if findings.is_some() {
        return Err(program::failure(&plugin, "it printed findings, which only a check has"));
    }
    let (title, name, caller) = (action.title.clone(), name.to_owned(), host.caller());
    let proposal = blocking(move || Ok(draft.proposal(id, &title, &name))).await?;
    Ok(ActionAnswer { answer: host.in_room(move |room| proposal.land(room, &caller)).await?, message })
}

/// Each parameter that names an object must name a live one of its declared kind.
fn require_references(
    level: &Level,
    action: &PluginAction,
    values: &BTreeMap<String, Value>,
) -> Result<(), Problem> {
    let mut missing = None;
    for ((name, declaration), value) in action.parameters.iter().zip(values.values()) {
        let ty = declared_type(declaration).map_err(|why| Code::Invalid.because(why))?;
        ty.for_each_reference(value, &mut |id, kinds| {
            let fits = kinds.is_empty() || level.kind(id).is_some_and(|kind| kinds.contains(&kind));
            if !level.is_live(id) || !fits {
                let expected = Type::Reference(kinds.to_vec());
                missing = Some(problem!(NotFound, "the parameter {name}: {id} is not {expected}"));
            }
        });
    }
    missing.map_or(Ok(()), Err)
}

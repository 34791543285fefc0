//! Running plugins: their actions, and their checks before a cook.
//!
//! A program runs on the server that holds the level, under a token that lasts for that one run and
//! reads that one level. What it edits is a [`Draft`]. Only once it has ended well does the draft's
//! difference from the level go to the ruling, as one edit of the caller's.

mod components;
mod draft;
mod installing;
mod program;

use std::{collections::BTreeMap, sync::Arc};

use futures_util::future::join_all;
use setdress_model::{
    Id, Level, Value,
    schema::{Type, components::declared_type},
};
use setdress_protocol::api::{
    ActionAnswer, ActionRequest, CheckReport, Code, Finding, Invocation, PLUGIN_FORMAT, Plugin, PluginAction,
    PluginCheck, Problem, ProgramFinding, ProgramOutput, Severity,
};

pub(crate) use components::{declare, edit_declaring};
pub(crate) use draft::Draft;
pub(crate) use installing::{install, remove};
pub(crate) use program::Programs;

use crate::{App, blocking, room::Caller, tokens::Access};

/// How many names a finding's path has at most.
const PATH_NAMES: usize = 4;

/// Someone's use of the plugins of one level.
pub(crate) struct Errand<'a> {
    pub app: &'a Arc<App>,
    pub access: &'a Access,
    pub level: &'a str,
}

impl Errand<'_> {
    /// Those that are installed for the level.
    pub async fn plugins(&self) -> Result<Vec<Plugin>, Problem> {
        let store = self.app.store.clone();
        let mut plugins = blocking(move || Ok(store.plugins()?)).await?;
        plugins.retain(|plugin| plugin.covers(self.level));
        Ok(plugins)
    }

    pub async fn plugin(&self, name: &str) -> Result<Plugin, Problem> {
        let found = self.plugins().await?.into_iter().find(|plugin| plugin.manifest.name == name);
        found.ok_or_else(|| Code::NotFound.because(format_args!("{} has no plugin {name:?}", self.level)))
    }

    fn caller(&self) -> Caller {
        Caller { grant: self.access.grant.clone(), peer: None }
    }

    fn invocation(&self, revision: u64) -> Invocation {
        let (level, caller) = (self.level.to_owned(), self.access.grant.name.clone());
        Invocation { format: PLUGIN_FORMAT, level, revision, caller, ..Invocation::default() }
    }

    /// Runs an action, for a caller who may edit.
    pub async fn act(
        &self,
        name: &str,
        action: &str,
        request: ActionRequest,
    ) -> Result<ActionAnswer, Problem> {
        let (room, plugin) = (self.app.rooms.open(self.level).await?, self.plugin(name).await?);
        let actions = &plugin.manifest.actions;
        let action = actions.iter().find(|it| it.name == action).ok_or_else(|| {
            let known: Vec<_> = actions.iter().map(|it| &it.name).collect();
            Code::NotFound
                .because(format_args!("the plugin {name} has no action {action:?}; it has {known:?}"))
        })?;
        let ActionRequest { id, mut selection, parameters } = request;
        let parameters = action.arguments(&parameters).map_err(|why| Code::Invalid.because(why))?;
        let mut listed = foldhash::HashSet::default();
        selection.retain(|id| listed.insert(*id));
        if (selection.len() as u64) < action.selection {
            let (title, least) = (&action.title, action.selection);
            return Err(Code::Invalid.because(format_args!("{title} needs a selection of at least {least}")));
        }

        let caller = self.caller();
        if let Some(answer) = room.ask(move |room| draft::landed(room, &caller, id)).await? {
            return Ok(ActionAnswer { answer, message: None });
        }
        let _turn = self.app.programs.turn().await?;
        let view = room.view().await?;
        require_live(&view.level, &selection)?;
        require_references(&view.level, action, &parameters)?;
        let invocation = Invocation {
            action: Some(action.name.clone()),
            selection,
            parameters,
            ..self.invocation(view.revision)
        };
        let draft = Arc::new(Draft::new(view.revision, view.level, true));
        let ProgramOutput { message, findings } = self.run(&plugin, &invocation, draft.clone()).await?;
        if findings.is_some() {
            return Err(program::failure(&plugin, "it printed findings, which only a check has"));
        }
        let (title, name, caller) = (action.title.clone(), name.to_owned(), self.caller());
        let proposal = blocking(move || Ok(draft.proposal(id, &title, &name))).await?;
        Ok(ActionAnswer { answer: room.ask(move |room| proposal.land(room, &caller)).await?, message })
    }

    /// Runs every check on a revision.
    pub async fn check(&self, revision: u64) -> Result<CheckReport, Problem> {
        if self.access.draft.is_some() {
            return Err(Code::Forbidden.because("a plugin may not run checks or cook"));
        }
        let plugins = self.plugins().await?;
        let checks: Vec<_> = plugins
            .iter()
            .flat_map(|plugin| plugin.manifest.checks.iter().map(move |it| (plugin, it)))
            .collect();
        let mut findings = Vec::new();
        if !checks.is_empty() {
            let room = self.app.rooms.open(self.level).await?;
            let view = room.view().await?;
            let level = blocking(move || view.state(revision)).await?;
            let runs =
                checks.into_iter().map(|(plugin, check)| self.findings(plugin, check, revision, &level));
            for found in join_all(Vec::from_iter(runs)).await {
                findings.extend(found?);
            }
        }
        findings.sort_by_key(|finding| finding.severity);
        let passed = findings.iter().all(|finding| finding.severity != Severity::Error);
        Ok(CheckReport { revision, passed, findings })
    }

    async fn findings(
        &self,
        plugin: &Plugin,
        check: &PluginCheck,
        revision: u64,
        level: &Level,
    ) -> Result<Vec<Finding>, Problem> {
        let _turn = self.app.programs.turn().await?;
        let invocation = Invocation { check: Some(check.name.clone()), ..self.invocation(revision) };
        let output = self.run(plugin, &invocation, Draft::new(revision, level.clone(), false).into()).await;
        let silent = || program::failure(plugin, "it printed no \"findings\"");
        let found = match output.and_then(|output| output.findings.ok_or_else(silent)) {
            Err(Problem { code: Code::Failed, error }) => {
                vec![ProgramFinding { severity: Severity::Error, message: error, object: None }]
            }
            other => other?,
        };
        let (plugin, check, level) = (plugin.manifest.name.clone(), check.name.clone(), level.clone());
        let finding = move |ProgramFinding { severity, message, object }| {
            let name = object.map(|id| path(&level, id));
            Finding { plugin: plugin.clone(), check: check.clone(), severity, message, object, name }
        };
        blocking(move || Ok(found.into_iter().map(finding).collect())).await
    }
}

pub(crate) fn require_live(level: &Level, ids: &[Id]) -> Result<(), Problem> {
    match ids.iter().find(|id| !level.is_live(**id)) {
        Some(id) => Err(Code::NotFound.because(format_args!("there is no object {id}"))),
        None => Ok(()),
    }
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
            if !level.is_live(id)
                || !kinds.is_empty() && level.kind(id).is_none_or(|kind| !kinds.contains(&kind))
            {
                let expected = Type::Reference(kinds.to_vec());
                missing = Some(
                    Code::NotFound.because(format_args!("the parameter {name}: {id} is not {expected}")),
                );
            }
        });
    }
    missing.map_or(Ok(()), Err)
}

fn path(level: &Level, id: Id) -> String {
    let upwards = [id].into_iter().chain(level.ancestors(id)).take(PATH_NAMES);
    let mut names: Vec<_> = upwards.map(|id| level.title(id)).collect();
    names.reverse();
    names.join("/")
}

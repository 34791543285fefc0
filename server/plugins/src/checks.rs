//! Running the checks that a level must pass before it is cooked.

use futures_util::future::join_all;
use setdress_model::{Id, Level};
use setdress_protocol::api::{
    CheckReport, Code, Finding, Invocation, Plugin, PluginCheck, Problem, ProgramFinding, Severity, problem,
};
use setdress_store::blocking;

use crate::{
    Draft, Host,
    program::{self, invocation},
};

/// How many names a finding's path has at most.
const PATH_NAMES: usize = 4;

/// Runs every check on a revision.
pub async fn run_checks(host: &impl Host, revision: u64) -> Result<CheckReport, Problem> {
    let state = async {
        let view = host.in_room(|room| Ok(room.view())).await?;
        blocking(move || view.state(revision)).await
    };
    run_checks_on(host, revision, state).await
}

/// The same for a state that would follow that revision. It is worked out only if there are checks.
pub async fn run_checks_on(
    host: &impl Host,
    revision: u64,
    state: impl Future<Output = Result<Level, Problem>>,
) -> Result<CheckReport, Problem> {
    if host.draft().is_some() {
        return Err(problem!(Forbidden, "a plugin may not run checks or cook"));
    }
    let plugins = host.plugins().for_level(host.level()).await?;
    let checks: Vec<_> =
        plugins.iter().flat_map(|plugin| plugin.manifest.checks.iter().map(move |it| (plugin, it))).collect();
    let mut findings = Vec::new();
    if !checks.is_empty() {
        let level = state.await?;
        let runs = checks.into_iter().map(|(plugin, check)| run_check(host, plugin, check, revision, &level));
        for found in join_all(Vec::from_iter(runs)).await {
            findings.extend(found?);
        }
    }
    findings.sort_by_key(|finding| finding.severity);
    let passed = findings.iter().all(|finding| finding.severity != Severity::Error);
    Ok(CheckReport { revision, passed, findings })
}

async fn run_check(
    host: &impl Host,
    plugin: &Plugin,
    check: &PluginCheck,
    revision: u64,
    level: &Level,
) -> Result<Vec<Finding>, Problem> {
    let _turn = host.plugins().turn().await?;
    let invocation = Invocation { check: Some(check.name.clone()), ..invocation(host, revision) };
    let output =
        program::run(host, plugin, &invocation, Draft::new(revision, level.clone(), false).into()).await;
    let silent = || program::failure(plugin, "it printed no \"findings\"");
    let found = match output.and_then(|output| output.findings.ok_or_else(silent)) {
        Err(Problem { code: Code::Failed, error, .. }) => {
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

fn path(level: &Level, id: Id) -> String {
    let upwards = [id].into_iter().chain(level.ancestors(id)).take(PATH_NAMES);
    let mut names: Vec<_> = upwards.map(|id| level.title(id)).collect();
    names.reverse();
    names.join("/")
}

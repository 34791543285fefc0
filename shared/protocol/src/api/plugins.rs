//! Plugins: what is installed, what users ask of one, and what passes between the server and its program.

mod manifest;
mod package;

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::value::RawValue;
use setdress_model::{Address, Author, BlobHash, Id, Kind, Level, Value};
use utoipa::ToSchema;

pub use manifest::*;
pub use package::*;

use super::{Answer, Changes, Code, CostCheck, Problem, RESOLVED_BYTES, Time, problem};

/// How many errors the refusal of a cook names.
const NAMED_ERRORS: usize = 20;

/// An installed plugin, as its owner sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Plugin {
    pub manifest: Manifest,
    /// The hash of its files.
    pub package: BlobHash,
    /// The only levels that it is for, by name. Without this it is for all.
    pub levels: Option<Vec<String>>,
    #[schema(value_type = String)]
    pub installed_by: Author,
    pub installed: Time,
}

impl Plugin {
    pub fn covers(&self, level: &str) -> bool {
        self.levels.as_ref().is_none_or(|levels| levels.iter().any(|name| name == level))
    }
}

/// What a plugin offers to those who work on a level.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Offer {
    pub name: String,
    pub about: String,
    pub actions: Vec<PluginAction>,
    pub checks: Vec<PluginCheck>,
    #[schema(value_type = BTreeMap<String, BTreeMap<String, Value>>)]
    pub components: BTreeMap<String, Declarations>,
}

impl From<Plugin> for Offer {
    fn from(plugin: Plugin) -> Self {
        let Manifest { name, about, actions, checks, components, .. } = plugin.manifest;
        Self { name, about, actions, checks, components }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ActionRequest {
    /// An action that is sent twice under one id lands once.
    pub id: Id,
    /// The objects to work on, in the order in which they were chosen.
    pub selection: Vec<Id>,
    pub parameters: BTreeMap<String, Value>,
}

impl Default for ActionRequest {
    fn default() -> Self {
        Self { id: Id::random(), selection: Vec::new(), parameters: BTreeMap::new() }
    }
}

/// What became of all the edits of an action, which land as one.
#[derive(Clone, Debug, PartialEq, Serialize, ToSchema)]
pub struct ActionAnswer {
    #[serde(flatten)]
    pub answer: Answer,
    /// What the plugin has to say.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// A [`Value`] reads JSON's own text, to keep numbers exact, and so cannot be read through `flatten`.
impl<'de> Deserialize<'de> for ActionAnswer {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Rest {
            message: Option<String>,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let Rest { message } = serde_json::from_str(json.get()).map_err(de::Error::custom)?;
        Ok(Self { answer: serde_json::from_str(json.get()).map_err(de::Error::custom)?, message })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    /// Stops a cook.
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    pub plugin: String,
    pub check: String,
    pub severity: Severity,
    pub message: String,
    pub object: Option<Id>,
    /// What the object is called, after its nearest parents: `Cargo/Crate 1`.
    pub name: Option<String>,
}

impl std::fmt::Display for Finding {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { plugin, check, severity, message, object, name } = self;
        write!(out, "{} from {plugin}/{check}: ", ["error", "warning"][*severity as usize])?;
        if let Some((id, name)) = object.zip(name.as_ref()) {
            write!(out, "{name:?} ({id}): ")?;
        }
        out.write_str(message)
    }
}

/// What every check says of one revision. A check that cannot run counts as an error.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CheckReport {
    pub revision: u64,
    /// Whether there is no error.
    pub passed: bool,
    /// Errors first.
    pub findings: Vec<Finding>,
}

impl CheckReport {
    /// The refusal of a cook, if there is an error.
    pub fn require_passed(&self) -> Result<(), Problem> {
        let errors = &self.findings[..self.findings.partition_point(|it| it.severity == Severity::Error)];
        if errors.is_empty() {
            return Ok(());
        }
        let mut lines = vec![format!("revision {} fails its checks, so it is not cooked", self.revision)];
        lines.extend(errors.iter().take(NAMED_ERRORS).map(Finding::to_string));
        if errors.len() > NAMED_ERRORS {
            lines.push(format!("and {} more: see `setdress plugin check`", errors.len() - NAMED_ERRORS));
        }
        Err(Code::Failed.because(lines.join("\n")))
    }
}

/// Some objects of a level, to be sent with all that is needed to make sense of them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExcerptRequest {
    pub objects: Vec<Id>,
    /// Also the nodes and parts below them.
    pub below: bool,
}

/// What a plugin's program reads on standard input.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Invocation {
    pub format: u64,
    pub level: String,
    pub revision: u64,
    /// The name of the account that asked.
    pub caller: Author,
    pub action: Option<String>,
    pub check: Option<String>,
    pub selection: Vec<Id>,
    /// Every declared parameter, checked and with its default filled in.
    pub parameters: BTreeMap<String, Value>,
}

/// What a plugin's program prints on standard output.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ProgramOutput {
    pub message: Option<String>,
    /// A check must give them, even if there are none, so that one that did nothing does not pass.
    pub findings: Option<Vec<ProgramFinding>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProgramFinding {
    pub severity: Severity,
    pub message: String,
    #[serde(default)]
    pub object: Option<Id>,
}

/// The header that carries the server's `install.key` when a plugin is installed.
pub const INSTALL_KEY: &str = "setdress-install-key";

impl ExcerptRequest {
    pub fn run(&self, level: &Level, revision: u64, check: CostCheck) -> Result<Changes, Problem> {
        if let Some(id) = self.objects.iter().find(|id| !level.is_live(**id)) {
            return Err(problem!(NotFound, "there is no object {id}"));
        }
        let mut wanted: Vec<Address> = self.objects.iter().filter_map(|id| level.address_of(*id)).collect();
        let (mut open, mut opened) =
            (if self.below { self.objects.clone() } else { Vec::new() }, foldhash::HashSet::default());
        while let Some(id) = open.pop() {
            if opened.insert(id) {
                wanted.extend(level.parts(id).into_iter().chain([id.into()]));
                open.extend(level.live_children(Some(id)));
                check(wanted.len() as u64 * RESOLVED_BYTES)?;
            }
        }
        let (mut changes, mut cost) = (Changes::empty(revision), 0);
        while let Some(address) = wanted.pop() {
            let is_new = !changes.objects.contains_key(&address.id());
            let Some(resolved) = is_new.then(|| level.resolve(&address)).flatten() else { continue };
            let assets =
                resolved.object.references().filter(|id| level.kind(*id).is_some_and(Kind::is_asset));
            wanted.extend(assets.chain(level.parent(address.id())).map(Address::from));
            cost += changes.insert(resolved);
            check(cost)?;
        }
        Ok(changes)
    }
}

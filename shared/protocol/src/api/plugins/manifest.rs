//! `plugin.json`, in which a plugin says how it is run and what it offers.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Deserializer, Serialize, de::Error};
use setdress_model::{
    Command, Edit, EditError, Id, Kind, Level, Value, field, from_json, schema::components::declared_type,
};
use utoipa::ToSchema;

use crate::api::{Problem, problem};

pub const MANIFEST_FILE: &str = "plugin.json";
/// The version of the manifest, of the package and of what a program reads and prints.
pub const PLUGIN_FORMAT: u64 = 1;
const MAX_MANIFEST_BYTES: usize = 1 << 20;
const MAX_TIMEOUT_SECONDS: f64 = 600.0;
const MAX_NAME_BYTES: usize = 48;

/// Properties or parameters by name, each declared as `{"type": "number", "min": 0}` is.
pub type Declarations = BTreeMap<String, Value>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    #[serde(deserialize_with = "whole")]
    pub format: u64,
    pub name: String,
    #[serde(default)]
    pub version: String,
    #[serde(default)]
    pub about: String,
    /// The program and its arguments. The server runs it in the plugin's folder, with no shell.
    pub command: Vec<String>,
    /// What `setdress plugin install` runs in the plugin's folder first. A server never runs it.
    #[serde(default)]
    pub build: Vec<String>,
    /// How many seconds a run may take.
    #[serde(default = "default_timeout")]
    pub timeout: f64,
    /// How many mebibytes of memory each of its processes may take.
    #[serde(default = "default_memory", deserialize_with = "whole")]
    pub memory: u64,
    /// Whether it may use the network, beside its own server.
    #[serde(default)]
    pub network: bool,
    #[serde(default)]
    pub actions: Vec<PluginAction>,
    #[serde(default)]
    pub checks: Vec<PluginCheck>,
    /// The properties of each component type.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, BTreeMap<String, Value>>)]
    pub components: BTreeMap<String, Declarations>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PluginAction {
    pub name: String,
    /// What menus show: the name unless given.
    #[serde(default)]
    pub title: String,
    #[serde(default)]
    pub about: String,
    /// How many objects must be selected at least.
    #[serde(default, deserialize_with = "whole")]
    pub selection: u64,
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, Value>)]
    pub parameters: Declarations,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct PluginCheck {
    pub name: String,
    #[serde(default)]
    pub about: String,
}

fn default_memory() -> u64 {
    1024
}

fn default_timeout() -> f64 {
    60.0
}

/// Some JSON writers have only floats, and write 1 as `1.0`.
fn whole<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let value = Value::deserialize(deserializer)?;
    let number = value.as_f64().filter(|number| *number >= 0.0 && number.fract() == 0.0);
    let expected = || D::Error::custom(format_args!("expected a whole number, found {}", value.excerpt()));
    number.map(|number| number as u64).ok_or_else(expected)
}

/// Names go into URLs, command lines and the log as they are.
fn check_names<'a>(place: &str, names: impl IntoIterator<Item = &'a String>) -> Result<(), String> {
    let mut seen = BTreeSet::new();
    for name in names {
        let plain = name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter));
        if !plain || !name.starts_with(char::is_alphanumeric) || name.len() > MAX_NAME_BYTES {
            return Err(format!(
                "{place}: {name:?} is no name: use up to {MAX_NAME_BYTES} letters, digits, '-' and '_', \
                 starting with a letter or digit"
            ));
        } else if !seen.insert(name) {
            return Err(format!("{place}: {name:?} is there twice"));
        }
    }
    Ok(())
}

impl Manifest {
    /// Reads and checks a manifest. An error names the place.
    pub fn parse(bytes: &[u8]) -> Result<Self, Problem> {
        Self::read(bytes).map_err(|why| problem!(Invalid, "{MANIFEST_FILE}: {why}"))
    }

    fn read(bytes: &[u8]) -> Result<Self, String> {
        #[derive(Deserialize)]
        #[serde(expecting = "an object")]
        struct Version {
            #[serde(deserialize_with = "whole")]
            format: u64,
        }
        if bytes.len() > MAX_MANIFEST_BYTES {
            return Err(format!("it is over the limit of {MAX_MANIFEST_BYTES} bytes"));
        }
        // A later format may not parse as this one, so its version is read first.
        let Version { format } = from_json(bytes).map_err(|error| error.to_string())?;
        if format != PLUGIN_FORMAT {
            return Err(format!("it has format {format}, and this Setdress reads format {PLUGIN_FORMAT}"));
        }
        let mut manifest: Self = from_json(bytes).map_err(|error| error.to_string())?;
        for action in manifest.actions.iter_mut().filter(|action| action.title.is_empty()) {
            action.title.clone_from(&action.name);
        }
        manifest.check().map(|()| manifest)
    }

    fn check(&self) -> Result<(), String> {
        check_names("name", [&self.name])?;
        check_names("actions", self.actions.iter().map(|action| &action.name))?;
        check_names("checks", self.checks.iter().map(|check| &check.name))?;
        if self.command.first().is_none_or(String::is_empty) {
            return Err(
                "command: give the program and its arguments, such as [\"python3\", \"main.py\"]".into()
            );
        } else if !(0.1..=MAX_TIMEOUT_SECONDS).contains(&self.timeout) {
            return Err(format!("timeout: give seconds, from 0.1 to {MAX_TIMEOUT_SECONDS}"));
        }
        for (index, action) in self.actions.iter().enumerate() {
            let place = format!("actions[{index}].parameters");
            check_names(&place, action.parameters.keys())?;
            for (name, declaration) in &action.parameters {
                declared_type(declaration).map_err(|why| format!("{place}.{name}: {why}"))?;
            }
        }
        // What an empty level would refuse, every level would.
        self.components.iter().try_for_each(|(name, properties)| {
            let mut level = Level::default();
            let command = declare_component(&level, name, properties, Id::random());
            Edit::new("", [command]).plan(&mut level).map(drop).map_err(|error| match error {
                EditError::Command { why, .. } => format!("components.{name}: {why}"),
                other => other.to_string(),
            })
        })
    }
}

/// The command that gives `level` this component type: as the object `id`, unless it has one of the name.
pub fn declare_component(level: &Level, name: &str, properties: &Declarations, id: Id) -> Command {
    let add = || Command::add(Kind::ComponentType).id(id).set(field::NAME, name);
    let properties = Value::map(properties.iter().map(|(name, value)| (name.as_str(), value.clone())));
    level.component_type(name).map_or_else(add, Command::update).set(field::PROPERTIES, properties)
}

impl PluginAction {
    /// Every parameter's value, checked against its declaration or else taken from it.
    pub fn arguments(&self, given: &BTreeMap<String, Value>) -> Result<BTreeMap<String, Value>, String> {
        if let Some(name) = given.keys().find(|name| !self.parameters.contains_key(*name)) {
            let known: Vec<_> = self.parameters.keys().collect();
            return Err(format!("{} has no parameter {name:?}; it takes {known:?}", self.name));
        }
        let argument = |(name, declaration): (&String, &Value)| {
            let ty = declared_type(declaration)?;
            let value = given.get(name).filter(|value| **value != Value::Null).or(declaration.get("default"));
            let value = value.ok_or_else(|| format!("{} needs the parameter {name}: {ty}", self.name))?;
            Ok((name.clone(), ty.fit(value).map_err(|why| format!("the parameter {name}: {why}"))?))
        };
        self.parameters.iter().map(argument).collect()
    }
}

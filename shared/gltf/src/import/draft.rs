//! An object in the making: its fields, its extras and what it carries.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use setdress_import::{AtPlace, Draft, Loss, Result, invalid, stamp};
use setdress_model::{Id, Kind, MAX_DEPTH, Object, Value, field};

use super::Importer;
use super::links::FoundLinks;
use crate::carried::{Targets, graph, member, with_member};
use crate::fields::IN_EXTRAS;
use crate::file::document::{Extensions, Name, Raw};
use crate::specular_glossiness;

/// Level JSON wraps a value in a few more maps, and must still read back.
const MAX_NESTING: usize = MAX_DEPTH - 4;

pub struct ObjectDraft {
    kind: Kind,
    place: ListIndex,
    own: Draft,
    carried: Vec<(String, Value)>,
    /// What is carried and has its placeholders already.
    linked: Vec<(Arc<str>, Value)>,
}

impl Deref for ObjectDraft {
    type Target = Draft;

    fn deref(&self) -> &Draft {
        &self.own
    }
}

impl DerefMut for ObjectDraft {
    fn deref_mut(&mut self) -> &mut Draft {
        &mut self.own
    }
}

/// An entry of a top-level list.
struct ListIndex(&'static str, usize);

impl fmt::Display for ListIndex {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}[{}]", self.0, self.1)
    }
}

/// The uninterpreted properties of one glTF object.
#[derive(Default)]
pub struct CarriedPart(Vec<(String, Value)>);

impl CarriedPart {
    /// Takes all `extensions` but the `interpreted` ones.
    pub fn new(extensions: &Extensions, interpreted: &[&str], extras: Option<&Raw>) -> Result<Self> {
        let unknown = extensions.iter().filter(|(name, _)| !interpreted.contains(&name.as_str()));
        let unknown = unknown.map(|(name, raw)| Ok((name.as_str(), parse(raw).at(name).at("extensions")?)));
        let unknown = unknown.collect::<Result<Vec<_>>>()?;
        let extensions = (!unknown.is_empty()).then(|| Value::map(unknown));
        Ok(Self::default()
            .with("extensions", extensions)
            .with("extras", extras.map(parse).transpose().at("extras")?))
    }

    pub fn into_json(self) -> Value {
        if self.0.is_empty() { Value::Null } else { Value::map(self.0) }
    }

    pub fn with(mut self, key: &str, value: Option<impl Into<Value>>) -> Self {
        if let Some(value) = value {
            self.0.push((key.to_owned(), value.into()));
        }
        self
    }
}

pub fn parse(raw: &Raw) -> Result<Value> {
    match raw.get().parse::<Value>() {
        Ok(value) if value.depth() > MAX_NESTING => {
            Err(invalid!("a value nests deeper than the limit of {MAX_NESTING}"))
        }
        parsed => parsed.map_err(|error| invalid!("{error}")),
    }
}

impl ObjectDraft {
    pub fn new(kind: Kind, list: &'static str, index: usize) -> Self {
        Self {
            kind,
            place: ListIndex(list, index),
            own: Draft::default(),
            carried: Vec::new(),
            linked: Vec::new(),
        }
    }

    /// The object's index in its list.
    pub fn index(&self) -> usize {
        self.place.1
    }

    /// Takes what every glTF object may have. Gives `extras`, if they are a map.
    pub fn describe(
        &mut self,
        name: &Name,
        extensions: &Extensions,
        interpreted: &[&str],
        extras: &Option<Raw>,
    ) -> Result<Value> {
        self.set(field::NAME, name.as_deref());
        // Only a map can merge key by key. Other extras are carried whole.
        let (keyed, whole) = match extras {
            Some(raw) if raw.get().starts_with('{') => (parse(raw).at("extras")?, None),
            other => (Value::Null, other.as_ref()),
        };
        self.carried.extend(CarriedPart::new(extensions, interpreted, whole)?.0);
        let mut own = Vec::new();
        for (key, value) in keyed.as_map().unwrap_or_default() {
            match &**key {
                stamp::ID | stamp::BASE => {}
                // Blender turns booleans into numbers in some of its versions.
                stamp::EDITOR_ONLY if self.kind == Kind::Node => {
                    self.set(field::EDITOR_ONLY, value.as_bool().unwrap_or(value.as_int() != Some(0)))
                }
                stamp::COMPONENT_TYPES if self.kind == Kind::Level => {}
                stamp::COMPONENTS if self.kind == Kind::Node => match value {
                    // Blender does this to a map with anything in it that a custom property cannot hold.
                    Value::Text(_) => {
                        self.lose(Loss::LeftOut("components that were turned to text are not read"))
                    }
                    _ => self.set(field::COMPONENTS, value.clone()),
                },
                _ => match IN_EXTRAS.iter().find(|(field, name)| *name == &**key && self.kind.has(field)) {
                    Some((field, _)) if field.fit(value).is_ok() => self.set(field.clone(), value.clone()),
                    Some(_) => self.lose(Loss::Property(format!("{key} = {}", value.excerpt()))),
                    None => own.push((key.clone(), value.clone())),
                },
            }
        }
        if !own.is_empty() {
            self.set(field::EXTRAS, Value::Map(own.into()));
        }
        Ok(keyed)
    }

    /// Whether it can become an object with no links to resolve and no losses to report.
    pub fn is_self_contained(&self) -> bool {
        self.carried.is_empty() && self.losses.is_empty()
    }

    pub fn into_object(self) -> Result<Object> {
        // The level's own object has no `kind` field.
        let object = if self.kind == Kind::Level {
            Object::fitted(self.own.fields)
        } else {
            Object::new(self.kind, self.own.fields)
        };
        let object = object.map_err(|why| invalid!("{why}"))?;
        Ok(if self.kind == Kind::Material { specular_glossiness::imported(object) } else { object })
    }

    pub fn carry(&mut self, name: impl fmt::Display, part: CarriedPart) {
        if !part.0.is_empty() {
            self.note(&name.to_string(), Value::map(part.0));
        }
    }

    pub fn note(&mut self, key: &str, value: impl Into<Value>) {
        self.carried.push((key.to_owned(), value.into()));
    }

    /// Carries JSON that has its placeholders already.
    pub fn add_linked(&mut self, json: &Value, targets: Targets) {
        self.linked.extend_from_slice(json.as_map().unwrap_or_default());
        self.fields.extend(targets.into_fields());
    }
}

impl Importer<'_> {
    /// Puts placeholders in all that the draft carries so far.
    pub(super) fn link_carried(&mut self, draft: &mut ObjectDraft) -> Result<()> {
        if !draft.carried.is_empty() {
            let mut carried = Value::map(std::mem::take(&mut draft.carried));
            if let Some(extension) = member(&carried, &graph::PLACE).filter(|it| it.as_map().is_some()) {
                carried = with_member(&carried, &graph::PLACE, graph::with_stated_indices(extension));
            }
            let mut links = FoundLinks::of_object(draft.kind, &carried);
            let linked = self.link(&carried, &[], &mut links)?;
            draft.add_linked(&linked, links.targets);
            draft.losses.extend(links.losses);
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, id: Id, mut draft: ObjectDraft) -> Result<()> {
        self.link_carried(&mut draft)?;
        if !draft.linked.is_empty() {
            let linked = Value::map(std::mem::take(&mut draft.linked));
            draft.set(field::GLTF, linked);
        }
        for loss in draft.own.losses.drain(..) {
            self.warnings.add(&draft.place, loss);
        }
        self.objects.push((id, draft.into_object()?));
        Ok(())
    }
}

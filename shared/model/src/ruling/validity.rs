//! Whether a value makes sense in the level that holds it.

use foldhash::HashMap;

use super::{Candidate, Fault, Reason, not_held};
use crate::{
    Field, Home, Id, Kind, Level, LevelError, Value, field,
    level::MAX_PREFAB_DEPTH,
    schema::{self, Type, components, world},
};

/// How many bases a material or a component type may have above it.
const MAX_BASES: usize = 64;
/// How many parts one instance may have. Without a limit, 16 small nested prefabs could make billions.
const MAX_INSTANCE_PARTS: usize = 1_000_000;

/// Checks a whole level, such as one that is being imported.
///
/// Components and what a shader reads are taken as they are, since their declarations may have changed after
/// they were written.
pub fn validate(level: &Level) -> Result<(), LevelError> {
    let mut checker = Checker { level, prefabs: HashMap::default() };
    let mut objects: Vec<_> = level.all().collect();
    objects.sort_unstable_by_key(|(id, _)| *id);
    for (id, object) in objects {
        if level.kind(id).is_none() {
            return Err(LevelError::Invalid {
                id,
                field: field::KIND,
                why: "every object needs one".to_owned(),
            });
        }
        for (field, value) in object.fields() {
            let checked = match field.whole() {
                field::COMPONENTS | field::VALUES | field::TEXTURES | field::KEYWORDS => {
                    checker.belongs(id, &field)
                }
                _ => checker.check(id, &field, Some(&value)),
            };
            checked.map_err(|(_, why)| LevelError::Invalid { id, field, why })?;
        }
    }
    Ok(())
}

/// Holds the writes that are at fault in `level`, which has them applied. Says if there were any.
pub(super) fn hold_faulty(level: &Level, candidates: &mut [Candidate]) -> bool {
    let mut checker = Checker { level, prefabs: HashMap::default() };
    let mut found = false;
    for Candidate { write, fault, .. } in not_held(candidates) {
        *fault = checker.check(write.object, &write.field, write.value.as_ref()).err();
        found |= fault.is_some();
    }
    found || hold_past_part_limit(level, candidates)
}

/// Holds all that can add parts, if the level has too many. Says if it held any.
fn hold_past_part_limit(level: &Level, candidates: &mut [Candidate]) -> bool {
    // A kit brings thousands of prefabs that have no instance yet, and each count measures them all.
    let is_placed = |id| level.kind(id) == Some(Kind::Prefab) && level.users(id).next().is_some();
    let adds_parts = |Candidate { write, .. }: &&mut Candidate| match (&write.field, &write.value) {
        (&field::PREFAB, Some(_)) | (&field::DELETED, None) => true,
        (&field::PARENT, Some(_)) => matches!(level.home(write.object), Home::In(home) if is_placed(home)),
        _ => false,
    };
    let mut adding = not_held(candidates).filter(adds_parts).peekable();
    let Some(Err(why)) = adding.peek().map(|_| level.check_part_count()) else { return false };
    adding.for_each(|candidate| candidate.fault = Some(invalid(why.clone())));
    true
}

fn invalid(why: impl Into<String>) -> Fault {
    (Reason::Invalid, why.into())
}

struct Checker<'a> {
    level: &'a Level,
    /// The verdict on each prefab that has been looked at, with those that contain it.
    prefabs: HashMap<Id, Result<(), Fault>>,
}

/// How deep a prefab nests, and how many parts it has.
type Size = (usize, usize);

impl Checker<'_> {
    fn belongs(&self, id: Id, field: &Field) -> Result<(), Fault> {
        match self.level.kind(id) {
            None => Err((Reason::Deleted, format!("the object {id} has not been added"))),
            Some(kind) if !kind.has(field) => Err(invalid(format!("a {kind} has no such field"))),
            Some(_) => Ok(()),
        }
    }

    fn check(&mut self, id: Id, field: &Field, value: Option<&Value>) -> Result<(), Fault> {
        let level = self.level;
        if let Some(value) = value {
            self.belongs(id, field)?;
            self.references(field, value)?;
            if field.number >= field::TERRAIN.number {
                world::check(level, id, field, value).map_err(invalid)?;
            }
        }
        match (field.whole(), value) {
            (field::KIND, Some(kind)) => self.identity(id, kind),
            (field::DELETED, Some(_)) if matches!(level.kind(id), Some(Kind::Level | Kind::Override)) => {
                Err(invalid("it cannot be deleted; unset its fields instead"))
            }
            (field::PARENT, Some(Value::Id(parent))) if level.is_lifted(id) => {
                Err(match level.kind(*parent).zip(level.kind(id)) {
                    None => (Reason::Deleted, format!("there is no parent {parent}")),
                    Some((holder, kind)) if !holder.holds(kind) => {
                        invalid(format!("{} is a {holder}, which holds no {kind}", level.title(*parent)))
                    }
                    Some(_) => (Reason::Cycle, format!("{} would be inside itself", level.title(id))),
                })
            }
            (field::PARENT | field::PREFAB | field::DELETED, _) => match (level.home(id), level.kind(id)) {
                (Home::In(home), _) if level.kind(home) == Some(Kind::Prefab) => self.prefab(home),
                (Home::Level, Some(Kind::Prefab)) => self.prefab(id),
                _ => Ok(()),
            },
            (field::BASE | field::EXTENDS, Some(_)) => self.bases(id),
            (field::VALUES | field::TEXTURES | field::KEYWORDS, Some(value)) => {
                self.shader_input(id, field, value)
            }
            (field::PROPERTIES, Some(declaration)) => {
                identifier(field.key().unwrap_or_default())?;
                components::declared_type(declaration).map(drop).map_err(invalid)
            }
            (field::NAME, _) if level.kind(id) == Some(Kind::ComponentType) => {
                identifier(level.name(id))?;
                let taken =
                    level.component_types().any(|other| other != id && level.name(other) == level.name(id));
                if taken && level.is_live(id) {
                    Err(invalid("another component type has this name"))
                } else {
                    Ok(())
                }
            }
            _ => Ok(()),
        }
    }

    /// A material with no shader may set anything, as a base for those that have one.
    fn shader_input(&self, material: Id, field: &Field, value: &Value) -> Result<(), Fault> {
        let shader = self.level.inherited(material, &field::SHADER).and_then(|shader| shader.as_id());
        let Some(shader) = shader.and_then(|shader| self.level.get(shader)) else { return Ok(()) };
        let name = field.key().unwrap_or_default();
        let declaration = (shader.get(&field::PROPERTIES.entry(name))).ok_or_else(|| {
            invalid(format!("the shader {:?} declares no {name:?} of its own", shader.name()))
        })?;
        components::declared_type(&declaration).and_then(|ty| ty.fit(value)).map(drop).map_err(invalid)
    }

    fn identity(&self, id: Id, kind: &Value) -> Result<(), Fault> {
        if id == Id::LEVEL || *kind == Kind::Level.into() {
            return Err(invalid("the level's own object has the id of all zeros, and is not added"));
        }
        let derived = || self.level.address_of(id).is_some_and(|it| !it.part.is_empty() && it.id() == id);
        if *kind == Kind::Override.into() && !derived() {
            return Err(invalid("an override's id must derive from its instance and part"));
        }
        Ok(())
    }

    /// A reference may dangle, as it does once its target is deleted, but may not name the wrong kind.
    fn references(&self, field: &Field, value: &Value) -> Result<(), Fault> {
        let declared;
        let ty = match (field.whole(), field.key(), field.spec().map(|spec| &spec.ty)) {
            (field::COMPONENTS, Some(key), _) => {
                let Some(ty) = self.level.component_entry_type(key).map_err(invalid)? else { return Ok(()) };
                declared = ty;
                // Only the canonical spelling of an id is followed as a reference.
                let fitted = declared.fit(value).map_err(invalid)?;
                return self.kinds(&declared, &fitted);
            }
            (field::PARAMETERS, Some(key), _) => {
                return self.references(&schema::parameter(key).map_err(invalid)?, value);
            }
            (_, Some(key), ty) => ty.and_then(|ty| ty.member(key)),
            (_, None, ty) => ty,
        };
        ty.map_or(Ok(()), |ty| self.kinds(ty, value))
    }

    fn kinds(&self, ty: &Type, value: &Value) -> Result<(), Fault> {
        let mut verdict = Ok(());
        ty.for_each_reference(value, &mut |target, kinds| {
            // An override has the id of its part, which is a node.
            let kind =
                self.level.kind(target).map(|kind| if kind == Kind::Override { Kind::Node } else { kind });
            if let Some(found) = kind.filter(|kind| !kinds.is_empty() && !kinds.contains(kind)) {
                let expected = Type::Reference(kinds.to_vec());
                verdict = Err(invalid(format!(
                    "expected {expected}, and {} is a {found}",
                    self.level.title(target)
                )));
            }
        });
        verdict
    }

    fn bases(&self, id: Id) -> Result<(), Fault> {
        let bases = std::iter::successors(self.level.base(id), |id| self.level.base(*id));
        match bases.enumerate().find(|(count, base)| *base == id || *count == MAX_BASES) {
            Some((_, base)) if base == id => {
                Err((Reason::Cycle, format!("{} would be its own base", self.level.title(id))))
            }
            Some(_) => Err(invalid(format!("bases go deeper than the limit of {MAX_BASES}"))),
            None => Ok(()),
        }
    }

    /// Checks `prefab`, and every prefab that contains an instance of it.
    fn prefab(&mut self, prefab: Id) -> Result<(), Fault> {
        if let Some(verdict) = self.prefabs.get(&prefab) {
            return verdict.clone();
        }
        let level = self.level;
        let (mut sizes, mut pending) = (HashMap::default(), vec![prefab]);
        let mut queued = foldhash::HashSet::from_iter([prefab]);
        let mut verdict = Ok(());
        while let (Some(next), Ok(())) = (pending.pop(), &verdict) {
            verdict = self.measure(next, &mut Vec::new(), &mut sizes).map(drop);
            let homes =
                level.users_by(next, field::PREFAB).filter_map(|instance| match level.home(instance) {
                    Home::In(home) if level.kind(home) == Some(Kind::Prefab) => Some(home),
                    _ => None,
                });
            pending.extend(homes.filter(|home| queued.insert(*home)));
        }
        self.prefabs.insert(prefab, verdict.clone());
        verdict
    }

    fn measure(&self, prefab: Id, open: &mut Vec<Id>, sizes: &mut HashMap<Id, Size>) -> Result<Size, Fault> {
        let too_deep = || invalid(format!("prefabs nest deeper than the limit of {MAX_PREFAB_DEPTH}"));
        if let Some(size) = sizes.get(&prefab) {
            return Ok(*size);
        } else if open.contains(&prefab) {
            return Err((Reason::Cycle, format!("{} would contain itself", self.level.title(prefab))));
        } else if open.len() == MAX_PREFAB_DEPTH {
            return Err(too_deep());
        }
        open.push(prefab);
        let nodes = self.level.descendants(prefab);
        let (mut depth, mut parts) = (1, nodes.len());
        for inner in nodes.into_iter().filter_map(|node| self.level.prefab_of(node)) {
            let (inner_depth, inner_parts) = self.measure(inner, open, sizes)?;
            (depth, parts) = (depth.max(inner_depth + 1), parts + inner_parts);
        }
        open.pop();
        if depth > MAX_PREFAB_DEPTH {
            return Err(too_deep());
        } else if parts > MAX_INSTANCE_PARTS {
            return Err(invalid(format!(
                "{} would have more than the limit of {MAX_INSTANCE_PARTS} parts",
                self.level.title(prefab)
            )));
        }
        sizes.insert(prefab, (depth, parts));
        Ok((depth, parts))
    }
}

fn identifier(name: &str) -> Result<(), Fault> {
    if !components::is_identifier(name) {
        return Err(invalid(format!("{name:?} must be 1 to 64 letters, digits, _ or -")));
    }
    Ok(())
}

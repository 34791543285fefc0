//! The keys of a road's points and the exceptions of a scatter, which no client works out for itself.
//!
//! A road's points are in the order of their keys. A client that adds one must name it before the server has
//! answered, to show it and to edit it again offline. So it makes up a *tag*, and the planner gives the point
//! a key that sorts where it belongs and ends in the tag. The tag stands for that key from then on.

use std::collections::BTreeMap;

use super::{
    Command,
    planner::{Planned, Planner},
};
use crate::{
    Field, Id, Object, Value, field, order,
    schema::world::{Layout, pick_source},
};

/// Where there is no room, each new key is longer than the last, so one edit could ask for any length.
const MAX_KEY_BYTES: usize = 1024;

/// The tag that a field such as `path.#0123456789ab` names.
pub(super) fn point_tag(field: &Field) -> Option<&str> {
    let tag = field.key().filter(|_| field.whole() == field::PATH)?;
    let letters = tag.strip_prefix('#')?;
    (letters.len() >= 12 && order::is_valid(letters)).then_some(tag)
}

/// Whether a field of a scatter decides which instance a cell has.
pub(super) fn decides_instances(field: &Field) -> bool {
    Layout::FIELDS.contains(field) || *field == field::SOURCES
}

/// A key for a road's point that sorts between two others and ends in `tag`, if there is room. `low` is empty
/// for a first point, and a last has no `high`.
pub fn point_key(low: &str, high: Option<&str>, tag: &str) -> Option<String> {
    // A key may go on with a tag, or with whatever a script chose.
    fn digits(key: &str) -> &str {
        key.split(|letter: char| !letter.is_ascii_alphanumeric()).next().unwrap_or_default()
    }
    let short = match high {
        None => Some(order::after(digits(low))),
        Some(high) if low.is_empty() => order::before(digits(high)),
        Some(high) => order::between(digits(low), digits(high)),
    };
    let fits = |key: &String| {
        key.len() <= MAX_KEY_BYTES && low < key.as_str() && high.is_none_or(|high| key.as_str() < high)
    };
    short.map(|short| short + tag).filter(fits).or(Some(format!("{low}{tag}")).filter(fits))
}

impl Planner<'_> {
    /// An update of a road, with a key in the place of each tag.
    pub(super) fn update_points(&mut self, road: Id, command: &Command) -> Planned {
        self.preview();
        let points = self.level.object(road).map(|road| road.entries(&field::PATH)).unwrap_or_default();
        let keys: Vec<&str> = points.iter().map(|(key, _)| &**key).collect();
        let tagged = |field: &Field| {
            let tag = point_tag(field)?;
            keys.iter().copied().find(|key| key.ends_with(tag))
        };
        let low = match &command.after {
            Some(after) if point_tag(&field::PATH.entry(after)).is_none() => Some(after.as_str()),
            Some(after) => tagged(&field::PATH.entry(after)),
            None => None,
        };
        let mut low = low.or(keys.last().copied()).unwrap_or_default().to_owned();
        let high = keys.iter().copied().find(|key| *key > low.as_str());
        let mut keyed = command.clone();
        for (field, value) in &command.set {
            let Some(tag) = point_tag(field) else { continue };
            let key = match tagged(field) {
                Some(key) => field::PATH.entry(key),
                None => {
                    let no_room =
                        || format!("after: no key sorts next after {low:?}; use keys such as a0 and a1");
                    low = point_key(&low, high, tag).ok_or_else(no_room)?;
                    field::PATH.entry(&low)
                }
            };
            if let Some(seen) = keyed.expect.remove(field) {
                keyed.expect.insert(key.clone(), seen);
            }
            keyed.set.remove(field);
            keyed.set.insert(key, value.clone());
        }
        self.set(&road.into(), &keyed)
    }

    /// An update that may give a scatter another layout or other sources. Each exception that does not say which
    /// instance it is about is told, so that it stays with that.
    pub(super) fn update_layout(&mut self, scatter: Id, command: &Command) -> Planned {
        self.preview();
        let before = self.level.own_fields(scatter);
        self.set(&scatter.into(), command)?;
        self.preview();
        let after = self.level.own_fields(scatter);
        let keeps_sources = after.get(&field::SOURCES) == before.get(&field::SOURCES);
        if Layout::of(&after) == Layout::of(&before) && keeps_sources {
            return Ok(());
        }
        for (key, exception) in before.entries(&field::EXCEPTIONS) {
            let (field, old) = (field::EXCEPTIONS.entry(key), members(&exception));
            if keeps_sources && old.contains_key("layout") {
                continue;
            }
            let new = self.with_instance(&before, &field, old.clone());
            if new != old && !command.set.keys().any(|it| *it == field || it.contains(&field)) {
                self.write(scatter, field, Value::map(new));
            }
        }
        Ok(())
    }

    /// An exception with the layout and the source that its instance has in `scatter`, where it states none.
    fn with_instance(&self, scatter: &Object, field: &Field, mut exception: Members) -> Members {
        let layout = Layout::of(scatter).stated_in(&Value::map(exception.clone()));
        exception.entry("layout".to_owned()).or_insert_with(|| layout.to_value());
        let source = || {
            let mut numbers = field.key()?.split(',').map(|number| number.parse().ok());
            let (cell, seed) = ([numbers.next()??, numbers.next()??], layout.fields().number(&field::SEED));
            let source = pick_source(scatter.get(&field::SOURCES)?.as_list()?, seed as u64, cell)?.as_id()?;
            self.level.is_live(source).then_some(source)
        };
        // A removed instance must not keep a mesh in use.
        if exception.get("removed") != Some(&Value::Bool(true))
            && let Some(source) = source()
        {
            exception.entry("source".to_owned()).or_insert(source.into());
        }
        exception
    }

    /// Lays the members that a command gives over the exceptions that its author saw.
    pub(super) fn edit_instances(&mut self, scatter: Id, command: &Command) -> Planned {
        let last_stroke = self.level.live_children(Some(scatter)).map(|id| self.level.order(id)).max();
        let fields = self.level.own_fields(scatter);
        let mut update = command.clone();
        for (field, value) in &mut update.set {
            if field.whole() != field::EXCEPTIONS || field.key().is_none() {
                return Err(format!("{field}: this op sets only fields such as \"exceptions.12,-34\""));
            }
            let mut old = self.level.own(scatter, field).unwrap_or(Value::Null);
            if let Some(seen) = update.expect.get_mut(field) {
                // Until the server answers, an author does not know what it added to their last edit.
                let known = |exception: &Value| {
                    let mut members = members(field.fit(exception).as_ref().unwrap_or(exception));
                    members.retain(|name, _| !["after", "layout", "source"].contains(&name.as_str()));
                    members
                };
                if known(seen) == known(&old) {
                    *seen = old.clone();
                }
                old = seen.clone();
            }
            // Null drops the exception, and anything else that is no map is refused as usual.
            if value.as_map().is_some() {
                let mut new = members(&old);
                new.remove("removed");
                // What was erased before its first move does not reach an instance where it is moved to.
                if let Some(order) = last_stroke
                    && value.get("offset").is_some()
                    && old.get("offset").is_none()
                {
                    new.insert("after".to_owned(), order.into());
                }
                new.extend(members(value));
                *value = Value::map(self.with_instance(&fields, field, new));
            }
        }
        self.set(&scatter.into(), &update)
    }
}

type Members = BTreeMap<String, Value>;

fn members(exception: &Value) -> Members {
    let members = exception.as_map().unwrap_or_default().iter();
    members.map(|(name, value)| (name.to_string(), value.clone())).collect()
}

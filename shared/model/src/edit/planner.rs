//! Add, update and delete, as writes.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::{
    Command, Edit, EditError, Op, Plan,
    world::{decides_instances, point_tag},
};
use crate::{
    Address, Context, Delta, Field, Id, Kind, Level, Object, PROVENANCE, Reason, Seen, Value, Write, field,
    merge::TRANSFORM, order, rule,
};

/// How many writes one edit may come to. Duplicating doubles, so a short edit could ask for any number.
const MAX_WRITES: usize = 1_000_000;
/// And how large their values may be together, since one value can be set on many objects.
const MAX_WRITTEN_BYTES: usize = 64 << 20;
/// How many users of an asset a refusal names.
const NAMED_USERS: usize = 10;

pub(super) type Planned = Result<(), String>;

pub(super) struct Planner<'a> {
    pub level: &'a mut Level,
    pub plan: Plan,
    edit: &'a Edit,
    made_up: usize,
    /// The objects that this edit adds.
    added: HashMap<Id, Kind>,
    last_orders: HashMap<Option<Id>, String>,
    /// What is applied to the level for now, and how many writes that covers.
    previewed: (Vec<Delta>, usize),
    /// The size of the values so far, and how many writes that covers.
    measured: (usize, usize),
    /// The index of each command so far, and of its first write.
    starts: Vec<(usize, usize)>,
    /// What the edit deletes that is in use and must not be once it has ended, by command.
    unforced: Vec<(usize, Id)>,
    /// All that has been looked at for that.
    deleted: HashSet<Id>,
    /// The ids that commands set, by write. A later command may add the object.
    references: Vec<(usize, Id)>,
    /// The references that a new parent takes into or out of a prefab: the command, the user and the target.
    at_risk: Vec<(usize, Id, Id)>,
    /// Whether a write's validity depends on the level, so that only a trial can tell.
    needs_trial: bool,
    /// Whether it copies an instance, which can take the level past its limit of parts.
    adds_instances: bool,
}

impl<'a> Planner<'a> {
    pub fn new(level: &'a mut Level, edit: &'a Edit) -> Self {
        Self {
            level,
            plan: Plan::default(),
            edit,
            made_up: 0,
            added: HashMap::default(),
            last_orders: HashMap::default(),
            previewed: (Vec::new(), 0),
            measured: (0, 0),
            starts: Vec::new(),
            unforced: Vec::new(),
            deleted: HashSet::default(),
            references: Vec::new(),
            at_risk: Vec::new(),
            needs_trial: false,
            adds_instances: false,
        }
    }

    pub fn command(&mut self, index: usize, command: &Command) -> Planned {
        check_members(command)?;
        self.starts.push((index, self.plan.writes.len()));
        let mut listed = HashSet::default();
        let ids: Vec<Id> =
            command.id.iter().chain(&command.ids).copied().filter(|id| listed.insert(*id)).collect();
        if command.op == Op::Add {
            return self.add(command);
        } else if ids.is_empty() {
            return Err("id: it is missing".to_owned());
        }
        ids.iter().try_for_each(|id| self.kind(*id).map(drop).map_err(|why| format!("id: {why}")))?;
        if !matches!(command.op, Op::Update | Op::Delete) || !command.part.is_empty() {
            self.preview();
        }
        match command.op {
            Op::Add | Op::Update => ids.iter().try_for_each(|id| self.update(*id, command)),
            Op::Delete => ids.iter().try_for_each(|id| self.delete(index, *id, command.force)),
            Op::Duplicate => self.duplicate(&ids, command),
            Op::Group => self.group(&ids, command),
            Op::Reorder => self.expecting(&ids, command, |planner| planner.reorder(&ids, command.before)),
            Op::Reparent => self.expecting(&ids, command, |planner| planner.reparent(&ids, command.parent)),
            Op::MakePrefab => self.make_prefab(&ids, command),
            Op::MakeVariant => ids.iter().try_for_each(|id| self.make_variant(*id, command)),
            Op::Revert => ids.iter().try_for_each(|id| self.revert(*id, &command.part)),
            Op::Apply => self.apply(&ids, command),
            Op::Unpack => ids.iter().try_for_each(|id| self.unpack(*id)),
            Op::Unshare => ids.iter().try_for_each(|id| self.unshare(*id)),
            Op::EditInstance => ids.iter().try_for_each(|id| self.edit_instances(*id, command)),
            Op::Replace => self.replace(&ids, command),
        }?;
        self.check_size()
    }

    /// Checks what only the whole edit can show, and puts the level back.
    pub fn finish(mut self, planned: Result<(), EditError>) -> Result<Plan, EditError> {
        self.level.unapply(&std::mem::take(&mut self.previewed.0));
        planned?;
        if self.needs_trial || self.adds_instances || !self.references.is_empty() {
            let trial = rule(self.level, self.plan.writes.clone(), &Context::open());
            let verdict = self.check_trial(&trial.held);
            self.hold_dead_references();
            self.level.unapply(&trial.accepted);
            verdict?;
        }
        Ok(self.plan)
    }

    fn check_trial(&self, held: &[crate::Held]) -> Result<(), EditError> {
        let refuse = |write: usize, why: String| {
            let index = self.starts[self.starts.partition_point(|(_, start)| *start <= write) - 1].0;
            Err(EditError::Command { index, why: format!("{}: {why}", self.plan.writes[write].field) })
        };
        // A component's text may look like an id without being one.
        let is_missing = |write: usize, id| {
            self.kind(id).is_err() && self.plan.writes[write].field.whole() != field::COMPONENTS
        };
        if let Some((write, id)) = self.references.iter().find(|(write, id)| is_missing(*write, *id)) {
            return refuse(*write, format!("there is no object {id}"));
        }
        if let Some(held) = held.iter().find(|held| held.reason == Reason::Invalid) {
            let position =
                self.plan.writes.iter().rposition(|it| it.object == held.object && it.field == held.field);
            return refuse(position.unwrap_or_default(), held.detail.clone());
        }
        self.check_reach()?;
        self.unforced.iter().try_for_each(|&(index, id)| self.check_unused(index, id))
    }

    /// Notes the references from and to all that a new parent takes into or out of a prefab.
    pub fn note_references_at_risk(&mut self, ids: &[Id], parent: Option<Id>) {
        let (level, index) = (&*self.level, self.starts.last().map_or(0, |(index, _)| *index));
        let crossing = ids.iter().filter(|id| level.prefab_around(Some(**id)) != level.prefab_around(parent));
        let mut references = Vec::new();
        for node in crossing.flat_map(|id| [*id].into_iter().chain(level.descendants(*id))) {
            for id in [node].into_iter().chain(level.users(node).filter(|it| level.goes_with(*it, node))) {
                references.extend(level.dependants(id).map(|user| (index, user, id)));
                references.extend(level.own_fields(id).uses().map(|(_, target)| (index, id, target)));
            }
        }
        references.retain(|(_, user, target)| level.reaches(*user, *target));
        self.needs_trial |= !references.is_empty();
        self.at_risk.append(&mut references);
    }

    fn check_reach(&self) -> Result<(), EditError> {
        let level = &*self.level;
        let is_broken = |(_, user, target): &&(usize, Id, Id)| {
            level.is_in_effect(*user)
                && level.is_live(*target)
                && !level.reaches(*user, *target)
                && level.names(&level.own_fields(*user), *target)
        };
        let Some(&(index, user, target)) = self.at_risk.iter().filter(is_broken).min() else { return Ok(()) };
        let why = format!(
            "{} refers to {}, and could not from outside its prefab; change that reference first",
            level.title(user),
            level.title(target)
        );
        Err(EditError::Command { index, why })
    }

    /// A reference to something deleted would lead nowhere. The ruling itself holds a deleted parent.
    fn hold_dead_references(&mut self) {
        for (at, target) in std::mem::take(&mut self.references) {
            let Write { object, field, .. } = &self.plan.writes[at];
            let is_deleted = self.level.kind(target).is_some() && !self.level.is_live(target);
            if is_deleted && self.level.is_live(*object) && field.spec().is_some_and(|spec| !spec.weak) {
                self.plan.writes[at].seen = self.held_as_deleted(target);
            }
        }
    }

    fn check_unused(&self, index: usize, id: Id) -> Result<(), EditError> {
        let level = &*self.level;
        if level.is_in_effect(id) || level.dependants(id).next().is_none() {
            return Ok(());
        }
        let mut users: Vec<_> = level.dependants(id).collect();
        users.sort_unstable();
        let names: Vec<_> =
            users.iter().take(NAMED_USERS).map(|user| format!("{} ({user})", level.title(*user))).collect();
        let more = users
            .len()
            .checked_sub(NAMED_USERS + 1)
            .map_or_else(String::new, |more| format!(" and {} more", more + 1));
        let why = format!("{} is used by {}{more}", level.title(id), names.join(", "));
        Err(EditError::InUse { index, why, object: id, users })
    }

    /// Makes the level show the writes so far.
    pub fn preview(&mut self) {
        let pending = &self.plan.writes[std::mem::replace(&mut self.previewed.1, self.plan.writes.len())..];
        let blind = pending.iter().map(|write| Write { seen: Seen::Current, ..write.clone() }).collect();
        self.previewed.0.extend(rule(self.level, blind, &Context::open()).accepted);
    }

    pub fn kind(&self, id: Id) -> Result<Kind, String> {
        self.added
            .get(&id)
            .copied()
            .or_else(|| self.level.kind(id))
            .ok_or_else(|| format!("there is no object {id}"))
    }

    pub fn new_id(&mut self) -> Id {
        self.made_up += 1;
        Edit::made_up_id(self.edit.id, self.made_up)
    }

    /// The id of a copy of each. It does not depend on what else is copied, so a client that is offline can work it
    /// out, and name the copy in its next edit.
    pub fn new_ids<'o>(&mut self, originals: impl IntoIterator<Item = (Id, &'o Object)>) -> HashMap<Id, Id> {
        let (seed, mut copies) = (self.new_id(), HashMap::default());
        let mut places = HashMap::<_, Vec<Id>>::default();
        for (id, object) in originals {
            // What has no parent is tied with nothing, not even its own children.
            let parent = object.id(&field::PARENT).ok_or(id);
            places.entry((parent, object.text(&field::ORDER))).or_default().push(id);
        }
        for tied in places.into_values() {
            let ids = tied.iter().map(|id| seed.derive(*id)).collect();
            copies.extend(order::assign_copy_ids(tied, ids));
        }
        copies
    }

    /// The same, for objects of the level.
    pub fn copy_ids(&mut self, originals: &[Id]) -> HashMap<Id, Id> {
        let objects: Vec<Object> = originals.iter().map(|id| self.level.own_fields(*id)).collect();
        self.new_ids(originals.iter().copied().zip(&objects))
    }

    pub fn next_order(&mut self, parent: Option<Id>) -> String {
        let last = self.last_orders.entry(parent);
        last.and_modify(|last| *last = order::after(last))
            .or_insert_with(|| self.level.next_order(parent))
            .clone()
    }

    pub fn write(&mut self, object: Id, field: Field, value: impl Into<Value>) {
        let value = Some(value.into()).filter(|value| *value != Value::Null);
        self.plan.writes.push(Write { object, field, seen: Seen::Current, value });
    }

    /// Adds an object whose fields are canonical already, such as a copy.
    pub fn create(&mut self, id: Id, object: &Object) -> Planned {
        self.added.extend(object.kind().map(|kind| (id, kind)));
        self.adds_instances |= object.has(&field::PREFAB);
        self.plan.writes.extend(Write::of(&Delta::creating(id, object.without(&PROVENANCE))));
        self.check_size()
    }

    fn check_size(&mut self) -> Planned {
        let (writes, (bytes, measured)) = (&self.plan.writes, &mut self.measured);
        *bytes += writes.iter().skip(*measured).map(Write::size).sum::<usize>();
        *measured = writes.len();
        if writes.len() > MAX_WRITES {
            Err(format!("the edit makes more than the limit of {MAX_WRITES} writes"))
        } else if *bytes > MAX_WRITTEN_BYTES {
            Err(format!("the edit writes more than the limit of {} MiB of values", MAX_WRITTEN_BYTES >> 20))
        } else {
            Ok(())
        }
    }

    fn add(&mut self, command: &Command) -> Planned {
        let kind = command.kind.ok_or("kind: it is missing")?;
        let id = command.id.unwrap_or_else(|| self.new_id());
        if self.kind(id).is_ok() {
            return Err(format!("id: {id} exists already"));
        } else if matches!(kind, Kind::Level | Kind::Override) {
            return Err(format!("kind: no {kind} is added by hand; use \"update\""));
        } else if kind == Kind::ComponentType && !command.set.contains_key(&field::NAME) {
            return Err("name: a component type needs one".to_owned());
        }
        let parent = command.set.get(&field::PARENT).and_then(|it| field::PARENT.fit(it).ok()?.as_id());
        if kind.needs_parent() && !command.set.contains_key(&field::PARENT) {
            return Err(format!("parent: a {kind} needs one"));
        }
        self.added.insert(id, kind);
        self.plan.created.push(id);
        self.write(id, field::KIND, kind);
        if kind.has_parent() && !command.set.contains_key(&field::ORDER) {
            let order = self.next_order(parent);
            self.write(id, field::ORDER, order);
        }
        if kind.is_world() && kind.has(&field::SEED) && !command.set.contains_key(&field::SEED) {
            let [first, second, third, ..] = *id.derive("seed").as_bytes();
            self.write(id, field::SEED, i64::from(u32::from_le_bytes([first, second, third, 0])));
        }
        self.set(&id.into(), command)
    }

    /// The address that a command's `id` and `part` name.
    pub fn address(&self, id: Id, part: &[Id]) -> Result<Address, String> {
        let address = Address { object: id, part: part.to_vec() };
        match part {
            [] => Ok(self.level.address_of(id).unwrap_or(address)),
            // Writes to a deleted instance or part are well formed, and are held.
            _ if self.deleted_on(&address).is_some() || self.level.resolve(&address).is_some() => Ok(address),
            // So is one that its author was still shown, as after their own queued unpacking.
            _ if self.edit.base.is_some()
                && part.iter().all(|it| self.level.kind(*it) == Some(Kind::Node)) =>
            {
                Ok(address)
            }
            _ => Err(format!("part: {} has no such part", self.level.title(id))),
        }
    }

    /// The first of a part's instance and nodes that is deleted.
    fn deleted_on(&self, address: &Address) -> Option<Id> {
        let mut nodes = [address.object].into_iter().chain(address.part.iter().copied());
        nodes.find(|id| self.level.kind(*id) == Some(Kind::Node) && !self.level.is_live(*id))
    }

    fn update(&mut self, id: Id, command: &Command) -> Planned {
        if command.part.is_empty() && command.set.keys().any(|field| point_tag(field).is_some()) {
            return self.update_points(id, command);
        } else if command.part.is_empty() && command.set.keys().any(decides_instances) {
            return self.update_layout(id, command);
        }
        let address = self.address(id, &command.part)?;
        let first = self.plan.writes.len();
        if address.part.is_empty() {
            self.set(&address, command)?;
            if !command.set.contains_key(&field::GENERATED_BY) {
                let further = self.level.hold_generated_geometry(&mut self.plan.writes[first..]);
                self.plan.writes.extend(further);
            }
            return Ok(());
        }
        self.make_override(&address)?;
        self.set(&address, command)?;
        let held = match self.deleted_on(&address) {
            Some(deleted) if deleted != address.object => self.held_as_deleted(deleted),
            None if self.level.resolve(&address).is_none() => Seen::Held(
                Reason::Changed,
                format!("{} no longer has this part", self.level.title(id)).into(),
            ),
            _ => return Ok(()),
        };
        self.plan.writes[first..].iter_mut().for_each(|write| write.seen = held.clone());
        Ok(())
    }

    /// Makes the override of a part, unless it is there.
    pub fn make_override(&mut self, address: &Address) -> Planned {
        if self.kind(address.id()).is_err() {
            self.create(address.id(), &address.empty_override())?;
        }
        Ok(())
    }

    fn held_as_deleted(&self, id: Id) -> Seen {
        Seen::Held(Reason::Deleted, format!("{} is deleted", self.level.title(id)).into())
    }

    /// Plans an operation that moves objects. It is held for each that is not as `expect` says.
    fn expecting(
        &mut self,
        ids: &[Id],
        command: &Command,
        plan: impl FnOnce(&mut Self) -> Planned,
    ) -> Planned {
        let mut stale = HashSet::default();
        for &id in ids.iter().filter(|_| !command.expect.is_empty()) {
            for (field, expected) in
                fitted(&command.expect, self.kind(id)?).map_err(|why| format!("expect: {why}"))?
            {
                if self.seen(&id.into(), &field, &expected) != Seen::Value(self.level.own(id, &field)) {
                    stale.insert(id);
                }
            }
        }
        let first = self.plan.writes.len();
        plan(self)?;
        for write in self.plan.writes[first..].iter_mut().filter(|write| stale.contains(&write.object)) {
            write.seen = Seen::Stale;
        }
        Ok(())
    }

    /// Writes a command's `set` to an object that exists or has just been added.
    pub fn set(&mut self, address: &Address, command: &Command) -> Planned {
        let (id, kind) = (address.id(), self.kind(address.id())?);
        let expected = fitted(&command.expect, kind).map_err(|why| format!("expect: {why}"))?;
        let mut values = fitted(&command.set, kind)?;
        let has_other_parent = kind == Kind::Node
            && expected
                .get(&field::PARENT)
                .is_some_and(|parent| *parent != self.level.own(id, &field::PARENT));
        // Unsetting a map or a component unsets all that is in it.
        let emptied = values
            .iter()
            .filter(|(field, value)| value.is_none() && field.spec().is_some_and(|it| it.is_keyed()));
        let emptied: Vec<Field> = emptied.map(|(field, _)| field.clone()).collect();
        if !emptied.is_empty() {
            self.preview();
            for (field, _) in self.level.object(id).into_iter().flat_map(Object::fields) {
                if emptied.iter().any(|outer| outer.contains(&field)) {
                    values.entry(field).or_insert(None);
                }
            }
            values.retain(|field, _| field.key().is_some() || !emptied.contains(field));
        }
        for (field, value) in values {
            if field == field::KIND && value != Some(kind.into()) {
                return Err("kind: it is written once".to_owned());
            }
            let covered = || command.expect.keys().any(|outer| outer.contains(&field)).then_some(&None);
            let mut seen = expected
                .get(&field)
                .or_else(covered)
                .map_or(Seen::Current, |seen| self.seen(address, &field, seen));
            if has_other_parent && TRANSFORM.contains(&field) {
                seen = Seen::Stale;
            }
            if field == field::PARENT && self.level.kind(id) == Some(Kind::Node) {
                self.note_references_at_risk(&[id], value.as_ref().and_then(Value::as_id));
            }
            for target in value.iter().flat_map(Value::ids) {
                self.references.push((self.plan.writes.len(), target));
            }
            self.needs_trial |= field.key().is_some()
                || kind == Kind::ComponentType
                || kind.is_world()
                || [field::DELETED, field::INSTANCES, field::BLEND].contains(&field);
            let write = Write { object: id, field, seen, value };
            if write.sets_link() {
                return Err(format!("{}: only linking and updating write it", write.field));
            }
            self.plan.writes.push(write);
        }
        self.check_size()
    }

    /// An author who saw an inherited or default value saw the field unset.
    fn seen(&self, address: &Address, field: &Field, expected: &Option<Value>) -> Seen {
        let shown = || match address.part[..] {
            [] => self.level.value(address.object, field),
            _ => self.level.part_value(address, field),
        };
        let unset = self.level.own(address.id(), field).is_none() && *expected == shown();
        Seen::Value(expected.clone().filter(|_| !unset))
    }

    fn delete(&mut self, index: usize, id: Id, force: bool) -> Planned {
        match self.kind(id)? {
            Kind::Level => return Err("id: the level itself cannot be deleted".to_owned()),
            Kind::Override => {
                return Err("id: a part cannot be deleted; hide it, or unpack its instance".to_owned());
            }
            _ if force => {}
            // A later command may yet use an asset.
            kind if kind.is_asset() || kind == Kind::Layer => self.unforced.push((index, id)),
            _ => self.note_uses_below(index, id),
        }
        self.needs_trial |= !self.unforced.is_empty();
        self.write(id, field::DELETED, true);
        Ok(())
    }

    /// Notes what is in use of an object, all below it and their parts.
    fn note_uses_below(&mut self, index: usize, id: Id) {
        let level = &*self.level;
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            if self.deleted.insert(id) {
                pending.extend(level.live_children(Some(id)));
                pending.extend(level.users(id).filter(|user| level.goes_with(*user, id)));
                if level.dependants(id).next().is_some() {
                    self.unforced.push((index, id));
                }
            }
        }
    }
}

/// A command's values, split into keys and made canonical.
fn fitted(values: &BTreeMap<Field, Value>, kind: Kind) -> Result<BTreeMap<Field, Option<Value>>, String> {
    let mut flat = Vec::new();
    for (field, value) in values {
        if !kind.has(field) {
            let holder = if kind == Kind::Override { "part of an instance" } else { kind.name() };
            return Err(format!("{field}: a {holder} has no such field"));
        }
        field.split(value, &mut |field, value| flat.push((field, value)));
    }
    let fit = |(field, value): (Field, Option<Value>)| match value.map(|value| field.fit(&value)).transpose()
    {
        Ok(value) => Ok((field, value)),
        Err(why) => Err(format!("{field}: {why}")),
    };
    flat.into_iter().map(fit).collect()
}

/// A member that the command would ignore is a mistake to point out.
fn check_members(command: &Command) -> Planned {
    use Op::*;
    let op = command.op;
    let members = [
        ("ids", !command.ids.is_empty(), op != Add),
        ("part", !command.part.is_empty(), matches!(op, Update | Revert | Apply | Replace)),
        ("fields", !command.fields.is_empty(), op == Apply),
        ("kind", command.kind.is_some(), op == Add),
        (
            "set",
            !command.set.is_empty(),
            matches!(op, Add | Update | Duplicate | Group | MakePrefab | MakeVariant | EditInstance),
        ),
        ("expect", !command.expect.is_empty(), matches!(op, Update | Reparent | Reorder | EditInstance)),
        ("parent", command.parent.is_some(), op == Reparent),
        ("before", command.before.is_some(), op == Reorder),
        ("after", command.after.is_some(), op == Update),
        ("asset", command.asset.is_some(), op == Replace),
        ("with", command.with.is_some(), op == Replace),
        ("force", command.force, op == Delete),
    ];
    match members.into_iter().find(|(_, given, taken)| *given && !taken) {
        Some((name, ..)) => Err(format!("{name}: this op does not take it")),
        None => Ok(()),
    }
}

impl Write {
    /// About how many bytes its key and value take when they are stored.
    pub fn size(&self) -> usize {
        self.field.key().map_or(0, str::len) + self.value.as_ref().map_or(0, Value::size)
    }
}

//! Working out links to a library's assets, their updates and their end.

use std::collections::{BTreeMap, BTreeSet};

use setdress_import::{LibraryState, UpdateNeeded, Updates, is_stand_in, link_assets, unlink_assets};
use setdress_model::{Context, Delta, Id, Kind, Level, Object, PROVENANCE, Write, field};
use setdress_protocol::api::{
    Answer, AssetLink, ChangeCounts, ChangeKind, LinkRequest, Linked, Problem, WaitingUpdate, problem,
};

use super::{
    Change, View,
    diff::{names_in, readable_changes},
};

const LISTED_CHANGES: usize = 1000;

/// By library.
type WaitingUpdates = BTreeMap<Id, WaitingUpdate>;

/// A change to what a level links, which has yet to be submitted.
pub struct LibraryChange {
    pub label: String,
    pub change: Change,
}

/// A library that a level links, as the caller has opened it.
pub struct LinkedLibrary {
    pub view: View,
    /// The state to update to, if not its newest.
    pub at: Option<String>,
    /// Whether its update is asked for. The others still have a say in assets that come through several.
    pub is_chosen: bool,
}

/// The libraries that these changes link, or link again.
pub(crate) fn linked_libraries(deltas: &[Delta]) -> BTreeSet<Id> {
    let mut libraries = BTreeSet::new();
    for delta in deltas {
        libraries.extend(delta.after.link().map(|link| link.through));
        if delta.id == Id::LEVEL {
            libraries.extend(delta.after.libraries().into_keys());
        }
    }
    libraries
}

impl View {
    fn as_library(&self, at: Option<&str>) -> Result<LibraryState<'_>, Problem> {
        let (revision, level) = self.state_at(at)?;
        let arrival = Box::new(|id| self.last_write(id, Some(&field::DELETED)));
        Ok(LibraryState { id: self.record().id, name: self.record().name.clone(), revision, level, arrival })
    }

    /// Whether this level links `other`, or has an asset of it that came through a third.
    pub fn links(&self, other: Id) -> bool {
        self.level.libraries().contains_key(&other)
            || self.level.linked_assets().iter().any(|(_, link)| link.level == other)
    }

    /// Gives what to tell the caller too, but for the answer. It lets this level name the assets' blobs.
    pub fn prepare_link(
        &self,
        library: &View,
        request: &LinkRequest,
    ) -> Result<(LibraryChange, Linked), Problem> {
        let (at, assets) = (request.at.as_deref(), request.assets.as_deref());
        let (library, named) = (library.as_library(at)?, assets.unwrap_or_default());
        let LibraryState { name, level: source, .. } = &library;
        if let Some(&id) = named.iter().find(|id| !library.is_linkable(**id)) {
            return Err(match source.get(id).and_then(Object::kind) {
                Some(kind) => problem!(
                    Invalid,
                    "{} is a {kind}, which is linked only with its prefab",
                    source.title(id)
                ),
                None => problem!(NotFound, "{name} has no asset {id}"),
            });
        }
        let planned = link_assets(&self.level, &library, assets, request.relink).map_err(|UpdateNeeded| {
            problem!(Conflict, "{name} has moved nodes out of a prefab that this level links; update first")
        })?;
        let change = Change::from(planned);
        self.grant_blobs(&change)?;
        let what = match assets {
            None => "all assets".to_owned(),
            Some([asset]) => source.title(*asset),
            Some(assets) => format!("{} assets", assets.len()),
        };
        let is_local = |id: &Id| !request.relink && is_stand_in(&self.level, library.id_in(&self.level, *id));
        let local = assets
            .map_or_else(|| library.assets().collect(), <[Id]>::to_vec)
            .into_iter()
            .filter(is_local)
            .count();
        let ids = named.iter().map(|id| library.id_in(&self.level, *id)).collect();
        Ok((
            LibraryChange { label: format!("Link {what:.200} from {name}"), change },
            Linked { answer: Answer::default(), assets: ids, local },
        ))
    }

    /// The update from all the chosen libraries, if any has one, and what each of those would do by itself.
    pub fn prepare_update(
        &self,
        libraries: &[LinkedLibrary],
        context: &Context,
    ) -> Result<(Option<LibraryChange>, WaitingUpdates), Problem> {
        let states = libraries.iter().map(|it| it.view.as_library(it.at.as_deref()));
        let states = states.collect::<Result<Vec<_>, _>>()?;
        let updates = Updates::new(&self.level, &states);
        let chosen: Vec<Id> =
            libraries.iter().filter(|it| it.is_chosen).map(|it| it.view.record().id).collect();
        let (planned, changed) = updates.plan(&chosen);
        let prepared = |planned| with_one_conflict_a_piece(&self.level, Change::from(planned), context);
        let change = prepared(planned);
        let (mut waiting, mut sources) = (BTreeMap::new(), Vec::new());
        for library in states.iter().filter(|it| changed.contains(&it.id)) {
            let own =
                if changed.len() == 1 { change.clone() } else { prepared(updates.plan(&[library.id]).0) };
            waiting.insert(library.id, try_update(&self.level, own, library.revision, context));
            sources.push(format!("{} at {}", library.name, library.revision));
        }
        let label = format!("Update from {:.250}", sources.join(", "));
        Ok(((!changed.is_empty()).then_some(LibraryChange { label, change }), waiting))
    }

    /// Makes all that the level has from a library its own.
    pub fn prepare_unlink(&self, library: Id, name: &str) -> LibraryChange {
        let links = self.level.linked_assets().into_iter();
        let assets: Vec<Id> = links.filter(|(_, link)| link.through == library).map(|(id, _)| id).collect();
        let change = unlink_assets(&self.level, &assets, Some(library)).into();
        LibraryChange { label: format!("Unlink {name:.200}"), change }
    }

    pub fn prepare_make_local(&self, assets: &[Id]) -> Result<LibraryChange, Problem> {
        if let Some(id) = assets.iter().find(|id| self.level.get(**id).and_then(Object::link).is_none()) {
            return Err(problem!(Invalid, "{} is not a linked asset", self.level.title(*id)));
        }
        let what =
            if let [asset] = assets { self.level.title(*asset) } else { format!("{} assets", assets.len()) };
        let change = unlink_assets(&self.level, assets, None).into();
        Ok(LibraryChange { label: format!("Make {what:.200} local"), change })
    }

    /// The assets of this library that another level links, from here or through a third.
    pub fn assets_linked_by(&self, other: &View) -> Result<Vec<AssetLink>, Problem> {
        let library = self.as_library(None)?;
        // A use inside a linked asset is its library's to end, and so holds up no update.
        let is_own = |user: &Id| other.level.linked_asset(*user).is_none();
        let link = |asset: Id| {
            let own = library.id_in(&other.level, asset);
            other.level.get(own)?.link()?;
            Some(AssetLink {
                asset,
                kind: self.level.kind(asset)?,
                name: self.level.name(asset).to_owned(),
                level: other.record().name.clone(),
                users: other.level.referrers(own).filter(is_own).count(),
            })
        };
        Ok(library.assets().filter_map(link).collect())
    }
}

/// Leaves out the deletions that would be held only because another is or was, such as that of a placed piece's mesh. Those
/// assets are still marked as orphaned, and so go with the piece if its conflict is applied.
fn with_one_conflict_a_piece(level: &Level, mut change: Change, context: &Context) -> Change {
    if !change.writes.iter().any(Write::deletes) {
        return change;
    }
    let mut merged = level.clone();
    let held = change.clone().merge_into(&mut merged, context).ruling.held;
    let kept: BTreeSet<Id> =
        held.iter().filter(|it| it.field == field::DELETED).map(|it| it.object).collect();
    let is_in_kept = |user: Id| {
        let node = merged.address_of(user).map_or(user, |address| address.object);
        [node].into_iter().chain(merged.ancestors(node)).any(|id| merged.own(id, &field::ORPHANED).is_some())
    };
    let follows_another = |Write { object, .. }: &Write| {
        kept.contains(object)
            && merged.kind(*object).is_some_and(Kind::is_asset)
            && merged.dependants(*object).next().is_some()
            && merged.dependants(*object).all(is_in_kept)
    };
    change.writes.retain(|write| !(write.deletes() && follows_another(write)));
    change
}

fn try_update(level: &Level, change: Change, revision: u64, context: &Context) -> WaitingUpdate {
    let mut merged = level.clone();
    let ruling = change.merge_into(&mut merged, context).ruling;
    let mut objects = readable_changes(&ruling.accepted, level, &merged);
    // The links' own records are no change that an artist would see.
    objects.retain_mut(|object| {
        object.fields.retain(|it| !PROVENANCE.contains(&it.field) && !field::LIBRARIES.contains(&it.field));
        object.change != ChangeKind::Changed || !object.fields.is_empty()
    });
    let mut counts = ChangeCounts::default();
    objects.iter().for_each(|object| counts.add(object.change));
    objects.truncate(LISTED_CHANGES);
    // Artists know a mesh by its piece.
    for mesh in objects.iter_mut().filter(|object| object.kind == Some(Kind::Mesh)) {
        let in_linked = merged.users(mesh.object).filter_map(|user| merged.linked_asset(user));
        mesh.within = in_linked.min().map(|prefab| merged.title(prefab));
    }
    WaitingUpdate { revision, counts, names: names_in(&objects, level, &merged), objects, held: ruling.held }
}

//! Opening the libraries that a level links, as far as a token may, and what they have for it.

use std::{collections::BTreeSet, sync::Arc};

use foldhash::HashMap;
use setdress_model::{Context, Id, Library};
use setdress_protocol::api::{Grant, LibraryStatus, Problem, Right, Time, UpdateRequest, problem};
use setdress_room::{LibraryChange, LinkedLibrary, View};
use setdress_store::{Follower, LevelRecord, Store, blocking};

use crate::{
    App,
    memory::{OBJECT_BYTES, Reservation},
    rooms::Handle,
};

/// What a level's libraries have for it.
pub(crate) struct PendingUpdates {
    pub view: View,
    /// Of the libraries that were asked about.
    pub statuses: Vec<LibraryStatus>,
    pub update: Option<LibraryChange>,
    /// It lasts until the update has been submitted.
    _memory: Reservation,
}

/// What working with a library's assets takes. It is never refused, but takes turns.
pub(crate) fn linking_cost(library: &View) -> u64 {
    2 * OBJECT_BYTES * library.level.len() as u64
}

/// The token by which a follower's updates are taken, or why none may be.
pub(crate) fn following_grant(
    store: &Store,
    level: &LevelRecord,
    library: Id,
    follower: &Follower,
) -> Result<Result<Grant, String>, Problem> {
    let Some(library) = store.level_by_id(library)? else { return Ok(Err("it has been deleted".to_owned())) };
    if let Some(problem) = level.read_only() {
        return Ok(Err(problem.error));
    }
    let mut grants = store.tokens()?.into_iter().map(|token| token.grant);
    let grant = grants.find(|grant| {
        grant.name == follower.account
            && grant.role.has(Right::Edit)
            && grant.covers(&level.name)
            && grant.covers(&library.name)
            && grant.expires.is_none_or(|time| time > Time::now())
    });
    Ok(grant
        .ok_or_else(|| format!("{} may no longer edit this level and open the library", follower.account)))
}

/// Each library of a level. One that `grant` does not open keeps the name that the level has for it.
pub(crate) fn library_statuses(
    store: &Store,
    view: &View,
    grant: &Grant,
) -> Result<Vec<LibraryStatus>, Problem> {
    let mut counts = HashMap::<Id, usize>::default();
    view.level.linked_assets().iter().for_each(|(_, link)| *counts.entry(link.through).or_default() += 1);
    let mut statuses = Vec::new();
    for (id, Library { mut name, revision, all }) in view.level.libraries() {
        if name.is_empty() {
            name = id.to_string();
        }
        let problem = match store.level_by_id(id)? {
            Some(library) if grant.covers(&library.name) => {
                name = library.name;
                None
            }
            Some(_) => Some(problem!(Forbidden, "this token does not open the library {name:?}")),
            None => {
                Some(problem!(NotFound, "the library {name:?} has been deleted, or is on another server"))
            }
        };
        let (mut follower, mut paused) = (None, None);
        if let Some(known) = store.follower(view.record(), id)? {
            paused = following_grant(store, view.record(), id, &known)?.err();
            follower = Some(known.account);
        }
        let assets = counts.get(&id).copied().unwrap_or(0);
        statuses.push(LibraryStatus {
            id,
            name,
            revision,
            assets,
            all,
            follower,
            paused,
            problem,
            update: None,
        });
    }
    statuses.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(statuses)
}

/// The levels that may link a library, directly or through others, but for the archived ones.
pub(crate) fn linking_levels(store: &Store, library: Id) -> Result<Vec<LevelRecord>, Problem> {
    let links = store.library_links()?;
    let (mut pending, mut seen, mut found) = (vec![library], BTreeSet::from([library]), Vec::new());
    while let Some(next) = pending.pop() {
        for link in links.iter().filter(|link| link.library == next && seen.insert(link.level.id)) {
            pending.push(link.level.id);
            found.extend((!link.level.archived).then(|| link.level.clone()));
        }
    }
    Ok(found)
}

/// The library of this name or id. A name that a deleted one had means the one that has it now.
pub(crate) fn find_library<'a>(
    statuses: &'a [LibraryStatus],
    level: &str,
    text: &str,
) -> Result<&'a LibraryStatus, Problem> {
    let named = statuses.iter().filter(|it| it.name == text || it.id.to_string() == text);
    named
        .min_by_key(|it| it.problem.is_some())
        .ok_or_else(|| problem!(NotFound, "{level} links no library {text:?}"))
}

impl App {
    pub(crate) async fn pending_updates(
        self: &Arc<Self>,
        room: &Handle,
        grant: &Grant,
        request: &UpdateRequest,
    ) -> Result<PendingUpdates, Problem> {
        let (view, locks) = room.run(|room| Ok((room.view(), room.locks()))).await?;
        let (store, level, asking) = (self.store.clone(), view.clone(), grant.clone());
        let mut statuses = blocking(move || library_statuses(&store, &level, &asking)).await?;
        let name = &view.record().name;
        let only = request
            .library
            .as_ref()
            .map(|text| find_library(&statuses, name, text))
            .transpose()?
            .map(|it| it.id);
        let is_chosen = |id: Id| only.is_none_or(|only| only == id);
        let mut libraries = Vec::new();
        for status in statuses.iter_mut().filter(|status| status.problem.is_none()) {
            let is_chosen = is_chosen(status.id);
            match self.open_library(view.record(), status).await {
                Ok(view) => libraries.push(LinkedLibrary {
                    view,
                    at: request.at.clone().filter(|_| is_chosen),
                    is_chosen,
                }),
                Err(problem) => status.problem = Some(problem),
            }
        }
        statuses.retain(|status| is_chosen(status.id));
        let memory = self.memory.reserve(libraries.iter().map(|it| linking_cost(&it.view)).sum()).await;
        let author = grant.name.clone();
        blocking(move || {
            let (update, mut waiting) = view.prepare_update(&libraries, &Context::trial(&author, &locks))?;
            for status in &mut statuses {
                status.update = waiting.remove(&status.id);
                if status.follower.is_some() && status.update.as_ref().is_some_and(|it| !it.held.is_empty()) {
                    status
                        .paused
                        .get_or_insert_with(|| "the update has conflicts; take it by hand".to_owned());
                }
            }
            Ok(PendingUpdates { view, statuses, update, _memory: memory })
        })
        .await
    }

    async fn open_library(&self, level: &LevelRecord, status: &LibraryStatus) -> Result<View, Problem> {
        let (library, name) = (self.rooms.view(&status.name).await?, &level.name);
        if library.record().id != status.id {
            return Err(setdress_store::Error::Changed(status.name.clone()).into());
        }
        // A merge or an undo can close a circle that linking would have refused.
        if status.id == level.id {
            return Err(problem!(Conflict, "{name} has come to link itself; unlink it"));
        } else if library.links(level.id) {
            return Err(problem!(
                Conflict,
                "{} and {name} link each other; unlink one from the other",
                status.name
            ));
        }
        Ok(library)
    }

    /// Refuses a link to a library that links the level, itself or through others.
    pub(crate) async fn check_no_circle(&self, level: &LevelRecord, library: &View) -> Result<(), Problem> {
        let (name, first) = (&level.name, &library.record().name);
        if library.record().id == level.id {
            return Err(problem!(Invalid, "a level cannot link itself"));
        }
        let mut pending: Vec<Id> = library.level.libraries().into_keys().collect();
        let mut seen = foldhash::HashSet::from_iter([library.record().id]);
        while let Some(id) = pending.pop() {
            if id == level.id {
                let how =
                    if library.level.libraries().contains_key(&id) { "" } else { " through another library" };
                return Err(problem!(
                    Conflict,
                    "{first} links {name}{how}, and libraries cannot link in a circle"
                ));
            }
            if seen.insert(id)
                && let Some(next) = self.store.run(move |store| store.level_by_id(id)).await?
            {
                pending.extend(self.rooms.view(&next.name).await?.level.libraries().into_keys());
            }
        }
        Ok(())
    }
}

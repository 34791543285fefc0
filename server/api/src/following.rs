//! Watching libraries: telling open pages that one has changed, and updating the levels that follow it.
//!
//! All that this goes by is in the store, so a restart loses nothing. In a cluster every server watches, and each
//! level is updated by the one that holds it.

use std::{sync::Arc, time::Duration};

use foldhash::{HashMap, HashSet};
use futures_util::{StreamExt, stream};
use setdress_model::{Author, Id, Reason, Write};
use setdress_protocol::api::{ActivityKind, Code, Grant, Problem, UpdateRequest};
use setdress_room::{Caller, LibraryChange, RevisionInfo};
use setdress_store::{Action, Follower, LibraryLink, blocking};
use tokio::time::Instant;

use crate::{App, activity::Audience, libraries::following_grant, rooms::Handle};

/// A run of edits to a library is one update. It ends with a pause this long, or after `LONGEST_RUN`.
const LOOK_EVERY: Duration = Duration::from_millis(500);
const LONGEST_RUN: Duration = Duration::from_secs(30);
/// When to try again if a lock or an edit is in the way or another server is in charge, and after any other hindrance.
const SOON: Duration = Duration::from_secs(5);
const LATER: Duration = Duration::from_secs(60);
/// How many levels are updated at a time.
const AT_ONCE: usize = 4;

/// What has been seen of one library.
struct Watched {
    head: u64,
    /// Its revision when the last run of edits ended.
    settled_head: u64,
    run_began: Instant,
}

#[derive(Default)]
struct Watcher {
    libraries: HashMap<Id, Watched>,
    /// When to try again, by level and library.
    retries: HashMap<(Id, Id), Instant>,
}

/// Runs until the server stops.
pub(crate) async fn run(app: Arc<App>) {
    let mut watcher = Watcher::default();
    while app.stopping.run_until_cancelled(tokio::time::sleep(LOOK_EVERY)).await.is_some() {
        match app.store.run(|store| store.library_links()).await {
            Ok(links) => watcher.look(&app, links).await,
            Err(problem) => tracing::debug!(%problem, "libraries could not be looked at"),
        }
    }
}

impl Watcher {
    async fn look(&mut self, app: &Arc<App>, mut links: Vec<LibraryLink>) {
        let heads: HashMap<Id, u64> = links.iter().map(|link| (link.library, link.head)).collect();
        let changed: HashSet<Id> =
            heads.into_iter().filter(|(id, head)| self.note_head(*id, *head)).map(|it| it.0).collect();
        for link in links.iter().filter(|link| changed.contains(&link.library)) {
            app.listeners.tell_of_library(link);
        }
        self.retries.retain(|(_, library), due| *due > Instant::now() && !changed.contains(library));
        links.retain(|link| {
            link.follower.as_ref().is_some_and(|follower| follower.seen != link.head)
                && link.level.read_only().is_none()
                && self.libraries[&link.library].settled_head == link.head
                && !self.retries.contains_key(&(link.level.id, link.library))
        });
        let attempts = stream::iter(links).map(|link| attempt(app.clone(), link));
        let retries: Vec<_> = attempts.buffer_unordered(AT_ONCE).collect().await;
        self.retries.extend(retries.into_iter().flatten());
    }

    /// Notes a library's revision, and says whether a run of edits has just ended.
    fn note_head(&mut self, library: Id, head: u64) -> bool {
        let now = Instant::now();
        let watched =
            self.libraries.entry(library).or_insert(Watched { head, settled_head: u64::MAX, run_began: now });
        if watched.head == watched.settled_head {
            watched.run_began = now;
        }
        let is_still = std::mem::replace(&mut watched.head, head) == head;
        (is_still || watched.run_began.elapsed() >= LONGEST_RUN)
            && std::mem::replace(&mut watched.settled_head, head) != head
    }
}

/// Gives the level and the library, and when to try again, if that is needed.
async fn attempt(app: Arc<App>, link: LibraryLink) -> Option<((Id, Id), Instant)> {
    let (key, name) = ((link.level.id, link.library), link.level.name.clone());
    let pause = follow(&app, link).await.unwrap_or_else(|problem| {
        tracing::warn!(level = name, %problem, "a library's update could not be taken");
        Some(LATER)
    });
    Some((key, Instant::now() + pause?))
}

/// Gives the pause before another attempt, if one is needed.
async fn follow(app: &Arc<App>, link: LibraryLink) -> Result<Option<Duration>, Problem> {
    let Some(follower) = link.follower.clone() else { return Ok(None) };
    let (store, level, library) = (app.store.clone(), link.level.clone(), link.library);
    let seen = follower.seen.min(link.head);
    let Ok(grant) = blocking(move || following_grant(&store, &level, library, &follower)).await? else {
        return Ok(Some(LATER));
    };
    if let Some(cluster) = &app.cluster
        && !cluster.holds(&link.level.name).await?
    {
        return Ok(Some(SOON));
    }
    let room = app.rooms.open_exactly(&link.level).await?;
    // An undo may have ended the link, and a redo would bring it back.
    let is_linked = room.view().await?.level.libraries().contains_key(&library);
    if is_linked && !take_update(app, &room, grant, &link, seen).await? {
        return Ok(Some(SOON));
    }
    let advance = move |known: Option<Follower>| known.map(|known| Follower { seen: link.head, ..known });
    app.store.run(move |store| store.change_follower(&link.level, library, advance)).await.map(|()| None)
}

/// Takes the update, unless it has conflicts: those are for a person to see. Says whether the matter is settled.
async fn take_update(
    app: &Arc<App>,
    room: &Handle,
    grant: Grant,
    link: &LibraryLink,
    seen: u64,
) -> Result<bool, Problem> {
    let request = |at: u64| UpdateRequest {
        library: Some(link.library.to_string()),
        at: Some(at.to_string()),
        dry_run: false,
    };
    // What was waiting already has been taken back, or left for a person.
    let mut earlier = Vec::new();
    if seen > 0 {
        earlier = content(app.pending_updates(room, &grant, &request(seen)).await?.update.as_ref());
    }
    let mut pending = app.pending_updates(room, &grant, &request(link.head)).await?;
    let Some(status) = pending.statuses.pop() else { return Ok(true) };
    status.problem.map_or(Ok(()), Err)?;
    let is_news = content(pending.update.as_ref()) != earlier;
    let Some(LibraryChange { label, change }) = pending.update.take().filter(|_| is_news) else {
        return Ok(true);
    };

    // It is nobody's own step, which their next undo would take back.
    let author: Author = format!("library {}", status.name).into();
    let held = status.update.map(|update| update.held).unwrap_or_default();
    if held.iter().any(|held| held.reason == Reason::Locked) {
        return Ok(false);
    } else if !held.is_empty() {
        let (app, level, what) =
            (app.clone(), link.level.clone(), ActivityKind::UpdateWaits { library: status.name });
        let announce = move || {
            app.announce(&level, author, what, Audience::Accounts(vec![grant.name]));
            Ok(true)
        };
        return blocking(announce).await;
    }
    let view = pending.view.clone();
    let change = blocking(move || view.grant_blobs(&change).map(|()| change)).await?;
    let caller = Caller { grant: Grant { name: author, ..grant }.into(), peer: None };
    let info = RevisionInfo::new(Action::Edit, label);
    match room.run(move |room| room.submit_whole(&caller, info, change)).await {
        Err(problem) if problem.code == Code::Conflict => Ok(false),
        landed => landed.map(|_| true),
    }
}

/// What an update writes, without the links' own records.
fn content(update: Option<&LibraryChange>) -> Vec<Write> {
    let writes = update.into_iter().flat_map(|update| &update.change.writes);
    let mut writes: Vec<Write> = writes.filter(|write| !write.sets_link()).cloned().collect();
    writes.sort_by(|a, b| (a.object, &a.field).cmp(&(b.object, &b.field)));
    writes
}

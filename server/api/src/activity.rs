//! The one way to announce what has happened: to open pages, inboxes and webhooks.
//!
//! An announcement goes into the store. Each server follows those, its own at once and other servers' within a
//! second, and passes them on to its connections. No room waits for any of this.

use std::{sync::Arc, time::Duration};

use foldhash::HashMap;
use parking_lot::Mutex;
use setdress_model::{Author, Id};
use setdress_protocol::api::{Activity, ActivityKind, Event, Problem, Right};
use setdress_room::{Outgoing, PeerId, Protocol, Room, mentions, people};
use setdress_store::{Announcement, LevelRecord, LibraryLink, OutstandingItems, Recipient, Store, blocking};
use tokio::sync::Notify;

use crate::{App, rooms::PeerSender, tokens::Access};

const LOOK_EVERY: Duration = Duration::from_secs(1);

/// Whose inbox gets an event, beside those that it mentions. Never its author's, nor that of an account that
/// cannot open the level.
pub(crate) enum Audience {
    Nobody,
    Accounts(Vec<Author>),
    /// All who may approve.
    Approvers,
}

impl App {
    /// It blocks. What has been done stands whether or not anyone can be told, so a failure is only logged.
    pub(crate) fn announce(
        &self,
        level: &LevelRecord,
        author: Author,
        what: ActivityKind,
        audience: Audience,
    ) {
        let activity = Activity::new(&level.name, level.id, author, what);
        let stored = self.store.tokens().and_then(|tokens| {
            let mentioned = mentions(activity.what.note(), &tokens, &level.name);
            let audience = match audience {
                Audience::Nobody => Vec::new(),
                Audience::Accounts(accounts) => accounts,
                Audience::Approvers => people(&tokens, &level.name, Right::Approve).into_iter().collect(),
            };
            let recipients: Vec<_> = people(&tokens, &level.name, Right::Read)
                .into_iter()
                .map(|account| Recipient { mentioned: mentioned.contains(&account), account })
                .filter(|it| {
                    it.account != activity.author && (it.mentioned || audience.contains(&it.account))
                })
                .collect();
            self.store.announce(level, activity, &recipients)
        });
        stored.unwrap_or_else(|error| tracing::warn!(level = level.name, %error, "nobody could be told"));
        self.listeners.announced.notify_one();
        self.webhooks.queued.notify_one();
    }
}

/// A websocket that has asked to hear of activity.
pub(crate) struct Subscription {
    /// With none, it hears only of its inbox.
    pub level: Option<Id>,
    pub access: Access,
    pub protocol: Protocol,
    pub sender: PeerSender,
}

impl Subscription {
    fn send(&self, event: &Event) {
        self.sender.disconnect_if_behind();
        self.sender.send(Outgoing::Message(self.protocol.encode(event)));
    }
}

#[derive(Default)]
pub(crate) struct Listeners {
    all: Mutex<HashMap<PeerId, Subscription>>,
    announced: Notify,
}

impl Listeners {
    pub fn add(&self, peer: PeerId, listener: Subscription) {
        self.all.lock().insert(peer, listener);
    }

    pub fn remove(&self, peer: PeerId) {
        self.all.lock().remove(&peer);
    }

    /// Tells this server's connections to a level that its library has changed, if they may open that.
    pub fn tell_of_library(&self, link: &LibraryLink) {
        let listeners = self.all.lock();
        let listeners = listeners.values().filter(|listener| listener.level == Some(link.level.id));
        for listener in listeners.filter(|listener| listener.access.opens_now(&link.library_name)) {
            listener.send(&Event::Library { level: link.library });
        }
    }

    fn tell(&self, Announcement { level, level_name, activity, told }: Announcement) {
        let activity = activity.map(|activity| Event::Activity(activity.into()));
        let inbox = Event::Inbox { level };
        for listener in self.all.lock().values() {
            if let Some(activity) = activity.as_ref().filter(|_| listener.level == Some(level)) {
                listener.send(activity);
            }
            if told.contains(&listener.access.grant.name) && listener.access.opens_now(&level_name) {
                listener.send(&inbox);
            }
        }
    }
}

/// Conflicts and deleted work, on their way from the rooms to the inboxes. A busy room's are written once a second.
#[derive(Default)]
pub(crate) struct UnsavedInboxItems {
    levels: Mutex<HashMap<Id, (LevelRecord, OutstandingItems)>>,
    saving: Mutex<()>,
}

impl UnsavedInboxItems {
    pub fn take_from(&self, room: &mut Room) {
        let standing = room.take_standing();
        if !standing.is_empty() {
            let record = room.record_of_level();
            let mut levels = self.levels.lock();
            levels
                .entry(record.id)
                .or_insert_with(|| (record.clone(), OutstandingItems::new()))
                .1
                .extend(standing);
        }
    }

    /// It blocks. What is lost here is made up for when its level is next opened.
    pub fn save(&self, store: &Store) {
        let _turn = self.saving.lock();
        let levels = std::mem::take(&mut *self.levels.lock());
        for (level, standing) in levels.into_values() {
            if let Err(error) = store.set_standing(&level, &standing) {
                tracing::warn!(level = level.name, %error, "conflicts and deleted work did not reach the inbox");
            }
        }
    }
}

/// Passes on the announcements after `last`, until the server stops.
pub(crate) async fn follow(app: Arc<App>, mut last: u64) {
    let mut tick = tokio::time::interval(LOOK_EVERY);
    tick.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        let saves = tokio::select! {
            _ = tick.tick() => true,
            () = app.listeners.announced.notified() => false,
            () = app.stopping.cancelled() => return,
        };
        match pass_on(app.clone(), last, saves).await {
            Ok(newest) => last = newest,
            Err(problem) => tracing::debug!(%problem, "announcements could not be read"),
        }
    }
}

async fn pass_on(app: Arc<App>, mut last: u64, saves: bool) -> Result<u64, Problem> {
    blocking(move || {
        if saves {
            app.rooms.standing.save(&app.store);
        }
        for (id, announcement) in app.store.announcements_after(last)? {
            app.listeners.tell(announcement);
            last = id;
        }
        Ok(last)
    })
    .await
}

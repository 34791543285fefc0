//! Who is here. Yjs awareness and the other clients' presence are one table.

use std::{
    collections::{BTreeMap, BTreeSet},
    hash::BuildHasher,
};

use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use setdress_model::Author;
use setdress_protocol::{
    AwarenessEntry, Frame,
    api::{Code, Peer, Presence, Problem, Right, Time, to_msgpack},
};

use super::{Caller, PeerId};

/// Yjs clients forget a state, and give up on a server, after 30 silent seconds.
const HEARTBEAT_MILLISECONDS: u64 = 12_000;
/// Enough for dragging 10,000 nodes.
const MAX_STATE_BYTES: usize = 4 << 20;
/// What all that one account shows in a level may take, and all that everyone does. Each newcomer is sent a copy.
const MAX_ACCOUNT_BYTES: usize = 8 << 20;
const MAX_TOTAL_BYTES: usize = 16 << 20;
/// Others' large states never keep out one of this size, such as a camera and a selection.
const SMALL_STATE_BYTES: usize = 16 << 10;
const MAX_LISTED: usize = 50_000;
/// Enough for four strokes with all the points and normals that they may have.
const MAX_DRAFT_BYTES: usize = 256 << 10;
/// Tabs of one browser speak for each other.
pub(super) const MAX_STATES_PER_CONNECTION: usize = 16;
/// The awareness ids from here up to 2^53 stand for the connections that are not stock clients.
const SERVER_CLIENTS: u64 = (1 << 53) - (1 << 32);
const KEPT_DEPARTURES: usize = 4096;
const COLORS: [&str; 10] = [
    "#e5484d", "#f76b15", "#e2a400", "#46a758", "#12a594", "#0091ff", "#5b5bd6", "#8e4ec6", "#d6409f",
    "#ad7f58",
];

struct PresenceEntry {
    account: Author,
    clock: u64,
    /// The connection and what it shows, until it leaves.
    shown: Option<(PeerId, Presence)>,
    /// A stock client's own state, which may hold more than presence.
    state: Option<String>,
    /// The size of what it shows, as that is sent.
    bytes: usize,
}

pub(super) struct PresenceTable {
    /// By awareness client id.
    entries: BTreeMap<u64, PresenceEntry>,
    /// The ids that each connection shows.
    owned: BTreeSet<(PeerId, u64)>,
    /// The size of all that each account shows, and their sum.
    account_bytes: BTreeMap<Author, usize>,
    bytes: usize,
    changes: Changes,
    renewed: Time,
    /// Makes the ids of thin clients differ from those that stock clients remember from an earlier start.
    salt: u32,
}

#[derive(Default)]
pub(super) struct Changes {
    pub changed: BTreeSet<u64>,
    /// Whether stock clients must hear something, and the states that they do not renew themselves.
    pub heartbeat: bool,
}

impl PresenceTable {
    pub fn new(salt: u32) -> Self {
        Self {
            entries: BTreeMap::new(),
            owned: BTreeSet::new(),
            account_bytes: BTreeMap::new(),
            bytes: 0,
            changes: Changes::default(),
            renewed: Time(0),
            salt,
        }
    }

    /// The awareness id of a connection that is not a stock client.
    pub fn client_of(&self, peer: PeerId) -> u64 {
        SERVER_CLIENTS + u64::from(self.salt.wrapping_add(peer as u32))
    }

    pub fn set(&mut self, caller: &Caller, presence: Presence) -> Result<(), Problem> {
        let peer = caller
            .peer
            .ok_or_else(|| Code::Invalid.because("presence needs a websocket, which it ends with"))?;
        if presence.selection.len().max(presence.drags.len()) > MAX_LISTED {
            return Err(
                Code::TooLarge.because(format_args!("presence may list at most {MAX_LISTED} objects"))
            );
        }
        check_draft(caller, &presence)?;
        let (client, account) = (self.client_of(peer), caller.grant.name.clone());
        let clock = self.entries.get(&client).map_or(1, |entry| entry.clock + 1);
        self.show(client, peer, signed(presence, &account), account, clock, None)
    }

    /// Takes a stock client's awareness update. Gives frames that make it send a state again.
    pub fn receive(&mut self, caller: &Caller, entries: &[AwarenessEntry]) -> Result<Vec<Bytes>, Problem> {
        let (Some(peer), account) = (caller.peer, &caller.grant.name) else { return Ok(Vec::new()) };
        let mut renewals = Vec::new();
        for &AwarenessEntry { client, clock, state } in entries {
            if state.len() > MAX_STATE_BYTES {
                return Err(Code::TooLarge
                    .because(format_args!("an awareness state may have at most {MAX_STATE_BYTES} bytes")));
            }
            // Stock clients pass on all that they hear, so only news of their own account counts.
            match self.entries.get(&client) {
                Some(known) if known.account != *account => continue,
                Some(known) if state == "null" => {
                    if known.shown.as_ref().is_some_and(|(owner, _)| *owner == peer) {
                        self.depart(client, clock);
                    }
                    continue;
                }
                // It is back under a clock that others have seen it leave with. Told that it has left,
                // it moves its clock on.
                Some(known) if clock <= known.clock => {
                    let gone = AwarenessEntry { client, clock: known.clock, state: "null" };
                    if known.shown.is_none() {
                        renewals.push(Frame::Awareness(vec![gone]).encode().into());
                    }
                    continue;
                }
                _ if client >= SERVER_CLIENTS => continue,
                _ if !self.owned.contains(&(peer, client))
                    && self.owned_by(peer).count() >= MAX_STATES_PER_CONNECTION =>
                {
                    continue;
                }
                _ => {}
            }
            let Ok(mut state) = serde_json::from_str::<Map<String, Value>>(state) else { continue };
            let mut presence = Presence::deserialize(&state).unwrap_or_default();
            if check_draft(caller, &presence).is_err() {
                presence.draft.clear();
                state.remove("draft");
            }
            if let Some(color) = state
                .get("user")
                .and_then(|user| user["color"].as_str())
                .filter(|_| presence.color.is_empty())
            {
                color.clone_into(&mut presence.color);
            }
            let presence = signed(presence, account);
            sign_state(&mut state, &presence);
            let state = Some(Value::Object(state).to_string());
            // A stock client cannot be told of a refusal, and goes on editing with its last state shown.
            self.show(client, peer, presence, account.clone(), clock, state).ok();
        }
        Ok(renewals)
    }

    fn show(
        &mut self,
        client: u64,
        peer: PeerId,
        presence: Presence,
        account: Author,
        clock: u64,
        state: Option<String>,
    ) -> Result<(), Problem> {
        let bytes = state.as_ref().map_or_else(|| to_msgpack(&presence).len(), String::len);
        let replaced = self.entries.get(&client).map_or(0, |entry| entry.bytes);
        let own = self.account_bytes.entry(account.clone()).or_default();
        let (new_own, new_total) = (*own - replaced + bytes, self.bytes - replaced + bytes);
        if new_own > MAX_ACCOUNT_BYTES || bytes > SMALL_STATE_BYTES && new_total > MAX_TOTAL_BYTES {
            return Err(Code::TooLarge.because(format_args!(
                "presence in a level may have at most {MAX_ACCOUNT_BYTES} bytes for an account, and {MAX_TOTAL_BYTES} in all"
            )));
        }
        (*own, self.bytes) = (new_own, new_total);
        let before = self
            .entries
            .insert(client, PresenceEntry { account, clock, shown: Some((peer, presence)), state, bytes });
        if let Some(PresenceEntry { shown: Some((owner, _)), .. }) = before {
            self.owned.remove(&(owner, client));
        }
        self.owned.insert((peer, client));
        self.changes.changed.insert(client);
        Ok(())
    }

    /// About what it takes in memory, where a stock client's state is kept both as text and as presence.
    pub fn size(&self) -> u64 {
        2 * self.bytes as u64
    }

    fn owned_by(&self, peer: PeerId) -> impl Iterator<Item = u64> {
        self.owned.range((peer, 0)..=(peer, u64::MAX)).map(|(_, client)| *client)
    }

    /// The entry stays, so that an echo of it cannot bring it back under another name.
    fn depart(&mut self, client: u64, clock: u64) {
        if let Some(entry) = self.entries.get_mut(&client) {
            if let Some((owner, _)) = entry.shown.take() {
                self.owned.remove(&(owner, client));
            }
            let bytes = std::mem::take(&mut entry.bytes);
            self.bytes -= bytes;
            self.account_bytes.entry(entry.account.clone()).and_modify(|own| *own -= bytes);
            (entry.state, entry.clock) = (None, entry.clock.max(clock));
            self.changes.changed.insert(client);
        }
    }

    pub fn leave(&mut self, peer: PeerId) {
        self.owned_by(peer).collect::<Vec<_>>().into_iter().for_each(|client| self.depart(client, 0));
    }

    pub fn renew(&mut self, now: Time) {
        if now.0.abs_diff(self.renewed.0) >= HEARTBEAT_MILLISECONDS {
            (self.renewed, self.changes.heartbeat) = (now, true);
            self.entries.range_mut(SERVER_CLIENTS..).for_each(|(_, entry)| entry.clock += 1);
        }
        if self.entries.len() > self.owned.len() + KEPT_DEPARTURES {
            self.entries
                .retain(|client, entry| entry.shown.is_some() || self.changes.changed.contains(client));
        }
    }

    pub fn take_changes(&mut self) -> Changes {
        std::mem::take(&mut self.changes)
    }

    fn present(&self) -> impl Iterator<Item = u64> {
        self.owned.iter().map(|(_, client)| *client)
    }

    pub fn peers(&self) -> Vec<Peer> {
        self.peers_among(&self.present().collect())
    }

    pub fn peers_among(&self, clients: &BTreeSet<u64>) -> Vec<Peer> {
        let shown = |client| Some(self.entries.get(client)?.shown.as_ref()?.1.clone());
        clients.iter().map(|client| Peer { peer: *client, presence: shown(client) }).collect()
    }

    /// The frame that tells a stock client of everyone.
    pub fn awareness(&self) -> Bytes {
        self.frame(self.present())
    }

    pub fn awareness_of(&self, changes: &Changes) -> Bytes {
        let renewed = self.present().filter(|client| changes.heartbeat && *client >= SERVER_CLIENTS);
        self.frame(
            changes.changed.iter().copied().chain(renewed.filter(|client| !changes.changed.contains(client))),
        )
    }

    fn frame(&self, clients: impl Iterator<Item = u64>) -> Bytes {
        let state = |entry: &PresenceEntry| match (&entry.state, &entry.shown) {
            (Some(state), _) => state.clone(),
            (None, Some((_, presence))) => {
                #[derive(serde::Serialize)]
                struct State<'a> {
                    #[serde(flatten)]
                    presence: &'a Presence,
                    user: Value,
                }
                let user = json!({ "name": presence.name, "color": presence.color });
                serde_json::to_string(&State { presence, user }).expect("presence has a JSON form")
            }
            (None, None) => "null".to_owned(),
        };
        let states: Vec<_> = clients
            .filter_map(|client| self.entries.get(&client).map(|it| (client, it.clock, state(it))))
            .collect();
        let entries = states.iter().map(|(client, clock, state)| AwarenessEntry {
            client: *client,
            clock: *clock,
            state,
        });
        Frame::Awareness(entries.collect()).encode().into()
    }
}

/// A draft is evaluated for whoever watches it, so only those who could make the edit may show one.
fn check_draft(caller: &Caller, presence: &Presence) -> Result<(), Problem> {
    if presence.draft.is_empty() {
        return Ok(());
    }
    caller.grant.role.require(Right::Edit)?;
    if to_msgpack(&presence.draft).len() > MAX_DRAFT_BYTES {
        return Err(Code::TooLarge.because(format_args!("a draft may have at most {MAX_DRAFT_BYTES} bytes")));
    }
    Ok(())
}

/// Presence under its account's name, in a colour that is only a colour.
fn signed(presence: Presence, account: &str) -> Presence {
    let valid = presence
        .color
        .strip_prefix('#')
        .is_some_and(|hex| hex.len() == 6 && hex.bytes().all(|it| it.is_ascii_hexdigit()));
    let own = || {
        COLORS[foldhash::quality::FixedState::default().hash_one(account) as usize % COLORS.len()].to_owned()
    };
    Presence {
        name: account.to_owned(),
        color: if valid { presence.color.clone() } else { own() },
        ..presence
    }
}

/// Yjs editors look for the name under `user`, so it stands there too.
fn sign_state(state: &mut Map<String, Value>, presence: &Presence) {
    let mut user = if let Some(Value::Object(user)) = state.remove("user") { user } else { Map::new() };
    for holder in [&mut user, &mut *state] {
        holder.insert("name".to_owned(), presence.name.as_str().into());
        holder.insert("color".to_owned(), presence.color.as_str().into());
    }
    state.insert("user".to_owned(), user.into());
}

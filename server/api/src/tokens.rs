//! Who a token is, and for how long.

use std::{sync::Arc, time::Duration};

use dashmap::DashMap;
use setdress_model::BlobHash;
use setdress_plugins::Draft;
use setdress_protocol::api::{
    Grant, Invitation, MAX_MESSAGE_BYTES, MAX_READER_MESSAGE_BYTES, Problem, Right, Role, Time, problem,
};
use setdress_store::{Store, blocking, new_token};
use tokio_util::sync::CancellationToken;

/// A token that has been checked.
#[derive(Clone)]
pub(crate) struct Access {
    pub grant: Arc<Grant>,
    /// For a run of a plugin: the copy of the level that it reads and edits.
    pub draft: Option<Arc<Draft>>,
    id: Option<u64>,
    revoked: CancellationToken,
}

impl Access {
    /// Waits until the token no longer holds.
    pub async fn ended(&self) -> Problem {
        let expiry = async {
            match self.grant.expires {
                Some(time) => {
                    tokio::time::sleep(Duration::from_millis(time.0.saturating_sub(Time::now().0))).await
                }
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = self.revoked.cancelled() => problem!(Unauthorized, "the token has been revoked"),
            () = expiry => expired(),
        }
    }

    /// How large a message or a JSON body of its may be.
    pub fn max_message_bytes(&self) -> usize {
        let edits = self.grant.role.has(Right::Edit) || self.draft.is_some();
        if edits { MAX_MESSAGE_BYTES } else { MAX_READER_MESSAGE_BYTES }
    }

    /// An owner of only some levels could otherwise reach the rest.
    pub fn require_manager(&self, what: &str) -> Result<(), Problem> {
        self.grant.role.require(Right::Manage)?;
        if self.grant.levels.is_some() {
            return Err(problem!(Forbidden, "a token that is limited to levels cannot manage {what}"));
        }
        Ok(())
    }

    /// A level that the token does not cover is refused whether or not it exists.
    pub fn require_level(&self, level: &str) -> Result<(), Problem> {
        if !self.grant.covers(level) {
            return Err(problem!(Forbidden, "this token does not open {level:?}"));
        }
        Ok(())
    }
}

fn expired() -> Problem {
    problem!(Unauthorized, "the token has expired")
}

fn forget(known: &DashMap<BlobHash, Access>, is_removed: impl Fn(u64) -> bool) {
    known
        .iter()
        .filter(|access| access.id.is_some_and(&is_removed))
        .for_each(|access| access.revoked.cancel());
    known.retain(|_, access| !access.revoked.is_cancelled());
}

pub(crate) struct Tokens {
    store: Arc<Store>,
    /// The tokens that have been used, by hash.
    known: Arc<DashMap<BlobHash, Access>>,
    /// Keeps a token that is being looked up from slipping past its revocation.
    changing: Arc<parking_lot::RwLock<()>>,
}

impl Tokens {
    pub fn new(store: Arc<Store>) -> Self {
        Self { store, known: Arc::default(), changing: Arc::default() }
    }

    pub async fn check(&self, token: &str) -> Result<Access, Problem> {
        let hash = BlobHash::of(token.as_bytes());
        let known = self.known.get(&hash).map(|access| access.clone());
        let access = match known.filter(|access| !access.revoked.is_cancelled()) {
            Some(access) => access,
            None => self.look_up(hash, token.to_owned()).await?,
        };
        if access.grant.expires.is_some_and(|time| time <= Time::now()) { Err(expired()) } else { Ok(access) }
    }

    async fn look_up(&self, hash: BlobHash, token: String) -> Result<Access, Problem> {
        let (store, known, changing) = (self.store.clone(), self.known.clone(), self.changing.clone());
        blocking(move || {
            let _reading = changing.read();
            let invalid = || problem!(Unauthorized, "the token is not valid on this server");
            let info = store.find_token(&token)?.ok_or_else(invalid)?;
            let revoked = CancellationToken::new();
            let access = Access { grant: info.grant.into(), draft: None, id: Some(info.id), revoked };
            Ok(known.entry(hash).or_insert(access).clone())
        })
        .await
    }

    /// A worker's token that ends with this process.
    pub fn add_worker(&self) -> String {
        self.add_unstored(Grant::new("worker", Role::Worker), None).0
    }

    /// The token of one run of a plugin, and what revokes it. To all but the draft it is a viewer's.
    pub fn add_plugin(&self, name: &str, level: &str, draft: Arc<Draft>) -> (String, CancellationToken) {
        let grant = Grant::new(&format!("plugin {name}"), Role::Viewer);
        self.add_unstored(Grant { levels: Some(vec![level.to_owned()]), ..grant }, Some(draft))
    }

    fn add_unstored(&self, grant: Grant, draft: Option<Arc<Draft>>) -> (String, CancellationToken) {
        let (token, revoked) = (new_token(), CancellationToken::new());
        let access = Access { grant: grant.into(), draft, id: None, revoked: revoked.clone() };
        self.known.insert(BlobHash::of(token.as_bytes()), access);
        (token, revoked)
    }

    /// Ends a token that is stored nowhere, and closes its sockets.
    pub fn forget(&self, token: &str) {
        if let Some((_, access)) = self.known.remove(&BlobHash::of(token.as_bytes())) {
            access.revoked.cancel();
        }
    }

    pub async fn add(&self, grant: Grant) -> Result<Invitation, Problem> {
        grant.check()?;
        let store = self.store.clone();
        blocking(move || Ok(store.add_token(&grant)?)).await
    }

    /// Closes the sockets of tokens that another server has removed.
    pub async fn forget_removed(&self) -> Result<(), Problem> {
        let (store, known, changing) = (self.store.clone(), self.known.clone(), self.changing.clone());
        blocking(move || {
            let _writing = changing.write();
            let kept: foldhash::HashSet<_> = store.tokens()?.iter().map(|token| token.id).collect();
            // Other servers' own tokens have the id 0.
            forget(&known, |id| id != 0 && !kept.contains(&id));
            Ok(())
        })
        .await
    }

    /// Removes a token, and closes its sockets.
    pub async fn revoke(&self, id: u64) -> Result<(), Problem> {
        let (store, known, changing) = (self.store.clone(), self.known.clone(), self.changing.clone());
        blocking(move || {
            let _writing = changing.write();
            let tokens = store.tokens()?;
            let mut owners = tokens.iter().filter(|it| it.grant.manages_server());
            if owners.next().is_some_and(|only| only.id == id && owners.next().is_none()) {
                return Err(problem!(Conflict, "that is the last owner's token; invite another owner first"));
            } else if !store.remove_token(id)? {
                return Err(problem!(NotFound, "there is no token {id}"));
            }
            forget(&known, |other| other == id);
            Ok(())
        })
        .await
    }
}

//! Who a token is, and for how long.

use std::{sync::Arc, time::Duration};

use dashmap::DashMap;
use futures_util::FutureExt;
use setdress_model::BlobHash;
use setdress_plugins::Draft;
use setdress_protocol::api::{
    Grant, MAX_MESSAGE_BYTES, MAX_READER_MESSAGE_BYTES, Problem, Right, Role, Time, problem,
};
use setdress_store::{Store, blocking, new_token};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

/// A token that has been checked.
#[derive(Clone)]
pub(crate) struct Access {
    pub grant: Arc<Grant>,
    /// The token's own role. In an archived or protected level, `grant` has a viewer's.
    pub role: Role,
    /// For a run of a plugin: the copy of the level that it reads and edits.
    pub draft: Option<Arc<Draft>>,
    id: Option<u64>,
    revoked: CancellationToken,
    latest: watch::Sender<Arc<Grant>>,
}

impl Access {
    fn new(grant: Grant, id: Option<u64>) -> Self {
        let grant = Arc::new(grant);
        let latest = watch::Sender::new(grant.clone());
        Self { role: grant.role, grant, draft: None, id, revoked: CancellationToken::new(), latest }
    }

    /// Waits until the token no longer holds, or has another role, or no longer opens all that it did.
    pub async fn ended(&self) -> Problem {
        let expiry = async {
            match self.grant.expires {
                Some(time) => {
                    tokio::time::sleep(Duration::from_millis(time.0.saturating_sub(Time::now().0))).await
                }
                None => std::future::pending().await,
            }
        };
        let mut latest = self.latest.subscribe();
        let differs = |now: &Arc<Grant>| {
            now.role != self.role || self.grant.levels.iter().flatten().any(|it| !now.covers(it))
        };
        tokio::select! {
            () = latest.wait_for(differs).map(drop) => problem!(Unavailable, "what the token allows has changed; connect again"),
            () = self.revoked.cancelled() => problem!(Unauthorized, "the token has been revoked"),
            () = expiry => expired(),
        }
    }

    /// Whether the token opens a level now. A connection outlives the grant that let it in.
    pub fn opens_now(&self, level: &str) -> bool {
        self.latest.borrow().covers(level)
    }

    /// How large a message or a JSON body of its may be.
    pub fn max_message_bytes(&self) -> usize {
        let edits = self.grant.role.has(Right::Edit) || self.draft.is_some();
        if edits { MAX_MESSAGE_BYTES } else { MAX_READER_MESSAGE_BYTES }
    }

    /// An owner of only some levels could otherwise reach the rest.
    pub fn require_manager(&self, what: &str) -> Result<(), Problem> {
        self.role.require(Right::Manage)?;
        if self.grant.levels.is_some() {
            return Err(problem!(Forbidden, "a token that is limited to levels cannot manage {what}"));
        }
        Ok(())
    }

    /// A level that the token does not cover is refused whether or not it exists.
    pub fn require_level(&self, level: &str) -> Result<(), Problem> {
        if self.grant.covers(level) { Ok(()) } else { Err(not_opened(level)) }
    }
}

fn not_opened(level: &str) -> Problem {
    problem!(Forbidden, "this token does not open {level:?}")
}

fn expired() -> Problem {
    problem!(Unauthorized, "the token has expired")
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
            Ok(known.entry(hash).or_insert_with(|| Access::new(info.grant, Some(info.id))).clone())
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
        let (token, access) = (new_token(), Access { draft, ..Access::new(grant, None) });
        let revoked = access.revoked.clone();
        self.known.insert(BlobHash::of(token.as_bytes()), access);
        (token, revoked)
    }

    /// Ends a token that is stored nowhere, and closes its sockets.
    pub fn forget(&self, token: &str) {
        if let Some((_, access)) = self.known.remove(&BlobHash::of(token.as_bytes())) {
            access.revoked.cancel();
        }
    }

    /// Takes up what the store says of each token. That closes the sockets of those that allow less, or another role.
    pub async fn refresh(&self) -> Result<(), Problem> {
        let (store, known, changing) = (self.store.clone(), self.known.clone(), self.changing.clone());
        blocking(move || {
            let _writing = changing.write();
            let stored: foldhash::HashMap<_, _> =
                store.tokens()?.into_iter().map(|it| (it.id, it.grant)).collect();
            known.retain(|_, access| {
                // Other servers' own tokens have the id 0.
                match access.id.filter(|id| *id != 0).map(|id| stored.get(&id)) {
                    Some(None) => access.revoked.cancel(),
                    Some(Some(grant)) if *grant != *access.grant => {
                        (access.role, access.grant) = (grant.role, grant.clone().into());
                        access.latest.send_replace(access.grant.clone());
                    }
                    _ => {}
                }
                !access.revoked.is_cancelled()
            });
            Ok(())
        })
        .await
    }

    /// The access as it is now, if that opens the level. It may have come to only a moment ago, on another server.
    /// A refusal gives only the name that was `asked` for.
    pub async fn opening(&self, mut access: Access, level: &str, asked: &str) -> Result<Access, Problem> {
        if !access.grant.covers(level) {
            self.refresh().await?;
            let latest = access.latest.borrow().clone();
            (access.role, access.grant) = (latest.role, latest);
        }
        if access.grant.covers(level) { Ok(access) } else { Err(not_opened(asked)) }
    }
}

#[cfg(test)]
mod tests {
    use setdress_model::Level;

    use super::*;

    #[tokio::test]
    async fn an_access_ends_for_a_level_that_it_lost_before_anyone_waited() {
        let folder = tempfile::tempdir().unwrap();
        let (store, owner) = (Arc::new(Store::open(folder.path()).unwrap()), "owner".into());
        let yard =
            setdress_room::create(&store, "yard", None, "owner".into(), String::new(), &Level::default());
        let grant = Grant { levels: Some(vec!["yard".into()]), ..Grant::new("Ana", Role::Viewer) };
        let tokens = Tokens::new(store.clone());
        let access = tokens.check(&store.add_token(&grant, &owner).unwrap().token).await.unwrap();
        assert!(access.ended().now_or_never().is_none());

        store.delete_level(&yard.unwrap(), &owner).unwrap();
        tokens.refresh().await.unwrap();

        assert!(!access.opens_now("yard"));
        assert!(access.ended().now_or_never().is_some());
    }
}

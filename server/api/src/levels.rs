//! Which level a request means, and keeping up with renames, archiving, deletions, purges and changed tokens.

use std::sync::{Arc, atomic::Ordering};

use setdress_model::Id;
use setdress_protocol::api::{Grant, Problem, Role, problem, split_level_address};
use setdress_store::{LevelRecord, Store, blocking};

use crate::{App, tokens::Access};

/// A level that a token opens, although it may not exist.
pub(crate) struct FoundLevel {
    pub access: Access,
    /// The name that it has now.
    pub name: String,
    /// Or why there is none.
    pub record: Result<Arc<LevelRecord>, Problem>,
}

/// The level that has this name or else, if it has to have `id` or `follows_rename`, one that had it.
fn look_up(
    store: &Store,
    grant: &Grant,
    (name, id): (&str, Option<Id>),
    follows_rename: bool,
) -> Result<Result<LevelRecord, Problem>, Problem> {
    let named = store.level(name)?;
    if let Some(level) = named.clone().filter(|level| id.is_none_or(|id| id == level.id)) {
        return Ok(Ok(level));
    }
    let former = store.formerly_named(name)?.into_iter().find(|former| id.is_none_or(|id| id == *former));
    Ok(match former.map(|id| store.level_by_id(id)).transpose()? {
        Some(Some(level)) if id.is_some() || follows_rename => Ok(level),
        Some(Some(level)) if grant.covers(&level.name) => {
            Err(problem!(NotFound, "there is no level {name:?}; it has been renamed to {}", level.name))
        }
        Some(None) => Err(problem!(NotFound, "there is no level {name:?}; it has been deleted")),
        _ if named.is_some() => {
            Err(problem!(NotFound, "{name} is another level than the one that this copy joined"))
        }
        _ => Err(problem!(NotFound, "there is no level {name:?}")),
    })
}

impl App {
    /// Only a websocket `follows_rename`. Any other request with an old name may mean to make a level of that name.
    pub(crate) async fn find_level(
        &self,
        access: Access,
        address: &str,
        follows_rename: bool,
    ) -> Result<FoundLevel, Problem> {
        let (asked, id) = split_level_address(address);
        let record = match self.rooms.open_record(asked).filter(|level| id.is_none_or(|id| id == level.id)) {
            Some(level) => Ok(level),
            None => {
                let (store, grant, asked) = (self.store.clone(), access.grant.clone(), asked.to_owned());
                blocking(move || look_up(&store, &grant, (&asked, id), follows_rename)).await?.map(Arc::new)
            }
        };
        let name = record.as_ref().map_or(asked, |level| &level.name).to_owned();
        let mut access = self.tokens.opening(access, &name, asked).await?;
        if id.is_some() {
            record.clone()?;
        }
        // A room goes by the role alone, so no way into it can miss this.
        if record.as_ref().is_ok_and(|level| level.read_only().is_some()) {
            access.grant = Grant { role: Role::Viewer, ..Grant::clone(&access.grant) }.into();
        }
        Ok(FoundLevel { access, name, record })
    }

    /// Takes up all that the audit log has gained, on this server or on another.
    pub(crate) async fn catch_up(&self) -> Result<(), Problem> {
        self.tokens.refresh().await?;
        let (store, since) = (self.store.clone(), self.latest_change.load(Ordering::Relaxed));
        let (changed, latest) = blocking(move || Ok(store.changed_levels(since)?)).await?;
        for level in &changed {
            self.rooms.close_outdated(level);
            self.jobs.forget(&level.names);
        }
        self.latest_change.fetch_max(latest, Ordering::Relaxed);
        Ok(())
    }

    /// Changes tokens or levels, and has every server take that up, even if the caller hangs up meanwhile.
    pub(crate) async fn change<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let (app, runtime) = (self.clone(), tokio::runtime::Handle::current());
        blocking(move || work().and_then(|done| runtime.block_on(app.spread_change()).map(|()| done))).await
    }

    /// After a change to tokens or levels, waits until every server that is in touch has taken it up.
    pub(crate) async fn spread_change(&self) -> Result<(), Problem> {
        self.catch_up().await?;
        if let Some(cluster) = &self.cluster {
            cluster.wait_for_renewals().await;
        }
        Ok(())
    }
}

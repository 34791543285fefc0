//! Gathering the open levels that an import reads. The room's [`Import`] does the rest.

use std::collections::BTreeMap;

use setdress_model::{Id, Locks};
use setdress_protocol::api::{Grant, ImportQuery, Problem};
use setdress_room::{Import, Upload, View};
use setdress_store::blocking;

use crate::{App, libraries::linking_levels, rooms::Handle};

impl App {
    /// An import into the level `name`, which reads only what `grant` covers. `room` is awaited if the level exists.
    pub(crate) async fn gather_import(
        &self,
        name: &str,
        room: impl Future<Output = Result<Handle, Problem>>,
        grant: &Grant,
        query: ImportQuery,
        upload: &Upload,
    ) -> Result<Import, Problem> {
        let mut levels = self.levels().await?;
        let (mut view, mut stamped, mut locks) = (None, BTreeMap::new(), Locks::default());
        if levels.iter().any(|level| level.name == name) {
            let room = room.await?;
            locks = room.run(|room| Ok(room.locks())).await?;
            let own = view.insert(room.view().await?).record().id;
            for level in upload.stamped_levels(&levels, own).into_iter().filter(|it| grant.covers(&it.name)) {
                stamped.insert(level.id, self.rooms.view(&level.name).await?);
            }
        }
        let used_elsewhere = match &view {
            Some(library) if query.prune => self.assets_used_elsewhere(library).await?,
            _ => BTreeMap::new(),
        };
        levels.retain(|level| grant.covers(&level.name));
        let (store, label) = (self.store.clone(), query.label.clone().unwrap_or_else(|| upload.label()));
        Ok(Import {
            store,
            name: name.into(),
            author: grant.name.clone(),
            label,
            query,
            view,
            locks,
            stamped,
            levels,
            used_elsewhere,
        })
    }

    /// The levels that link and use each of a library's assets, whoever may open them. The upload's reservation
    /// covers the memory.
    async fn assets_used_elsewhere(&self, library: &View) -> Result<BTreeMap<Id, Vec<Id>>, Problem> {
        let (store, id, mut users) = (self.store.clone(), library.record().id, BTreeMap::<_, Vec<_>>::new());
        for level in blocking(move || linking_levels(&store, id)).await? {
            let (library, other) = (library.clone(), self.rooms.view(&level.name).await?);
            let links = blocking(move || library.assets_linked_by(&other)).await?;
            for link in links.iter().filter(|link| link.users > 0) {
                users.entry(link.asset).or_default().push(level.id);
            }
        }
        Ok(users)
    }
}

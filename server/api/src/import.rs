//! Gathering the open levels that an import reads. The room's [`Import`] does the rest.

use std::collections::BTreeMap;

use setdress_model::Locks;
use setdress_protocol::api::{Grant, ImportQuery, Problem};
use setdress_room::{Import, Upload};

use crate::{App, rooms::Handle};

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
        })
    }
}

//! Copying assets from another level.

use setdress_import::{copy_assets, earlier_copy, update_copies};
use setdress_model::{Context, Delta, Id, Kind, Object, Write, field};
use setdress_protocol::api::{Problem, problem};

use crate::{Change, View};

/// A copy of assets that has yet to be submitted.
pub struct PreparedCopy {
    pub label: String,
    pub change: Change,
    /// What each asset is in this level.
    pub copies: Vec<Id>,
}

impl View {
    /// Works out a copy of assets from a state of `source`, and lets this level name their blobs.
    pub fn prepare_copy(
        &self,
        source: &View,
        at: Option<&str>,
        assets: &[Id],
    ) -> Result<PreparedCopy, Problem> {
        let (from, name) = (source.record().id, &source.record().name);
        let (revision, state) = source.state_at(at)?;
        if let Some(id) =
            assets.iter().find(|id| !state.get(**id).and_then(Object::kind).is_some_and(Kind::is_asset))
        {
            return Err(problem!(NotFound, "{name} has no asset {id}"));
        }
        let earlier = |at: u64| source.state(at.min(source.revision));
        let mut change = Change::from(update_copies(&self.level, (from, revision, &state), assets, earlier)?);

        // A new copy shares what an updated one has come to use.
        let mut updated = self.level.clone();
        change.clone().merge_into(&mut updated, &Context::open());
        let known = |id: &Id| earlier_copy(&self.level, from, *id);
        let new: Vec<Id> = assets.iter().copied().filter(|id| known(id).is_none()).collect();
        let (writes, ids) = copy_assets(&updated, &state, &new);
        let is_asset = |write: &&Write| {
            let kind = write.value.as_ref().and_then(|kind| Kind::from_name(kind.as_str()?));
            write.field == field::KIND && kind.is_some_and(Kind::is_asset)
        };
        let origin = Object::default().with_copied_from(from, revision);
        for made in writes.iter().filter(is_asset) {
            change.writes.extend(Write::of(&Delta::creating(made.object, origin.clone())));
        }
        change.writes.extend(writes);

        self.grant_blobs(&change)?;
        let mut ids = ids.into_iter();
        let copies = assets.iter().filter_map(|id| known(id).or_else(|| ids.next())).collect();
        let what =
            if let [asset] = assets { state.title(*asset) } else { format!("{} assets", assets.len()) };
        Ok(PreparedCopy { label: format!("Copy {what:.200} from {name}"), change, copies })
    }
}

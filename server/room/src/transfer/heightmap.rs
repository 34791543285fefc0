//! Working out the edit that gives a terrain a heightmap.
//!
//! An export includes the terrain's heightmap, strokes and roads as they were. So its import has that state as its
//! base, and the merge guards what colleagues have done since.

use setdress_blob::{Form, Payload};
use setdress_model::{
    Author, BlobHash, Command, Id, Kind, Level, Op, field, schema::world::sculpted_terrain,
};
use setdress_protocol::api::{Code, CostCheck, HeightmapImport, HeightmapPlan, LogQuery, Problem, problem};
use setdress_world::{Heightmap, HeightmapMetadata, World, edit};

use crate::View;

impl View {
    /// The edit by which `author` gives a terrain an uploaded heightmap, or what must be answered first.
    pub fn plan_heightmap(
        &self,
        terrain: Id,
        import: &HeightmapImport,
        author: Author,
        check: CostCheck,
    ) -> Result<HeightmapPlan, Problem> {
        HeightmapPlanner { view: self, check, author, terrain }.plan(import)
    }
}

struct HeightmapPlanner<'a> {
    view: &'a View,
    check: CostCheck<'a>,
    author: Author,
    terrain: Id,
}

impl HeightmapPlanner<'_> {
    fn plan(&self, import: &HeightmapImport) -> Result<HeightmapPlan, Problem> {
        let Self { view, terrain, .. } = *self;
        if view.level.get(terrain).and_then(|it| it.kind()) != Some(Kind::Terrain) {
            return Err(problem!(NotFound, "there is no terrain {terrain}"));
        }
        let file = self.blob(import.heightmap).map_err(|error| Code::Unavailable.because(error))?;
        let heights =
            Heightmap::decode(&file).map_err(|why| problem!(Invalid, "it is no heightmap: {why}"))?;
        let notes = Heightmap::notes(&file);
        // The terrain's range says nothing of any other file than the heightmap that it has.
        let fields = view.level.own_fields(terrain);
        let is_own = fields.get(&field::HEIGHTMAP) == Some(import.heightmap.into());
        let own = fields.value(&field::HEIGHT_RANGE).as_floats().filter(|_| is_own);
        let Some(mut range) = import.range.or(notes.as_ref().map(|notes| notes.range)).or(own) else {
            let exported = view.world_at(None, self.check)?.1.terrain(terrain).map(|it| it.export_range());
            return Ok(HeightmapPlan::NeedsRange { exported });
        };

        let notes = notes.filter(|notes| notes.terrain == Some(terrain));
        let exported = notes.as_ref().map(|notes| self.exported_state(notes)).transpose()?.flatten();
        let noted = exported.as_ref().and(notes.as_ref()).map(|notes| &notes.strokes);
        let all = edit::sculpting(&view.level, terrain);
        let deleted = match (import.clear, noted) {
            (Some(true), _) => all,
            (Some(false), _) => Vec::new(),
            (None, Some(noted)) => noted.clone(),
            (None, None) if all.is_empty() && notes.is_none() => all,
            (None, None) => {
                return Ok(HeightmapPlan::NeedsClear {
                    strokes: all.len(),
                    is_from_elsewhere: notes.is_some(),
                });
            }
        };

        let (base, level) = exported.unwrap_or_else(|| (view.revision, view.level.clone()));
        let (mut heightmap, mut warning) = (import.heightmap, None);
        if level.live_children(Some(terrain)).any(|child| level.kind(child) == Some(Kind::Road)) {
            let world =
                self.world(base, &edit::with_sculpting(&level, terrain, noted.unwrap_or(&deleted)))?;
            if let Some(ground) = world.terrain(terrain).filter(|it| it.has_earthworks()) {
                if let Some((bare, bare_range)) = ground.without_roads(&heights, range, noted.is_some()) {
                    (heightmap, range) = (self.keep(&bare)?, bare_range);
                } else {
                    warning = Some(format!(
                        "The file does not show the roads of {}. If it has the cuttings and banks of other roads, those stay in the ground.",
                        level.title(terrain)
                    ));
                }
            }
        }
        let mut update =
            Command::update(terrain).set(field::HEIGHTMAP, heightmap).set(field::HEIGHT_RANGE, range);
        if self.heightmap_has_others_work(base, &level)? {
            update = update.expect(field::HEIGHTMAP, level.own(terrain, &field::HEIGHTMAP));
        }
        let delete = (!deleted.is_empty()).then(|| Command::new(Op::Delete, deleted));
        Ok(HeightmapPlan::Edit { base, commands: [update].into_iter().chain(delete).collect(), warning })
    }

    /// A revision that has the terrain as it was exported. A branch has it as its first, if it was forked from that.
    fn exported_state(&self, notes: &HeightmapMetadata) -> Result<Option<(u64, Level)>, Problem> {
        let Some(state) = notes.state else { return Ok(None) };
        let newest = self.view.revision;
        for revision in [newest, state.revision.clamp(1, newest), 1] {
            let level = self.view.state(revision)?;
            if notes.matches(&level) {
                return Ok(Some((revision, level)));
            }
        }
        Ok(None)
    }

    /// Whether the terrain's heightmap may include what a colleague did after `base`. To the merge it is the author's
    /// own work if they were the last to import one.
    fn heightmap_has_others_work(&self, base: u64, exported: &Level) -> Result<bool, Problem> {
        let (now, heightmap) = (&self.view.level, |level: &Level| level.own(self.terrain, &field::HEIGHTMAP));
        if heightmap(now) == heightmap(exported) {
            return Ok(false);
        }
        let is_included = |id: &Id| {
            now.is_marked_deleted(*id)
                && !exported.is_marked_deleted(*id)
                && sculpted_terrain(&now.own_fields(*id)).is_some()
        };
        for stroke in now.all_children(self.terrain).filter(is_included) {
            if !self.revisions_by_others(stroke, base)?.is_empty() {
                return Ok(true);
            }
        }
        for revision in self.revisions_by_others(self.terrain, base)? {
            if heightmap(&self.view.state(revision)?) != heightmap(&self.view.state(revision - 1)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn revisions_by_others(&self, object: Id, since: u64) -> Result<Vec<u64>, Problem> {
        let mut query =
            LogQuery { object: Some(object), since: Some(since.to_string()), ..LogQuery::default() };
        let mut revisions = Vec::new();
        loop {
            let page = self.view.log(&query)?;
            revisions.extend(page.entries.iter().filter(|it| it.author != self.author).map(|it| it.revision));
            let Some(next) = page.next else { return Ok(revisions) };
            query.until = Some(next.to_string());
        }
    }

    /// The world of a level that differs little from `revision`.
    fn world(&self, revision: u64, level: &Level) -> Result<World, Problem> {
        let (_, mut world) = self.view.world_at(Some(&revision.to_string()), self.check)?;
        world.update(level, &|hash| self.blob(hash)).map_err(|error| Code::Invalid.because(error))?;
        Ok(world)
    }

    fn blob(&self, hash: BlobHash) -> std::io::Result<Vec<u8>> {
        self.view.timeline.store.granted_blob(&self.view.record().name, hash)
    }

    fn keep(&self, heights: &Heightmap) -> Result<BlobHash, Problem> {
        let blob = Payload::from(heights.to_png(None).map_err(|error| Code::Unavailable.because(error))?);
        let store = &self.view.timeline.store;
        let (form, hash) =
            (Form::of(&blob).map_err(setdress_store::Error::Temporary)?, store.put_blob(&blob)?);
        store.admit_blobs(&self.view.record().name, &[(hash, form)])?;
        Ok(hash)
    }
}

//! A terrain's finished heights as a heightmap, and that heightmap on its way back.

use std::sync::Arc;

use glam::IVec2;
use setdress_model::{BlobHash, Id, Kind, Level, field, schema::world::EXTENT};

use super::{Terrain, Tile, by_purpose};
use crate::reader::Digest;
use crate::{ExportedState, Heightmap, HeightmapMetadata};

impl HeightmapMetadata {
    /// The same notes, for heights that were exported from `level` at `revision`.
    #[must_use]
    pub fn exported_at(self, revision: u64, level: &Level) -> Self {
        let state = self.fingerprint(level).map(|fingerprint| ExportedState { revision, fingerprint });
        Self { state, ..self }
    }

    /// Whether `level` has the terrain, its roads and the noted strokes as they were exported.
    pub fn matches(&self, level: &Level) -> bool {
        self.state.is_some_and(|state| self.fingerprint(level) == Some(state.fingerprint))
    }

    fn fingerprint(&self, level: &Level) -> Option<BlobHash> {
        let (terrain, mut digest) = (self.terrain?, Digest::default());
        let fields = level.get(terrain)?;
        digest.add(fields.only(&EXTENT).bytes());
        digest.add(fields.only(&[field::HEIGHTMAP, field::HEIGHT_RANGE]).bytes());
        let roads =
            level.children(Some(terrain)).into_iter().filter(|id| level.kind(*id) == Some(Kind::Road));
        let shaping: Vec<Id> = self.strokes.iter().copied().chain(roads).collect();
        for id in shaping {
            let idle = [field::NAME, field::EXTRAS, field::LAYER, field::DELETED];
            digest.add(level.get(id)?.without(&idle).bytes());
        }
        Some(digest.finish())
    }
}

impl Terrain {
    fn finished_height(&self, place: IVec2) -> f32 {
        self.tile_at(place).heights.at(place)
    }

    /// The heights that black and white stand for in its own heightmap, if it has one.
    fn own_range(&self) -> Option<[f32; 2]> {
        let own = &self.base.fields;
        own.value(&field::HEIGHT_RANGE).as_floats().filter(|_| own.has(&field::HEIGHTMAP))
    }

    /// The same for an export. It is its own range while all fits in that, so an untouched heightmap comes back
    /// as it was.
    pub fn export_range(&self) -> [f32; 2] {
        let widen =
            |[low, high]: [f32; 2], tile: &Arc<Tile>| [low.min(tile.range[0]), high.max(tile.range[1])];
        let [low, high] = self.tiles.iter().fold(self.own_range().unwrap_or([f32::MAX, f32::MIN]), widen);
        [low, if high > low { high } else { low + 1.0 }]
    }

    /// The heights in 16 bits, with strokes and roads applied.
    pub fn heightmap(&self) -> (Heightmap, HeightmapMetadata) {
        let (range, (_, sculpting)) = (self.export_range(), by_purpose(&self.strokes));
        let heights = self.sculpted.area.places().map(|place| self.finished_height(place));
        let strokes = sculpting.iter().map(|stroke| stroke.id).collect();
        let notes = HeightmapMetadata {
            range,
            spacing: self.spacing(),
            terrain: Some(self.id),
            strokes,
            state: None,
        };
        (Heightmap::of(self.size(), heights, range), notes)
    }

    /// Whether a road cuts or fills the ground anywhere.
    pub fn has_earthworks(&self) -> bool {
        let area = self.sculpted.area;
        let mut heights = area.places().zip(self.sculpted.read(area).values);
        heights.any(|(place, height)| self.finished_height(place) != height)
    }

    /// An export of this terrain with what its roads cut and filled taken out again, so that no cutting stays
    /// behind when a road moves. Heights that were changed in the file stay as they are. With any of those at a
    /// road, the file must be `known` to be an export. It gives nothing if there is nothing to take out.
    pub fn without_roads(
        &self,
        file: &Heightmap,
        [low, high]: [f32; 2],
        known: bool,
    ) -> Option<(Heightmap, [f32; 2])> {
        if [file.columns, file.rows] != self.size() {
            return None;
        }
        let (step, area) = ((high - low) / f32::from(u16::MAX), self.sculpted.area);
        let mut heights = self.sculpted.read(area).values;
        let mut is_restored = false;
        for ((place, height), value) in area.places().zip(&mut heights).zip(&file.values) {
            let (finished, stated) = (self.finished_height(place), low + f32::from(*value) * step);
            if finished == *height {
                *height = stated;
            } else if (stated - finished).abs() <= step.abs() {
                is_restored = true;
            } else if known {
                *height = stated;
            } else {
                return None;
            }
        }
        let range = heights.iter().fold([low, high], |[low, high], it| [low.min(*it), high.max(*it)]);
        is_restored.then(|| (Heightmap::of(self.size(), heights.into_iter(), range), range))
    }
}

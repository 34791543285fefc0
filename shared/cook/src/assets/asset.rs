//! One asset, cooked on its own.

use std::collections::BTreeSet;

use setdress_model::{Id, Kind, Level, Object, field};
use setdress_pack::{self as pack, Entry, Key, Settings};

use super::{MaterialUse, Tangents};
use crate::source::{Fields, Reads, Source, pack_id};
use crate::step::{Step, Steps};
use crate::{Blobs, Cause};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Asset {
    Settings,
    Mesh(Id),
    Material(MaterialUse),
    Skin(Id),
    Animation(Id),
}

pub(super) struct CookedAsset {
    pub entry: Entry,
    pub reads: Reads,
    pub needs: Vec<Asset>,
    /// Each with the object to blame if it fails.
    pub steps: Vec<(Step, Id)>,
}

/// What an asset is cooked with. It notes all that the asset reads and needs.
pub(super) struct Kitchen<'a> {
    pub source: Source<'a>,
    pub blobs: &'a Blobs<'a>,
    finished: &'a Steps,
    needs: Vec<Asset>,
    steps: Vec<(Step, Id)>,
}

impl Kitchen<'_> {
    /// The id of what `step` makes. If it has not run, the asset is cooked again once it has.
    pub fn product(&mut self, step: Step, owner: Id) -> pack::Id {
        let id = self.finished.id(&step).unwrap_or_default();
        self.steps.push((step, owner));
        id
    }

    pub fn material(&mut self, material: MaterialUse) -> pack::Id {
        let id = material.id();
        self.needs.push(Asset::Material(material));
        id
    }

    pub fn object(&mut self, id: Id, kind: Kind) -> Object {
        self.source.get(id, kind).cloned().unwrap_or_default()
    }

    fn settings(&mut self) -> Settings {
        let level = self.object(Id::LEVEL, Kind::Level);
        let profile = self.finished.profile;
        Settings {
            name: level.name().to_owned(),
            extras: level.extras(),
            profile: profile.name.to_owned(),
            shader_formats: profile.shader_formats.to_vec(),
            default_material: self.material(MaterialUse::default()),
            environment: pack::Environment {
                sky_color: level.vector(&field::SKY_COLOR),
                ground_color: level.vector(&field::GROUND_COLOR),
                ambient_intensity: level.number(&field::AMBIENT_INTENSITY),
                exposure: level.number(&field::EXPOSURE),
            },
        }
    }
}

impl Asset {
    pub fn key(&self) -> Key {
        match self {
            Self::Settings => Key::SETTINGS,
            Self::Mesh(id) => pack::Kind::Mesh.key(pack_id(*id)),
            Self::Material(material) => pack::Kind::Material.key(material.id()),
            Self::Skin(id) => pack::Kind::Skin.key(pack_id(*id)),
            Self::Animation(id) => pack::Kind::Animation.key(pack_id(*id)),
        }
    }

    pub fn object(&self) -> Id {
        match self {
            Self::Settings => Id::LEVEL,
            Self::Material(material) => material.material.unwrap_or(Id::LEVEL),
            Self::Mesh(id) | Self::Skin(id) | Self::Animation(id) => *id,
        }
    }

    pub(super) fn cook(
        &self,
        level: &Level,
        tangents: &BTreeSet<Tangents>,
        blobs: &Blobs,
        finished: &Steps,
    ) -> Result<CookedAsset, Cause> {
        let mut kitchen =
            Kitchen { source: Source::new(level), blobs, finished, needs: Vec::new(), steps: Vec::new() };
        let entry = match self {
            Self::Settings => Entry::encode(&kitchen.settings()),
            Self::Mesh(id) => Entry::encode(&kitchen.mesh(*id, tangents)),
            Self::Material(material) => Entry::encode(&material.cook(&mut kitchen)?),
            Self::Skin(id) => Entry::encode(&kitchen.skin(*id)?),
            Self::Animation(id) => Entry::encode(&kitchen.animation(*id)?),
        };
        Ok(CookedAsset { entry, reads: kitchen.source.reads, needs: kitchen.needs, steps: kitchen.steps })
    }
}

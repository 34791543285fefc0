//! The assets that the scene needs, and those that they need in turn. Nothing else ships.

mod material;
mod mesh;
mod motion;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use setdress_model::{Id, Kind, Level, Object};
use setdress_pack::{self as pack, CookedLevel, Entry, Key, Settings};

pub(crate) use material::MaterialUse;
pub(crate) use mesh::Tangents;

use crate::source::{Fields, Reads, Source, pack_id};
use crate::step::{Step, Steps};
use crate::{Blobs, Cause, CookError, Work};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Asset {
    Settings,
    /// With the tangents that nodes ask of it, in order.
    Mesh(Id, Vec<Tangents>),
    Material(MaterialUse),
    Skin(Id),
    Animation(Id),
}

struct CookedAsset {
    entry: Entry,
    reads: Reads,
    needs: Vec<Asset>,
    /// Each with the object to blame if it fails.
    steps: Vec<(Step, Id)>,
}

/// What an asset is cooked with. It notes all that the asset reads and needs.
struct Kitchen<'a> {
    source: Source<'a>,
    blobs: &'a Blobs<'a>,
    finished: &'a Steps,
    needs: Vec<Asset>,
    steps: Vec<(Step, Id)>,
}

impl Kitchen<'_> {
    /// The id of what `step` makes. If it has not run, the asset is cooked again once it has.
    fn product(&mut self, step: Step, owner: Id) -> pack::Id {
        let id = self.finished.id(&step).unwrap_or_default();
        self.steps.push((step, owner));
        id
    }

    fn material(&mut self, material: MaterialUse) -> pack::Id {
        let id = material.id();
        self.needs.push(Asset::Material(material));
        id
    }

    fn object(&mut self, id: Id, kind: Kind) -> Object {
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
            environment: pack::Environment::default(),
        }
    }
}

impl Asset {
    fn key(&self) -> Key {
        match self {
            Self::Settings => Key::SETTINGS,
            Self::Mesh(id, _) => pack::Kind::Mesh.key(pack_id(*id)),
            Self::Material(material) => pack::Kind::Material.key(material.id()),
            Self::Skin(id) => pack::Kind::Skin.key(pack_id(*id)),
            Self::Animation(id) => pack::Kind::Animation.key(pack_id(*id)),
        }
    }

    fn object(&self) -> Id {
        match self {
            Self::Settings => Id::LEVEL,
            Self::Material(material) => material.material.unwrap_or(Id::LEVEL),
            Self::Mesh(id, _) | Self::Skin(id) | Self::Animation(id) => *id,
        }
    }

    fn cook(&self, level: &Level, blobs: &Blobs, finished: &Steps) -> Result<CookedAsset, Cause> {
        let mut kitchen =
            Kitchen { source: Source::new(level), blobs, finished, needs: Vec::new(), steps: Vec::new() };
        let entry = match self {
            Self::Settings => Entry::encode(&kitchen.settings()),
            Self::Mesh(id, tangents) => Entry::encode(&kitchen.mesh(*id, tangents)),
            Self::Material(material) => Entry::encode(&material.cook(&mut kitchen)?),
            Self::Skin(id) => Entry::encode(&kitchen.skin(*id)?),
            Self::Animation(id) => Entry::encode(&kitchen.animation(*id)?),
        };
        Ok(CookedAsset { entry, reads: kitchen.source.reads, needs: kitchen.needs, steps: kitchen.steps })
    }
}

#[derive(Default)]
pub(crate) struct Assets {
    cooked: HashMap<Asset, CookedAsset>,
    /// No node names an animation, so all of them ship. `None` until the level has been searched.
    animations: Option<HashSet<Id>>,
    /// What was last put in the cooked level.
    published: HashMap<Key, pack::Id>,
    stale: bool,
}

impl Assets {
    pub fn is_stale(&self) -> bool {
        self.stale
    }

    /// Forgets the assets that read one of the `touched` objects.
    pub fn invalidate(&mut self, touched: &HashSet<Id>, level: &Level) {
        if touched.is_empty() {
            return;
        }
        self.cooked.retain(|_, asset| !asset.reads.iter().any(|id| touched.contains(id)));
        if let Some(animations) = &mut self.animations {
            animations.extend(touched);
            animations.retain(|&id| level.get(id).and_then(Object::kind) == Some(Kind::Animation));
        }
        self.stale = true;
    }

    /// Makes `output` hold exactly the assets that `roots` lead to. If it fails, `output` is as it was.
    pub fn update(
        &mut self,
        mut roots: Vec<Asset>,
        level: &Level,
        blobs: &Blobs,
        steps: &mut Steps,
        output: &mut CookedLevel,
        work: &mut Work,
    ) -> Result<(), CookError> {
        self.stale = true;
        let search = || level.of_kind(Kind::Animation).into_iter().map(|(id, _)| id).collect();
        roots.extend(self.animations.get_or_insert_with(search).iter().copied().map(Asset::Animation));

        let mut used = HashSet::default();
        let mut fresh = HashMap::default();
        while !roots.is_empty() {
            roots.retain(|asset| used.insert(asset.clone()));
            let unknown = roots.iter().filter(|asset| !self.cooked.contains_key(asset)).cloned().collect();
            fresh.extend(cook_all(unknown, level, blobs, steps)?);
            let needs = |asset| &fresh.get(asset).unwrap_or_else(|| &self.cooked[asset]).needs;
            roots = roots.iter().flat_map(needs).cloned().collect();
        }
        work.assets = fresh.len();

        let is_waiting = |asset: &CookedAsset| asset.steps.iter().any(|(step, _)| steps.id(step).is_none());
        let waiting: Vec<_> = fresh.extract_if(|_, asset| is_waiting(asset)).collect();
        steps.run(waiting.iter().flat_map(|(_, asset)| &asset.steps), level, blobs, work)?;
        fresh.extend(cook_all(waiting.into_iter().map(|(asset, _)| asset).collect(), level, blobs, steps)?);

        self.cooked.retain(|asset, _| used.contains(asset));
        self.cooked.extend(fresh);
        steps.retain(&self.cooked.values().flat_map(|asset| &asset.steps).map(|(step, _)| step).collect());
        self.publish(steps, output);
        self.stale = false;
        Ok(())
    }

    fn publish(&mut self, steps: &Steps, output: &mut CookedLevel) {
        let mut before = std::mem::take(&mut self.published);
        self.published.reserve(before.len());
        let assets = self.cooked.iter().map(|(asset, cooked)| (asset.key(), &cooked.entry));
        for (key, entry) in assets.chain(steps.entries()) {
            if self.published.insert(key, entry.hash()).is_none() && before.remove(&key) != Some(entry.hash())
            {
                output.insert(key, entry.clone());
            }
        }
        for key in before.into_keys() {
            output.remove(key);
        }
    }
}

/// Of several failures it reports the same one every time.
fn cook_all(
    mut assets: Vec<Asset>,
    level: &Level,
    blobs: &Blobs,
    steps: &Steps,
) -> Result<Vec<(Asset, CookedAsset)>, CookError> {
    assets.sort_unstable_by_key(Asset::object);
    let cook = |asset: Asset| match asset.cook(level, blobs, steps) {
        Ok(cooked) => Ok((asset, cooked)),
        Err(cause) => Err(CookError::new(level, asset.object(), cause)),
    };
    assets.into_par_iter().with_min_len(16).map(cook).collect::<Vec<_>>().into_iter().collect()
}

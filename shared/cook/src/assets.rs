//! The assets that the scene needs, and those that they need in turn. Nothing else ships.

mod asset;
mod blend;
mod instances;
mod material;
mod mesh;
mod motion;

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;
use setdress_model::{Id, Kind, Level, Object};
use setdress_pack::CookedLevel;

pub(crate) use asset::Asset;
use asset::{AssetCooker, AssetInputs, CookedAsset};
pub(crate) use material::MaterialUse;
pub(crate) use mesh::{ShapeUse, Tangents};
pub(crate) use motion::SkinUse;

use crate::counts::RefCounts;
use crate::shading::Shaders;
use crate::step::{CheckedBlobs, CookSteps};
use crate::{CookCounts, CookError};

/// What a node asks of the assets.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum AssetRequest {
    Asset(Asset),
    /// The node puts a normal map on a slot of a mesh.
    Tangents(Tangents),
}

#[derive(Default)]
pub(crate) struct CookedAssets {
    users: RefCounts<Asset>,
    /// The assets that ship although no node names them.
    pinned: HashSet<Asset>,
    tangents: BTreeSet<Tangents>,
    shaders: Shaders,
    cooked: HashMap<Asset, CookedAsset>,
    pub warnings: RefCounts<String>,
    /// The assets to cook again or to remove. After a failure they are still here.
    stale: HashSet<Asset>,
}

impl CookedAssets {
    pub fn pin(&mut self, asset: Asset) {
        if self.pinned.insert(asset.clone()) {
            self.users.add(&asset);
        }
    }

    /// Notes that the scene has come to have a need, or no longer has it.
    pub fn set_needed(&mut self, need: AssetRequest, is_needed: bool) {
        match need {
            AssetRequest::Asset(asset) if is_needed => self.users.add(&asset),
            AssetRequest::Asset(asset) => self.users.remove(&asset),
            AssetRequest::Tangents(request) => {
                self.stale.insert(Asset::Mesh(request.mesh));
                if is_needed {
                    self.tangents.insert(request);
                } else {
                    self.tangents.remove(&request);
                }
            }
        }
    }

    /// Notes that these objects, none of them a node, were added, edited or removed.
    pub fn touch(&mut self, touched: &HashSet<Id>, level: &Level) {
        if touched.is_empty() {
            return;
        }
        let readers = self.cooked.iter().filter(|(_, it)| it.reads.iter().any(|id| touched.contains(id)));
        self.stale.extend(readers.map(|(asset, _)| asset.clone()));
        for &id in touched {
            self.shaders.forget(id);
            if level.get(id).and_then(Object::kind) == Some(Kind::Animation) {
                self.pin(Asset::Animation(id));
            } else if self.pinned.remove(&Asset::Animation(id)) {
                self.users.remove(&Asset::Animation(id));
            }
        }
    }

    /// Makes `output` hold exactly the assets in use, and what their steps made.
    pub fn update(
        &mut self,
        level: &Level,
        blobs: &CheckedBlobs,
        steps: &mut CookSteps,
        output: &mut CookedLevel,
        work: &mut CookCounts,
    ) -> Result<(), CookError> {
        // Materials go last, since the other assets decide which of them are in use.
        for materials in [false, true] {
            self.stale.extend(self.users.take_changes().map(|(asset, _)| asset));
            let batch = self.stale.iter().filter(|asset| matches!(asset, Asset::Material(_)) == materials);
            let (used, unused): (Vec<_>, Vec<_>) = batch.cloned().partition(|it| self.users.contains(it));
            work.assets += used.len();
            self.cook(used, level, blobs, steps)?;
            for asset in unused {
                let old = self.cooked.remove(&asset);
                self.release(old, steps);
            }
        }
        // A material whose shader fails goes on to the last good version, so there may be several rounds.
        let mut waiting: Vec<_> = self.stale.iter().cloned().collect();
        loop {
            let is_waiting =
                |asset: &CookedAsset| asset.steps.iter().any(|(step, _)| steps.id(step).is_none());
            waiting.retain(|asset| self.cooked.get(asset).is_some_and(is_waiting));
            if waiting.is_empty() {
                break;
            }
            steps.run(waiting.iter().flat_map(|asset| &self.cooked[asset].steps), level, blobs, work)?;
            self.cook(waiting.clone(), level, blobs, steps)?;
        }

        for asset in std::mem::take(&mut self.stale) {
            match self.cooked.get(&asset) {
                Some(cooked) => output.insert(asset.key(), cooked.entry.clone()),
                None => _ = output.remove(asset.key()),
            }
        }
        steps.publish(output);
        Ok(())
    }

    fn cook(
        &mut self,
        assets: Vec<Asset>,
        level: &Level,
        blobs: &CheckedBlobs,
        steps: &mut CookSteps,
    ) -> Result<(), CookError> {
        let inputs = AssetInputs { blobs, steps, shaders: &self.shaders, tangents: &self.tangents };
        let cook = |asset: &Asset| asset.cook(level, inputs);
        let results: Vec<_> = assets.par_iter().with_min_len(16).map(cook).collect();
        let mut failures = Vec::new();
        self.cooked.reserve(assets.len());
        for (asset, result) in assets.into_iter().zip(results) {
            match result {
                Ok(cooked) => {
                    self.users.add_all(&cooked.needs);
                    steps.users.add_all(cooked.steps.iter().map(|(step, _)| step));
                    self.warnings.add_all(&cooked.warnings);
                    let old = self.cooked.insert(asset, cooked);
                    self.release(old, steps);
                }
                Err(cause) => failures.push((asset.object(), cause)),
            }
        }
        // Of several failures, the same one is reported every time.
        match failures.into_iter().min_by_key(|(id, _)| *id) {
            Some((id, cause)) => Err(CookError::new(level, id, cause)),
            None => Ok(()),
        }
    }

    fn release(&mut self, asset: Option<CookedAsset>, steps: &mut CookSteps) {
        let Some(asset) = asset else { return };
        self.warnings.remove_all(&asset.warnings);
        self.users.remove_all(&asset.needs);
        steps.users.remove_all(asset.steps.iter().map(|(step, _)| step));
    }
}

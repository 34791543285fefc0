//! The incremental cook of one level.

use std::io;

use bytes::Bytes;
use foldhash::HashSet;
use setdress_blob::LostBlobs;
use setdress_model::{Address, BlobHash, Id, Kind, Level};
use setdress_pack::CookedLevel;

use setdress_world::{BakedFrom, Baker};

use crate::assets::{Asset, CookedAssets};
use crate::scene::SceneCooker;
use crate::step::{CookSteps, read_blob};
use crate::{Cause, Compilers, CookCache, CookError, Profile, selection};

/// Gives a blob's bytes, or [`io::ErrorKind::NotFound`] if it is lost. It is called from several threads, and only for
/// what is not cooked yet.
pub type Blobs<'a> = dyn Fn(BlobHash) -> io::Result<Bytes> + Sync + 'a;

/// Is told how many of a cook's geometries, textures and shader variants are done, and of how many.
pub type OnProgress = dyn Fn(usize, usize) + Send + Sync;

/// What one cook had to do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CookCounts {
    /// All those of each chunk that an edit reached.
    pub nodes: usize,
    /// Meshes, materials, skins, animations and the level's settings.
    pub assets: usize,
    pub geometries: usize,
    pub textures: usize,
    pub variants: usize,
    /// The geometries, textures and variants that came from the [`CookCache`], which the counts above leave out.
    pub cached: usize,
}

/// Cooks one level again and again, each time at the cost of what changed.
///
/// The result depends on the level and the profile alone, not on what was cooked before.
pub struct Cooker {
    only: Option<Id>,
    baker: Baker,
    /// The level that `scene` reflects, with its terrain and scatter baked.
    source: Option<Level>,
    scene: SceneCooker,
    assets: CookedAssets,
    steps: CookSteps,
    cooked: CookedLevel,
    work: CookCounts,
    /// Names the blobs that the last cook did without.
    lost_warning: Option<String>,
}

impl Cooker {
    pub fn new(profile: Profile) -> Self {
        Self {
            only: None,
            baker: Baker::for_cook(),
            source: None,
            scene: SceneCooker::default(),
            assets: CookedAssets::default(),
            steps: CookSteps::new(profile),
            cooked: CookedLevel::default(),
            work: CookCounts::default(),
            lost_warning: None,
        }
    }

    /// Keeps slow results on disk, for other cookers and later runs.
    #[must_use]
    pub fn with_cache(mut self, cache: CookCache) -> Self {
        self.steps.cache = Some(cache);
        self
    }

    #[must_use]
    pub fn with_progress(mut self, progress: Box<OnProgress>) -> Self {
        self.steps.progress = Some(progress);
        self
    }

    /// Adds the native shader libraries that these compilers make for the profile.
    #[must_use]
    pub fn with_compilers(mut self, compilers: &Compilers) -> Self {
        self.steps.native_compilers = compilers.of(&self.steps.profile);
        self
    }

    /// Lets a broken shader give way to its last good version, and any other broken or lost asset to a placeholder, with a
    /// [warning](Self::warnings). It leaves out the variants that are only listed for run time. What such a cooker
    /// makes is not for shipping.
    #[must_use]
    pub fn for_previews(mut self) -> Self {
        self.steps.for_previews = true;
        self
    }

    /// What is wrong with the last cook's assets, terrain and scatter, in order.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings: Vec<_> = self
            .assets
            .warnings
            .items()
            .chain(self.baker.warnings())
            .chain(&self.lost_warning)
            .cloned()
            .collect();
        warnings.sort_unstable();
        warnings
    }

    /// Cooks only this subtree, prefab, further scene, mesh, material or texture, and what it needs.
    #[must_use]
    pub fn only(self, id: Id) -> Self {
        Self { only: Some(id), ..self }
    }

    /// The terrain's node or the scatter that a node of the last cook was baked from, or an instance of it.
    pub fn origin(&self, node: setdress_pack::Id, copy: u32) -> Option<BakedFrom> {
        self.baker.origin(Id::from_bytes(node.0), copy as usize)
    }

    /// What the last cook had to do.
    pub fn work(&self) -> CookCounts {
        self.work
    }

    /// Cooks `level`, which may be any revision. It is quickest for an edited clone of the one before.
    ///
    /// After a failure, earlier results are still whole and the cooker can go on.
    pub fn cook(&mut self, level: &Level, blobs: &Blobs) -> Result<CookedLevel, CookError> {
        if !self.steps.for_previews {
            return self.cook_exactly(level, blobs);
        }
        // Each cook asks for the lost blobs again, since they may be back.
        let (lost, empty, mut available) = (LostBlobs::default(), BlobHash::of(&[]), level.clone());
        let read = |hash| {
            let read = if hash == empty { Ok(Bytes::new()) } else { blobs(hash) };
            lost.note(hash, &read);
            read
        };
        loop {
            let known = lost.count();
            match self.cook_exactly(&available, &read) {
                Err(_) if lost.count() > known => available = lost.emptied(level),
                cooked => {
                    self.lost_warning = lost.warning(level);
                    return cooked;
                }
            }
        }
    }

    fn cook_exactly(&mut self, level: &Level, blobs: &Blobs) -> Result<CookedLevel, CookError> {
        let (level, wanted) = match self.only {
            Some(id) => selection::select(level, id)?,
            None => (level.clone(), None),
        };
        level.check_part_bytes().map_err(|why| CookError::new(&level, Id::LEVEL, Cause::TooLarge(why)))?;
        let mut level = self.bake(&level, blobs)?;
        self.work = CookCounts::default();
        match self.source.take() {
            Some(before) => self.apply_changes(&before, &mut level),
            None => self.start(&level, wanted),
        }
        for (need, is_needed) in self.scene.chunks.needs.take_changes() {
            self.assets.set_needed(need, is_needed);
        }
        let level = self.source.insert(level);
        // A baked blob is named by what it is made from, so its bytes have another hash.
        let stored = |hash| read_blob(blobs, hash).map(Vec::from).map_err(io::Error::other);
        let blobs = &|hash| match self.baker.blob(hash, &stored) {
            Some(baked) => baked.map(Bytes::from).map_err(|error| Cause::Blob(hash, error)),
            None => read_blob(blobs, hash),
        };
        self.assets.update(level, blobs, &mut self.steps, &mut self.cooked, &mut self.work)?;
        Ok(self.cooked.clone())
    }

    /// Nothing ships with a stroke or a scatter left out.
    fn bake(&mut self, level: &Level, blobs: &Blobs) -> Result<Level, CookError> {
        let read = |hash| read_blob(blobs, hash).map(Vec::from).map_err(io::Error::other);
        let baked =
            self.baker.bake(level, &read).map_err(|error| CookError::new(level, Id::LEVEL, error.into()))?;
        if let Some(warning) = self.baker.warnings().first()
            && !self.steps.for_previews
        {
            return Err(CookError::new(level, Id::LEVEL, Cause::LeftOut(warning.clone())));
        }
        Ok(baked)
    }

    fn start(&mut self, level: &Level, wanted: Option<Asset>) {
        self.work.nodes = self.scene.rebuild(level, &mut self.cooked);
        self.assets.pin(Asset::Settings);
        for (id, _) in level.of_kind(Kind::Animation) {
            self.assets.pin(Asset::Animation(id));
        }
        if let Some(asset) = wanted {
            self.assets.pin(asset);
        }
    }

    fn apply_changes(&mut self, before: &Level, level: &mut Level) {
        let touched = level.touched(&before.diff(level));
        let mut assets = HashSet::default();
        let mut nodes = Vec::new();
        for (id, address) in touched {
            let kinds = [before.kind(address.object), level.kind(address.object)];
            // These are found by name, which is a read of the level as a whole.
            if kinds.iter().any(|kind| matches!(kind, Some(Kind::ComponentType | Kind::Shader))) {
                assets.insert(Id::LEVEL);
            }
            if kinds.iter().flatten().any(|&kind| kind != Kind::Node) {
                assets.insert(id);
            }
            if kinds.contains(&Some(Kind::Node)) {
                assets.extend(retargeted(before, level, &address));
                nodes.push((id, address));
            }
        }
        self.assets.touch(&assets, level);
        self.work.nodes = self.scene.update(level, nodes, &assets, &mut self.cooked);
    }
}

/// The skins and animations that name other nodes now, because of what happened at `address`.
fn retargeted<'a>(
    before: &'a Level,
    level: &'a Level,
    address: &'a Address,
) -> impl Iterator<Item = Id> + 'a {
    let node = *address.part.last().unwrap_or(&address.object);
    level.users(node).filter(move |user| match level.kind(*user) {
        Some(Kind::Skin) => before.home(node) != level.home(node),
        Some(Kind::Animation) => before.is_in_scene(address) != level.is_in_scene(address),
        _ => false,
    })
}

//! The slow work: pure functions from a blob or a shader to entries.

mod variant;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use foldhash::HashMap;
use rayon::prelude::*;
use setdress_blob::{NO_DATA, placeholder};
use setdress_model::{BlobHash, Id, Level};
use setdress_pack::{self as pack, CookedLevel, Entry, Key, Kind, ShaderFormat};
use setdress_shader::{self as shader, Shader};

pub(crate) use variant::VariantStep;

use crate::assets::ShapeUse;
use crate::counts::RefCounts;
use crate::shading::NativeCompiler;
use crate::{Blobs, Cause, CookCache, CookCounts, CookError, OnProgress, Profile, geometry, texture};

/// Raise it when a step's output changes, so that no cache serves the old one.
const STEPS_VERSION: u32 = 6;
/// The most shader variants that a level may use and list.
pub(crate) const VARIANTS_MAX: usize = 4096;
/// Smaller geometry cooks about as fast as a file is written and read.
const MIN_CACHED_GEOMETRY_BYTES: usize = 8 * 1024;

/// With the profile, all that a step's result depends on. The slowest kinds sort first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum CookStep {
    Variant(VariantStep),
    Texture { blob: BlobHash, usage: texture::TextureUsage },
    Geometry { blob: BlobHash, tangent_uv_set: Option<usize>, has_siblings: bool },
    Shape(ShapeUse),
}

/// A step's entries.
pub(crate) type StepOutput = Vec<(Key, Entry)>;

impl CookStep {
    /// Profiles share the results that their differences do not reach.
    fn cache_key(&self, profile: &Profile) -> pack::Id {
        let options = match self {
            Self::Variant(_) => format!("{:?}", profile.shader_formats),
            Self::Texture { .. } => format!("{:?} {}", profile.compression, profile.max_texture_side),
            Self::Geometry { .. } | Self::Shape(_) => String::new(),
        };
        let tools = (env!("CARGO_PKG_VERSION"), STEPS_VERSION, pack::FORMAT_VERSION);
        pack::Id::of(format!("{tools:?} {self:?} {options}").as_bytes())
    }

    fn run(&self, profile: &Profile, blobs: &CheckedBlobs) -> Result<StepOutput, Cause> {
        let by_hash = |kind: Kind, entry: Entry| vec![(kind.key(entry.hash()), entry)];
        Ok(match self {
            Self::Geometry { blob, tangent_uv_set, has_siblings } => {
                let geometry = geometry::cook(&blobs(*blob)?, *tangent_uv_set, *has_siblings)?;
                by_hash(Kind::Geometry, Entry::encode(&geometry))
            }
            Self::Shape(ShapeUse { shape, tangent_uv_set }) => by_hash(
                Kind::Geometry,
                Entry::encode(&geometry::cook(&shape.blob(), *tangent_uv_set, false)?),
            ),
            Self::Texture { blob, usage } => {
                by_hash(Kind::Texture, Entry::encode(&texture::cook(&blobs(*blob)?, *usage, profile)?))
            }
            Self::Variant(variant) => variant.run(profile.shader_formats)?,
        })
    }

    /// What previews show in the place of a blob that cannot be read.
    fn run_on_placeholder(&self, profile: &Profile) -> Result<StepOutput, Cause> {
        let placeholder = match self {
            Self::Geometry { .. } => placeholder::geometry().encode()?,
            _ => placeholder::image(),
        };
        self.run(profile, &|_| Ok(placeholder.clone().into()))
    }

    fn is_worth_caching(&self, entries: &StepOutput) -> bool {
        match self {
            Self::Geometry { .. } => entries[0].1.size() >= MIN_CACHED_GEOMETRY_BYTES,
            Self::Shape(_) => false,
            Self::Variant(_) | Self::Texture { .. } => true,
        }
    }
}

/// Gives a blob that is known to be the one that its hash names.
pub(crate) type CheckedBlobs<'a> = dyn Fn(BlobHash) -> Result<Bytes, Cause> + Sync + 'a;

/// A blob, checked: what is cooked from it is cached under its hash.
pub(crate) fn read_blob(blobs: &Blobs, hash: BlobHash) -> Result<Bytes, Cause> {
    let bytes = blobs(hash).map_err(|error| Cause::Blob(hash, error))?;
    if BlobHash::of(&bytes) == hash { Ok(bytes) } else { Err(Cause::DamagedBlob(hash)) }
}

/// The results of the steps that a level needs.
pub(crate) struct CookSteps {
    pub profile: Profile,
    pub cache: Option<CookCache>,
    pub progress: Option<Box<OnProgress>>,
    pub native_compilers: Vec<NativeCompiler>,
    /// Whether what fails is noted in `failures` or `placeholders`, and the cook goes on.
    pub for_previews: bool,
    /// Each with the shader that failed, whose lines the error names.
    failures: HashMap<VariantStep, (Arc<Shader>, shader::Error)>,
    /// The steps whose result is a placeholder, and why.
    pub placeholders: HashMap<CookStep, String>,
    pub users: RefCounts<CookStep>,
    outputs: HashMap<CookStep, StepOutput>,
    /// The steps that have run since the last cook that succeeded, which may be out of use again.
    recent: Vec<CookStep>,
    /// How many steps in use make each entry.
    producers: RefCounts<Key>,
}

impl CookSteps {
    pub fn new(profile: Profile) -> Self {
        Self {
            profile,
            cache: None,
            progress: None,
            native_compilers: Vec::new(),
            for_previews: false,
            failures: HashMap::default(),
            placeholders: HashMap::default(),
            users: RefCounts::default(),
            outputs: HashMap::default(),
            recent: Vec::new(),
            producers: RefCounts::default(),
        }
    }

    pub fn shader_formats(&self) -> Vec<ShaderFormat> {
        let native = self.native_compilers.iter().map(|compiler| compiler.format);
        self.profile.shader_formats.iter().copied().chain(native).collect()
    }

    /// The id of what a step made, if it has run.
    pub fn id(&self, step: &CookStep) -> Option<pack::Id> {
        let entries = self.outputs.get(step)?;
        match step {
            // A failure from before a comment was edited would name the wrong line.
            CookStep::Variant(it) if self.failures.contains_key(it) => self.failure(it).map(|_| it.id),
            CookStep::Variant(it) => Some(it.id),
            _ => Some(entries[0].0.id),
        }
    }

    pub fn failure(&self, variant: &VariantStep) -> Option<&shader::Error> {
        let (shader, error) = self.failures.get(variant)?;
        (shader.source() == variant.shader.source()).then_some(error)
    }

    /// Puts in `output` what has come into use, and drops what has gone out of it.
    pub fn publish(&mut self, output: &mut CookedLevel) {
        let mut forgotten = std::mem::take(&mut self.recent);
        for (step, is_used) in self.users.take_changes() {
            for (key, entry) in &self.outputs[&step] {
                if is_used {
                    self.producers.add(key);
                    output.insert(*key, entry.clone());
                } else {
                    self.producers.remove(key);
                }
            }
            forgotten.push(step);
        }
        for step in forgotten.iter().filter(|step| !self.users.contains(step)) {
            self.outputs.remove(step);
            self.placeholders.remove(step);
            if let CookStep::Variant(variant) = step {
                self.failures.remove(variant);
            }
        }
        for (key, _) in self.producers.take_changes().filter(|(_, is_made)| !is_made) {
            output.remove(key);
        }
    }

    /// Runs those of `wanted` that have not run. If some fail, it keeps the others' results.
    pub fn run<'a>(
        &mut self,
        wanted: impl Iterator<Item = &'a (CookStep, Id)>,
        level: &Level,
        blobs: &CheckedBlobs,
        work: &mut CookCounts,
    ) -> Result<(), CookError> {
        let mut owners = BTreeMap::<&CookStep, Id>::new();
        for (step, owner) in wanted.filter(|(step, _)| self.id(step).is_none()) {
            owners.entry(step).and_modify(|first| *first = (*first).min(*owner)).or_insert(*owner);
        }
        let variants = self.users.items().filter(|step| matches!(step, CookStep::Variant(_))).count();
        if variants > VARIANTS_MAX {
            return Err(CookError::new(level, Id::LEVEL, Cause::Variants(variants)));
        }
        let done = AtomicUsize::new(0);
        let obtain = |(&step, &owner)| {
            let result = self.obtain(step, blobs);
            if let Some(progress) = &self.progress {
                progress(done.fetch_add(1, Ordering::Relaxed) + 1, owners.len());
            }
            (step, owner, result)
        };
        // The bridge hands out steps in order, so that no thread starts a slow one last.
        let mut results: Vec<_> = owners.iter().par_bridge().map(obtain).collect();
        results.sort_unstable_by_key(|(step, ..)| *step);
        let mut failure = None;
        for (step, owner, mut result) in results {
            if self.for_previews
                && let (CookStep::Variant(variant), Err(Cause::Shader(error))) = (step, &result)
            {
                self.failures.insert(variant.clone(), (variant.shader.clone(), error.clone()));
                result = Ok((StepOutput::new(), false));
            } else if let Err(cause) = &result
                && self.for_previews
                && cause.is_broken_asset()
            {
                let is_empty = matches!(step, CookStep::Geometry { blob, .. } | CookStep::Texture { blob, .. } if *blob == BlobHash::of(&[]));
                self.placeholders
                    .insert(step.clone(), if is_empty { NO_DATA.to_owned() } else { cause.to_string() });
                result = step.run_on_placeholder(&self.profile).map(|entries| (entries, false));
            }
            match result {
                Ok((entries, cached)) => {
                    let count = match step {
                        _ if cached => &mut work.cached,
                        CookStep::Geometry { .. } | CookStep::Shape(_) => &mut work.geometries,
                        CookStep::Texture { .. } => &mut work.textures,
                        CookStep::Variant(_) => &mut work.variants,
                    };
                    *count += 1;
                    self.outputs.insert(step.clone(), entries);
                    self.recent.push(step.clone());
                }
                Err(cause) => _ = failure.get_or_insert_with(|| CookError::new(level, owner, cause)),
            }
        }
        if let Some(cache) = &self.cache {
            cache.trim();
        }
        failure.map_or(Ok(()), Err)
    }

    /// A step's result, and whether the cache had it.
    fn obtain(&self, step: &CookStep, blobs: &CheckedBlobs) -> Result<(StepOutput, bool), Cause> {
        let (mut entries, cached) = self.obtain_portable(step, blobs)?;
        // Nothing tells when an external compiler has been updated, so its results stay out of the cache.
        if let CookStep::Variant(variant) = step {
            for native in &self.native_compilers {
                entries.extend(native.translate(variant.id, &entries)?);
            }
        }
        Ok((entries, cached))
    }

    fn obtain_portable(&self, step: &CookStep, blobs: &CheckedBlobs) -> Result<(StepOutput, bool), Cause> {
        let key = step.cache_key(&self.profile);
        if let Some(cache) = &self.cache
            && let Some(entries) = cache.get(key)
        {
            return Ok((entries, true));
        }
        let entries = step.run(&self.profile, blobs)?;
        if let Some(cache) = &self.cache
            && step.is_worth_caching(&entries)
        {
            cache.put(key, &entries);
        }
        Ok((entries, false))
    }
}

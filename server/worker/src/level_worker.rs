//! The cooks and the renderer of one level.

use std::collections::{BTreeMap, VecDeque, btree_map::Entry};

use setdress_cook::{Compilers, CookCache, Cooker, Profile};
use setdress_pack::{CookedLevel, Id, ShaderFormat};
use setdress_render::{Frame, Picture, Redraw, Renderer, Request};

use crate::{Error, LevelHistory, RenderedImage, Result};

/// The desktop cook, with only the shader library that the renderer reads.
pub const PREVIEW_PROFILE: Profile = Profile { shader_formats: &[ShaderFormat::Spirv], ..Profile::DESKTOP };

const KEPT_PREVIEW_BYTES: usize = 32 << 20;
const KEPT_PREVIEWS: usize = 256;

/// Is told how many of a job's steps are done, and of how many.
pub type OnProgress = dyn Fn(usize, usize) + Send + Sync;

/// Nothing is opened until it is needed, so a worker with no graphics adapter can still cook.
pub struct LevelWorker {
    pub(crate) renderer: Renderer,
    /// Thumbnails have their own, so that they cost the level neither its uploads nor its last frame.
    pub(crate) thumbnail_renderer: Renderer,
    pub(crate) progress: std::sync::Arc<OnProgress>,
    cache: Option<CookCache>,
    pub(crate) preview_cooker: Option<Cooker>,
    shipping_cookers: BTreeMap<&'static str, Cooker>,
    /// By the cooked content that they show, newest first.
    previews: VecDeque<(Id, Request, RenderedImage)>,
}

impl LevelWorker {
    /// `cache` keeps slow cooking steps on disk.
    pub fn new(cache: Option<CookCache>) -> Self {
        Self {
            renderer: Renderer::default(),
            thumbnail_renderer: Renderer::default(),
            progress: std::sync::Arc::new(|_, _| {}),
            cache,
            preview_cooker: None,
            shipping_cookers: BTreeMap::new(),
            previews: VecDeque::new(),
        }
    }

    #[must_use]
    pub fn with_progress(self, progress: Box<OnProgress>) -> Self {
        Self { progress: progress.into(), ..self }
    }

    /// A revision as it ships in the profile of this name.
    pub fn cook(&mut self, history: &dyn LevelHistory, revision: u64, profile: &str) -> Result<CookedLevel> {
        let profile = Profile::named(profile).ok_or_else(|| {
            let names = Profile::ALL.map(|profile| profile.name).join(", ");
            Error::Request(format!("there is no profile {profile:?}; there are {names}"))
        })?;
        let cooker = match self.shipping_cookers.entry(profile.name) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                entry.insert(cooker(profile, &self.cache).with_compilers(&Compilers::from_env()?))
            }
        };
        Ok(cooker.cook(&history.level(revision)?, &|hash| history.blob(hash))?)
    }

    pub(crate) fn new_preview_cooker(&self) -> Cooker {
        self.new_lenient_cooker(PREVIEW_PROFILE)
    }

    /// One that gets past a broken shader or asset.
    pub(crate) fn new_lenient_cooker(&self, profile: Profile) -> Cooker {
        cooker(profile, &self.cache).for_previews()
    }

    /// Cooks a revision and makes it the renderer's scene. Returns the hash of its content.
    pub(crate) fn load(&mut self, history: &dyn LevelHistory, revision: u64) -> Result<Id> {
        let cooker = match &mut self.preview_cooker {
            Some(cooker) => cooker,
            None => {
                // Without an adapter, the cook would be wasted.
                self.renderer.adapter()?;
                let progress = std::sync::Arc::clone(&self.progress);
                let cooker =
                    self.new_preview_cooker().with_progress(Box::new(move |done, all| progress(done, all)));
                self.preview_cooker.insert(cooker)
            }
        };
        let cooked = cooker.cook(&history.level(revision)?, &|hash| history.blob(hash))?;
        self.renderer.load(&cooked)?;
        Ok(cooked.content())
    }

    pub(crate) fn picture(
        &mut self,
        history: &dyn LevelHistory,
        revision: u64,
        view: &Request,
    ) -> Result<Picture> {
        self.load(history, revision)?;
        Ok(self.renderer.draw(view)?.picture)
    }

    pub fn preview(
        &mut self,
        history: &dyn LevelHistory,
        revision: u64,
        view: &Request,
    ) -> Result<RenderedImage> {
        view.size.check()?;
        let content = self.load(history, revision)?;
        let mut image = self.draw_or_reuse(content, view)?;
        if let Some(cooker) = &self.preview_cooker {
            for warning in cooker.warnings() {
                image.stats.warnings.push(format!("revision {revision}: {warning}"));
            }
        }
        Ok(image)
    }

    /// Content that was drawn before, as after an undo, is not drawn again.
    fn draw_or_reuse(&mut self, content: Id, view: &Request) -> Result<RenderedImage> {
        let may_reuse = view.redraw != Redraw::Everything && !view.explain;
        if may_reuse
            && let Some((.., image)) =
                self.previews.iter().find(|(shown, request, _)| (*shown, request) == (content, view))
        {
            return Ok(image.clone());
        }
        let view =
            &Request { redraw: if view.explain { Redraw::Everything } else { view.redraw }, ..view.clone() };
        if view.explain {
            // A driver compiles a pipeline at its first draw, which would swamp the times.
            self.renderer.draw(view)?;
        }
        let Frame { picture, stats } = self.renderer.draw(view)?;
        let image = RenderedImage { png: picture.to_png()?.into(), stats };
        self.previews.push_front((content, view.clone(), image.clone()));
        let mut bytes = 0;
        let fits = |(.., image): &&(Id, Request, RenderedImage)| {
            bytes += image.png.0.len();
            bytes <= KEPT_PREVIEW_BYTES
        };
        let count = self.previews.iter().take(KEPT_PREVIEWS).take_while(fits).count();
        self.previews.truncate(count);
        Ok(image)
    }
}

fn cooker(profile: Profile, cache: &Option<CookCache>) -> Cooker {
    match cache {
        Some(cache) => Cooker::new(profile).with_cache(cache.clone()),
        None => Cooker::new(profile),
    }
}

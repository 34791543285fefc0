//! What a worker can be asked for, which the HTTP API calls an order. A request and its answer are JSON,
//! so they are the same whether a worker carries it out or the command line does.

mod bisect;
mod compare;
mod cost;
mod pick;
mod request;
mod thumbnail;
mod time_lapse;
mod viewport_shader;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use setdress_model::Id;
use setdress_render::{Rectangle, Request, Size, Stats};
pub use setdress_sdk::api::Costs;

pub use self::bisect::{Bisect, BisectResult};
pub use self::compare::Comparison;
pub use self::cost::{AuthorCost, CostReport, RevisionCost};
pub use self::pick::Picked;
pub use self::time_lapse::{TimeLapse, TimeLapseFile};
pub use self::viewport_shader::{
    GlslStage, PropertyField, ShaderAnswer, ShaderRequest, TextureField, ViewportShader,
};
use crate::error::within;
use crate::{LevelHistory, LevelWorker, Result};

const PICTURES_MAX: u64 = 256;
const PIXELS_MAX: u64 = 4 * Size::PIXELS_MAX;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum JobRequest {
    /// Gives a [`RenderedImage`] for each.
    Views(Vec<Request>),
    /// Gives a [`RenderedImage`] for each mesh, material, prefab or node.
    Thumbnails { objects: Vec<Id>, size: Size },
    /// Gives a [`Comparison`] with another revision.
    Compare {
        #[serde(default)]
        view: Request,
        against: u64,
    },
    /// Gives a [`Picked`] for each node that shows in the region, or with `ray` for each that lies
    /// behind its top left pixel.
    Pick {
        #[serde(default)]
        view: Request,
        region: Rectangle,
        #[serde(default)]
        ray: bool,
    },
    /// Gives a [`TimeLapseFile`].
    TimeLapse(TimeLapse),
    /// Gives a [`BisectResult`].
    Bisect(Bisect),
    /// Gives a [`CostReport`] on the revisions after this one.
    Cost { since: u64 },
    /// Gives a [`ShaderAnswer`], whatever the revision.
    ViewportShader(ShaderRequest),
}

/// One picture, and the work that went into it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RenderedImage {
    pub png: Base64,
    pub stats: Stats,
}

/// A file's bytes, which are Base64 in JSON.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Base64(pub Bytes);

impl JobRequest {
    /// Whether it goes through many revisions, and so should not hold up previews.
    pub fn is_slow(&self) -> bool {
        matches!(self, Self::TimeLapse(_) | Self::Bisect(_) | Self::Cost { .. })
    }
}

impl LevelWorker {
    /// Carries out a request on one revision, which is where a range ends. The answer is JSON.
    pub fn execute(
        &mut self,
        history: &dyn LevelHistory,
        revision: u64,
        request: &JobRequest,
    ) -> Result<Vec<u8>> {
        match request {
            JobRequest::Views(views) => {
                check_pictures(views.iter().map(|view| view.size))?;
                let images = views.iter().map(|view| self.preview(history, revision, view));
                json(images.collect::<Result<Vec<_>>>())
            }
            JobRequest::Thumbnails { objects, size } => {
                check_pictures(objects.iter().map(|_| *size))?;
                let level = history.level(revision)?;
                let images = objects.iter().map(|&id| self.thumbnail(history, &level, id, *size));
                json(images.collect::<Result<Vec<_>>>())
            }
            JobRequest::Compare { view, against } => json(self.compare(history, *against, revision, view)),
            JobRequest::Pick { view, region, ray } => json(self.pick(history, revision, view, *region, *ray)),
            JobRequest::TimeLapse(time_lapse) => json(self.time_lapse(history, revision, time_lapse)),
            JobRequest::Bisect(bisect) => json(self.bisect(history, revision, bisect)),
            JobRequest::Cost { since } => json(self.cost(history, *since, revision)),
            JobRequest::ViewportShader(request) => json(Ok(request.answer())),
        }
    }
}

fn check_pictures(sizes: impl ExactSizeIterator<Item = Size>) -> Result<()> {
    within("the number of pictures", sizes.len() as u64, PICTURES_MAX)?;
    let pixels = sizes.map(|size| Ok(size.check()?.pixels())).sum::<Result<u64>>()?;
    within("the number of pixels in all", pixels, PIXELS_MAX)
}

fn json(answer: Result<impl Serialize>) -> Result<Vec<u8>> {
    Ok(serde_json::to_vec(&answer?)?)
}

impl From<Vec<u8>> for Base64 {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

impl Serialize for Base64 {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.serialize_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl<'de> Deserialize<'de> for Base64 {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        BASE64_STANDARD.decode(text).map(Self::from).map_err(serde::de::Error::custom)
    }
}

//! A stretch of history as an animation, captioned with each author and edit.

use serde::{Deserialize, Serialize};
use setdress_render::{Request, Size};

use crate::animation::AnimationWriter;
use crate::caption::caption;
use crate::error::within;
use crate::{AnimationFormat, Base64, Error, LevelHistory, LevelWorker, Result};

const FRAMES_MAX: u64 = 2000;
/// Those frames at 1280x720.
const PIXELS_MAX: u64 = FRAMES_MAX * 1280 * 720;
/// Browsers slow down a frame that is shorter than a fiftieth of a second.
const FRAMES_PER_SECOND: std::ops::RangeInclusive<f32> = 0.1..=50.0;
const LAST_FRAME_SECONDS: f32 = 2.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TimeLapse {
    /// Its camera is held where it is at the newer end of the range.
    pub view: Request,
    /// The first frame's revision. If it is the later one, it runs backwards.
    pub from: u64,
    /// A longer range is sampled evenly.
    pub frames_max: u64,
    pub frames_per_second: f32,
    pub format: AnimationFormat,
}

impl Default for TimeLapse {
    fn default() -> Self {
        let view = Request { size: Size { width: 960, height: 540 }, ..Request::default() };
        Self { view, from: 1, frames_max: 200, frames_per_second: 4.0, format: AnimationFormat::Png }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TimeLapseFile {
    pub file: Base64,
    /// One for each frame.
    pub captions: Vec<String>,
}

impl LevelWorker {
    pub fn time_lapse(
        &mut self,
        history: &dyn LevelHistory,
        to: u64,
        request: &TimeLapse,
    ) -> Result<TimeLapseFile> {
        let &TimeLapse { from, frames_max, frames_per_second, format, .. } = request;
        if frames_max < 2 || !FRAMES_PER_SECOND.contains(&frames_per_second) {
            return Err(Error::Request("a time-lapse takes at least 2 frames, at 0.1 to 50 a second".into()));
        }
        let frames = from.abs_diff(to).saturating_add(1).min(frames_max);
        within("the number of frames", frames, FRAMES_MAX)?;
        let pixels = frames * request.view.size.check()?.pixels();
        within("the number of pixels in all frames", pixels, PIXELS_MAX)?;

        self.load(history, from.min(to))?;
        let scene = self.renderer.scene();
        let older = (!scene.is_empty()).then(|| scene.framing(request.view.size));
        self.load(history, from.max(to))?;
        let view = self.renderer.scene().pin(&request.view, older)?;

        let mut file = Vec::new();
        let mut writer = AnimationWriter::new(format, view.size, frames as u32, &mut file)?;
        let (mut captions, mut shown) = (Vec::new(), from);
        for frame in 0..frames {
            (self.progress)(frame as usize, frames as usize);
            let step =
                (i128::from(to) - i128::from(from)) * i128::from(frame) / i128::from((frames - 1).max(1));
            let revision = (i128::from(from) + step) as u64;
            let text = describe(history, revision, revision.abs_diff(shown))?;
            let mut picture = self.picture(history, revision, &view)?;
            caption(&mut picture, &text);
            let at_least = if frame + 1 == frames { LAST_FRAME_SECONDS } else { 0.0 };
            writer.add(picture, frames_per_second.recip().max(at_least))?;
            captions.push(text);
            shown = revision;
        }
        writer.finish()?;
        Ok(TimeLapseFile { file: file.into(), captions })
    }
}

/// `edits` is how many revisions the frame has moved on by.
fn describe(history: &dyn LevelHistory, revision: u64, edits: u64) -> Result<String> {
    if revision == 0 {
        return Ok("Before the first edit".to_owned());
    }
    let entry = history.entry(revision)?;
    let others = if edits > 1 { format!(" (and {} more)", edits - 1) } else { String::new() };
    Ok(format!("{revision} · {}: {}{others}", entry.author, entry.label))
}

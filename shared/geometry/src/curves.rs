//! The keyframes of an animation. What they drive is in the level, which names them by position.

use crate::bytes::{BlobReader, BlobWriter, Magic};
use crate::{Array, Error, Shape};

const TAG: Magic = Magic(*b"SDCV", "animation curves");

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Interpolation {
    Linear,
    Step,
    /// Each keyframe has an in-tangent, a value and an out-tangent.
    CubicSpline,
}

impl Interpolation {
    const ALL: [Self; 3] = [Self::Linear, Self::Step, Self::CubicSpline];

    /// glTF's `interpolation`.
    pub fn name(self) -> &'static str {
        ["LINEAR", "STEP", "CUBICSPLINE"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|interpolation| interpolation.name() == name)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Curve {
    pub interpolation: Interpolation,
    /// Seconds.
    pub times: Array,
    /// The same number of elements for each keyframe: one, or one per morph target.
    pub values: Array,
}

impl Curve {
    pub fn check(&self) -> Result<(), Error> {
        if self.times.shape() != Shape::Scalar {
            return Err(Error::CurveTimes);
        }
        let (times, values) = (self.times.len(), self.values.len());
        let per_keyframe = if self.interpolation == Interpolation::CubicSpline { 3 } else { 1 };
        if values == 0 || !values.is_multiple_of(times * per_keyframe) {
            return Err(Error::CurveLength { times, values });
        }
        Ok(())
    }

    fn read(reader: &mut BlobReader) -> Result<Self, Error> {
        let interpolation =
            reader.code("interpolation", |code| Interpolation::ALL.get(code as usize).copied())?;
        let curve = Self { interpolation, times: Array::read(reader)?, values: Array::read(reader)? };
        curve.check()?;
        Ok(curve)
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Curves(pub Vec<Curve>);

impl Curves {
    pub fn encode(&self) -> Result<Vec<u8>, Error> {
        let mut writer = BlobWriter::new(&TAG);
        writer.count(self.0.len())?;
        for curve in &self.0 {
            curve.check()?;
            writer.word(curve.interpolation as u32);
            curve.times.write(&mut writer)?;
            curve.values.write(&mut writer)?;
        }
        Ok(writer.finish())
    }

    pub fn decode(blob: &[u8]) -> Result<Self, Error> {
        let mut reader = BlobReader::new(&TAG, blob)?;
        let curves = reader.list(Curve::read)?;
        reader.finish()?;
        Ok(Self(curves))
    }
}

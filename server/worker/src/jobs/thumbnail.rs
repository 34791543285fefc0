//! One mesh, material, prefab or node on its own.

use std::f32::consts::{PI, TAU};
use std::sync::LazyLock;

use bytes::Bytes;
use setdress_geometry::{Array, Geometry, Mode, NORMAL, POSITION, TEXCOORD_0, TEXCOORD_1};
use setdress_model::{BlobHash, Delta, Id, Kind, Level, Object, Value, field};
use setdress_render::{Camera, Frame, Request, Size};

use crate::{Error, LevelHistory, LevelWorker, RenderedImage, Result};

/// What a material is shown on.
static BALL: LazyLock<(BlobHash, Bytes)> = LazyLock::new(|| {
    let blob = ball().encode().expect("the ball is consistent");
    (BlobHash::of(&blob), blob.into())
});

impl LevelWorker {
    pub(crate) fn thumbnail(
        &mut self,
        history: &dyn LevelHistory,
        level: &Level,
        id: Id,
        size: Size,
    ) -> Result<RenderedImage> {
        self.thumbnail_renderer.adapter()?;
        let mut level = level.clone();
        let subject = match level.get(id).and_then(Object::kind) {
            Some(Kind::Mesh | Kind::Prefab | Kind::Node | Kind::Scene) => id,
            Some(Kind::Material) => {
                let fields =
                    [(field::GEOMETRY, Value::list([BALL.0])), (field::MATERIALS, Value::list([id]))];
                let mesh = id.derive("thumbnail");
                let object = Object::new(Kind::Mesh, fields).map_err(Error::Request)?;
                level.apply(&[Delta::creating(mesh, object)]);
                mesh
            }
            _ => {
                return Err(Error::Request(format!(
                    "{} is not a mesh, material, prefab or node of the level",
                    if level.get(id).is_some() { level.title(id) } else { id.to_string() }
                )));
            }
        };
        let blob = |hash| if hash == BALL.0 { Ok(BALL.1.clone()) } else { history.blob(hash) };
        self.thumbnail_renderer.load(&self.new_preview_cooker().only(subject).cook(&level, &blob)?)?;
        let view = Request { size, camera: Camera::Overview, ..Request::default() };
        let Frame { picture, stats } = self.thumbnail_renderer.draw(&view)?;
        Ok(RenderedImage { png: picture.to_png()?.into(), stats })
    }
}

/// The texture goes round it twice, so that texels are square at the equator.
fn ball() -> Geometry {
    const RINGS: u32 = 32;
    const SEGMENTS: u32 = 2 * RINGS;
    let grid = (0..=RINGS).flat_map(|ring| (0..=SEGMENTS).map(move |segment| [segment as f32, ring as f32]));
    let uvs: Vec<[f32; 2]> = grid.map(|steps| steps.map(|step| step / RINGS as f32)).collect();
    let point = |&[u, v]: &[f32; 2]| {
        let ((radius, height), (x, z)) = ((v * PI).sin_cos(), (u * TAU / 2.0 - 1.0).sin_cos());
        [radius * x, height, radius * z]
    };
    let points = Array::from_floats(&uvs.iter().map(point).collect::<Vec<_>>());
    let corners =
        (0..RINGS).flat_map(|ring| (0..SEGMENTS).map(move |segment| ring * (SEGMENTS + 1) + segment));
    let indices = corners.flat_map(|top| {
        let bottom = top + SEGMENTS + 1;
        [top, bottom, bottom + 1, top, bottom + 1, top + 1]
    });
    Geometry::new(Mode::Triangles, Some(indices.collect()))
        .with(POSITION, points.clone())
        .with(NORMAL, points)
        .with(TEXCOORD_0, Array::from_floats(&uvs))
        .with(TEXCOORD_1, Array::from_floats(&uvs))
}

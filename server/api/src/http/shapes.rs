//! The geometry of the basic shapes, so that no client need build its own.

use axum::{extract::Path, http::header, response::IntoResponse};
use serde::Deserialize;
use setdress_model::{Kind, Object, Value, field};
use setdress_protocol::api::Code;
use setdress_world::SizedShape;

use super::{HttpResult, extract::Query};
use crate::tokens::Access;

endpoints!(shape);

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct ShapeQuery {
    /// Such as `4,3,0.2`, in metres. It is `1,1,1` unless given.
    size: Option<String>,
    /// For stairs.
    steps: Option<i64>,
    /// For a cylinder.
    sides: Option<i64>,
}

/// A node's `shape`, as a geometry blob.
#[utoipa::path(get, path = "/api/shapes/{shape}", params(("shape" = String, Path), ShapeQuery), responses((status = 200, body = Vec<u8>, content_type = "application/octet-stream")))]
async fn shape(
    _: Access,
    Path(name): Path<String>,
    Query(query): Query<ShapeQuery>,
) -> HttpResult<impl IntoResponse> {
    let size = query.size.map(|text| format!("[{text}]").parse().unwrap_or_else(|_| Value::from(text)));
    let fields = [
        (field::SIZE, size.into()),
        (field::SHAPE, name.as_str().into()),
        (field::STEPS, query.steps.into()),
        (field::SIDES, query.sides.into()),
    ];
    let node = Object::new(Kind::Node, fields).map_err(|why| Code::Invalid.because(why))?;
    let shape = SizedShape::of(&node).ok_or_else(|| Code::Invalid.because("shape: it is missing"))?;
    Ok(([(header::CACHE_CONTROL, "private, max-age=604800")], shape.blob()))
}

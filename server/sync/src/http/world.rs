//! Terrain and scatter as they are evaluated, for clients that hold no level logic.

use axum::{Json, response::Response};
use setdress_model::{Context, Edit, Id, rule};
use setdress_protocol::api::{
    AtQuery, BatchManifest, Code, HEIGHT_RANGE, MAX_WORLD_HASHES, Problem, Right, ScatterManifest,
    TerrainManifest, TileManifest, WorldDataRequest, WorldManifest,
};
use setdress_world::{Scatter, TILE_CELLS, Terrain, World};
use utoipa_axum::routes;

use super::{
    Answered, Refusal, Routes,
    extract::{Body, Query, Visit},
    levels::at_revision,
};
use crate::history::View;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(manifest))
        .routes(routes!(draft))
        .routes(routes!(data))
        .routes(routes!(heightmap))
}

fn world_at(view: &View, at: Option<&str>) -> Result<(u64, World), Problem> {
    let (revision, level) = view.state_at(at)?;
    Ok((revision, view.timeline.world(revision, &level)?))
}

fn describe(revision: u64, world: &World) -> WorldManifest {
    let terrain = |terrain: &Terrain| TerrainManifest {
        id: terrain.id,
        columns: terrain.size()[0],
        rows: terrain.size()[1],
        spacing: terrain.spacing(),
        tile_cells: TILE_CELLS as usize,
        layers: terrain.layers.clone(),
        tiles: (terrain.tiles.iter())
            .map(|tile| TileManifest { hash: tile.hash, low: tile.range[0], high: tile.range[1] })
            .collect(),
    };
    let scatter = |scatter: &Scatter| ScatterManifest {
        id: scatter.id,
        terrain: scatter.terrain,
        sources: scatter.sources.clone(),
        batches: (scatter.batches())
            .map(|(_, it)| BatchManifest {
                hash: it.hash,
                count: it.instances.len(),
                min: it.bounds[0],
                max: it.bounds[1],
            })
            .collect(),
    };
    WorldManifest {
        revision,
        terrains: world.terrains().map(terrain).collect(),
        scatters: world.scatters().map(scatter).collect(),
        warnings: world.warnings().to_vec(),
    }
}

/// The tiles of terrain and the batches of instances of any state.
#[utoipa::path(get, path = "/api/levels/{level}/world", params(("level" = String, Path), AtQuery), responses((status = 200, body = WorldManifest)))]
async fn manifest(visit: Visit, Query(query): Query<AtQuery>) -> Answered<WorldManifest> {
    let list = move |view: &View| world_at(view, query.at.as_deref()).map(|(at, world)| describe(at, &world));
    Ok(Json(visit.read(list).await?))
}

/// The same for the newest state with an edit that is not made, such as a stroke that is still being drawn.
#[utoipa::path(post, path = "/api/levels/{level}/world/draft", params(("level" = String, Path)), request_body = Edit, responses((status = 200, body = WorldManifest)))]
async fn draft(visit: Visit, edit: Result<Body<Edit>, Refusal>) -> Answered<WorldManifest> {
    visit.require(Right::Edit)?;
    let Body(edit) = edit?;
    let list = move |view: &View| {
        let mut level = view.level.clone();
        let plan = edit.plan(&mut level).map_err(|error| Code::Invalid.because(error))?;
        rule(&mut level, plan.writes, &Context::open());
        let (revision, saved) = world_at(view, None)?;
        Ok(describe(revision, &view.timeline.draft(&saved, &level)?))
    };
    Ok(Json(visit.read(list).await?))
}

/// Tiles and batches by hash: for each a 32-bit length and that many bytes. An unknown one has none.
#[utoipa::path(post, path = "/api/levels/{level}/world/data", params(("level" = String, Path)), request_body = WorldDataRequest, responses((status = 200, body = Vec<u8>, content_type = "application/octet-stream")))]
async fn data(visit: Visit, Body(request): Body<WorldDataRequest>) -> Result<Vec<u8>, Refusal> {
    if request.hashes.len() > MAX_WORLD_HASHES {
        return Err(Code::TooLarge.because(format_args!("ask for at most {MAX_WORLD_HASHES} hashes")).into());
    }
    let gather = move |view: &View| {
        let (worlds, mut named, mut body) = (view.timeline.worlds(), None, Vec::new());
        for hash in request.hashes {
            let mut bytes = worlds.iter().find_map(|world| world.data(hash));
            if bytes.is_none() {
                let world = named.take().map_or_else(|| world_at(view, request.at.as_deref()), Ok)?;
                bytes = named.insert(world).1.data(hash);
            }
            let bytes = bytes.unwrap_or_default();
            body.extend((bytes.len() as u32).to_le_bytes());
            body.extend(bytes);
        }
        Ok(body)
    };
    Ok(visit.read(gather).await?)
}

/// A terrain's heights as a 16-bit PNG. The header `setdress-height-range` says what black and white are.
#[utoipa::path(get, path = "/api/levels/{level}/terrains/{terrain}/heightmap.png", params(("level" = String, Path), ("terrain" = String, Path), AtQuery), responses((status = 200, body = Vec<u8>, content_type = "image/png")))]
async fn heightmap(visit: Visit, Query(query): Query<AtQuery>) -> Result<Response, Refusal> {
    let id: Id = visit.parameter("terrain")?;
    let encode = move |view: &View| {
        let (revision, world) = world_at(view, query.at.as_deref())?;
        let missing = || Code::NotFound.because(format_args!("no node places a terrain {id}"));
        let (heightmap, scale) = world.terrain(id).ok_or_else(missing)?.heightmap();
        let [low, high] = scale.range;
        let file = heightmap.to_png(Some(scale)).map_err(|error| Code::Unavailable.because(error))?;
        Ok(at_revision(revision, "image/png", ([(HEIGHT_RANGE, format!("{low},{high}"))], file)))
    };
    Ok(visit.read(encode).await?)
}

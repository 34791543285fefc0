//! Terrain and scatter as they are evaluated, for clients that hold no level logic.

use axum::Json;
use setdress_model::{Edit, Id};
use setdress_protocol::api::{
    AtQuery, BatchManifest, Code, HEIGHT_RANGE, MAX_WORLD_HASHES, Right, ScatterManifest, TerrainManifest,
    TileManifest, WorldDataRequest, WorldManifest, problem,
};
use setdress_room::View;
use setdress_world::{Scatter, TILE_CELLS, Terrain, World};
use utoipa_axum::routes;

use super::{
    HttpResult, JsonResult, Routes,
    extract::{Body, LevelContext, Query},
    levels::at_revision,
};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(manifest))
        .routes(routes!(draft))
        .routes(routes!(data))
        .routes(routes!(heightmap))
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
async fn manifest(context: LevelContext, Query(query): Query<AtQuery>) -> JsonResult<WorldManifest> {
    let list = move |view: &View| view.world_at(query.at.as_deref()).map(|(at, world)| describe(at, &world));
    Ok(Json(context.read(list).await?))
}

/// The same for the newest state with an edit that is not made, such as a stroke that is still being drawn.
#[utoipa::path(post, path = "/api/levels/{level}/world/draft", params(("level" = String, Path)), request_body = Edit, responses((status = 200, body = WorldManifest)))]
async fn draft(context: LevelContext, edit: HttpResult<Body<Edit>>) -> JsonResult<WorldManifest> {
    context.require(Right::Edit)?;
    let Body(edit) = edit?;
    let list = move |view: &View| Ok(describe(view.revision, &view.draft_world(&edit)?));
    Ok(Json(context.read(list).await?))
}

/// Tiles and batches by hash: for each a 32-bit length and that many bytes. An unknown one has none.
#[utoipa::path(post, path = "/api/levels/{level}/world/data", params(("level" = String, Path)), request_body = WorldDataRequest, responses((status = 200, body = Vec<u8>, content_type = "application/octet-stream")))]
async fn data(context: LevelContext, Body(request): Body<WorldDataRequest>) -> HttpResult<Vec<u8>> {
    if request.hashes.len() > MAX_WORLD_HASHES {
        return Err(problem!(TooLarge, "ask for at most {MAX_WORLD_HASHES} hashes").into());
    }
    let gather = move |view: &View| {
        let (worlds, mut named, mut body) = (view.cached_worlds(), None, Vec::new());
        for hash in request.hashes {
            let mut bytes = worlds.iter().find_map(|world| world.data(hash));
            if bytes.is_none() {
                let world = named.take().map_or_else(|| view.world_at(request.at.as_deref()), Ok)?;
                bytes = named.insert(world).1.data(hash);
            }
            let bytes = bytes.unwrap_or_default();
            body.extend((bytes.len() as u32).to_le_bytes());
            body.extend(bytes);
        }
        Ok(body)
    };
    Ok(context.read(gather).await?)
}

/// A terrain's heights as a 16-bit PNG. The header `setdress-height-range` says what black and white are.
#[utoipa::path(get, path = "/api/levels/{level}/terrains/{terrain}/heightmap.png", params(("level" = String, Path), ("terrain" = String, Path), AtQuery), responses((status = 200, body = Vec<u8>, content_type = "image/png")))]
async fn heightmap(context: LevelContext, Query(query): Query<AtQuery>) -> HttpResult {
    let id: Id = context.parameter("terrain")?;
    let encode = move |view: &View| {
        let (revision, world) = view.world_at(query.at.as_deref())?;
        let missing = || problem!(NotFound, "no node places a terrain {id}");
        let (heightmap, scale) = world.terrain(id).ok_or_else(missing)?.heightmap();
        let [low, high] = scale.range;
        let file = heightmap.to_png(Some(scale)).map_err(|error| Code::Unavailable.because(error))?;
        Ok(at_revision(revision, "image/png", ([(HEIGHT_RANGE, format!("{low},{high}"))], file)))
    };
    Ok(context.read(encode).await?)
}

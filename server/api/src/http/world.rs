//! Terrain and scatter as they are evaluated, for clients that hold no level logic.

use std::io::Write;

use axum::{Json, extract::Request};
use serde::Deserialize;
use setdress_model::{Command, Edit, Id};
use setdress_protocol::api::{
    AtQuery, BatchManifest, Call, Code, CostCheck, HEIGHT_RANGE, HeightmapImport, HeightmapPlan,
    MAX_WORLD_HASHES, Problem, Reply, Right, ScatterManifest, TerrainManifest, TileManifest,
    WorldDataRequest, WorldManifest, problem,
};
use setdress_room::{View, decoding_cost};
use setdress_world::{Scatter, TILE_CELLS, Terrain, World};
use utoipa::IntoParams;

use super::{
    HttpResult, JsonResult, body,
    extract::{LevelContext, Query},
    levels::at_revision,
};

endpoints!(manifest, watch_drafts, draft, data, heightmap, plan_heightmap);

/// What the data of one tile or batch takes, about.
const PIECE_BYTES: u64 = 128 << 10;
/// Enough to evaluate what most edits change.
const STEP_BYTES: u64 = 1 << 20;
/// How many connections' drafts one request may take in.
const MAX_PEER_DRAFTS: usize = 8;

/// Runs `work`, which takes `own_bytes` beside the worlds that it asks for. It waits for its turn if much of those has to
/// be evaluated.
pub(super) async fn read_world<T: Send + 'static>(
    context: &LevelContext,
    own_bytes: u64,
    work: impl Fn(&View, CostCheck) -> Result<T, Problem> + Send + Sync + 'static,
) -> Result<T, Problem> {
    // Holding the room keeps it open, and with it what is evaluated.
    let room = context.room().await?;
    let view = room.view().await?;
    let work = move |check: CostCheck| work(&view, &|cost| check(own_bytes + cost));
    context.blocking_costed("this terrain and scatter", own_bytes + STEP_BYTES, work).await
}

pub(super) fn describe(revision: u64, world: &World) -> WorldManifest {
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
    let list = move |view: &View, check: CostCheck| {
        view.world_at(query.at.as_deref(), check).map(|(at, world)| describe(at, &world))
    };
    Ok(Json(read_world(&context, 0, list).await?))
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default, deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct DraftQuery {
    /// Up to 8 peer numbers, with commas between. The `draft` in the presence of each is taken in.
    peers: Option<String>,
}

impl DraftQuery {
    async fn drafts(&self, context: &LevelContext) -> Result<Vec<Vec<Command>>, Problem> {
        let Some(peers) = &self.peers else { return Ok(Vec::new()) };
        let wanted: Result<Vec<u64>, _> = peers.split(',').map(str::parse).collect();
        let wanted = wanted.map_err(|_| problem!(Invalid, "peers: give numbers with commas between"))?;
        if wanted.len() > MAX_PEER_DRAFTS {
            return Err(problem!(TooLarge, "peers: give at most {MAX_PEER_DRAFTS}"));
        }
        let Reply::Peers(present) = context.call(Call::Peers).await? else { return Ok(Vec::new()) };
        let drafts = present.into_iter().filter(|it| wanted.contains(&it.peer));
        Ok(drafts.filter_map(|it| Some(it.presence?.draft)).filter(|draft| !draft.is_empty()).collect())
    }
}

async fn describe_drafts(
    context: &LevelContext,
    query: &DraftQuery,
    own: Option<Edit>,
) -> JsonResult<WorldManifest> {
    let others = query.drafts(context).await?;
    let list = move |view: &View, check: CostCheck| {
        Ok(describe(view.revision, &view.draft_world(others.clone(), own.clone(), check)?))
    };
    Ok(Json(read_world(context, 0, list).await?))
}

/// The same for the newest state with the strokes that others are still drawing.
#[utoipa::path(get, path = "/api/levels/{level}/world/draft", params(("level" = String, Path), DraftQuery), responses((status = 200, body = WorldManifest)))]
async fn watch_drafts(context: LevelContext, Query(query): Query<DraftQuery>) -> JsonResult<WorldManifest> {
    describe_drafts(&context, &query, None).await
}

/// The same with an edit of the caller's that is not made, such as a stroke that is still being drawn.
#[utoipa::path(post, path = "/api/levels/{level}/world/draft", params(("level" = String, Path), DraftQuery), request_body = Edit, responses((status = 200, body = WorldManifest)))]
async fn draft(
    context: LevelContext,
    Query(query): Query<DraftQuery>,
    request: Request,
) -> JsonResult<WorldManifest> {
    let edit: Edit = context.json(Right::Edit, request).await?;
    describe_drafts(&context, &query, Some(edit)).await
}

/// Tiles and batches by hash: for each a 32-bit length and that many bytes. An unknown one has none.
#[utoipa::path(post, path = "/api/levels/{level}/world/data", params(("level" = String, Path)), request_body = WorldDataRequest, responses((status = 200, body = Vec<u8>, content_type = "application/octet-stream")))]
async fn data(context: LevelContext, request: Request) -> HttpResult {
    let request: WorldDataRequest = context.json(Right::Read, request).await?;
    if request.hashes.len() > MAX_WORLD_HASHES {
        return Err(problem!(TooLarge, "ask for at most {MAX_WORLD_HASHES} hashes").into());
    }
    let body_bytes = request.hashes.len() as u64 * PIECE_BYTES;
    let gather = move |view: &View, check: CostCheck| {
        let (worlds, mut named, mut body) = (view.cached_worlds(), None, Vec::new());
        for &hash in &request.hashes {
            let mut bytes = worlds.iter().find_map(|world| world.data(hash));
            if bytes.is_none() {
                let world = named.take().map_or_else(|| view.world_at(request.at.as_deref(), check), Ok)?;
                bytes = named.insert(world).1.data(hash);
            }
            let bytes = bytes.unwrap_or_default();
            body.extend((bytes.len() as u32).to_le_bytes());
            body.extend(bytes);
        }
        body::respond_with("application/octet-stream", |out| out.write_all(&body))
    };
    Ok(read_world(&context, body_bytes, gather).await?)
}

/// A terrain's heights as a 16-bit PNG. The header `setdress-height-range` says what black and white are.
#[utoipa::path(get, path = "/api/levels/{level}/terrains/{terrain}/heightmap.png", params(("level" = String, Path), ("terrain" = String, Path), AtQuery), responses((status = 200, body = Vec<u8>, content_type = "image/png")))]
async fn heightmap(context: LevelContext, Query(query): Query<AtQuery>) -> HttpResult {
    let id: Id = context.parameter("terrain")?;
    let encode = move |view: &View, check: CostCheck| {
        let (revision, world) = view.world_at(query.at.as_deref(), check)?;
        check(World::cost(world.level()))?;
        let missing = || problem!(NotFound, "no node places a terrain {id}");
        let (heightmap, notes) = world.terrain(id).ok_or_else(missing)?.heightmap();
        let notes = notes.exported_at(revision, world.level());
        let [low, high] = notes.range;
        let file = heightmap.to_png(Some(notes)).map_err(|error| Code::Unavailable.because(error))?;
        let file = body::respond_with("image/png", |out| out.write_all(&file))?;
        Ok(at_revision(revision, ([(HEIGHT_RANGE, format!("{low},{high}"))], file)))
    };
    Ok(read_world(&context, 0, encode).await?)
}

/// The edit that gives a terrain an uploaded heightmap, or what must be answered first. The level is not changed.
#[utoipa::path(post, path = "/api/levels/{level}/terrains/{terrain}/heightmap-plan", params(("level" = String, Path), ("terrain" = String, Path)), request_body = HeightmapImport, responses((status = 200, body = HeightmapPlan)))]
async fn plan_heightmap(context: LevelContext, request: Request) -> JsonResult<HeightmapPlan> {
    let import: HeightmapImport = context.json(Right::Edit, request).await?;
    let (terrain, app) = (context.parameter("terrain")?, context.app.clone());
    let (view, file) = (context.room().await?.view().await?, context.blob(import.heightmap).await?);
    let (level, store, hash) = (view.level.clone(), app.store.clone(), import.heightmap);
    let measure = move || Ok((file.size() + decoding_cost(&store, [hash])?, World::cost(&level)));
    let (decoding, world) = context.blocking(measure).await?;
    app.memory.check("reading this heightmap", decoding)?;
    context.wait_for_memory(decoding + 2 * world).await;
    let author = context.author();
    let plan = move || {
        let check = |cost| app.memory.check("this terrain and scatter", cost);
        view.plan_heightmap(terrain, &import, author, &check)
    };
    Ok(Json(context.blocking(plan).await?))
}

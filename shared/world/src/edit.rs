//! What an artist asks of terrains, layers, roads and scatters, as the commands that do it.
//!
//! A function that gives one command leaves it to the caller to set further fields, such as a road's width.

use std::sync::Arc;

use foldhash::HashSet;
use setdress_model::{
    BlobHash, Command, Delta, Id, Kind, Level, Object, Op, Value, field, order, point_key,
    schema::world::sculpted_terrain,
};

use crate::{Ground, Terrain, World, terrain::MAX_LAYERS};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{},{} is off {terrain}, which reaches {},{} from its centre", point.x, point.z, extent[0], extent[1])]
    OffTerrain { point: Point, terrain: String, extent: [f32; 2] },
    #[error("no node places {0}; give one the field `terrain`")]
    NotPlaced(String),
}

/// In metres from a terrain's centre.
#[derive(Clone, Copy, Debug)]
pub struct Point {
    pub x: f32,
    pub y: Option<f32>,
    pub z: f32,
}

impl Point {
    /// With the height of the ground, if it has none of its own.
    pub fn on_ground(self, world: &World, terrain: Id) -> Result<[f32; 3], Error> {
        match self.y {
            Some(y) => Ok([self.x, y, self.z]),
            None => Ok([self.x, ground(world, terrain, self)?.height, self.z]),
        }
    }
}

/// How far a terrain reaches from its centre along X and Z.
fn extent(level: &Level, terrain: Id) -> [f32; 2] {
    let spacing = level.value(terrain, &field::SPACING).and_then(|it| it.as_f32()).unwrap_or_default();
    size(level, terrain).map(|count| (count as f32 - 1.0) * spacing / 2.0)
}

/// How many heights a terrain has along X and Z.
pub fn size(level: &Level, terrain: Id) -> [u32; 2] {
    let count = |field| level.value(terrain, &field).and_then(|it| it.as_int()).unwrap_or_default() as u32;
    [field::COLUMNS, field::ROWS].map(count)
}

fn off_terrain(level: &Level, terrain: Id, point: Point) -> Error {
    Error::OffTerrain { point, terrain: level.title(terrain), extent: extent(level, terrain) }
}

pub fn placed_terrain(world: &World, terrain: Id) -> Result<&Terrain, Error> {
    world.terrain(terrain).ok_or_else(|| Error::NotPlaced(world.level().title(terrain)))
}

/// The ground at a point, which must be on the terrain.
pub fn ground(world: &World, terrain: Id, point: Point) -> Result<Ground, Error> {
    let ground = placed_terrain(world, terrain)?.ground(point.x.into(), point.z.into());
    ground.ok_or_else(|| off_terrain(world.level(), terrain, point))
}

/// The layer or road of a terrain that has this name or id.
pub fn find_child(level: &Level, terrain: Id, kind: Kind, text: &str) -> Option<Id> {
    let is_meant =
        |id: Id| level.kind(id) == Some(kind) && (level.name(id) == text || id.to_string() == text);
    level.children(Some(terrain)).into_iter().find(|id| is_meant(*id))
}

/// The strokes of a terrain or a scatter.
pub fn strokes(level: &Level, parent: Id) -> impl Iterator<Item = Id> {
    level.live_children(Some(parent)).filter(|id| level.kind(*id) == Some(Kind::Stroke))
}

/// Adds a terrain, and a node that places it.
pub fn add_terrain(name: &str) -> [Command; 2] {
    let (terrain, add) = (Id::random(), |kind| Command::add(kind).set(field::NAME, name));
    [add(Kind::Terrain).id(terrain), add(Kind::Node).set(field::TERRAIN, terrain)]
}

/// The strokes that change a terrain's heights.
pub fn sculpting(level: &Level, terrain: Id) -> Vec<Id> {
    strokes(level, terrain).filter(|id| level.get(*id).and_then(sculpted_terrain).is_some()).collect()
}

/// The level as it was when a terrain was exported with only these of its sculpting strokes.
pub fn with_sculpting(level: &Level, terrain: Id, kept: &[Id]) -> Level {
    let kept: HashSet<&Id> = kept.iter().collect();
    without(level, sculpting(level, terrain).into_iter().filter(|id| !kept.contains(id)))
}

fn without(level: &Level, ids: impl IntoIterator<Item = Id>) -> Level {
    let (mut level, deleted) = (level.clone(), Object::default().with(field::DELETED, true));
    level.apply(&ids.into_iter().map(|id| Delta::creating(id, deleted.clone())).collect::<Vec<_>>());
    level
}

/// Updates the layer or road of this name, or adds it.
fn add_or_update(level: &Level, terrain: Id, kind: Kind, name: &str) -> Command {
    match find_child(level, terrain, kind, name) {
        Some(id) => Command::update(id),
        None => Command::add(kind).set(field::PARENT, terrain).set(field::NAME, name),
    }
}

/// Adds or updates the layer of this name. With a colour, a command for its plain material comes too.
pub fn set_layer(
    level: &Level,
    terrain: Id,
    name: &str,
    color: Option<[f32; 3]>,
) -> (Option<Command>, Command) {
    let layer = add_or_update(level, terrain, Kind::Layer, name);
    let Some([red, green, blue]) = color else { return (None, layer) };
    // The material that an earlier colour made is changed, unless something else has come to use it.
    let is_own = |material: &Id| {
        level.get(*material).is_some_and(|it| it.name() == name && !it.has(&field::BASE_COLOR_TEXTURE))
            && level.users(*material).count() == 1
    };
    let (material, layer) = match layer.id.and_then(|id| level.get(id)?.id(&field::MATERIAL)).filter(is_own) {
        Some(own) => (Command::update(own), layer),
        None => {
            let id = Id::random();
            let material = Command::add(Kind::Material).id(id).set(field::NAME, name).set(field::METALLIC, 0);
            (material, layer.set(field::MATERIAL, id))
        }
    };
    (Some(material.set(field::BASE_COLOR, [red, green, blue, 1.0])), layer)
}

/// Adds a stroke to a terrain or a scatter. One that is all to one side of the terrain is refused, as one in the
/// level's coordinates can be.
pub fn add_stroke(
    level: &Level,
    parent: Id,
    tool: &str,
    points: &[Point],
    radius: Option<f32>,
) -> Result<Command, Error> {
    let terrain = if level.kind(parent) == Some(Kind::Terrain) { Some(parent) } else { level.parent(parent) };
    if let (Some(terrain), Some(first)) = (terrain, points.first()) {
        let reach = radius.or_else(|| field::RADIUS.default_value()?.as_f32()).unwrap_or_default();
        let [across, down] = extent(level, terrain).map(|extent| extent + reach);
        let is_beyond = |side: f32| {
            points.iter().all(|it| it.x * side > across) || points.iter().all(|it| it.z * side > down)
        };
        if is_beyond(1.0) || is_beyond(-1.0) {
            return Err(off_terrain(level, terrain, *first));
        }
    }
    let points = Value::list(points.iter().map(|it| [it.x, it.y.unwrap_or_default(), it.z]));
    let stroke = Command::add(Kind::Stroke).set(field::PARENT, parent).set(field::TOOL, tool);
    Ok(stroke.set(field::POINTS, points).set(field::RADIUS, radius))
}

/// The texture that has this image, with the command to add it if there is none.
pub fn brush_texture(level: &Level, name: &str, image: BlobHash) -> (Id, Option<Command>) {
    let textures = level.of_kind(Kind::Texture);
    if let Some((id, _)) = textures.iter().find(|(_, it)| it.get(&field::IMAGE) == Some(image.into())) {
        return (*id, None);
    }
    let id = Id::random();
    (id, Some(Command::add(Kind::Texture).id(id).set(field::NAME, name).set(field::IMAGE, image)))
}

/// The level as it would be without the road of this name, which is the ground that the road is laid on.
pub fn without_road(level: &Level, terrain: Id, name: &str) -> Level {
    without(level, find_child(level, terrain, Kind::Road, name))
}

/// The layer for a new road that names none, with the commands that add it. Without one, a road on level ground
/// could not be seen.
pub fn road_layer(level: &Level, terrain: Id) -> (Id, Vec<Command>) {
    let is_layer = |id: &Id| level.kind(*id) == Some(Kind::Layer);
    let layers: Vec<Id> = level.children(Some(terrain)).into_iter().filter(is_layer).collect();
    // The first layer covers everything, so it would not set the road off.
    let own = layers.iter().skip(1).find(|id| level.name(**id) == "Road");
    if let Some(layer) = own.or(layers.get(MAX_LAYERS - 1)) {
        return (*layer, Vec::new());
    }
    let (layer, material) = (Id::random(), Id::random());
    let add = |kind, name| Command::add(kind).set(field::NAME, name);
    let mut commands = Vec::new();
    if layers.is_empty() {
        commands.push(add(Kind::Layer, "Ground").set(field::PARENT, terrain));
    }
    let gravel = add(Kind::Material, "Road").set(field::BASE_COLOR, [0.3_f32, 0.25, 0.18, 1.0]);
    commands.push(gravel.id(material).set(field::METALLIC, 0));
    commands
        .push(add(Kind::Layer, "Road").id(layer).set(field::PARENT, terrain).set(field::MATERIAL, material));
    (layer, commands)
}

/// Lays a road through some points, or moves the one of this name to them.
pub fn lay_road(level: &Level, terrain: Id, name: &str, points: &[[f32; 3]]) -> Command {
    let mut command = add_or_update(level, terrain, Kind::Road, name);
    let old = command.id.and_then(|id| level.get(id)).map(|it| it.entries(&field::PATH)).unwrap_or_default();
    // Keys that were typed by hand may leave no room.
    let keys = path_keys(&old, points).unwrap_or_else(|| (0..points.len()).map(order::nth).collect());
    command.set.extend(old.iter().map(|(key, _)| (field::PATH.entry(key), Value::Null)));
    command.set.extend(keys.iter().zip(points).map(|(key, point)| (field::PATH.entry(key), (*point).into())));
    command
}

/// A key for each point of a path that replaces `old`. A point that stays keeps its key, and so does one that
/// moves, so that the edit merges with a colleague's to other points.
fn path_keys(mut old: &[(Arc<str>, Value)], points: &[[f32; 3]]) -> Option<Vec<String>> {
    let mut keys = Vec::<String>::new();
    while keys.len() < points.len() {
        let stays = |(new, point): (usize, &[f32; 3])| {
            let is_here =
                |place: &Value| place.as_floats().is_some_and(|[x, _, z]| [x, z] == [point[0], point[2]]);
            Some((old.iter().position(|(_, place)| is_here(place))?, new))
        };
        // Before the next point that stays come this many old points and this many new ones.
        let rest = &points[keys.len()..];
        let (replaced, changed) = rest.iter().enumerate().find_map(stays).unwrap_or((old.len(), rest.len()));
        let next = old.get(replaced).map(|(key, _)| &**key);
        keys.extend(old[..replaced.min(changed)].iter().map(|(key, _)| key.to_string()));
        for _ in replaced..changed {
            keys.push(point_key(keys.last().map_or("", String::as_str), next, "")?);
        }
        keys.extend(next.map(str::to_owned));
        old = old.get(replaced + 1..).unwrap_or_default();
    }
    Some(keys)
}

/// Lays `members` over the exception of one instance or, with none, drops that.
pub fn edit_instance(level: &Level, scatter: Id, key: &str, members: Vec<(&str, Value)>) -> Command {
    let field = field::EXCEPTIONS.entry(key);
    let (seen, new) = (level.own(scatter, &field), (!members.is_empty()).then(|| Value::map(members)));
    Command::new(Op::EditInstance, [scatter]).set(field.clone(), new).expect(field, seen)
}

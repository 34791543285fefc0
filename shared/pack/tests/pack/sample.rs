//! A small level with an entry of every kind.

use std::sync::Arc;

use setdress_pack::*;

pub fn id(number: u8) -> Id {
    Id([number; 16])
}

pub fn by_hash(level: &mut CookedLevel, kind: Kind, entry: Entry) -> Id {
    let id = entry.hash();
    level.insert(kind.key(id), entry);
    id
}

pub fn set_nodes(level: &mut CookedLevel, nodes: Vec<Node>) {
    level.insert(Kind::Chunk.key(id(1)), Entry::encode(&Chunk { nodes }));
}

pub fn geometry() -> Geometry {
    let positions = vec![[0.0, 0.0, 0.0], [1.0, 0.0, 0.0], [0.0, 2.0, -0.5]];
    Geometry {
        topology: Topology::Triangles,
        bounds: Bounds::around(&positions),
        morph_targets: vec![MorphTarget { positions: positions.clone(), normals: Vec::new() }],
        positions,
        normals: vec![[0.0, 0.0, 1.0], [0.0, 0.0, -1.0], [0.0, -1.0, 0.0]],
        tangents: vec![[1.0, 0.0, 0.0, -1.0]; 3],
        uvs: [vec![[0.0, 0.25], [0.5, -3.0], [1.0, 1.0]], Vec::new()],
        colors: vec![[1.0, 0.5, 0.0, 1.0]; 3],
        joints: vec![[0, 0, 0, 300]; 3],
        weights: vec![[0.75, 0.0, 0.0, 0.25]; 3],
        lods: vec![Lod { error: 0.0, indices: vec![0, 1, 2] }],
    }
}

pub fn level() -> CookedLevel {
    let (mut level, format) = (CookedLevel::default(), ShaderFormat::Spirv);
    let geometry = by_hash(&mut level, Kind::Geometry, Entry::encode(&geometry()));
    let mips = [32, 16, 16, 16].map(|bytes| vec![0x40; bytes].into()).to_vec();
    let texture = Texture { format: TextureFormat::Bc7, srgb: true, width: 8, height: 4, mips };
    let texture = by_hash(&mut level, Kind::Texture, Entry::encode(&texture));
    let stage = Stage {
        kind: StageKind::Vertex,
        entry_point: "main".into(),
        bindings: Vec::new(),
        code: "code".into(),
    };
    let vertex = by_hash(&mut level, Kind::Stage(format), Entry::encode(&stage));
    let passes = vec![Pass { kind: PassKind::Shadow, vertex, fragment: None }];
    level.insert(Kind::Variant(format).key(id(2)), Entry::encode(&Variant { passes, ..Variant::default() }));

    let textures = vec![TextureBinding { slot: 0, texture, sampler: Sampler::default() }];
    let material = Material { name: "Oak".into(), variant: id(2), textures, ..Material::default() };
    level.insert(Kind::Material.key(id(3)), Entry::encode(&material));
    let primitives = vec![Primitive { geometry, material: Some(id(3)) }];
    let mesh = Mesh { name: "Crate".into(), primitives, weights: vec![0.5], extras: None };
    level.insert(Kind::Mesh.key(id(4)), Entry::encode(&mesh));
    let skin = Skin { joints: vec![id(10)], inverse_bind_matrices: vec![[0.5; 16]], ..Skin::default() };
    level.insert(Kind::Skin.key(id(5)), Entry::encode(&skin));
    let (path, interpolation) = ("weights".into(), "STEP".into());
    let channels =
        vec![Channel { nodes: vec![id(11)], path, interpolation, times: vec![1.0], values: vec![2.0] }];
    level.insert(Kind::Animation.key(id(6)), Entry::encode(&Animation { channels, ..Animation::default() }));

    let child =
        Node { id: id(11), parent: Some(id(10)), mesh: Some(id(4)), skin: Some(id(5)), ..Node::default() };
    let place = Transform { translation: [1.5, -2.0, 900.0], rotation: [0.5; 4], scale: [2.0, 0.25, -1.0] };
    level.insert(Kind::Instances.key(id(7)), Entry::encode(&Instances(vec![place, Transform::default()])));
    let child = Node { instances: Some(id(7)), ..child };
    set_nodes(&mut level, vec![Node { id: id(10), name: "Yard".into(), ..Node::default() }, child]);
    let environment =
        Environment { sky_color: [0.5; 3], ground_color: [0.25; 3], ambient_intensity: 1.0, exposure: 1.0 };
    let settings = Settings {
        shader_formats: vec![format],
        default_material: id(3),
        environment,
        ..Settings::default()
    };
    level.insert(Key::SETTINGS, Entry::encode(&settings));
    level
}

/// A pack or a patch with two entries in each block.
pub fn pack(level: &CookedLevel, base: Option<&CookedLevel>) -> Pack {
    let changes = level.changes_since(base.unwrap_or(&CookedLevel::default()));
    let held: Vec<_> = changes.iter().filter_map(|&key| Some((key, level.entry(key)?))).collect();
    let removed = changes.into_iter().filter(|&key| level.entry(key).is_none()).collect();
    let (base, content) = (base.map(CookedLevel::content), level.content());
    let blocks = held.chunks(2).map(|entries| Arc::new(Block::compress(entries, 1).unwrap())).collect();
    Pack { manifest: Manifest { base, content, library: None, removed }, blocks }
}

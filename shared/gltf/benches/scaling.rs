//! Import, export and re-import of generated levels, which should cost the same per node at any size.
//!
//! `cargo bench -p setdress-gltf [-- NODES...]`

use std::fmt::Write;
use std::time::Instant;

use setdress_gltf::{ExportOptions, export, import};
use setdress_import::{Base, Merge, Placement, no_files};
use setdress_model::Id;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const GROUP_SIZE: usize = 1_000;
const MESHES: usize = 100;

/// Groups of props with few names, each with a transform, and one in ten with extras. `lift` moves the first.
fn generate(nodes: usize, lift: f32) -> Vec<u8> {
    let list = |items: &mut dyn Iterator<Item = String>| items.collect::<Vec<_>>().join(",");
    let mut random = fastrand::Rng::with_seed(1);
    let mut json = String::from(r#"{"asset":{"version":"2.0"},"nodes":["#);
    for index in 0..nodes {
        let node = if index % GROUP_SIZE == 0 {
            let children =
                list(&mut (index + 1..nodes.min(index + GROUP_SIZE)).map(|child| child.to_string()));
            format!(r#""name":"Block {index}","children":[{children}]"#)
        } else {
            let (x, y, z) = (random.f32() * 900.0, if index == 1 { lift } else { 0.0 }, random.f32() * 900.0);
            let (mesh, (sine, cosine)) = (random.usize(..MESHES), (random.f32() * 3.0).sin_cos());
            let extras = if index % 10 == 1 { r#","extras":{"health":100,"team":"red"}"# } else { "" };
            format!(
                r#""name":"Prop {mesh}","mesh":{mesh},"translation":[{x},{y},{z}],"rotation":[0,{sine},0,{cosine}]{extras}"#
            )
        };
        write!(json, "{}{{{node}}}", if index == 0 { "" } else { "," }).unwrap();
    }
    let roots = list(&mut (0..nodes).step_by(GROUP_SIZE).map(|root| root.to_string()));
    let meshes =
        list(&mut (0..MESHES).map(|mesh| {
            format!(r#"{{"name":"Mesh {mesh}","primitives":[{{"attributes":{{"POSITION":0}}}}]}}"#)
        }));
    let accessor = r#"{"componentType":5126,"type":"VEC3","count":3}"#;
    write!(json, r#"],"scenes":[{{"nodes":[{roots}]}}],"meshes":[{meshes}],"accessors":[{accessor}]}}"#)
        .unwrap();
    json.into_bytes()
}

fn timed<T>(nodes: usize, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = work();
    let seconds = start.elapsed().as_secs_f64();
    print!(" {:.0} ms ({:.1} µs a node) |", seconds * 1e3, seconds * 1e6 / nodes as f64);
    result
}

fn main() {
    let asked: Vec<usize> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    println!("| Nodes | Import | Export | Merge of one move, unstamped |\n|---|---|---|---|");
    for nodes in if asked.is_empty() { vec![10_000, 100_000, 1_000_000] } else { asked } {
        print!("| {nodes} |");
        let file = generate(nodes, 0.0);
        let (level, blobs) = timed(nodes, || import(&file, &no_files).unwrap()).into_level("file");
        assert!(level.len() > nodes);
        let options = ExportOptions {
            stamp: Some(Base { level: Id::random(), revision: 1, state: None }),
            ..Default::default()
        };
        timed(nodes, || export(&level, &blobs, &options).unwrap());

        let file = &import(&generate(nodes, 1.0), &no_files).unwrap();
        let merge = Merge {
            level: &level,
            blobs: &blobs,
            file,
            format: &setdress_gltf::GLB,
            source: "file",
            own_imports: &["file".to_owned()],
            is_same_file: false,
            state_of: &|_| None,
            placement: Placement::AsBefore,
            exported_from: None,
            maybe_exported_from: &[],
            prune: false,
        };
        // The move, and the record of the import.
        assert_eq!(timed(nodes, || merge.plan().unwrap()).writes.len(), 2);
        println!();
    }
}

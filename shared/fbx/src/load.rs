//! Calls `ufbx`, which gives metres, glTF's axes and nodes that need only a translation, a rotation and a scale.

use std::borrow::Cow;

use foldhash::HashSet;
use memchr::memmem;
use setdress_blob::missing_content;
use setdress_import::search::Search;
use setdress_import::{AtPlace, Budget, Error, Loss, Problem, Result, Warnings, file_name, invalid};
use setdress_model::BlobHash;
use ufbx::{
    AllocatorOpts, BakeOpts, BakedAnimRoot, CoordinateAxes, ErrorType, FileFormat, GeometryTransformHandling,
    IndexErrorHandling, InheritModeHandling, LoadOpts, MirrorAxis, PivotHandling, SceneRoot, SpaceConversion,
};

use crate::importer::excerpt;

const MAX_DEPTH: u32 = 10_000;
const MAX_LIBRARIES: usize = 1_000;
/// The header, which names the format and the exporter, lies within these first bytes.
const HEADER_BYTES: usize = 2048;

pub fn fbx(file: &[u8], budget: &Budget) -> Result<SceneRoot> {
    let is_binary = file.starts_with(b"Kaydara FBX Binary");
    let file = if is_binary { Cow::from(file) } else { text(file) };
    let header = &file[..file.len().min(HEADER_BYTES)];
    if memmem::find(header, b"FBX").is_none() {
        return Err(invalid!("{}", missing_content(&file).unwrap_or("it is not an FBX file")));
    }
    if !is_binary && is_cut_off(&file) {
        return Err(invalid!("the FBX file is cut off"));
    }
    // Blender has its meshes in metres, below nodes that scale them to the file's centimetres.
    let is_from_blender = memmem::find(header, b"Blender (stable FBX IO)").is_some();
    let options = LoadOpts {
        file_format: FileFormat::Fbx,
        target_axes: CoordinateAxes::right_handed_y_up(),
        target_unit_meters: 1.0,
        // Cameras and lights then face -Z.
        target_camera_axes: CoordinateAxes::right_handed_y_up(),
        target_light_axes: CoordinateAxes::right_handed_y_up(),
        space_conversion: if is_from_blender {
            SpaceConversion::AdjustTransforms
        } else {
            SpaceConversion::ModifyGeometry
        },
        handedness_conversion_axis: MirrorAxis::X,
        pivot_handling: PivotHandling::AdjustToPivot,
        // Its own baking of these into meshes overlooks mirrors and blend shapes.
        geometry_transform_handling: GeometryTransformHandling::HelperNodes,
        // A helper must not be called as a record of the format is, such as `Geometry`: those are then not read.
        geometry_transform_helper_name: "Geometric transform".into(),
        inherit_mode_handling: InheritModeHandling::Compensate,
        scale_helper_name: "Inherited scale".into(),
        use_blender_pbr_material: true,
        clean_skin_weights: true,
        ..options(budget)
    };
    load("FBX", &file, options, budget)
}

pub fn obj(file: &[u8], search: &mut Search, budget: &Budget, warnings: &mut Warnings) -> Result<SceneRoot> {
    if let Some(why) = missing_content(file) {
        return Err(invalid!("{why}"));
    }
    let file = text(file);
    check_encoding(&file)?;
    let libraries = libraries(&file, search, warnings)?;
    let options = LoadOpts {
        file_format: FileFormat::Obj,
        obj_mtl_data: libraries.as_slice().into(),
        // Some faces of a mesh may have UVs or normals while others have none.
        index_error_handling: IndexErrorHandling::NoIndex,
        ..options(budget)
    };
    let scene = load("OBJ", &file, options, budget).map_err(|error| match error.problem {
        Problem::Invalid(_) => bad_line(&file).unwrap_or(error),
        _ => error,
    })?;
    if scene.meshes.iter().any(|mesh| mesh.vertex_indices.iter().any(|it| *it as usize >= mesh.num_vertices))
    {
        return Err(invalid!("a face names a vertex that the file lacks"));
    }
    if scene.meshes.iter().all(|mesh| mesh.num_triangles == 0) {
        return Err(invalid!("it has no faces, so it is not an OBJ model"));
    }
    Ok(scene)
}

pub fn bake(scene: &ufbx::Scene, stack: &ufbx::AnimStack, budget: &Budget) -> Result<BakedAnimRoot> {
    let options = BakeOpts {
        temp_allocator: allocator(budget),
        result_allocator: allocator(budget),
        trim_start_time: true,
        key_reduction_enabled: true,
        key_reduction_rotation: true,
        ..BakeOpts::default()
    };
    ufbx::bake_anim(scene, &stack.anim, options).map_err(|error| refusal("FBX", &error, budget))
}

/// It never opens a file by itself.
fn options<'a>(budget: &Budget) -> LoadOpts<'a> {
    LoadOpts {
        temp_allocator: allocator(budget),
        result_allocator: allocator(budget),
        node_depth_limit: MAX_DEPTH,
        generate_missing_normals: true,
        ..LoadOpts::default()
    }
}

fn allocator(budget: &Budget) -> AllocatorOpts {
    // Zero would mean no limit.
    AllocatorOpts { memory_limit: budget.left().max(1), ..AllocatorOpts::default() }
}

fn load(format: &str, file: &[u8], options: LoadOpts, budget: &Budget) -> Result<SceneRoot> {
    ufbx::load_memory(file, options).map_err(|error| refusal(format, &error, budget))
}

fn refusal(format: &str, error: &ufbx::Error, budget: &Budget) -> Error {
    let too_large = |why: String| Problem::TooLarge(why).into();
    match error.type_ {
        ErrorType::MemoryLimit => too_large(format!(
            "reading it takes over {} MiB, the most that a file of its size may expand to",
            budget.left() >> 20
        )),
        ErrorType::OutOfMemory => too_large("there is not enough memory to read it".to_owned()),
        ErrorType::NodeDepthLimit => {
            too_large(format!("its nodes nest deeper than the limit of {MAX_DEPTH}"))
        }
        ErrorType::TruncatedFile => invalid!("the {format} file is cut off"),
        _ => invalid!("the {format} file is damaged or cut off ({})", &*error.description),
    }
}

/// Whether ASCII FBX lacks its end. `ufbx` would read what there is, and a merge would delete the rest.
fn is_cut_off(file: &[u8]) -> bool {
    let mut depth = 0;
    for line in file.split(|byte| *byte == b'\n').filter(|line| !line.trim_ascii_start().starts_with(b";")) {
        let unquoted = line.split(|byte| *byte == b'"').step_by(2).flatten();
        depth += unquoted.map(|byte| i64::from(*byte == b'{') - i64::from(*byte == b'}')).sum::<i64>();
    }
    let has = |section: &str| memmem::find(file, section.as_bytes()).is_some();
    has("FBXHeaderExtension:") && (depth > 0 || !has("Connections:"))
}

/// The first line of an OBJ whose numbers are wrong, since `ufbx` does not say where it stopped.
fn bad_line(file: &[u8]) -> Option<Error> {
    str::from_utf8(file).ok()?.lines().zip(1..).find_map(|(line, number)| {
        let mut words =
            line.split('#').next().filter(|it| !it.trim_end().ends_with('\\'))?.split_whitespace();
        let (is_right, expected) = match words.next()? {
            "v" | "vn" => (
                words.take(3).filter(|it| it.parse::<f64>().is_ok()).count() == 3,
                "three numbers such as 1.5",
            ),
            "vt" => {
                (words.take(2).filter(|it| it.parse::<f64>().is_ok()).count() == 2, "two numbers such as 0.5")
            }
            "f" => (
                words.flat_map(|it| it.split('/')).all(|it| it.is_empty() || it.parse::<i64>().is_ok()),
                "whole numbers",
            ),
            _ => return None,
        };
        (!is_right).then(|| invalid!("line {number}: {:?} needs {expected}", excerpt(line)))
    })
}

/// In UTF-8 with no byte order mark, and with line feeds, which are all that `ufbx` ends a line at.
fn text(file: &[u8]) -> Cow<'_, [u8]> {
    match encoding_rs::UTF_8.decode(file).0 {
        text if !text.contains('\n') => text.replace('\r', "\n").into_bytes().into(),
        Cow::Borrowed(text) => text.as_bytes().into(),
        Cow::Owned(text) => text.into_bytes().into(),
    }
}

/// An OBJ knows things by their names, so two that differ only in letters that were lost would become one.
fn check_encoding(text: &[u8]) -> Result<()> {
    const LOST: &[u8] = "\u{fffd}".as_bytes();
    if memmem::find(text, LOST).is_none() {
        return Ok(());
    }
    let mut lines = text
        .split(|byte| *byte == b'\n')
        .map(|line| line.split(|byte| *byte == b'#').next().unwrap_or_default());
    match lines.position(|line| memmem::find(line, LOST).is_some()) {
        Some(index) => Err(invalid!("line {} is not UTF-8; save the file as UTF-8", index + 1)),
        None => Ok(()),
    }
}

/// All the material libraries of an OBJ, joined.
fn libraries(file: &[u8], search: &mut Search, warnings: &mut Warnings) -> Result<Vec<u8>> {
    let lines = memmem::find_iter(file, b"mtllib").filter_map(|start| {
        let mut before = file[..start].iter().rev().skip_while(|byte| b" \t".contains(byte));
        before.next().is_none_or(|byte| b"\r\n".contains(byte)).then_some(())?;
        let line = file[start..].split(|byte| b"\r\n".contains(byte)).next()?;
        Some(str::from_utf8(line).ok()?.strip_prefix("mtllib")?.trim().trim_matches('"'))
    });
    let mut names: Vec<&str> = Vec::new();
    for line in lines {
        // A line may list several, and a name may have spaces.
        let listed: Vec<_> = line.split_whitespace().collect();
        let is_list = listed.iter().all(|name| name.to_lowercase().ends_with(".mtl"));
        for name in if is_list { listed } else { vec![line] } {
            if !names.contains(&name) {
                names.push(name);
            }
            if names.len() > MAX_LIBRARIES {
                return Err(
                    Problem::TooLarge(format!("it names over {MAX_LIBRARIES} material libraries")).into()
                );
            }
        }
    }
    let (mut joined, mut seen, mut missing) = (Vec::new(), HashSet::default(), Vec::new());
    let mut add = |name: &str, library: Vec<u8>| -> Result<()> {
        if seen.insert(BlobHash::of(&library)) {
            let library = text(&library);
            check_encoding(&library).at(excerpt(file_name(name)))?;
            joined.extend(library.iter().chain(b"\n"));
        }
        Ok(())
    };
    for name in &names {
        match search.library(name) {
            Ok(library) => add(name, library)?,
            Err(cause) => missing.push((name, cause)),
        }
    }
    // A model that is renamed with its library still has the old name inside.
    let own = search.own_library();
    if missing.len() == names.len()
        && let Ok(library) = search.library(&own)
    {
        add(&own, library)?;
        missing.clear();
    }
    for (name, cause) in missing {
        let file = format!("the material library {:?}", excerpt(file_name(name)));
        warnings.add("mtllib", Loss::MissingFile { file, cause });
    }
    Ok(joined)
}

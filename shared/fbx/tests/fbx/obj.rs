//! OBJ files, their material libraries, and the search for images that FBX shares.

use std::sync::Mutex;

use glam::Vec3;
use setdress_import::{Imported, no_files};
use setdress_model::{Kind, Object, Value, field};

use crate::pose::{at_rest, bounds};
use crate::tools::{assert_valid_as_gltf, find, parse, png, texels, warnings, with_files};

const SAIL: &str = "mtllib sail.mtl\no Sail\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl Cloth\nf 1 2 3\n";
const RED: [u8; 4] = [255, 0, 0, 255];

fn sail(cloth: &str, images: &[(&str, &[u8])]) -> Imported {
    let library = format!("newmtl Cloth\n{cloth}\n");
    with_files("sail.obj", SAIL, &[&[("sail.mtl", library.as_bytes())], images].concat())
}

fn cloth(file: &Imported) -> &Object {
    find(file, Kind::Material, "Cloth").1
}

#[test]
fn a_concave_polygon_with_no_normals_is_filled_and_shaded_flat() {
    let file =
        with_files("l.obj", "v 2 1 0\nv 1 1 0\nv 1 2 0\nv 0 2 0\nv 0 0 0\nv 2 0 0\nf 1 2 3 4 5 6", &[]);
    let corners = at_rest(&file);
    let areas = corners
        .chunks(3)
        .map(|it| (it[1].position - it[0].position).cross(it[2].position - it[0].position).z);
    assert_eq!(areas.map(f32::abs).sum::<f32>() / 2.0, 3.0);
    assert!(corners.iter().all(|it| it.normal == Vec3::Z));
    assert_eq!(file.level.of_kind(Kind::Node)[0].1.name(), "l");
}

#[test]
fn some_faces_may_lack_the_normals_uvs_and_colours_of_others() {
    let text = "v 0 0 0 1 0 0\nv 1 0 0\nv 0 1 0\nvt 0.5 0.5\nvn 0 1 0\nf 1/1/1 2/1/1 3/1/1\nf -1 -2 -3";
    let corners = at_rest(&with_files("mixed.obj", text, &[]));
    assert_eq!(
        [0, 3].map(|it| (corners[it].normal, corners[it].uvs[0].x)),
        [(Vec3::Y, 0.5), (Vec3::NEG_Z, 0.0)]
    );
    assert_eq!([0, 1].map(|it| corners[it].color.to_array()), [[1.0, 0.0, 0.0, 1.0], [1.0; 4]]);
}

#[test]
fn a_library_gives_colour_opacity_roughness_and_emission() {
    let file = sail("Kd 1 0.5 0\nTr 0.25\nNs 250\nKe 0 2 0", &[]);
    let material = cloth(&file);
    assert_eq!(material.vector(&field::BASE_COLOR), [1.0, 0.5, 0.0, 0.75]);
    assert_eq!(material.text(&field::ALPHA_MODE), Some("blend"));
    assert_eq!(
        [field::ROUGHNESS, field::METALLIC, field::EMISSIVE_STRENGTH].map(|it| material.float(&it)),
        [0.5, 0.0, 2.0]
    );
    assert_eq!(material.vector(&field::EMISSIVE), [0.0, 1.0, 0.0]);
}

#[test]
fn maps_are_packed_as_gltf_has_them() {
    let grey = |value| [value, value, value, 255];
    let images = [png(&[RED]), png(&[grey(0), grey(255)]), png(&[grey(40)]), png(&[grey(200)])];
    let names = ["red paint.png", "holes.png", "rough.png", "metal.png"];
    let file = sail(
        "Kd 0 0 0\nmap_Kd -s 2 4 -o 0.5 0 -clamp on red paint.png\nmap_d holes.png\nmap_Pr rough.png\nmap_Pm metal.png\nbump rough.png",
        &Vec::from_iter(names.into_iter().zip(images.iter().map(Vec::as_slice))),
    );
    let material = cloth(&file);
    assert_eq!(texels(&file, material, &field::BASE_COLOR_TEXTURE).unwrap(), [[255, 0, 0, 0], RED]);
    assert_eq!(texels(&file, material, &field::METALLIC_ROUGHNESS_TEXTURE).unwrap(), [[255, 40, 200, 255]]);
    assert_eq!(
        (material.vector(&field::BASE_COLOR), material.text(&field::ALPHA_MODE)),
        ([1.0; 4], Some("mask"))
    );
    let uv = material.value(&field::BASE_COLOR_UV);
    assert_eq!(
        ["offset", "scale"].map(|it| uv.get(it).and_then(Value::as_floats)),
        [Some([0.5, -3.0]), Some([2.0, 4.0])]
    );
    assert_eq!(find(&file, Kind::Texture, "red paint").1.text(&field::WRAP_U), Some("clamp_to_edge"));
    assert!(!material.has(&field::NORMAL_TEXTURE) && warnings(&file).contains("bump map of heights"));
    assert_valid_as_gltf([&file]);
}

#[test]
fn an_image_from_another_disk_is_found_near_the_file() {
    for (named, kept) in [
        (r"C:\Users\Kay\art\red.png", "red.png"),
        (r"C:\Users\Kay\art\red.png", "art/red.png"),
        (r"\\server\share\kit\paint\red.png", "../paint/red.png"),
        ("/home/kay/red.png", "textures/red.png"),
        ("red.png", "sail.fbm/red.png"),
        (r"..\..\shared\red.png", "../../shared/red.png"),
        ("\"sources/red.png\"", "red.png"),
    ] {
        let file = sail(&format!("map_Kd {named}"), &[(kept, &png(&[RED]))]);
        assert_eq!(
            texels(&file, cloth(&file), &field::BASE_COLOR_TEXTURE),
            Some(vec![RED]),
            "{named} at {kept}"
        );
        assert_eq!(file.warnings, []);
    }
}

#[test]
fn an_image_that_may_be_another_models_is_named_or_not_taken() {
    let red = png(&[RED]);
    for (named, kept) in [("red.psd", "red.png"), ("red.png", "../textures/red.png")] {
        let file = sail(&format!("map_Kd {named}"), &[("red.psd", b"8BPS"), (kept, &red)]);
        assert!(cloth(&file).has(&field::BASE_COLOR_TEXTURE));
        assert!(warnings(&file).contains(&format!("so {kept:?} is used")), "{}", warnings(&file));
    }
    let pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n";
    let file = sail("map_Kd red.png", &[("red.png", pointer), ("textures/red.png", &red)]);
    assert!(!cloth(&file).has(&field::BASE_COLOR_TEXTURE) && warnings(&file).contains("LFS"));
    assert!(!cloth(&sail("map_Kd red.png", &[("../red.png", &red)])).has(&field::BASE_COLOR_TEXTURE));
}

#[test]
fn maps_that_are_packed_together_and_tile_differently_are_reported() {
    let images = [("a.png", &*png(&[RED])), ("b.png", &png(&[[9; 4]]))];
    assert!(warnings(&sail("map_Kd -s 8 8 a.png\nmap_d b.png", &images)).contains("difference in their UVs"));
    assert_eq!(sail("map_Kd -s 8 8 a.png\nmap_d -s 8 8 b.png", &images).warnings, []);
}

#[test]
fn vertex_colours_tint_only_a_material_with_no_colour_of_its_own() {
    let read = |first: &str, cloth: &str| {
        let text =
            format!("mtllib a.mtl\nv 0 0 0 {first}\nv 1 0 0 0 0 0\nv 0 1 0 0 0 0\nusemtl Cloth\nf 1 2 3");
        let library = format!("newmtl Cloth\n{cloth}");
        let file = with_files("a.obj", &text, &[("a.mtl", library.as_bytes()), ("a.png", &png(&[RED]))]);
        let mesh = file.level.of_kind(Kind::Mesh)[0].1;
        let geometry = setdress_geometry::Geometry::decode(&file.blobs[&mesh.geometry_slots()[0]]).unwrap();
        ["COLOR_0", "COLOR_1"].map(|set| geometry.attribute(set, [0.0; 3]).map(|colors| colors[0]))
    };
    let (white, green) = (Some([1.0; 3]), Some([0.0, 1.0, 0.0]));
    assert_eq!(read("0 1 0", "Kd 0.8 0.8 0.8"), [green, None]);
    assert_eq!(read("0 1 0", "Kd 1 0 0"), [white, green]);
    assert_eq!(read("0 1 0", "map_Kd a.png"), [white, green]);
    assert_eq!(read("0 0 0", "Kd 0.8 0.8 0.8"), [white, Some([0.0; 3])]);
}

#[test]
fn a_name_that_is_not_utf_8_is_refused_and_a_comment_is_not() {
    let read = |start: &[u8]| parse("sail.obj", &[start, SAIL.as_bytes()].concat(), &no_files);
    assert!(read(b"# T\xfcr\n").is_ok());
    assert!(read(b"\nusemtl T\xfcr\n").unwrap_err().to_string().contains("line 2 is not UTF-8"));
}

#[test]
fn the_resolver_is_asked_only_for_what_it_allows() {
    for path in
        ["/a/b.x", r"C:\a\b.x", "C:b.x", "a/../../b.x", "file:///a/b.x", r"\\a\b.x", "..", "a/c:/b.x", "."]
    {
        let asked = Mutex::new(Vec::new());
        let resolver = |wanted: &str| {
            asked.lock().unwrap().push(wanted.to_owned());
            let library = format!("newmtl Cloth\nmap_Kd {}\n", path.replace(".x", ".png"));
            if wanted == "sail.mtl" {
                Ok(library.into_bytes())
            } else {
                Err(std::io::ErrorKind::NotFound.into())
            }
        };
        parse("sail.obj", SAIL.replace("sail.mtl", &path.replace(".x", ".mtl")).as_bytes(), &resolver)
            .unwrap();
        for wanted in asked.into_inner().unwrap() {
            let inside = if wanted.ends_with(".mtl") { &wanted } else { wanted.trim_start_matches("../") };
            let is_plain = |name: &str| !["", ".", ".."].contains(&name) && !name.contains([':', '\\']);
            assert!(inside.split('/').all(is_plain), "{path} led to {wanted}");
        }
    }
}

#[test]
fn a_missing_file_is_named_and_the_model_comes_in() {
    let file = with_files("sail.obj", SAIL, &[]);
    assert!(
        warnings(&file).contains("the material library \"sail.mtl\" was not found"),
        "{}",
        warnings(&file)
    );
    assert_eq!((at_rest(&file).len(), cloth(&file).float(&field::METALLIC)), (3, 0.0));

    let file = sail("Kd 1 0 0\nmap_Kd D:\\gone.png\nmap_Ke notes.txt", &[("notes.txt", b"private words")]);
    let said = warnings(&file);
    assert!(
        said.contains("\"gone.png\" was not found") && said.contains("\"notes.txt\" cannot be read"),
        "{said}"
    );
    assert_eq!((cloth(&file).vector(&field::BASE_COLOR), file.blobs.len()), ([1.0, 0.0, 0.0, 1.0], 1));
}

#[test]
fn libraries_may_be_several_renamed_or_in_a_folder() {
    let (library, image) = (&b"newmtl Cloth\nmap_Kd red.png"[..], png(&[RED]));
    for (line, kept, beside) in [
        ("rope.mtl cloth.mtl", "cloth.mtl", "red.png"),
        ("cloth.mtl\nmtllib rope.mtl", "cloth.mtl", "red.png"),
        ("old sail.mtl", "old sail.mtl", "red.png"),
        ("untitled.mtl", "sail.mtl", "red.png"),
        (r".\looks\cloth.mtl", "looks/cloth.mtl", "looks/red.png"),
    ] {
        let files = [(kept, library), ("rope.mtl", b"newmtl Rope"), (beside, &image)];
        let file = with_files("sail.obj", &SAIL.replace("sail.mtl", line), &files);
        assert!(cloth(&file).has(&field::BASE_COLOR_TEXTURE) && file.warnings.is_empty(), "{line}");
    }
}

#[test]
fn text_reads_the_same_however_it_was_saved() {
    let read = |bytes: &[u8]| parse("sail.obj", bytes, &no_files).unwrap().level;
    let utf16: Vec<u8> = format!("\u{feff}{SAIL}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{SAIL}"),
        SAIL.replace('\n', "\r\n"),
        SAIL.replace('\n', "\r"),
        SAIL.replace(' ', "\t"),
        SAIL.trim().to_owned(),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(read(&bytes), read(SAIL.as_bytes()));
    }
}

#[test]
fn map_coordinates_stay_exact_below_an_origin() {
    let file = with_files(
        "scan.obj",
        "v 512000.125 0 5448000.1\nv 512001 0 5448000.1\nv 512000.125 1 5448000.3\nf 1 2 3",
        &[],
    );
    let (id, origin) = find(&file, Kind::Node, "Origin 512000 0 5448000");
    let mut level = file.level.clone();
    level
        .apply(setdress_model::Delta::between(id, origin, &origin.without(&[field::TRANSLATION])).as_slice());
    let [min, max] = bounds(&crate::pose::corners(&file, &level));
    assert!(
        min.abs_diff_eq(Vec3::new(0.125, 0.0, 0.1), 1e-6) && max.abs_diff_eq(Vec3::new(1.0, 1.0, 0.3), 1e-6)
    );
}

#[test]
fn a_broken_file_is_refused_with_the_cause() {
    for (text, cause) in [
        ("", "empty"),
        ("Dear diary,\n", "no faces"),
        ("v 0 0 0\nv 1 0 0\nf 1 2 3\n", "names a vertex"),
        ("v 0,5 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "line 1"),
        ("v 0 0 0\nv 1 0 0\nv 0 1", "line 3"),
        ("v 1e99 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "infinite"),
    ] {
        let error = parse("sail.obj", text.as_bytes(), &no_files).unwrap_err().to_string();
        assert!(error.contains(cause), "{text:?}: {error}");
    }
}

//! A technical artist's shaders, from the file to the library.

use std::{
    fs,
    process::{Command, Stdio},
};

use serde_json::json;
use setdress_model::{Command as Change, Edit, Id, Kind, field};

use crate::{
    cooking::{run, set, yard},
    harness::{Process, Ran, Studio, eventually, id},
};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/shaders");

/// Copies the example shaders to the studio's folder, and gives `Paint` the water.
async fn pond(studio: &Studio) -> String {
    yard(studio).await;
    fs::create_dir(studio.path("lib")).unwrap();
    for name in ["water.wesl", "wind.wesl", "toon.wesl", "lib/noise.wesl"] {
        fs::copy(format!("{EXAMPLES}/{name}"), studio.path(name)).unwrap();
    }
    let imported = run(studio, "import water.wesl --level yard --json").json();
    assert_eq!(imported["modules"], json!(["lib/noise"]));
    set(studio, "Paint", json!({ "shader": imported["shader"], "keywords": { "CRESTS": true } })).json();
    fs::read_to_string(studio.path("water.wesl")).unwrap()
}

#[tokio::test]
async fn a_value_that_does_not_fit_the_shader_is_refused() {
    let studio = Studio::start();
    pond(&studio).await;
    set(&studio, "Paint", json!({ "values": { "ripple_size": 2 } })).json();
    for (fields, cause) in [
        (json!({ "values.ripple_size": 99 }), "expected a number from 0.05 to 20"),
        (json!({ "values.ripple_sise": 2 }), "declares no \"ripple_sise\""),
        (json!({ "values.CRESTS": 1 }), "values.CRESTS: expected"),
        (json!({ "textures.foam": id("Board") }), "is a mesh"),
    ] {
        set(&studio, "Paint", fields).fails_with(cause);
    }
}

#[tokio::test]
async fn a_broken_shader_names_its_line_and_revision_stays_out_of_previews_and_cannot_ship() {
    let studio = Studio::start_with(&[]);
    let water = pond(&studio).await;
    run(&studio, "preview yard -o good.png --size 64x64").text();
    assert_eq!(run(&studio, "import water.wesl --level yard --json").json()["changed"], false);

    // As an editor on Windows saves it.
    let broken = water.replace("out.roughness = material.roughness", "out.roughness = material.rouhgness");
    fs::write(studio.path("water.wesl"), format!("\u{feff}{}", broken.replace('\n', "\r\n"))).unwrap();
    let place =
        format!("water.wesl:{}: ", 1 + broken.lines().position(|line| line.contains("rouhgness")).unwrap());
    run(&studio, "shader check water.wesl").fails_with("1 shader failed");
    run(&studio, "import water.wesl --level yard --dry-run").fails_with(&place);
    run(&studio, "import water.wesl --level yard").fails_with(&format!("revision 4: {place}"));
    run(&studio, "cook yard -o yard.pack")
        .fails_with(&format!("revision 4: cannot cook material \"Paint\" ({}): {place}", id("Paint")));

    let preview = run(&studio, "preview yard -o still.png --size 64x64 --json").json();
    assert!(preview["warnings"][0].as_str().unwrap().contains(&format!("revision 4: {place}")), "{preview}");
    assert!(fs::read(studio.path("good.png")).unwrap() == fs::read(studio.path("still.png")).unwrap());
    run(&studio, "undo yard").text();
    run(&studio, "cook yard -o yard.pack").text();
}

#[tokio::test]
async fn importing_a_shader_never_replaces_a_colleagues_change_that_the_file_lacks() {
    let studio = Studio::start();
    let water = pond(&studio).await;
    let (owner, ana) = (studio.owner(), studio.invite("ana", setdress_sdk::api::Role::Editor).await);
    let import = |client, additions: &str, options: &[&str]| {
        fs::write(studio.path("water.wesl"), format!("{water}{additions}")).unwrap();
        studio.run_as(client, ["import", "water.wesl", "--level", "yard", "--json"].iter().chain(options))
    };
    let additions = async || {
        let (_, level) = owner.level("yard").level_at(None).await.unwrap();
        level.of_kind(Kind::Shader)[0].1.text(&field::SOURCE).unwrap()[water.len()..].to_owned()
    };
    import(&ana, "// Foam\n", &[]).json();
    assert_eq!(import(&owner, "", &[]).json()["changed"], false);
    for options in [&["--dry-run"][..], &[], &[]] {
        import(&owner, "// Tide\n", options).fails_with("in ways that this file lacks");
    }
    assert_eq!(additions().await, "// Foam\n");
    assert!(run(&studio, "conflicts yard --json").text().contains("// Tide"));

    import(&owner, "// Foam\n// Tide\n", &[]).json();
    assert_eq!(additions().await, "// Foam\n// Tide\n");
    let head = run(&studio, "log yard --json").json()[0]["revision"].to_string();
    import(&ana, "// Spray\n", &[]).fails_with(&format!("--base {head}"));
    import(&ana, "// Spray\n", &["--base", &head]).json();
    assert_eq!(additions().await, "// Spray\n");
}

#[tokio::test]
async fn check_lists_stale_keywords_removes_them_and_says_why_a_shader_cannot_batch() {
    let studio = Studio::start();
    let water = pond(&studio).await;
    fs::write(studio.path("water.wesl"), water.replace("CRESTS", "WHITECAPS")).unwrap();
    run(&studio, "import water.wesl --level yard").text();

    let stale =
        json!([{ "material": id("Paint"), "name": "Paint", "field": "keywords.CRESTS", "removed": false }]);
    let verdict = run(&studio, "shader check yard water --json").json();
    assert_eq!((&verdict[0]["batches"], &verdict[0]["stale"]), (&json!(true), &stale));
    assert!(run(&studio, "shader check yard --remove-stale").text().contains("(removed)"));
    assert_eq!(run(&studio, "shader check yard --json").json()[0]["stale"], json!([]));

    fs::write(studio.path("clock.wesl"), format!("{water}@group(3) @binding(0) var<uniform> time: f32;"))
        .unwrap();
    let said = String::from_utf8(run(&studio, "shader check clock.wesl").0.stdout).unwrap();
    assert!(said.contains("cannot batch: `time` is outside the material block"), "{said}");
    run(&studio, "import clock.wesl --level yard").fails_with("cannot batch");
}

#[tokio::test]
async fn watching_follows_a_module_through_an_error_and_a_restart() {
    let mut studio = Studio::start();
    pond(&studio).await;
    let mut watch = studio.command(&studio.token);
    watch
        .args(["import", "water.wesl", "--level", "yard", "--watch"])
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let (_watch, remote) = (Process(watch.spawn().unwrap()), studio.owner().level("yard"));
    let noise = fs::read_to_string(studio.path("lib/noise.wesl")).unwrap();
    for text in [noise.replace("65535.0", "oops"), noise.replace("65535.0", "65536.0")] {
        studio.kill();
        fs::write(studio.path("lib/noise.wesl"), &text).unwrap();
        studio.restart();
        eventually("the module is imported", async || {
            let Ok((_, level)) = remote.level_at(None).await else { return false };
            level.of_kind(Kind::Shader)[0].1.text(&field::MODULES.entry("lib/noise")) == Some(&text)
        })
        .await;
    }
    run(&studio, "shader check yard").text();
}

#[tokio::test]
async fn the_examples_and_the_built_in_shaders_pass_the_validators_and_link_in_webgl_2() {
    let studio = Studio::start();
    pond(&studio).await;
    run(&studio, "import wind.wesl --level yard").text();
    run(&studio, "import toon.wesl --level yard").text();
    let textures =
        "BASE_COLOR_TEXTURE+METALLIC_ROUGHNESS_TEXTURE+NORMAL_TEXTURE+OCCLUSION_TEXTURE+EMISSIVE_TEXTURE";
    let variants = [
        &format!("pbr+ALPHA_MASK+{textures}"),
        "unlit+ALPHA_BLEND+BASE_COLOR_TEXTURE",
        "water+CRESTS+FOAM+ALPHA_BLEND",
        "wind+GUSTS+BASE_COLOR_TEXTURE+ALPHA_MASK",
        "wind",
        "toon+INK",
    ];
    let listing = Edit::new("List variants", [Change::update(Id::LEVEL).set(field::VARIANTS, variants)]);
    studio.owner().level("yard").edit(&listing).await.unwrap();
    run(&studio, "cook yard --profile web -o yard.pack").text();
    run(&studio, "unpack yard.pack -o yard").text();

    let files =
        ["spirv", "essl300"].map(|format| fs::read_dir(studio.path("yard/shaders").join(format)).unwrap());
    let paths: Vec<_> = files.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    let with =
        |extension: &'static str| paths.iter().filter(move |path| path.extension().unwrap() == extension);
    with("spv").for_each(|path| drop(Ran::of(Command::new("spirv-val").arg(path), "").text()));
    Ran::of(Command::new("glslangValidator").args(with("vert").chain(with("frag"))), "").text();

    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/js/webgl-link.mjs"))
        .arg(studio.path("yard/shaders/essl300"));
    assert_eq!(Ran::of(&mut node, "").json(), json!({ "linked": 4 * (variants.len() + 2), "failures": [] }));
}

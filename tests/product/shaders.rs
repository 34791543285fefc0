//! A technical artist's shaders, from the file to the library.

use std::{fs, process::Command};

use serde_json::json;
use setdress_model::{Command as Change, Edit, Id, Kind, field};

use crate::{
    cooking::{set, yard},
    harness::{RunToEnd, Server, eventually, id},
};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/shaders");

/// Copies the example shaders to the server's folder, and gives `Paint` the water.
async fn pond(server: &Server) -> String {
    yard(server).await;
    fs::create_dir(server.path("lib")).unwrap();
    for name in ["water.wesl", "wind.wesl", "toon.wesl", "lib/noise.wesl"] {
        fs::copy(format!("{EXAMPLES}/{name}"), server.path(name)).unwrap();
    }
    let imported = server.json("import water.wesl --level yard");
    assert_eq!(imported["modules"], json!(["lib/noise"]));
    set(server, "Paint", json!({ "shader": imported["shader"], "keywords": { "CRESTS": true } })).json();
    fs::read_to_string(server.path("water.wesl")).unwrap()
}

#[tokio::test]
async fn a_value_that_does_not_fit_the_shader_is_refused() {
    let server = Server::start();
    pond(&server).await;
    set(&server, "Paint", json!({ "values": { "ripple_size": 2 } })).json();
    for (fields, cause) in [
        (json!({ "values.ripple_size": 99 }), "expected a number from 0.05 to 20"),
        (json!({ "values.ripple_sise": 2 }), "declares no \"ripple_sise\""),
        (json!({ "values.CRESTS": 1 }), "values.CRESTS: expected"),
        (json!({ "textures.foam": id("Board") }), "is a mesh"),
    ] {
        set(&server, "Paint", fields).fails_with(cause);
    }
}

#[tokio::test]
async fn a_broken_shader_names_its_line_and_revision_stays_out_of_previews_and_cannot_ship() {
    let server = Server::start_with(&[]);
    let water = pond(&server).await;
    server.run_line("preview yard -o good.png --size 64x64").text();
    assert_eq!(server.json("import water.wesl --level yard")["changed"], false);

    // As an editor on Windows saves it.
    let broken = water.replace("out.roughness = material.roughness", "out.roughness = material.rouhgness");
    server.write("water.wesl", format!("\u{feff}{}", broken.replace('\n', "\r\n")));
    let place =
        format!("water.wesl:{}: ", 1 + broken.lines().position(|line| line.contains("rouhgness")).unwrap());
    server.run_line("shader check water.wesl").fails_with("1 shader failed");
    server.run_line("import water.wesl --level yard --dry-run").fails_with(&place);
    server.run_line("import water.wesl --level yard").fails_with(&format!("revision 4: {place}"));
    server
        .run_line("cook yard -o yard.pack")
        .fails_with(&format!("revision 4: cannot cook material \"Paint\" ({}): {place}", id("Paint")));

    let preview = server.json("preview yard -o still.png --size 64x64");
    assert!(preview["warnings"][0].as_str().unwrap().contains(&format!("revision 4: {place}")), "{preview}");
    assert!(server.read("good.png") == server.read("still.png"));
    server.run_line("undo yard").text();
    server.run_line("cook yard -o yard.pack").text();

    for since in [1, 4] {
        let cost = server.json(&format!("cost yard --since {since}"));
        assert_eq!((&cost["broken"], &cost["revision"]), (&json!([4]), &json!(5)));
    }
    server.run_line("cost yard --at 4").fails_with(&place);
}

#[tokio::test]
async fn importing_a_shader_never_replaces_a_colleagues_change_that_the_file_lacks() {
    let server = Server::start();
    let water = pond(&server).await;
    let (owner, ana) = (server.owner(), server.invite("ana", setdress_sdk::api::Role::Editor).await);
    let import = |client, additions: &str, options: &[&str]| {
        server.write("water.wesl", format!("{water}{additions}"));
        server.run_as(client, ["import", "water.wesl", "--level", "yard", "--json"].iter().chain(options))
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
    assert!(server.run_line("conflicts yard --json").text().contains("// Tide"));

    import(&owner, "// Foam\n// Tide\n", &[]).json();
    assert_eq!(additions().await, "// Foam\n// Tide\n");
    let head = server.json("log yard")[0]["revision"].to_string();
    import(&ana, "// Spray\n", &[]).fails_with(&format!("--base {head}"));
    import(&ana, "// Spray\n", &["--base", &head]).json();
    assert_eq!(additions().await, "// Spray\n");
}

#[tokio::test]
async fn check_lists_stale_keywords_removes_them_and_says_why_a_shader_cannot_batch() {
    let server = Server::start();
    let water = pond(&server).await;
    server.write("water.wesl", water.replace("CRESTS", "WHITECAPS"));
    server.run_line("import water.wesl --level yard").text();

    let stale =
        json!([{ "material": id("Paint"), "name": "Paint", "field": "keywords.CRESTS", "removed": false }]);
    let verdict = server.json("shader check yard water");
    assert_eq!((&verdict[0]["batches"], &verdict[0]["stale"]), (&json!(true), &stale));
    assert!(server.run_line("shader check yard --remove-stale").text().contains("(removed)"));
    assert_eq!(server.json("shader check yard")[0]["stale"], json!([]));

    server.write("clock.wesl", format!("{water}@group(3) @binding(0) var<uniform> time: f32;"));
    let said = String::from_utf8(server.run_line("shader check clock.wesl").0.stdout).unwrap();
    assert!(said.contains("cannot batch: `time` is outside the material block"), "{said}");
    server.run_line("import clock.wesl --level yard").fails_with("cannot batch");
}

#[tokio::test]
async fn watching_follows_a_module_through_an_error_and_a_restart() {
    let mut server = Server::start();
    pond(&server).await;
    let _watcher = server.spawn("import water.wesl --level yard --watch");
    let remote = server.owner().level("yard");
    let noise = fs::read_to_string(server.path("lib/noise.wesl")).unwrap();
    for text in [noise.replace("65535.0", "oops"), noise.replace("65535.0", "65536.0")] {
        server.kill();
        server.write("lib/noise.wesl", &text);
        server.restart();
        eventually("the module is imported", async || {
            let Ok((_, level)) = remote.level_at(None).await else { return false };
            level.of_kind(Kind::Shader)[0].1.text(&field::MODULES.entry("lib/noise")) == Some(&text)
        })
        .await;
    }
    server.run_line("shader check yard").text();
}

#[tokio::test]
async fn the_examples_and_the_built_in_shaders_pass_the_validators_and_link_in_webgl_2() {
    let server = Server::start();
    pond(&server).await;
    server.run_line("import wind.wesl --level yard").text();
    server.run_line("import toon.wesl --level yard").text();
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
    server.owner().level("yard").edit(&listing).await.unwrap();
    server.run_line("cook yard --profile web -o yard.pack").text();
    server.run_line("unpack yard.pack -o yard").text();

    let files =
        ["spirv", "essl300"].map(|format| fs::read_dir(server.path("yard/shaders").join(format)).unwrap());
    let paths: Vec<_> = files.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    let with =
        |extension: &'static str| paths.iter().filter(move |path| path.extension().unwrap() == extension);
    with("spv").for_each(|path| drop(Command::new("spirv-val").arg(path).run().text()));
    Command::new("glslangValidator").args(with("vert").chain(with("frag"))).run().text();

    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/js/webgl-link.mjs"))
        .arg(server.path("yard/shaders/essl300"));
    assert_eq!(node.run().json(), json!({ "linked": 4 * (variants.len() + 2), "failures": [] }));
}

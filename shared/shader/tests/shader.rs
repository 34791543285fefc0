use std::collections::BTreeSet;
use std::process::Command;

use setdress_pack::{PassKind, ShaderFormat, StageKind};
use setdress_shader::{Alpha, Compiled, Material, Shader, ShaderSource, TextureKind, TextureUse};

const FORMATS: [ShaderFormat; 5] = [
    ShaderFormat::Spirv,
    ShaderFormat::Hlsl,
    ShaderFormat::Msl,
    ShaderFormat::Essl300,
    ShaderFormat::Essl310,
];

const WIND: &str = "
import setdress::surface::{Fragment, Surface, plain_surface};

struct Properties {
    @initial(0.25) @range(-1, 1) lean: f32,
    @initial(0, 1, 0) @color tint: vec3f,
}

@reach(1) fn displace(world: vec3f, local: vec3f, material: Properties) -> vec3f {
    return vec3f(local.y * material.lean, 0.0, 0.0);
}

fn surface(fragment: Fragment, material: Properties) -> Surface {
    var out = plain_surface(fragment);
    out.color = vec4f(material.tint, 1.0);
    @if(AUTUMN && !(DEAD)) { out.color.r = 0.9; }
    return out;
}
";

fn textured(names: &[&str], alpha: Alpha) -> Material<u8> {
    let textures = names.iter().map(|&name| (name.to_owned(), TextureUse::new(0))).collect();
    Material { textures, alpha, ..Material::default() }
}

fn with_every_texture(alpha: Alpha) -> Material<u8> {
    let names: Vec<&str> = Shader::pbr().textures().iter().map(|texture| texture.name.as_str()).collect();
    textured(&names, alpha)
}

fn compile(shader: &Shader, material: &Material<u8>, formats: &[ShaderFormat]) -> Vec<Compiled> {
    let variant = shader.bind(material).unwrap().variant;
    shader.compile(&variant, formats).unwrap_or_else(|error| panic!("{error}"))
}

fn floats(constants: &[u8]) -> Vec<f32> {
    constants.as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes)).collect()
}

#[test]
fn values_and_unknown_names_do_not_change_the_variant() {
    let mut material = textured(&["base_color_texture", "normal_texture"], Alpha::Mask { cutoff: 0.3 });
    material.values.insert("roughness".into(), vec![0.2]);
    material.keywords.insert("NOT_IN_THE_SHADER".into());
    material.keywords.insert("UNLIT".into());
    let variant = |shader: &Shader| shader.bind(&material).unwrap().variant.to_string();
    assert_eq!(variant(Shader::pbr()), "pbr+ALPHA_MASK+BASE_COLOR_TEXTURE+NORMAL_TEXTURE");
    assert_eq!(variant(Shader::unlit()), "unlit+ALPHA_MASK+BASE_COLOR_TEXTURE");
}

#[test]
fn the_block_holds_properties_then_a_placement_for_each_slot() {
    let mut material = textured(&[], Alpha::Mask { cutoff: 0.3 });
    material.values.insert("base_color".into(), vec![0.1, 0.2, 0.3, 0.4]);
    let placed = TextureUse { uv_set: 1, offset: [5.0, 6.0], scale: [2.0, 3.0], ..TextureUse::new(9) };
    material.textures.insert("base_color_texture".into(), placed);
    let bound = Shader::unlit().bind(&material).unwrap();
    let rows = [[0.1, 0.2, 0.3, 0.4], [0.3, 0.0, 0.0, 0.0], [2.0, 0.0, 0.0, 3.0], [5.0, 6.0, 1.0, 0.0]];
    assert_eq!(floats(&bound.constants), rows.as_flattened());
    let first = &bound.textures[0];
    assert_eq!((first.slot, first.kind, first.texture), (0, TextureKind::Color, 9));
}

#[test]
fn a_value_of_the_wrong_width_is_refused_by_name() {
    let mut material = Material::<u8>::default();
    material.values.insert("base_color".into(), vec![1.0]);
    assert!(Shader::pbr().bind(&material).unwrap_err().to_string().contains("base_color takes 4"));
}

#[test]
fn every_variant_passes_the_reference_validators() {
    let folder = tempfile::tempdir().unwrap();
    let wind = Shader::parse("wind", WIND).unwrap();
    let slots = Shader::terrain().textures().iter();
    let textures = slots.map(|slot| (slot.name.clone(), TextureUse::new(Default::default()))).collect();
    let cases = [
        (Shader::terrain(), Material { textures, ..Material::default() }),
        (Shader::pbr(), Material::default()),
        (Shader::pbr(), with_every_texture(Alpha::Mask { cutoff: 0.5 })),
        (Shader::unlit(), with_every_texture(Alpha::Blend)),
        (&wind.into(), Material::default()),
    ];
    let mut seen = BTreeSet::new();
    let compiled = cases.iter().flat_map(|(shader, material)| compile(shader, material, &FORMATS));
    for (format, stage) in
        compiled.flat_map(|one| one.stages.into_values().map(move |stage| (one.format, stage)))
    {
        let (tool, extension) = match (format, stage.kind) {
            (ShaderFormat::Spirv, _) => ("spirv-val", "spv"),
            (ShaderFormat::Essl300 | ShaderFormat::Essl310, StageKind::Vertex) => {
                ("glslangValidator", "vert")
            }
            (ShaderFormat::Essl300 | ShaderFormat::Essl310, StageKind::Fragment) => {
                ("glslangValidator", "frag")
            }
            _ => {
                assert!(str::from_utf8(&stage.code).unwrap().contains(&stage.entry_point));
                continue;
            }
        };
        if seen.insert(stage.code.clone()) {
            let file = folder.path().join(format!("stage.{extension}"));
            std::fs::write(&file, &stage.code).unwrap();
            let output =
                Command::new(tool).arg(&file).output().unwrap_or_else(|error| panic!("{tool}: {error}"));
            assert!(output.status.success(), "{format:?} {}: {output:?}", stage.entry_point);
        }
    }
}

#[test]
fn opaque_variants_of_any_shader_share_one_shadow_caster() {
    let caster = |shader: &Shader, material: &Material<u8>| -> Vec<_> {
        let passes = compile(shader, material, &FORMATS).into_iter().flat_map(|one| one.variant.passes);
        passes.filter(|pass| pass.kind == PassKind::Shadow).collect()
    };
    let plain = caster(Shader::pbr(), &Material::default());
    assert!(plain.len() == FORMATS.len() && plain.iter().all(|pass| pass.fragment.is_none()));
    assert!(plain == caster(Shader::pbr(), &with_every_texture(Alpha::Opaque)));
    assert!(plain == caster(Shader::unlit(), &Material::default()));
}

#[test]
fn an_edit_changes_only_the_variants_that_contain_it() {
    let mut autumn = Material::default();
    autumn.keywords.insert("AUTUMN".into());
    let build = |source: &str, material| compile(&Shader::parse("wind", source).unwrap(), material, &FORMATS);
    let (plain, redder) = (Material::default(), WIND.replace("0.9", "0.8"));
    assert!(build(WIND, &plain) == build(&format!("// uv0 and @if(COMMENT)\n{redder}"), &plain));
    assert!(build(WIND, &autumn) != build(&redder, &autumn));
}

#[test]
fn a_shader_declares_its_properties_and_keywords() {
    let wind = Shader::parse("wind", &format!("\u{feff}{}", WIND.replace('\n', "\r\n"))).unwrap();
    assert_eq!(wind.keywords().iter().collect::<Vec<_>>(), ["AUTUMN", "DEAD"]);
    let lean = &wind.properties()[0];
    assert_eq!(
        (lean.name.as_str(), lean.default.as_slice(), lean.range),
        ("lean", &[0.25][..], Some((-1.0, 1.0)))
    );
    assert!(wind.properties()[1].color);
    assert!(Shader::pbr().keywords().is_empty());
}

/// What is wrong with the plain variant, or else with `AUTUMN`.
fn problem(source: ShaderSource) -> String {
    let compile = |shader: Shader| {
        let variants = [shader.variant([]), shader.variant(["AUTUMN"])];
        variants.iter().flatten().try_for_each(|variant| shader.compile(variant, &FORMATS).map(drop))
    };
    Shader::new(source).and_then(compile).unwrap_err().to_string()
}

fn wind(text: String) -> ShaderSource {
    ShaderSource { name: "wind".into(), text, ..ShaderSource::default() }
}

#[test]
fn an_error_names_its_line_in_the_authors_words() {
    let nested = "for (var i = 0; i < 2; i++) {\n if i > 0 {} else {\n /* é\n */ out.color = 1u;\n }\n }\n return out;";
    for (from, to, expected) in [
        ("lean: f32", "lean: bool", "wind.wesl:5: property lean must be"),
        ("@color", "@colour", "wind.wesl:6: property tint has `@colour`"),
        ("0.25", "2", "wind.wesl:5: property lean needs an @initial from -1 to 1"),
        ("return out;", "return out", "wind.wesl:18: unexpected token"),
        ("@reach(1) ", "", "wind.wesl:9: `fn displace` needs `@reach"),
        ("material.tint", "material.tnit", "wind.wesl:15: invalid field accessor `tnit`"),
        (
            "material.lean, 0.0, 0.0",
            "sway(), 0.0, 0.0",
            "wind.wesl:10: no definition in scope for identifier: `sway`",
        ),
        ("0.9", "material", "wind.wesl:16: "),
        ("return out;", nested, "wind.wesl:20: "),
        ("return out;", "return material;", "wind.wesl:17: "),
        ("material: Properties) -> Surface", "material: Properties, more: f32) -> Surface", "wind.wesl:13: "),
        ("plain_surface}", "plain_surfaces}", "wind.wesl:"),
        ("material.tint", "package::noise::value()", "wind.wesl:15: there is no module noise.wesl"),
        (
            "return out;",
            "return surface(fragment, material);",
            "wind.wesl:17: declaration of `surface` is recursive",
        ),
        (
            "material.lean, 0.0",
            "setdress::lighting::display(world, world).x, 0.0",
            "wind.wesl:13: it reads the lights",
        ),
        ("return out;", "/* return out;", "wind.wesl:17: this comment never ends"),
    ] {
        let problem = problem(wind(WIND.replace(from, to)));
        assert!(problem.starts_with(expected) && !problem.contains("setdress_"), "{to}: {problem}");
    }
}

#[test]
fn what_would_break_batching_is_named() {
    for (from, to, expected) in [
        (
            "@color",
            "@if(AUTUMN)",
            "wind.wesl:6: the shader cannot batch: `@if(AUTUMN)` makes the material block vary",
        ),
        ("struct", "@if(AUTUMN) struct", "wind.wesl:4: the shader cannot batch: `@if(AUTUMN)`"),
        (
            "struct",
            "@group(3) @binding(0) var<uniform> time: f32; struct",
            "wind.wesl:4: the shader cannot batch: `time` is outside",
        ),
        ("struct", "override gust = 1.0; struct", "wind.wesl:4: the shader cannot batch: `gust` is outside"),
    ] {
        let problem = problem(wind(WIND.replace(from, to)));
        assert!(problem.starts_with(expected), "{problem}");
    }
}

#[test]
fn modules_are_gathered_and_bring_their_keywords_and_their_errors() {
    let gather = |hash: &str| {
        let files = [
            (
                "lib/noise.wesl",
                "import super::{hash::scramble};\nfn value() -> f32 { return scramble(2.0); }",
            ),
            ("lib/hash.wesl", hash),
            ("unused.wesl", "not WESL"),
        ];
        let text = format!("import package::lib::noise;{}", WIND.replace("0.9", "noise::value()"));
        let read =
            |path: &str| Ok(files.iter().find(|(name, _)| *name == path).map(|(_, text)| text.to_string()));
        ShaderSource::gather("wind", text, read).unwrap()
    };
    let source = gather("fn scramble(x: f32) -> f32 { @if(FINE) return x; @else return 1.0; }");
    assert_eq!(source.modules.keys().collect::<Vec<_>>(), ["lib/hash", "lib/noise"]);
    let shader = Shader::new(source).unwrap();
    shader.compile(&shader.variant(["AUTUMN", "FINE"]).unwrap(), &FORMATS).unwrap();
    assert_eq!(shader.variant(["COARSE"]), Err("COARSE"));
    assert!(problem(gather("fn scramble(x: f32) -> f32 {\n return y; }")).starts_with("lib/hash.wesl:2: "));
}

#[test]
fn an_import_never_leaves_the_shaders_folder() {
    let mut asked = Vec::new();
    let text = "import super::super::super::secrets::key;".to_owned();
    let read = |path: &str| {
        asked.push(path.to_owned());
        Ok(None)
    };
    ShaderSource::gather("wind", text, read).unwrap();
    assert!(asked.contains(&"secrets.wesl".to_owned()));
    assert!(asked.iter().all(|path| !path.contains("..") && !path.starts_with('/')), "{asked:?}");
}

#[test]
fn comments_and_defaults_are_no_part_of_the_fingerprint() {
    let fingerprint = |text: &str| Shader::parse("wind", text).unwrap().fingerprint();
    assert_eq!(
        fingerprint(WIND),
        fingerprint(&format!("// Sway\n{}", WIND.replace("0.25", "0.5").replace("    ", "\t/**/")))
    );
    assert_ne!(fingerprint(WIND), fingerprint(&WIND.replace("@reach(1)", "@reach(2)")));
    assert_ne!(fingerprint(WIND), fingerprint(&WIND.replace("0.9", "0.8")));
}

#[test]
fn deep_code_compiles_up_to_the_limits_and_is_refused_past_them() {
    let calls = |count: usize| {
        (0..count)
            .map(|it| format!("fn call{it}() -> f32 {{ return call{}(); }}", it + 1))
            .collect::<String>()
    };
    let shapes: [(usize, &dyn Fn(usize) -> String); 5] = [
        (20, &|count| WIND.replace("0.9", &format!("{}1.0{}", "sin(".repeat(count), ")".repeat(count)))),
        (95, &|count| {
            WIND.replace("0.9", &format!("{}1f", "x+".repeat(count)))
                .replace("var out", "var x = 1f; var out")
        }),
        (95, &|count| WIND.replace("0.9", &format!("f32({}1i)", "~".repeat(count)))),
        (95, &|count| {
            WIND.replace(
                "return out;",
                &format!("var x = true; {}{{}} return out;", "if x {} else ".repeat(count)),
            )
        }),
        (250, &|count| {
            format!(
                "{}{} fn call{count}() -> f32 {{ return 1f; }}",
                WIND.replace("0.9", "call0()"),
                calls(count)
            )
        }),
    ];
    for (most, shape) in shapes {
        let shader = Shader::parse("wind", &shape(most)).unwrap();
        shader.compile(&shader.variant(["AUTUMN"]).unwrap(), &FORMATS).unwrap();
        assert!(problem(wind(shape(1500))).contains("limit"));
    }
}

fn example(name: &str) -> Shader {
    let file = format!("{}/../../examples/shaders/{name}.wesl", env!("CARGO_MANIFEST_DIR"));
    Shader::new(ShaderSource::read(file.as_ref()).unwrap()).unwrap()
}

#[test]
fn the_viewports_stages_are_valid_glsl() {
    let folder = tempfile::tempdir().unwrap();
    let (water, wind, toon) = (example("water"), example("wind"), example("toon"));
    let cases = [
        (&water, vec!["CRESTS", "FOAM", "ALPHA_BLEND"], true),
        (&wind, vec!["GUSTS", "BASE_COLOR_TEXTURE", "ALPHA_MASK"], false),
        (&toon, vec!["INK"], false),
        (&**Shader::pbr(), vec!["NORMAL_TEXTURE"], false),
    ];
    let mut files = Vec::new();
    for (shader, keywords, terrain_layer) in cases {
        let compiled =
            shader.compile_for_viewport(&shader.variant(keywords).unwrap(), terrain_layer).unwrap();
        assert_eq!(compiled.stages.len(), 6, "{:?}", compiled.stages.keys());
        for (name, stage) in compiled.stages {
            let extension = ShaderFormat::Essl300.extension(stage.kind);
            let file = folder.path().join(format!("{}-{name}.{extension}", shader.name()));
            std::fs::write(&file, &stage.code).unwrap();
            files.push(file);
        }
    }
    let output = Command::new("glslangValidator").args(files).output().expect("glslangValidator");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn only_a_variant_that_reads_its_phase_has_a_clock_in_the_viewport() {
    let clock = |name: &str, keywords: &[&'static str]| {
        let shader = example(name);
        let variant = shader.variant(keywords.iter().copied()).unwrap();
        let compiled = shader.compile_for_viewport(&variant, false).unwrap();
        (compiled.clock_offsets.len(), compiled.shadow_moves)
    };
    assert_eq!(clock("water", &[]), (1, false));
    assert_eq!(clock("wind", &[]), (0, false));
    assert_eq!(clock("wind", &["GUSTS"]), (1, true));
    assert_eq!(clock("toon", &[]), (0, false));
}

#[test]
fn every_loop_is_limited_in_the_viewport_and_none_in_a_pack() {
    let loops = "if material.lean > 0.0 { } else { loop { while out.metallic < 1.0 { continue; } } }
        switch 1 { default: { for (;;) { out.roughness += 1.0; } } }
        return out;";
    let shader = Shader::parse("endless", &WIND.replace("return out;", loops)).unwrap();
    let variant = shader.variant([]).unwrap();
    let guards = |code: &[u8]| str::from_utf8(code).unwrap().matches("> 2048u").count();
    let stages = shader.compile_for_viewport(&variant, false).unwrap().stages;
    assert_eq!(guards(&stages["sunlit_fragment"].code), 3);
    let shipped = shader.compile(&variant, &[ShaderFormat::Essl300]).unwrap().remove(0).stages;
    assert!(shipped.values().all(|stage| guards(&stage.code) == 0));
}

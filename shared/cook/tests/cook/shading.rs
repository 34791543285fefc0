//! A level's own shaders.

use std::fs;

use setdress_cook::{Compilers, Cooker, Profile, StaleField, check_shader, shader_object};
use setdress_model::{Id, Kind, Value, field};
use setdress_pack::{self as pack, CookedLevel, ShaderFormat::*};
use setdress_shader::ShaderSource;

use crate::builder::*;

const SPIRV: Profile = Profile { shader_formats: &[Spirv], ..QUICK };
const GLOW: &str = "import setdress::surface::{Fragment, Surface, plain_surface};
struct Properties { @initial(1, 1, 1, 1) base_color: vec4f, @initial(2) @range(0, 9) glow: f32 }
struct Textures { mask: Data }
fn surface(fragment: Fragment, material: Properties) -> Surface {
    var out = plain_surface(fragment);
    out.color = material.base_color * material.glow * setdress::textures::mask(fragment);
    @if(HOT) { out.color.r = 0.5; }
    return out;
}";

/// Imports `text` as the shader `glow`, and says what is wrong with it.
fn import(builder: &mut LevelBuilder, text: &str) -> (Id, Option<String>) {
    let id = Id::LEVEL.derive("glow");
    let source = ShaderSource { name: "glow".into(), text: text.into(), ..ShaderSource::default() };
    let (object, error) = shader_object(&builder.level, id, source).unwrap();
    builder.replace(id, &object);
    (id, error.map(|error| error.to_string()))
}

/// The shader, a material of it, and one with `HOT`.
fn glowing() -> (LevelBuilder, Id, [Id; 2]) {
    let mut builder = LevelBuilder::default();
    let (shader, error) = import(&mut builder, GLOW);
    assert_eq!(error, None);
    let plain = builder.show([(field::SHADER, shader.into())]);
    let hot = builder.show([(field::BASE, plain.into()), (field::KEYWORDS.entry("HOT"), true.into())]);
    (builder, shader, [plain, hot])
}

fn property(level: &CookedLevel, material: pack::Id, name: &str) -> f32 {
    let material = level.material(material).unwrap();
    let properties = level.variant(Spirv, material.variant).unwrap().properties;
    let offset = properties.iter().find(|property| property.name == name).unwrap().offset_bytes;
    f32::from_le_bytes(*material.constants[offset as usize..].first_chunk().unwrap())
}

fn variant_names(level: &CookedLevel, keys: impl IntoIterator<Item = pack::Key>) -> Vec<String> {
    let variants = keys.into_iter().filter(|key| key.kind == pack::Kind::Variant(Spirv));
    let variants = variants.map(|key| level.variant(Spirv, key.id).unwrap());
    let mut names: Vec<_> = variants.map(|it| [vec![it.shader], it.keywords].concat().join("+")).collect();
    names.sort();
    names
}

#[test]
fn a_shaders_properties_inherit_and_are_overridden_like_any_field() {
    let (mut builder, _, [plain, hot]) = glowing();
    assert_eq!(property(&builder.cook_with(&mut Cooker::new(SPIRV)), packed(hot), "glow"), 2.0);
    builder.set(plain, field::VALUES.entry("glow"), 5);
    builder.set(plain, field::BASE_COLOR, [0.25; 4]);
    let mesh = builder.mesh(&grid(1), Some(hot));
    let node = builder
        .add(Kind::Node, [(field::MESH, mesh.into()), (field::PARAMETERS.entry("values.glow"), 7.into())]);

    let cooked = builder.cook_with(&mut Cooker::new(SPIRV));
    let overridden = world(&cooked).node(packed(node)).unwrap().node.materials[0].material;
    assert_eq!([packed(hot), overridden].map(|it| property(&cooked, it, "glow")), [5.0, 7.0]);
    assert_eq!(property(&cooked, overridden, "base_color"), 0.25);
}

#[test]
fn a_new_texture_comment_or_default_compiles_and_ships_no_shader() {
    let (mut builder, _, [plain, _]) = glowing();
    let [first, second] = [1, 2].map(|shade| builder.texture(&image(1, 1, |_, _| [shade; 4])));
    builder.set(plain, field::TEXTURES.entry("mask"), first);
    let mut cooker = Cooker::new(SPIRV);
    let base = builder.cook_with(&mut cooker);
    builder.set(plain, field::TEXTURES.entry("mask"), second);
    import(&mut builder, &format!("// Brighter.\n{}", GLOW.replace("@initial(2)", "@initial(3)")));

    let edited = builder.cook_with(&mut cooker);
    assert_eq!((cooker.work().variants, property(&edited, packed(plain), "glow")), (0, 3.0));
    assert!(edited.changes_since(&base).iter().all(|key| key.kind.shader_format().is_none()));
    assert_eq!(edited.content(), builder.cook_with(&mut Cooker::new(SPIRV)).content());
}

#[test]
fn an_edit_inside_a_keyword_ships_only_the_variants_that_have_it() {
    let (mut builder, ..) = glowing();
    let mut cooker = Cooker::new(SPIRV);
    let base = builder.cook_with(&mut cooker);
    import(&mut builder, &GLOW.replace("0.5", "0.6"));
    let edited = builder.cook_with(&mut cooker);

    let changes = edited.changes_since(&base);
    assert!(changes.iter().all(|key| key.kind.shader_format().is_some()));
    assert_eq!(variant_names(&edited, changes), ["glow+HOT"]);
    assert_eq!(mount(&[&file(&base, None), &file(&edited, Some(&base))]).content(), edited.content());
}

#[test]
fn a_broken_shader_fails_shipping_and_previews_keep_its_last_good_version() {
    for (from, to, line) in [("0.5;", "0.5", 7), ("0.5", "heat", 7), ("material.glow", "material.gloom", 6)] {
        let (mut builder, ..) = glowing();
        let mut previews = Cooker::new(SPIRV).for_previews();
        let good = builder.cook_with(&mut previews).content();
        for comments in 0..2 {
            let place = format!("glow.wesl:{}: ", line + comments);
            let (_, error) = import(&mut builder, &("//\n".repeat(comments) + &GLOW.replace(from, to)));
            assert!(error.unwrap().starts_with(&place));
            assert!(builder.try_cook(&mut Cooker::new(SPIRV)).unwrap_err().to_string().contains(&place));
            for cooker in [&mut previews, &mut Cooker::new(SPIRV).for_previews()] {
                assert_eq!(builder.cook_with(cooker).content(), good);
                let warnings = cooker.warnings();
                assert!(warnings[0].starts_with(&place), "{warnings:?}");
                assert!(warnings[0].ends_with("last good version"), "{warnings:?}");
            }
        }
        import(&mut builder, GLOW);
        assert_eq!((builder.cook_with(&mut previews).content(), previews.warnings()), (good, vec![]));
    }
}

#[test]
fn a_variant_that_never_compiled_is_previewed_as_the_default_material() {
    let (mut builder, shader, [plain, hot]) = glowing();
    let text = GLOW.replace("return out;", "@if(HOT && MASK) { out.color = 1; } return out;");
    assert_eq!(import(&mut builder, &text).1, None);
    builder.set(shader, field::SOURCE, format!("// The same code.\n{text}"));
    let texture = builder.texture(&image(1, 1, |_, _| [0; 4]));
    builder.set(plain, field::TEXTURES.entry("mask"), texture);

    let mut previews = Cooker::new(SPIRV).for_previews();
    let cooked = builder.cook_with(&mut previews);
    let variant = |id| cooked.material(id).unwrap().variant;
    assert_eq!(variant(packed(hot)), variant(cooked.settings().unwrap().default_material));
    assert_ne!(variant(packed(plain)), variant(packed(hot)));
    assert!(previews.warnings()[0].ends_with("the default material in its place"));
    assert!(check_shader(&builder.level, shader).error.unwrap().to_string().contains("glow+HOT+MASK"));
}

#[test]
fn listed_variants_ship_too_up_to_the_cap() {
    let (mut builder, ..) = glowing();
    let mut cooker = Cooker::new(SPIRV);
    let base = builder.cook_with(&mut cooker);
    builder.set(Id::LEVEL, field::VARIANTS, ["glow+MASK+HOT", "unlit + ALPHA_BLEND", "glow"]);
    let listed = builder.cook_with(&mut cooker);
    assert_eq!(variant_names(&listed, listed.changes_since(&base)), ["glow+HOT+MASK", "unlit+ALPHA_BLEND"]);

    let keywords: Vec<_> = (0..13).map(|index| format!("K{index}")).collect();
    import(&mut builder, &GLOW.replace("HOT", &keywords.join(" && ")));
    let subset = |bits: usize| {
        let chosen = keywords.iter().enumerate().filter(|(at, _)| bits >> at & 1 == 1);
        chosen.fold("glow".to_owned(), |text, (_, keyword)| text + "+" + keyword)
    };
    for (listed, cause) in [
        (Value::list(["glow+COLD"]), "no keyword \"COLD\""),
        (Value::list(["gloom"]), "no shader \"gloom\""),
        (Value::list((0..4096).map(subset)), "4097 shader variants, which is over the limit of 4096"),
    ] {
        builder.set(Id::LEVEL, field::VARIANTS, listed);
        let error = builder.try_cook(&mut cooker).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn what_the_shader_no_longer_has_is_stale_unless_an_heir_reads_it() {
    let (mut builder, shader, [plain, hot]) = glowing();
    builder.set(plain, field::VALUES.entry("glow"), 5);
    let other = builder.add(Kind::Shader, [(field::SOURCE, GLOW.replace("HOT", "COLD").into())]);
    builder.add(Kind::Material, [(field::BASE, plain.into()), (field::SHADER, other.into())]);
    import(&mut builder, &GLOW.replace("HOT", "WARM").replace("glow", "shine"));

    let report = check_shader(&builder.level, shader);
    assert_eq!(report.stale, [StaleField { material: hot, field: field::KEYWORDS.entry("HOT") }]);
    assert_eq!((report.error, report.materials, report.variants.len()), (None, 2, 1));
}

fn compilers(json: &str) -> Result<Compilers, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("compilers.json"), json).unwrap();
    Compilers::read(&folder.path().join("compilers.json")).map_err(|error| error.to_string())
}

#[test]
fn the_loader_prefers_an_external_compilers_library_and_falls_back_to_the_portable_one() {
    let optimizer =
        compilers(r#"{"web": {"spirv_optimized": ["spirv-opt", "-O", "{input}", "-o", "{output}"]}}"#);
    let builder = LevelBuilder::default();
    let mut optimizing = Cooker::new(Profile::WEB).with_compilers(&optimizer.unwrap());
    let native = mount(&[&file(&builder.cook_with(&mut optimizing), None)]);
    let portable = builder.cook_with(&mut Cooker::new(Profile::WEB));
    let id = portable.material(portable.settings().unwrap().default_material).unwrap().variant;

    let [(first, optimized), (second, plain)] = [&native, &portable].map(|level| {
        let (format, variant) = level.best_variant(SpirvOptimized, id).unwrap();
        (format, level.stage(format, variant.passes[0].fragment.unwrap()).unwrap())
    });
    assert_eq!((first, second), (SpirvOptimized, Spirv));
    assert!(optimized.code[..4] == plain.code[..4] && optimized.code.len() < plain.code.len());
    assert_eq!(optimized.bindings, plain.bindings);
    assert_eq!(native.settings().unwrap().shader_formats, [Spirv, Essl300, SpirvOptimized]);
}

#[test]
fn wrong_compiler_settings_and_failing_compilers_are_named() {
    for (json, cause) in [
        (r#"{"console": {}}"#, "no profile \"console\""),
        (r#"{"web": {"dxil": ["dxc", "{input}", "{output}"]}}"#, "dxil is not a native format that web has"),
        (r#"{"desktop": {"dxil": []}}"#, "needs a program, {input} and {output}"),
    ] {
        assert!(compilers(json).unwrap_err().contains(cause), "{cause}");
    }
    let wrong = compilers(
        r#"{"web": {"spirv_optimized": ["spirv-opt", "--nonsense", "{input}", "-o", "{output}"]}}"#,
    );
    let mut cooker = Cooker::new(Profile::WEB).with_compilers(&wrong.unwrap());
    let error = LevelBuilder::default().try_cook(&mut cooker).unwrap_err().to_string();
    assert!(error.contains("\"spirv-opt\" failed") && error.contains("--nonsense"), "{error}");
}

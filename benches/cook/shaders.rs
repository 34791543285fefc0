//! Building shader libraries beside `glslangValidator` and `spirv-cross`, and the ways to ship them.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Error, Result};
use rayon::prelude::*;
use setdress_cook::{Cooker, Packing, Profile, ShaderShipping, pack, shader_object};
use setdress_model::{Delta, Id, Kind, Level, Object, field};
use setdress_pack::{self as pack, ShaderFormat};
use setdress_shader::{Shader, ShaderSource};

use crate::{Targets, cook, levels, run};

const KEYWORDS: usize = 8;

/// A lit shader in which each keyword adds a step of its own.
fn layered() -> String {
    let step = |index| {
        format!("@if(LAYER_{index}) {{ out.color.g *= 0.5 + fract(fragment.position.y * {index}.25); }}")
    };
    format!(
        "import setdress::surface::{{Fragment, Surface, plain_surface}};
         struct Properties {{ @initial(1, 1, 1, 1) base_color: vec4f, @initial(0.5) roughness: f32 }}
         fn surface(fragment: Fragment, material: Properties) -> Surface {{
             var out = plain_surface(fragment);
             out.color = material.base_color * fragment.color;
             out.roughness = material.roughness;
             {}
             return out;
         }}",
        (0..KEYWORDS).map(step).collect::<String>()
    )
}

fn keywords_in(bits: usize) -> impl Iterator<Item = String> {
    (0..KEYWORDS).filter(move |index| bits >> index & 1 == 1).map(|index| format!("LAYER_{index}"))
}

fn milliseconds<T>(work: impl FnOnce() -> Result<T>) -> Result<(f64, T)> {
    let start = Instant::now();
    work().map(|done| (start.elapsed().as_secs_f64() * 1e3, done))
}

/// GLSL to SPIR-V, and that to HLSL, MSL and GLSL ES.
fn cross_compile(glsl: &Path) -> Result<()> {
    let spirv = glsl.with_added_extension("spv");
    run(
        Command::new("glslangValidator").args(["-V", "-R", "--aml", "--amb", "-o"]).arg(&spirv).arg(glsl),
        1,
    )?;
    for target in [&["--hlsl", "--shader-model", "51"][..], &["--msl"], &["--es", "--version", "310"]] {
        run(Command::new("spirv-cross").arg(&spirv).args(target), 1)?;
    }
    Ok(())
}

/// Both sides use every core. The other tools are given each distinct stage once, already linked.
pub fn compare_compilers(folder: &Path, targets: &mut Targets) -> Result<()> {
    let build = |formats: &[ShaderFormat]| {
        let shader = Shader::parse("layered", &layered())?;
        let variant = |bits| setdress_shader::Variant {
            shader: "layered".into(),
            keywords: keywords_in(bits).collect(),
        };
        let compiled = (0..1 << KEYWORDS).into_par_iter().map(|bits| shader.compile(&variant(bits), formats));
        anyhow::Ok(compiled.collect::<Result<Vec<_>, _>>()?)
    };
    let (ours, _) = milliseconds(|| build(Profile::DESKTOP.shader_formats))?;

    let stages: BTreeMap<_, _> =
        build(&[ShaderFormat::Essl310])?.into_iter().flatten().flat_map(|it| it.stages).collect();
    let mut files = Vec::new();
    for (id, stage) in stages {
        files.push(folder.join(format!("{id}.{}", ShaderFormat::Essl310.extension(stage.kind))));
        fs::write(&files[files.len() - 1], stage.code)?;
    }
    let (theirs, ()) = milliseconds(|| files.par_iter().try_for_each(|file| cross_compile(file)))?;

    let empty: Vec<_> = (0..32).map(|index| folder.join(format!("empty-{index}.frag"))).collect();
    empty.iter().try_for_each(|file| fs::write(file, "#version 310 es\nvoid main() {}"))?;
    let (sample, ()) = milliseconds(|| empty.par_iter().try_for_each(|file| cross_compile(file)))?;
    let start_up = sample / empty.len() as f64 * files.len() as f64;

    println!(
        "\n| 256 variants in four formats | Setdress | glslang + spirv-cross | Their start-up | Speed (20x) |"
    );
    let ratio = targets.at_least(theirs / ours, 20.0);
    println!(
        "| {} distinct stages | {ours:.0} ms | {theirs:.0} ms | {start_up:.0} ms | {ratio} |",
        files.len()
    );
    Ok(())
}

/// The level with `text` as its shader.
fn with_shader(level: &Level, id: Id, text: String) -> Result<Level> {
    let source = ShaderSource { name: "layered".into(), text, ..ShaderSource::default() };
    let (shader, _) = shader_object(level, id, source).map_err(Error::msg)?;
    let mut level = level.clone();
    level.apply(Delta::between(id, &level.object(id).cloned().unwrap_or_default(), &shader).as_slice());
    Ok(level)
}

/// The three ways to ship, among 1,000 materials in 16 variants of one shader.
pub fn compare_shipping(targets: &mut Targets) -> Result<()> {
    let ((level, blobs), shader) = (levels::generate(20_000, 1000)?, Id::LEVEL.derive("layered"));
    let blobs = crate::shared(blobs);
    let mut level = with_shader(&level, shader, layered())?;
    let materials: Vec<_> = level.of_kind(Kind::Material).into_iter().map(|(id, _)| id).collect();
    let assign = |(index, id): (usize, &Id)| {
        let keywords = keywords_in(index % 16).map(|keyword| (field::KEYWORDS.entry(keyword), true.into()));
        Delta::creating(*id, keywords.collect::<Object>().with(field::SHADER, shader))
    };
    level.apply(&materials.iter().enumerate().map(assign).collect::<Vec<_>>());
    let mut recolored = level.clone();
    recolored
        .apply(&[Delta::creating(materials[0], Object::default().with(field::BASE_COLOR, [1.0_f32; 4]))]);
    let rewritten = with_shader(&level, shader, layered().replace("3.25", "3.5"))?;

    let mut cooker = Cooker::new(Profile::DESKTOP);
    let base = cook(&mut cooker, &level, &blobs)?;
    let inline = ShaderShipping::Inline(base.ids(pack::Kind::Material).collect());
    println!("\n| Bytes | Shared | Self-contained | Inline | Inline over shared (10x) |");
    for (title, level, base) in [
        ("the whole level", &level, None),
        ("one material edit", &recolored, Some(&base)),
        ("one shader edit, in 8 variants", &rewritten, Some(&base)),
    ] {
        let cooked = cook(&mut cooker, level, &blobs)?;
        let size =
            |shaders| anyhow::Ok(pack(&cooked, base, &Packing { shaders, library: None })?.to_bytes()?.len());
        let (shared, inline) = (size(ShaderShipping::Shared)?, size(inline.clone())?);
        let ratio = targets.at_least(inline as f64 / shared as f64, 10.0);
        println!("| {title} | {shared} | {} | {inline} | {ratio} |", size(ShaderShipping::SelfContained)?);
    }
    Ok(())
}

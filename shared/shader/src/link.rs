//! Joins a surface shader with the engine's modules into one naga module per entry point.

use std::borrow::Cow;

use naga::compact::KeepUnused;
use naga::valid::{Capabilities, ModuleInfo, ValidationFlags, Validator};
use wesl::syntax::PathOrigin;
use wesl::{CompileOptions, EscapeMangler, ModulePath, VirtualResolver};

use crate::declaration::TextureKind;
use crate::{Error, Result, Shader, Variant};

pub(crate) const ENGINE_MODULES: [(&str, &str); 5] = [
    ("frame", include_str!("../wesl/engine/frame.wesl")),
    ("lighting", include_str!("../wesl/engine/lighting.wesl")),
    ("passes", include_str!("../wesl/engine/passes.wesl")),
    ("shadows", include_str!("../wesl/engine/shadows.wesl")),
    ("surface", include_str!("../wesl/engine/surface.wesl")),
];

/// The flags that the engine's modules test and that no material can set.
pub(crate) const ENGINE_FLAGS: [&str; 5] = ["UNIFORM_BLOCKS", "UNLIT", "DISPLACE", "UVS", "TANGENTS"];

/// A module with one entry point and nothing that it does not use.
pub(crate) struct Isolated {
    pub module: naga::Module,
    pub info: ModuleInfo,
}

/// Every entry point of the variant, by name.
pub(crate) fn link(
    shader: &Shader,
    variant: &Variant,
    uniform_blocks: bool,
) -> Result<Vec<(String, Isolated)>> {
    let declaration = &shader.declaration;
    let is_set = |keyword: &str| variant.keywords.contains(keyword);
    let mut resolver = VirtualResolver::new();
    for (name, source) in ENGINE_MODULES {
        resolver.add_module(path(name), Cow::Borrowed(source));
    }
    resolver.add_module(path("author"), Cow::Borrowed(&declaration.code));
    resolver.add_module(path("block"), shader.layout.block_module(declaration).into());
    resolver.add_module(path("textures"), shader.layout.textures_module(declaration, is_set).into());

    let mut bound = declaration.textures.iter().filter(|texture| is_set(&texture.keyword())).peekable();
    let uvs = declaration.reads_uvs || bound.peek().is_some();
    let tangents = declaration.reads_tangents || bound.any(|texture| texture.kind == TextureKind::Normal);
    let engine = ENGINE_FLAGS.into_iter().zip([
        uniform_blocks,
        declaration.unlit,
        declaration.displaces,
        uvs,
        tangents,
    ]);
    let mut options = CompileOptions::default();
    for (flag, set) in variant.keywords.iter().map(|keyword| (keyword.as_str(), true)).chain(engine) {
        options.features.flags.insert(flag.to_owned(), set.into());
    }

    let wgsl = wesl::compile(&path("passes"), &resolver, &EscapeMangler, &options)
        .map_err(|error| failure(variant, error.to_string()))?
        .to_string();
    let module =
        naga::front::wgsl::parse_str(&wgsl).map_err(|error| failure(variant, error.emit_to_string(&wgsl)))?;
    Validator::new(ValidationFlags::all(), Capabilities::empty())
        .validate(&module)
        .map_err(|error| failure(variant, error.emit_to_string(&wgsl)))?;
    let names = module.entry_points.iter().map(|entry| &entry.name);
    names.map(|name| Ok((name.clone(), isolate(&module, name, variant)?))).collect()
}

fn isolate(module: &naga::Module, entry_point: &str, variant: &Variant) -> Result<Isolated> {
    let mut module = module.clone();
    module.entry_points.retain(|entry| entry.name == entry_point);
    naga::compact::compact(&mut module, KeepUnused::No);
    let info = Validator::new(ValidationFlags::empty(), Capabilities::empty())
        .validate(&module)
        .map_err(|error| failure(variant, error.to_string()))?;
    Ok(Isolated { module, info })
}

fn path(module: &str) -> ModulePath {
    ModulePath::new(PathOrigin::Package("setdress".to_owned()), vec![module.to_owned()])
}

fn failure(variant: &Variant, problem: String) -> Error {
    Error::Compile { variant: variant.to_string(), problem }
}

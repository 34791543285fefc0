//! Joins a surface shader with the engine's modules into one naga module per entry point.

use std::borrow::Cow;
use std::error::Error;

use naga::WithSpan;
use naga::compact::KeepUnused;
use naga::valid::{Capabilities, ModuleInfo, ValidationError, ValidationFlags, Validator};
use wesl::syntax::PathOrigin;
use wesl::{CompileOptions, EscapeMangler, ModulePath, VirtualResolver};

use crate::declaration::TextureKind;
use crate::loop_limit::limit_loops;
use crate::source_map::{self, SourceMap};
use crate::{Result, Shader, Variant};

pub(crate) const ENGINE_MODULES: [(&str, &str); 5] = [
    ("frame", include_str!("../wesl/engine/frame.wesl")),
    ("lighting", include_str!("../wesl/engine/lighting.wesl")),
    ("passes", include_str!("../wesl/engine/passes.wesl")),
    ("shadows", include_str!("../wesl/engine/shadows.wesl")),
    ("surface", include_str!("../wesl/engine/surface.wesl")),
];

const VIEWPORT_PASSES: &str = "passes/viewport";
/// Laid over the engine's modules.
const VIEWPORT_MODULES: [(&str, &str); 2] = [
    (VIEWPORT_PASSES, include_str!("../wesl/viewport/passes.wesl")),
    ("shadows", include_str!("../wesl/viewport/shadows.wesl")),
];

/// What a variant is linked for.
#[derive(Clone, Copy)]
pub(crate) enum LinkTarget {
    Pack { uniform_blocks: bool },
    Viewport { terrain_layer: bool },
}

/// The module that a surface shader's own file becomes.
pub(crate) const AUTHOR: &str = "author";

/// The author's modules share a package with these, and cannot take their names.
pub(crate) fn is_engine_module(module: &str) -> bool {
    ENGINE_MODULES.iter().any(|(name, _)| *name == module) || [AUTHOR, "block", "textures"].contains(&module)
}

/// The flags that the engine's modules test and that no material can set.
pub(crate) const ENGINE_FLAGS: [&str; 5] = ["UNIFORM_BLOCKS", "UNLIT", "DISPLACE", "UVS", "TANGENTS"];

const LIGHTING_GROUP: u32 = 1;
const LIT_ENTRY_POINTS: [&str; 2] = ["forward_fragment", "sunlit_fragment"];

/// A module with one entry point and nothing that it does not use.
pub(crate) struct Isolated {
    pub module: naga::Module,
    pub info: ModuleInfo,
}

/// Every entry point of the variant, by name.
pub(crate) fn link(
    shader: &Shader,
    variant: &Variant,
    target: LinkTarget,
) -> Result<Vec<(String, Isolated)>> {
    let declaration = &shader.declaration;
    let is_set = |keyword: &str| variant.keywords.contains(keyword);
    let mut resolver = VirtualResolver::new();
    for (name, source) in ENGINE_MODULES {
        resolver.add_module(module_path(name), Cow::Borrowed(source));
    }
    for (module, code) in &declaration.code {
        resolver.add_module(module_path(module), Cow::Borrowed(code));
    }
    resolver.add_module(module_path("block"), shader.layout.block_module(declaration).into());
    let is_pack = matches!(target, LinkTarget::Pack { .. });
    let textures = shader.layout.textures_module(declaration, is_set, is_pack);
    resolver.add_module(module_path("textures"), textures.into());
    // naga finds all that wesl's own validation would, in a fraction of the time.
    let mut options = CompileOptions { validate: false, ..CompileOptions::default() };
    let (root, uniform_blocks) = match target {
        LinkTarget::Pack { uniform_blocks } => ("passes", uniform_blocks),
        LinkTarget::Viewport { terrain_layer } => {
            for (name, source) in VIEWPORT_MODULES {
                resolver.add_module(module_path(name), Cow::Borrowed(source));
            }
            options.features.flags.insert("TERRAIN_LAYER".to_owned(), terrain_layer.into());
            (VIEWPORT_PASSES, true)
        }
    };

    let mut bound = declaration.textures.iter().filter(|texture| is_set(&texture.keyword())).peekable();
    let uvs = declaration.reads_uvs || bound.peek().is_some();
    let tangents = declaration.reads_tangents || bound.any(|texture| texture.kind == TextureKind::Normal);
    let values = [uniform_blocks, declaration.unlit, declaration.reach.is_some(), uvs, tangents];
    let engine = ENGINE_FLAGS.into_iter().zip(values);
    for (flag, set) in variant.keywords.iter().map(|keyword| (keyword.as_str(), true)).chain(engine) {
        options.features.flags.insert(flag.to_owned(), set.into());
    }

    let mut compiled =
        wesl::compile(&module_path(root), &resolver, &EscapeMangler, &options).map_err(|error| {
            let (place, problem) = source_map::explain_linking(&shader.source, error);
            shader.failure(variant, place, problem)
        })?;
    if !is_pack {
        limit_loops(&mut compiled.syntax);
    }
    let linked = SourceMap { wgsl: compiled.to_string(), syntax: compiled.syntax };
    let failure = |spans: Vec<naga::Span>, problem: String| {
        let place =
            linked.place(&shader.source, spans.iter().filter_map(|span| Some(span.to_range()?.start)));
        shader.failure(variant, place, linked.unmangled(&problem))
    };
    let module = naga::front::wgsl::parse_str(&linked.wgsl).map_err(|error| {
        failure(error.labels().map(|(span, _)| span).collect(), error.message().to_owned())
    })?;
    let invalid = |error: Box<WithSpan<ValidationError>>| {
        // The spans run from the whole function inwards.
        let mut spans: Vec<_> = error.spans().map(|(span, _)| *span).collect();
        spans.reverse();
        let first: &dyn Error = error.as_inner();
        let causes: Vec<_> =
            std::iter::successors(Some(first), |it| (*it).source()).map(|it| it.to_string()).collect();
        failure(spans, causes.join(": "))
    };
    Validator::new(ValidationFlags::all(), Capabilities::empty()).validate(&module).map_err(invalid)?;
    let entry_point = |entry: &naga::EntryPoint| {
        let isolated = isolate(&module, &entry.name).map_err(invalid)?;
        let groups = isolated.module.global_variables.iter().filter_map(|(_, it)| Some(it.binding?.group));
        if Vec::from_iter(groups).contains(&LIGHTING_GROUP) && !LIT_ENTRY_POINTS.contains(&&*entry.name) {
            let problem = format!("it reads the lights, which {} does not have", entry.name);
            return Err(failure(Vec::new(), problem));
        }
        Ok((entry.name.clone(), isolated))
    };
    module.entry_points.iter().map(entry_point).collect()
}

fn isolate(module: &naga::Module, entry_point: &str) -> Result<Isolated, Box<WithSpan<ValidationError>>> {
    let mut module = module.clone();
    module.entry_points.retain(|entry| entry.name == entry_point);
    naga::compact::compact(&mut module, KeepUnused::No);
    let info = Validator::new(ValidationFlags::empty(), Capabilities::empty()).validate(&module)?;
    Ok(Isolated { module, info })
}

pub(crate) fn module_path(module: &str) -> ModulePath {
    let components = module.split('/').map(str::to_owned).collect();
    ModulePath::new(PathOrigin::Package("setdress".to_owned()), components)
}

//! What compiling a variant gives.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Format {
    SpirV,
    Hlsl,
    Msl,
    GlslEs300,
    GlslEs310,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Pass {
    Forward,
    /// The forward pass, for a level whose only light is one sun.
    Sunlit,
    Shadow,
    Picking,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum StageKind {
    Vertex,
    Fragment,
}

/// Where a resource that a stage uses is bound in that stage's format.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Binding {
    pub group: u32,
    pub binding: u32,
    /// The register (HLSL), index (MSL), or binding point or texture unit (GLSL).
    pub slot: u32,
    /// The name to look it up by in GLSL ES 3.0, which cannot state a slot. Otherwise empty.
    pub name: String,
}

/// One entry point of one pass, compiled on its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stage {
    pub format: Format,
    pub pass: Pass,
    pub kind: StageKind,
    pub entry_point: String,
    pub code: Vec<u8>,
    pub bindings: Vec<Binding>,
}

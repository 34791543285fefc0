//! Why a level does not cook.

use setdress_model::{BlobHash, Id, Kind, Level};

/// A failure, and the asset that it came from.
#[derive(Debug, thiserror::Error)]
#[error("cannot cook {title}: {cause}")]
pub struct CookError {
    pub asset: Id,
    /// The asset's kind, name and id.
    pub title: String,
    pub cause: Box<Cause>,
}

/// What is wrong with an asset.
#[derive(Debug, thiserror::Error)]
pub enum Cause {
    #[error("blob {0} cannot be read: {1}")]
    Blob(BlobHash, std::io::Error),
    #[error("blob {0} is damaged: its bytes have another hash")]
    DamagedBlob(BlobHash),
    #[error(transparent)]
    Geometry(#[from] setdress_geometry::Error),
    #[error(transparent)]
    World(#[from] setdress_world::Error),
    #[error("{0}")]
    LeftOut(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("a vertex position is not a finite number")]
    NotFinite,
    #[error("its image cannot be read: {0}")]
    Image(String),
    #[error("it has {joints} joints but only {matrices} inverse bind matrices")]
    Matrices { joints: usize, matrices: usize },
    #[error("a channel names curve {0}, which the animation lacks")]
    Curve(usize),
    #[error(transparent)]
    Shader(#[from] setdress_shader::Error),
    #[error("it lists the variant {variant:?}, but there is no {what}")]
    ListedVariant { variant: String, what: String },
    #[error("it uses {0} shader variants, which is over the limit of {max}", max = crate::step::VARIANTS_MAX)]
    Variants(usize),
    #[error("the compiler {program:?} failed: {problem}")]
    Compiler { program: String, problem: String },
    #[error("only a node, prefab, scene, mesh, material or texture of the level can be cooked alone")]
    NotSelectable,
}

impl Cause {
    /// Whether the asset itself is at fault, so that trying again cannot help.
    pub(crate) fn is_broken_asset(&self) -> bool {
        matches!(
            self,
            Self::Geometry(_) | Self::NotFinite | Self::Image(_) | Self::Matrices { .. } | Self::Curve(_)
        )
    }
}

impl CookError {
    pub(crate) fn new(level: &Level, asset: Id, cause: Cause) -> Self {
        let title = match (level.kind(asset), level.name(asset)) {
            (Some(Kind::Level), _) => "the level".to_owned(),
            (kind, "") => format!("{} {asset}", kind.map_or("object", Kind::name)),
            (kind, name) => format!("{} {name:?} ({asset})", kind.map_or("object", Kind::name)),
        };
        Self { asset, title, cause: Box::new(cause) }
    }
}

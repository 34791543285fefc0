//! How a merge treats each kind of object. A new kind does not compile until it is listed here.

use setdress_model::Kind;
use setdress_model::schema::Type;

#[derive(Default)]
pub struct MergePolicy {
    /// A file can hold it as an asset, which is matched by its name, its content and its users.
    is_file_asset: bool,
    /// It is deleted with its last user.
    needs_a_user: bool,
    /// Each placed copy of a file has its own.
    pub is_per_copy: bool,
    /// An export bakes it into a group of nodes.
    pub is_baked: bool,
    pub is_made_by_baking: bool,
}

pub fn merge_policy(kind: Kind) -> MergePolicy {
    let used_asset = MergePolicy { is_file_asset: true, needs_a_user: true, ..MergePolicy::default() };
    match kind {
        Kind::Node | Kind::Scene => MergePolicy { is_per_copy: true, ..MergePolicy::default() },
        Kind::Mesh | Kind::Material => MergePolicy { is_made_by_baking: true, ..used_asset },
        Kind::Texture | Kind::Light | Kind::Camera => used_asset,
        Kind::Skin => MergePolicy { is_per_copy: true, ..used_asset },
        Kind::Animation => MergePolicy { is_file_asset: true, is_per_copy: true, ..MergePolicy::default() },
        Kind::Terrain | Kind::Scatter => MergePolicy { is_baked: true, ..MergePolicy::default() },
        Kind::Layer | Kind::Stroke | Kind::Road => MergePolicy::default(),
        Kind::Shader | Kind::Prefab | Kind::Override | Kind::ComponentType | Kind::Level => {
            MergePolicy::default()
        }
    }
}

fn all_that(test: fn(MergePolicy) -> bool) -> impl Iterator<Item = Kind> {
    Kind::ALL.iter().copied().filter(move |kind| test(merge_policy(*kind)))
}

/// The kinds of asset that stay without a user.
pub fn standalone_assets() -> impl Iterator<Item = Kind> {
    all_that(|it| it.is_file_asset && !it.needs_a_user)
}

/// The other kinds of asset, each before those that the schema lets it refer to.
pub fn used_assets() -> impl Iterator<Item = Kind> {
    let mut kinds: Vec<_> = all_that(|it| it.needs_a_user).collect();
    kinds.sort_by_cached_key(|kind| depth(*kind));
    kinds.into_iter()
}

/// The length of the longest chain of assets that can lead to this kind.
fn depth(kind: Kind) -> usize {
    let is_user = |user: &Kind| {
        let mut fields = user.spec().fields.iter().filter_map(|field| field.spec());
        *user != kind && fields.any(|field| refers_to(&field.ty, kind))
    };
    all_that(|it| it.needs_a_user).filter(is_user).map(|user| depth(user) + 1).max().unwrap_or(0)
}

fn refers_to(ty: &Type, kind: Kind) -> bool {
    match ty {
        Type::Reference(kinds) => kinds.contains(&kind),
        Type::List(item) | Type::Map(item) => refers_to(item, kind),
        Type::Struct(members) => members.iter().any(|(_, member)| refers_to(member, kind)),
        _ => false,
    }
}

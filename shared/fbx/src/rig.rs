//! The bones of a mesh, and how much each moves a vertex.

use foldhash::HashMap;
use setdress_import::{Loss, Problem, Result};

/// How many joints may move one vertex.
const INFLUENCES: usize = 4;

#[derive(Clone, Copy)]
pub struct Rig<'a> {
    pub skin: &'a ufbx::SkinDeformer,
    /// Whether some vertices have no weights. They follow the mesh's node, which is then a last joint.
    has_loose_vertices: bool,
}

impl<'a> Rig<'a> {
    pub fn of(mesh: &'a ufbx::Mesh) -> Option<Self> {
        let skin = mesh.skin_deformers.iter().find(|skin| !skin.clusters.is_empty())?;
        let has_loose_vertices = (0..mesh.num_vertices).any(|vertex| weights(skin, vertex).next().is_none());
        Some(Self { skin, has_loose_vertices })
    }

    /// The node of each cluster, and then that of the loose vertices. One may come twice.
    pub fn joints<'b>(&self, node: &'b ufbx::Node) -> Vec<&'b ufbx::Node>
    where
        'a: 'b,
    {
        let bones = self.skin.clusters.iter().map(|cluster| cluster.bone_node.as_deref().unwrap_or(node));
        bones.chain(self.has_loose_vertices.then_some(node)).collect()
    }

    /// The number of each of [`Self::joints`] among the distinct ones.
    pub fn joint_numbers(&self, node: &ufbx::Node) -> Result<Vec<u16>> {
        let (mut joints, mut numbers) = (Vec::new(), HashMap::default());
        for joint in self.joints(node) {
            let next = u16::try_from(numbers.len())
                .map_err(|_| Problem::TooLarge("its skin has more than 65,536 bones".to_owned()))?;
            joints.push(*numbers.entry(joint.element.typed_id).or_insert(next));
        }
        Ok(joints)
    }

    pub fn losses(&self, mesh: &ufbx::Mesh) -> Vec<Loss> {
        let mut losses = Vec::new();
        if (0..mesh.num_vertices).any(|vertex| weights(self.skin, vertex).count() > INFLUENCES) {
            losses.push(Loss::LeftOut("a vertex keeps only the four bones that move it most"));
        }
        if mesh.skin_deformers.iter().filter(|skin| !skin.clusters.is_empty()).count() > 1 {
            losses.push(Loss::LeftOut("only the first of a mesh's skins is kept"));
        }
        losses
    }

    /// A vertex's joints, by their `numbers`, and their shares of it.
    pub fn influences(&self, numbers: &[u16], vertex: usize) -> ([u16; INFLUENCES], [f32; INFLUENCES]) {
        let (mut joints, mut shares, mut count) = ([0; INFLUENCES], [0.0; INFLUENCES], 0);
        for weight in weights(self.skin, vertex).take(INFLUENCES) {
            let joint = numbers[weight.cluster_index as usize];
            let slot = joints[..count].iter().position(|other| *other == joint).unwrap_or(count);
            (joints[slot], count) = (joint, count.max(slot + 1));
            shares[slot] += weight.weight;
        }
        if count == 0 {
            (joints[0], shares[0]) = (numbers[self.skin.clusters.len()], 1.0);
        }
        let sum: f64 = shares.iter().sum();
        (joints, shares.map(|share| (share / sum) as f32))
    }
}

/// The heaviest come first.
fn weights(skin: &ufbx::SkinDeformer, vertex: usize) -> impl Iterator<Item = &ufbx::SkinWeight> {
    let range =
        skin.vertices.get(vertex).map_or(0..0, |it| it.weight_begin..it.weight_begin + it.num_weights);
    let all = &skin.weights.as_ref()[range.start as usize..range.end as usize];
    all.iter().filter(|it| (it.weight as f32).is_normal() && it.weight > 0.0)
}

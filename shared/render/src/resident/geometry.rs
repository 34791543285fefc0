//! All vertices in one pair of buffers and all indices in another, so that no draw rebinds them.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use setdress_pack::{Geometry, Id, Topology};
use smallvec::SmallVec;
use wgpu::BufferUsages;

use super::arena::Arena;
use crate::Result;
use crate::gpu::Gpu;
use crate::layouts::Attributes;
use crate::scene::{PosedShape, SceneAssets};

/// A shape as a draw names it.
#[derive(Clone, Default)]
pub(crate) struct DrawShape {
    /// Its place among the scene's shapes, in an order that only their content decides.
    pub rank: u32,
    pub topology: Topology,
    pub lods: SmallVec<[DrawLod; 6]>,
}

#[derive(Clone, Copy)]
pub(crate) struct DrawLod {
    pub error: f32,
    pub index_count: u32,
    /// As cooked, and with the winding reversed. The second lets a mirrored object keep its pipeline.
    pub first_index: [u32; 2],
}

struct GeometryAllocation {
    vertices: Range<u32>,
    indices: Range<u32>,
    reversed: Option<Range<u32>>,
}

pub(crate) struct GeometryStore {
    pub vertices: Arena<2>,
    pub indices: Arena<1>,
    /// By the shape's index in the scene.
    pub shapes: Vec<DrawShape>,
    placements: HashMap<Id, GeometryAllocation>,
}

impl GeometryStore {
    pub fn new(gpu: &Gpu) -> Self {
        let strides = [size_of::<[f32; 3]>(), size_of::<Attributes>()];
        Self {
            vertices: Arena::new(gpu, "vertices", BufferUsages::VERTEX, strides),
            indices: Arena::new(gpu, "indices", BufferUsages::INDEX, [size_of::<u32>()]),
            shapes: Vec::new(),
            placements: HashMap::default(),
        }
    }

    pub fn sync(&mut self, gpu: &Gpu, assets: &SceneAssets, uploaded: &mut u64) -> Result<()> {
        let used: HashSet<Id> = assets.shapes.iter().map(|(_, shape)| shape.id).collect();
        for (_, placement) in self.placements.extract_if(|id, _| !used.contains(id)) {
            self.vertices.release(placement.vertices);
            if let Some(reversed) = placement.reversed {
                self.indices.release(reversed);
            }
            self.indices.release(placement.indices);
        }
        // Flat shapes are floors, which hide nothing: drawn last, less of them is shaded.
        let mut shapes: Vec<_> = assets.shapes.iter().collect();
        shapes.sort_by_key(|(_, shape)| (shape.bounds.half().y == 0.0, shape.id));
        self.shapes = vec![DrawShape::default(); assets.shapes.capacity()];
        for (rank, (index, shape)) in (0..).zip(shapes) {
            let starts = self.place(gpu, shape, uploaded)?;
            let mut offset = 0;
            let lods = shape.geometry.lods.iter().map(|lod| {
                let (first_index, index_count) =
                    (starts.map(|start| start + offset), lod.indices.len() as u32);
                offset += index_count;
                DrawLod { error: lod.error, index_count, first_index }
            });
            self.shapes[index] = DrawShape { rank, topology: shape.geometry.topology, lods: lods.collect() };
        }
        Ok(())
    }

    /// Uploads what the GPU lacks of a shape. Returns where its indices start, in both windings.
    fn place(&mut self, gpu: &Gpu, shape: &PosedShape, uploaded: &mut u64) -> Result<[u32; 2]> {
        let geometry = &shape.geometry;
        // GL ES 3.0 has no base vertex, so indices count from the start of the arena.
        let mut upload_indices = |first_vertex: u32, reverse: bool| -> Result<Range<u32>> {
            let cooked = geometry.lods.iter().flat_map(|lod| &lod.indices);
            let mut indices: Vec<u32> = cooked.map(|index| index + first_vertex).collect();
            if reverse {
                indices.chunks_exact_mut(3).for_each(|triangle| triangle.swap(1, 2));
            }
            let range = self.indices.allocate(gpu, indices.len(), 1)?;
            *uploaded += self.indices.write(gpu, 0, range.start, bytemuck::cast_slice(&indices));
            Ok(range)
        };
        let mut vertex_bytes = 0;
        let mut placement = match self.placements.remove(&shape.id) {
            Some(placement) => placement,
            None => {
                let vertices = self.vertices.allocate(gpu, geometry.positions.len(), 1)?;
                vertex_bytes +=
                    self.vertices.write(gpu, 0, vertices.start, bytemuck::cast_slice(&geometry.positions));
                vertex_bytes +=
                    self.vertices.write(gpu, 1, vertices.start, bytemuck::cast_slice(&attributes(geometry)));
                GeometryAllocation {
                    indices: upload_indices(vertices.start, false)?,
                    vertices,
                    reversed: None,
                }
            }
        };
        if shape.has_mirrored_users
            && geometry.topology == Topology::Triangles
            && placement.reversed.is_none()
        {
            placement.reversed = Some(upload_indices(placement.vertices.start, true)?);
        }
        *uploaded += vertex_bytes;
        let starts =
            [placement.indices.start, placement.reversed.as_ref().unwrap_or(&placement.indices).start];
        self.placements.insert(shape.id, placement);
        Ok(starts)
    }
}

/// With what `passes.wesl` expects in place of each attribute that the geometry lacks.
fn attributes(geometry: &Geometry) -> Vec<Attributes> {
    let signed = |values: [f32; 4]| values.map(|value| (value * f32::from(i16::MAX)).round() as i16);
    let unsigned = |values: [f32; 4]| values.map(|value| (value * f32::from(u16::MAX)).round() as u16);
    let no_normal = [0.0, 0.0, 0.0, f32::from(geometry.topology != Topology::Triangles)];
    let vertex = |index: usize| Attributes {
        normal: signed(geometry.normals.get(index).map_or(no_normal, |&[x, y, z]| [x, y, z, 0.0])),
        tangent: signed(geometry.tangents.get(index).copied().unwrap_or_default()),
        uvs: [0, 1].map(|set| geometry.uvs[set].get(index).copied().unwrap_or_default()),
        color: unsigned(geometry.colors.get(index).copied().unwrap_or([1.0; 4])),
    };
    (0..geometry.positions.len()).map(vertex).collect()
}

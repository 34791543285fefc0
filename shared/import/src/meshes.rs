//! Whether two meshes show the same surface, in whatever order and however their vertices are split.

use std::iter::once;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};
use glam::{IVec3, Vec3};
use setdress_geometry::{Bounds, Geometry, JOINTS_0, Mode, NORMAL, POSITION, TANGENT};
use setdress_model::{BlobHash, Object};

use crate::tolerance::false_if_blob_missing;
use crate::{BlobSource, Result};

/// Positions closer than this share of a mesh's size are one.
const WELD: f32 = 1e-5;
/// Blender stores a normal relative to its faces, which fails at slivers. This share may come back wrong.
const LOST_NORMALS: f32 = 0.01;

pub struct MeshComparer<'a> {
    pub blobs: &'a dyn BlobSource,
    /// The geometry of the mesh that is being looked at.
    recent: HashMap<BlobHash, Rc<Geometry>>,
    /// The candidates for a file's base mostly have the same meshes.
    results: HashMap<[Vec<BlobHash>; 2], bool>,
}

impl<'a> MeshComparer<'a> {
    pub fn new(blobs: &'a dyn BlobSource) -> Self {
        Self { blobs, recent: HashMap::default(), results: HashMap::default() }
    }

    fn load(&mut self, hashes: &[BlobHash]) -> Result<Vec<Rc<Geometry>>> {
        if self.recent.len() > 64 {
            self.recent.clear();
        }
        let load = |hash: &BlobHash| {
            if !self.recent.contains_key(hash) {
                self.recent.insert(*hash, Geometry::decode(&self.blobs.fetch(*hash)?)?.into());
            }
            Ok(self.recent[hash].clone())
        };
        hashes.iter().map(load).collect()
    }

    /// A quick test of two meshes: whether their triangles fill the same box. A skinned one may be
    /// moved as a whole, so there it is whether they are as many.
    pub fn same_extent(&mut self, old: &Object, new: &Object) -> Result<bool> {
        if old.geometry_slots() == new.geometry_slots() {
            return Ok(true);
        }
        let (old, new) = (self.load(&old.geometry_slots())?, self.load(&new.geometry_slots())?);
        if old.iter().any(|geometry| geometry.attributes.contains_key(JOINTS_0)) {
            let [old, new] =
                [old, new].map(|mesh| mesh.iter().map(|geometry| geometry.triangles().len()).sum::<usize>());
            return Ok(old == new);
        }
        let (old, new) = (bounds(&old), bounds(&new));
        let Some((old, new)) = old.zip(new) else { return Ok(old == new) };
        let tolerance = old.size().length() * 1e-3;
        Ok(old.min.abs_diff_eq(new.min, tolerance) && old.max.abs_diff_eq(new.max, tolerance))
    }

    /// Whether `new` is `old` again. Attributes, points and lines that it lacks count as left out.
    pub fn same(&mut self, old: &[BlobHash], new: &[BlobHash]) -> Result<bool> {
        if old == new {
            return Ok(true);
        }
        let key = [old.to_vec(), new.to_vec()];
        if !self.results.contains_key(&key) {
            let is_same = self.load(old).and_then(|old| Ok(same_surface(&old, &self.load(new)?)));
            self.results.insert(key.clone(), false_if_blob_missing(is_same)?);
        }
        Ok(self.results[&key])
    }
}

/// The box around the vertices that are drawn.
fn bounds(geometries: &[Rc<Geometry>]) -> Option<Bounds> {
    let drawn = geometries.iter().flat_map(|geometry| {
        let positions = geometry.positions();
        let vertices = geometry.drawn_vertices().into_iter();
        vertices.filter_map(move |vertex| positions.get(vertex as usize).copied())
    });
    Bounds::around(drawn.map(|point| Vec3::from(point).as_dvec3()))
}

/// Numbers positions so that those which are all but equal get one number.
struct Welder {
    cell_size: f32,
    exact: HashMap<[u32; 3], u32>,
    cells: HashMap<IVec3, (Vec3, u32)>,
}

impl Welder {
    fn number(&mut self, position: [f32; 3]) -> u32 {
        let next = self.exact.len() as u32;
        *self.exact.entry(position.map(f32::to_bits)).or_insert_with(|| {
            let position = Vec3::from(position);
            let cell = (position / self.cell_size).floor().as_ivec3();
            let around =
                (0..27).map(|index| cell.wrapping_add(IVec3::new(index % 3, index / 3 % 3, index / 9) - 1));
            let near = around
                .filter_map(|cell| self.cells.get(&cell))
                .filter(|(other, _)| other.abs_diff_eq(position, self.cell_size));
            let nearest =
                near.min_by(|a, b| a.0.distance_squared(position).total_cmp(&b.0.distance_squared(position)));
            nearest
                .map(|(_, number)| *number)
                .unwrap_or_else(|| self.cells.entry(cell).or_insert((position, next)).1)
        })
    }
}

/// A geometry's vertex data as floats.
struct Vertices {
    positions: Vec<[f32; 3]>,
    normals: Option<Vec<[f32; 3]>>,
    /// UVs, colours, skin weights and morphed positions, by name.
    others: HashMap<String, Vec<[f32; 4]>>,
}

impl Vertices {
    fn of(geometry: &Geometry) -> Self {
        let mut others = HashMap::default();
        for (name, array) in &geometry.attributes {
            // Tangents follow from the rest.
            if ![POSITION, NORMAL, TANGENT].contains(&name.as_str()) {
                others.insert(name.clone(), array.elements([0.0, 0.0, 0.0, 1.0]));
            }
        }
        for (index, target) in geometry.targets.iter().enumerate() {
            if let Some(array) = target.get(POSITION) {
                others.insert(format!("target {index}"), array.elements([0.0; 4]));
            }
        }
        Self { positions: geometry.positions(), normals: geometry.attribute(NORMAL, [0.0; 3]), others }
    }

    fn same_values(&self, corners: [u32; 3], new: &Self, new_corners: [u32; 3]) -> bool {
        new.others.iter().all(|(name, new_values)| {
            let tolerance =
                if name.starts_with("COLOR_") || name.starts_with("WEIGHTS_") { 1e-2 } else { 1e-4 };
            let is_same = |old: &f32, new: f32| {
                old.to_bits() == new.to_bits() || (old - new).abs() <= tolerance * old.abs().max(1.0)
            };
            let Some(values) = self.others.get(name) else { return false };
            corners.iter().zip(new_corners).all(|(old, new)| {
                values[*old as usize].iter().zip(new_values[new as usize]).all(|(old, new)| is_same(old, new))
            })
        })
    }

    /// A face with no normals is shaded flat, and one with no area is not seen.
    fn same_normals(&self, corners: [u32; 3], new: &Self, new_corners: [u32; 3]) -> bool {
        let [a, b, c] = corners.map(|corner| Vec3::from(self.positions[corner as usize]));
        let flat = (b - a).cross(c - a);
        let has_area = flat.length() > 1e-4 * (b - a).length() * (c - a).length();
        let Some(new_normals) = new.normals.as_ref().filter(|_| has_area) else { return true };
        corners.iter().zip(new_corners).all(|(corner, new_corner)| {
            let old = self.normals.as_ref().map_or(flat, |normals| normals[*corner as usize].into());
            let new = Vec3::from(new_normals[new_corner as usize]);
            old.try_normalize().zip(new.try_normalize()).is_none_or(|(old, new)| old.dot(new) > 0.995)
        })
    }
}

/// A triangle's welded corners, and its own, both starting from the lowest welded one.
type Triangle = ([u32; 3], [u32; 3]);

/// A geometry's faces that have three distinct corners, and its lines and points.
fn elements(geometry: &Geometry, welder: &mut Welder) -> (Vec<Triangle>, Vec<[u32; 2]>) {
    let numbers: Vec<u32> =
        geometry.positions().into_iter().map(|position| welder.number(position)).collect();
    if numbers.is_empty() {
        return Default::default();
    }
    let faces = geometry.triangles().into_iter().filter_map(|mut corners| {
        let first = (0..3).min_by_key(|corner| numbers[corners[*corner] as usize])?;
        corners.rotate_left(first);
        let [a, b, c] = corners.map(|corner| numbers[corner as usize]);
        (a != b && b != c && a != c).then_some(([a, b, c], corners))
    });
    let points = if geometry.mode == Mode::Points { geometry.drawn_vertices() } else { Vec::new() };
    let wires = geometry.lines().into_iter().chain(points.into_iter().map(|point| [point; 2]));
    let wires = wires.map(|ends| ends.map(|end| numbers[end as usize]));
    (faces.collect(), wires.map(|[a, b]| [a.min(b), a.max(b)]).collect())
}

pub fn same_surface(old: &[Rc<Geometry>], new: &[Rc<Geometry>]) -> bool {
    let size = bounds(old)
        .map_or(0.0, |it| it.min.abs().max(it.max.abs()).max_element() as f32)
        .max(f32::MIN_POSITIVE);
    let mut welder = Welder { cell_size: size * WELD, exact: HashMap::default(), cells: HashMap::default() };
    let vertices: Vec<_> = old.iter().map(|geometry| Vertices::of(geometry)).collect();
    let (mut faces, mut wires) = (HashMap::<[u32; 3], Vec<_>>::default(), HashSet::default());
    for (geometry, vertices) in old.iter().zip(&vertices) {
        let (own_faces, own_wires) = elements(geometry, &mut welder);
        for (key, corners) in own_faces {
            faces.entry(key).or_default().push((vertices, corners));
        }
        wires.extend(own_wires);
    }
    // Blender keeps one face of those with the same corners, whichever way they are wound.
    let unwound = |[a, b, c]: [u32; 3]| [a, b.min(c), b.max(c)];
    let (mut seen, mut new_wires, mut wrong_normals) = (HashSet::default(), HashSet::default(), 0);
    for geometry in new {
        let (new_vertices, (own_faces, own_wires)) =
            (Vertices::of(geometry), elements(geometry, &mut welder));
        for (key, new_corners) in own_faces {
            let same_corners = faces.get(&key).into_iter().flatten().take(64);
            let mut equal = same_corners.filter(|(old, at)| old.same_values(*at, &new_vertices, new_corners));
            let Some(first) = equal.next() else { return false };
            if !once(first).chain(equal).any(|(old, at)| old.same_normals(*at, &new_vertices, new_corners)) {
                wrong_normals += 1;
            }
            seen.insert(unwound(key));
        }
        new_wires.extend(own_wires);
    }
    faces.keys().all(|key| seen.contains(&unwound(*key)))
        && wrong_normals as f32 <= faces.len() as f32 * LOST_NORMALS
        && (new_wires.is_empty() || new_wires == wires)
}

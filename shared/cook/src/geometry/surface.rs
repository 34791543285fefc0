//! Triangles joined at their positions, in a form in which edges can collapse.

use glam::{UVec4, Vec3A};
use meshopt::VertexDataAdapter;
use setdress_pack::Geometry;

use super::quadric::Quadric;

pub(super) const NONE: u32 = u32::MAX;
/// A point with more triangles or vertices than this is not searched through, which keeps the time linear.
pub(super) const MAX_SEARCHED: usize = 32;

/// A position, which vertices with different attributes may share.
pub(super) struct Point {
    /// In units of the geometry's size.
    pub position: Vec3A,
    pub quadric: Quadric,
    /// What the collapses into it have cost in shading.
    pub shading_error: f32,
    /// The first of its corners, some of which may be gone.
    first: u32,
    pub is_fixed: bool,
}

pub(super) struct Vertex<const SHADES: usize> {
    /// Its normal and perhaps its colour, each scaled by how much it matters.
    pub shades: [Vec3A; SHADES],
    /// The bits of both UV sets.
    pub uvs: UVec4,
    /// The next vertex of its point, in a circle.
    pub twin: u32,
    point: u32,
}

/// Corners are numbered four to a triangle.
#[derive(Clone, Copy)]
struct Corner {
    /// [`NONE`] once the triangle is gone.
    point: u32,
    vertex: u32,
    /// The next corner of its point.
    next: u32,
}

/// A triangle as seen from one of its points.
#[derive(Clone, Copy)]
pub(super) struct Blade {
    /// The edges to the two other points.
    pub edges: [Vec3A; 2],
    pub ends: [u32; 2],
    /// Its own vertex, and those at the ends.
    pub vertices: [u32; 3],
    corner: u32,
}

pub(super) struct Surface<const SHADES: usize> {
    pub points: Vec<Point>,
    pub vertices: Vec<Vertex<SHADES>>,
    triangles: Vec<[Corner; 3]>,
    pub triangle_count: usize,
}

impl<const SHADES: usize> Surface<SHADES> {
    pub fn new(geometry: &Geometry, extent: f32, shades: impl Fn(usize) -> [Vec3A; SHADES]) -> Self {
        let bytes = bytemuck::cast_slice(&geometry.positions);
        let positions =
            VertexDataAdapter::new(bytes, size_of::<[f32; 3]>(), 0).expect("the stride is a position's");
        let firsts = meshopt::generate_position_remap(&positions);
        let (origin, scale) = (Vec3A::from(geometry.positions[0]), extent.max(f32::MIN_POSITIVE).recip());
        let mut points =
            Vec::with_capacity(firsts.iter().zip(0..).filter(|(first, own)| *first == own).count());
        let mut vertices = Vec::<Vertex<SHADES>>::with_capacity(firsts.len());
        for (index, first) in firsts.into_iter().enumerate() {
            let (twin, point) = match vertices.get_mut(first as usize) {
                Some(first) => (std::mem::replace(&mut first.twin, index as u32), first.point),
                None => {
                    let position = (Vec3A::from(geometry.positions[index]) - origin) * scale;
                    points.push(Point {
                        position,
                        quadric: Quadric::ZERO,
                        shading_error: 0.0,
                        first: NONE,
                        is_fixed: false,
                    });
                    (index as u32, points.len() as u32 - 1)
                }
            };
            let [[a, b], [c, d]] =
                [0, 1].map(|set| geometry.uvs[set].get(index).copied().unwrap_or_default());
            let uvs = UVec4::from([a, b, c, d].map(|number| (number + 0.0).to_bits()));
            vertices.push(Vertex { shades: shades(index), uvs, twin, point });
        }
        let mut surface = Self { points, vertices, triangles: Vec::new(), triangle_count: 0 };
        surface.join(geometry.lods[0].indices.as_chunks().0);
        surface
    }

    /// Adds the triangles, and decides what each point may do.
    fn join(&mut self, triangles: &[[u32; 3]]) {
        /// What a point's triangles add up to.
        #[derive(Clone, Copy, Default)]
        struct Sums {
            normal: Vec3A,
            /// Zero if each edge that leaves the point also comes back to it.
            balance: u64,
            has_seam: bool,
        }
        let mut sums = vec![Sums::default(); self.points.len()];
        let scatter = |point: u32| (u64::from(point) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).swap_bytes();
        self.triangles.reserve(triangles.len());
        for vertices in triangles {
            let points = vertices.map(|vertex| self.vertices[vertex as usize].point);
            if points[0] == points[1] || points[1] == points[2] || points[2] == points[0] {
                continue;
            }
            let [a, b, c] = points.map(|point| self.points[point as usize].position);
            let cross = (b - a).cross(c - a);
            let area = cross.length().max(f32::MIN_POSITIVE);
            let (normal, weight, scattered) = (cross / area, area.sqrt(), points.map(scatter));
            let number = self.triangles.len() as u32 * 4;
            let mut corners = [Corner { point: NONE, vertex: NONE, next: NONE }; 3];
            for (place, corner) in corners.iter_mut().enumerate() {
                let (point, sums) =
                    (&mut self.points[points[place] as usize], &mut sums[points[place] as usize]);
                point.quadric.add_plane(normal, weight);
                sums.normal += normal * weight;
                sums.balance ^= scattered[(place + 1) % 3] ^ scattered[(place + 2) % 3];
                let next = std::mem::replace(&mut point.first, number + place as u32);
                *corner = Corner { point: points[place], vertex: vertices[place], next };
            }
            self.triangles.push(corners);
        }
        self.triangle_count = self.triangles.len();
        for vertex in &self.vertices {
            sums[vertex.point as usize].has_seam |= vertex.uvs != self.vertices[vertex.twin as usize].uvs;
        }
        let mut fan = Vec::new();
        for (index, sums) in sums.into_iter().enumerate() {
            let point = &mut self.points[index];
            // Borders stay, so that no gap opens to the next primitive.
            point.is_fixed = sums.balance != 0 || point.first == NONE;
            let is_folded = sums.normal.length_squared() < (point.quadric.weight / 4.0).powi(2);
            if !point.is_fixed && (sums.has_seam || is_folded) {
                self.fan(index as u32, &mut fan);
                self.keep_outlines(index, &fan);
            }
        }
    }

    /// The planes of its triangles do not hold a point on a texture seam, or on the rim of a two-sided sheet.
    fn keep_outlines(&mut self, point: usize, fan: &[Blade]) {
        let point = &mut self.points[point];
        let uvs = |blade: &Blade| self.vertices[blade.vertices[0] as usize].uvs;
        let mut others = fan.iter().map(uvs).filter(|it| *it != uvs(&fan[0]));
        // Where three seams meet, there is none to move along.
        point.is_fixed =
            fan.len() > MAX_SEARCHED || others.next().is_some_and(|second| others.any(|it| it != second));
        for blade in fan.iter().filter(|_| !point.is_fixed) {
            let normal = blade.edges[0].cross(blade.edges[1]);
            let goes_on = |other: &Blade| {
                other.ends[1] == blade.ends[0]
                    && uvs(other) == uvs(blade)
                    && normal.dot(other.edges[0].cross(other.edges[1])) >= 0.0
            };
            if !fan.iter().any(goes_on) {
                point
                    .quadric
                    .add_plane(blade.edges[0].cross(normal).normalize_or_zero(), blade.edges[0].length());
            }
        }
    }

    /// Lists the triangles of `point`, and forgets those that are gone.
    #[inline(always)]
    pub fn fan(&mut self, point: u32, fan: &mut Vec<Blade>) {
        fan.clear();
        let Point { position, first: mut corner, .. } = self.points[point as usize];
        let mut last = NONE;
        while corner != NONE {
            let (triangle, place) = (&mut self.triangles[corner as usize / 4], corner as usize % 4);
            let own = triangle[place];
            if own.point != NONE {
                let [a, b] = [triangle[(place + 1) % 3], triangle[(place + 2) % 3]];
                let edges = [a, b].map(|end| self.points[end.point as usize].position - position);
                fan.push(Blade {
                    edges,
                    ends: [a.point, b.point],
                    vertices: [own.vertex, a.vertex, b.vertex],
                    corner,
                });
                triangle[place].next = std::mem::replace(&mut last, corner);
            }
            corner = own.next;
        }
        self.points[point as usize].first = last;
    }

    /// Moves `point`, whose triangles are `fan`, to `target`. Those that remain take `vertices`, in order.
    pub fn collapse(&mut self, point: u32, target: u32, fan: &[Blade], vertices: &[u32]) {
        let [point, into] =
            self.points.get_disjoint_mut([point as usize, target as usize]).expect("an edge has two ends");
        into.quadric.absorb(&point.quadric, into.position - point.position);
        let mut vertices = vertices.iter();
        for blade in fan {
            let triangle = &mut self.triangles[blade.corner as usize / 4];
            if blade.ends[0] == target || blade.ends[1] == target {
                triangle.iter_mut().for_each(|corner| corner.point = NONE);
                self.triangle_count -= 1;
            } else if let Some(&vertex) = vertices.next() {
                let next = std::mem::replace(&mut into.first, blade.corner);
                triangle[blade.corner as usize % 4] = Corner { point: target, vertex, next };
            }
        }
    }

    /// The points of each triangle that is left.
    pub fn triangles(&self) -> impl Iterator<Item = [u32; 3]> {
        self.triangles.iter().map(|corners| corners.map(|it| it.point)).filter(|points| points[0] != NONE)
    }

    pub fn indices(&self) -> Vec<u32> {
        let left = self.triangles.iter().filter(|corners| corners[0].point != NONE);
        Vec::from_iter(left.map(|corners| corners.map(|it| it.vertex))).into_flattened()
    }
}

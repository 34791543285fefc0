//! Edge collapses, the cheapest first. A point moves onto a neighbour, so no vertex is ever made.
//!
//! A collapse costs how far the surface moves, plus how much its shading changes over how large an area.
//! Points wait in queues by the power of two of their cost, which is worked out only when they come up.

use glam::Vec3A;
use smallvec::SmallVec;

use super::surface::{Blade, MAX_SEARCHED, Surface};

/// The queues hold costs from 2^-40 up to 2^-4: a quarter of the geometry's size, squared.
const LEAST_EXPONENT: i32 = -40;
const QUEUES: usize = 37;
/// How many queues later a point that cannot move is tried again.
const RETRY_QUEUES: usize = 5;
/// How many of a point's edges are tried in full.
const MAX_TRIES: usize = 3;
/// Makes the shortest edge the cheapest on a flat surface.
const LENGTH_COST: f32 = 1e-10;

pub(super) struct Simplifier<const SHADES: usize> {
    pub surface: Surface<SHADES>,
    queues: [Vec<u32>; QUEUES],
    /// The queue that is being worked through, and the place in it.
    next: (usize, usize),
    /// The points that another has moved onto since they were queued.
    has_grown: Vec<bool>,
    fan: Vec<Blade>,
    /// The vertices that the triangles would take, in the best collapse so far and in the one being tried.
    choices: [Vec<u32>; 2],
}

#[derive(Clone, Copy)]
struct Collapse {
    target: u32,
    cost: f32,
    shading_error: f32,
}

fn queue_of(cost: f32) -> usize {
    ((cost.to_bits() >> 23) as i32 - 127 - LEAST_EXPONENT).max(0) as usize
}

impl<const SHADES: usize> Simplifier<SHADES> {
    pub fn new(surface: Surface<SHADES>) -> Self {
        let mut least = vec![f32::INFINITY; surface.points.len()];
        for [a, b, c] in surface.triangles() {
            for (from, to) in [(a, b), (b, c), (c, a)] {
                let (point, least) = (&surface.points[from as usize], &mut least[from as usize]);
                let error = point.quadric.error(surface.points[to as usize].position - point.position);
                *least = if error < *least { error } else { *least };
            }
        }
        let has_grown = vec![false; least.len()];
        let queues = std::array::from_fn(|_| Vec::new());
        let mut simplifier =
            Self { surface, queues, next: (0, 0), has_grown, fan: Vec::new(), choices: <_>::default() };
        for (point, cost) in least.into_iter().enumerate() {
            if !simplifier.surface.points[point].is_fixed {
                simplifier.enqueue(point as u32, queue_of(cost));
            }
        }
        simplifier
    }

    fn enqueue(&mut self, point: u32, queue: usize) {
        if let Some(queue) = self.queues.get_mut(queue) {
            queue.push(point);
        }
    }

    /// Collapses edges until at most `triangles` are left, or all others cost too much. Gives how far the
    /// worst of them strayed, as a part of the geometry's size.
    pub fn reduce_to(&mut self, triangles: usize) -> f32 {
        let mut worst = 0.0_f32;
        while self.surface.triangle_count > triangles && self.next.0 < QUEUES {
            let (queue, place) = self.next;
            let Some(&point) = self.queues[queue].get(place) else {
                self.next = (queue + 1, 0);
                continue;
            };
            self.next.1 += 1;
            // Its equals go first, so that the surface thins evenly.
            if std::mem::take(&mut self.has_grown[point as usize]) {
                self.enqueue(point, queue);
                continue;
            }
            self.surface.fan(point, &mut self.fan);
            match self.cheapest(point, queue + 1) {
                Err(later) => self.enqueue(point, later),
                Ok(Collapse { target, cost, shading_error }) => {
                    self.surface.collapse(point, target, &self.fan, &self.choices[0]);
                    self.surface.points[target as usize].shading_error += shading_error;
                    self.has_grown[target as usize] = true;
                    worst = worst.max(cost);
                }
            }
        }
        worst.sqrt()
    }

    /// The best collapse of `point` if it belongs in `queue` or before, and else the queue to wait in.
    fn cheapest(&mut self, point: u32, queue: usize) -> Result<Collapse, usize> {
        let point = &self.surface.points[point as usize];
        let moved = |blade: &Blade| {
            point.quadric.error(blade.edges[0]) + LENGTH_COST * blade.edges[0].length_squared()
        };
        // The bits of a positive float sort as it does.
        let mut cheapest = [u64::MAX; MAX_TRIES];
        for (index, blade) in self.fan.iter().enumerate() {
            let mut entry = u64::from(moved(blade).to_bits()) << 32 | index as u64;
            for kept in &mut cheapest {
                (*kept, entry) = (entry.min(*kept), entry.max(*kept));
            }
        }
        let mut best: Option<Collapse> = None;
        for (rank, entry) in cheapest.into_iter().take_while(|entry| *entry != u64::MAX).enumerate() {
            let least = f32::from_bits((entry >> 32) as u32) + point.shading_error;
            if rank == 0 && queue_of(least) > queue {
                return Err(queue_of(least));
            } else if best.is_some_and(|best| best.cost < 2.0 * least || queue_of(best.cost) < queue) {
                break;
            }
            let blade = &self.fan[entry as u32 as usize];
            let Some(shading) = self.surface.try_collapse(&self.fan, blade, &mut self.choices[1]) else {
                continue;
            };
            if best.is_none_or(|best| least + shading < best.cost) {
                let shading_error = point.shading_error + shading;
                best = Some(Collapse { target: blade.ends[0], cost: least + shading, shading_error });
                self.choices.swap(0, 1);
            }
        }
        match best {
            None if self.fan.is_empty() => Err(QUEUES),
            None => Err(queue + RETRY_QUEUES),
            Some(best) if queue_of(best.cost) > queue => Err(queue_of(best.cost)),
            Some(best) => Ok(best),
        }
    }
}

impl<const SHADES: usize> Surface<SHADES> {
    /// What moving along the first edge of `along` costs in shading, unless it would turn a triangle over or
    /// tear a texture. `choices` gets the vertex for each triangle that would remain.
    fn try_collapse(&self, fan: &[Blade], along: &Blade, choices: &mut Vec<u32>) -> Option<f32> {
        let (target, offset) = (along.ends[0], along.edges[0]);
        let vertex = |index: u32| &self.vertices[index as usize];
        // The triangles that go say which coordinates at the target continue which at the point.
        let mut bridges = SmallVec::<[_; 2]>::new();
        for blade in fan {
            if let Some(end) = blade.ends.iter().position(|end| *end == target) {
                let (from, to) = (vertex(blade.vertices[0]).uvs, blade.vertices[end + 1]);
                match bridges.iter().find(|(known, _)| *known == from) {
                    Some((_, known)) if vertex(*known).uvs != vertex(to).uvs => return None,
                    Some(_) => {}
                    None => bridges.push((from, to)),
                }
            }
        }
        choices.clear();
        let mut cost = 0.0;
        for blade in fan.iter().filter(|blade| blade.ends[0] != target && blade.ends[1] != target) {
            let [own, first, second] = blade.vertices.map(vertex);
            let &(_, bridged) = bridges.iter().find(|(from, _)| *from == own.uvs)?;
            let [a, b] = blade.edges;
            let (normal, toward_first, toward_second) = (a.cross(b), offset.cross(b), a.cross(offset));
            let (turned, square) = (normal - toward_first - toward_second, normal.length_squared());
            let agreement = normal.dot(turned);
            if square > 0.0 && agreement * agreement.abs() <= square * turned.length_squared() / 16.0 {
                return None;
            }
            // The shades that the triangle would have at the target if it went on that far.
            let inverse = (square + f32::MIN_POSITIVE).recip();
            let parts = [toward_first, toward_second].map(|it| (it.dot(normal) * inverse).clamp(-2.0, 2.0));
            let expected = std::array::from_fn(|index| {
                let [own, first, second] = [own, first, second].map(|vertex| vertex.shades[index]);
                own + (first - own) * parts[0] + (second - own) * parts[1]
            });
            let (choice, error) = self.closest_twin(bridged, &expected);
            choices.push(choice);
            cost += error * square.sqrt() / 2.0;
        }
        Some(cost)
    }

    /// Of the vertices with the position and coordinates of `first`, the one whose shades are closest.
    #[inline]
    fn closest_twin(&self, first: u32, shades: &[Vec3A; SHADES]) -> (u32, f32) {
        let (uvs, mut index, mut best) = (self.vertices[first as usize].uvs, first, (first, f32::INFINITY));
        for _ in 0..MAX_SEARCHED {
            let vertex = &self.vertices[index as usize];
            let error =
                vertex.shades.iter().zip(shades).map(|(own, other)| own.distance_squared(*other)).sum();
            if (error < best.1) & (vertex.uvs == uvs) {
                best = (index, error);
            }
            index = vertex.twin;
            if index == first {
                break;
            }
        }
        best
    }
}

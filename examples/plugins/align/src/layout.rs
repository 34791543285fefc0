//! How far each node must move along the axis.

use serde::Deserialize;

/// Where a node and its bounds lie along the axis.
#[derive(Clone, Copy)]
pub struct Span {
    pub origin: f64,
    pub min: f64,
    pub max: f64,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edge {
    Origin,
    Min,
    Center,
    Max,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    First,
    Last,
    Min,
    Center,
    Max,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spacing {
    Origin,
    Center,
    Gap,
}

impl Span {
    fn at(&self, edge: Edge) -> f64 {
        match edge {
            Edge::Origin => self.origin,
            Edge::Min => self.min,
            Edge::Center => self.min.midpoint(self.max),
            Edge::Max => self.max,
        }
    }
}

pub fn align(spans: &[Span], edge: Edge, to: Line) -> Vec<f64> {
    let places: Vec<_> = spans.iter().map(|span| span.at(edge)).collect();
    let lowest = places.iter().copied().fold(f64::INFINITY, f64::min);
    let highest = places.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    let line = match to {
        Line::First => places[0],
        Line::Last => places[places.len() - 1],
        Line::Min => lowest,
        Line::Center => lowest.midpoint(highest),
        Line::Max => highest,
    };
    places.iter().map(|place| line - place).collect()
}

/// The nodes keep their order, and the outer two stay where they are.
pub fn distribute(spans: &[Span], by: Spacing) -> Vec<f64> {
    // Even steps are even gaps between things of no size.
    let extent = |span: &Span| match by {
        Spacing::Origin => (span.origin, 0.0),
        Spacing::Center => (span.at(Edge::Center), 0.0),
        Spacing::Gap => (span.min, span.max - span.min),
    };
    let mut row: Vec<(usize, (f64, f64))> = spans.iter().map(extent).enumerate().collect();
    let middle = |(_, (start, size)): &(usize, (f64, f64))| start + size / 2.0;
    row.sort_by(|a, b| middle(a).total_cmp(&middle(b)));
    let ((mut next, _), (last, last_size)) = (row[0].1, row[row.len() - 1].1);
    let filled: f64 = row.iter().map(|(_, (_, size))| size).sum();
    let gap = (last + last_size - next - filled) / (row.len() - 1) as f64;

    let mut shifts = vec![0.0; spans.len()];
    for (index, (start, size)) in row {
        shifts[index] = next - start;
        next += size + gap;
    }
    shifts
}

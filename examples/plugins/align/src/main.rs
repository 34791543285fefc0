//! A plugin that aligns and distributes nodes. It needs nothing but JSON and HTTP: see `docs/plugins.md`.

mod layout;
mod scene;
mod server;

use anyhow::{Context, Result, bail, ensure};
use glam::DVec3;
use serde::Deserialize;
use serde_json::json;

use layout::{Edge, Line, Spacing, Span};
use scene::Scene;
use server::Server;

/// What the server writes to standard input. It has checked the parameters against `plugin.json`.
#[derive(Deserialize)]
struct Invocation {
    level: String,
    selection: Vec<String>,
    #[serde(flatten)]
    action: Action,
}

#[derive(Deserialize)]
#[serde(tag = "action", content = "parameters", rename_all = "snake_case")]
enum Action {
    Align { axis: Axis, edge: Edge, to: Line },
    Distribute { axis: Axis, by: Spacing },
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Axis {
    X,
    Y,
    Z,
}

fn main() -> Result<()> {
    let Invocation { level, selection, action } = serde_json::from_reader(std::io::stdin().lock())?;
    let (verb, axis, needs_bounds) = match action {
        Action::Align { axis, edge, .. } => ("Align", axis as usize, edge != Edge::Origin),
        Action::Distribute { axis, by } => ("Distribute", axis as usize, by != Spacing::Origin),
    };
    let server = Server::new(&level)?;
    let mut scene = Scene::fetch(&server, &selection, needs_bounds)?;
    let nodes = scene.outermost(&selection)?;
    ensure!(nodes.len() > 1, "the other nodes are inside {:?}, and move with it", scene.name(nodes[0]));

    let span = |id: &&str| scene.span(&server, id, axis, needs_bounds);
    let spans: Vec<Span> = nodes.iter().map(span).collect::<Result<_>>()?;
    let shifts = match action {
        Action::Align { edge, to, .. } => layout::align(&spans, edge, to),
        Action::Distribute { by, .. } => layout::distribute(&spans, by),
    };

    let mut commands = Vec::new();
    for (id, shift) in nodes.iter().zip(shifts).filter(|(_, shift)| shift.abs() > 1e-6) {
        let translation = scene.translation_after(id, DVec3::AXES[axis] * shift);
        if !translation.is_finite() {
            bail!("{:?} cannot move, because a node above it has a scale of zero", scene.name(id));
        }
        commands.push(json!({ "op": "update", "id": id, "set": { "translation": translation.to_array() } }));
    }
    let label = format!("{verb} {} nodes along {}", nodes.len(), ["x", "y", "z"][axis]);
    let edit = json!({ "label": label, "commands": commands });
    server.post("edits", &edit).map(drop).context("the edit was refused")
}

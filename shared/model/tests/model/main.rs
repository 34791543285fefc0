//! The model, through its public API.

mod commands;
mod forms;
mod links;
mod replace;
mod reuse;
mod rules;
mod tree;
mod undo;
mod world;

use setdress_model::{Command, Context, Edit, Id, Kind, Level, Ruling, Value, field, rule};

fn id(name: &str) -> Id {
    Id::LEVEL.derive(name)
}

fn json(text: &str) -> Value {
    text.parse().unwrap()
}

fn add(kind: Kind, name: &str) -> Command {
    Command::add(kind).id(id(name)).set(field::NAME, name)
}

fn node(name: &str, parent: Option<&str>) -> Command {
    add(Kind::Node, name).set(field::PARENT, parent.map(id))
}

fn update(name: &str) -> Command {
    Command::update(id(name))
}

/// Rules on an edit that is well formed.
#[track_caller]
fn ruled(level: &mut Level, commands: impl IntoIterator<Item = Command>) -> Ruling {
    let writes = Edit::new("", commands).plan(level).unwrap().writes;
    rule(level, writes, &Context::open())
}

/// Makes an edit that must land whole, and gives what it made.
#[track_caller]
fn make(level: &mut Level, commands: impl IntoIterator<Item = Command>) -> Vec<Id> {
    let plan = Edit::new("", commands).plan(level).unwrap();
    assert_eq!(rule(level, plan.writes, &Context::open()).held, []);
    plan.created
}

fn level_of(commands: impl IntoIterator<Item = Command>) -> Level {
    let mut level = Level::default();
    make(&mut level, commands);
    level
}

/// Why an edit is refused. The level must be left as it was.
#[track_caller]
fn refusal(level: &mut Level, commands: impl IntoIterator<Item = Command>) -> String {
    let before = level.clone();
    let error = Edit::new("", commands).plan(level).unwrap_err();
    assert_eq!(*level, before);
    error.to_string()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in {text:?}");
}

fn names(level: &Level, ids: Vec<Id>) -> Vec<&str> {
    ids.into_iter().map(|id| level.name(id)).collect()
}

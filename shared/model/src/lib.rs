//! What a Setdress level is, and how it may change.
//!
//! A [`Level`] is a set of [`Object`]s whose [`Field`]s the [`schema`] declares. Nodes form a tree through their
//! `parent`, and refer to assets such as meshes by id. Deleting only marks an object, so it can come back whole.
//!
//! Every change takes one way. An [`Edit`] is planned into [`Write`]s, each of which says what its author saw in
//! the field. [`rule`] accepts each write or holds it as a conflict, and what it accepts is a list of [`Delta`]s.
//! The [`merge`] stands in front of the ruling, and looks after what spans several fields.
//! Nothing here does I/O, so the server, the Rust client and the simulation all run the same code.
//!
//! ```
//! use setdress_model::{Command, Context, Edit, Id, Kind, Level, field, rule};
//!
//! let mut level = Level::default();
//! let id = Id::random();
//! let edit = Edit::new("Add a crate", [Command::add(Kind::Node).id(id).set(field::NAME, "Crate")]);
//! let plan = edit.plan(&mut level)?;
//! let ruling = rule(&mut level, plan.writes, &Context::open());
//! assert!(ruling.held.is_empty());
//! assert_eq!(level.name(id), "Crate");
//! # Ok::<(), setdress_model::EditError>(())
//! ```

mod delta;
mod edit;
pub mod folder;
mod id;
mod label;
mod level;
mod locks;
pub mod merge;
mod object;
pub mod order;
mod path;
mod ruling;
pub mod schema;
mod shared_map;
mod text;
mod transform;
pub mod undo;
mod value;

pub use delta::Delta;
pub use edit::{Command, Edit, EditError, Op, Plan, point_key};
pub use id::{BlobHash, Id, ParseError};
pub use label::describe;
pub use level::{
    Address, FILING, GRAPH_PLACE, Home, Instance, JSON_FORMAT, Level, LevelError, LevelJson, Library, Link,
    MAX_PARTS, OVERRIDE_IDENTITY, PROVENANCE, PartIndex, Resolved,
};
pub use locks::{Lock, Locks};
pub use object::Object;
pub use path::Field;
pub use ruling::{Context, Held, Reason, Ruling, Seen, Write, rule, validate};
pub use schema::{Kind, fields as field};
pub use shared_map::SharedMap;
pub use text::{JsonError, from_json, one_line, shown_path};
pub use transform::Transform;
pub use value::{MAX_DEPTH, Value};

/// An account's name, which is its identity in history, locks and conflicts.
pub type Author = std::sync::Arc<str>;

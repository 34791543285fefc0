//! Reads users' files into the packed form that a server imports.
//!
//! Nothing tells what a file will cost until it is decoded, so no server does that in its own process. The command line
//! runs this on the user's machine, and a server runs it in a child, under a limit. Both give the same upload.

mod any_case;
mod file;
mod set;
mod upload;

pub use any_case::AnyCase;
pub use file::{LevelFile, blob_folder, is_json, is_level_file, is_shader, parse, read_regular};
pub use set::{ImportPath, check_count, is_hidden, read, with_slashes};
pub use upload::UploadFiles;

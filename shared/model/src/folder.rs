//! The folders that assets are sorted into.
//!
//! A folder is no object. It is the path in its assets' `folder` field, and exists while one of them has it. So two
//! people who make the same folder at once have made one, and no edit can leave an asset in a deleted folder.

use crate::{Command, Id, Level, field};

/// The longest path, in bytes.
const MAX_PATH: usize = 1024;

/// The path with one `/` between its names, and no space around them.
pub fn canonical(path: &str) -> Result<String, String> {
    if path.len() > MAX_PATH {
        return Err(format!("the folder's path is longer than the limit of {MAX_PATH} bytes"));
    }
    let names = path.split(['/', '\\']).map(str::trim).filter(|name| !name.is_empty());
    Ok(names.collect::<Vec<_>>().join("/"))
}

/// What follows `folder` in `path`, if that is the folder or lies below it. Both are canonical.
pub fn below<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder)?;
    if rest.is_empty() || folder.is_empty() { Some(rest) } else { rest.strip_prefix('/') }
}

impl Level {
    pub fn folder(&self, asset: Id) -> &str {
        self.object(asset).and_then(|it| it.text(&field::FOLDER)).unwrap_or_default()
    }

    /// The command that moves an asset to a folder, unless someone has moved it meanwhile.
    pub fn move_to_folder(&self, asset: Id, folder: &str) -> Command {
        let folder = Some(folder).filter(|it| canonical(it) != Ok(String::new()));
        Command::update(asset).set(field::FOLDER, folder).expect(field::FOLDER, self.folder(asset))
    }
}

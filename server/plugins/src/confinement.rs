//! Keeping a plugin's program out of the server's files, so that its token is its only way in.

use std::{
    error::Error,
    path::{Path, PathBuf},
};

/// From now on this thread, and all that it starts, can write only in `home`, cannot read what is
/// `hidden` but for the current folder, and cannot signal or trace other processes.
///
/// A kernel without Landlock enforces none of this, and an older one part of it.
#[cfg(target_os = "linux")]
pub fn confine(hidden: &[PathBuf], home: &Path) -> Result<(), Box<dyn Error>> {
    use landlock::{
        ABI, Access, AccessFs, Ruleset, RulesetAttr, RulesetCreatedAttr, Scope, path_beneath_rules,
    };

    let (all, read) = (AccessFs::from_all(ABI::V6), AccessFs::from_read(ABI::V6));
    let hidden: Vec<_> = hidden.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let writable = [home, Path::new("/dev/null"), Path::new("/dev/shm")];
    let writable = writable.into_iter().filter(|path| !hidden.iter().any(|it| it.starts_with(path)));
    (Ruleset::default().handle_access(all)?.scope(Scope::Signal)?.create()?)
        .add_rules(path_beneath_rules(["/"], AccessFs::ReadDir))?
        .add_rules(path_beneath_rules(all_but(Path::new("/"), &hidden), read))?
        .add_rules(path_beneath_rules(["."], read))?
        .add_rules(path_beneath_rules(writable, all))?
        .restrict_self()?;
    Ok(())
}

#[cfg(not(target_os = "linux"))]
pub fn confine(_: &[PathBuf], _: &Path) -> Result<(), Box<dyn Error>> {
    Ok(())
}

/// Landlock can only allow, so hiding a path is allowing all that is beside the way to it.
#[cfg(target_os = "linux")]
fn all_but(path: &Path, hidden: &[PathBuf]) -> Vec<PathBuf> {
    if hidden.iter().any(|it| it == path) {
        Vec::new()
    } else if hidden.iter().any(|it| it.starts_with(path)) {
        // What cannot be listed stays hidden. A link's target is allowed, or not, in its own place.
        let entries = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        entries.filter(|path| !path.is_symlink()).flat_map(|path| all_but(&path, hidden)).collect()
    } else {
        vec![path.to_owned()]
    }
}

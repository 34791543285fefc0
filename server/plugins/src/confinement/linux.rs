//! Landlock.

mod seccomp;

use std::{
    error::Error,
    path::{Path, PathBuf},
};

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope, path_beneath_rules,
};

use super::Confinement;

/// From now on this thread, and all that it starts, can write only in `home`, and cannot signal or trace other
/// processes. An older kernel enforces only part of that: see [`confinement_gaps`].
pub fn confine(confinement: &Confinement, home: &Path) -> Result<(), Box<dyn Error>> {
    restrict_paths_and_ports(confinement, home)?;
    seccomp::filter_calls(confinement.port.is_none())
}

/// What this machine cannot keep a plugin from, in words.
pub fn confinement_gaps() -> Option<&'static str> {
    let required = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    if required().handle_access(AccessFs::from_all(ABI::V1)).is_err() {
        Some(
            "Landlock is off, so plugins can reach all the files that the server's user can, and make any TCP connection",
        )
    } else if required().handle_access(AccessNet::ConnectTcp).is_err() {
        Some("before Linux 6.7, plugins can make any TCP connection, and signal the server's processes")
    } else if required().scope(Scope::Signal).is_err() {
        Some("before Linux 6.12, plugins can signal the server's processes")
    } else {
        None
    }
}

fn restrict_paths_and_ports(confinement: &Confinement, home: &Path) -> Result<(), Box<dyn Error>> {
    let (all, read) = (AccessFs::from_all(ABI::V6), AccessFs::from_read(ABI::V6));
    let hidden: Vec<_> = confinement.hidden.iter().filter_map(|path| path.canonicalize().ok()).collect();
    let writable = [home, Path::new("/dev/null"), Path::new("/dev/shm")];
    let writable = writable.into_iter().filter(|path| !hidden.iter().any(|it| it.starts_with(path)));
    let mut handled = Ruleset::default().handle_access(all)?.scope(Scope::Signal)?;
    if confinement.port.is_some() {
        handled = handled.handle_access(AccessNet::from_all(ABI::V6))?;
    }
    let mut rules = (handled.create()?)
        .add_rules(path_beneath_rules(all_but(Path::new("/"), &hidden), read))?
        .add_rules(path_beneath_rules(["."], read))?
        .add_rules(path_beneath_rules(writable, all))?;
    if let Some(port) = confinement.port {
        rules = rules.add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
    }
    rules.restrict_self()?;
    Ok(())
}

/// Landlock can only allow, so hiding a path is allowing all that is beside the way to it.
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

//! Landlock and seccomp.

use std::{
    collections::BTreeMap,
    error::Error,
    path::{Path, PathBuf},
};

use landlock::{
    ABI, Access, AccessFs, AccessNet, CompatLevel, Compatible, NetPort, Ruleset, RulesetAttr,
    RulesetCreatedAttr, Scope, path_beneath_rules,
};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use super::Confinement;

/// `fchmodat2`, `setxattrat`, `removexattrat` and `file_setattr`, which have these numbers on every processor.
const RECENT_CALLS: [i64; 4] = [452, 463, 466, 469];
const SOCKET_TYPE_MASK: u64 = 0xf;

/// From now on this thread, and all that it starts, can write only in `home`, and cannot signal or trace other
/// processes. An older kernel enforces only part of that: see [`confinement_gaps`].
pub fn confine(confinement: &Confinement, home: &Path) -> Result<(), Box<dyn Error>> {
    restrict_paths_and_ports(confinement, home)?;
    refuse_calls(confinement.port.is_none())
}

/// What this machine cannot keep a plugin from, in words.
pub fn confinement_gaps() -> Option<&'static str> {
    let required = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    if required().handle_access(AccessFs::from_all(ABI::V1)).is_err() {
        Some("Landlock is off, so plugins can read and write all the files that the server's user can")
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

/// Refuses changing any file's mode, owner or attributes, truncating one that is not open for writing, and every
/// socket that is not TCP. With `has_network`, only local sockets are refused, which can lead to a database.
fn refuse_calls(has_network: bool) -> Result<(), Box<dyn Error>> {
    use SeccompCmpOp::{Eq, MaskedEq, Ne};
    let condition = |argument, test, value: i32| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, test, value as u64)
    };
    let when = |argument, test, value| SeccompRule::new(vec![condition(argument, test, value)?]);
    // Before Linux 6.2, Landlock lets this truncate a file that may only be read.
    let truncates = |flags| {
        let mask = MaskedEq((libc::O_ACCMODE | libc::O_TRUNC) as u64);
        [libc::O_RDONLY, libc::O_ACCMODE]
            .into_iter()
            .map(|mode| when(flags, mask.clone(), mode | libc::O_TRUNC))
            .collect::<Result<Vec<_>, _>>()
    };
    let mut sockets = vec![when(0, Eq, libc::AF_UNIX)?];
    if !has_network {
        sockets.push(SeccompRule::new(vec![
            condition(0, Ne, libc::AF_INET)?,
            condition(0, Ne, libc::AF_INET6)?,
        ])?);
        sockets.push(SeccompRule::new(vec![condition(2, Ne, 0)?, condition(2, Ne, libc::IPPROTO_TCP)?])?);
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW, libc::SOCK_SEQPACKET] {
            sockets.push(when(1, MaskedEq(SOCKET_TYPE_MASK), kind)?);
        }
    }
    let mut calls = BTreeMap::from([(libc::SYS_socket, sockets), (libc::SYS_openat, truncates(2)?)]);
    let mut always = vec![
        libc::SYS_fchmod,
        libc::SYS_fchmodat,
        libc::SYS_fchown,
        libc::SYS_fchownat,
        libc::SYS_setxattr,
        libc::SYS_lsetxattr,
        libc::SYS_fsetxattr,
        libc::SYS_removexattr,
        libc::SYS_lremovexattr,
        libc::SYS_fremovexattr,
        libc::SYS_truncate,
        // These do the same with arguments that a filter cannot read.
        libc::SYS_openat2,
        libc::SYS_io_uring_setup,
    ];
    always.extend(RECENT_CALLS);
    #[cfg(target_arch = "x86_64")]
    {
        always.extend([libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown]);
        calls.insert(libc::SYS_open, truncates(1)?);
    }
    calls.extend(always.into_iter().map(|call| (call, Vec::new())));
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    let filter =
        SeccompFilter::new(calls, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

//! The system calls that Landlock does not see.

use std::{collections::BTreeMap, error::Error};

use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen,
    SeccompCmpOp::{self, Eq, MaskedEq, Ne},
    SeccompCondition, SeccompFilter, SeccompRule,
};

/// A call matches if any of its rules does, or if it has none.
type Calls = BTreeMap<i64, Vec<SeccompRule>>;

/// `fchmodat2`, `setxattrat`, `removexattrat` and `file_setattr`, which have these numbers on every processor.
const RECENT_CALLS: [i64; 4] = [452, 463, 466, 469];
const SOCKET_TYPE_MASK: u64 = 0xf;

pub fn filter_calls(has_network: bool) -> Result<(), Box<dyn Error>> {
    // Copying a file sets its mode too, and would fail at a refusal even in the plugin's own folder.
    answer(attribute_calls(), 0)?;
    // Their arguments are out of a filter's sight. Programs do without them, as on an older kernel.
    answer(always([libc::SYS_openat2, libc::SYS_io_uring_setup]), libc::ENOSYS)?;
    answer(truncating_calls()?, libc::EPERM)?;
    // Setting another process's limits can end it.
    answer(Calls::from([(libc::SYS_prlimit64, vec![rule(&[(0, Ne, 0)])?])]), libc::EPERM)?;
    answer(socket_calls(has_network)?, libc::EPERM)
}

/// From now on these calls do nothing, and end with `errno`.
fn answer(mut calls: Calls, errno: i32) -> Result<(), Box<dyn Error>> {
    if cfg!(target_arch = "x86_64") {
        /// With this bit a number means the same call, for programs with 32-bit pointers.
        const X32: i64 = 1 << 30;
        calls.extend(calls.clone().into_iter().map(|(call, rules)| (call | X32, rules)));
    }
    let (action, processor) = (SeccompAction::Errno(errno as u32), std::env::consts::ARCH.try_into()?);
    let filter = SeccompFilter::new(calls, SeccompAction::Allow, action, processor)?;
    Ok(seccompiler::apply_filter(&BpfProgram::try_from(filter)?)?)
}

fn always(calls: impl IntoIterator<Item = i64>) -> Calls {
    calls.into_iter().map(|call| (call, Vec::new())).collect()
}

/// Holds if each of these arguments passes its test.
fn rule(tests: &[(u8, SeccompCmpOp, i32)]) -> Result<SeccompRule, BackendError> {
    let conditions = tests.iter().map(|(argument, test, value)| {
        SeccompCondition::new(*argument, SeccompCmpArgLen::Dword, test.clone(), *value as u64)
    });
    SeccompRule::new(conditions.collect::<Result<_, _>>()?)
}

/// Those that change a file's mode, owner or attributes.
fn attribute_calls() -> Calls {
    let mut calls = always([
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
    ]);
    calls.extend(always(RECENT_CALLS));
    #[cfg(target_arch = "x86_64")]
    calls.extend(always([libc::SYS_chmod, libc::SYS_chown, libc::SYS_lchown]));
    calls
}

/// Those that truncate a file which is not open for writing. Before Linux 6.2, Landlock lets them.
fn truncating_calls() -> Result<Calls, BackendError> {
    let opening = |flags| {
        let mask = MaskedEq((libc::O_ACCMODE | libc::O_TRUNC) as u64);
        let with_mode = |mode| rule(&[(flags, mask.clone(), mode | libc::O_TRUNC)]);
        Ok(vec![with_mode(libc::O_RDONLY)?, with_mode(libc::O_ACCMODE)?])
    };
    let mut calls = always([libc::SYS_truncate]);
    calls.insert(libc::SYS_openat, opening(2)?);
    #[cfg(target_arch = "x86_64")]
    calls.insert(libc::SYS_open, opening(1)?);
    Ok(calls)
}

/// Those that reach a local socket, which can lead to a database. Without the network, also all but an ordinary
/// outgoing TCP connection, since that is all that Landlock checks.
fn socket_calls(has_network: bool) -> Result<Calls, BackendError> {
    let of_type = |kind| rule(&[(1, MaskedEq(SOCKET_TYPE_MASK), kind)]);
    // One of such a pair can send to any address.
    let pairs = vec![of_type(libc::SOCK_DGRAM)?, of_type(libc::SOCK_RAW)?];
    let mut calls = Calls::from([(libc::SYS_socketpair, pairs)]);
    let mut sockets = vec![rule(&[(0, Eq, libc::AF_UNIX)])?];
    if !has_network {
        sockets.push(rule(&[(0, Ne, libc::AF_INET), (0, Ne, libc::AF_INET6)])?);
        sockets.push(rule(&[(2, Ne, 0), (2, Ne, libc::IPPROTO_TCP)])?);
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW, libc::SOCK_SEQPACKET] {
            sockets.push(of_type(kind)?);
        }
        // Listening takes a port with no `bind`, and Fast Open connects with no `connect`.
        calls.insert(libc::SYS_listen, Vec::new());
        for (call, flags) in [(libc::SYS_sendto, 3), (libc::SYS_sendmsg, 2), (libc::SYS_sendmmsg, 3)] {
            let fast_open = rule(&[(flags, MaskedEq(libc::MSG_FASTOPEN as u64), libc::MSG_FASTOPEN)])?;
            calls.insert(call, vec![fast_open]);
        }
    }
    calls.insert(libc::SYS_socket, sockets);
    Ok(calls)
}

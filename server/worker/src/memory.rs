//! Holding a worker to its memory.
//!
//! It watches what it really uses. A limit of the system's would count address space, of which graphics drivers
//! reserve far more than they use, and would end it with no word to whoever waits for its job.

use std::time::Duration;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

const CHECK_INTERVAL: Duration = Duration::from_millis(100);
/// This fraction of a machine is kept free, and a worker may always have as much.
const RESERVE_DIVISOR: u64 = 16;

#[derive(Clone, Copy, Debug)]
pub enum MemoryLimit {
    /// In bytes.
    Fixed(u64),
    /// What its parent process leaves of this many bytes. So a server always gets its budgets, and its worker has
    /// what it does not need of them.
    BesideParent(u64),
}

impl MemoryLimit {
    /// Waits until this process is past its limit, and gives what that then was.
    pub(crate) async fn passed(self) -> u64 {
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            let (used, parent) = own_usage();
            let limit = match self {
                Self::Fixed(bytes) => bytes,
                Self::BesideParent(total) => {
                    let (server, reserve) = (parent.map_or(0, |it| usage(it).0), total / RESERVE_DIVISOR);
                    total.saturating_sub(server + reserve).max(reserve)
                }
            };
            if used > limit {
                return limit;
            }
        }
    }
}

/// The bytes that this process has in memory, and its parent.
pub(crate) fn own_usage() -> (u64, Option<Pid>) {
    usage(Pid::from_u32(std::process::id()))
}

fn usage(pid: Pid) -> (u64, Option<Pid>) {
    let (mut system, memory) = (System::new(), ProcessRefreshKind::nothing().without_tasks().with_memory());
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, memory);
    system.process(pid).map_or((0, None), |process| (process.memory(), process.parent()))
}

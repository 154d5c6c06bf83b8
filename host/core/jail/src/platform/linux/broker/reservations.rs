//! Keeps address space that a command only reserves from counting against its rlimit on memory.
//!
//! Sanitizers and some allocators map up to terabytes as writable, and say by `MAP_NORESERVE` that they
//! will not use it. `RLIMIT_DATA` would refuse that. What they do use, the watchdog still counts.

use std::io;

use libc::{MAP_NORESERVE, PROT_WRITE};
use seccompiler::SeccompCmpOp::Ge;

use crate::platform::linux::notify::{Call, Reply};
use crate::platform::linux::seccomp::{Rule, has_flag};

const MIN_BYTES: i32 = 64 << 20;

pub(super) fn rule() -> Rule {
    (libc::SYS_mmap, vec![(1, Ge, MIN_BYTES), has_flag(2, PROT_WRITE), has_flag(3, MAP_NORESERVE)])
}

/// Raises the caller's limit by the size of its mapping. If that fails, the kernel refuses the mapping.
pub(super) fn answer(call: &Call) -> Reply {
    let _ = raise_limit(call);
    Reply::Proceed
}

fn raise_limit(call: &Call) -> io::Result<()> {
    let process = call.process()?.as_raw_pid();
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    #[allow(unsafe_code, reason = "rustix cannot read another process's limit without setting it")]
    // SAFETY: each pointer is null or to `limit`, which outlives the calls.
    unsafe {
        if libc::prlimit(process, libc::RLIMIT_DATA, std::ptr::null(), &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_cur.saturating_add(call.argument(1)).min(limit.rlim_max);
            libc::prlimit(process, libc::RLIMIT_DATA, &limit, std::ptr::null_mut());
        }
    }
    Ok(())
}

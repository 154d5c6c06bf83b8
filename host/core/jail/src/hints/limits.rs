//! Names the limit that a failed command may have reached. An rlimit or a container's engine only makes
//! a system call fail, and tells the harness nothing.

use super::Failure;
use crate::Kind;

const NO_MEMORY: [&str; 12] = [
    "out of memory",
    "cannot allocate",
    "could not allocate",
    "failed to allocate",
    "unable to allocate",
    "memory allocation",
    "memory exhausted",
    "insufficient memory",
    "allocation failed",
    "bad_alloc",
    "memoryerror",
    "ENOMEM",
];
const NO_FORK: [&str; 6] = [
    "fork: retry",
    "can't fork",
    "cannot fork",
    "resource temporarily unavailable",
    "can't start new thread",
    "unable to create native thread",
];
const NO_SPACE: [&str; 2] = ["no space left on device", "ENOSPC"];
/// The exit codes after SIGKILL, and after SIGBUS, which a write to full shared memory raises.
const KILLED: i32 = 128 + libc::SIGKILL;
const BUS_ERROR: i32 = 128 + libc::SIGBUS;

impl Failure<'_> {
    pub(super) fn limit_causes(&self) -> impl Iterator<Item = String> {
        let limits = self.spec.command_limits;
        let says = |phrases| self.lines_with(phrases).next().is_some();
        let is_container = self.plan.kind == Kind::Container;
        let is_unnoticed = !self.has_cgroup && self.exit_code != Some(0);

        let lacks_memory = says(&NO_MEMORY) || is_container && self.exit_code == Some(KILLED);
        let memory = (is_unnoticed && lacks_memory).then(|| {
            format!(
                "a command can use {} MiB of memory (max_command_memory_mib).",
                limits.memory_mib()
            )
        });
        let processes = (is_unnoticed && says(&NO_FORK)).then(|| {
            format!(
                "a command can have {}, and each thread counts as one (max_command_processes).",
                harness_base::pluralize(limits.processes, "process")
            )
        });
        let names_shared_memory = self.command.argv.iter().any(|word| word.contains("/dev/shm"))
            || self.printed.contains("shm");
        let is_full = says(&NO_SPACE) && names_shared_memory || self.exit_code == Some(BUS_ERROR);
        let shared_memory = (is_full && self.plan.kind.has_mounts()).then(|| {
            format!("/dev/shm holds {} MiB, a quarter of max_command_memory_mib. Use $TMPDIR for files.", limits.shared_memory_mib())
        });
        let causes = [memory, processes, shared_memory].into_iter().flatten();
        causes.map(|cause| format!("A limit may be the cause: {cause}"))
    }
}

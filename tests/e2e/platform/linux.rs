//! Linux's system calls, and filters that deny them.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::SocketAddr;
use std::process::Command;

use harness_test_support::Outcome;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule,
};

/// Returns the address of a Unix socket that has a name, and no file.
pub fn abstract_address(name: &str) -> SocketAddr {
    SocketAddr::from_abstract_name(name).unwrap()
}

/// Returns the numbers of system calls that every jail must refuse.
pub fn risky_calls() -> [libc::c_long; 2] {
    [libc::SYS_io_uring_setup, libc::SYS_keyctl]
}

/// Runs where the kernel denies namespaces, as default Docker does, and perhaps Landlock too.
pub fn without_namespaces(command: &mut Command, has_landlock: bool) -> Outcome {
    denying(libc::SYS_clone, command, has_landlock)
}

/// Runs where the kernel denies namespaces to `unshare` alone.
pub fn without_unshare(command: &mut Command) -> Outcome {
    denying(libc::SYS_unshare, command, true)
}

/// Runs where the system call `call` cannot make a mount namespace.
fn denying(call: libc::c_long, command: &mut Command, has_landlock: bool) -> Outcome {
    let new = libc::CLONE_NEWNS as u64;
    let test = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::MaskedEq(new), new);
    let mut denied = vec![(call, vec![SeccompRule::new(vec![test.unwrap()]).unwrap()])];
    denied.extend((!has_landlock).then_some((libc::SYS_landlock_create_ruleset, vec![])));
    let (refusal, machine) = (SeccompAction::Errno(libc::EPERM as u32), std::env::consts::ARCH);
    let filter = SeccompFilter::new(
        denied.into_iter().collect(),
        SeccompAction::Allow,
        refusal,
        machine.try_into().unwrap(),
    );
    // A filter binds only the thread that applies it, and what that starts.
    std::thread::scope(|scope| {
        let filtered = scope.spawn(|| {
            seccompiler::apply_filter(&BpfProgram::try_from(filter.unwrap()).unwrap()).unwrap();
            Outcome::of(command)
        });
        filtered.join().unwrap()
    })
}

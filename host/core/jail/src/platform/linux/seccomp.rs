//! The seccomp filter, which denies the system calls that could bypass namespaces or Landlock.

use std::collections::BTreeMap;
use std::io;

use harness_jail_plan::NetworkAccess;
use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, SOCK_SEQPACKET, SOCK_STREAM, c_int, c_long};
use seccompiler::SeccompCmpOp::{self, Eq, Ge, MaskedEq, Ne};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCondition, SeccompFilter, SeccompRule,
};

use crate::wire::SeccompConfig;

/// A system call, and the tests of its arguments that must all hold for the rule to match.
pub(crate) type Rule = (c_long, Vec<(u8, SeccompCmpOp, c_int)>);

/// A filter cannot inspect these calls' arguments. They fail with ENOSYS, so that programs fall
/// back to older calls.
const OPAQUE: [c_long; 4] = [
    libc::SYS_clone3,
    libc::SYS_io_uring_setup,
    libc::SYS_io_uring_enter,
    libc::SYS_io_uring_register,
];
const KEYRINGS: [c_long; 3] = [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key];
/// IPC calls, which would reach the user's other processes if there is no IPC namespace.
const IPC: [c_long; 13] = [
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
];
const SOCKET_TYPE_MASK: u64 = 0xF;
/// On x86-64, each call has a second number with this bit set.
pub(super) const X32: Option<c_long> =
    if cfg!(target_arch = "x86_64") { Some(0x4000_0000) } else { None };

pub(super) fn apply(filter: SeccompConfig, unix_sockets: bool) -> io::Result<()> {
    let always = |calls: &[c_long]| calls.iter().map(|call| (*call, vec![])).collect::<Vec<_>>();
    // In a user namespace of its own, a command could escape the jail's mounts.
    let new_user = || vec![has_flag(0, libc::CLONE_NEWUSER)];

    let mut denied = always(&KEYRINGS);
    denied.extend([
        (libc::SYS_unshare, new_user()),
        (libc::SYS_clone, new_user()),
        (libc::SYS_socket, [AF_UNIX, AF_INET, AF_INET6, AF_NETLINK].map(|it| (0, Ne, it)).into()),
        (libc::SYS_socket, vec![(0, Eq, AF_NETLINK), (2, Ne, libc::NETLINK_ROUTE)]),
    ]);
    if !unix_sockets {
        denied.push(socket(AF_UNIX));
        // One end of a datagram socket pair could send to any socket.
        let unconnected = (0..=SOCKET_TYPE_MASK as c_int)
            .filter(|kind| ![SOCK_STREAM, SOCK_SEQPACKET].contains(kind));
        denied.extend(
            unconnected
                .map(|kind| (libc::SYS_socketpair, vec![(1, MaskedEq(SOCKET_TYPE_MASK), kind)])),
        );
    }
    if !filter.has_namespaces {
        denied.extend(always(&IPC));
        denied.push((libc::SYS_prlimit64, vec![(0, Ne, 0)]));
        if filter.exit != NetworkAccess::Host {
            deny(port_rule_bypasses(), libc::EACCES)?;
        }
    }
    deny(denied, libc::EPERM)?;
    deny(always(&OPAQUE), libc::ENOSYS)
}

/// Denies every internet socket, for a command under Landlock that has no broker.
pub(crate) fn deny_internet() -> io::Result<()> {
    deny(vec![socket(AF_INET), socket(AF_INET6)], libc::ENETUNREACH)
}

pub(crate) fn has_flag(argument: u8, flag: c_int) -> (u8, SeccompCmpOp, c_int) {
    (argument, MaskedEq(flag as u64), flag)
}

fn socket(family: c_int) -> Rule {
    (libc::SYS_socket, vec![(0, Eq, family)])
}

/// Returns the calls that would bypass the broker or Landlock's port rule, which cover only the usual
/// calls on a TCP socket.
fn port_rule_bypasses() -> Vec<Rule> {
    let fast_open = |argument| vec![has_flag(argument, libc::MSG_FASTOPEN)];
    let mut denied = vec![
        (libc::SYS_sendto, fast_open(3)),
        (libc::SYS_sendmsg, fast_open(2)),
        (libc::SYS_sendmmsg, fast_open(3)),
    ];
    for family in [AF_INET, AF_INET6] {
        let others = (0..=SOCKET_TYPE_MASK as c_int).filter(|kind| *kind != SOCK_STREAM);
        denied.extend(others.map(|kind| {
            (libc::SYS_socket, vec![(0, Eq, family), (1, MaskedEq(SOCKET_TYPE_MASK), kind)])
        }));
        denied.push((
            libc::SYS_socket,
            vec![(0, Eq, family), (2, Ne, 0), (2, Ne, libc::IPPROTO_TCP)],
        ));
    }
    denied
}

fn deny(rules: Vec<Rule>, errno: c_int) -> io::Result<()> {
    let program = compile(rules, SeccompAction::Errno(errno as u32));
    program.and_then(|program| seccompiler::apply_filter(&program)).map_err(unusable)
}

/// Compiles a filter that sends the matching calls to a notifier.
pub(super) fn notifying_program(rules: Vec<Rule>) -> io::Result<BpfProgram> {
    // Seccompiler lacks this action, so another stands in for it.
    let mut program = compile(rules, SeccompAction::Trace(0)).map_err(unusable)?;
    let returns = program.iter_mut().filter(|step| u32::from(step.code) == libc::BPF_RET);
    for step in returns.filter(|step| step.k == libc::SECCOMP_RET_TRACE) {
        step.k = libc::SECCOMP_RET_USER_NOTIF;
    }
    Ok(program)
}

fn compile(rules: Vec<Rule>, on_match: SeccompAction) -> seccompiler::Result<BpfProgram> {
    let mut calls = BTreeMap::<i64, Vec<SeccompRule>>::new();
    for (call, tests) in rules {
        let test = |(argument, test, value): (u8, _, c_int)| {
            // Only sizes are compared by order, and only they have 64 bits.
            let width = if test == Ge { SeccompCmpArgLen::Qword } else { SeccompCmpArgLen::Dword };
            SeccompCondition::new(argument, width, test, value as u64)
        };
        let tests = tests.into_iter().map(test).collect::<Result<Vec<_>, _>>()?;
        let rule = (!tests.is_empty()).then(|| SeccompRule::new(tests)).transpose()?;
        for number in [call].into_iter().chain(X32.map(|bit| call | bit)) {
            calls.entry(number).or_default().extend(rule.clone());
        }
    }
    let machine = std::env::consts::ARCH.try_into()?;
    Ok(SeccompFilter::new(calls, SeccompAction::Allow, on_match, machine)?.try_into()?)
}

fn unusable(error: seccompiler::Error) -> io::Error {
    io::Error::other(format!("seccomp cannot be used: {error}"))
}

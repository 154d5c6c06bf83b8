//! On other systems, a test of Linux's jails compiles, and fails with the reason.

use std::os::unix::net::SocketAddr;
use std::process::Command;

use harness_test_support::Outcome;

const NEEDS_LINUX: &str = "this test needs Linux";

pub fn abstract_address(_name: &str) -> SocketAddr {
    panic!("{NEEDS_LINUX}")
}

pub fn risky_calls() -> [libc::c_long; 2] {
    panic!("{NEEDS_LINUX}")
}

pub fn without_namespaces(_: &mut Command, _has_landlock: bool) -> Outcome {
    panic!("{NEEDS_LINUX}")
}

pub fn without_unshare(_: &mut Command) -> Outcome {
    panic!("{NEEDS_LINUX}")
}

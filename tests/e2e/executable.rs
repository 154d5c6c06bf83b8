//! How the program is linked.

use std::process::Command;

use harness_test_support::Outcome;

use crate::fixtures::{BINARY, assert_has};

/// `.cargo/config.toml` changes how full RELRO is asked for, which must not weaken it.
#[test]
fn it_is_position_independent_and_has_full_relro() {
    let mut readelf = Command::new("readelf");
    let headers = Outcome::of(readelf.args(["--dynamic", "--segments", BINARY])).exits(0).stdout;
    for mark in ["PIE", "GNU_RELRO", "BIND_NOW"] {
        assert_has(&headers, mark);
    }
}

//! A package's private folder.

use crate::fixtures::{action, with_probe};

const DATA: &str = "[capabilities]\ndata = true\n";

#[test]
fn it_lasts_is_private_and_goes_with_its_package() {
    let scratch = with_probe(DATA);
    let try_to = |name, target, value| scratch.call("peek", action(name, target, value));
    try_to("wasi.write", "/data/note", "kept").ok();
    assert_eq!(try_to("wasi.read", "/data/note", "").ok(), "kept\n");
    try_to("wasi.read", "/data/../../../installed.toml", "").exits(1);

    // The same name, from another place.
    let (own, other) = (
        "../sources/probe-0.1.0",
        scratch.package("probe", "0.2.0", DATA, &scratch.bytes("../sources/probe-0.1.0/c.wasm")),
    );
    scratch.harness(&["install", &other, "--yes"]).ok();
    try_to("wasi.read", "/data/note", "").exits(1);
    scratch.harness(&["install", own, "--yes"]).ok();
    try_to("wasi.read", "/data/note", "").ok();

    scratch.harness(&["uninstall", "probe"]).ok();
    scratch.harness(&["install", own, "--yes"]).ok();
    try_to("wasi.read", "/data/note", "").exits(1);
    scratch.harness(&["grants", "revoke", "probe", "data"]).ok();
    try_to("wasi.write", "/data/note", "kept").exits(1);
}

#[test]
fn a_call_that_overfills_it_is_stopped_and_the_small_files_stay() {
    let scratch = with_probe(DATA);
    scratch.configure("max_data_mib = 1");
    let try_to = |name, target, value| scratch.call("probe", action(name, target, value));
    let used = || {
        let files = scratch.snapshot(&scratch.home.join("packages/data"));
        files.keys().map(|path| path.metadata().unwrap().len()).sum::<u64>()
    };
    try_to("wasi.write", "/data/count", "7").ok();
    for way in ["one-file", "many-files"] {
        try_to("wasi.fill", "/data", way).fails("1 MiB in its data folder (max_data_mib)");
        assert!(used() <= 1 << 20);
        assert_eq!(try_to("wasi.read", "/data/count", "").ok(), "7\n");
    }
}

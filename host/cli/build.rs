//! Passes the linker the options that make a start touch less memory.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=layout.ld");
    if variable("PROFILE") != "release" || variable("HOST") != variable("TARGET") {
        return;
    }
    let mut arguments = vec!["-Wl,-z,pack-relative-relocs".to_owned()];
    // Cargo does not name a custom profile here, and only `dist` optimises for size.
    if variable("OPT_LEVEL") == "s" {
        arguments.push(format!("-T{}/layout.ld", variable("CARGO_MANIFEST_DIR")));
    }
    for argument in &arguments {
        if works(argument) {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
}

/// Not every linker reads a script, and glibc reads packed relocations only from 2.36.
fn works(argument: &str) -> bool {
    let program = PathBuf::from(variable("OUT_DIR")).join("probe");
    let source = program.with_extension("rs");
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.arg(&source).arg("-o").arg(&program).arg(format!("-Clink-arg={argument}"));
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|it| it.status.success());
    fs::write(&source, "fn main() {}").is_ok()
        && succeeds(&mut rustc)
        && succeeds(&mut Command::new(&program))
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

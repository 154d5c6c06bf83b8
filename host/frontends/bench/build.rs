//! Reruns the build when `suites` changes, because `include_dir!` does not tell Cargo about files
//! that are added or removed.

fn main() {
    println!("cargo::rerun-if-changed=suites");
}

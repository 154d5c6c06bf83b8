//! Embeds the first-party registry: its index, and each package's archives.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../../registry");
    println!("cargo::rerun-if-changed=../../registry");

    let mut files = vec![root.join("index.toml")];
    for package in entries(&root)?.into_iter().filter(|path| path.is_dir()) {
        files.extend(entries(&package)?);
    }
    let mut code = String::new();
    for file in files {
        let name = file.strip_prefix(&root)?.to_string_lossy();
        writeln!(
            code,
            r#"({name:?}, include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../registry/", {name:?}))),"#
        )?;
    }
    Ok(fs::write(Path::new(&env::var("OUT_DIR")?).join("registry.rs"), format!("&[{code}]"))?)
}

fn entries(folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    paths.sort();
    Ok(paths)
}

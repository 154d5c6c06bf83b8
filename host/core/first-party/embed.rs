//! Code that the build scripts share, for embedding a folder of the repository in the program.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const NOT_SOURCE: [&str; 4] = ["tests", "target", "node_modules", "__pycache__"];

/// Writes `FOLDER.rs` to `OUT_DIR`. That file is a slice expression with the path and the content
/// of each file in `folder`.
pub fn embed(folder: &str) -> Result<()> {
    let path = format!("../../../{folder}");
    println!("cargo::rerun-if-changed={path}");
    let mut code = String::new();
    for file in files(Path::new(&path), "")? {
        let path = format!("/{path}/{file}");
        writeln!(
            code,
            r#"({file:?}, include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), {path:?}))),"#
        )?;
    }
    Ok(fs::write(
        Path::new(&env::var("OUT_DIR")?).join(format!("{folder}.rs")),
        format!("&[{code}]"),
    )?)
}

/// Returns the sorted paths of the files beneath `folder`, each prefixed with `prefix`. Dotfiles
/// are skipped unless they are templates, whose names end in `.in`.
fn files(folder: &Path, prefix: &str) -> Result<Vec<String>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if NOT_SOURCE.contains(&name.as_str()) || (name.starts_with('.') && !name.ends_with(".in"))
        {
            continue;
        } else if entry.file_type()?.is_dir() {
            found.extend(files(&entry.path(), &format!("{prefix}{name}/"))?);
        } else {
            found.push(format!("{prefix}{name}"));
        }
    }
    found.sort();
    Ok(found)
}

//! Embeds the first-party registry, and all that `harness new` writes.

use std::fmt::Write;
use std::path::Path;
use std::{env, fs};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const NOT_SOURCE: [&str; 4] = ["tests", "target", "node_modules", "__pycache__"];

fn main() -> Result<()> {
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../..");
    for folder in ["registry", "sdk", "wit"] {
        println!("cargo::rerun-if-changed=../../{folder}");
        let mut code = String::new();
        for file in files(&root.join(folder), "")? {
            let path = format!("/../../{folder}/{file}");
            writeln!(
                code,
                r#"({file:?}, include_bytes!(concat!(env!("CARGO_MANIFEST_DIR"), {path:?}))),"#
            )?;
        }
        fs::write(
            Path::new(&env::var("OUT_DIR")?).join(format!("{folder}.rs")),
            format!("&[{code}]"),
        )?;
    }
    Ok(())
}

/// The files beneath `folder`, sorted, each after `prefix`. A hidden one counts only as a template.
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

//! Creates a new package from a template. The package gets a copy of its language's SDK and of
//! `wit/`, so that it builds anywhere.
//!
//! Only the command and the library depend on this crate, so editing an SDK rebuilds nothing else.
//! Internal to `harness`: this API may change in any release.

use std::path::Path;

use harness_base::{Error, Result};
use harness_packaging::PackageName;

/// The path and the content of each file below a folder.
type Files = &'static [(&'static str, &'static [u8])];

static SDK: Files = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));
static WIT: Files = include!(concat!(env!("OUT_DIR"), "/wit.rs"));

/// A language that has a template.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Language {
    /// Built by cargo.
    Rust,
    /// Built by componentize-py.
    Python,
    /// Built by jco.
    JavaScript,
    /// Built by clang.
    C,
}

/// Creates a package with one tool, `greet`, in `folder`. The package is named after the folder.
/// Fails if that is not a valid package name, or if the folder is not empty.
pub fn create_package(folder: &Path, language: Language) -> Result<()> {
    let whole = std::path::absolute(folder)?;
    let name: PackageName = whole
        .file_name()
        .unwrap_or(folder.as_os_str())
        .to_string_lossy()
        .parse()
        .map_err(Error::usage)?;
    if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(Error::usage(format_args!("{} already exists", folder.display()))
            .with_hint("Choose another name."));
    }
    let language = match language {
        Language::Rust => "rust",
        Language::Python => "python",
        Language::JavaScript => "js",
        Language::C => "c",
    };
    let write = |path: &str, content: &[u8]| {
        let path = folder.join(path);
        fs_err::create_dir_all(path.parent().unwrap_or(folder))?;
        fs_err::write(path, content)
    };

    let template = format!("templates/{language}/");
    let sdk = format!("{language}/");
    for (path, content) in SDK {
        if let Some(path) = path.strip_prefix(&template) {
            let text = String::from_utf8_lossy(content).replace("{{name}}", name.as_str());
            write(path.strip_suffix(".in").unwrap_or(path), text.as_bytes())?;
        } else if path.starts_with(&sdk) {
            write(&format!("sdk/{path}"), content)?;
        }
    }
    Ok(WIT.iter().try_for_each(|(path, content)| write(&format!("wit/{path}"), content))?)
}

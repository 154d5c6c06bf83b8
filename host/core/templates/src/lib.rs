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
    /// Source that runs on the shared interpreter, with no build.
    Python,
    /// Built by jco.
    JavaScript,
    /// Built by clang.
    C,
    /// A WASI command, built by go.
    Go,
    /// Python with an interpreter of its own, built by componentize-py.
    CompiledPython,
}

impl Language {
    /// Returns which folders of `sdk/` are copied to which of the package. Of two files with one path,
    /// the later one wins.
    fn folders(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Rust => &[("templates/rust/", ""), ("rust/", "sdk/rust/")],
            Self::JavaScript => &[("templates/js/", ""), ("js/", "sdk/js/")],
            Self::C => &[("templates/c/", ""), ("c/", "sdk/c/")],
            Self::Go => &[("templates/go/", "")],
            // The interpreter has its own SDK. This copy is for editors and pytest.
            Self::Python => &[("templates/python/", ""), ("python/harness_sdk/", "harness_sdk/")],
            Self::CompiledPython => &[
                ("templates/python/", ""),
                ("templates/python-compiled/", ""),
                ("python/", "sdk/python/"),
            ],
        }
    }
}

/// Creates a package with one tool, `greet`, and one test case in `folder`. The package is named
/// after the folder. Fails if that is not a valid package name, or if the folder is not empty.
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
    let write = |path: &str, content: &[u8]| {
        let path = folder.join(path);
        fs_err::create_dir_all(path.parent().unwrap_or(folder))?;
        fs_err::write(path, content)
    };

    for (from, to) in [("templates/common/", "")].iter().chain(language.folders()) {
        for (path, content) in SDK {
            let Some(path) = path.strip_prefix(from) else { continue };
            let text = String::from_utf8_lossy(content).replace("{{name}}", name.as_str());
            // The suffix keeps this repository's own tools away from a template's file or folder.
            let path = path.strip_suffix(".in").unwrap_or(path).replace(".in/", "/");
            write(&format!("{to}{path}"), text.as_bytes())?;
        }
    }
    if !matches!(language, Language::Python | Language::Go) {
        WIT.iter().try_for_each(|(path, content)| write(&format!("wit/{path}"), content))?;
    }
    Ok(())
}

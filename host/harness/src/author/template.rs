//! A new package: a template, with a copy of its language's SDK and of `wit/`, so that it builds
//! anywhere.

use std::path::Path;

use harness_packaging::PackageName;

use super::Author;
use crate::packages::parse;
use crate::{Error, Result, embedded};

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

impl Author {
    /// Starts a package with one tool, `greet`, in `folder`, and names it after that. Fails if the
    /// folder holds anything.
    pub fn create(&self, folder: &Path, language: Language) -> Result<()> {
        let whole = std::path::absolute(folder)?;
        let name: PackageName =
            parse(&whole.file_name().unwrap_or(folder.as_os_str()).to_string_lossy())?;
        if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
            return Err(Error::usage(format_args!(
                "{} already exists\nChoose another name.",
                folder.display()
            )));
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

        let (template, sdk) = (format!("templates/{language}/"), format!("{language}/"));
        for (path, content) in embedded::SDK {
            if let Some(path) = path.strip_prefix(&template) {
                let text = String::from_utf8_lossy(content).replace("{{name}}", name.as_str());
                write(path.strip_suffix(".in").unwrap_or(path), text.as_bytes())?;
            } else if path.starts_with(&sdk) {
                write(&format!("sdk/{path}"), content)?;
            }
        }
        Ok(embedded::WIT
            .iter()
            .try_for_each(|(path, content)| write(&format!("wit/{path}"), content))?)
    }
}

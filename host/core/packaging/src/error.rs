//! The errors that several parts of this crate report in the same words.

use std::fmt::Display;

use harness_base::Error;

use crate::PackageName;

/// Reports what is wrong with a file, and how to fix it.
pub fn invalid_file(file: impl Display, cause: impl Display, hint: impl Display) -> Error {
    Error::failed(cause).context(file).with_hint(hint)
}

pub fn not_installed(name: &PackageName) -> Error {
    Error::failed(format_args!("`{name}` is not installed"))
        .with_hint("`harness list` shows what is.")
}

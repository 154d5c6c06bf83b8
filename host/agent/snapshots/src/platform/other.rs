//! Other systems make no reflinks, and always scan the whole project.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

pub(crate) fn reflink(_from: &File, _to: &File) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

#[derive(Debug)]
pub(crate) enum Watch {}

impl Watch {
    pub(crate) fn start() -> Option<Self> {
        None
    }

    pub(crate) fn add(&self, _real: &Path, _relative: &Path) {
        match *self {}
    }

    pub(crate) fn take_changed(&self) -> Option<BTreeSet<PathBuf>> {
        match *self {}
    }
}

//! The Python files in a project's `.harness/tools`, each of which needs the user's trust.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_base::Error;
use harness_fs::Digest;
use harness_packaging::python::Script;

use super::{Claim, ToolWrites};
use crate::HomePaths;

/// Where a project keeps its drop-in files.
pub const TOOLS_FOLDER: &str = ".harness/tools";

/// The tool files of one folder of a repository.
#[derive(Debug, Clone)]
pub struct ToolFiles {
    /// The folder that has `.harness`.
    pub(super) owner: PathBuf,
    pub scripts: Arc<[Script]>,
    /// Why each of the other files could not be read.
    pub unreadable: Vec<Error>,
}

impl ToolFiles {
    pub(super) fn read(owner: &Path) -> Self {
        let mut unreadable = Vec::new();
        let read = Script::read_all(&owner.join(TOOLS_FOLDER)).into_iter();
        let scripts =
            read.filter_map(|it| it.map_err(|error| unreadable.push(error)).ok()).collect();
        Self { owner: owner.to_owned(), scripts, unreadable }
    }

    pub fn folder(&self) -> PathBuf {
        self.owner.join(TOOLS_FOLDER)
    }

    pub(super) fn claims(&self) -> impl Iterator<Item = Claim<'_>> {
        self.scripts.iter().map(Claim::ToolFile)
    }

    pub(super) fn fingerprints(&self) -> Vec<Digest> {
        self.claims().map(|claim| claim.digest()).collect()
    }

    /// Lists what a tool could have written or moved to make `script` what it is. A file keeps its own
    /// change time when a folder above it is moved, so those folders are listed too.
    pub(super) fn paths_behind(&self, script: &Script) -> Vec<PathBuf> {
        let inputs = Script::inputs(&script.path);
        let paths = inputs.iter().filter(|it| it.exists()).flat_map(|it| it.ancestors());
        paths
            .filter(|it| it.starts_with(&self.owner) && *it != self.owner)
            .map(PathBuf::from)
            .collect()
    }
}

/// Whether a tool may have written a file of the user's: a symlink leads it out of the private folders,
/// and it last changed while tools could write there.
pub fn may_be_tool_written(home: &HomePaths, file: &Path) -> bool {
    let real = file.canonicalize().ok().zip(home.config_folder().canonicalize().ok());
    !real.is_some_and(|(file, private)| file.starts_with(private))
        && ToolWrites::new(home.tool_writes()).may_have_written(file)
}

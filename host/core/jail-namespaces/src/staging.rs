//! Hands a plan's inner mounts to the supervisor. A mount's source must be in the namespace where
//! the mount is made, so the jail starts with the sources in a staging folder. The supervisor
//! covers that folder before any command runs.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use harness_jail_plan::{InnerMount, InnerMountKind, Mount};
use serde::{Deserialize, Serialize};

/// The staging folder. `/dev` is the one folder that is the jail's own whatever is granted.
pub(crate) const FOLDER: &str = "/dev/.staging";

/// An inner mount, with the paths that its sources have in the staging folder.
#[derive(Debug, Serialize, Deserialize)]
pub struct StagedMount {
    pub(crate) at: OsString,
    pub(crate) source: StagedSource,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum StagedSource {
    Symlink(PathBuf),
    Memory { mib: u64 },
    Overlay { lower: PathBuf, upper: PathBuf, work: PathBuf },
}

#[derive(Debug, Default)]
pub struct Staging {
    /// The mounts that fill the staging folder, which the jail starts with.
    pub(crate) sources: BTreeMap<PathBuf, Mount>,
    pub mounts: Vec<StagedMount>,
}

impl Staging {
    pub fn new(mounts: &[InnerMount]) -> Self {
        let mut staging = Self::default();
        for InnerMount { at, kind, .. } in mounts {
            let bind = |source: &Path, writable| Mount::Bind { source: source.into(), writable };
            let source = match kind {
                InnerMountKind::Symlink(target) => {
                    StagedSource::Symlink(staging.add(Mount::Symlink(target.clone())))
                }
                InnerMountKind::Memory { mib } => StagedSource::Memory { mib: *mib },
                InnerMountKind::Overlay { lower, storage, upper, work } => {
                    let lower = staging.add(bind(lower, false));
                    let storage = staging.add(bind(storage, true));
                    let upper = storage.join(upper);
                    StagedSource::Overlay { lower, upper, work: storage.join(work) }
                }
            };
            staging.mounts.push(StagedMount { at: at.into(), source });
        }
        if !mounts.is_empty() {
            staging.sources.insert(FOLDER.into(), Mount::EmptyFolder);
        }
        staging
    }

    /// Adds a source to the staging folder, and returns its path there.
    fn add(&mut self, source: Mount) -> PathBuf {
        let path = Path::new(FOLDER).join(self.sources.len().to_string());
        self.sources.insert(path.clone(), source);
        path
    }
}

//! The privileges that the user granted with "always". They are stored in the user's home, where no
//! project and no tool can add to them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use harness_base::{Error, Privilege, Result};
use harness_fs::{AtomicFile, lock_folder};
use harness_packaging::document::{self, Format};
use serde::{Deserialize, Serialize};

const FIX: &str = "Correct it, or remove it to be asked again.";

/// The file of saved grants.
#[derive(Debug, Clone)]
pub struct SavedGrants {
    pub(crate) path: PathBuf,
}

/// One "always" answer.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SavedGrant {
    /// The canonical path of the project that it holds in, or `None` if it holds everywhere.
    pub project: Option<PathBuf>,
    pub privilege: Privilege,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct GrantsFile {
    format: Format,
    #[serde(default, rename = "grant")]
    grants: BTreeSet<SavedGrant>,
}

impl SavedGrants {
    /// Lists the grants of every project. Fails if the file is damaged.
    pub fn all(&self) -> Result<BTreeSet<SavedGrant>> {
        Ok(document::read_or_default::<GrantsFile>(&self.path, FIX)?.grants)
    }

    /// Lists the privileges that hold in a project, given by its canonical path.
    pub fn in_project(&self, project: &Path) -> Result<Vec<Privilege>> {
        let holds = |grant: &SavedGrant| grant.project.as_ref().is_none_or(|it| it == project);
        Ok(self.all()?.into_iter().filter(holds).map(|grant| grant.privilege).collect())
    }

    /// Changes the grants under a lock, so that no other session's change is lost.
    pub fn edit<T>(&self, change: impl FnOnce(&mut BTreeSet<SavedGrant>) -> T) -> Result<T> {
        let _lock = lock_folder(self.path.parent().unwrap_or(Path::new(".")))?;
        let mut file = GrantsFile { grants: self.all()?, ..GrantsFile::default() };
        let result = change(&mut file.grants);
        let text = toml::to_string(&file).map_err(Error::from_source)?;
        AtomicFile::new(&self.path).private().write(text.as_bytes())?;
        Ok(result)
    }
}

//! Chooses whose `harness.toml` and `harness.lock` apply in a subfolder of a repository.
//!
//! The nearest do. But a command could create an empty one to be rid of the pins and limits above
//! it, so files that a tool may have made are passed over until the user confirms them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use harness_base::Result;
use harness_fs::{Digest, LOCK_FILE, PROJECT_FILE};
use serde_json::json;

use super::{Claim, Project, RunTrust, ToolFiles, ToolWrites, canonical};
use crate::HomePaths;
use crate::values::{Entry, KEYS, Level, read_file, typed};

impl Project {
    /// Opens the project in `start`, with the nearest pins and settings up to the root of
    /// `repository`. `run_trust` is given under `--trust`. Fails if a file is wrong.
    pub(crate) fn open_nearest(
        start: &Path,
        repository: Option<&Path>,
        home: &HomePaths,
        run_trust: Option<&RunTrust>,
    ) -> Result<Self> {
        let start = canonical(start)?;
        let inside =
            start.ancestors().take_while(|it| it.starts_with(repository.unwrap_or(&start)));
        let users_own = home.tools().canonicalize().ok();
        let is_projects = |files: &ToolFiles| {
            users_own.is_none() || files.folder().canonicalize().ok() != users_own
        };
        let tool_files = inside.clone().map(ToolFiles::read).filter(is_projects).collect();
        let candidates: Vec<_> = inside.filter(|folder| !markers(folder).is_empty()).collect();
        let mut shadowing = Vec::new();
        let mut remaining = candidates.as_slice();
        while let [nearest, _, ..] = remaining
            && is_made_by_tools(nearest, home)?
        {
            shadowing.push(PathBuf::from(nearest));
            if Claim::Shadowing(nearest).is_in(&home.inventory().trusted(&start)?) {
                break;
            }
            remaining = &remaining[1..];
        }
        let pins_folder = remaining.first().copied().unwrap_or(&start);
        let mut project = Self::open(&start, pins_folder, tool_files, home, run_trust)?;
        project.shadowing = shadowing;
        for folder in remaining.iter().skip(1).rev() {
            let (file, entries) =
                read_file(&folder.join(PROJECT_FILE), Level::Project)?.unwrap_or_default();
            project.hidden_above.extend(hidden_by(&entries)?);
            project.pin_limits.insert(folder.into(), file.pins.unwrap_or_default().limits);
        }
        Ok(project)
    }
}

/// Returns the fingerprint that stands for the mere existence of a file, if it exists.
pub(super) fn marker(folder: &Path, file: &str) -> Option<Digest> {
    folder.join(file).exists().then(|| Digest::of(json!(["file", file]).to_string().as_bytes()))
}

fn markers(folder: &Path) -> BTreeSet<Digest> {
    [PROJECT_FILE, LOCK_FILE].into_iter().filter_map(|file| marker(folder, file)).collect()
}

fn is_made_by_tools(folder: &Path, home: &HomePaths) -> Result<bool> {
    let markers = markers(folder);
    Ok(ToolWrites::new(home.tool_writes()).among(&markers, folder)? == markers)
}

/// Returns the patterns by which a folder's `harness.toml` hides files. Those that unhide need
/// trust, and are left out.
fn hidden_by(entries: &[Entry]) -> Result<Vec<String>> {
    let hide = entries.iter().find(|entry| entry.key == KEYS.hide.name);
    let patterns = hide.map(|entry| typed::<Vec<String>>(&entry.set)).transpose()?;
    Ok(patterns.into_iter().flat_map(|it| it.value).filter(|it| !it.starts_with('!')).collect())
}

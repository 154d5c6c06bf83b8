//! Finds the values in a project's files that a tool or a command may have written.
//!
//! The jail cannot stop a command from creating `harness.toml` or `.env`, so the host records when
//! tools could write to which folder. A value that first appears during such a *write window* is
//! tool-written. Once recorded, it stays so whatever happens to its file. The records are in the user's home:
//!
//! - `open/ID` is a window that is still open. It holds the folder's path, and its session locks it.
//! - `folders/HASH/START-END` is a closed window, with its times in nanoseconds.
//! - `folders/HASH/values.toml` has a fingerprint of each value that was seen in that project.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use harness_base::{Error, Result};
use harness_fs::{AtomicFile, Digest, lock_folder};
use harness_packaging::document::{self, Format};
use serde::{Deserialize, Serialize};

use super::{Project, ToolFiles};

const OPEN_FOLDER: &str = "open";
const VALUES_FILE: &str = "values.toml";
const FIX: &str = "Check the project's harness.toml, harness.lock and .env, then delete this file.";

/// Nanoseconds since the Unix epoch.
type Time = i128;

/// The user's records of write windows, for all projects.
#[derive(Debug, Clone)]
pub(crate) struct ToolWrites {
    root: PathBuf,
}

/// A period during which tools can write to one folder. Drop it only after they have all stopped.
#[derive(Debug)]
pub struct WriteWindow {
    records: ToolWrites,
    path: PathBuf,
    _lock: File,
}

/// The fingerprints of one project's values, by who wrote them.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct SeenValues {
    format: Format,
    /// A value leaves this set when it leaves the files, so that a tool cannot bring it back.
    by_user: BTreeSet<Digest>,
    by_tools: BTreeSet<Digest>,
}

impl ToolWrites {
    pub(crate) fn new(root: PathBuf) -> Self {
        Self { root }
    }

    /// Opens a window on `folder`, a real path. No tool may write there if this fails.
    pub(crate) fn open_window(&self, folder: &Path) -> Result<WriteWindow> {
        let _sole_access = lock_folder(&self.root)?;
        // If the files cannot be read now, whatever changes in them will count as tool-written.
        let _ = self.review_folder(folder);
        fs_err::create_dir_all(self.root.join(OPEN_FOLDER))?;
        let mut file = tempfile::NamedTempFile::new_in(self.root.join(OPEN_FOLDER))?;
        file.write_all(folder.as_os_str().as_bytes())?;
        file.as_file().lock()?;
        let (lock, path) = file.keep().map_err(io::Error::from)?;
        Ok(WriteWindow { records: self.clone(), path, _lock: lock })
    }

    /// Returns those of the `values`, just read from the project in `folder`, that are tool-written.
    pub(super) fn among(
        &self,
        values: &BTreeSet<Digest>,
        folder: &Path,
    ) -> Result<BTreeSet<Digest>> {
        if !self.root.exists() {
            return Ok(BTreeSet::new());
        }
        let _sole_access = lock_folder(&self.root)?;
        for window in files_in(&self.root.join(OPEN_FOLDER))? {
            // A window that is not locked belongs to a session that was killed.
            if File::open(&window).is_ok_and(|file| file.try_lock().is_ok()) {
                let _ = self.close(&window);
            }
        }
        // The files are read again under the lock. Another session's tool may have removed a value
        // and closed its window since the caller read them, and then the value is not the user's.
        let (before, after) = self.review(&Project::read(folder)?)?;
        // The windows give the same answer next time, so a read-only home does no harm.
        let _ = self.save(folder, &before, &after);
        Ok(values - &after.by_user)
    }

    /// Closes a window. If this fails, for example on a file that does not parse, the window stays
    /// open and closing it is retried later.
    fn close(&self, window: &Path) -> Result<()> {
        let (folder, start) = read_open_window(window)?;
        self.review_folder(&folder)?;
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let records = self.records_of(&folder);
        fs_err::create_dir_all(&records)?;
        Ok(fs_err::rename(window, records.join(format!("{start}-{}", now.as_nanos())))?)
    }

    fn review_folder(&self, folder: &Path) -> Result<()> {
        if !folder.is_dir() {
            return Ok(());
        }
        let (before, after) = self.review(&Project::read(folder)?)?;
        self.save(folder, &before, &after)
    }

    /// Sorts the project's new values by who wrote them. Returns the record before and after that.
    fn review(&self, project: &Project) -> Result<(SeenValues, SeenValues)> {
        let path = self.records_of(&project.folder).join(VALUES_FILE);
        let before: SeenValues = document::read_or_default(&path, FIX)?;
        let mut after = SeenValues { by_tools: before.by_tools.clone(), ..SeenValues::default() };
        let mut sort = |fingerprints: Vec<Digest>, list_files: &dyn Fn() -> Vec<PathBuf>| {
            let (old, new): (Vec<_>, Vec<_>) = fingerprints
                .into_iter()
                .filter(|value| !before.by_tools.contains(value))
                .partition(|value| before.by_user.contains(value));
            after.by_user.extend(old);
            for file in if new.is_empty() { Vec::new() } else { list_files() } {
                if self.changed_in_a_window(&project.folder, file)? {
                    after.by_tools.extend(new);
                    return Ok(());
                }
            }
            after.by_user.extend(new);
            io::Result::Ok(())
        };
        for (file, fingerprints) in project.fingerprints_by_file() {
            sort(fingerprints, &|| vec![project.folder.join(file)])?;
        }
        let tools = ToolFiles::read(&project.folder);
        for (script, fingerprint) in tools.scripts.iter().zip(tools.fingerprints()) {
            sort(vec![fingerprint], &|| tools.paths_behind(script))?;
        }
        Ok((before, after))
    }

    fn save(&self, project: &Path, before: &SeenValues, after: &SeenValues) -> Result<()> {
        if before == after {
            return Ok(());
        }
        let text = toml::to_string(after).map_err(Error::from_source)?;
        Ok(AtomicFile::new(&self.records_of(project).join(VALUES_FILE)).write(text.as_bytes())?)
    }

    /// Whether the file changed during a write window, judged by the inode's change time, which no
    /// program can set. A symlink and its target both count.
    fn changed_in_a_window(&self, project: &Path, named: PathBuf) -> io::Result<bool> {
        // The file was read a moment ago, so whatever removed it may have written it too.
        let Ok(real) = named.canonicalize() else { return Ok(true) };
        // A plain file was reviewed as each window on its project closed. A symlink may have led
        // elsewhere then.
        let reviewed = (named == real).then_some(project);
        self.any_changed_in_a_window([named, real], reviewed)
    }

    /// Whether a file that is not reviewed value by value last changed during a write window.
    pub(crate) fn may_have_written(&self, file: &Path) -> bool {
        let changed = |real| self.any_changed_in_a_window([file.to_owned(), real], None);
        file.canonicalize().and_then(changed).unwrap_or(true)
    }

    fn any_changed_in_a_window(
        &self,
        paths: [PathBuf; 2],
        reviewed: Option<&Path>,
    ) -> io::Result<bool> {
        for path in paths {
            let Ok(metadata) = path.symlink_metadata() else { return Ok(true) };
            let changed = nanoseconds(metadata.ctime(), metadata.ctime_nsec());
            if self.windows_over(&path, reviewed)?.iter().any(|it| it.contains(&changed)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Lists the windows in which a tool could write `file`. The closed ones on the folder `reviewed`
    /// are left out.
    fn windows_over(
        &self,
        file: &Path,
        reviewed: Option<&Path>,
    ) -> io::Result<Vec<RangeInclusive<Time>>> {
        let mut windows = Vec::new();
        for window in files_in(&self.root.join(OPEN_FOLDER))? {
            let (folder, start) = read_open_window(&window)?;
            windows.extend(file.starts_with(folder).then_some(start..=Time::MAX));
        }
        let times = |window: &PathBuf| {
            let (start, end) = window.file_name()?.to_str()?.split_once('-')?;
            Some(start.parse().ok()?..=end.parse().ok()?)
        };
        for folder in file.ancestors().skip(1).filter(|folder| Some(*folder) != reviewed) {
            windows.extend(files_in(&self.records_of(folder))?.iter().filter_map(times));
        }
        Ok(windows)
    }

    fn records_of(&self, folder: &Path) -> PathBuf {
        self.root.join("folders").join(Digest::of_path(folder).to_string())
    }
}

impl Drop for WriteWindow {
    fn drop(&mut self) {
        if let Ok(_sole_access) = lock_folder(&self.records.root) {
            let _ = self.records.close(&self.path);
        }
    }
}

/// Returns the window's folder and its start. The start is the file's own time, because the clock
/// that stamps files lags behind the one that programs read.
fn read_open_window(window: &Path) -> io::Result<(PathBuf, Time)> {
    let metadata = fs_err::metadata(window)?;
    let folder = OsString::from_vec(fs_err::read(window)?).into();
    Ok((folder, nanoseconds(metadata.mtime(), metadata.mtime_nsec())))
}

fn nanoseconds(seconds: i64, fraction: i64) -> Time {
    Time::from(seconds) * 1_000_000_000 + Time::from(fraction)
}

/// Lists a folder's entries. A folder that does not exist has none.
fn files_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    match fs_err::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries?.map(|entry| Ok(entry?.path())).collect(),
    }
}

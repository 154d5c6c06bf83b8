//! The types that describe file changes in the session log.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;

use harness_fs::Digest;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A change to one path. `before` or `after` is `None` if the path did not exist at that time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub path: FilePath,
    pub before: Option<Version>,
    pub after: Option<Version>,
}

/// The state of a path: a file, a symlink, a folder, or something of which there is no copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Version {
    File {
        sha256: Digest,
        mode: u32,
    },
    /// A symlink. The hash is of its target path, not of the target's content.
    Link {
        sha256: Digest,
    },
    Folder {
        mode: u32,
    },
    Unkept(Unkept),
}

/// Why a change has no content for a path. What is `Ignored`, `TooLarge` or `Linked` has a backup,
/// which undo can restore, unless the log is from before there were backups.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Unkept {
    Ignored,
    Hidden,
    /// The path is `.git`, or the project's settings or lock file.
    Protected,
    TooLarge,
    OverCap,
    Unreadable,
    /// The copy could not be written.
    NoRoom,
    /// The file was moved in from a place that snapshots do not cover, so it may be the only copy.
    MovedIn,
    /// The path is outside the project, in another granted folder.
    Outside,
    /// An ignored folder that a package manager or a build makes again, such as `node_modules`.
    Rebuildable,
    /// The budget for copies was used up, so the backup is a reflink or a hard link.
    Linked,
}

/// A path relative to the project. In JSON it is a string, or a list of bytes if it is not UTF-8.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct FilePath(pub PathBuf);

/// The net effect of a series of changes, sorted so that a folder precedes its contents.
#[derive(Debug, Clone, Default)]
pub struct NetChanges(BTreeMap<FilePath, Change>);

impl Change {
    /// Returns why this change cannot be undone, or `None` if it can.
    pub fn unkept(&self) -> Option<Unkept> {
        self.before.iter().chain(&self.after).find_map(|version| match version {
            Version::Unkept(why) => Some(*why),
            _ => None,
        })
    }

    #[must_use]
    pub fn reversed(&self) -> Self {
        Self { path: self.path.clone(), before: self.after, after: self.before }
    }

    /// Returns whether the change only creates or removes a folder, or changes its mode.
    pub fn is_of_folder(&self) -> bool {
        self.before.iter().chain(&self.after).all(|it| matches!(it, Version::Folder { .. }))
    }
}

impl NetChanges {
    pub fn add(&mut self, changes: impl IntoIterator<Item = Change>) {
        for change in changes {
            match self.0.entry(change.path.clone()) {
                Entry::Vacant(entry) => _ = entry.insert(change),
                Entry::Occupied(mut entry) => {
                    let net = entry.get_mut();
                    net.after = change.after;
                    if net.before == net.after && net.unkept().is_none() {
                        entry.remove();
                    }
                }
            }
        }
    }

    /// Like [`Self::add`], for changes of one author. Where someone else has changed a path in
    /// between, the net change starts again from their version. Returns the files of which that is
    /// true.
    pub fn add_own(&mut self, changes: impl IntoIterator<Item = Change>) -> Vec<FilePath> {
        let mut shared = Vec::new();
        for change in changes {
            if self.has_gap_before(&change) {
                self.0.remove(&change.path);
                let is_file = !change.is_of_folder() && change.unkept().is_none();
                shared.extend(is_file.then(|| change.path.clone()));
            }
            self.add([change]);
        }
        shared
    }

    pub fn get(&self, path: &FilePath) -> Option<&Change> {
        self.0.get(path)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Change> {
        self.0.values()
    }

    /// Returns whether `change` starts from a different version than the earlier changes left,
    /// which means that something else modified the path in between.
    pub fn has_gap_before(&self, change: &Change) -> bool {
        self.0.get(&change.path).is_some_and(|net| net.after != change.before)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl fmt::Display for Unkept {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Ignored => "ignored",
            Self::Hidden => "hidden",
            Self::Protected => "protected",
            Self::TooLarge => "larger than max_snapshot_file_mib",
            Self::OverCap => "past max_snapshot_mib",
            Self::Unreadable => "unreadable",
            Self::NoRoom => "its copy could not be written",
            Self::MovedIn => "moved here from a place that is not covered",
            Self::Outside => "outside the project",
            Self::Rebuildable => "can be rebuilt",
            Self::Linked => "past max_snapshot_mib, and so only linked",
        })
    }
}

/// Displays the path on one line, escaping any control characters.
impl fmt::Display for FilePath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0.to_str() {
            Some(name) if !name.contains(char::is_control) => formatter.pad(name),
            _ => write!(formatter, "{:?}", self.0),
        }
    }
}

impl Serialize for FilePath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.to_str() {
            Some(text) => serializer.serialize_str(text),
            None => serializer.serialize_bytes(self.0.as_os_str().as_bytes()),
        }
    }
}

impl<'de> Deserialize<'de> for FilePath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Written {
            Text(PathBuf),
            Bytes(Vec<u8>),
        }

        Ok(Self(match Written::deserialize(deserializer)? {
            Written::Text(path) => path,
            Written::Bytes(bytes) => OsString::from_vec(bytes).into(),
        }))
    }
}

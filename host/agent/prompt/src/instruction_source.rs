//! Reads instructions, skills and commands. A project's files are untrusted, so they are read under
//! the same access checks as a tool's reads.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use harness_fs::{Contents, Folders};
use harness_packaging::document;

/// The most bytes that are read from one file.
pub(crate) const MAX_BYTES: u64 = 128 << 10;
const MAX_NAMES: usize = 2000;

/// The place that files are read from: a folder of the user's, or the project.
#[derive(Clone, Copy)]
pub(crate) enum InstructionSource<'a> {
    User(&'a Path),
    Project(&'a Folders),
}

impl InstructionSource<'_> {
    /// Reads a text file. Returns `None` if it is missing or unusable, and adds a notice if it is
    /// unusable or truncated.
    pub(crate) fn text(self, path: &str, notices: &mut Vec<String>) -> Option<String> {
        let shown = self.shown(path);
        let (start, size) = match self.read(path) {
            Ok(Some(Contents::File { start, size })) => (start, size),
            Ok(_) => return None,
            Err(cause) => {
                notices.push(format!("{} is left out: {cause}.", shown.display()));
                return None;
            }
        };
        let text = document::decode_lossy(&start);
        if text.contains('\0') {
            notices.push(format!(
                "{} is left out, as it is not text. Save it as UTF-8.",
                shown.display()
            ));
            return None;
        } else if size > MAX_BYTES {
            notices.push(format!(
                "Only the first {} KiB of {} are read. Shorten it.",
                MAX_BYTES >> 10,
                shown.display()
            ));
        } else if document::decode(&start).is_none() {
            notices.push(format!(
                "{} is not UTF-8, so some of its letters are lost. Save it as UTF-8.",
                shown.display()
            ));
        }
        Some(normalise_newlines(&text))
    }

    /// Lists a folder's entries, sorted. Skips names that start with a dot or hold control
    /// characters.
    pub(crate) fn names(self, folder: &str, notices: &mut Vec<String>) -> Vec<String> {
        let mut names = match self.read(folder) {
            Ok(Some(Contents::Folder { names })) => names,
            Ok(_) => Vec::new(),
            Err(cause) => {
                notices.push(format!("{} is left out: {cause}.", self.shown(folder).display()));
                Vec::new()
            }
        };
        names.retain(|name| !name.starts_with('.') && !name.contains(char::is_control));
        if names.len() > MAX_NAMES {
            notices.push(format!(
                "Only the first {MAX_NAMES} names in {} are read.",
                self.shown(folder).display()
            ));
        }
        names.iter().take(MAX_NAMES).map(|name| name.trim_end_matches('/').to_owned()).collect()
    }

    /// Returns the path in the form that a tool accepts.
    pub(crate) fn shown(self, path: &str) -> PathBuf {
        match self {
            Self::User(root) => root.join(path),
            Self::Project(_) => path.into(),
        }
    }

    fn read(self, path: &str) -> Result<Option<Contents>, String> {
        match self {
            Self::Project(folders) => folders.read(path, MAX_BYTES),
            Self::User(root) => match read_user_path(&root.join(path)) {
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                    ) =>
                {
                    Ok(None)
                }
                read => read.map(Some).map_err(|error| error.to_string()),
            },
        }
    }
}

/// Returns what to put before a relative path to look for it in the project, and then in each folder
/// above that up to the repository's root.
pub(crate) fn project_prefixes(folders: &Folders) -> Vec<String> {
    let is_readable =
        |folder: &&Path| folders.repository().is_some_and(|it| folder.starts_with(it));
    let above = folders.project().ancestors().skip(1).take_while(is_readable);
    std::iter::once(String::new()).chain(above.map(|it| format!("{}/", it.display()))).collect()
}

/// Joins each of the [`project_prefixes`] with each of `names`, nearest first.
pub(crate) fn project_folders<'a>(
    prefixes: &'a [String],
    names: &'static [&'static str],
) -> impl Iterator<Item = String> + 'a {
    prefixes.iter().flat_map(move |prefix| names.iter().map(move |name| format!("{prefix}{name}")))
}

fn read_user_path(path: &Path) -> io::Result<Contents> {
    let metadata = path.metadata()?;
    if metadata.is_dir() {
        let mut names: Vec<_> =
            path.read_dir()?.flatten().flat_map(|it| it.file_name().into_string()).collect();
        names.sort();
        Ok(Contents::Folder { names })
    } else if metadata.is_file() {
        Ok(Contents::File { start: read_start(path, MAX_BYTES)?, size: metadata.len() })
    } else {
        Err(io::Error::other("it is not a regular file"))
    }
}

pub(crate) fn read_start(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    std::fs::File::open(path)?.take(max_bytes).read_to_end(&mut start)?;
    Ok(start)
}

/// Converts CRLF and CR to LF, so that the prompt is the same whichever system saved the file.
pub(crate) fn normalise_newlines(text: &str) -> String {
    document::without_crlf(text).replace('\r', "\n")
}

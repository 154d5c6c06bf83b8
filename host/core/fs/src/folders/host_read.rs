//! Reads from the granted folders for the host itself, through the same guard as a tool's reads.

use std::io::Read;

use rustix::fs::{Dir, FileType};

use super::guarded_path::{self, GuardedPath};
use super::{FileError, FileKind, Folders};

/// The contents of a file or a folder.
#[derive(Debug)]
pub enum Contents {
    /// The first bytes of a file, and its full size.
    File { start: Vec<u8>, size: u64 },
    /// The sorted names in a folder, without hidden ones. A subfolder's name ends in a slash.
    Folder { names: Vec<String> },
}

impl Folders {
    /// Reads up to `max_bytes` of a file, or lists a folder. Returns `None` if the path is invalid,
    /// does not exist or is among the home folder's dot files. Fails with the reason if it cannot be read.
    pub fn read(&self, path: &str, max_bytes: u64) -> Result<Option<Contents>, String> {
        match self.locate(path).and_then(|guarded| self.contents(&guarded, max_bytes)) {
            Ok(contents) => Ok(Some(contents)),
            Err(FileError::NotFound { .. } | FileError::Invalid(_) | FileError::Dotfile(_)) => {
                Ok(None)
            }
            Err(error) => Err(error.to_string()),
        }
    }

    fn contents(&self, guarded: &GuardedPath<'_>, max_bytes: u64) -> Result<Contents, FileError> {
        let parent = guarded.open_parent()?;
        if FileType::from_raw_mode(guarded.stat_in(&parent)?.st_mode) == FileType::Directory {
            let mut folder =
                Dir::new(guarded.open_as_folder()?).map_err(|it| guarded.failed(it))?;
            let names = guarded_path::list_folder(&mut folder).map_err(|it| guarded.failed(it))?;
            let names = names.into_iter().filter(|(name, _)| !self.hides(&guarded.real.join(name)));
            let shown = |(name, kind): (std::ffi::OsString, _)| {
                format!("{}{}", name.display(), if kind == FileKind::Folder { "/" } else { "" })
            };
            return Ok(Contents::Folder { names: names.map(shown).collect() });
        }
        let (file, stat) = guarded.open_file_in(&parent)?;
        let mut start = Vec::new();
        file.take(max_bytes).read_to_end(&mut start).map_err(|error| guarded.failed(error))?;
        Ok(Contents::File { start, size: stat.st_size.unsigned_abs() })
    }
}

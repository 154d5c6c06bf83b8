//! What the host itself reads of the granted folders. It passes the same guard as a tool's reads.

use std::io::Read;

use rustix::fs::{Dir, FileType};

use super::place::{self, Place};
use super::{FileError, Folders};
use crate::bindings::files::Kind;

/// What is at a path.
#[derive(Debug)]
pub enum Contents {
    /// The start of a file, and the size of the whole.
    File { start: Vec<u8>, size: u64 },
    /// Sorted, and with no hidden name. That of a folder ends in a slash.
    Folder { names: Vec<String> },
}

impl Folders {
    /// `None` if nothing is there. Fails with why it cannot be read.
    pub fn read(&self, path: &str, max_bytes: u64) -> Result<Option<Contents>, String> {
        match self.locate(path).and_then(|place| self.contents(&place, max_bytes)) {
            Ok(contents) => Ok(Some(contents)),
            Err(FileError::NotFound { .. } | FileError::Invalid(_)) => Ok(None),
            // What follows the first sentence is for the model.
            Err(error) => {
                let message = error.to_string();
                let after_path = message.find(path).map_or(0, |at| at + path.len());
                let end =
                    message[after_path..].find(". ").map_or(message.len(), |at| after_path + at);
                Err(message[..end].trim_end_matches('.').to_owned())
            }
        }
    }

    fn contents(&self, place: &Place<'_>, max_bytes: u64) -> Result<Contents, FileError> {
        let parent = place.open_parent()?;
        if FileType::from_raw_mode(place.stat_in(&parent)?.st_mode) == FileType::Directory {
            let mut folder = Dir::new(place.open_as_folder()?).map_err(|it| place.failed(it))?;
            let names = place::list_folder(&mut folder).map_err(|it| place.failed(it))?;
            let names = names.into_iter().filter(|(name, _)| !self.hides(&place.real.join(name)));
            let shown = |(name, kind): (std::ffi::OsString, _)| {
                format!("{}{}", name.display(), if kind == Kind::Folder { "/" } else { "" })
            };
            return Ok(Contents::Folder { names: names.map(shown).collect() });
        }
        let ((file, stat), mut start) = (place.open_file_in(&parent)?, Vec::new());
        file.take(max_bytes).read_to_end(&mut start).map_err(|error| place.failed(error))?;
        Ok(Contents::File { start, size: stat.st_size.unsigned_abs() })
    }
}

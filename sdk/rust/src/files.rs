//! The granted folders, behind the host's guard. Needs the `files` capability.
//!
//! A path is relative to the project, or absolute inside a granted folder. Each function fails if
//! the path is outside them or hidden, with a message that is ready for the model.

use std::collections::VecDeque;
use std::fmt;
use std::io::{self, BufRead};

use crate::bindings::harness::tools::files as host;
pub use crate::bindings::harness::tools::files::{
    Change, Entry, Kind, Metadata, Removal, Rename, WalkOptions, Write,
};

/// Why the host refused or failed.
#[derive(Debug, Clone)]
pub struct Error(host::Error);

impl Error {
    /// "not-found", "denied", "wrong-kind", "exists", "stale", "invalid" or "io". More may come.
    pub fn code(&self) -> &str {
        &self.0.code
    }

    /// Whether nothing has that name.
    pub fn is_not_found(&self) -> bool {
        self.code() == "not-found"
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

/// What is at `path`, following links.
pub fn stat(path: &str) -> Result<Metadata, Error> {
    host::stat(path).map_err(Error)
}

/// The sha256 of a file. Take it before reading: a change in between then fails the [`commit`].
pub fn hash(path: &str) -> Result<String, Error> {
    host::hash(path).map_err(Error)
}

/// A whole file.
pub fn read(path: &str) -> Result<Vec<u8>, Error> {
    let mut content = Vec::new();
    loop {
        let piece = host::read(path, content.len() as u64, u64::MAX).map_err(Error)?;
        if piece.is_empty() {
            return Ok(content);
        }
        content.extend(piece);
    }
}

/// Makes every change or none, and returns the hash of the file that each one leaves. Fails if a
/// file's hash is not the expected one.
pub fn commit(changes: &[Change]) -> Result<Vec<Option<String>>, Error> {
    host::commit(changes).map_err(Error)
}

/// Reads a file piece by piece.
#[derive(Debug)]
pub struct Reader {
    path: String,
    /// Of the next piece.
    offset: u64,
    piece: io::Cursor<Vec<u8>>,
}

impl Reader {
    const PIECE_BYTES: u64 = 256 << 10;

    /// Starts at byte `offset`. A bad path fails the first read.
    pub fn new(path: &str, offset: u64) -> Self {
        Self { path: path.to_owned(), offset, piece: io::Cursor::default() }
    }
}

impl BufRead for Reader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.piece.fill_buf()?.is_empty() {
            let piece = host::read(&self.path, self.offset, Self::PIECE_BYTES);
            let piece = piece.map_err(|error| io::Error::other(Error(error)))?;
            self.offset += piece.len() as u64;
            self.piece = io::Cursor::new(piece);
        }
        self.piece.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.piece.consume(amount);
    }
}

impl io::Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.piece.read(buffer)
    }
}

impl Default for WalkOptions {
    /// The names of all files that are not ignored.
    fn default() -> Self {
        Self {
            contents: false,
            folders: false,
            ignored: false,
            globs: Vec::new(),
            containing: Vec::new(),
            max_depth: None,
        }
    }
}

/// The entries beneath a folder, sorted by name, depth first.
#[derive(Debug)]
pub struct Walk {
    walk: host::Walk,
    batch: VecDeque<Entry>,
}

impl Walk {
    /// Fails if `path` is no folder, or a glob is malformed.
    pub fn start(path: &str, options: &WalkOptions) -> Result<Self, Error> {
        Ok(Self { walk: host::Walk::start(path, options).map_err(Error)?, batch: VecDeque::new() })
    }

    /// How much was left out so far, by reason: "ignored", "hidden", "binary" or "unreadable". More may come.
    pub fn skipped(&self) -> Vec<(String, u64)> {
        self.walk.skipped()
    }
}

impl Iterator for Walk {
    type Item = Entry;

    fn next(&mut self) -> Option<Entry> {
        while self.batch.is_empty() {
            self.batch = self.walk.next_batch()?.into();
        }
        self.batch.pop_front()
    }
}

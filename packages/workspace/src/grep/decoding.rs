//! Gives the searcher UTF-8, at little cost for the files that are ASCII.

use std::io::{self, Read};

use harness_sdk::files::Reader;

use crate::file_encoding;
use crate::text::{self, Encoding};

/// Returns the encoding of a file. `whole` is its content, if that is at hand.
pub fn encoding_of(path: &str, whole: Option<&[u8]>) -> io::Result<Encoding> {
    match whole {
        Some(content) => file_encoding::of(path, content),
        None => file_encoding::of(path, Reader::new(path, 0)),
    }
    .map_err(|error| io::Error::other(error.message()))
}

/// Reads a file, and finds out its encoding only once it meets more than plain ASCII.
pub struct LazyDecoder {
    path: String,
    source: Box<dyn Read>,
    /// `None` as long as all was plain ASCII.
    pub encoding: Option<Encoding>,
}

impl LazyDecoder {
    /// `start` is what has been read of the file already.
    pub fn new(path: &str, start: Vec<u8>) -> Self {
        let rest = Reader::new(path, start.len() as u64);
        let source = Box::new(io::Cursor::new(start).chain(rest));
        Self { path: path.to_owned(), source, encoding: None }
    }
}

impl Read for LazyDecoder {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        if self.encoding.is_some() || text::is_plain_ascii(&buffer[..length]) {
            return Ok(length);
        }
        let encoding = *self.encoding.insert(encoding_of(&self.path, None)?);
        let rest = std::mem::replace(&mut self.source, Box::new(io::empty()));
        self.source = encoding.decoding(io::Cursor::new(buffer[..length].to_vec()).chain(rest));
        self.source.read(buffer)
    }
}

//! A walk as its guest sees it: batches that arrive in order.
//!
//! One thread lists the folders (see `walker`), others read each batch's files, and the guest
//! meanwhile works on the batches that are done. A bounded channel keeps them only a little ahead.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use rustix::fs::Dir;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinHandle};

use super::sieve::Sieve;
use super::walker::Walker;
use super::{FileError, Folders, place};
use crate::bindings::files::{Entry, Kind, WalkOptions};

const BATCHES_AHEAD: usize = 8;
/// The most content that a batch carries, and the most of one file's start.
const BATCH_BYTES: usize = 4 << 20;
const START_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub struct Walk {
    batches: mpsc::Receiver<JoinHandle<Batch<Entry>>>,
    lister: Option<JoinHandle<()>>,
    skipped: Skipped,
}

#[derive(Debug)]
pub(super) struct Batch<T> {
    pub(super) entries: Vec<T>,
    pub(super) skipped: Skipped,
}

/// An entry whose content is not read yet.
pub(super) struct Found {
    pub(super) folder: Arc<Dir>,
    pub(super) name: OsString,
    pub(super) path: String,
    pub(super) kind: Kind,
}

/// What a walk made of one file.
pub(super) enum Reading {
    Start { content: Vec<u8>, complete: bool },
    Lines { content: Vec<u8>, numbers: Vec<u64> },
    Binary,
}

#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Skipped {
    pub(super) ignored: u64,
    pub(super) hidden: u64,
    pub(super) binary: u64,
    pub(super) unreadable: u64,
}

/// Where the walker leaves its batches.
#[derive(Clone)]
pub(super) struct Outlet {
    batches: mpsc::Sender<JoinHandle<Batch<Entry>>>,
    runtime: Handle,
    contents: bool,
    sieve: Option<Sieve>,
}

impl Walk {
    pub(crate) fn start(
        folders: &Arc<Folders>,
        path: &str,
        options: WalkOptions,
    ) -> Result<Self, FileError> {
        let place = folders.locate(path)?;
        let root = place.open_as_folder()?;
        let (sender, batches) = mpsc::channel(BATCHES_AHEAD);
        let outlet = Outlet {
            batches: sender,
            runtime: Handle::current(),
            contents: options.contents,
            sieve: Sieve::new(&options.containing)?,
        };
        let walker = Walker::new(Arc::clone(folders), &place, options, outlet)?;
        let lister = tokio::task::spawn_blocking(move || walker.run(root));
        Ok(Self { batches, lister: Some(lister), skipped: Skipped::default() })
    }

    /// Fails only if a thread of the walk panicked, which must not look like its end.
    pub(crate) async fn next_batch(&mut self) -> Result<Option<Vec<Entry>>, JoinError> {
        let Some(reader) = self.batches.recv().await else {
            if let Some(lister) = self.lister.take() {
                lister.await?;
            }
            return Ok(None);
        };
        let Batch { entries, skipped } = reader.await?;
        self.skipped.ignored += skipped.ignored;
        self.skipped.hidden += skipped.hidden;
        self.skipped.binary += skipped.binary;
        self.skipped.unreadable += skipped.unreadable;
        Ok(Some(entries))
    }

    pub(crate) fn skipped(&self) -> Vec<(String, u64)> {
        let Skipped { ignored, hidden, binary, unreadable } = self.skipped;
        let counts = [
            ("ignored", ignored),
            ("hidden", hidden),
            ("binary", binary),
            ("unreadable", unreadable),
        ];
        counts
            .into_iter()
            .filter(|(_, count)| *count > 0)
            .map(|(reason, count)| (reason.to_owned(), count))
            .collect()
    }
}

impl Outlet {
    /// Waits while the guest is too far behind.
    pub(super) fn send(&self, batch: Batch<Found>) {
        let outlet = self.clone();
        // An error means that the guest is gone, which `is_closed` tells the walker.
        let _ = self.batches.blocking_send(self.runtime.spawn_blocking(move || outlet.fill(batch)));
    }

    pub(super) fn is_closed(&self) -> bool {
        self.batches.is_closed()
    }

    fn fill(&self, Batch { entries: found, skipped }: Batch<Found>) -> Batch<Entry> {
        let (mut batch, mut buffer, mut room) =
            (Batch { entries: Vec::new(), skipped }, Vec::new(), BATCH_BYTES);
        for Found { folder, name, path, kind } in found {
            let reading = if self.contents && kind == Kind::File {
                self.read(&folder, &name, room, &mut buffer)
            } else {
                Ok(Reading::Start { content: Vec::new(), complete: false })
            };
            let entry = match reading {
                Ok(Reading::Start { content, complete }) => {
                    Entry { path, kind, content, line_numbers: Vec::new(), complete }
                }
                Ok(Reading::Lines { content, numbers }) if !numbers.is_empty() => {
                    Entry { path, kind, content, line_numbers: numbers, complete: true }
                }
                left_out => {
                    batch.skipped.binary += u64::from(matches!(left_out, Ok(Reading::Binary)));
                    batch.skipped.unreadable += u64::from(left_out.is_err());
                    continue;
                }
            };
            room = room
                .saturating_sub(entry.content.len() + size_of_val(entry.line_numbers.as_slice()));
            batch.entries.push(entry);
        }
        batch
    }

    fn read(
        &self,
        folder: &Dir,
        name: &OsStr,
        room: usize,
        buffer: &mut Vec<u8>,
    ) -> io::Result<Reading> {
        let (file, stat) = place::open_file(folder.fd()?, name)?;
        let size = stat.st_size.unsigned_abs();
        match &self.sieve {
            Some(sieve) => sieve.sift(&file, size, room, buffer, || self.is_closed()),
            None => {
                let wanted = size.min(room.min(START_BYTES) as u64);
                Ok(Reading::Start {
                    content: read_start(&file, wanted as usize)?,
                    complete: wanted == size,
                })
            }
        }
    }
}

/// In one system call as a rule, where `read_to_end` alone would creep up on the size.
fn read_start(file: &File, wanted: usize) -> io::Result<Vec<u8>> {
    let mut content = Vec::with_capacity(wanted);
    if wanted > 0 && rustix::io::read(file, rustix::buffer::spare_capacity(&mut content))? < wanted
    {
        file.take((wanted - content.len()) as u64).read_to_end(&mut content)?;
    }
    Ok(content)
}

//! A walk as its guest sees it: batches that arrive in order.
//!
//! One thread lists the folders (see `walker`), others read each batch's files, and the guest
//! meanwhile works on the batches that are done. A bounded channel keeps them only a little ahead.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinHandle};

use super::walker::Walker;
use super::{FileError, Folders, place};
use crate::bindings::files::{Entry, Kind, WalkOptions};

const BATCHES_AHEAD: usize = 4;
/// The most of one file that a batch carries.
const CONTENT_BYTES: u64 = 256 << 10;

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
    pub(super) folder: Arc<OwnedFd>,
    pub(super) name: OsString,
    pub(super) path: String,
    pub(super) kind: Kind,
}

#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Skipped {
    pub(super) ignored: u64,
    pub(super) hidden: u64,
    pub(super) unreadable: u64,
}

/// Where the walker leaves its batches.
pub(super) struct Outlet {
    batches: mpsc::Sender<JoinHandle<Batch<Entry>>>,
    runtime: Handle,
    contents: bool,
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
        let outlet =
            Outlet { batches: sender, runtime: Handle::current(), contents: options.contents };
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
        self.skipped.unreadable += skipped.unreadable;
        Ok(Some(entries))
    }

    pub(crate) fn skipped(&self) -> Vec<(String, u64)> {
        let Skipped { ignored, hidden, unreadable } = self.skipped;
        let counts = [("ignored", ignored), ("hidden", hidden), ("unreadable", unreadable)];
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
        let contents = self.contents;
        // An error means that the guest is gone, which `is_closed` tells the walker.
        let _ =
            self.batches.blocking_send(self.runtime.spawn_blocking(move || fill(batch, contents)));
    }

    pub(super) fn is_closed(&self) -> bool {
        self.batches.is_closed()
    }
}

fn fill(Batch { entries: found, mut skipped }: Batch<Found>, contents: bool) -> Batch<Entry> {
    let mut entries = Vec::with_capacity(found.len());
    for file in found {
        let start = if contents && file.kind == Kind::File {
            read_start(&file)
        } else {
            Ok((Vec::new(), false))
        };
        match start {
            Ok((content, complete)) => {
                entries.push(Entry { path: file.path, kind: file.kind, content, complete })
            }
            Err(_) => skipped.unreadable += 1,
        }
    }
    Batch { entries, skipped }
}

/// Also says whether that is the whole file.
fn read_start(found: &Found) -> io::Result<(Vec<u8>, bool)> {
    let (file, stat) = place::open_file(&found.folder, &found.name)?;
    let size = stat.st_size.unsigned_abs();
    let wanted = size.min(CONTENT_BYTES) as usize;
    let mut content = Vec::with_capacity(wanted);
    if wanted > 0 && rustix::io::read(&file, rustix::buffer::spare_capacity(&mut content))? < wanted
    {
        file.take((wanted - content.len()) as u64).read_to_end(&mut content)?;
    }
    Ok((content, size <= CONTENT_BYTES))
}

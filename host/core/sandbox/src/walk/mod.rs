//! Walks a folder tree for a guest, and delivers the entries in ordered batches.
//!
//! One thread lists the folders (see `walker`), other threads read each batch's files, and the
//! guest meanwhile works on the finished batches. A bounded channel keeps the threads from getting
//! far ahead of the guest.

mod line_prefilter;
mod walker;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::sync::Arc;

use harness_fs::beneath::{self, IgnoreRules};
use harness_fs::{FileError, FileKind, Folders, GuardedPath, JailFiles, PathLimit, Reach};
use rustix::fs::Dir;
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::{JoinError, JoinHandle};

use self::line_prefilter::LinePrefilter;
use self::walker::Walker;

const BATCHES_AHEAD: usize = 8;
/// The most file content that one batch carries.
const BATCH_BYTES: usize = 4 << 20;
/// The most that is read from the start of one file.
const START_BYTES: usize = 256 << 10;

/// What a walk returns. `walk-options` in `wit/` documents each field.
pub(crate) struct WalkOptions {
    pub(crate) globs: Vec<String>,
    pub(crate) max_depth: Option<u32>,
    pub(crate) ignored: bool,
    pub(crate) folders: bool,
    pub(crate) contents: bool,
    pub(crate) containing: Vec<Vec<u8>>,
}

/// A file or folder that a walk found. `entry` in `wit/` documents each field.
#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) path: String,
    pub(crate) kind: FileKind,
    pub(crate) content: Vec<u8>,
    pub(crate) line_numbers: Vec<u64>,
    pub(crate) complete: bool,
}

/// A walk in progress. The guest holds it as a `files.walk` resource.
#[derive(Debug)]
pub struct Walk {
    batches: mpsc::Receiver<JoinHandle<Batch<Entry>>>,
    lister: Option<JoinHandle<()>>,
    skipped: Skipped,
    /// The reason that is given for what lies outside the granted paths.
    outside_reason: String,
}

#[derive(Debug)]
pub(super) struct Batch<T> {
    pub(super) entries: Vec<T>,
    pub(super) skipped: Skipped,
}

/// An entry whose content is not read yet.
pub(super) struct UnreadEntry {
    pub(super) folder: Arc<Dir>,
    pub(super) name: OsString,
    pub(super) path: String,
    pub(super) kind: FileKind,
}

/// The result of reading one file.
pub(super) enum FileContent {
    Start { content: Vec<u8>, complete: bool },
    Lines { content: Vec<u8>, numbers: Vec<u64> },
    Binary,
}

#[derive(Debug, Default)]
pub(super) struct Skipped {
    pub(super) ignored: u64,
    pub(super) hidden: u64,
    pub(super) binary: u64,
    pub(super) unreadable: u64,
    pub(super) outside_paths: u64,
    /// The folders whose ignore files were refused, and the first cause.
    refused: u64,
    refusal: Option<String>,
}

impl Skipped {
    pub(super) fn refuse(&mut self, cause: &str) {
        self.refused += 1;
        self.refusal.get_or_insert_with(|| cause.to_owned());
    }
}

/// Takes batches from the walker, reads their files in the background, and queues them for the
/// guest.
#[derive(Clone)]
pub(super) struct BatchSender {
    batches: mpsc::Sender<JoinHandle<Batch<Entry>>>,
    runtime: Handle,
    contents: bool,
    prefilter: Option<LinePrefilter>,
}

impl Walk {
    /// `jail` is given if the walk starts among the files that only commands were granted.
    pub(crate) fn start(
        folders: &Arc<Folders>,
        guarded: &GuardedPath<'_>,
        jail: Option<Arc<JailFiles>>,
        limit: Option<&PathLimit>,
        options: WalkOptions,
    ) -> Result<Self, FileError> {
        let root = guarded.open_as_folder()?;
        let has_rules = !options.ignored && jail.is_none();
        if let Some(cause) = has_rules.then(|| IgnoreRules::refusal_in(&guarded.real)).flatten() {
            return Err(FileError::Invalid(format!(
                "Nothing was searched, as {cause}. Shorten that file, or search with a command."
            )));
        }
        let (queue, batches) = mpsc::channel(BATCHES_AHEAD);
        let sender = BatchSender {
            batches: queue,
            runtime: Handle::current(),
            contents: options.contents,
            prefilter: LinePrefilter::new(&options.containing)?,
        };
        // A walk that starts inside the granted paths stays there, as it follows no symlink.
        let limit = limit.filter(|it| folders.reach(it, &guarded.real) != Reach::Inside);
        let outside_reason = limit.map(|it| format!("outside the granted paths ({})", it.paths));
        let outside_reason = outside_reason.unwrap_or_default();
        let walker =
            Walker::new(Arc::clone(folders), guarded, jail, limit.cloned(), options, sender)?;
        let lister = tokio::task::spawn_blocking(move || walker.run(root));
        Ok(Self { batches, lister: Some(lister), skipped: Skipped::default(), outside_reason })
    }

    /// Returns the next batch, or `None` at the end. Fails only if one of the walk's threads
    /// panicked, which must not be mistaken for the end.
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
        self.skipped.outside_paths += skipped.outside_paths;
        self.skipped.refused += skipped.refused;
        self.skipped.refusal = self.skipped.refusal.take().or(skipped.refusal);
        Ok(Some(entries))
    }

    pub(crate) fn skipped(&self) -> Vec<(String, u64)> {
        let Skipped { ignored, hidden, binary, unreadable, outside_paths, refused, ref refusal } =
            self.skipped;
        let unsearched = format!("not searched, as {}", refusal.as_deref().unwrap_or_default());
        let counts = [
            ("ignored", ignored),
            ("hidden", hidden),
            ("binary", binary),
            ("unreadable", unreadable),
            (&self.outside_reason, outside_paths),
            (&unsearched, refused),
        ];
        counts
            .into_iter()
            .filter(|(_, count)| *count > 0)
            .map(|(reason, count)| (reason.to_owned(), count))
            .collect()
    }
}

impl BatchSender {
    /// Queues a batch. Blocks while the guest is too far behind.
    pub(super) fn send(&self, batch: Batch<UnreadEntry>) {
        let sender = self.clone();
        // An error means that the guest is gone, which `is_closed` tells the walker.
        let _ = self
            .batches
            .blocking_send(self.runtime.spawn_blocking(move || sender.read_files(batch)));
    }

    pub(super) fn is_closed(&self) -> bool {
        self.batches.is_closed()
    }

    fn read_files(&self, Batch { entries: found, skipped }: Batch<UnreadEntry>) -> Batch<Entry> {
        let mut batch = Batch { entries: Vec::new(), skipped };
        let mut buffer = Vec::new();
        let mut room = BATCH_BYTES;
        for UnreadEntry { folder, name, path, kind } in found {
            let reading = if self.contents && kind == FileKind::File {
                self.read(&folder, &name, room, &mut buffer)
            } else {
                Ok(FileContent::Start { content: Vec::new(), complete: false })
            };
            let entry = match reading {
                Ok(FileContent::Start { content, complete }) => {
                    Entry { path, kind, content, line_numbers: Vec::new(), complete }
                }
                Ok(FileContent::Lines { content, numbers }) if !numbers.is_empty() => {
                    Entry { path, kind, content, line_numbers: numbers, complete: true }
                }
                left_out => {
                    batch.skipped.binary += u64::from(matches!(left_out, Ok(FileContent::Binary)));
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
    ) -> io::Result<FileContent> {
        let (file, stat) = beneath::open_file(folder.fd()?, name)?;
        let size = stat.st_size.unsigned_abs();
        match &self.prefilter {
            Some(prefilter) => {
                prefilter.matching_lines(&file, size, room, buffer, || self.is_closed())
            }
            None => {
                let wanted = size.min(room.min(START_BYTES) as u64);
                Ok(FileContent::Start {
                    content: read_start(&file, wanted as usize)?,
                    complete: wanted == size,
                })
            }
        }
    }
}

/// Reads the first `wanted` bytes, usually in one system call. `read_to_end` alone would make
/// several reads of growing size.
fn read_start(file: &File, wanted: usize) -> io::Result<Vec<u8>> {
    let mut content = Vec::with_capacity(wanted);
    if wanted > 0 && rustix::io::read(file, rustix::buffer::spare_capacity(&mut content))? < wanted
    {
        file.take((wanted - content.len()) as u64).read_to_end(&mut content)?;
    }
    Ok(content)
}

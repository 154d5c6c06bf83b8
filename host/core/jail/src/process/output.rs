//! Stores a process's output on disk, and never in memory.
//!
//! The file starts with two little-endian `u64`s: the number of bytes printed, and the file's
//! capacity, which is 0 until it is full. From then on, the first half of the capacity keeps the
//! start of the output, and the second half is a ring buffer of the latest bytes.

use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use harness_base::lock;

use crate::Limits;

const HEADER_BYTES: u64 = 16;
/// The bytes that a process may keep however full the session is, so that its result is never
/// empty.
const MIN_KEPT_BYTES: u64 = 64 << 10;
/// How much of an output is given back when it has filled the disk.
const FREED_BYTES: u64 = 1 << 20;

/// Enforces the session's limit on stored output, by evicting the oldest finished outputs.
#[derive(Debug)]
pub(super) struct OutputQuota {
    limits: Limits,
    usage: Mutex<Usage>,
}

#[derive(Debug, Default)]
struct Usage {
    used: u64,
    finished: VecDeque<(PathBuf, u64)>,
}

/// The stored output of one process.
#[derive(Debug)]
pub(super) struct Output {
    path: PathBuf,
    quota: Arc<OutputQuota>,
    /// The file is opened at the first write, and closed by `finish`.
    file: Option<File>,
    pub(super) printed: u64,
    capacity: Option<u64>,
    has_evicted: bool,
    failure: Option<String>,
}

impl OutputQuota {
    pub(super) fn new(limits: Limits) -> Self {
        Self { limits, usage: Mutex::default() }
    }

    pub(super) fn create(self: &Arc<Self>, path: PathBuf) -> Output {
        let quota = Arc::clone(self);
        Output {
            path,
            quota,
            file: None,
            printed: 0,
            capacity: None,
            has_evicted: false,
            failure: None,
        }
    }

    /// Opens the output of a process from an earlier run of the session.
    pub(super) fn reopen(self: &Arc<Self>, path: PathBuf) -> Output {
        let mut header = [[0; 8]; 2];
        let _ = File::open(&path).and_then(|file| file.read_exact_at(header.as_flattened_mut(), 0));
        let [printed, capacity] = header.map(u64::from_le_bytes);
        let mut output =
            Output { printed, capacity: (capacity > 0).then_some(capacity), ..self.create(path) };
        lock(&self.usage).used += output.kept();
        output.finish();
        output
    }

    /// Reserves up to `wanted` bytes, of which `at_least` are granted even over the limit. Returns
    /// how many were reserved, and whether an old output was evicted.
    fn reserve(&self, wanted: u64, at_least: u64) -> (u64, bool) {
        let mut usage = lock(&self.usage);
        let mut has_evicted = false;
        let room =
            |usage: &Usage| (self.limits.session_output_mib << 20).saturating_sub(usage.used);
        while room(&usage) < wanted
            && let Some((path, bytes)) = usage.finished.pop_front()
        {
            let _ = std::fs::remove_file(path);
            usage.used -= bytes;
            has_evicted = true;
        }
        let taken = wanted.min(room(&usage).max(at_least));
        usage.used += taken;
        (taken, has_evicted)
    }
}

impl Output {
    /// Returns the error of the first write that fails. Nothing is written after that.
    pub(super) fn append(&mut self, bytes: &[u8]) -> Option<io::Error> {
        let length = bytes.len() as u64;
        if self.capacity.is_none() {
            let wanted = length.min(self.max_bytes() - self.printed);
            let (taken, has_evicted) =
                self.quota.reserve(wanted, MIN_KEPT_BYTES.saturating_sub(self.printed));
            self.has_evicted |= has_evicted;
            self.capacity = (taken < length).then_some(self.printed + taken);
        }
        let outcome = if self.failure.is_none() { self.write(bytes) } else { Ok(()) };
        let error = outcome.err().map(|error| self.give_up(&error));
        self.printed += length;
        error
    }

    /// Stops writing, and returns the error with the file's path.
    fn give_up(&mut self, error: &io::Error) -> io::Error {
        // The log needs room to record the call, and that matters more than the end of the output.
        let _ = File::options().write(true).open(&self.path).and_then(|file| {
            let bytes = file.metadata()?.len();
            file.set_len(bytes - (bytes / 2).min(FREED_BYTES))
        });
        let cause = self.failure.insert(format!("{}: {error}", self.path.display()));
        io::Error::new(error.kind(), cause.clone())
    }

    /// Reads up to `length` bytes from `offset`, or from the first byte after it that was kept.
    /// Returns their offset too. A read stops at the gap of dropped bytes.
    pub(super) fn read(&self, offset: u64, length: u64) -> io::Result<(u64, Vec<u8>)> {
        let gap = self.gap();
        let start = if gap.contains(&offset) { gap.end } else { offset.min(self.printed) };
        let end = if start < gap.start { gap.start } else { self.printed };
        let mut bytes = vec![0; length.min(end - start) as usize];
        if bytes.is_empty() {
            return Ok((start, bytes));
        }
        let file = match File::open(&self.path) {
            Err(_) if self.failure.is_some() => return Ok((self.printed, Vec::new())),
            opened => opened?,
        };
        let file_bytes = file.metadata()?.len();
        for (at, piece) in self.file_ranges(start, bytes.len()) {
            // The file ends early if the disk was full.
            let saved = piece.len().min(file_bytes.saturating_sub(at) as usize);
            file.read_exact_at(&mut bytes[piece.start..][..saved], at)?;
            if saved < piece.len() {
                bytes.truncate(piece.start + saved);
                break;
            }
        }
        Ok((if bytes.is_empty() { self.printed } else { start }, bytes))
    }

    pub(super) fn finish(&mut self) {
        self.file = None;
        if self.printed > 0 {
            lock(&self.quota.usage).finished.push_back((self.path.clone(), self.kept()));
        }
    }

    /// Returns a note for each limit that was reached, and for a failed write.
    pub(super) fn notes(&self) -> Vec<String> {
        let Limits { process_output_mib, session_output_mib, .. } = self.quota.limits;
        let session =
            format!("the session's limit of {session_output_mib} MiB (max_session_output_mib)");
        let limit = match self.capacity {
            Some(capacity) if capacity < self.max_bytes() => session.clone(),
            _ => format!(
                "the limit of {process_output_mib} MiB for a process (max_process_output_mib)"
            ),
        };
        let Range { start, end } = self.gap();
        let notes = [
            (start < end).then(|| {
                format!("The output passed {limit}, so bytes {start} to {end} were not kept.")
            }),
            self.has_evicted.then(|| format!("The oldest outputs were dropped, at {session}.")),
            self.failure
                .as_ref()
                .map(|cause| format!("Not all of the output could be saved: {cause}.")),
        ];
        notes.into_iter().flatten().collect()
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let file = self.file.take().map_or_else(|| File::create(&self.path), Ok)?;
        for (at, piece) in self.file_ranges(self.printed, bytes.len()) {
            file.write_all_at(&bytes[piece], at)?;
        }
        let header = [self.printed + bytes.len() as u64, self.capacity.unwrap_or(0)];
        self.file.insert(file).write_all_at(header.map(u64::to_le_bytes).as_flattened(), 0)
    }

    /// Maps `length` bytes of output at `offset` to the file. Yields the file position of each
    /// contiguous piece, and its range within those bytes.
    fn file_ranges(
        &self,
        offset: u64,
        length: usize,
    ) -> impl Iterator<Item = (u64, Range<usize>)> + use<> {
        let capacity = self.capacity.unwrap_or(u64::MAX);
        let head = capacity / 2;
        let mut done = 0;
        std::iter::from_fn(move || {
            let next = offset + done as u64;
            let at = if next < head { next } else { head + (next - head) % (capacity - head) };
            let piece = done..done + ((length - done) as u64).min(capacity - at) as usize;
            done = piece.end;
            (!piece.is_empty()).then_some((HEADER_BYTES + at, piece))
        })
    }

    /// Returns the range of bytes that were printed but not kept.
    fn gap(&self) -> Range<u64> {
        self.capacity.map_or(0..0, |capacity| {
            capacity / 2..capacity / 2 + self.printed.saturating_sub(capacity)
        })
    }

    fn kept(&self) -> u64 {
        self.capacity.unwrap_or(self.printed)
    }

    fn max_bytes(&self) -> u64 {
        self.quota.limits.process_output_mib << 20
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_head_and_the_tail_are_the_bytes_that_were_printed_there() {
        let folder = tempfile::tempdir().unwrap();
        let limits = Limits { processes: 1, process_output_mib: 1, session_output_mib: 8 };
        let quota = Arc::new(OutputQuota::new(limits));
        for (total, piece) in
            [(1000, 7), (1 << 20, 4096), ((1 << 20) + 1, 999), (3_333_333, 700_001)]
        {
            let printed: Vec<u8> = (0..total).map(|at| (at % 251) as u8).collect();
            let path = folder.path().join(total.to_string());
            let mut output = quota.create(path.clone());
            printed.chunks(piece).for_each(|piece| assert!(output.append(piece).is_none()));
            for output in [output, quota.reopen(path)] {
                let (_, head) = output.read(0, u64::MAX).unwrap();
                let (start, tail) = output.read(head.len() as u64, u64::MAX).unwrap();
                assert!(head == printed[..head.len()] && tail == printed[start as usize..]);
                assert_eq!(head.len() + tail.len(), total.min(1 << 20));
            }
        }
    }
}

//! Limits how much one snapshot, or the turn after it, adds to the store.

use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Mutex, PoisonError};

/// The minimum disk space that a file or folder is counted as using.
const BLOCK_BYTES: u64 = 4096;

/// What a copy is charged to. Each account has the whole limit, so that a flood of one kind of file
/// cannot cost another kind its cover.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Account {
    NewFiles,
    Rewrites,
    Ignored,
    Large,
    Git,
    /// Folders, and links to small files. They take next to no space, but each slows later scans.
    Entries,
}

/// What may still be copied, and what has gone wrong with copies so far.
#[derive(Debug)]
pub(crate) struct Budget {
    bytes: [AtomicU64; Account::Entries as usize + 1],
    has_run_out: AtomicBool,
    failure: Mutex<Option<io::Error>>,
}

impl Budget {
    pub(crate) fn of(bytes: u64) -> Self {
        Self {
            bytes: std::array::from_fn(|_| bytes.into()),
            has_run_out: false.into(),
            failure: Mutex::default(),
        }
    }

    /// Charges `size` to the account, unless it has less left. Returns whether it did.
    pub(crate) fn take(&self, account: Account, size: u64) -> bool {
        let charge = |left: u64| left.checked_sub(size.max(BLOCK_BYTES));
        self.bytes[account as usize].fetch_update(Relaxed, Relaxed, charge).is_ok()
    }

    /// Notes that something was not kept in any way, for want of budget.
    pub(crate) fn note_shortfall(&self) {
        self.has_run_out.store(true, Relaxed);
    }

    pub(crate) fn has_run_out(&self) -> bool {
        self.has_run_out.load(Relaxed)
    }

    /// Notes that the store could not be written, as on a full disk.
    pub(crate) fn note_failure(&self, error: io::Error) {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(error);
    }

    pub(crate) fn take_failure(&self) -> Option<io::Error> {
        self.failure.lock().unwrap_or_else(PoisonError::into_inner).take()
    }
}

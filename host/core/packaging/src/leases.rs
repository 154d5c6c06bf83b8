//! Records what running processes use, so that `harness gc` leaves it alone.
//!
//! Each process locks a numbered file for as long as it lives, and appends digests to it. A file that
//! is not locked means nothing, so a kill needs no cleanup, and the next process reuses the file.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use harness_fs::Digest;

/// This process's file in each folder of leases, with the digests that it holds.
static HELD: Mutex<BTreeMap<PathBuf, (File, BTreeSet<Digest>)>> = Mutex::new(BTreeMap::new());

/// A folder of leases. While a process has an exclusive lock on the folder, no lease is added.
#[derive(Debug, Clone)]
pub struct Leases {
    pub folder: PathBuf,
}

impl Leases {
    /// Leases archives, code or projects' paths by their digests, until this process ends. A failure
    /// is ignored, since nothing can be removed from a home that is read-only.
    pub fn add(&self, digests: impl IntoIterator<Item = Digest>) {
        let _ = self.try_add(digests.into_iter().collect());
    }

    /// Returns what the running processes have leased.
    pub fn live(&self) -> io::Result<BTreeSet<Digest>> {
        let mut digests = BTreeSet::new();
        for entry in self.folder.read_dir().into_iter().flatten() {
            let mut file = File::open(entry?.path())?;
            if file.try_lock_shared().is_err() {
                let mut text = String::new();
                file.read_to_string(&mut text)?;
                digests.extend(text.lines().flat_map(str::parse::<Digest>));
            }
        }
        Ok(digests)
    }

    fn try_add(&self, mut digests: BTreeSet<Digest>) -> io::Result<()> {
        let mut held = harness_base::lock(&HELD);
        digests.retain(|it| held.get(&self.folder).is_none_or(|(_, old)| !old.contains(it)));
        if digests.is_empty() {
            return Ok(());
        }
        let open = || File::open(&self.folder);
        let no_gc =
            open().or_else(|_| std::fs::create_dir_all(&self.folder).and_then(|()| open()))?;
        no_gc.lock_shared()?;
        let (file, leased) = match held.entry(self.folder.clone()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert((self.claim_file()?, BTreeSet::new())),
        };
        file.write_all(digests.iter().map(|it| format!("{it}\n")).collect::<String>().as_bytes())?;
        leased.append(&mut digests);
        Ok(())
    }

    fn claim_file(&self) -> io::Result<File> {
        let mut number = 0;
        loop {
            let path = self.folder.join(number.to_string());
            let file = File::options().create(true).write(true).truncate(false).open(path)?;
            match file.try_lock() {
                // ext4 flushes a file that was cut to no bytes when it is closed, which is slow.
                Ok(()) => return file.set_len(1).map(|()| file),
                Err(TryLockError::WouldBlock) => number += 1,
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
    }
}

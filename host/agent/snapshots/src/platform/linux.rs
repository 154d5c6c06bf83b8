//! Linux's reflinks and inotify.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

/// Makes `to` share the blocks of `from`. Fails if their file system cannot do that.
pub(crate) fn reflink(from: &File, to: &File) -> io::Result<()> {
    Ok(rustix::fs::ioctl_ficlone(to, from)?)
}

/// Watches for changed folders, so that the scan after each command can skip the others.
#[derive(Debug)]
pub(crate) struct Watch {
    descriptor: OwnedFd,
    /// The folder of each watch descriptor, or `None` once adding a watch has failed.
    folders: Mutex<Option<HashMap<i32, PathBuf>>>,
}

impl Watch {
    pub(crate) fn start() -> Option<Self> {
        let descriptor = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok()?;
        Some(Self { descriptor, folders: Some(HashMap::new()).into() })
    }

    /// Starts watching a folder. Call this before listing it, so that no change is missed.
    pub(crate) fn add(&self, real: &Path, relative: &Path) {
        let reads = WatchFlags::ACCESS | WatchFlags::OPEN | WatchFlags::CLOSE_NOWRITE;
        let flags = WatchFlags::ALL_EVENTS.difference(reads)
            | WatchFlags::DONT_FOLLOW
            | WatchFlags::ONLYDIR;
        let added = inotify::add_watch(&self.descriptor, real, flags);
        let Ok(mut folders) = self.folders.lock() else { return };
        match (added, folders.as_mut()) {
            (Ok(id), Some(folders)) => _ = folders.insert(id, relative.to_owned()),
            _ => *folders = None,
        }
    }

    /// Returns the folders that changed since the last call, or `None` if events may have been
    /// missed.
    pub(crate) fn take_changed(&self) -> Option<BTreeSet<PathBuf>> {
        let mut buffer = [MaybeUninit::uninit(); 8192];
        let mut ids = BTreeSet::new();
        let mut events = inotify::Reader::new(&self.descriptor, &mut buffer);
        let mut is_complete = true;
        // Bound the loop, so that a process that keeps writing cannot block it forever.
        for _ in 0..1 << 16 {
            match events.next() {
                Ok(event) => {
                    is_complete &= !event.events().contains(ReadFlags::QUEUE_OVERFLOW);
                    ids.insert(event.wd());
                }
                Err(Errno::WOULDBLOCK) if is_complete => {
                    let folders = self.folders.lock().ok()?;
                    let folders = folders.as_ref()?;
                    return Some(ids.iter().filter_map(|id| folders.get(id).cloned()).collect());
                }
                Err(_) => break,
            }
        }
        None
    }
}

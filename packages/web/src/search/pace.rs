//! Queues the calls to a service that allows one request at a time. They share nothing but
//! the data folder, so the lock is a file there, and holds across sessions too.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::Duration;

use crate::data;

const LOCK_FILE: &str = "lock";
/// This file's time is when the last request ended.
const LAST_REQUEST_FILE: &str = "last";
const POLL: Duration = Duration::from_millis(50);
/// A lock that is this old was left by a call that was cancelled.
const STALE_AFTER: Duration = Duration::from_secs(15);

/// The right to send a request, until it is dropped. It holds the service's folder.
pub struct RequestSlot(PathBuf);

impl RequestSlot {
    /// Waits until no other request is running, and `pause` has passed since the last. Returns
    /// `None` at once if the data folder cannot be written.
    pub fn wait(service: &str, pause: Duration) -> Option<Self> {
        let folder = data::folder(service)?;
        let lock = folder.join(LOCK_FILE);
        while let Err(error) = File::create_new(&lock) {
            if error.kind() != ErrorKind::AlreadyExists {
                return None;
            } else if age(&lock).is_some_and(|age| age > STALE_AFTER) {
                let _ = fs::remove_file(&lock);
            }
            sleep(POLL);
        }
        sleep(pause.saturating_sub(age(&folder.join(LAST_REQUEST_FILE)).unwrap_or(pause)));
        Some(Self(folder))
    }
}

impl Drop for RequestSlot {
    fn drop(&mut self) {
        let _ = fs::write(self.0.join(LAST_REQUEST_FILE), ".");
        let _ = fs::remove_file(self.0.join(LOCK_FILE));
    }
}

/// Returns how far the file's time is from now, also if the clock was set back.
fn age(path: &Path) -> Option<Duration> {
    let modified = fs::metadata(path).ok()?.modified().ok()?;
    Some(modified.elapsed().unwrap_or_else(|ahead| ahead.duration()))
}

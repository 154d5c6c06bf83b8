//! Git's own lock on a config file: whoever creates `NAME.lock` may write `NAME`.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::folder::remove;

/// Git holds the lock for a few milliseconds, so one that outlasts these attempts is a leftover.
const ATTEMPTS: usize = 25;
const PAUSE: Duration = Duration::from_millis(10);

pub(super) struct ConfigLock(PathBuf);

impl ConfigLock {
    pub(super) fn take(config: &Path) -> io::Result<Self> {
        let path = config.with_added_extension("lock");
        for _ in 0..ATTEMPTS {
            match File::create_new(&path) {
                Ok(_) => return Ok(Self(path)),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    std::thread::sleep(PAUSE)
                }
                Err(error) => return Err(error),
            }
        }
        let name = path.file_name().unwrap_or_default().display();
        Err(io::Error::other(format!("{name} is in the way. Remove it if no git is running")))
    }

    /// Like [`Self::take`], but removes a leftover lock. This is only for the jail's copy, whose lock
    /// nobody else would find.
    pub(super) fn seize(config: &Path) -> io::Result<Self> {
        Self::take(config).or_else(|_| {
            remove(&config.with_added_extension("lock"))?;
            Self::take(config)
        })
    }
}

impl Drop for ConfigLock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

//! A file whose mtime says until when a killed turn may have been changing the project.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use harness_base::lock;
use tokio_util::sync::{CancellationToken, DropGuard};

const INTERVAL: Duration = Duration::from_millis(100);
/// How long a killed turn's subprocesses may keep writing before they exit too.
const KILL_GRACE: Duration = Duration::from_millis(50);
/// The mtime while nothing of the turn is running, and all that it changed is in the log.
const AT_REST: SystemTime = SystemTime::UNIX_EPOCH;

#[derive(Debug)]
pub(crate) struct Heartbeat {
    shared: Arc<Mutex<Shared>>,
    timer: Option<DropGuard>,
}

/// The lock keeps a beat that was already due from following a stop.
#[derive(Debug)]
struct Shared {
    file: File,
    is_beating: bool,
}

impl Heartbeat {
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        let file = fs_err::File::create(path)?.into_parts().0;
        file.set_modified(AT_REST)?;
        Ok(Self { shared: Arc::new(Mutex::new(Shared { file, is_beating: false })), timer: None })
    }

    pub(crate) fn is_beating(&self) -> bool {
        lock(&self.shared).is_beating
    }

    pub(crate) fn set_beating(&mut self, is_beating: bool) {
        let mut shared = lock(&self.shared);
        if std::mem::replace(&mut shared.is_beating, is_beating) != is_beating {
            shared.write();
        }
        if is_beating && self.timer.is_none() {
            self.timer = Some(start_timer(Arc::clone(&self.shared)));
        }
    }
}

impl Shared {
    fn write(&self) {
        let _ = self.file.set_modified(if self.is_beating { SystemTime::now() } else { AT_REST });
    }
}

fn start_timer(shared: Arc<Mutex<Shared>>) -> DropGuard {
    let stop = CancellationToken::new();
    tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
        loop {
            tokio::time::sleep(INTERVAL).await;
            lock(&shared).write();
        }
    }));
    stop.drop_guard()
}

/// Returns when the writes of a killed turn ended, or `None` if nothing of it was running. Fails if
/// there is no heartbeat file, as after a turn that ended in order.
pub(crate) fn end_of_writes(heartbeat: &Path) -> io::Result<Option<SystemTime>> {
    let last_beat = heartbeat.metadata()?.modified()?;
    Ok((last_beat != AT_REST).then(|| last_beat + INTERVAL + KILL_GRACE))
}

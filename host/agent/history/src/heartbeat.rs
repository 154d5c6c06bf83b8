//! A file whose mtime says until when a killed turn may have been changing the project.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio_util::sync::{CancellationToken, DropGuard};

const INTERVAL: Duration = Duration::from_millis(100);
/// How long a killed turn's subprocesses may keep writing before they exit too.
const KILL_GRACE: Duration = Duration::from_millis(50);
/// The mtime while nothing of the turn is running, and all that it changed is in the log.
const AT_REST: SystemTime = SystemTime::UNIX_EPOCH;

#[derive(Debug)]
pub(crate) struct Heartbeat {
    file: Arc<File>,
    beating: Option<DropGuard>,
}

impl Heartbeat {
    pub(crate) fn create(path: &Path) -> io::Result<Self> {
        let file = fs_err::File::create(path)?.into_parts().0;
        file.set_modified(AT_REST)?;
        Ok(Self { file: file.into(), beating: None })
    }

    pub(crate) fn is_beating(&self) -> bool {
        self.beating.is_some()
    }

    pub(crate) fn start(&mut self) {
        if self.is_beating() {
            return;
        }
        let _ = self.file.set_modified(SystemTime::now());
        let file = Arc::clone(&self.file);
        let stop = CancellationToken::new();
        tokio::spawn(stop.clone().run_until_cancelled_owned(async move {
            loop {
                tokio::time::sleep(INTERVAL).await;
                let _ = file.set_modified(SystemTime::now());
            }
        }));
        self.beating = Some(stop.drop_guard());
    }

    pub(crate) fn stop(&mut self) {
        if self.beating.take().is_some() {
            let _ = self.file.set_modified(AT_REST);
        }
    }
}

/// Returns when the writes of a killed turn ended, or `None` if nothing of it was running. Fails if
/// there is no heartbeat file, as after a turn that ended in order.
pub(crate) fn end_of_writes(heartbeat: &Path) -> io::Result<Option<SystemTime>> {
    let last_beat = heartbeat.metadata()?.modified()?;
    Ok((last_beat != AT_REST).then(|| last_beat + INTERVAL + KILL_GRACE))
}

//! Implements `context`: settings, state, artifacts and progress. The session stores them, and this
//! module limits how much one call can write.

use std::time::{Duration, Instant};

use harness_fs::Access;
use wasmtime::Result;

use super::Instance;
use crate::bindings::context;

const STATE_WRITES_MIB: usize = 16;
const ARTIFACTS_MIB: usize = 256;
/// The minimum size that a write is charged, so that the number of tiny writes is limited too.
const MIN_STATE_WRITE_BYTES: usize = 1 << 10;
const MIN_ARTIFACT_BYTES: usize = 64 << 10;
const PROGRESS_CHARS: usize = 200;
const PROGRESS_INTERVAL: Duration = Duration::from_millis(100);

/// How much of its quotas a call has used, and when it last reported progress.
#[derive(Default)]
pub(crate) struct Usage {
    state_bytes: usize,
    artifact_bytes: usize,
    last_progress: Option<Instant>,
}

fn charge(usage: &mut usize, bytes: usize, limit_mib: usize, what: &str) -> Result<(), String> {
    if *usage + bytes > limit_mib << 20 {
        return Err(format!("This call reached its limit of {limit_mib} MiB of {what}."));
    }
    *usage += bytes;
    Ok(())
}

impl context::Host for Instance {
    fn settings(&mut self) -> Result<String> {
        Ok(self.call.context.settings())
    }

    fn granted(&mut self) -> Result<Vec<String>> {
        let capabilities = &self.call.capabilities;
        let mut granted = Vec::new();
        for (name, access) in [("files", capabilities.files), ("mount", capabilities.mount)] {
            granted.extend(access.map(|_| format!("{name}:read")));
            granted.extend((access == Some(Access::Write)).then(|| format!("{name}:write")));
        }
        granted.extend(capabilities.process.then(|| "process".to_owned()));
        granted.extend(capabilities.tools.iter().map(|tool| format!("tools:{tool}")));
        granted.extend(self.call.data.as_ref().map(|_| "data".to_owned()));
        if let Some(permit) = &self.call.permit {
            granted.extend(permit.hosts.iter().map(|host| format!("hosts:{host}")));
            granted.extend(permit.opened().map(|place| format!("opened:{place}")));
            granted.extend(permit.keys.iter().map(|key| format!("secrets:{}", key.name)));
        }
        Ok(granted)
    }

    fn get_state(&mut self, key: String) -> Result<Option<String>> {
        Ok(self.call.context.state(&key))
    }

    fn set_state(&mut self, key: String, value: Option<String>) -> Result<Result<(), String>> {
        let bytes = (key.len() + value.as_ref().map_or(0, String::len)).max(MIN_STATE_WRITE_BYTES);
        let allowed =
            charge(&mut self.usage.state_bytes, bytes, STATE_WRITES_MIB, "writes to its state");
        Ok(allowed.and_then(|()| self.call.context.set_state(key, value)))
    }

    fn state_keys(&mut self) -> Result<Vec<String>> {
        Ok(self.call.context.state_keys())
    }

    fn save_artifact(&mut self, name: String, data: Vec<u8>) -> Result<Result<String, String>> {
        let allowed = charge(
            &mut self.usage.artifact_bytes,
            data.len().max(MIN_ARTIFACT_BYTES),
            ARTIFACTS_MIB,
            "artifacts",
        );
        Ok(allowed.and_then(|()| self.call.context.save_artifact(&name, &data)))
    }

    fn report_progress(&mut self, message: String) -> Result<()> {
        if self.usage.last_progress.is_none_or(|last| last.elapsed() >= PROGRESS_INTERVAL) {
            self.usage.last_progress = Some(Instant::now());
            self.call.context.report_progress(message.chars().take(PROGRESS_CHARS).collect());
        }
        Ok(())
    }
}

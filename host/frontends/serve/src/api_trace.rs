//! Writes `api_trace.jsonl`, which records what the server did before and after a run.

use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

pub(crate) struct ApiTrace(fs_err::File);

impl ApiTrace {
    pub(crate) fn create(folder: &Path) -> io::Result<Self> {
        fs_err::create_dir(folder)?;
        harness_fs::create_private(&folder.join("api_trace.jsonl")).map(Self)
    }

    pub(crate) fn add(&mut self, event: &str, mut payload: Value) -> io::Result<()> {
        harness_secrets::known().mask_json(&mut payload);
        let row = json!({"timestamp": jiff::Timestamp::now().as_second(), "event": event, "payload": payload});
        self.0.write_all(format!("{row}\n").as_bytes())
    }
}

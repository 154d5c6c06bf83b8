//! Writes `api_trace.jsonl`, which records what the server did before and after a run.

use std::io::{self, Write};
use std::path::Path;

use serde_json::{Value, json};

pub(crate) struct ApiTrace(fs_err::File);

impl ApiTrace {
    pub(crate) fn create(folder: &Path) -> io::Result<Self> {
        fs_err::create_dir(folder)?;
        fs_err::File::create(folder.join("api_trace.jsonl")).map(Self)
    }

    pub(crate) fn add(&mut self, event: &str, payload: Value) -> io::Result<()> {
        let row = json!({"timestamp": jiff::Timestamp::now().as_second(), "event": event, "payload": payload});
        self.0.write_all(format!("{row}\n").as_bytes())
    }
}

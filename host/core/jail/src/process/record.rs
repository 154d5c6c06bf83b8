//! The session's log of its processes, with one JSON line when each starts and one when it ends.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;

use harness_base::DeferredError;
use serde::{Deserialize, Serialize};

const FORMAT: u32 = 1;
const FILE: &str = "index.jsonl";

/// Whether a process is running, or else how it ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    #[default]
    Running,
    Exited,
    /// This state and the two below are set only once the process and all its descendants are gone.
    Cancelled,
    Timeout,
    SessionClosed,
}

/// A snapshot of a process's state and result.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Status {
    pub id: String,
    pub argv: Vec<String>,
    pub state: State,
    pub exit_code: Option<i32>,
    pub signal: Option<String>,
    pub output_bytes: u64,
    pub elapsed_ms: u64,
    pub notes: Vec<String>,
    /// Whether the model knows that it has ended.
    #[serde(default)]
    pub is_end_known: bool,
    /// What the user could grant so that it would work, judged by its output.
    #[serde(skip)]
    pub(super) needs: Vec<harness_base::Privilege>,
    /// Whether it has exited but left descendants running.
    #[serde(skip)]
    pub(super) has_leftovers: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Record {
    format: u32,
    pub(super) owner: String,
    #[serde(flatten)]
    pub(super) status: Status,
}

#[derive(Debug)]
pub(super) struct Records {
    folder: PathBuf,
    /// A failure to store a record or an output here.
    pub(super) failure: Arc<DeferredError>,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Exited => "exited",
            Self::Cancelled => "cancelled",
            Self::Timeout => "timeout",
            Self::SessionClosed => "session_closed",
        }
    }
}

impl Status {
    /// Whether the process or any of its descendants is running.
    pub(super) fn is_alive(&self) -> bool {
        self.state == State::Running || self.has_leftovers
    }
}

impl Record {
    pub(super) fn new(owner: &str, status: Status) -> Self {
        Self { format: FORMAT, owner: owner.to_owned(), status }
    }
}

impl Records {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder, failure: Arc::default() }
    }

    pub(super) fn output_of(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.out"))
    }

    pub(super) fn append(&self, record: &Record) -> io::Result<()> {
        fs_err::create_dir_all(&self.folder)?;
        let mut file =
            fs_err::OpenOptions::new().create(true).append(true).open(self.folder.join(FILE))?;
        let mut line = serde_json::to_value(record)?;
        harness_secrets::known().mask_json(&mut line["argv"]);
        // The newline comes first, so that a line truncated by a kill cannot corrupt the next.
        file.write_all(format!("\n{line}").as_bytes())
    }

    /// Returns the last record of each process, oldest process first.
    pub(super) fn read(&self) -> io::Result<Vec<Record>> {
        let lines = match fs_err::read(self.folder.join(FILE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        let mut records = Vec::new();
        let mut indexes = HashMap::new();
        for record in lines.split(|byte| *byte == b'\n').flat_map(serde_json::from_slice::<Record>)
        {
            if record.format != FORMAT {
                return Err(io::Error::other(
                    "a newer harness wrote it; upgrade to go on with this session",
                ));
            }
            match *indexes.entry(record.status.id.clone()).or_insert(records.len()) {
                index if index == records.len() => records.push(record),
                index => records[index] = record,
            }
        }
        Ok(records)
    }
}

//! Reads and writes `audit.jsonl`, which says what each package read, wrote and contacted, and what
//! it was refused.
//!
//! It is apart from the log, because it holds each fact once, and a background process adds to it
//! at any time. The file is append-only.

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Mutex, OnceLock};

use fs_err::{File, OpenOptions};
use harness_base::{DeferredError, lock};
use serde::{Deserialize, Serialize};

const AUDIT_FILE: &str = "audit.jsonl";
/// The most facts of one activity that are kept. A program can read files without end.
const MAX_FACTS: usize = 50_000;
const MAX_SUBJECT_BYTES: usize = 16 << 10;
const NOT_AUDITED: &str = "an earlier part of the session, of which no audit was kept";

/// What a package did with the subject of a [`Fact`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// The subject is one of the package's tools.
    Called,
    Read,
    /// The subject is a folder, which was listed or searched.
    Searched,
    Wrote,
    Ran,
    Contacted,
    /// The subject is the secret's name.
    UsedSecret,
    /// Text of the model's went to a host that the user had not allowed, as nobody could be asked.
    SentUnasked,
    /// The subject is the reason, as the model got it.
    Refused,
    /// The subject names the first private data that the conversation saw.
    SawPrivateData,
    /// The subject says what the audit lacks.
    #[serde(other)]
    Gap,
}

/// One line of the audit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fact {
    /// This is empty for what the harness did itself.
    pub package: String,
    pub activity: Activity,
    pub subject: String,
}

/// The writable end of an audit.
#[derive(Debug)]
pub struct Audit {
    file: File,
    /// A failure to write the file, which ends the turn after its current calls.
    pub(crate) failure: DeferredError,
    /// The packages and subjects that the file has, by activity.
    recorded: Mutex<HashMap<Activity, HashSet<(String, String)>>>,
    first_private_data: OnceLock<String>,
}

impl Audit {
    pub(crate) fn create(folder: &Path) -> io::Result<Self> {
        let file = OpenOptions::new().create(true).append(true).open(folder.join(AUDIT_FILE))?;
        Ok(Self {
            file,
            failure: DeferredError::default(),
            recorded: Mutex::default(),
            first_private_data: OnceLock::new(),
        })
    }

    /// Opens the audit of a stored session. Whatever is missing from it may have been private data.
    pub(crate) fn resume(folder: &Path) -> io::Result<Self> {
        let facts = read(folder)?;
        let audit = Self::create(folder)?;
        for Fact { package, activity, subject } in facts {
            if subject == NOT_AUDITED {
                audit.record("", Activity::Gap, NOT_AUDITED);
                audit.record("", Activity::SawPrivateData, NOT_AUDITED);
            } else {
                audit.remember(&package, activity, &subject);
            }
        }
        Ok(audit)
    }

    pub fn first_private_data(&self) -> Option<&str> {
        self.first_private_data.get().map(String::as_str)
    }

    /// Adds a fact, unless the audit has it.
    pub fn record(&self, package: &str, activity: Activity, subject: &str) {
        let mut subject = subject.to_owned();
        harness_secrets::known().mask_text(&mut subject);
        subject.truncate(subject.floor_char_boundary(MAX_SUBJECT_BYTES));
        match self.remember(package, activity, &subject) {
            None => {}
            Some(count) if count > MAX_FACTS && activity != Activity::Gap => {
                let lacking = format!("what came after the first {MAX_FACTS} entries of one kind");
                self.record("", Activity::Gap, &lacking);
            }
            Some(_) => self.append(&Fact { package: package.into(), activity, subject }),
        }
    }

    /// Returns how many facts of that activity there are with this one, or `None` if it is not new.
    fn remember(&self, package: &str, activity: Activity, subject: &str) -> Option<usize> {
        if activity == Activity::SawPrivateData {
            self.first_private_data.get_or_init(|| subject.to_owned());
        }
        let mut recorded = lock(&self.recorded);
        let facts = recorded.entry(activity).or_default();
        let is_new = facts.len() > MAX_FACTS || facts.insert((package.into(), subject.into()));
        is_new.then_some(facts.len())
    }

    fn append(&self, fact: &Fact) {
        // The newline comes first, so that a line that was cut short cannot spoil the next.
        let line = format!("\n{}", serde_json::json!(fact));
        if let Err(error) = (&self.file).write_all(line.as_bytes()) {
            self.failure.note(&error);
        }
    }
}

/// Reads a session's facts, in order. A missing file or a damaged line is a [`Activity::Gap`].
pub(crate) fn read(folder: &Path) -> io::Result<Vec<Fact>> {
    let gap =
        || Fact { package: String::new(), activity: Activity::Gap, subject: NOT_AUDITED.into() };
    let bytes = match fs_err::read(folder.join(AUDIT_FILE)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(vec![gap()]),
        read => read?,
    };
    let lines = bytes.split(|byte| *byte == b'\n').filter(|line| !line.is_empty());
    Ok(lines.map(|line| serde_json::from_slice(line).unwrap_or_else(|_| gap())).collect())
}

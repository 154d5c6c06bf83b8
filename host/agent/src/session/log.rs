//! `log.jsonl`: one event a line, only ever appended to, by one process at a time.

use std::fs::TryLockError;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use fs_err::{File, OpenOptions};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{SessionError, blobs};
use crate::Event;

pub(super) const FORMAT: u32 = 1;
pub(super) const LOG_FILE: &str = "log.jsonl";
pub(super) const BLOBS_FOLDER: &str = "blobs";
const MAIN_AGENT: &str = "main";

/// A line of the log.
#[derive(Debug, Clone)]
pub struct Record {
    /// `None` for the main agent.
    pub agent: Option<String>,
    pub time: Timestamp,
    pub event: Event,
}

pub(super) struct Log {
    file: File,
    /// Of the whole lines.
    length: u64,
    blobs: PathBuf,
}

/// The whole lines of a log, each read when it is asked for.
pub(super) struct Reader {
    lines: BufReader<File>,
    folder: PathBuf,
    text: Vec<u8>,
    line: usize,
    length: u64,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    event: &'a Event,
    agent: &'a str,
    time: Timestamp,
}

/// What a line has beside its event.
#[derive(Deserialize)]
struct Envelope {
    format: Option<u32>,
    agent: Option<String>,
    time: Option<Timestamp>,
    blobs: Option<blobs::References>,
}

impl Log {
    pub(super) fn create(folder: &Path) -> io::Result<Self> {
        let file = OpenOptions::new().append(true).create_new(true).open(folder.join(LOG_FILE))?;
        // Nobody else knows of it yet, so this fails only where there are no locks.
        let _ = file.file().try_lock();
        Ok(Self { file, length: 0, blobs: folder.join(BLOBS_FOLDER) })
    }

    /// Fails if another holds it.
    pub(super) fn lock(folder: &Path, id: &str) -> Result<Self, SessionError> {
        let file = OpenOptions::new().append(true).open(folder.join(LOG_FILE))?;
        if let Err(TryLockError::WouldBlock) = file.file().try_lock() {
            return Err(SessionError::Busy(id.to_owned()));
        }
        Ok(Self { file, length: 0, blobs: folder.join(BLOBS_FOLDER) })
    }

    /// Stands ready to append after what was read. Returns whether there was more: a line that a
    /// kill tore, whose event never reached anyone.
    pub(super) fn go_on_from(&mut self, reader: &Reader) -> io::Result<bool> {
        self.length = reader.length;
        let is_torn = self.file.metadata()?.len() > self.length;
        if is_torn {
            self.file.set_len(self.length)?;
        }
        Ok(is_torn)
    }

    pub(super) fn append(&mut self, agent: Option<&str>, event: &Event) -> io::Result<()> {
        let line = Line { event, agent: agent.unwrap_or(MAIN_AGENT), time: Timestamp::now() };
        let mut text = serde_json::to_vec(&line)?;
        if blobs::may_have_one(&text) {
            let (mut value, mut references) =
                (serde_json::to_value(&line)?, blobs::References::new());
            blobs::move_out(&mut value, "", &self.blobs, &mut references)?;
            if !references.is_empty() {
                value["blobs"] = serde_json::to_value(references)?;
                text = serde_json::to_vec(&value)?;
            }
        }
        text.push(b'\n');
        // On a full disk, half a line must not stay in front of the next one.
        self.file.write_all(&text).inspect_err(|_| _ = self.file.set_len(self.length))?;
        self.length += text.len() as u64;
        Ok(())
    }
}

impl Reader {
    pub(super) fn open(folder: &Path) -> io::Result<Self> {
        let lines = BufReader::with_capacity(32 << 10, File::open(folder.join(LOG_FILE))?);
        Ok(Self { lines, folder: folder.to_owned(), text: Vec::new(), line: 0, length: 0 })
    }

    /// The next record, of these types if any are named. Other lines are not parsed.
    pub(super) fn next_of(&mut self, types: &[&str]) -> Result<Option<Record>, SessionError> {
        loop {
            self.text.clear();
            self.lines.read_until(b'\n', &mut self.text)?;
            if !self.text.ends_with(b"\n") {
                return Ok(None);
            }
            (self.line, self.length) = (self.line + 1, self.length + self.text.len() as u64);
            let start = self.text.strip_prefix(br#"{"type":""#);
            let kind = start.and_then(|rest| rest.split(|byte| *byte == b'"').next());
            if types.is_empty()
                || kind.is_none_or(|kind| types.iter().any(|it| it.as_bytes() == kind))
            {
                return self.parse().map(Some).map_err(|error| SessionError::Unreadable {
                    path: self.folder.join(LOG_FILE),
                    line: self.line,
                    cause: error.to_string(),
                });
            }
        }
    }

    fn parse(&self) -> io::Result<Record> {
        let Envelope { format, agent, time, blobs } = serde_json::from_slice(&self.text)?;
        if let Some(newer) = format.filter(|&format| format > FORMAT) {
            return Err(io::Error::other(format!(
                "it is in format {newer}, and this release reads format {FORMAT}"
            )));
        }
        let event = match blobs {
            None => serde_json::from_slice(&self.text)?,
            Some(references) => {
                let mut value: Value = serde_json::from_slice(&self.text)?;
                blobs::move_in(&mut value, &self.folder.join(BLOBS_FOLDER), &references)?;
                serde_json::from_value(value)?
            }
        };
        let agent = agent.filter(|agent| agent != MAIN_AGENT);
        Ok(Record { agent, time: time.unwrap_or_default(), event })
    }
}

impl Serialize for Record {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let agent = self.agent.as_deref().unwrap_or(MAIN_AGENT);
        Line { event: &self.event, agent, time: self.time }.serialize(serializer)
    }
}

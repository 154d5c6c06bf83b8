//! `log.jsonl`: one event a line, only ever appended to, by one process at a time.

use std::fs::TryLockError;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use fs_err::{File, OpenOptions};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{SessionError, blobs};
use crate::Event;

pub(super) const FORMAT: u32 = 1;
const LOG_FILE: &str = "log.jsonl";
const BLOBS_FOLDER: &str = "blobs";
const MAIN_AGENT: &str = "main";

pub(super) struct Log {
    file: File,
    /// Of the whole lines.
    length: u64,
    blobs: PathBuf,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    event: &'a Event,
    agent: &'a str,
    time: jiff::Timestamp,
}

impl Log {
    pub(super) fn exists(folder: &Path) -> bool {
        folder.join(LOG_FILE).is_file()
    }

    pub(super) fn create(folder: &Path) -> io::Result<Self> {
        let file = OpenOptions::new().append(true).create_new(true).open(folder.join(LOG_FILE))?;
        // Nobody else knows of it yet, so this fails only where there are no locks.
        let _ = file.file().try_lock();
        Ok(Self { file, length: 0, blobs: folder.join(BLOBS_FOLDER) })
    }

    /// Hands each stored event to `replay`, then stands ready to append.
    pub(super) fn reopen(
        folder: &Path,
        id: &str,
        mut replay: impl FnMut(Event) -> Result<(), SessionError>,
    ) -> Result<Self, SessionError> {
        let path = folder.join(LOG_FILE);
        let file = OpenOptions::new().read(true).append(true).open(&path)?;
        if let Err(TryLockError::WouldBlock) = file.file().try_lock() {
            return Err(SessionError::Busy(id.to_owned()));
        }
        let mut log = Self { file, length: 0, blobs: folder.join(BLOBS_FOLDER) };
        let (mut reader, mut text) = (BufReader::new(&log.file), Vec::new());
        for line in 1.. {
            text.clear();
            reader.read_until(b'\n', &mut text)?;
            if !text.ends_with(b"\n") {
                break;
            }
            let unreadable = |error: io::Error| SessionError::Unreadable {
                path: path.clone(),
                line,
                cause: error.to_string(),
            };
            replay(log.parse(&text).map_err(unreadable)?)?;
            log.length += text.len() as u64;
        }
        // What is left is a line that a kill tore. Its event never reached anyone.
        log.file.set_len(log.length)?;
        Ok(log)
    }

    pub(super) fn append(&mut self, event: &Event) -> io::Result<()> {
        let line = Line { event, agent: MAIN_AGENT, time: jiff::Timestamp::now() };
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

    fn parse(&self, text: &[u8]) -> io::Result<Event> {
        let mut value: Value = serde_json::from_slice(text)?;
        if let Some(newer) = value["format"].as_u64().filter(|&format| format > FORMAT.into()) {
            return Err(io::Error::other(format!(
                "it is in format {newer}, and this release reads format {FORMAT}"
            )));
        }
        if let Some(references) = value.get_mut("blobs").map(Value::take) {
            blobs::move_in(&mut value, &self.blobs, &blobs::References::deserialize(references)?)?;
        }
        Ok(serde_json::from_value(value)?)
    }
}

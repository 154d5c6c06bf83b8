//! Reads and writes `log.jsonl`, which has one event on each line. The file is append-only, and one
//! process at a time writes it.

use std::borrow::Cow;
use std::fs::TryLockError;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use fs_err::{File, OpenOptions};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::Value;

use crate::masking::mask_event;
use crate::{SessionError, blobs};

pub(crate) const FORMAT: u32 = 1;
pub(crate) const LOG_FILE: &str = "log.jsonl";
pub(crate) const BLOBS_FOLDER: &str = "blobs";
/// Large strings are stored as blobs, so no line that we write comes near this limit.
const MAX_LINE_MIB: u64 = 256;
const MAIN_AGENT: &str = "main";

/// A line of the log, with its event as the type `E`.
#[derive(Debug, Clone, Serialize)]
pub struct LogLine<E> {
    #[serde(flatten)]
    pub event: E,
    /// The sub-agent that the event is from, or `None` for the main agent.
    #[serde(serialize_with = "agent_name")]
    pub agent: Option<String>,
    pub time: Timestamp,
}

/// The locked, writable end of a log.
#[derive(Debug)]
pub(crate) struct Log {
    file: File,
    /// The length in bytes of the complete lines.
    length: u64,
    blobs: PathBuf,
}

/// Reads the complete lines of a log, one at a time.
pub(crate) struct Reader {
    lines: BufReader<File>,
    folder: PathBuf,
    text: Vec<u8>,
    line: usize,
    length: u64,
}

/// The fields that a line has in addition to its event.
#[derive(Deserialize)]
struct Envelope {
    format: Option<u32>,
    agent: Option<String>,
    time: Option<Timestamp>,
    blobs: Option<blobs::References>,
}

impl Log {
    pub(crate) fn create(folder: &Path) -> io::Result<Self> {
        let file = OpenOptions::new().append(true).create_new(true).open(folder.join(LOG_FILE))?;
        // No other process knows the file yet, so this fails only where locks are unsupported.
        let _ = file.file().try_lock();
        Ok(Self { file, length: 0, blobs: folder.join(BLOBS_FOLDER) })
    }

    /// Opens an existing log for appending. Fails if it is already locked.
    pub(crate) fn lock(folder: &Path, id: &str) -> Result<Self, SessionError> {
        let file = OpenOptions::new().append(true).open(folder.join(LOG_FILE))?;
        if let Err(TryLockError::WouldBlock) = file.file().try_lock() {
            return Err(SessionError::Busy(id.to_owned()));
        }
        Ok(Self { file, length: 0, blobs: folder.join(BLOBS_FOLDER) })
    }

    /// Prepares to append after the lines that `reader` has read, and truncates the rest. Returns
    /// whether there was a rest: a partial line left by a killed process, whose event was never
    /// delivered.
    pub(crate) fn resume_after(&mut self, reader: &Reader) -> io::Result<bool> {
        self.length = reader.length;
        let is_torn = self.file.metadata()?.len() > self.length;
        if is_torn {
            self.file.set_len(self.length)?;
        }
        Ok(is_torn)
    }

    pub(crate) fn append(&mut self, agent: Option<&str>, event: &impl Serialize) -> io::Result<()> {
        let line = LogLine { event, agent: agent.map(str::to_owned), time: Timestamp::now() };
        let mut text = serde_json::to_vec(&line)?;
        let secrets = harness_secrets::known();
        if secrets.name_in(&text).is_some() || blobs::may_have_large_string(&text) {
            let mut value = serde_json::to_value(&line)?;
            mask_event(&secrets, &mut value);
            let mut references = blobs::References::new();
            blobs::move_out(&mut value, "", &self.blobs, &mut references)?;
            if !references.is_empty() {
                value["blobs"] = serde_json::to_value(references)?;
            }
            text = serde_json::to_vec(&value)?;
        }
        text.push(b'\n');
        // If the disk is full, remove the partial line, so that it cannot corrupt the next.
        self.file.write_all(&text).inspect_err(|_| _ = self.file.set_len(self.length))?;
        self.length += text.len() as u64;
        Ok(())
    }
}

impl Reader {
    pub(crate) fn open(folder: &Path) -> io::Result<Self> {
        let lines = BufReader::with_capacity(32 << 10, File::open(folder.join(LOG_FILE))?);
        Ok(Self { lines, folder: folder.to_owned(), text: Vec::new(), line: 0, length: 0 })
    }

    /// Returns the next line of one of `types`, or of any type if that is empty. Other lines are
    /// skipped without being parsed.
    pub(crate) fn next_of<E: DeserializeOwned>(
        &mut self,
        types: &[&str],
    ) -> Result<Option<LogLine<E>>, SessionError> {
        while self.advance()? {
            if let Some(line) = self.current_of(types)? {
                return Ok(Some(line));
            }
        }
        Ok(None)
    }

    /// Moves to the next complete line. Returns false if there is none.
    pub(crate) fn advance(&mut self) -> Result<bool, SessionError> {
        self.text.clear();
        (&mut self.lines).take(MAX_LINE_MIB << 20).read_until(b'\n', &mut self.text)?;
        if self.text.len() as u64 == MAX_LINE_MIB << 20 {
            let cause = format!("it is longer than {MAX_LINE_MIB} MiB");
            return Err(self.unreadable(self.line + 1, cause));
        } else if !self.text.ends_with(b"\n") {
            return Ok(false);
        }
        self.line += 1;
        self.length += self.text.len() as u64;
        Ok(true)
    }

    /// Returns the current line as it is stored.
    pub(crate) fn text(&self) -> &[u8] {
        &self.text
    }

    /// Parses the current line if it is of one of `types`, or if that is empty.
    pub(crate) fn current_of<E: DeserializeOwned>(
        &self,
        types: &[&str],
    ) -> Result<Option<LogLine<E>>, SessionError> {
        let is_wanted =
            types.is_empty() || self.event_type().is_none_or(|kind| types.contains(&&*kind));
        let parsed = is_wanted.then(|| self.parse()).transpose();
        parsed.map_err(|error| self.unreadable(self.line, error.to_string()))
    }

    /// Returns the current line's event type. Lines that we wrote start with it, and any other line
    /// is parsed to find it.
    fn event_type(&self) -> Option<Cow<'_, str>> {
        match self.text.strip_prefix(br#"{"type":""#) {
            Some(rest) => rest.split(|byte| *byte == b'"').next().map(String::from_utf8_lossy),
            None => Some(
                serde_json::from_slice::<Value>(&self.text).ok()?["type"]
                    .as_str()?
                    .to_owned()
                    .into(),
            ),
        }
    }

    fn unreadable(&self, line: usize, cause: String) -> SessionError {
        SessionError::Unreadable { path: self.folder.join(LOG_FILE), line, cause }
    }

    fn parse<E: DeserializeOwned>(&self) -> io::Result<LogLine<E>> {
        let Envelope { format, agent, time, blobs } = serde_json::from_slice(&self.text)?;
        if let Some(newer) = format.filter(|&format| format > FORMAT) {
            return Err(io::Error::other(format!(
                "it is in format {newer}, and this release reads format {FORMAT}"
            )));
        }
        // A secret may have been unknown when the line was written.
        let secrets = harness_secrets::known();
        let event = if blobs.is_none() && secrets.name_in(&self.text).is_none() {
            serde_json::from_slice(&self.text)?
        } else {
            let mut value: Value = serde_json::from_slice(&self.text)?;
            blobs::move_in(
                &mut value,
                &self.folder.join(BLOBS_FOLDER),
                &blobs.unwrap_or_default(),
            )?;
            mask_event(&secrets, &mut value);
            serde_json::from_value(value)?
        };
        let agent = agent.filter(|agent| agent != MAIN_AGENT);
        Ok(LogLine { agent, time: time.unwrap_or_default(), event })
    }
}

fn agent_name<S: Serializer>(agent: &Option<String>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(agent.as_deref().unwrap_or(MAIN_AGENT))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::SessionEvent as Event;

    fn read(folder: &Path) -> (Vec<Event>, Reader) {
        let mut reader = Reader::open(folder).unwrap();
        let records = std::iter::from_fn(|| reader.next_of(&[]).unwrap());
        (records.map(|it| it.event).collect(), reader)
    }

    #[test]
    fn property_a_log_that_is_cut_anywhere_keeps_its_whole_lines_and_goes_on() {
        harness_fuzz::seeds(60, |random| {
            let folder = tempfile::tempdir().unwrap();
            let mut log = Log::create(folder.path()).unwrap();
            let mut written = Vec::new();
            for _ in 0..8 {
                let piece =
                    harness_fuzz::pick(random, &["", "\n", "\"\\", "🦀\0", r#"{"type":"blobs"}"#]);
                let text = piece.repeat(*harness_fuzz::pick(random, &[1, 50, 9000]));
                let event = match random.bool() {
                    true => Event::Notice { message: text },
                    false => {
                        // Keys that a JSON pointer must escape, and those of the line itself.
                        let keys = ["a/b", "~0", "", "blobs", "format"]
                            .map(|it| (it.to_owned(), text.clone().into()));
                        Event::CallStarted {
                            id: "1".into(),
                            name: text,
                            arguments: keys.into_iter().collect(),
                            parent: None,
                            wrapped: false,
                        }
                    }
                };
                log.append(None, &event).unwrap();
                written.push((event, log.length));
            }
            let cut = random.u64(..=log.length);
            log.file.set_len(cut).unwrap();
            let mut kept: Vec<_> =
                written.into_iter().filter(|(_, end)| *end <= cut).map(|(it, _)| it).collect();
            let (events, reader) = read(folder.path());
            assert_eq!(events, kept);

            log.resume_after(&reader).unwrap();
            kept.push(Event::Notice { message: "next".into() });
            log.append(None, kept.last().unwrap()).unwrap();
            assert_eq!(read(folder.path()).0, kept);
        });
    }
}

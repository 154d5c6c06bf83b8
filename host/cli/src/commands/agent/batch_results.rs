//! The file of a batch's results.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_loop::TurnResult;
use harness_prompt::task_file::TaskEntry;
use serde::Serialize;
use serde_json::Value;

const FORMAT: u32 = 1;
const MAX_LINE_MIB: u64 = 256;

/// A line of the results.
#[derive(Serialize)]
pub struct Outcome<'a> {
    format: u32,
    id: &'a str,
    task: &'a str,
    #[serde(flatten)]
    end: End<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum End<'a> {
    Ran(&'a TurnResult),
    NotStarted { status: &'static str, answer: &'static str, reason: String },
}

/// The results file. It is locked, so that only one batch writes it at a time.
pub struct Results {
    file: File,
    path: PathBuf,
    /// The id and the text of each task that is done.
    done: HashSet<(String, String)>,
}

impl<'a> Outcome<'a> {
    pub fn of(item: &'a TaskEntry, result: &'a Result<TurnResult>) -> Self {
        let end = match result {
            Ok(result) => End::Ran(result),
            Err(error) => {
                End::NotStarted { status: "failed", answer: "", reason: error.to_string() }
            }
        };
        Self { format: FORMAT, id: &item.id, task: &item.task, end }
    }
}

impl Results {
    pub fn open(path: PathBuf) -> Result<Self> {
        let refuse = |cause: &dyn std::fmt::Display| {
            Error::usage(format_args!("{} cannot take the results: {cause}", path.display()))
                .with_hint("Name another file with --output.")
        };
        let file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .mode(0o600)
            .open(&path)
            .map_err(|it| refuse(&it))?;
        if let Err(std::fs::TryLockError::WouldBlock) = file.try_lock() {
            return Err(refuse(&"another batch is writing to it"));
        }
        let (mut done, mut whole, mut line) = (HashSet::new(), 0, Vec::new());
        // A terminal or a pipe has no earlier results.
        let length = if file.metadata()?.is_file() { u64::MAX } else { 0 };
        let mut lines = BufReader::new((&file).take(length));
        for number in 1_u64.. {
            line.clear();
            (&mut lines)
                .take(MAX_LINE_MIB << 20)
                .read_until(b'\n', &mut line)
                .map_err(|it| refuse(&it))?;
            let result: Value = serde_json::from_slice(&line).unwrap_or_default();
            let start = br#"{"format":"#;
            match (result["id"].as_str(), result["task"].as_str(), result["status"].as_str()) {
                (Some(id), Some(task), Some("done")) => {
                    _ = done.insert((id.to_owned(), task.to_owned()))
                }
                (_, _, Some(_)) => {}
                // The line is blank, or was left incomplete when a batch was killed.
                _ if result.is_null()
                    && (line.starts_with(start) || start.starts_with(line.trim_ascii())) => {}
                _ => return Err(refuse(&format_args!("its line {number} is no result"))),
            }
            match line.last() {
                Some(b'\n') => {
                    whole += line.len() as u64;
                    continue;
                }
                Some(_) if line.len() as u64 == MAX_LINE_MIB << 20 => {
                    return Err(refuse(&format_args!("its line {number} is too long")));
                }
                Some(_) if result.is_null() => file.set_len(whole)?,
                Some(_) => (&file).write_all(b"\n")?,
                None => {}
            }
            break;
        }
        Ok(Self { file, path, done })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn has_done(&self, item: &TaskEntry) -> bool {
        self.done.contains(&(item.id.clone(), item.task.clone()))
    }

    pub fn add(&mut self, outcome: &Outcome<'_>) -> Result<()> {
        let line = serde_json::to_string(outcome).map_err(Error::failed)? + "\n";
        self.file.write_all(line.as_bytes()).map_err(|error| {
            Error::failed(format_args!("{} cannot be written: {error}", self.path.display()))
                .with_hint("Make room, and run the batch again. What is done is skipped.")
                .with_source(error)
        })
    }
}

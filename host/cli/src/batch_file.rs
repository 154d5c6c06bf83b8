//! A file of tasks, and the file of their results.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use harness::event::Sha256;
use harness::{Error, Result, TurnResult};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const MAX_MIB: u64 = 256;
const FORMAT: u32 = 1;
const LINE_FIX: &str = r#"Write each line as {"task": "…"}, perhaps with "id" and "images"."#;

#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct Item {
    #[serde(default, deserialize_with = "text_or_number")]
    pub id: String,
    #[serde(alias = "prompt", alias = "question")]
    pub task: String,
    #[serde(default)]
    pub images: Vec<PathBuf>,
}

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

/// Held by one batch at a time.
pub struct Results {
    file: File,
    path: PathBuf,
    /// The id and the text of each task that is done.
    done: HashSet<(String, String)>,
}

pub fn read(path: &Path) -> Result<Vec<Item>> {
    let refuse = |cause: String| Error::usage(format_args!("{}: {cause}", path.display()));
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take((MAX_MIB << 20) + 1).read_to_end(&mut bytes));
    read.map_err(|error| refuse(format!("{error}\nName a file of tasks.")))?;
    if bytes.len() as u64 > MAX_MIB << 20 {
        return Err(refuse(format!("it is larger than {MAX_MIB} MiB\nSplit it.")));
    }
    let text = harness::decode_text(&bytes).filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| refuse("it is not UTF-8 text\nSave it as UTF-8.".to_owned()))?;
    let is_json = path.extension().is_some_and(|it| {
        ["jsonl", "ndjson", "json"].iter().any(|json| it.eq_ignore_ascii_case(json))
    });
    let mut items = parse(&text, is_json).map_err(refuse)?;
    let folder = path.parent().unwrap_or(path);
    items
        .iter_mut()
        .flat_map(|item| &mut item.images)
        .for_each(|image| *image = folder.join(&image));
    Ok(items)
}

fn parse(text: &str, is_json: bool) -> Result<Vec<Item>, String> {
    let lines: Vec<_> = text.lines().flat_map(|line| line.split('\r')).collect();
    let is_blank = |line: &&str| line.trim().is_empty();
    let first = lines
        .iter()
        .find(|line| !is_blank(line))
        .ok_or("it has no task\nPart the tasks by blank lines, or write JSON Lines.")?;
    let start: String = first.chars().filter(|letter| !letter.is_whitespace()).take(3).collect();
    let mut items =
        if is_json || start == "[" || ["{\"", "[{\""].iter().any(|it| start.starts_with(it)) {
            let numbered = (1..).zip(&lines).filter(|(_, line)| !is_blank(line));
            numbered
                .map(|(number, line)| {
                    item(line).map_err(|cause| format!("line {number}: {cause}\n{LINE_FIX}"))
                })
                .collect::<Result<Vec<_>, _>>()?
        } else {
            let blocks = lines.split(is_blank).filter(|block| !block.is_empty());
            blocks
                .map(|block| Item {
                    id: String::new(),
                    task: block.join("\n").trim().to_owned(),
                    images: Vec::new(),
                })
                .collect()
        };

    // An id that comes from the task stays the same when others are added or moved.
    let (mut seen, mut ids) = (HashMap::<_, u32>::new(), HashSet::new());
    for item in &mut items {
        if item.id.is_empty() {
            let hash = format!(
                "{:.8}",
                Sha256::of(format!("{:?}", (&item.task, &item.images)).as_bytes())
            );
            let count = seen.entry(hash.clone()).or_default();
            *count += 1;
            item.id = if *count == 1 { hash } else { format!("{hash}-{count}") };
        }
        if !ids.insert(item.id.clone()) {
            return Err(format!("two tasks have the id {:?}\nGive each its own.", item.id));
        }
    }
    Ok(items)
}

fn item(line: &str) -> Result<Item, String> {
    let item = match serde_json::from_str(line.trim_start_matches('\u{FEFF}')) {
        Ok(Value::String(task)) => Item { id: String::new(), task, images: Vec::new() },
        Ok(object @ Value::Object(_)) => {
            Item::deserialize(object).map_err(|error| error.to_string())?
        }
        Ok(_) => return Err("it is not a JSON object".to_owned()),
        Err(error) => return Err(format!("it is not JSON, from column {} on", error.column())),
    };
    if item.task.trim().is_empty() { Err("the task is empty".to_owned()) } else { Ok(item) }
}

fn text_or_number<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::String(text) => Ok(text),
        Value::Null => Ok(String::new()),
        Value::Number(number) => Ok(number.to_string()),
        _ => Err(serde::de::Error::custom("an id is a string or a number")),
    }
}

impl<'a> Outcome<'a> {
    pub fn of(item: &'a Item, result: &'a Result<TurnResult>) -> Self {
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
            Error::usage(format_args!(
                "{} cannot take the results: {cause}\nName another file with --output.",
                path.display()
            ))
        };
        let mut file = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(&path)
            .map_err(|it| refuse(&it))?;
        if let Err(std::fs::TryLockError::WouldBlock) = file.try_lock() {
            return Err(refuse(&"another batch is writing to it"));
        }
        let mut bytes = Vec::new();
        if file.metadata()?.is_file() {
            file.read_to_end(&mut bytes).map_err(|it| refuse(&it))?;
        }
        let mut done = HashSet::new();
        for (number, line) in (1..).zip(bytes.split(|byte| *byte == b'\n')) {
            let result: Value = serde_json::from_slice(line).unwrap_or_default();
            let start = br#"{"format":"#;
            match (result["id"].as_str(), result["task"].as_str(), result["status"].as_str()) {
                (Some(id), Some(task), Some("done")) => {
                    _ = done.insert((id.to_owned(), task.to_owned()))
                }
                (_, _, Some(_)) => {}
                // Blank, or torn by a kill.
                _ if result.is_null()
                    && (line.starts_with(start) || start.starts_with(line.trim_ascii())) => {}
                _ => return Err(refuse(&format_args!("its line {number} is no result"))),
            }
        }
        if bytes.last().is_some_and(|last| *last != b'\n') {
            let whole = bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
            match serde_json::from_slice::<Value>(&bytes[whole..]) {
                Ok(_) => file.write_all(b"\n")?,
                Err(_) => file.set_len(whole as u64)?,
            }
        }
        Ok(Self { file, path, done })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn has_done(&self, item: &Item) -> bool {
        self.done.contains(&(item.id.clone(), item.task.clone()))
    }

    pub fn add(&mut self, outcome: &Outcome<'_>) -> Result<()> {
        let line = serde_json::to_string(outcome).map_err(Error::failed)? + "\n";
        self.file.write_all(line.as_bytes()).map_err(|error| {
            Error::failed(format_args!("{} cannot be written: {error}\nMake room, and run the batch again. What is done is skipped.", self.path.display()))
        })
    }
}

//! Reads a file of tasks or questions: JSON Lines, or text separated by blank lines.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_fs::Digest;
use serde::Deserialize;
use serde_json::Value;

const MAX_MIB: u64 = 256;
const LINE_HINT: &str = r#"Write each line as {"task": "…"}, perhaps with "id" and "images"."#;

/// One task from a task file.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct TaskEntry {
    #[serde(default, deserialize_with = "text_or_number")]
    pub id: String,
    #[serde(alias = "prompt", alias = "question")]
    pub task: String,
    #[serde(default)]
    pub images: Vec<PathBuf>,
    /// The expected answer, which only benchmarks use.
    #[serde(default)]
    pub answer: Value,
}

pub fn read_entries(path: &Path) -> Result<Vec<TaskEntry>> {
    let text = read_text(path, "Name a file of tasks.")?;
    if path
        .extension()
        .is_some_and(|it| ["csv", "tsv"].iter().any(|table| it.eq_ignore_ascii_case(table)))
    {
        return Err(Error::usage(format_args!("{}: a table is not read", path.display()))
            .with_hint(LINE_HINT));
    }
    let is_json = path.extension().is_some_and(|it| {
        ["jsonl", "ndjson", "json"].iter().any(|json| it.eq_ignore_ascii_case(json))
    });
    let mut items = parse(&text, is_json).map_err(|error| error.context(path.display()))?;
    let folder = path.parent().unwrap_or(path);
    items
        .iter_mut()
        .flat_map(|item| &mut item.images)
        .for_each(|image| *image = folder.join(&image));
    Ok(items)
}

/// Reads a text file or a pipe, in any system's usual encoding. `fix` is the hint to show if it
/// cannot be read.
pub fn read_text(path: &Path, fix: &str) -> Result<String> {
    let text = File::open(path)
        .and_then(|file| harness_packaging::document::read_text(file, MAX_MIB << 10));
    let (cause, fix) = match text {
        Ok(text) if !text.contains('\0') => return Ok(text),
        Err(error) if error.kind() == ErrorKind::FileTooLarge => (error.to_string(), "Split it."),
        Err(error) if error.kind() != ErrorKind::InvalidData => (error.to_string(), fix),
        _ => ("it is not UTF-8 text".to_owned(), "Save it as UTF-8."),
    };
    Err(Error::usage(format_args!("{}: {cause}", path.display())).with_hint(fix))
}

fn parse(text: &str, is_json: bool) -> Result<Vec<TaskEntry>> {
    let lines: Vec<_> = text.lines().flat_map(|line| line.split('\r')).collect();
    let is_blank = |line: &&str| line.trim().is_empty();
    let first = lines.iter().find(|line| !is_blank(line)).ok_or_else(|| {
        Error::usage("it has no task")
            .with_hint("Part the tasks by blank lines, or write JSON Lines.")
    })?;
    let start: String =
        first.chars().filter(|character| !character.is_whitespace()).take(3).collect();
    if start.starts_with('[') && serde_json::from_str::<Vec<Value>>(text).is_ok() {
        return Err(Error::usage("it is one JSON array")
            .with_hint(format_args!("{LINE_HINT} `jq -c '.[]'` does that.")));
    }
    let mut items =
        if is_json || start == "[" || ["{\"", "[{\""].iter().any(|it| start.starts_with(it)) {
            let numbered = (1..).zip(&lines).filter(|(_, line)| !is_blank(line));
            numbered
                .map(|(number, line)| {
                    item(line).map_err(|cause| {
                        Error::usage(format_args!("line {number}: {cause}")).with_hint(LINE_HINT)
                    })
                })
                .collect::<Result<Vec<_>, _>>()?
        } else {
            let blocks = lines.split(is_blank).filter(|block| !block.is_empty());
            blocks
                .map(|block| TaskEntry {
                    task: block
                        .iter()
                        .map(|line| line.trim_end())
                        .collect::<Vec<_>>()
                        .join("\n")
                        .trim()
                        .to_owned(),
                    ..TaskEntry::default()
                })
                .collect()
        };

    // An id that is derived from the task stays the same when other tasks are added or moved.
    let mut seen = HashMap::<_, u32>::new();
    let mut ids = HashSet::new();
    for item in &mut items {
        if item.id.is_empty() {
            let hash = format!(
                "{:.8}",
                Digest::of(format!("{:?}", (&item.task, &item.images)).as_bytes())
            );
            let count = seen.entry(hash.clone()).or_default();
            *count += 1;
            item.id = if *count == 1 { hash } else { format!("{hash}-{count}") };
        }
        if !ids.insert(item.id.clone()) {
            return Err(Error::usage(format_args!("two tasks have the id {:?}", item.id))
                .with_hint("Give each its own."));
        }
    }
    Ok(items)
}

fn item(line: &str) -> Result<TaskEntry, String> {
    let item = match serde_json::from_str(line.trim_start_matches('\u{FEFF}')) {
        Ok(Value::String(task)) => TaskEntry { task, ..TaskEntry::default() },
        Ok(Value::Object(fields))
            if fields.get("image").is_some_and(|it| !it.is_null() && it != "") =>
        {
            return Err("it has `image`, where `images` is a list of paths".to_owned());
        }
        Ok(object @ Value::Object(_)) => {
            TaskEntry::deserialize(object).map_err(|error| error.to_string())?
        }
        Ok(_) => return Err("it is not a JSON object".to_owned()),
        Err(error) if error.to_string().starts_with("recursion") => {
            return Err("it is not JSON of at most 128 levels".to_owned());
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzz_every_task_has_text_and_an_id_of_its_own() {
        let samples = [
            "{\"id\": 1, \"task\": \"é\", \"answer\": \"**1,200.50.\"}\r\n\"b\"\n",
            "FINAL ANSWER: '-.5', İ\n \n\ra\n\na",
        ];
        harness_fuzz::fuzz(2000, &samples, |text| {
            let items = parse(text, false).unwrap_or_default();
            assert_eq!(items.iter().map(|it| &it.id).collect::<HashSet<_>>().len(), items.len());
            assert!(items.iter().all(|item| !item.task.trim().is_empty()));
        });
    }
}

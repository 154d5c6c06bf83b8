//! Graders for native tasks. Each checks one condition on a command, a file or the answer.

use std::num::NonZeroU32;
use std::path::Path;
use std::time::Duration;

use harness_base::Result;
use harness_config::Settings;
use harness_packaging::document;
use harness_runtime::shell::run_in_new_jail;
use serde::Deserialize;

use crate::answer::Expected;
use crate::attempt::Attempt;
use crate::files::ProjectPath;

const DEFAULT_SECONDS: u32 = 600;

#[derive(Debug, Deserialize)]
#[serde(try_from = "Table")]
pub(crate) enum Grader {
    Command { script: String, prints: String, timeout: Duration },
    File { path: ProjectPath, equals: Option<String>, contains: String },
    Answer(Expected),
}

/// A `[[grade]]` table as written in `bench.toml`, before validation.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    command: Option<String>,
    prints: Option<String>,
    timeout_seconds: Option<NonZeroU32>,
    file: Option<ProjectPath>,
    equals: Option<String>,
    contains: Option<String>,
    answer: Option<Expected>,
}

impl TryFrom<Table> for Grader {
    type Error = &'static str;

    fn try_from(table: Table) -> Result<Self, Self::Error> {
        let Table { command, prints, timeout_seconds, file, equals, contains, answer } = table;
        let of_command = prints.is_some() || timeout_seconds.is_some();
        let of_file = equals.is_some() || contains.is_some();
        Ok(match (command, file, answer) {
            (Some(script), None, None) if !of_file && !script.trim().is_empty() => Self::Command {
                script: document::without_crlf(&script),
                prints: document::without_crlf(&prints.unwrap_or_default()),
                timeout: Duration::from_secs(
                    timeout_seconds.map_or(DEFAULT_SECONDS, NonZeroU32::get).into(),
                ),
            },
            (None, Some(path), None) if !of_command => Self::File {
                path,
                equals: equals.as_deref().map(document::without_crlf),
                contains: document::without_crlf(&contains.unwrap_or_default()),
            },
            (None, None, Some(expected)) if !of_command && !of_file => Self::Answer(expected),
            _ => {
                return Err("a grader is a `command` (with `prints`, `timeout_seconds`), \
                            a `file` (with `equals`, `contains`) or an `answer`");
            }
        })
    }
}

impl Grader {
    /// Returns why the condition is not met, or `None` if it is. Fails only if the check cannot
    /// run.
    pub(crate) async fn failure_reason(
        &self,
        attempt: &Attempt<'_>,
        settings: &Settings,
        answer: &str,
    ) -> Result<Option<String>> {
        Ok(match self {
            Self::Answer(expected) => expected.failure_reason(answer),
            Self::File { path: ProjectPath(path), equals, contains } => {
                let fault = match text_inside(settings.folder(), path) {
                    None => "is not there as a text file".to_owned(),
                    Some(text) if equals.as_ref().is_some_and(|it| it.trim() != text.trim()) => {
                        "does not have the expected text".to_owned()
                    }
                    Some(text) if !text.contains(contains) => format!("lacks {contains:?}"),
                    Some(_) => return Ok(None),
                };
                Some(format!("{} {fault}", path.display()))
            }
            Self::Command { script, prints, timeout } => {
                let ended = run_in_new_jail(settings, script, *timeout, attempt.cancel).await?;
                attempt.log(&format!("$ {script}\n{}", ended.output))?;
                if ended.exit_code != Some(0) {
                    Some(format!("the grader {}", ended.describe()))
                } else {
                    let is_missing = !ended.output.contains(prints);
                    is_missing.then(|| format!("the grader did not print {prints:?}"))
                }
            }
        })
    }
}

/// Reads a text file in the project. Returns `None` if the path resolves to outside the project, so
/// that a symlink to the task's solution does not pass.
fn text_inside(project: &Path, path: &Path) -> Option<String> {
    let real = project.join(path).canonicalize().ok().filter(|it| it.starts_with(project))?;
    Some(document::without_crlf(&document::decode(&document::read_if_exists(&real).ok()??)?))
}

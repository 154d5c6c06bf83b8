//! Runs native tasks, which need no container. A native task is a folder with a `bench.toml`, or a
//! question with an expected answer.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use harness_base::{Error, Result, shell_word};
use harness_config::Settings;
use harness_packaging::document::{self, Format};
use harness_prompt::task_file::TaskEntry;
use harness_runtime::shell::run_in_new_jail;
use serde::Deserialize;

use crate::Actor;
use crate::answer::{self, Expected};
use crate::attempt::Attempt;
use crate::files::{ProjectPath, TrialDir};
use crate::grader::Grader;
use crate::trial::Grade;

pub(crate) const FILE: &str = "bench.toml";
const HINT: &str = "Give it a `task` and at least one [[grade]], as docs/bench.md shows.";
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Native {
    #[serde(default, rename = "format")]
    _format: Format,
    task: String,
    /// The paths that are restored to their original state before grading.
    #[serde(default)]
    tests: Vec<ProjectPath>,
    /// The programs that the task requires.
    #[serde(default)]
    needs: Vec<String>,
    until: Option<String>,
    max_steps: Option<NonZeroU32>,
    max_seconds: Option<NonZeroU32>,
    grade: Vec<Grader>,
    #[serde(skip)]
    images: Vec<PathBuf>,
    /// The task's folder, or `None` for a question.
    #[serde(skip)]
    folder: Option<PathBuf>,
}

impl Native {
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let bytes = document::read_at_most(&path, document::MAX_CONFIG_MIB)?.unwrap_or_default();
        let task: Self = document::parse(&bytes, path.display(), HINT)?;
        if task.task.trim().is_empty() || task.grade.is_empty() {
            return Err(
                Error::usage(format_args!("{} is not complete", path.display())).with_hint(HINT)
            );
        }
        Ok(Self {
            folder: Some(folder.to_owned()),
            task: document::without_crlf(&task.task),
            ..task
        })
    }

    pub(crate) fn question(TaskEntry { task, images, answer, .. }: TaskEntry) -> Result<Self> {
        let expected = Expected::try_from(answer).map_err(|cause| {
            Error::usage("it has no answer to grade by")
                .with_hint(format_args!("Add one: {cause}."))
        })?;
        Ok(Self { task, images, grade: vec![Grader::Answer(expected)], ..Self::default() })
    }

    /// Returns the text that this task adds to the system prompt.
    pub(crate) fn role(&self) -> Option<&'static str> {
        self.expected().map(|_| answer::ROLE_PROMPT)
    }

    pub(crate) async fn run(&self, attempt: &mut Attempt<'_>) -> Result<Grade> {
        let trial_dir = TrialDir::new()?;
        self.subfolder("project").iter().try_for_each(|it| trial_dir.overlay(it))?;
        let max_time = self.max_seconds.map(|it| Duration::from_secs(it.get().into()));
        let settings = attempt
            .settings
            .for_run(
                trial_dir.project.clone(),
                self.role().map(str::to_owned).into_iter().collect(),
            )?
            .reproducible()
            .with_limits(self.max_steps.map(NonZeroU32::get), max_time);
        self.check_needs(attempt, &settings).await?;

        let answer = match attempt.actor {
            Actor::Model(model) => {
                let (agent, answer) =
                    attempt.act(&**model, &settings, self.message(&settings)?).await?;
                // Stop the agent's subprocesses, so that none can modify the restored tests.
                agent.close();
                answer
            }
            Actor::Reference => self.solve(&trial_dir)?,
            Actor::Untouched => String::new(),
        };

        if let Some((original, hidden)) = self.subfolder("project").zip(self.subfolder("hidden")) {
            self.tests.iter().try_for_each(|path| trial_dir.restore(&original, path))?;
            trial_dir.overlay(&hidden)?;
        }
        for grader in &self.grade {
            if let Some(failure_reason) = grader.failure_reason(attempt, &settings, &answer).await?
            {
                return Ok(Grade::of(Some(failure_reason)));
            }
        }
        Ok(Grade::of(None))
    }

    /// Fails if a required program is missing. Checking first avoids paying for a model call, and
    /// keeps a missing program from counting as the model's failure.
    async fn check_needs(&self, attempt: &Attempt<'_>, settings: &Settings) -> Result<()> {
        for program in &self.needs {
            let lookup = format!("command -v -- {}", shell_word(program));
            let ended = run_in_new_jail(settings, &lookup, LOOKUP_TIMEOUT, attempt.cancel).await?;
            if ended.exit_code != Some(0) {
                return Err(Error::failed(format_args!(
                    "it needs {program}, which commands in the jail cannot find"
                ))
                .with_hint("Install it."));
            }
        }
        Ok(())
    }

    fn message(&self, settings: &Settings) -> Result<harness_prompt::Task> {
        let task = self.until.iter().fold(self.task.trim().into(), harness_prompt::Task::until);
        task.with_picture_files(settings, &self.images)
    }

    /// Applies the reference solution, and returns the reference answer.
    fn solve(&self, trial_dir: &TrialDir) -> Result<String> {
        match self.subfolder("solution").filter(|it| it.is_dir()) {
            Some(solution) => trial_dir.overlay(&solution)?,
            None if self.expected().is_some() => {}
            None => {
                return Err(Error::usage("it has no reference")
                    .with_hint("Put the fixed files in solution/."));
            }
        }
        Ok(self.expected().map(Expected::reference).unwrap_or_default())
    }

    fn expected(&self) -> Option<&Expected> {
        self.grade.iter().find_map(|grader| match grader {
            Grader::Answer(expected) => Some(expected),
            _ => None,
        })
    }

    fn subfolder(&self, name: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(name))
    }
}

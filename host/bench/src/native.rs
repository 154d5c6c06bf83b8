//! A task that needs no container: a folder with a `bench.toml`, or a question.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use harness::document::{self, Format};
use harness::{Error, Result, Settings, shell_word};
use serde::Deserialize;

use crate::answer::{self, Expected};
use crate::attempt::Attempt;
use crate::files::{Inside, Workplace};
use crate::grader::Grader;
use crate::trial::Grade;
use crate::{Actor, Item};

pub(crate) const FILE: &str = "bench.toml";
const FIX: &str = "Give it a `task` and at least one [[grade]], as docs/bench.md shows.";
const LOOKUP_TIME: Duration = Duration::from_secs(60);

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Native {
    #[serde(default, rename = "format")]
    _format: Format,
    task: String,
    /// Put back as they were before grading.
    #[serde(default)]
    tests: Vec<Inside>,
    /// Programs.
    #[serde(default)]
    needs: Vec<String>,
    until: Option<String>,
    max_steps: Option<NonZeroU32>,
    max_seconds: Option<NonZeroU32>,
    grade: Vec<Grader>,
    #[serde(skip)]
    images: Vec<PathBuf>,
    /// A question has none.
    #[serde(skip)]
    folder: Option<PathBuf>,
}

impl Native {
    pub(crate) fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let bytes = document::read_at_most(&path, document::MAX_TYPED_MIB)?.unwrap_or_default();
        let task: Self = document::parse(&bytes, path.display(), FIX)?;
        if task.task.trim().is_empty() || task.grade.is_empty() {
            return Err(Error::usage(format_args!("{} is not complete\n{FIX}", path.display())));
        }
        Ok(Self {
            folder: Some(folder.to_owned()),
            task: document::without_crlf(&task.task),
            ..task
        })
    }

    pub(crate) fn question(Item { task, images, answer, .. }: Item) -> Result<Self> {
        let expected = Expected::try_from(answer).map_err(|cause| {
            Error::usage(format_args!("it has no answer to grade by\nAdd one: {cause}."))
        })?;
        Ok(Self { task, images, grade: vec![Grader::Answer(expected)], ..Self::default() })
    }

    /// What it adds to the system prompt.
    pub(crate) fn role(&self) -> Option<&'static str> {
        self.expected().map(|_| answer::ROLE_PROMPT)
    }

    pub(crate) async fn run(&self, attempt: &mut Attempt<'_>) -> Result<Grade> {
        let place = Workplace::new()?;
        self.part("project").iter().try_for_each(|it| place.overlay(it))?;
        let max_time = self.max_seconds.map(|it| Duration::from_secs(it.get().into()));
        let settings = attempt
            .settings
            .for_run(place.project.clone(), self.role().map(str::to_owned).into_iter().collect())?
            .with_limits(self.max_steps.map(NonZeroU32::get), max_time);
        self.check_needs(attempt, &settings).await?;

        let answer = match attempt.actor {
            Actor::Model(model) => {
                let (agent, answer) =
                    attempt.act(&**model, &settings, self.message(&settings)?).await?;
                // Nothing that it started may touch the tests once they are back.
                agent.close();
                answer
            }
            Actor::Reference => self.solve(&place)?,
            Actor::Untouched => String::new(),
        };

        if let Some((original, hidden)) = self.part("project").zip(self.part("hidden")) {
            self.tests.iter().try_for_each(|path| place.restore(&original, path))?;
            place.overlay(&hidden)?;
        }
        for grader in &self.grade {
            if let Some(objection) = grader.objection(attempt, &settings, &answer).await? {
                return Ok(Grade::of(Some(objection)));
            }
        }
        Ok(Grade::of(None))
    }

    /// Before the model is paid for, and so that a missing program is not taken for its failure.
    async fn check_needs(&self, attempt: &Attempt<'_>, settings: &Settings) -> Result<()> {
        for program in &self.needs {
            let lookup = format!("command -v -- {}", shell_word(program));
            let ended = settings.run_in_jail(&lookup, LOOKUP_TIME, attempt.cancel).await?;
            if ended.exit_code != Some(0) {
                return Err(Error::failed(format_args!(
                    "it needs {program}, which commands in the jail cannot find\nInstall it."
                )));
            }
        }
        Ok(())
    }

    fn message(&self, settings: &Settings) -> Result<harness::Task> {
        let task = self.until.iter().fold(self.task.trim().into(), harness::Task::until);
        self.images.iter().try_fold(task, |task, path| task.with_picture_file(settings, path))
    }

    /// Returns the answer.
    fn solve(&self, place: &Workplace) -> Result<String> {
        match self.part("solution").filter(|it| it.is_dir()) {
            Some(solution) => place.overlay(&solution)?,
            None if self.expected().is_some() => {}
            None => {
                return Err(Error::usage("it has no reference\nPut the fixed files in solution/."));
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

    fn part(&self, name: &str) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(name))
    }
}

//! Reads and writes a run's output folder, which holds `setup.json`, `spent.json`, `report.json`
//! and `trials/TASK/REPEAT/`.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_fs::{AtomicFile, Digest};
use harness_packaging::document;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Difference, Report, Setup, Task, TaskScore, Trial};

const SETUP: &str = "setup.json";
const SPENT: &str = "spent.json";
const RESULT: &str = "result.json";
const REPORT: &str = "report.json";

/// Where a run is kept.
#[derive(Debug)]
pub enum OutputFolder {
    /// Uses this folder. If it holds a run with the same setup, that run is resumed.
    At(PathBuf),
    /// Creates a new folder under this one.
    NewIn(PathBuf),
    /// Resumes the latest run under this folder that has the same setup.
    LatestIn(PathBuf),
}

/// A run's output folder, locked so that only one run uses it at a time.
#[derive(Debug)]
pub(crate) struct Records {
    pub(crate) folder: PathBuf,
    _lock: File,
}

impl Records {
    pub(crate) fn open(output: &OutputFolder, setup: &Setup) -> Result<Self> {
        let folder = match output {
            OutputFolder::At(folder) => folder.clone(),
            OutputFolder::NewIn(runs) => {
                let now = jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S-%3f");
                runs.join(format!("{now}-{}", file_name(&setup.suite)))
            }
            OutputFolder::LatestIn(runs) => latest(runs, setup)?,
        };
        let refuse = |cause: &dyn std::fmt::Display| {
            Error::usage(format_args!("{} cannot take this run: {cause}", folder.display()))
                .with_hint("Name another folder with --output.")
        };
        let opened = std::fs::create_dir_all(&folder).and_then(|()| File::open(&folder));
        let lock = opened.map_err(|error| refuse(&error))?;
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            return Err(refuse(&"another run is using it"));
        }
        match read::<Setup>(&folder.join(SETUP))? {
            Some(earlier) => {
                let changed =
                    earlier.differences(setup).into_iter().map(|Difference { what, a, b }| {
                        let [a, b] = [a, b].map(|it| it.unwrap_or_else(|| "none".to_owned()));
                        format!("{what} was {a} and is {b}")
                    });
                let changed: Vec<_> = changed.collect();
                if !changed.is_empty() {
                    return Err(refuse(&format_args!(
                        "it has one whose {}",
                        changed.join(", and ")
                    )));
                }
            }
            None if fs_err::read_dir(&folder)?.next().is_some() => {
                return Err(refuse(&"it has other files"));
            }
            None => write(&folder.join(SETUP), setup)?,
        }
        Ok(Self { folder: fs_err::canonicalize(&folder)?, _lock: lock })
    }

    /// Loads a saved trial. Returns `None` if it is missing or corrupt, or if the task has changed,
    /// so that the trial runs again.
    pub(crate) fn trial(&self, task: &Task, repeat: u32) -> Option<Trial> {
        let trial: Trial = read(&self.trial_folder(&task.name, repeat).join(RESULT)).ok()??;
        (trial.task_sha256 == task.sha256).then_some(trial)
    }

    /// Creates an empty folder for a trial's files, and returns it with the number of earlier
    /// tries. The previous try's folder is renamed to `REPEAT.old-N`.
    pub(crate) fn begin(&self, task: &Task, repeat: u32) -> Result<(PathBuf, usize)> {
        let folder = self.trial_folder(&task.name, repeat);
        let old = |number: usize| folder.with_extension(format!("old-{number}"));
        let mut earlier = (1..).take_while(|number| old(*number).exists()).count();
        if folder.exists() {
            earlier += 1;
            fs_err::rename(&folder, old(earlier))?;
        }
        fs_err::create_dir_all(&folder)?;
        Ok((folder, earlier))
    }

    /// Returns the total spent in US dollars, including the cost of trials that do not count.
    pub(crate) fn spent(&self) -> Result<f64> {
        Ok(read(&self.folder.join(SPENT))?.unwrap_or_default())
    }

    pub(crate) fn set_spent(&self, dollars: f64) -> Result<()> {
        write(&self.folder.join(SPENT), &dollars)
    }

    /// Returns the tasks of the last saved report.
    pub(crate) fn reported(&self) -> Vec<TaskScore> {
        read::<Report>(&self.folder.join(REPORT))
            .ok()
            .flatten()
            .map(|it| it.tasks)
            .unwrap_or_default()
    }

    pub(crate) fn save_trial(&self, trial: &Trial) -> Result<()> {
        write(&self.trial_folder(&trial.task, trial.repeat).join(RESULT), trial)
    }

    pub(crate) fn save_report(&self, report: &Report) -> Result<()> {
        write(&self.folder.join(REPORT), report)
    }

    fn trial_folder(&self, task: &str, repeat: u32) -> PathBuf {
        self.folder.join("trials").join(file_name(task)).join(repeat.to_string())
    }
}

impl Report {
    /// Reads a report from its file, or from the folder of its run.
    pub fn read(path: &Path) -> Result<Self> {
        let file = if path.is_dir() { path.join(REPORT) } else { path.to_owned() };
        read(&file)?.ok_or_else(|| {
            Error::usage(format_args!("there is no {}", file.display()))
                .with_hint("Name a report, or the folder of a run that has ended.")
        })
    }
}

fn latest(runs: &Path, setup: &Setup) -> Result<PathBuf> {
    let folders = std::fs::read_dir(runs).into_iter().flatten().flatten().map(|it| it.path());
    let is_same = |folder: &PathBuf| matches!(read::<Setup>(&folder.join(SETUP)), Ok(Some(it)) if it.differences(setup).is_empty());
    folders.filter(is_same).max().ok_or_else(|| {
        Error::usage(format_args!(
            "no run of {} in {} has this model, prompt, packages and settings",
            setup.suite,
            runs.display()
        ))
        .with_hint("Leave out --resume, or name the run with --output to see what differs.")
    })
}

/// Converts `name` to a safe file name that is unique even on a case-insensitive file system.
fn file_name(name: &str) -> String {
    let is_safe = |letter: char| matches!(letter, 'a'..='z' | '0'..='9' | '-' | '_');
    let lower = name.to_ascii_lowercase();
    let safe: String =
        lower.chars().map(|it| if is_safe(it) { it } else { '-' }).take(100).collect();
    if safe == name && !name.is_empty() {
        return safe;
    }
    format!("{safe}.{:.12}", Digest::of(name.as_bytes()))
}

fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let parse = |bytes: Vec<u8>| {
        serde_json::from_str(&document::decode_lossy(&bytes)).map_err(|error| {
            Error::usage(format_args!(
                "{} is not what `harness bench` writes: {error}",
                path.display()
            ))
            .with_hint("If a newer harness wrote it, use that.")
            .with_source(error)
        })
    };
    document::read_if_exists(path)?.map(parse).transpose()
}

fn write(path: &Path, value: &impl Serialize) -> Result<()> {
    let text = serde_json::to_string_pretty(value).map_err(Error::from_source)? + "\n";
    AtomicFile::new(path).write(text.as_bytes()).map_err(|error| {
        Error::from(error).with_hint("Make room, and resume the run. What is graded is kept.")
    })
}

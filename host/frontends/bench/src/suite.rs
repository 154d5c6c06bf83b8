//! Finds a suite and reads its tasks. A task that cannot be read stays in the list, with its error.

use std::path::{Path, PathBuf};
use std::time::Instant;

use harness_base::{Error, Result};
use harness_config::Settings;
use harness_fs::Digest;
use harness_packaging::document::{Format, closest};
use harness_prompt::task_file::{self, TaskEntry, read_entries};
use harness_runtime::Catalog;
use include_dir::{Dir, include_dir};
use tempfile::TempDir;

use crate::attempt::Attempt;
use crate::harbor::{self, Harbor};
use crate::native::{self, Native};
use crate::{Trial, Verdict, files};

static BUILT_IN: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/suites");

/// A named list of tasks.
#[derive(Debug)]
pub struct Suite {
    pub name: String,
    pub tasks: Vec<Task>,
    /// The suite's file or folder, which contains the solutions.
    pub(crate) source: PathBuf,
    _unpacked: Option<TempDir>,
}

/// One task of a suite. Its hash shows whether a saved trial ran the same version of the task.
#[derive(Debug)]
pub struct Task {
    pub name: String,
    pub sha256: String,
    pub(crate) work: Result<Work>,
}

#[derive(Debug)]
pub(crate) enum Work {
    Native(Native),
    Harbor(Box<Harbor>),
}

/// Selects tasks by name before they are read, because hashing a task can be slow.
struct TaskFilter<'a>(Option<&'a [String]>);

impl Suite {
    /// Lists the built-in suites, and the packages' suites as `PACKAGE/NAME`.
    pub fn names(settings: &Settings, catalog: &Catalog) -> Result<Vec<String>> {
        let built_in = BUILT_IN.dirs().map(|it| name_of(it.path()));
        Ok(built_in
            .chain(package_suites(settings, catalog)?.into_iter().map(|(name, _)| name))
            .collect())
    }

    /// Opens the suite `wanted`, which is a path or a name from [`Self::names`]. If `only` is
    /// given, reads just those tasks.
    pub fn open(
        wanted: &str,
        only: Option<&[String]>,
        settings: &Settings,
        catalog: &Catalog,
    ) -> Result<Self> {
        let mut name = wanted.to_owned();
        let mut unpacked = None;
        let source = if let Some(built_in) = BUILT_IN.dirs().find(|it| it.path() == wanted) {
            let root = unpacked.insert(TempDir::with_prefix("harness-suite-")?).path();
            fs_err::create_dir(root.join(wanted))?;
            built_in.extract(root)?;
            root.join(wanted)
        } else if let Ok(path) = Path::new(wanted).canonicalize() {
            name = name_of(&path);
            path
        } else {
            let path;
            (name, path) = find_package_suite(wanted, settings, catalog)?;
            path
        };
        let filter = TaskFilter(only);
        let tasks = if source.is_dir() {
            read_task_folders(&source, filter)?
        } else {
            read_questions(&source, filter)?
        };
        Ok(Self { name, tasks, source, _unpacked: unpacked })
    }

    /// Reads a file with one task name per line. Lines that start with `#` are comments.
    pub fn read_task_list(path: &Path) -> Result<Vec<String>> {
        let text = task_file::read_text(path, "Name a file with a task on each line.")?;
        let lines = text.split(['\n', '\r']).map(|line| line.trim_matches('\u{FEFF}').trim());
        let names = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
        Ok(names.map(str::to_owned).collect())
    }
}

impl Task {
    /// Returns the error that keeps this task from running, if there is one.
    pub fn problem(&self) -> Option<&Error> {
        self.work.as_ref().err()
    }

    /// Runs and grades one trial. An error is recorded in the trial as [`Verdict::Error`].
    pub(crate) async fn run(&self, mut attempt: Attempt<'_>, repeat: u32) -> Trial {
        let start = Instant::now();
        let grade = match &self.work {
            Ok(Work::Native(native)) => native.run(&mut attempt).await,
            Ok(Work::Harbor(harbor)) => harbor.run(&mut attempt).await,
            Err(broken) => Err(broken.clone()),
        };
        let (verdict, reward, reason) = match grade {
            Ok(grade) if grade.reward >= 1.0 => (Verdict::Passed, Some(grade.reward), None),
            Ok(grade) => (Verdict::Failed, Some(grade.reward), grade.reason),
            Err(error) => (Verdict::Error, None, Some(error.to_string())),
        };
        Trial {
            format: Format,
            task: self.name.clone(),
            task_sha256: self.sha256.clone(),
            repeat,
            verdict,
            reward,
            reason,
            notes: attempt.notes,
            turn: attempt.turn,
            seconds: start.elapsed().as_secs_f64(),
        }
    }

    fn in_folder(folder: &Path) -> Self {
        let digest = files::digest(folder);
        let work = digest.clone().and_then(|digest| match folder.join(native::FILE).exists() {
            true => Native::read(folder).map(Work::Native),
            false => Harbor::read(folder, &digest).map(|it| Work::Harbor(it.into())),
        });
        Self { name: name_of(folder), sha256: digest.unwrap_or_default(), work }
    }

    /// Builds a task from a question. Its images must be inside `folder`, because an untrusted
    /// suite could otherwise name any of the user's files.
    fn of_question(item: TaskEntry, folder: &Path) -> Self {
        let is_outside = |it: &&PathBuf| !it.canonicalize().is_ok_and(|it| it.starts_with(folder));
        if let Some(picture) = item.images.iter().find(is_outside) {
            let cause =
                format!("there is no picture {} beneath {}", picture.display(), folder.display());
            let error = Error::usage(cause).with_hint("Put it there.");
            return Self { name: item.id, sha256: String::new(), work: Err(error) };
        }
        let pictures = item.images.iter().map(|path| {
            let bytes = harness_packaging::document::read_if_exists(path).ok().flatten();
            Digest::of(&bytes.unwrap_or_default()).to_string()
        });
        let whole = serde_json::json!([item.task, item.answer, pictures.collect::<Vec<_>>()]);
        let sha256 = Digest::of(whole.to_string().as_bytes()).to_string();
        Self { name: item.id.clone(), sha256, work: Native::question(item).map(Work::Native) }
    }
}

impl TaskFilter<'_> {
    fn select<T>(&self, mut all: Vec<(String, T)>) -> Result<impl Iterator<Item = T>> {
        if let Self(Some(only)) = self {
            let names = || all.iter().map(|(name, _)| name.as_str());
            let known: std::collections::HashSet<_> = names().collect();
            if let Some(unknown) = only.iter().find(|it| !known.contains(it.as_str())) {
                let guess = closest(unknown, names()).map(|it| format!("Did you mean {it}? "));
                return Err(Error::usage(format_args!("the suite has no task {unknown:?}"))
                    .with_hint(format_args!(
                        "{}--list shows them all.",
                        guess.unwrap_or_default()
                    )));
            } else if only.is_empty() {
                return Err(
                    Error::usage("the list of tasks is empty").with_hint("Name at least one.")
                );
            }
            all.retain(|(name, _)| only.contains(name));
        }
        Ok(all.into_iter().map(|(_, it)| it))
    }
}

fn read_questions(file: &Path, filter: TaskFilter<'_>) -> Result<Vec<Task>> {
    let items = read_entries(file)?.into_iter().map(|item| (item.id.clone(), item));
    let folder = fs_err::canonicalize(file.parent().unwrap_or(file))?;
    Ok(filter.select(items.collect())?.map(|item| Task::of_question(item, &folder)).collect())
}

/// Reads the tasks at `root`, which is a task, a folder of tasks, or a repository with a `tasks`
/// folder.
fn read_task_folders(root: &Path, filter: TaskFilter<'_>) -> Result<Vec<Task>> {
    let is_task =
        |it: &Path| [native::FILE, harbor::FILE].iter().any(|file| it.join(file).exists());
    let beneath = |folder: &Path| -> Result<Option<Vec<PathBuf>>> {
        let mut found = if folder.is_dir() { visible_entries(folder)? } else { Vec::new() };
        found.retain(|it| it.is_dir());
        Ok(found.iter().any(|it| is_task(it)).then_some(found))
    };
    let found = match is_task(root) {
        true => Some(vec![root.to_owned()]),
        false => beneath(&root.join("tasks"))?.map_or_else(|| beneath(root), |it| Ok(Some(it)))?,
    };
    let found = found.ok_or_else(|| {
        Error::usage(format_args!("{} has no task", root.display())).with_hint(format_args!(
            "A task is a folder with a {} or, for Harbor, a {}.",
            native::FILE,
            harbor::FILE
        ))
    })?;
    let named = found.into_iter().map(|folder| (name_of(&folder), folder));
    Ok(filter.select(named.collect())?.map(|folder| Task::in_folder(&folder)).collect())
}

fn find_package_suite(
    wanted: &str,
    settings: &Settings,
    catalog: &Catalog,
) -> Result<(String, PathBuf)> {
    let mut found = package_suites(settings, catalog)?;
    found.retain(|(name, _)| name == wanted || name.split_once('/').unzip().1 == Some(wanted));
    if let [one] = &found[..] {
        return Ok(one.clone());
    }
    let cause =
        if found.is_empty() { "there is no suite" } else { "several packages have a suite" };
    Err(Error::usage(format_args!("{cause} {wanted:?}")).with_hint(format_args!(
        "Name a folder of tasks, a file of questions, or one of these: {}.",
        Suite::names(settings, catalog)?.join(", ")
    )))
}

fn package_suites(settings: &Settings, catalog: &Catalog) -> Result<Vec<(String, PathBuf)>> {
    let mut found = Vec::new();
    for (package, folder) in catalog.suites(settings)? {
        let is_suite = |it: &PathBuf| it.is_dir() || it.extension().is_some_and(|it| it == "jsonl");
        let suites = visible_entries(&folder)?.into_iter().filter(is_suite);
        found.extend(suites.map(|path| (format!("{package}/{}", name_of(&path)), path)));
    }
    Ok(found)
}

/// Lists a folder's entries in sorted order, without dotfiles and `__MACOSX`.
fn visible_entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs_err::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        if !name.as_encoded_bytes().starts_with(b".") && name != "__MACOSX" {
            found.push(entry.path());
        }
    }
    found.sort();
    Ok(found)
}

fn name_of(path: &Path) -> String {
    let name = if path.is_file() { path.file_stem() } else { path.file_name() };
    name.unwrap_or_default().to_string_lossy().into_owned()
}

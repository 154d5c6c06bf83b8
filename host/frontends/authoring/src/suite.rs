//! Runs a package's cases, each as a real call in a project of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use harness_base::{Error, Result, lock};
use harness_config::{Options, Settings, TestSurroundings};
use harness_manager::{Author, InUse, Packages, Report, Stored};
use harness_packaging::{Inventory, Manifest, Source, State, document, python};
use harness_runtime::{Catalog, ToolSession};
use harness_tool::Content;
use serde::Serialize;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

use crate::case::{self, Case};
use crate::check::{self, Actual};
use crate::stub::StubbedWeb;
use crate::{explain, update};

/// A package that is built, and its cases.
#[derive(Debug)]
pub struct Suite {
    cases: Vec<Case>,
    /// The package, and then those that it needs.
    packages: Vec<InUse>,
    settings: Settings,
    _store: TempDir,
}

#[derive(Debug, Serialize)]
pub struct CaseReport {
    pub name: String,
    pub file: PathBuf,
    pub line: usize,
    pub status: Status,
    /// How the call differed from what the case expected.
    pub problems: Vec<String>,
    /// What the call printed, and which capabilities it tried.
    pub trace: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Passed,
    Failed,
    /// What it expects was rewritten.
    Updated,
}

impl Suite {
    /// Reads the cases of the package folder or Python file at `path`, and builds it. With `filter`,
    /// only the cases with that in their name are kept. Fails if there are none.
    pub async fn prepare(
        path: &Path,
        filter: Option<&str>,
        on_report: impl Fn(Report<'_>) + Send + Sync + 'static,
    ) -> Result<Self> {
        // A path that is no package should be named as such, and not as one without cases.
        if !(python::is_script(path) && path.is_file()) {
            Manifest::read(path)?;
        }
        let mut cases = case::read_all(path)?;
        cases.retain(|case| filter.is_none_or(|part| name_of(case).contains(part)));
        if let (Some(part), true) = (filter, cases.is_empty()) {
            return Err(Error::usage(format_args!("no case has {part:?} in its name")));
        }
        let mut options = Options::default();
        options.scratch = true;
        let settings = Settings::load(options)?;
        let author = Author::new(settings.home.clone(), on_report);
        let archive = author.build_for_tests(path).await?;

        let folder = tempfile::tempdir()?;
        let inventory = Inventory::new(folder.path().to_owned());
        inventory.keep([&archive])?;
        let stored =
            Stored { package: archive.package().clone(), store: inventory.store().clone() };
        let manifest = &archive.package().manifest;
        let mut packages =
            vec![InUse::declared(stored, Source::Path(path.to_owned()), &State::default())];
        if manifest.package.runtime.interpreter().is_some() {
            let interpreter = author.interpreter_for(manifest)?;
            packages.push(InUse::declared(interpreter, Source::FirstParty, &State::default()));
        }
        if !manifest.capabilities.tools.is_empty() {
            let mut installed = Packages::new(&settings, |_| {}).prepare().await?;
            let own_tools = archive.package().tool_names();
            installed.retain(|other| {
                packages.iter().all(|it| it.name() != other.name())
                    && !other.package.tool_names().iter().any(|tool| own_tools.contains(tool))
            });
            packages.extend(installed);
        }
        Ok(Self { cases, packages, settings, _store: folder })
    }

    /// Runs the cases in order, until all have run or `cancel` is set. With `updates`, what a case
    /// expects is rewritten if it differs. Fails on a mistake in a case itself.
    pub async fn run(
        &self,
        updates: bool,
        cancel: &CancellationToken,
        mut on_case: impl FnMut(&CaseReport),
    ) -> Result<Vec<CaseReport>> {
        let mut reports = Vec::new();
        for case in &self.cases {
            let web = Arc::new(StubbedWeb::new(case)?);
            let (actual, trace) = self.call(case, Arc::clone(&web), cancel).await?;
            if cancel.is_cancelled() {
                break;
            }
            let mut problems = web.problems();
            // What came of a request that failed is nothing to expect.
            let may_update = updates && problems.is_empty();
            problems.extend(differences(case, &actual)?);
            let status = match (problems.is_empty(), may_update) {
                (true, _) => Status::Passed,
                (false, true) => update::update(case, &actual).map(|()| Status::Updated)?,
                (false, false) => Status::Failed,
            };
            let (file, line) = (case.place.file.clone(), case.place.line);
            let report = CaseReport { name: name_of(case), file, line, status, problems, trace };
            on_case(&report);
            reports.push(report);
        }
        Ok(reports)
    }

    /// Returns what came of the case's call, and its trace.
    async fn call(
        &self,
        case: &Case,
        web: Arc<StubbedWeb>,
        cancel: &CancellationToken,
    ) -> Result<(Actual, String)> {
        let project = tempfile::tempdir()?;
        for (path, content) in &case.files {
            let path = project.path().join(path);
            fs_err::create_dir_all(path.parent().unwrap_or(project.path()))?;
            fs_err::write(path, case.read(content)?)?;
        }
        let files_before = check::files_in(project.path())?;
        let settings = self.settings.for_test_case(TestSurroundings {
            file: &case.place.file,
            project: project.path().to_owned(),
            package: self.packages[0].name().as_str(),
            settings: &case.settings,
            variables: self.check_names(case)?,
            web,
        })?;
        let catalog = Catalog::of(self.packages.clone(), &[], &settings);
        let session = ToolSession::temporary(
            &settings,
            catalog.map_err(|it| case.invalid(it.message()))?.into(),
        )?;
        let trace = Arc::new(Mutex::new(String::new()));
        let traced = Arc::clone(&trace);
        session.trace_calls(move |call| *lock(&traced) += &explain(&call));
        let called =
            session.call_for_parts(case.tool.get_ref(), case.arguments.clone(), cancel).await;
        let (parts, finished) = called.map_err(|error| case.invalid(error.message()))?;
        session.close();
        let result = match finished.result.is_error {
            true => Err(Content::text_of(&finished.result.content)),
            false => Ok(check::text_of(&parts)),
        };
        let trace = lock(&trace).clone();
        Ok((Actual { result, files_before, files: check::files_in(project.path())? }, trace))
    }

    /// Checks that the package has the case's tool, settings and secrets. Returns the secrets by the
    /// name of their variable.
    fn check_names(&self, case: &Case) -> Result<BTreeMap<String, String>> {
        let package = &self.packages[0].package;
        let check = |kind: &str, name: &String, known: Vec<&String>| {
            if known.contains(&name) {
                return Ok(());
            }
            let guess = document::closest(name, known.iter().map(|it| it.as_str()));
            let guess = guess.map(|meant| format!(". Did you mean `{meant}`?")).unwrap_or_default();
            Err(case.invalid(format_args!("the package has no {kind} named {name:?}{guess}")))
        };
        check(
            "tool",
            case.tool.get_ref(),
            package.contents.tools.iter().map(|it| &it.name).collect(),
        )?;
        for name in case.settings.keys() {
            check("setting", name, package.manifest.settings.keys().collect())?;
        }
        let secrets = &package.manifest.capabilities.secrets;
        let mut variables = BTreeMap::new();
        for (name, value) in &case.secrets {
            check("secret", name, secrets.keys().collect())?;
            variables.extend(
                secrets[name].env.first().map(|variable| (variable.clone(), value.clone())),
            );
        }
        Ok(variables)
    }
}

fn name_of(case: &Case) -> String {
    case.name.clone().unwrap_or_else(|| case.tool.get_ref().clone())
}

fn differences(case: &Case, actual: &Actual) -> Result<Vec<String>> {
    let mut problems = Vec::from_iter(check::result_problem(&case.expect, &actual.result));
    if let (true, Ok(text)) = (case.expect.is_empty(), &actual.result) {
        problems.push(format!(
            "No result is expected yet, and --update writes down what came:\n{}",
            check::quoted(text)
        ));
    }
    for (path, expected) in &case.expect.files {
        problems.extend(check::file_problem(case, path, expected, &actual.files)?);
    }
    Ok(problems)
}

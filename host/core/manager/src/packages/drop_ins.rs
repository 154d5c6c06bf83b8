//! Picks up the Python files in the user's `tools` folder and in the project's `.harness/tools`.
//!
//! Each file is a package of its own. It is packed when it has changed, and whatever goes wrong with
//! it costs only a warning.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_config::{Claim, may_be_tool_written};
use harness_packaging::python::Script;
use harness_packaging::{Capabilities, DropIn, DropIns, Package, PackageName, Source, State};

use super::{InUse, Packages, listed};
use crate::Stored;
use crate::author::is_fault_of_source;

/// Whose folder a file is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Owner {
    User,
    Project,
}

/// A file that has a version which works.
struct Found {
    stored: Stored,
    path: PathBuf,
    owner: Owner,
    /// The most that it may use.
    granted: Capabilities,
}

impl Packages {
    /// Adds the drop-in files to `packages`, with their interpreter. A project with pins gets only its
    /// own, as the user's would make its tools differ from one machine to the next.
    pub(super) async fn add_drop_ins(&self, state: &State, packages: &mut Vec<InUse>) {
        let mut found = Vec::new();
        for files in &self.project.tool_files {
            files.unreadable.iter().for_each(|error| self.warn_of_left_out(error));
            found.extend(self.pick_up(&files.folder(), &files.scripts, Owner::Project).await);
        }
        if !self.project.has_pins() {
            let folder = self.home.tools();
            let read = Script::read_all(&folder).into_iter();
            let scripts = read.filter_map(|it| it.inspect_err(|it| self.warn_of_left_out(it)).ok());
            found.extend(self.pick_up(&folder, &scripts.collect::<Vec<_>>(), Owner::User).await);
        }
        // The user's files are named first, so that no project can change what they are called.
        for (mut file, precedence) in found.into_iter().rev().zip(1..) {
            let manifest = &mut file.stored.package.manifest;
            if let Some((interpreter, _)) = manifest.package.runtime.interpreter()
                && !packages.iter().any(|it| *it.name() == interpreter)
            {
                match self.author.interpreter_for(manifest) {
                    Ok(stored) => packages.push(InUse::declared(stored, Source::FirstParty, state)),
                    Err(error) => {
                        self.warn_of_left_out(&error.context(file.path.display()));
                        continue;
                    }
                }
            }
            let names = names_for(&manifest.package.name, file.owner);
            // Which of the two it has depends on the other packages, so a narrowing of either holds.
            let granted =
                names.clone().take(2).fold(file.granted, |it, name| state.narrow(&name, it));
            let is_free = |name: &PackageName| {
                !harness_first_party::has(name) && packages.iter().all(|it| it.name() != name)
            };
            manifest.package.name =
                names.clone().find(is_free).unwrap_or(manifest.package.name.clone());
            packages.push(InUse {
                precedence,
                ..InUse::new(file.stored, Source::Link(file.path), granted, state)
            });
        }
    }

    /// Returns the user's drop-in files that a project with pins does not get.
    pub(super) fn unpinned_drop_ins(&self) -> Vec<String> {
        let scripts = Script::read_all(&self.home.tools()).into_iter().flatten();
        scripts.map(|script| script.path.display().to_string()).collect()
    }

    /// Forgets the versions of the project's files that once worked.
    pub(super) fn forget_drop_ins(&self) -> Result<()> {
        let mut records =
            self.project.tool_files.iter().map(|it| self.inventory.drop_ins(&it.folder()));
        records.try_for_each(|record| record.forget(&Vec::from_iter(record.read().into_keys())))
    }

    async fn pick_up(&self, folder: &Path, scripts: &[Script], owner: Owner) -> Vec<Found> {
        let record = self.inventory.drop_ins(folder);
        let mut unseen = record.read();
        let mut found = Vec::new();
        for script in scripts {
            let mut known = unseen.remove(&script.file_name()).unwrap_or_default();
            if owner == Owner::Project && !self.project.trusts(&Claim::ToolFile(script)) {
                continue;
            }
            known.working.take_if(|(_, package)| !record.store().has(package.digest));
            let current = match known.working.take_if(|(version, _)| *version == script.digest) {
                Some((_, package)) => Ok(package),
                None => self.repack_script(&record, script, &known, owner).await,
            };
            let (granted, package) = match (current, known.working) {
                (Ok(package), _) => (package.manifest.capabilities.clone(), package),
                (Err(problem), None) => {
                    self.warn_of_left_out(&problem);
                    continue;
                }
                (Err(problem), Some((_, last))) => {
                    let name = &last.manifest.package.name;
                    self.reporter.warn(format_args!(
                        "{name} stays at its last version that worked: {problem}"
                    ));
                    (grant_of_fallback(&last, script, owner), last)
                }
            };
            let stored = Stored { package, store: record.store().clone() };
            found.push(Found { stored, path: script.path.clone(), owner, granted });
        }
        // If this fails, the next start tries again.
        let _ = record.forget(&Vec::from_iter(unseen.into_keys()));
        found
    }

    /// Packs a file that has changed, and records what came of that.
    async fn repack_script(
        &self,
        record: &DropIns,
        script: &Script,
        known: &DropIn,
        owner: Owner,
    ) -> Result<Package> {
        if let Some(problem) = known.recent_problem(script.digest) {
            return Err(Error::failed(problem));
        }
        let name = script.file_name();
        let archive = self.author.pack_script(script, &Capabilities::default()).await.inspect_err(
            |error| {
                if is_fault_of_source(error) {
                    let _ = record.record_failure(&name, script.digest, error.to_string());
                }
            },
        )?;
        let package = archive.package();
        let outline = |it: &Package| {
            (it.manifest.package.name.clone(), it.tool_names(), it.manifest.capabilities.clone())
        };
        let is_news =
            known.working.as_ref().is_none_or(|(_, last)| outline(last) != outline(package));
        let tools = listed(package.tool_names(), ", ");
        let capabilities = package.manifest.capabilities.in_short();
        if is_news && owner == Owner::User && may_be_tool_written(&self.home, &script.path) {
            let cause = format!(
                "a tool or a command may have written it, and it now offers {tools}, with the capabilities: {capabilities}"
            );
            return Err(Error::failed(cause)
                .context(script.path.display())
                .with_hint("Read it, and save it again while no session runs there."));
        }
        record.record_success(&name, script.digest, &archive)?;
        if is_news {
            let file = script.path.display();
            self.reporter.note(format_args!(
                "Picked up {tools} from {file}. Its capabilities: {capabilities}."
            ));
        }
        Ok(package.clone())
    }

    fn warn_of_left_out(&self, problem: &impl Display) {
        self.reporter.warn(format_args!("A tool file is left out: {problem}"));
    }
}

/// In a project, the user trusted what the file declares now, so an older version gets no more.
fn grant_of_fallback(last: &Package, script: &Script, owner: Owner) -> Capabilities {
    let before = &last.manifest.capabilities;
    if owner == Owner::User {
        return before.clone();
    }
    let now = script.manifest(&Capabilities::default()).map(|manifest| manifest.capabilities);
    before.within(&now.unwrap_or_default())
}

/// Lists what a file's package may be called, best first. No two packages may share a name, since it
/// holds their settings, state and processes.
fn names_for(
    name: &PackageName,
    owner: Owner,
) -> impl Iterator<Item = PackageName> + Clone + use<> {
    let prefix = if owner == Owner::User { "user" } else { "project" };
    let numbered = (2..).map(move |number| format!("{prefix}-{number}"));
    [name.to_string(), format!("{prefix}-{name}")]
        .into_iter()
        .chain(numbered)
        .flat_map(|it| it.parse())
}

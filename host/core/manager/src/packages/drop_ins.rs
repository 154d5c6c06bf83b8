//! Picks up the Python files in the user's `tools` folder and in the project's `.harness/tools`.
//!
//! Each file is a package of its own. It is packed when it has changed, and whatever goes wrong with
//! it costs only a warning.

use std::error::Error as _;
use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_config::Claim;
use harness_packaging::python::Script;
use harness_packaging::{Capabilities, DropIn, DropIns, Package, PackageName, Source, State};
use harness_sandbox::SourceError;

use super::{InUse, Packages, listed};
use crate::Stored;

/// Whose folder a file is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Owner {
    Project,
    User,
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
        for (precedence, (mut stored, path, owner)) in (1..=found.len()).rev().zip(found) {
            let manifest = &mut stored.package.manifest;
            if let Some((interpreter, _)) = manifest.package.runtime.interpreter()
                && !packages.iter().any(|it| *it.name() == interpreter)
            {
                match self.author.interpreter_for(manifest) {
                    Ok(stored) => packages.push(InUse::declared(stored, Source::FirstParty, state)),
                    Err(error) => return self.warn_of_left_out(&error.context(path.display())),
                }
            }
            manifest.package.name = free_name(&manifest.package.name, owner, packages);
            packages
                .push(InUse { precedence, ..InUse::declared(stored, Source::Link(path), state) });
        }
    }

    /// Returns the user's drop-in files that a project with pins does not get.
    pub(super) fn unpinned_drop_ins(&self) -> Vec<String> {
        let scripts = Script::read_all(&self.home.tools()).into_iter().flatten();
        scripts.map(|script| script.path.display().to_string()).collect()
    }

    async fn pick_up(
        &self,
        folder: &Path,
        scripts: &[Script],
        owner: Owner,
    ) -> Vec<(Stored, PathBuf, Owner)> {
        if scripts.is_empty() {
            return Vec::new();
        }
        let record = self.inventory.drop_ins(folder);
        let mut known = record.read();
        let mut found = Vec::new();
        for script in scripts {
            let before = known.remove(&script.file_name()).unwrap_or_default();
            if owner == Owner::Project && !self.project.trusts(&Claim::ToolFile(script)) {
                continue;
            }
            let now = self.refresh(&record, script, before, owner).await;
            match (&now.problem, &now.package) {
                (None, _) => {}
                (Some(problem), None) => self.warn_of_left_out(problem),
                (Some(problem), Some(last)) => self.reporter.warn(format_args!(
                    "{} stays at its last version that worked: {problem}",
                    last.manifest.package.name
                )),
            }
            let stored =
                now.package.map(|package| Stored { package, store: record.store().clone() });
            found.extend(stored.map(|stored| (stored, script.path.clone(), owner)));
        }
        if !known.is_empty() {
            // If this fails, the next start tries again.
            let _ = record.retain(|name| !known.contains_key(name));
        }
        found
    }

    /// Packs `script` if it has changed, and returns what is then known of it.
    async fn refresh(
        &self,
        record: &DropIns,
        script: &Script,
        mut known: DropIn,
        owner: Owner,
    ) -> DropIn {
        known.package.take_if(|package| !record.store().has(package.digest));
        if known.tried == Some(script.digest)
            && (known.package.is_some() || known.problem.is_some())
        {
            return known;
        }
        let last = known.package.as_ref();
        let packed = async {
            if owner == Owner::User {
                self.check_author(script, last)?;
            }
            self.author.pack_script(script, &Capabilities::default()).await
        };
        let recorded = match packed.await {
            Ok(archive) => {
                self.announce(script, archive.package(), last);
                record.record(&script.file_name(), script.digest, Ok(&archive))
            }
            // Running the file again would give the same error, and may take long.
            Err(error)
                if matches!(
                    error.source().and_then(|it| it.downcast_ref()),
                    Some(SourceError::Invalid(_))
                ) =>
            {
                record.record(&script.file_name(), script.digest, Err(error.to_string()))
            }
            Err(error) => Err(error),
        };
        recorded.unwrap_or_else(|error| DropIn::failed(known, &error))
    }

    /// Fails if a file of the user's asks for more than before, and a tool may have written that.
    fn check_author(&self, script: &Script, last: Option<&Package>) -> Result<()> {
        let before = last.map(|it| it.manifest.capabilities.clone()).unwrap_or_default();
        let more = script.manifest(&Capabilities::default())?.capabilities.beyond(&before);
        if more.is_empty() || !self.home.may_be_tool_written(&script.path) {
            return Ok(());
        }
        let cause = format!(
            "it now asks for {}, and a tool or a command may have written that",
            more.in_short()
        );
        Err(Error::failed(cause)
            .context(script.path.display())
            .with_hint("Read it, and save it again while no session runs there."))
    }

    /// Says so if the file has other tools or capabilities than before.
    fn announce(&self, script: &Script, new: &Package, last: Option<&Package>) {
        let outline = |it: &Package| (it.tool_names(), it.manifest.capabilities.clone());
        let (tools, capabilities) = outline(new);
        if last.map(outline).is_none_or(|last| last != (tools.clone(), capabilities.clone())) {
            self.reporter.note(format_args!(
                "Picked up {} from {}. Its capabilities: {}.",
                listed(tools, ", "),
                script.path.display(),
                capabilities.in_short()
            ));
        }
    }

    fn warn_of_left_out(&self, problem: &impl std::fmt::Display) {
        self.reporter.warn(format_args!("A tool file is left out: {problem}"));
    }
}

/// Returns a name that no package in use has, since a name holds settings, state and processes.
fn free_name(name: &PackageName, owner: Owner, packages: &[InUse]) -> PackageName {
    let prefix = if owner == Owner::User { "user" } else { "project" };
    let numbered = (2..).map(|number| format!("{prefix}-{number}"));
    let names = [name.to_string(), format!("{prefix}-{name}")].into_iter().chain(numbered);
    let is_free = |name: &PackageName| {
        !harness_first_party::has(name) && packages.iter().all(|it| it.name() != name)
    };
    names.flat_map(|name| name.parse()).find(is_free).unwrap_or(name.clone())
}

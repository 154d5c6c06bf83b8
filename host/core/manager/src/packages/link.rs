//! Keeps linked packages up to date: each is packed again at startup if its files have changed.

use std::path::Path;

use harness_base::{Error, Result};
use harness_fs::Digest;
use harness_packaging::python::{self, Script};
use harness_packaging::{
    Addition, Capabilities, EXTRAS, Installed, MANIFEST_FILE, Manifest, Runtime, Source, State,
};

use super::{Packages, fetch};
use crate::Author;
use crate::author::is_fault_of_source;
use crate::stamp::stamp_of;

pub(super) async fn pack(author: &Author, path: &Path, grant: &Capabilities) -> Result<Addition> {
    // Take the stamp first, so that a change during packing is detected at the next startup.
    let stamp = stamp(path);
    let mut addition = Addition::new(author.pack(path, grant).await?, Source::Link(path.into()));
    addition.entry.stamp = Some(stamp);
    Ok(noting_grant(addition, path, grant))
}

/// Records what `--grant` added to a Python file, as that is not in the file itself.
pub(super) fn noting_grant(mut addition: Addition, path: &Path, grant: &Capabilities) -> Addition {
    if python::is_script(path) {
        addition.entry.added = grant.clone();
    }
    addition
}

impl Packages {
    /// Repacks each linked package whose files changed, and returns whether any was updated.
    pub(super) async fn follow_links(&self, state: &State) -> bool {
        let mut has_changed = false;
        for installed in &state.installed {
            has_changed |= self.follow(installed).await;
        }
        has_changed
    }

    /// Repacks a linked package if its files changed, and returns whether it was updated. If the
    /// new build is broken, the last one stays in use. The grant does not change, whatever the new
    /// manifest asks for.
    async fn follow(&self, installed: &Installed) -> bool {
        let Installed { name, entry, granted } = installed;
        let Source::Link(path) = &entry.source else { return false };
        let version = stamp(path);
        if entry.stamp == Some(version) {
            return false;
        }
        let failures = self.inventory.drop_ins(path);
        let update = async {
            if let Some(problem) =
                failures.read().get(name.as_str()).and_then(|it| it.recent_problem(version))
            {
                return Err(Error::failed(problem));
            }
            let grant = if python::is_script(path) { &entry.added } else { granted };
            let addition = pack(&self.author, path, grant).await.inspect_err(|error| {
                if is_fault_of_source(error) {
                    let _ = failures.record_failure(name.as_str(), version, error.to_string());
                }
            })?;
            fetch::check_fit(&addition.archive, &entry.source)?;
            let new_name = &addition.archive.package().manifest.package.name;
            if new_name != name {
                return Err(Error::failed(format_args!("it is now named {new_name}"))
                    .with_hint(format_args!("Uninstall {name}, and install the path again.")));
            }
            self.inventory.install(&[Addition { granted: granted.clone(), ..addition }], &[])
        };
        let warn = |error: &Error| {
            self.reporter.warn(format_args!("{name} stays at its last build that worked: {error}"));
        };
        update.await.inspect_err(warn).is_ok()
    }
}

/// Returns a stamp of each file that goes into the package at `path`.
fn stamp(path: &Path) -> Digest {
    if !path.is_dir() {
        let is_script = python::is_script(path);
        return stamp_of(&if is_script {
            Script::inputs(path).into()
        } else {
            vec![path.to_owned()]
        });
    }
    let code = match Manifest::read(path) {
        Ok(manifest) if manifest.package.runtime == Runtime::Python => {
            python::inputs_of_folder(path, &manifest)
        }
        Ok(manifest) => vec![path.join(manifest.main_file())],
        Err(_) => Vec::new(),
    };
    stamp_of(
        &[vec![path.join(MANIFEST_FILE)], code, EXTRAS.map(|it| path.join(it)).into()].concat(),
    )
}

//! Listing and verifying the packages that are here.

use std::path::Path;

use harness_base::Result;
use harness_fs::Digest;
use harness_packaging::{Capabilities, Store};
use rayon::prelude::*;
use serde::Serialize;

use super::{InUse, Packages, StoredPackage, listed};
use crate::input::parse;

/// A package that is in use.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// Its name.
    pub name: String,
    /// Its version.
    pub version: String,
    /// The author's one-line description.
    pub description: String,
    /// The SHA-256 of its archive.
    pub sha256: String,
    /// Its source: `first-party`, `registry+FOLDER`, `registry+URL`, `path+PATH` or `link+PATH`.
    pub source: String,
    /// Whether it is in use because the project's lock names it.
    pub pinned: bool,
    /// The capabilities that it declares, limited to what the user granted.
    pub capabilities: Capabilities,
    /// The names of its tools.
    pub tools: Vec<String>,
}

/// The result of checking a stored package against its SHA-256.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    /// Its name, or that of its file if the package is unknown.
    pub name: String,
    /// Its version, which is empty if that is unknown.
    pub version: String,
    /// What its archive must hash to.
    pub sha256: String,
    /// What is wrong with it, if anything.
    pub problem: Option<String>,
    /// `package` if it is installed or pinned here, and else `other_version`, `drop_in` or `stray`.
    pub kind: &'static str,
    /// Where it is stored.
    pub path: String,
}

impl Verdict {
    #[doc(hidden)]
    pub fn of_file(
        kind: &'static str,
        path: &Path,
        sha256: Option<Digest>,
        problem: Option<String>,
    ) -> Self {
        Self {
            name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            version: String::new(),
            sha256: sha256.map(|it| it.to_string()).unwrap_or_default(),
            path: path.display().to_string(),
            problem,
            kind,
        }
    }
}

impl Summary {
    pub(super) fn of(InUse { package, source, capabilities, is_pinned, .. }: &InUse) -> Self {
        let about = &package.manifest.package;
        Self {
            name: about.name.to_string(),
            version: about.version.to_string(),
            description: about.description.clone(),
            sha256: package.digest.to_string(),
            source: source.to_string(),
            pinned: *is_pinned,
            capabilities: capabilities.clone(),
            tools: package.tool_names(),
        }
    }
}

impl Packages {
    /// Lists the packages in use in this project, sorted by name. Fails if one cannot be read.
    pub async fn list(&self) -> Result<Vec<Summary>> {
        let packages = self.in_use().await?;
        if self.project.has_pins() {
            let mut others = self.inventory.state()?.installed;
            others.retain(|installed| self.project.lock.get(&installed.name).is_none());
            let installed = others.iter().map(|installed| installed.name.to_string());
            let names = listed(installed.chain(self.unpinned_drop_ins()), ", ");
            if !names.is_empty() {
                self.reporter
                    .note(format_args!("Installed, but not pinned in this project: {names}."));
            }
        }
        Ok(packages.iter().map(Summary::of).collect())
    }

    /// Checks every stored version of one package, or of all. Those that are installed or pinned here
    /// come first. Fails if no version of `name` is stored.
    pub fn verify(&self, name: Option<&str>) -> Result<Vec<Verdict>> {
        let mut packages = self.stored_here()?;
        for installed in self.inventory.state()?.installed.iter().map(StoredPackage::installed) {
            if !packages.contains(&installed) {
                packages.push(installed);
            }
        }
        let wanted = name.map(parse).transpose()?;
        packages.retain(|package| wanted.as_ref().is_none_or(|name| package.name == *name));
        let store = self.inventory.store();
        let judge = |StoredPackage { name, version, sha256 }: &StoredPackage| Verdict {
            name: name.to_string(),
            version: version.to_string(),
            sha256: sha256.to_string(),
            problem: store.verify(*sha256).err().map(|it| it.to_string()),
            kind: "package",
            path: store.entry(*sha256).display().to_string(),
        };
        let mut verdicts: Vec<_> = packages.iter().map(judge).collect();
        let in_use: Vec<_> = packages.iter().map(|package| package.sha256).collect();
        let mut others = verify_store(store, "other_version", &in_use, name)?;
        for drop_ins in self.inventory.all_drop_ins() {
            others.extend(verify_store(drop_ins.store(), "drop_in", &[], name)?);
        }
        others.sort_by(|a, b| (&a.name, &a.version, &a.path).cmp(&(&b.name, &b.version, &b.path)));
        verdicts.extend(others);
        match wanted.filter(|_| verdicts.is_empty()) {
            Some(name) => Err(harness_packaging::not_installed(&name)),
            None => Ok(verdicts),
        }
    }
}

/// Checks the entries of a store but those in `skipped`; with a `name`, only that package's.
fn verify_store(
    store: &Store,
    kind: &'static str,
    skipped: &[Digest],
    name: Option<&str>,
) -> Result<Vec<Verdict>> {
    if !store.folder().try_exists()? {
        return Ok(Vec::new());
    }
    let entries = fs_err::read_dir(store.folder())?.collect::<Result<Vec<_>, _>>()?;
    let judge = |entry: &fs_err::DirEntry| {
        let (path, file_name) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
        let Ok(digest) = file_name.parse::<Digest>() else {
            // An install or a removal that is under way has a name with a dot.
            let problem =
                format!("{} is no package\nMove it elsewhere, or delete it.", path.display());
            let is_stray = name.is_none() && !file_name.starts_with('.');
            return is_stray.then(|| Verdict::of_file("stray", &path, None, Some(problem)));
        };
        let about = store.manifest_of_damaged(digest).map(|manifest| manifest.package);
        let is_named = |name| about.as_ref().is_some_and(|it| it.name.as_str() == name);
        if skipped.contains(&digest) || !name.is_none_or(is_named) {
            return None;
        }
        let problem = store.verify(digest).err().map(|error| {
            let path = path.display();
            format!(
                "{}\nDelete {path}. One from a registry is fetched again if something needs it.",
                error.message()
            )
        });
        let mut verdict = Verdict::of_file(kind, &path, Some(digest), problem);
        if let Some(about) = about {
            (verdict.name, verdict.version) = (about.name.to_string(), about.version.to_string());
        }
        // Another process may have removed it meanwhile.
        path.symlink_metadata().is_ok().then_some(verdict)
    };
    Ok(entries.par_iter().filter_map(judge).collect())
}

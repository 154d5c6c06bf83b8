//! Collects the stored versions that nothing needs, and then the code that was compiled for them.

use std::collections::BTreeSet;

use harness_base::{Error, Result, pluralize};
use harness_config::{HomePaths, TOOLS_FOLDER};
use harness_fs::{Digest, lock_folder};
use harness_packaging::{Package, Store, python};
use harness_sandbox::{CacheFile, Sandbox};

use crate::report::Kind;
use crate::roots::{Roots, is_gone};
use crate::trash::Trash;
use crate::tree;

/// The caller holds the inventory's lock.
pub(crate) fn collect(home: &HomePaths, roots: &Roots, trash: &mut Trash) -> Result<()> {
    let inventory = home.inventory();
    let mut sweep = Sweep { roots, trash, kept: Vec::new(), only_for_sessions: 0 };
    let gone = roots.projects.iter().filter(|project| is_gone(project));
    let orphans: BTreeSet<_> =
        gone.map(|it| inventory.drop_ins(&it.join(TOOLS_FOLDER)).folder().to_owned()).collect();
    for drop_ins in inventory.all_drop_ins() {
        let _no_change = lock_folder(drop_ins.folder())?;
        let record = drop_ins.read().into_values().filter(|_| !orphans.contains(drop_ins.folder()));
        let working = record.filter_map(|file| Some(file.working?.1.digest));
        sweep.store(drop_ins.store(), &working.collect());
    }

    // No record names the interpreter of drop-in files, which get the newest one.
    let mut in_use = roots.in_use.clone();
    let needed: BTreeSet<_> = sweep.kept.iter().filter_map(interpreter_of).collect();
    let stored: Vec<_> = packages_in(inventory.store()).collect();
    for name in needed {
        let versions = stored.iter().filter(|it| it.manifest.package.name.as_str() == name);
        in_use.extend(versions.max_by_key(|it| &it.manifest.package.version).map(|it| it.digest));
    }
    sweep.store(inventory.store(), &in_use);
    if sweep.only_for_sessions > 0 {
        sweep.trash.report.notes.push(format!(
            "Stored sessions keep {} that nothing else needs. `harness sessions prune` removes old sessions.",
            pluralize(sweep.only_for_sessions, "package version")
        ));
    }
    sweep.compiled_code(home)
}

/// Reads the description of each package in a store that is not damaged.
pub(crate) fn packages_in(store: &Store) -> impl Iterator<Item = Package> {
    let entries = tree::entries(&tree::resolved(store.folder()));
    entries.into_iter().filter_map(|path| store.package(tree::name_of(&path).parse().ok()?).ok())
}

fn interpreter_of(package: &Package) -> Option<String> {
    Some(package.manifest.package.runtime.interpreter()?.0.to_string())
}

struct Sweep<'a> {
    roots: &'a Roots,
    trash: &'a mut Trash,
    kept: Vec<Package>,
    only_for_sessions: usize,
}

impl Sweep<'_> {
    fn store(&mut self, store: &Store, in_use: &BTreeSet<Digest>) {
        let roots = self.roots;
        for path in tree::entries(&tree::resolved(store.folder())) {
            let name = tree::name_of(&path);
            if name == Store::STAGING_FOLDER {
                self.trash.take(Kind::Leftovers, &path, None);
            }
            let Ok(digest) = name.parse() else { continue };
            let is_used = in_use.contains(&digest) || roots.leased.contains(&digest);
            if is_used || roots.in_sessions.contains(&digest) || !roots.unreadable.is_empty() {
                self.only_for_sessions += usize::from(!is_used && roots.unreadable.is_empty());
                self.kept.extend(store.package(digest));
            } else {
                let about = store.manifest_of_damaged(digest).map(|manifest| manifest.package);
                let name = about.map(|about| format!("{} {}", about.name, about.version));
                self.trash.take(Kind::Versions, &path, name);
            }
        }
    }

    fn compiled_code(&mut self, home: &HomePaths) -> Result<()> {
        let code_of = |package: &Package| package.contents.component_sha256;
        let mut needed: BTreeSet<_> = self.kept.iter().map(code_of).collect();
        needed.extend(&self.roots.leased);
        for source in &self.kept {
            let Some(name) = interpreter_of(source) else { continue };
            let entry = python::tidy(source.manifest.main_file());
            let interpreters =
                self.kept.iter().filter(|it| it.manifest.package.name.as_str() == name);
            needed.extend(
                interpreters.map(|it| CacheFile::bytecode_key(code_of(it), code_of(source), entry)),
            );
        }
        let sandbox = Sandbox::new(home.compiled()).map_err(Error::from_source)?;
        for path in tree::entries(&tree::resolved(&home.compiled())) {
            let is_needed = match CacheFile::at(&path) {
                // A running process may be another release, with another engine.
                Some(CacheFile::Code(wasm)) if self.roots.leased.contains(&wasm) => true,
                Some(CacheFile::Code(wasm)) => {
                    needed.contains(&wasm) && sandbox.caches_at(wasm, &path)
                }
                Some(CacheFile::Bytecode(key) | CacheFile::Source(key)) => needed.contains(&key),
                None => true,
            };
            if !is_needed {
                self.trash.take(Kind::CompiledCode, &path, None);
            }
        }
        Ok(())
    }
}

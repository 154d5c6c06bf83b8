//! Lists the paths that completion offers after an `@`.

use std::fs::File;
use std::io;
use std::path::Path;

use harness_fs::Folders;
use harness_fs::beneath::IgnoreRules;

const MAX_CANDIDATES: usize = 100_000;
const MAX_DEPTH: usize = 128;

struct Lister<'a> {
    folders: &'a Folders,
    rules: IgnoreRules,
    found: Vec<String>,
}

pub(super) fn list(folders: &Folders) -> io::Result<Vec<String>> {
    let project = folders.project();
    let rules = IgnoreRules::above(project, project);
    let mut lister = Lister { folders, rules, found: Vec::new() };
    lister.add_entries(project, MAX_DEPTH)?;
    Ok(lister.found)
}

impl Lister<'_> {
    fn add_entries(&mut self, folder: &Path, depth_left: usize) -> io::Result<()> {
        let entries: Vec<_> = folder.read_dir()?.flatten().map(|it| (it.file_name(), it)).collect();
        let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        let entered = self.rules.enter(File::open(folder)?, folder, has);
        for (name, entry) in &entries {
            let path = entry.path();
            let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
            let is_closed =
                name == ".git" || self.folders.hides(&path) || self.folders.is_private_root(&path);
            if self.found.len() == MAX_CANDIDATES {
                break;
            } else if is_closed || name.to_str().is_none() || self.rules.ignores(&path, is_folder) {
                continue;
            }
            self.found.push(self.folders.shown(&path) + if is_folder { "/" } else { "" });
            if is_folder && depth_left > 0 {
                // A folder that cannot be read has nothing to offer.
                let _ = self.add_entries(&path, depth_left - 1);
            }
        }
        self.rules.leave(entered);
        Ok(())
    }
}

//! Removes things in two steps. A rename takes each out of use at once, so no process ever finds
//! half of one. The slow deletion comes later, when no lock is held.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use harness_fs::{make_writable, remove_tree};

use crate::report::{Freed, Item, Kind};
use crate::tree;

/// The start of the name of what was renamed, but not yet deleted.
pub(crate) const PREFIX: &str = ".gc-";

pub(crate) struct Trash {
    pub(crate) report: Freed,
    /// Each item, with where its parts are now.
    taken: Vec<(Item, Vec<PathBuf>)>,
    /// The number in the last name that was given.
    serial: u128,
}

impl Trash {
    pub(crate) fn new(dry_run: bool) -> Self {
        let serial = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        Self { report: Freed { dry_run, ..Freed::default() }, taken: Vec::new(), serial }
    }

    pub(crate) fn take(&mut self, kind: Kind, path: &Path, name: Option<String>) {
        self.take_parts(kind, path, name, vec![path.to_owned()]);
    }

    /// Takes `parts`, which are in or at `path`, as one item. They are moved beside `path`.
    pub(crate) fn take_parts(
        &mut self,
        kind: Kind,
        path: &Path,
        name: Option<String>,
        parts: Vec<PathBuf>,
    ) {
        let mut moved = Vec::new();
        for part in parts {
            self.serial += 1;
            let aside = path.with_file_name(format!("{PREFIX}{}", self.serial));
            if self.report.dry_run {
                moved.push(part);
                continue;
            }
            let rename = || std::fs::rename(&part, &aside);
            let renamed = rename().or_else(|_| {
                // Moving a folder to another parent writes to the folder itself too.
                part.ancestors().take_while(|it| it.starts_with(path)).for_each(make_writable);
                rename()
            });
            match renamed {
                Ok(()) => moved.push(aside),
                Err(error) => self.note_failure(&part, &error),
            }
        }
        if !moved.is_empty() {
            self.taken
                .push((Item { kind, path: path.display().to_string(), name, bytes: 0 }, moved));
        }
    }

    /// Measures and deletes all that was taken.
    pub(crate) fn empty(mut self) -> Freed {
        for (mut item, parts) in std::mem::take(&mut self.taken) {
            let failures_before = self.report.failures.len();
            for part in parts {
                item.bytes += tree::size(&part);
                if !self.report.dry_run
                    && let Err(error) = remove_tree(&part)
                {
                    item.bytes = item.bytes.saturating_sub(tree::size(&part));
                    self.note_failure(&part, &error);
                }
            }
            if item.bytes > 0 || self.report.failures.len() == failures_before {
                self.report.items.push(item);
            }
        }
        self.report.add_up();
        self.report
    }

    fn note_failure(&mut self, path: &Path, error: &io::Error) {
        if error.kind() != io::ErrorKind::NotFound {
            self.report.failures.push(format!(
                "{} cannot be removed: {error}\nCheck its owner and its permissions, and run `harness gc` again.",
                path.display()
            ));
        }
    }
}

//! Lists the folders of a walk. Each is opened relative to its parent's file descriptor, so that no
//! symlink can redirect the walk.

use std::ffi::{OsStr, OsString};
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::{io, mem};

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use harness_fs::beneath::{self, IgnoreRules};
use harness_fs::{FileError, FileKind, Folders, GuardedPath, JailFiles, PathLimit, Reach};
use rustix::fs::Dir;

use super::{Batch, BatchSender, Skipped, UnreadEntry, WalkOptions};

const BATCH_FILES: usize = 64;
const BATCH_NAMES: usize = 1024;
/// The most folders in one batch, which keeps them open until its files are read.
const BATCH_FOLDERS: usize = 16;
const MAX_DEPTH: u32 = 128;
const MAX_GLOB_BYTES: usize = 4096;

pub(super) struct Walker {
    folders: Arc<Folders>,
    /// The files that commands can read, if the walk is among those.
    jail: Option<Arc<JailFiles>>,
    /// The granted paths, if the walk starts above them.
    limit: Option<PathLimit>,
    options: WalkOptions,
    globs: Globs,
    /// The ignore rules, or `None` when ignored files are wanted too.
    rules: Option<IgnoreRules>,
    granted: PathBuf,
    /// The real path of the current entry.
    real: PathBuf,
    /// The path of the current entry as the guest sees it.
    shown: String,
    /// The offset in `shown` of the part that is relative to the start of the walk.
    below_start: usize,
    batch: Batch<UnreadEntry>,
    batch_folders: usize,
    sender: BatchSender,
}

impl Walker {
    pub(super) fn new(
        folders: Arc<Folders>,
        start: &GuardedPath<'_>,
        jail: Option<Arc<JailFiles>>,
        limit: Option<PathLimit>,
        options: WalkOptions,
        sender: BatchSender,
    ) -> Result<Self, FileError> {
        let shown = if start.shown == "." {
            String::new()
        } else {
            format!("{}/", start.shown.trim_end_matches('/'))
        };
        // The host's folders above a path in the jail may be quite different ones.
        let rules_above = || match jail {
            Some(_) => IgnoreRules::default(),
            None => IgnoreRules::above(&start.real, &start.folder.path),
        };
        Ok(Self {
            globs: Globs::new(&options.globs)?,
            rules: (!options.ignored).then(rules_above),
            granted: start.folder.path.clone(),
            real: start.real.clone(),
            below_start: shown.len(),
            batch: Batch { entries: Vec::new(), skipped: Skipped::default() },
            batch_folders: 0,
            shown,
            folders,
            jail,
            limit,
            options,
            sender,
        })
    }

    pub(super) fn run(mut self, start: OwnedFd) {
        if self.walk_folder(start, 1).is_err() {
            self.batch.skipped.unreadable += 1;
        }
        self.flush();
    }

    /// Visits each entry of `folder`. `depth` is the depth of those entries, starting at 1.
    fn walk_folder(&mut self, folder: OwnedFd, depth: u32) -> io::Result<()> {
        let mut folder = Dir::new(folder)?;
        let names = beneath::list_folder(&mut folder)?;
        let descriptor = folder.fd()?;
        let has = |wanted: &str| {
            names.binary_search_by(|(name, _)| name.as_os_str().cmp(wanted.as_ref())).is_ok()
        };
        let entered = self.rules.as_mut().map(|rules| rules.enter(descriptor, &self.real, has));
        if let Some(cause) = self.rules.as_ref().and_then(IgnoreRules::refusal) {
            self.batch.skipped.refuse(cause);
            self.rules.iter_mut().zip(entered).for_each(|(rules, depth)| rules.leave(depth));
            return Ok(());
        } else if depth == 1 {
            // A walk that starts in an ignored folder asks for its contents, so drop the rules.
            self.rules.take_if(|rules| rules.covers(&self.real, &self.granted));
        }

        let folder = Arc::new(folder);
        let length = self.shown.len();
        for (name, kind) in names.into_iter().filter(|(name, _)| name != ".git") {
            if self.sender.is_closed() {
                break;
            } else if self.is_outside_paths(&name, kind) {
                // This comes before the globs, or the count would tell which names they match.
                self.batch.skipped.outside_paths += 1;
                continue;
            }
            self.shown.push_str(&name.to_string_lossy());
            let path = &self.shown[self.below_start..];
            let is_folder = kind == FileKind::Folder;
            let wanted = (!is_folder || self.options.folders) && self.globs.includes(path);
            if (wanted || is_folder) && !self.globs.excludes(path) {
                self.real.push(&name);
                self.visit(&folder, name, kind, wanted, depth);
                self.real.pop();
            }
            self.shown.truncate(length);
        }
        if let (Some(rules), Some(entered)) = (&mut self.rules, entered) {
            rules.leave(entered);
        }
        Ok(())
    }

    /// Whether the entry `name` of the current folder neither is granted nor leads to what is.
    fn is_outside_paths(&self, name: &OsStr, kind: FileKind) -> bool {
        let Some(limit) = &self.limit else { return false };
        match self.folders.reach(limit, &self.real.join(name)) {
            Reach::Inside => false,
            Reach::Above => kind != FileKind::Folder,
            Reach::Outside => true,
        }
    }

    fn visit(
        &mut self,
        folder: &Arc<Dir>,
        name: OsString,
        kind: FileKind,
        wanted: bool,
        depth: u32,
    ) {
        let is_folder = kind == FileKind::Folder;
        if self.folders.hides(&self.real)
            || self.folders.is_private_root(&self.real)
            || self.jail.as_ref().is_some_and(|jail| !jail.shows(&self.real))
        {
            self.batch.skipped.hidden += 1;
            return;
        }
        if self.rules.as_ref().is_some_and(|rules| rules.ignores(&self.real, is_folder)) {
            self.batch.skipped.ignored += 1;
            return;
        }

        let descend = is_folder && self.options.max_depth.is_none_or(|max| depth < max);
        let inner = descend.then(|| beneath::open_folder(folder.fd()?, &name));
        if wanted {
            self.add(UnreadEntry {
                folder: Arc::clone(folder),
                name,
                path: self.shown.clone(),
                kind,
            });
        }
        if let Some(inner) = inner {
            self.shown.push('/');
            let is_read =
                depth < MAX_DEPTH && inner.is_ok_and(|it| self.walk_folder(it, depth + 1).is_ok());
            self.batch.skipped.unreadable += u64::from(!is_read);
        }
    }

    fn add(&mut self, found: UnreadEntry) {
        if self.batch.entries.last().is_none_or(|last| !Arc::ptr_eq(&last.folder, &found.folder)) {
            self.batch_folders += 1;
        }
        self.batch.entries.push(found);
        let full = if self.options.contents { BATCH_FILES } else { BATCH_NAMES };
        if self.batch.entries.len() == full || self.batch_folders == BATCH_FOLDERS {
            self.flush();
        }
    }

    fn flush(&mut self) {
        self.batch_folders = 0;
        self.sender.send(Batch {
            entries: mem::take(&mut self.batch.entries),
            skipped: mem::take(&mut self.batch.skipped),
        });
    }
}

/// The include and exclude patterns, which match paths relative to the start of the walk.
struct Globs {
    include: GlobSet,
    exclude: GlobSet,
}

impl Globs {
    fn new(patterns: &[String]) -> Result<Self, FileError> {
        if patterns.iter().map(|pattern| pattern.len() + 1).sum::<usize>() > MAX_GLOB_BYTES {
            return Err(FileError::Invalid(format!(
                "The globs are longer than {MAX_GLOB_BYTES} bytes."
            )));
        }
        let malformed = |error: globset::Error| {
            FileError::Invalid(format!("The glob is malformed: {}.", error.kind()))
        };
        let (mut include, mut exclude) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        for pattern in patterns {
            let (set, pattern) = pattern
                .strip_prefix('!')
                .map_or((&mut include, pattern.as_str()), |rest| (&mut exclude, rest));
            let anchored = if pattern.contains('/') {
                pattern.trim_start_matches("./").to_owned()
            } else {
                format!("**/{pattern}")
            };
            set.add(
                GlobBuilder::new(&anchored)
                    .literal_separator(true)
                    .empty_alternates(true)
                    .build()
                    .map_err(malformed)?,
            );
        }
        Ok(Self {
            include: include.build().map_err(malformed)?,
            exclude: exclude.build().map_err(malformed)?,
        })
    }

    fn includes(&self, path: &str) -> bool {
        self.include.is_empty() || self.include.is_match(path)
    }

    fn excludes(&self, path: &str) -> bool {
        !self.exclude.is_empty() && self.exclude.is_match(path)
    }
}

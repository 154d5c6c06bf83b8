//! The first phase of the guard: resolves a path, and decides whether a tool may access it.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use super::guarded_path::GuardedPath;
use super::{FileError, Folder, Folders, rules};

const MAX_PATH_BYTES: usize = 4096;
const MAX_SYMLINKS: usize = 40;

/// A path with its symlinks, `.` and `..` resolved. It need not exist.
pub(super) struct Resolved {
    pub(super) real: PathBuf,
    links: usize,
    /// Whether the last component of the original path is a symlink.
    pub(super) ends_in_symlink: bool,
}

impl Folders {
    /// Resolves a tool's path, which is absolute or relative to the project. Fails if it is hidden,
    /// part of the harness's own state, or outside the granted folders.
    pub fn locate(&self, path: &str) -> Result<GuardedPath<'_>, FileError> {
        if path.len() > MAX_PATH_BYTES || path.contains('\0') {
            return Err(FileError::Invalid(format!(
                "A path has at most {MAX_PATH_BYTES} bytes, and no NUL."
            )));
        }
        let named = || path.to_owned();
        // `~` is not expanded, but the caller meant the home folder, so it is refused.
        if path == "~" || path.starts_with("~/") {
            return Err(FileError::Outside(named()));
        }

        let is_granted = || self.granted().any(|folder| Path::new(path).starts_with(&folder.path));
        let aliased = self.alias.as_ref().and_then(|it| Path::new(path).strip_prefix(it).ok());
        let route = aliased.filter(|_| !is_granted()).unwrap_or(Path::new(path));
        let mut protected = false;
        let resolved = resolve(self.project(), route, read_link, |passed, links| {
            protected |= passed.file_name().is_some_and(rules::is_protected_name);
            match (self.hides_by_name(passed), links) {
                (false, _) => Ok(()),
                (true, 0) => Err(FileError::Hidden(named())),
                (true, _) => Err(FileError::LinkHidden(named())),
            }
        });
        let Resolved { real, links, ends_in_symlink } = resolved?;

        let Some(folder) = self.folder_of(&real) else {
            // The error must not reveal symlinks that lie outside the granted folders.
            let starts_inside = Path::new(path).is_relative() && !path.contains("..")
                || Path::new(path).starts_with(self.project());
            return Err(if links > 0 && starts_inside {
                FileError::LinkOutside(named())
            } else {
                FileError::Outside(named())
            });
        };
        if self.is_private_in(folder, &real) {
            return Err(FileError::Private(named()));
        } else if self.leaves_out(&real) {
            return Err(FileError::Dotfile(named()));
        }
        protected |= real.iter().any(rules::is_protected_name);
        Ok(GuardedPath {
            shown: self.shown(&real),
            folders: self,
            folder,
            real,
            protected,
            ends_in_symlink,
        })
    }

    /// Returns the grant that applies to a real path. If granted folders nest, that is the
    /// innermost. If one is granted twice, it is the stricter grant.
    pub fn folder_of(&self, real: &Path) -> Option<&Folder> {
        let containing = self.granted().filter(|folder| real.starts_with(&folder.path));
        containing
            .max_by_key(|folder| (folder.path.as_os_str().len(), std::cmp::Reverse(folder.access)))
    }

    /// Whether a real path is part of the harness's own state that lies within `folder`.
    pub(super) fn is_private_in(&self, folder: &Folder, real: &Path) -> bool {
        self.private.iter().any(|it| real.starts_with(it) && it.starts_with(&folder.path))
    }
}

fn read_link(path: &Path) -> Option<PathBuf> {
    path.read_link().ok()
}

/// Resolves a path like `canonicalize`, but the path need not exist.
pub(super) fn real_path(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    resolve(Path::new("/"), &absolute, read_link, |_, _| Ok(()))
        .map_or(absolute, |resolved| resolved.real)
}

/// Resolves `path` relative to the real path `start`. `visit` is called with each intermediate
/// path, and the number of symlinks followed so far.
pub(super) fn resolve(
    start: &Path,
    path: &Path,
    read_link: impl Fn(&Path) -> Option<PathBuf>,
    mut visit: impl FnMut(&Path, usize) -> Result<(), FileError>,
) -> Result<Resolved, FileError> {
    let reversed = |path: &Path| path.iter().rev().map(OsString::from).collect::<Vec<_>>();
    let mut pending = reversed(path);
    let mut resolved = Resolved { real: start.to_owned(), links: 0, ends_in_symlink: false };
    while let Some(name) = pending.pop() {
        match Path::new(&name).components().next() {
            Some(Component::RootDir) => resolved.real = PathBuf::from("/"),
            Some(Component::ParentDir) => _ = resolved.real.pop(),
            Some(Component::Normal(name)) => {
                resolved.real.push(name);
                visit(&resolved.real, resolved.links)?;
                let Some(target) = read_link(&resolved.real) else { continue };
                resolved.links += 1;
                if resolved.links > MAX_SYMLINKS {
                    return Err(FileError::Invalid(format!(
                        "{} leads into a loop of symbolic links.",
                        path.display()
                    )));
                }
                resolved.ends_in_symlink |= pending.is_empty();
                resolved.real.pop();
                pending.extend(reversed(&target));
            }
            _ => {}
        }
    }
    Ok(resolved)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Builds random trees of symlinks, and compares each result with the kernel's.
    #[test]
    fn property_a_path_is_allowed_only_where_it_leads_to_a_granted_file() {
        use harness_fuzz::{Rng, pick, seeds};

        let mut allowed = 0;
        seeds(60, |random| {
            let folder = tempfile::tempdir().unwrap();
            let root = folder.path().canonicalize().unwrap();
            let project = root.join("project");
            let path = |random: &mut Rng| {
                let names =
                    ["a", "b", "link", "other", "file", ".env", "state", "project", "..", ".", ""];
                let start = pick(random, &[Path::new("."), Path::new("."), &project, &root])
                    .display()
                    .to_string();
                (0..random.usize(1..5))
                    .fold(start, |path, _| format!("{path}/{}", pick(random, &names)))
            };
            for inside in ["", "a", "project", "project/a", "project/a/b", "project/state"] {
                let folder = root.join(inside);
                std::fs::create_dir_all(&folder).unwrap();
                for (file, link) in [("file", "link"), (".env", "other")] {
                    std::fs::write(folder.join(file), "").unwrap();
                    std::os::unix::fs::symlink(path(random), folder.join(link)).unwrap();
                }
            }
            let private = vec![project.join("state")];
            let spec =
                crate::FoldersSpec { project: project.clone(), private, ..Default::default() };
            let folders = Folders::open(&spec).unwrap();
            for path in (0..200).map(|_| path(random)) {
                let ours = folders.locate(&path);
                let kernels = project.join(&path).canonicalize();
                let is_open = |real: &Path| {
                    real.starts_with(&project)
                        && !real.starts_with(&spec.private[0])
                        && !real.ends_with(".env")
                };
                match (ours, kernels) {
                    (Ok(guarded), kernels) => {
                        assert!(is_open(&guarded.real), "{path}");
                        assert!(
                            kernels
                                .inspect(|_| allowed += 1)
                                .ok()
                                .is_none_or(|it| it == guarded.real),
                            "{path}"
                        );
                    }
                    (Err(_), kernels) => assert!(!kernels.is_ok_and(|it| is_open(&it)), "{path}"),
                }
            }
        });
        assert!(allowed > 1000, "{allowed}");
    }
}

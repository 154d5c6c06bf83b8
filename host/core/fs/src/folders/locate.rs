//! The first phase of the guard: resolves a path, and decides whether a tool may access it.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use super::guarded_path::GuardedPath;
use super::{FileError, Folders, rules};

const MAX_PATH_BYTES: usize = 4096;
const MAX_SYMLINKS: usize = 40;

/// A path with its symlinks, `.` and `..` resolved. It need not exist.
struct Resolved {
    real: PathBuf,
    links: usize,
    /// Whether the last component of the original path is a symlink.
    ends_in_symlink: bool,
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
        let resolved = resolve(self.project(), route, |passed, links| {
            protected |= passed.file_name().is_some_and(rules::is_protected_name);
            match (self.hides(passed), links) {
                (false, _) => Ok(()),
                (true, 0) => Err(FileError::Hidden(named())),
                (true, _) => Err(FileError::LinkHidden(named())),
            }
        });
        let Resolved { real, links, ends_in_symlink } = resolved?;

        // If granted folders nest, the innermost applies. If one is granted twice, the stricter
        // grant applies.
        let containing = self.granted().filter(|folder| real.starts_with(&folder.path));
        let Some(folder) = containing
            .max_by_key(|folder| (folder.path.as_os_str().len(), std::cmp::Reverse(folder.access)))
        else {
            // The error must not reveal symlinks that lie outside the granted folders.
            let starts_inside = Path::new(path).is_relative() && !path.contains("..")
                || Path::new(path).starts_with(self.project());
            return Err(if links > 0 && starts_inside {
                FileError::LinkOutside(named())
            } else {
                FileError::Outside(named())
            });
        };
        if self
            .private
            .iter()
            .any(|private| real.starts_with(private) && private.starts_with(&folder.path))
        {
            return Err(FileError::Private(named()));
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
}

/// Resolves a path like `canonicalize`, but the path need not exist.
pub(super) fn real_path(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    resolve(Path::new("/"), &absolute, |_, _| Ok(())).map_or(absolute, |resolved| resolved.real)
}

/// Resolves `path` relative to the real path `start`. `visit` is called with each intermediate
/// path, and the number of symlinks followed so far.
fn resolve(
    start: &Path,
    path: &Path,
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
                let Ok(target) = resolved.real.read_link() else { continue };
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

//! Copies a skill whose `SKILL.md` is a symlink. Only folders can be granted, and the one that the
//! symlink leads to may hold much else.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use harness_fs::Digest;
use walkdir::WalkDir;

const MAX_FILES: usize = 1000;
const MAX_MIB: u64 = 32;

/// A file's path within the skill, and the real path of its content.
type SkillFile = (PathBuf, PathBuf);

/// Returns the real path of a copy of the folder `skill`, which is made in `copies` unless it is there.
/// `target` is where its `SKILL.md` leads. A symlink is followed only to a file in or beneath that one's
/// folder.
pub(crate) fn create(skill: &Path, target: &Path, copies: &Path) -> io::Result<PathBuf> {
    if !target.extension().is_some_and(|it| it.eq_ignore_ascii_case("md")) {
        return Err(io::Error::other("it is a symlink to a file whose name does not end in .md"));
    }
    let files = list(skill, target.parent().unwrap_or(target))?;
    let copy = copies.join(&fingerprint(&files)?.to_string()[..16]);
    if !copy.exists() {
        fs_err::create_dir_all(copies)?;
        let draft = tempfile::tempdir_in(copies)?;
        for (name, source) in &files {
            let path = draft.path().join(name);
            fs_err::create_dir_all(path.parent().unwrap_or(draft.path()))?;
            fs_err::copy(source, path)?;
        }
        // Another session may have made the same copy meanwhile.
        fs_err::rename(draft.path(), &copy)
            .or_else(|it| if copy.exists() { Ok(()) } else { Err(it) })?;
    }
    fs_err::canonicalize(copy)
}

fn list(skill: &Path, linked_folder: &Path) -> io::Result<Vec<SkillFile>> {
    let is_plain = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_bytes().starts_with(b".")
    };
    let walk = WalkDir::new(skill).follow_links(true).sort_by_file_name();
    let entries: Vec<_> = walk.into_iter().filter_entry(is_plain).take(MAX_FILES + 1).collect();
    if entries.len() > MAX_FILES {
        return Err(io::Error::other(format!("it has more than {MAX_FILES} files to copy")));
    }
    let file = |entry: walkdir::DirEntry| {
        let real = entry.path().canonicalize().ok().filter(|it| it.is_file())?;
        let name = entry.path().strip_prefix(skill).ok()?.to_owned();
        (real.starts_with(skill) || real.starts_with(linked_folder)).then_some((name, real))
    };
    Ok(entries.into_iter().flatten().filter_map(file).collect())
}

/// Digests the names and contents, so that a changed skill gets a new copy.
fn fingerprint(files: &[SkillFile]) -> io::Result<Digest> {
    let mut listing = String::new();
    let mut bytes = 0;
    for (name, source) in files {
        bytes += fs_err::metadata(source)?.len();
        if bytes > MAX_MIB << 20 {
            return Err(io::Error::other(format!("it has more than {MAX_MIB} MiB to copy")));
        }
        listing += &format!("{name:?} {}\n", Digest::of(&fs_err::read(source)?));
    }
    Ok(Digest::of(listing.as_bytes()))
}

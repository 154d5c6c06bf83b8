//! Copies microharness's skills, commands and instructions to where we read them.

use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use walkdir::WalkDir;

const INSTRUCTIONS: &str = "AGENTS.md";
const SKILL: &str = "SKILL.md";

/// A file or a folder to copy.
#[derive(Debug)]
pub(super) struct Copy {
    from: PathBuf,
    pub(super) to: PathBuf,
}

/// Whose files they are. A project may be a stranger's, whose symlinks could lead to the user's secrets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    User,
    Project,
}

/// Lists what to copy from microharness's folder `from` into our folder `to`.
pub(super) fn plan(from: &Path, to: &Path, owner: Owner, left_out: &mut Vec<String>) -> Vec<Copy> {
    let project = from.parent().filter(|_| owner == Owner::Project);
    // Of two with one name, microharness takes that of the earlier place here.
    let places = |kind: &str| {
        let parent = project.unwrap_or(from);
        let mut places = vec![from.join(kind), parent.join(format!(".{kind}"))];
        match project {
            None => places.reverse(),
            // We read a project's `commands` where it is.
            Some(project) => places.extend((kind != "commands").then(|| project.join(kind))),
        }
        places.into_iter().flat_map(|place| entries(&place))
    };
    let mut copies = Vec::new();
    for (name, path) in places("skills") {
        // Their skill may be a lone file, and ours is always a folder.
        let target = match name.strip_suffix(".md").filter(|_| path.is_file()) {
            Some(name) => Some(Path::new(name).join(SKILL)),
            None => path.join(SKILL).is_file().then(|| name.into()),
        };
        match target {
            Some(target) => copies.push(Copy { from: path, to: to.join("skills").join(target) }),
            None => left_out.push(format!("{} has no {SKILL}.", path.display())),
        }
    }
    for (name, path) in places("commands") {
        // Their commands are called in lower case.
        let name = name.to_lowercase();
        match name.ends_with(".md") && path.is_file() {
            true => copies.push(Copy { from: path, to: to.join("commands").join(name) }),
            false => left_out.push(format!("{} is not a Markdown file.", path.display())),
        }
    }
    let instructions = from.join(INSTRUCTIONS);
    match owner {
        _ if !instructions.is_file() => {}
        Owner::User => copies.push(Copy { from: instructions, to: to.join(INSTRUCTIONS) }),
        Owner::Project => left_out
            .push(format!("{} counts only at the top of the project.", instructions.display())),
    }
    if entries(&from.join("tools")).next().is_some() {
        let (from, to) = (from.join("tools"), to.join("tools"));
        left_out.push(format!(
            "{} has code, which runs in a sandbox here. To use a file, copy it to {}.",
            from.display(),
            to.display()
        ));
    }

    let mut kept = Vec::<Copy>::new();
    for copy in copies {
        let overlaps = |it: &&Copy| it.to.starts_with(&copy.to) || copy.to.starts_with(&it.to);
        let problem = match (kept.iter().find(overlaps), project) {
            (Some(first), _) => format!("{} has its name", first.from.display()),
            _ if copy.to.symlink_metadata().is_ok() => format!("{} exists", copy.to.display()),
            (_, Some(project)) if copy.has_symlink(project) => "it involves a symlink".to_owned(),
            _ => {
                kept.push(copy);
                continue;
            }
        };
        left_out.push(format!("{}, as {problem}.", copy.from.display()));
    }
    kept
}

/// Lists a folder by name, without what microharness passes over too.
fn entries(folder: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let found = WalkDir::new(folder).min_depth(1).max_depth(1).sort_by_file_name();
    let named = found
        .into_iter()
        .flatten()
        .map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.into_path()));
    named.filter(|(name, _)| {
        !name.starts_with(['.', '_']) && !name.eq_ignore_ascii_case("README.md")
    })
}

impl Copy {
    /// Copies beside the target and then renames, so that a failure leaves no half of a skill.
    pub(super) fn apply(&self) -> Result<()> {
        let parent = self.to.parent().unwrap_or(&self.to);
        fs_err::create_dir_all(parent)?;
        let staging = tempfile::tempdir_in(parent)?;
        let staged = staging.path().join("copy");
        for entry in WalkDir::new(&self.from).follow_links(true) {
            let entry = entry.map_err(Error::from_source)?;
            let mut target = staged.clone();
            target.extend(entry.path().strip_prefix(&self.from).map_err(Error::from_source)?);
            if entry.file_type().is_dir() {
                fs_err::create_dir(target)?;
            } else if entry.file_type().is_file() {
                fs_err::copy(entry.path(), target)?;
            }
        }
        Ok(fs_err::rename(staged, &self.to)?)
    }

    /// Whether there is a symlink in what is copied, or on the way from `project` to either end.
    fn has_symlink(&self, project: &Path) -> bool {
        let ways =
            [&self.from, &self.to].map(|end| end.ancestors().take_while(|it| *it != project));
        ways.into_iter().flatten().any(Path::is_symlink)
            || WalkDir::new(&self.from).into_iter().flatten().any(|entry| entry.path_is_symlink())
    }
}

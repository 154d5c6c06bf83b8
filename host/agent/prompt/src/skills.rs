//! Finds the skills and builds their index for the system prompt. The model reads a skill's file
//! itself when it needs it.

use std::io;
use std::path::{Path, PathBuf};

use harness_base::{Result, pluralize};
use harness_config::{Settings, folders_error};
use harness_fs::{Access, Folders};
use harness_loop::fair_share;
use harness_packaging::{Markdown, SKILL_FILE};
use harness_runtime::Catalog;
use serde::Serialize;

use crate::instruction_source::{InstructionSource, project_folders, project_prefixes};
use crate::skill_copy;

const SKILLS_PROMPT: &str = include_str!("../prompts/skills.md");
const MAX_INDEX_CHARS: usize = 8000;
const MIN_DESCRIPTION_CHARS: usize = 60;
/// The space reserved for the line that says how many skills are omitted.
const NOTE_CHARS: usize = 80;

/// Instructions for one kind of task.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Skill {
    /// The name of the skill's folder.
    pub name: String,
    /// A one-line description.
    pub description: String,
    /// The path of its `SKILL.md`, in the form that a tool accepts.
    pub path: PathBuf,
}

/// Where tools can read one of the user's skills.
struct Place {
    folder: PathBuf,
    /// The folder to grant for that, which is the skill's own or its parent.
    grant: PathBuf,
}

/// Finds the skills of the project, the user, the project's `.claude` and the packages, in that order.
/// The first with each name wins. Grants read access to the skills outside the project.
pub(crate) fn find(
    catalog: &Catalog,
    settings: &Settings,
    folders: &mut Folders,
    notices: &mut Vec<String>,
) -> Result<Vec<Skill>> {
    let mut skills = Vec::<Skill>::new();
    let home = std::env::home_dir().filter(|home| home.is_absolute());
    let prefixes = project_prefixes(folders);
    let project = InstructionSource::Project(folders);
    let in_project = |names| project_folders(&prefixes, names).map(|folder| (project, folder));
    let users = [
        Some((InstructionSource::User(settings.home.config_folder()), "skills".to_owned())),
        home.as_deref().map(|home| (InstructionSource::User(home), ".agents/skills".to_owned())),
    ];
    let sources = in_project(&[".harness/skills", ".agents/skills"])
        .chain(users.into_iter().flatten())
        .chain(in_project(&[".claude/skills"]));
    let mut grants = Vec::new();
    for (source, folder) in sources {
        for name in source.names(&folder, notices) {
            if skills.iter().any(|nearer| nearer.name == name) {
                continue;
            }
            let Some(mut skill) = read(source, &folder, &name, notices) else { continue };
            if let InstructionSource::User(root) = source {
                match readable_place(&root.join(&folder), &name, settings, folders) {
                    Ok(Place { folder, grant }) => {
                        skill.path = folder.join(SKILL_FILE);
                        grants.push(grant);
                    }
                    Err(cause) => {
                        let path = skill.path.display();
                        notices.push(format!("The skill {path} is left out: {cause}."));
                        continue;
                    }
                }
            }
            skills.push(skill);
        }
    }

    for package in catalog.loaded_packages().iter().map(|loaded| &loaded.package) {
        for harness_packaging::Skill { name, description } in
            package.contents.skills.iter().cloned()
        {
            if !skills.iter().any(|nearer| nearer.name == name) {
                let folder =
                    fs_err::canonicalize(settings.home.inventory().store().skills(package.digest))?;
                skills.push(Skill { path: folder.join(&name).join(SKILL_FILE), name, description });
                grants.push(folder);
            }
        }
    }
    grants.dedup();
    for folder in grants {
        if !is_reachable(&folder, folders) {
            folders.grant(&folder, Access::Read).map_err(folders_error)?;
        }
    }
    Ok(skills)
}

/// Follows the symlinks by which a user may have put the skill `name` into the folder `skills`. They
/// often lead into a repository of dotfiles, the rest of which is not granted.
fn readable_place(
    skills: &Path,
    name: &str,
    settings: &Settings,
    folders: &Folders,
) -> io::Result<Place> {
    let all = fs_err::canonicalize(skills)?;
    let own = fs_err::canonicalize(skills.join(name))?;
    let is_all_a_repository = skills.is_symlink() && all.join(".git").exists();
    let grant = if own.starts_with(&all) && !is_all_a_repository { all } else { own.clone() };
    let file = fs_err::canonicalize(own.join(SKILL_FILE))?;
    if file.starts_with(&grant) || is_reachable(&file, folders) {
        return Ok(Place { folder: own, grant });
    } else if is_reachable(&own, folders) {
        // A tool may have made this symlink, so it must not give access to anything.
        return Err(io::Error::other("it is a symlink that leads out of a granted folder"));
    }
    let copy = skill_copy::create(&own, &file, &settings.home.skill_copies())?;
    Ok(Place { folder: copy.clone(), grant: copy })
}

/// Whether tools can already reach `path`. Another grant would only make it read-only, which would
/// hinder a user who is editing their own skill.
fn is_reachable(path: &Path, folders: &Folders) -> bool {
    let is_closed =
        folders.private().iter().any(|it| path.starts_with(it)) || folders.leaves_out(path);
    folders.list().any(|(granted, _)| granted == path || (path.starts_with(granted) && !is_closed))
}

fn read(
    source: InstructionSource<'_>,
    folder: &str,
    name: &str,
    notices: &mut Vec<String>,
) -> Option<Skill> {
    let path = format!("{folder}/{name}/{SKILL_FILE}");
    let Some(text) = source.text(&path, notices) else {
        notices.extend(misnamed_file_notice(source, &format!("{folder}/{name}")));
        return None;
    };
    let path = source.shown(&path);
    if text.trim().is_empty() {
        notices.push(format!("The skill {} is left out, as it is empty.", path.display()));
        return None;
    } else if let Some(flaw) = Markdown::split(&text).flaw(true) {
        notices.push(format!(
            "The skill {} is listed as far as it can be read, but {flaw}.",
            path.display()
        ));
    }
    let harness_packaging::Skill { name, description } =
        harness_packaging::Skill::parse(name, &text);
    Some(Skill { name, description, path })
}

/// Returns a notice if the skill's file is misnamed in a way that Windows hides: the wrong case, or
/// a `.txt` extension.
fn misnamed_file_notice(source: InstructionSource<'_>, skill: &str) -> Option<String> {
    let is_meant = |name: &String| {
        name != SKILL_FILE && name.trim_end_matches(".txt").eq_ignore_ascii_case(SKILL_FILE)
    };
    let name = source.names(skill, &mut Vec::new()).into_iter().find(is_meant)?;
    let path = source.shown(skill).join(name);
    Some(format!("The skill {} is left out. Name the file {SKILL_FILE}.", path.display()))
}

/// Builds the index of skills. If it is too long, descriptions are shortened first, and only then
/// are the last skills omitted.
pub(crate) fn index(skills: &[Skill], notices: &mut Vec<String>) -> String {
    if skills.is_empty() {
        return String::new();
    }
    let line = |skill: &Skill, description: &str| {
        format!("\n- {}: {description} ({})", skill.name, skill.path.display())
    };
    let frame = |skill: &Skill| line(skill, "").chars().count();
    let length = |skill: &Skill| skill.description.chars().count();
    let room = MAX_INDEX_CHARS - SKILLS_PROMPT.len() - NOTE_CHARS;

    let mut used = 0;
    let fits = |skill: &&Skill| {
        used += frame(skill) + length(skill).min(MIN_DESCRIPTION_CHARS);
        used <= room
    };
    let (listed, left_out) = skills.split_at(skills.iter().take_while(fits).count());
    let share =
        fair_share(listed.iter().map(length), room - listed.iter().map(frame).sum::<usize>());
    let mut index = format!("\n\n{}", SKILLS_PROMPT.trim_end());
    for skill in listed {
        index += &match length(skill) > share {
            true => line(
                skill,
                &skill.description.chars().take(share - 1).chain(['…']).collect::<String>(),
            ),
            false => line(skill, &skill.description),
        };
    }
    if let Some(first) = left_out.first() {
        index += &format!(
            "\nNot listed, in these folders and others: {}.",
            pluralize(left_out.len(), "more skill")
        );
        notices.push(format!(
            "The model is not told of {}, from {} on, as the skills do not fit the index of {MAX_INDEX_CHARS} characters. Remove some.",
            pluralize(left_out.len(), "skill"),
            first.name
        ));
    }
    index
}

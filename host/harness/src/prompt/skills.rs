//! Finds the skills, and writes their index. The model reads a skill itself, when it needs it.

use std::path::{Path, PathBuf};

use harness_agent::fair_share;
use harness_packaging::{Access, Markdown, SKILL_FILE};
use harness_sandbox::Folders;
use serde::Serialize;

use super::shelf::Shelf;
use crate::{Catalog, Error, Result, Settings};

const SKILLS_PROMPT: &str = include_str!("../../prompts/skills.md");
const MAX_INDEX_CHARS: usize = 8000;
const LEAST_DESCRIPTION_CHARS: usize = 60;
/// For the line that says how many are left out.
const NOTE_CHARS: usize = 80;

/// Instructions for one kind of task.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Skill {
    /// That of its folder.
    pub name: String,
    /// One line.
    pub description: String,
    /// Its `SKILL.md`, as a tool would name it.
    pub path: PathBuf,
}

/// The nearest first, and each name once. Those outside the project are granted for reading.
pub(super) fn find(
    catalog: &Catalog,
    settings: &Settings,
    folders: &mut Folders,
    notices: &mut Vec<String>,
) -> Result<Vec<Skill>> {
    let mut skills = Vec::<Skill>::new();
    let home = std::env::home_dir().filter(|home| home.is_absolute());
    let shelves = [
        Some((Shelf::Project(folders), ".harness/skills")),
        Some((Shelf::Project(folders), ".agents/skills")),
        Some((Shelf::User(settings.home.config_folder()), "skills")),
        home.as_deref().map(|home| (Shelf::User(home), ".agents/skills")),
    ];
    let mut grants = Vec::new();
    for (shelf, folder) in shelves.into_iter().flatten() {
        for name in shelf.names(folder, notices) {
            if skills.iter().any(|nearer| nearer.name == name) {
                continue;
            }
            let Some(mut skill) = read(shelf, folder, &name, notices) else { continue };
            if let Shelf::User(root) = shelf {
                // One that is a link leads out of the folder of all.
                let (all, own) = (
                    fs_err::canonicalize(root.join(folder))?,
                    fs_err::canonicalize(root.join(folder).join(name))?,
                );
                skill.path = own.join(SKILL_FILE);
                grants.push(if own.starts_with(&all) { all } else { own });
            }
            skills.push(skill);
        }
    }

    for package in catalog.packages.iter().map(|provider| &provider.package) {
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
            folders.grant(&folder, Access::Read).map_err(Error::failed)?;
        }
    }
    Ok(skills)
}

/// A further grant would only make it read-only, as when a user works on a skill of their own.
fn is_reachable(path: &Path, folders: &Folders) -> bool {
    let is_private = folders.private().iter().any(|private| path.starts_with(private));
    folders.list().any(|(granted, _)| granted == path || (path.starts_with(granted) && !is_private))
}

fn read(shelf: Shelf<'_>, folder: &str, name: &str, notices: &mut Vec<String>) -> Option<Skill> {
    let path = format!("{folder}/{name}/{SKILL_FILE}");
    let Some(text) = shelf.text(&path, notices) else {
        notices.extend(misspelt(shelf, &format!("{folder}/{name}")));
        return None;
    };
    let path = shelf.shown(&path);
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

/// A notice, if the file has a name that only Windows would find, or would show as the right one.
fn misspelt(shelf: Shelf<'_>, skill: &str) -> Option<String> {
    let is_meant = |name: &String| {
        name != SKILL_FILE && name.trim_end_matches(".txt").eq_ignore_ascii_case(SKILL_FILE)
    };
    let name = shelf.names(skill, &mut Vec::new()).into_iter().find(is_meant)?;
    let path = shelf.shown(skill).join(name);
    Some(format!("The skill {} is left out. Name the file {SKILL_FILE}.", path.display()))
}

/// Descriptions are shortened first, and only then are the farthest skills left out.
pub(super) fn index(skills: &[Skill], notices: &mut Vec<String>) -> String {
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
        used += frame(skill) + length(skill).min(LEAST_DESCRIPTION_CHARS);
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
            "\n{} more skills, in these folders and others, are not listed.",
            left_out.len()
        );
        notices.push(format!(
            "{} skills, from {} on, do not fit the index of {MAX_INDEX_CHARS} characters, so the model is not told of them. Remove some.",
            left_out.len(),
            first.name
        ));
    }
    index
}

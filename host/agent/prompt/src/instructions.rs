//! Finds the files of instructions: those from the repository's root down to the project for the system
//! prompt, and those of other folders when the model first uses a path in them.

use std::collections::BTreeSet;
use std::path::Path;

use harness_config::Settings;
use harness_fs::Folders;
use harness_loop::Briefing;

use crate::instruction_source::{InstructionSource, project_prefixes};

/// In each folder, only the first of these that exists is read.
const FILE_NAMES: [&str; 2] = ["AGENTS.md", "CLAUDE.md"];
/// What lies beneath these was written by the authors of dependencies, or is git's own.
const FOREIGN_FOLDERS: [&str; 3] = ["node_modules", "site-packages", ".git"];

/// Returns the system prompt's sections of instructions, from the most general to the most specific,
/// and the paths of those that are not the user's own.
pub(crate) fn sections(
    settings: &Settings,
    folders: &Folders,
    notices: &mut Vec<String>,
) -> (String, Vec<String>) {
    let users = InstructionSource::User(settings.home.config_folder()).text(FILE_NAMES[0], notices);
    let mut files = Vec::from_iter(users.map(|text| ("user", FILE_NAMES[0].to_owned(), text)));
    for prefix in project_prefixes(folders).iter().rev() {
        let whose = if prefix.is_empty() { "project" } else { "repository" };
        files.extend(read(folders, prefix, notices).map(|(path, text)| (whose, path, text)));
    }
    notices.extend(unreachable_notice(folders));
    files.retain(|(.., text)| !text.trim().is_empty());
    let section = |(whose, path, text): &(&str, String, String)| {
        format!("\n\n# The {whose}'s instructions ({path})\n\n{}", text.trim())
    };
    let text = files.iter().map(section).collect();
    (
        text,
        files.into_iter().filter(|(whose, ..)| *whose != "user").map(|(_, path, _)| path).collect(),
    )
}

/// Returns the instructions that apply to `paths` and are not in the system prompt, outermost first.
/// The paths may be any text, and only those that a tool can reach count.
pub fn nested_instructions(
    folders: &Folders,
    paths: &BTreeSet<String>,
    notices: &mut Vec<String>,
) -> Vec<Briefing> {
    let root = folders.repository().unwrap_or(folders.project());
    let real_folder = |path: &String| {
        Path::new(path).ancestors().find_map(|it| folders.folder_at(it.to_str()?).ok())
    };
    let used: BTreeSet<_> = paths.iter().filter_map(real_folder).collect();
    let is_nested = |folder: &&Path| {
        let is_own =
            |inside: &Path| !inside.iter().any(|it| FOREIGN_FOLDERS.iter().any(|name| it == *name));
        folder.strip_prefix(root).is_ok_and(is_own) && !folders.project().starts_with(folder)
    };
    let nested: BTreeSet<_> = used.iter().flat_map(|it| it.ancestors()).filter(is_nested).collect();
    let briefing = |folder: &Path| {
        let shown = folders.shown(folder);
        let (path, text) = read(folders, &format!("{shown}/"), notices)?;
        let text = Some(text.trim()).filter(|text| !text.is_empty())?;
        let text =
            format!("# The project's instructions for the files in {shown:?} ({path:?})\n\n{text}");
        Some(Briefing { topic: path, text })
    };
    nested.into_iter().filter_map(briefing).collect()
}

/// Returns the path and the text of a folder's instructions.
fn read(folders: &Folders, prefix: &str, notices: &mut Vec<String>) -> Option<(String, String)> {
    FILE_NAMES.iter().find_map(|name| {
        let path = format!("{prefix}{name}");
        InstructionSource::Project(folders).text(&path, notices).map(|text| (path, text))
    })
}

/// Returns a notice if the project has no instructions, and its repository has some that tools may not
/// read.
fn unreachable_notice(folders: &Folders) -> Option<String> {
    let file_in = |folder: &Path| FILE_NAMES.into_iter().find(|name| folder.join(name).exists());
    let project = folders.project();
    let top = project.ancestors().find(|folder| folder.join(".git").exists())?;
    let name =
        file_in(top).filter(|_| folders.repository().is_none() && file_in(project).is_none())?;
    Some(format!(
        "The {name} of {} is outside this project. Start in that folder to use it.",
        top.display()
    ))
}

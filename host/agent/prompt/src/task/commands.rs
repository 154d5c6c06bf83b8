//! Slash commands: prompt templates that the user or the project keeps in `commands/NAME.md`.

use harness_base::{Error, Result};
use harness_config::Settings;
use harness_fs::Folders;
use harness_packaging::{Markdown, Skill, document};
use serde::Serialize;

use crate::instruction_source::{InstructionSource, project_folders, project_prefixes};

const PLACEHOLDERS: [&str; 2] = ["$ARGUMENTS", "{args}"];
/// The most that a command's copies of its arguments may add up to.
const MAX_REPEATED_MIB: usize = 16;

/// A prompt that `/NAME` stands for.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PromptCommand {
    /// The command's name, without the slash.
    pub name: String,
    /// A one-line description.
    pub description: String,
}

impl PromptCommand {
    /// Lists the project's and the user's commands, sorted by name.
    pub fn all(settings: &Settings) -> Result<Vec<Self>> {
        Ok(all(settings, &settings.open_folders()?))
    }
}

fn all(settings: &Settings, folders: &Folders) -> Vec<PromptCommand> {
    let mut commands = Vec::new();
    let ignored_notices = &mut Vec::new();
    for (source, folder) in sources(settings, folders) {
        for file in source.names(&folder, ignored_notices) {
            let name = file.strip_suffix(".md").filter(|name| is_name(name));
            if let Some((name, text)) = name.and_then(|name| {
                Some((name, source.text(&format!("{folder}/{file}"), ignored_notices)?))
            }) {
                let Skill { name, description } = Skill::parse(name, &text);
                commands.push(PromptCommand { name, description });
            }
        }
    }
    commands.sort_by(|a, b| a.name.cmp(&b.name));
    commands.dedup_by(|later, first| later.name == first.name);
    commands
}

/// Expands a leading `/NAME` into its prompt. Returns `None` if `typed` does not start with the
/// name of a command's file.
pub(super) fn expand(
    typed: &str,
    settings: &Settings,
    folders: &Folders,
    notices: &mut Vec<String>,
) -> Result<Option<String>> {
    let Some((name, arguments)) = split(typed) else { return Ok(None) };
    for (source, folder) in sources(settings, folders) {
        let path = format!("{folder}/{name}.md");
        let Some(text) = source.text(&path, notices) else { continue };
        let markdown = Markdown::split(&text);
        let template = markdown.body.join("\n");
        let empty = template.trim().is_empty().then_some("it is empty. Write the prompt into it");
        let flaw = markdown.flaw(false).or(empty).map(str::to_owned);
        let prompt = flaw.map_or_else(|| filled(template.trim(), arguments.trim()), Err);
        return prompt.map(Some).map_err(|flaw| {
            Error::usage(format_args!("{} cannot be used: {flaw}.", source.shown(&path).display()))
        });
    }
    Ok(None)
}

/// Splits `/NAME arguments` into the name and the arguments.
pub(super) fn split(typed: &str) -> Option<(&str, &str)> {
    let typed = typed.trim();
    let (word, arguments) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    Some((word.strip_prefix('/').filter(|name| is_name(name))?, arguments))
}

/// Fails if `typed`, which is no known command, starts like one and not with a path.
pub(super) fn refuse_unknown(
    typed: &str,
    settings: &Settings,
    folders: &Folders,
    notices: &[String],
) -> Result<()> {
    let is_path = |name: &str| std::path::Path::new("/").join(name).exists();
    let Some((name, _)) = split(typed).filter(|(name, _)| !is_path(name)) else { return Ok(()) };
    let known = all(settings, folders);
    let guess = document::closest(name, known.iter().map(|it| it.name.as_str()));
    let guess = guess.map(|meant| format!("Did you mean /{meant}? "));
    let refusals: String = notices.iter().map(|notice| format!("{notice}\n")).collect();
    Err(Error::usage(format_args!("there is no command /{name}")).with_hint(format_args!(
        "{refusals}{}To make it, write its prompt into .harness/commands/{name}.md.",
        guess.unwrap_or_default()
    )))
}

/// Returns the command folders in order of precedence. The project's plain `commands` comes after our
/// other places, because it may hold something unrelated.
fn sources<'a>(
    settings: &'a Settings,
    folders: &'a Folders,
) -> Vec<(InstructionSource<'a>, String)> {
    let project = InstructionSource::Project(folders);
    let user = InstructionSource::User(settings.home.config_folder());
    let prefixes = project_prefixes(folders);
    let in_project = |names| project_folders(&prefixes, names).map(|folder| (project, folder));
    in_project(&[".harness/commands", ".agents/commands"])
        .chain([user, project].map(|source| (source, "commands".to_owned())))
        .chain(in_project(&[".claude/commands"]))
        .collect()
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(is_in_name)
}

pub(super) fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || "-_".contains(character)
}

/// Substitutes the arguments for each placeholder, or appends them if the template has none.
/// Placeholders inside the arguments are not expanded. Fails if the result would be too large.
fn filled(template: &str, arguments: &str) -> Result<String, String> {
    let pieces: Vec<_> =
        template.split(PLACEHOLDERS[0]).flat_map(|it| it.split(PLACEHOLDERS[1])).collect();
    let (copies, bytes) = (pieces.len() - 1, arguments.len());
    match pieces[..] {
        [whole] if !arguments.is_empty() => Ok(format!("{whole}\n\n{arguments}")),
        _ if copies > 1 && copies * bytes > MAX_REPEATED_MIB << 20 => Err(format!(
            "its {copies} placeholders would repeat your {bytes} bytes of arguments to more than {MAX_REPEATED_MIB} MiB. Use $ARGUMENTS fewer times, or put the text in a file and name that"
        )),
        _ => Ok(pieces.join(arguments)),
    }
}

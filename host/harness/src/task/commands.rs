//! Prompts that the user or the project keeps in `commands/NAME.md`.

use harness_packaging::{Markdown, Skill, document};
use harness_sandbox::Folders;
use serde::Serialize;

use crate::prompt::shelf::Shelf;
use crate::{Error, Result, Settings};

const PLACEHOLDERS: [&str; 2] = ["$ARGUMENTS", "{args}"];

/// A prompt that `/NAME` stands for.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct PromptCommand {
    /// With no slash.
    pub name: String,
    /// One line.
    pub description: String,
}

impl PromptCommand {
    /// The project's and the user's, by name.
    pub fn all(settings: &Settings) -> Result<Vec<Self>> {
        Ok(all(settings, &settings.open_folders()?))
    }
}

fn all(settings: &Settings, folders: &Folders) -> Vec<PromptCommand> {
    let (mut commands, unheard) = (Vec::new(), &mut Vec::new());
    for (shelf, folder) in shelves(settings, folders) {
        for file in shelf.names(folder, unheard) {
            let name = file.strip_suffix(".md").filter(|name| is_name(name));
            if let Some((name, text)) = name
                .and_then(|name| Some((name, shelf.text(&format!("{folder}/{file}"), unheard)?)))
            {
                let Skill { name, description } = Skill::parse(name, &text);
                commands.push(PromptCommand { name, description });
            }
        }
    }
    commands.sort_by(|a, b| a.name.cmp(&b.name));
    commands.dedup_by(|later, first| later.name == first.name);
    commands
}

/// `None` if `typed` does not start with a command, as when it starts with a path.
pub(super) fn expand(
    typed: &str,
    settings: &Settings,
    folders: &Folders,
    notices: &mut Vec<String>,
) -> Result<Option<String>> {
    let typed = typed.trim();
    let (word, arguments) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
    let Some(name) = word.strip_prefix('/').filter(|name| is_name(name)) else { return Ok(None) };
    for (shelf, folder) in shelves(settings, folders) {
        let path = format!("{folder}/{name}.md");
        let Some(text) = shelf.text(&path, notices) else { continue };
        let markdown = Markdown::split(&text);
        let template = markdown.body.join("\n");
        let empty = template.trim().is_empty().then_some("it is empty. Write the prompt into it");
        return match markdown.flaw(false).or(empty) {
            Some(flaw) => Err(Error::usage(format_args!(
                "{} cannot be used: {flaw}.",
                shelf.shown(&path).display()
            ))),
            None => Ok(Some(filled(template.trim(), arguments.trim()))),
        };
    }
    if std::path::Path::new(word).exists() {
        return Ok(None);
    }
    let known = all(settings, folders);
    let guess = document::closest(name, known.iter().map(|it| it.name.as_str()));
    let guess = guess.map(|meant| format!("Did you mean /{meant}? "));
    let refusals: String = notices.iter().map(|notice| format!("{notice}\n")).collect();
    Err(Error::usage(format_args!(
        "there is no command /{name}\n{refusals}{}To make it, write its prompt into .harness/commands/{name}.md.",
        guess.unwrap_or_default()
    )))
}

/// The nearest first, but for a project's plain `commands`, which may be something else.
fn shelves<'a>(settings: &'a Settings, folders: &'a Folders) -> [(Shelf<'a>, &'static str); 4] {
    let (project, user) = (Shelf::Project(folders), Shelf::User(settings.home.config_folder()));
    [
        (project, ".harness/commands"),
        (project, ".agents/commands"),
        (user, "commands"),
        (project, "commands"),
    ]
}

fn is_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|letter| letter.is_alphanumeric() || "-_".contains(letter))
}

/// The arguments are never searched for a placeholder. With none in the template, they follow it.
fn filled(template: &str, arguments: &str) -> String {
    let pieces: Vec<_> =
        template.split(PLACEHOLDERS[0]).flat_map(|it| it.split(PLACEHOLDERS[1])).collect();
    match pieces[..] {
        [whole] if !arguments.is_empty() => format!("{whole}\n\n{arguments}"),
        _ => pieces.join(arguments),
    }
}

//! Assembles the system prompt from the user's and the project's instructions, the role prompts and
//! the index of skills.

use std::fmt::Write;
use std::path::Path;

use harness_base::{Error, Result};
use harness_config::Settings;
use harness_fs::beneath::IgnoreRules;
use harness_fs::{Access, Folders};
use harness_loop::Instructions;
use harness_packaging::document;
use harness_runtime::Catalog;

use crate::{
    Skill, environment, instruction_source, instructions, load_catalog, offered_tools, skills,
};

const SYSTEM_PROMPT: &str = include_str!("../prompts/system.md");

/// The system prompt and the tools that the model gets before any message.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Prompt {
    pub instructions: Instructions,
    /// The skills that the model can read, in order of precedence.
    pub skills: Vec<Skill>,
    /// Notices for the user, such as a file that was skipped.
    pub notices: Vec<String>,
    /// The files of the project and its repository whose text the system prompt holds.
    pub project_files: Vec<String>,
}

impl Prompt {
    /// Builds the prompt that a new session would have. Fails as [`Catalog::load`] does, or if a
    /// folder or a role prompt cannot be opened.
    pub async fn load(settings: &Settings) -> Result<Self> {
        let mut folders = settings.open_folders()?;
        Self::build_and_grant(&load_catalog(settings).await?, settings, &mut folders)
    }

    /// Like [`Self::load`], for a catalog that is already loaded.
    pub fn from_catalog(catalog: &Catalog, settings: &Settings) -> Result<Self> {
        Self::build_and_grant(catalog, settings, &mut settings.open_folders()?)
    }

    /// Like [`Self::from_catalog`], and also adds read access to the skills to `folders`.
    pub fn build_and_grant(
        catalog: &Catalog,
        settings: &Settings,
        folders: &mut Folders,
    ) -> Result<Self> {
        let mut text = SYSTEM_PROMPT.to_owned();
        let mut notices = catalog.notices().to_vec();
        notices.extend(IgnoreRules::refusal_in(folders.project()).map(|cause| {
            format!("{cause}, so it is refused. Until you shorten it, every file counts as ignored: searches and @ completion find nothing, and diffs and patches are empty.")
        }));
        let repository = folders.implicit_repository().map(|root| root.path.as_path());
        for (index, (path, access)) in folders.list().enumerate() {
            let is_repository = Some(path) == repository;
            let (role, path) = match index {
                0 => ("Project", settings.project_in_container().unwrap_or(path)),
                _ if is_repository => ("Repository", path),
                _ => ("Granted", path),
            };
            let limit = match settings.read_only {
                false if is_repository => {
                    " (a change outside the project needs the user's consent)"
                }
                false if access == Access::Write => "",
                _ => " (read-only)",
            };
            let _ = write!(text, "\n{role}: {}{limit}", path.display());
        }

        if let Some(commands) = environment::describe_commands(catalog, settings) {
            let _ = write!(text, "\n\n{commands}");
        }
        let (sections, mut project_files) = instructions::sections(settings, folders, &mut notices);
        text += &sections;
        let in_files = settings.options.role_prompt_files.iter().map(|path| role_prompt(path));
        for role in in_files.chain(settings.options.role_prompts.iter().cloned().map(Ok)) {
            let _ = write!(text, "\n\n# Your role\n\n{}", role?.trim());
        }

        let skills = skills::find(catalog, settings, folders, &mut notices)?;
        text += &skills::index(&skills, &mut notices);
        let root = folders.repository().unwrap_or(folders.project());
        let paths = skills.iter().map(|skill| &skill.path);
        let in_project = paths.filter(|path| path.is_relative() || path.starts_with(root));
        project_files.extend(in_project.map(|path| path.display().to_string()));
        let (loaded, on_demand) = offered_tools(catalog, false);
        Ok(Self {
            instructions: Instructions::new(text, loaded, on_demand),
            skills,
            notices,
            project_files,
        })
    }
}

/// Replaces the role prompt files in the settings by their current text.
pub fn read_role_prompts(mut settings: Settings) -> Result<Settings> {
    let files = std::mem::take(&mut settings.options.role_prompt_files);
    let texts = files.iter().map(|path| role_prompt(path)).collect::<Result<Vec<_>>>()?;
    settings.options.role_prompts.splice(..0, texts);
    Ok(settings)
}

/// Reads a role prompt. The path may be a pipe, such as a shell's `<(…)`.
fn role_prompt(path: &Path) -> Result<String> {
    let refuse = |cause: &dyn std::fmt::Display, fix| {
        Error::usage(format_args!("the role prompt {} {cause}", path.display())).with_hint(fix)
    };
    let bytes = instruction_source::read_start(path, instruction_source::MAX_BYTES + 1).map_err(
        |error| {
            refuse(&format_args!("cannot be read: {error}"), "Give --role-prompt-file a text file.")
        },
    )?;
    let text = document::decode_lossy(&bytes);
    if bytes.len() as u64 > instruction_source::MAX_BYTES {
        return Err(refuse(
            &format_args!("is larger than {} KiB", instruction_source::MAX_BYTES >> 10),
            "Shorten it.",
        ));
    } else if text.trim().is_empty() || text.contains('\0') {
        return Err(refuse(&"holds no text", "Write the role into it, and save it as UTF-8."));
    } else if document::decode(&bytes).is_none() {
        return Err(refuse(&"is not UTF-8", "Save it as UTF-8."));
    }
    Ok(instruction_source::normalise_newlines(&text))
}

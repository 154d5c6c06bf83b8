//! Grants a folder to a conversation that is already open.

use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_config::{Settings, folders_error, parse_dir};
use harness_fs::{Access, FoldersError};

const NEWS: &str = include_str!("../prompts/folder-added.md");

/// A folder that the user asked to grant.
#[derive(Debug)]
pub struct AddedDir {
    pub(crate) real: PathBuf,
    pub(crate) access: Access,
    /// The user's home folder, if this folder holds it.
    pub home: Option<PathBuf>,
}

impl AddedDir {
    /// Parses `PATH[:ro]`. The path may be quoted, start with `~`, or be relative to the project.
    /// Fails unless it is a folder that can be granted.
    pub fn parse(typed: &str, settings: &Settings) -> Result<Self> {
        let folders = settings.open_folders()?;
        let text = match typed.trim().strip_prefix('"').and_then(|it| it.rsplit_once('"')) {
            Some((path, suffix)) => [path, suffix].concat(),
            None => typed.trim().to_owned(),
        };
        if ["", ":ro"].contains(&text.as_str()) {
            return Err(Error::usage("no folder is named").with_hint("Type /add-dir PATH[:ro]."));
        }
        let (path, access) = parse_dir(&text, folders.project());
        let real = path.canonicalize().and_then(|real| real.read_dir().map(|_| real));
        let real = real.map_err(|source| folders_error(FoldersError::Open { path, source }))?;
        let refuse = |what| {
            Err(Error::usage(format_args!("{} is {what}", real.display()))
                .with_hint("Name another folder."))
        };
        if real == folders.project() {
            return refuse("the project itself");
        } else if folders.private().iter().any(|private| real.starts_with(private)) {
            return refuse("part of the harness's own state, which no tool may reach");
        }
        let home = folders.dotfiles().home_within(&real).map(Path::to_owned);
        Ok(Self { real, home, access: if settings.read_only { Access::Read } else { access } })
    }

    pub(crate) fn news_for_model(&self) -> String {
        NEWS.trim()
            .replace("{access}", self.access_in_words())
            .replace("{path}", &shown(&self.real))
    }

    /// Says what the user has granted.
    pub fn describe(&self) -> String {
        let undo = if self.access == Access::Write { " Undo does not cover it." } else { "" };
        format!(
            "Granted {} ({}) until this conversation is closed.{undo}",
            shown(&self.real),
            self.access_in_words()
        )
    }

    fn access_in_words(&self) -> &'static str {
        if self.access == Access::Write { "read and write" } else { "read-only" }
    }
}

fn shown(path: &Path) -> String {
    harness_base::shell_word(&path.to_string_lossy())
}

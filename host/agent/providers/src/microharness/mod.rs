//! Imports microharness's settings, skills and commands, for `harness setup`.
//!
//! Nothing of the user's is replaced, and microharness's own files stay as they are.

mod files;
mod settings;

use std::path::{Path, PathBuf};

use harness_base::Result;
use harness_config::Settings;

use self::files::{Copy, Owner};
use self::settings::NewSettings;

const FOLDER: &str = ".microharness";
/// What its first releases called the user's folder.
const OLD_FOLDER: &str = ".mini-harness";

/// What an import would add.
#[derive(Debug)]
pub struct MicroharnessImport {
    /// The folders that it reads: the user's, and that of the project.
    pub sources: Vec<PathBuf>,
    /// A sentence for each thing that is not imported, with the reason.
    pub left_out: Vec<String>,
    settings: NewSettings,
    copies: Vec<Copy>,
}

impl MicroharnessImport {
    /// Looks in the user's home and in `project`. It writes nothing. Fails if a `config.json` is there
    /// but cannot be read.
    pub fn find(current: &Settings, project: &Path) -> Result<Self> {
        let existing = |folder: PathBuf| folder.is_dir().then_some(folder);
        let users = std::env::home_dir()
            .and_then(|home| existing(home.join(FOLDER)).or(existing(home.join(OLD_FOLDER))));
        let is_users = |folder: &PathBuf| {
            users.as_ref().is_some_and(|it| it.canonicalize().ok() == folder.canonicalize().ok())
        };
        let projects = existing(project.join(FOLDER)).filter(|folder| !is_users(folder));

        let mut left_out = Vec::new();
        let settings =
            NewSettings::read(users.as_deref(), projects.as_deref(), current, &mut left_out)?;
        let mut copies = Vec::new();
        if let Some(from) = &users {
            copies.extend(files::plan(
                from,
                current.home.config_folder(),
                Owner::User,
                &mut left_out,
            ));
        }
        if let Some(from) = &projects {
            copies.extend(files::plan(
                from,
                &project.join(".harness"),
                Owner::Project,
                &mut left_out,
            ));
        }
        Ok(Self {
            sources: users.into_iter().chain(projects).collect(),
            left_out,
            settings,
            copies,
        })
    }

    /// Returns a line for each thing that would be added.
    pub fn additions(&self) -> Vec<String> {
        let copies = self.copies.iter().map(|copy| copy.to.display().to_string());
        self.settings.lines().chain(copies).collect()
    }

    /// Adds them. After a failure, another import adds the rest.
    pub fn apply(&self) -> Result<()> {
        self.settings.save()?;
        self.copies.iter().try_for_each(Copy::apply)
    }
}

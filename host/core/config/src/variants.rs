//! Derives new settings from loaded ones. No file is read again: a command may have changed it, and
//! `--trust` was given for what it held at the start.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use harness_base::Result;
use tempfile::TempDir;

use crate::values::{Entry, KEYS, Level};
use crate::{Options, Settings};

impl Settings {
    /// Returns a copy in which `change` has edited the options. Only the model, the reasoning
    /// effort and the cache setting are resolved again.
    pub fn with_choice(&self, change: impl FnOnce(&mut Options)) -> Result<Self> {
        let mut settings = self.clone();
        change(&mut settings.options);
        let is_chosen = |it: &Entry| {
            it.set.origin.level == Level::Flag
                && [KEYS.model.name, KEYS.reasoning.name, KEYS.cache.name].contains(&it.key)
        };
        settings.layers.retain(|entry| !is_chosen(entry));
        settings.layers.add(settings.options.entries().filter(is_chosen));
        settings.layers.check()?;
        Ok(settings)
    }

    /// Returns a copy with another model, or with a lower limit on the length of its reply.
    pub fn with_model(
        &self,
        model: Option<String>,
        max_output_tokens: Option<u64>,
    ) -> Result<Self> {
        let own_limit = self.layers.get(&KEYS.max_output_tokens)?.map_or(u64::MAX, |it| it.value);
        let limit = Entry::flag(
            &KEYS.max_output_tokens,
            "max_tokens",
            max_output_tokens.map(|it| it.min(own_limit)),
        );
        let mut settings = self.clone();
        settings
            .layers
            .add(Entry::flag(&KEYS.model, "the request's model", model).into_iter().chain(limit));
        Ok(settings)
    }

    /// Returns a copy for the next task of a batch. Under `--scratch` it gets a new empty folder.
    pub fn for_next_task(&self) -> Result<Self> {
        if self.scratch.is_none() {
            return Ok(self.clone());
        }
        let scratch = crate::settings::new_scratch_folder()?;
        Ok(Self { folder: scratch.path().to_owned(), scratch: Some(scratch), ..self.clone() })
    }

    /// Returns a copy for a run in another folder. No settings are read from that folder, and the
    /// run shares no package data or cache with other runs. It has none of the user's saved grants.
    pub fn for_run(&self, folder: PathBuf, role_prompts: Vec<String>) -> Result<Self> {
        fs_err::create_dir_all(self.home.jails())?;
        let isolated_data = Some(TempDir::with_prefix_in("data-", self.home.jails())?.into());
        let saved_privileges = Vec::new();
        let mut settings =
            Self { folder, isolated_data, saved_privileges, scratch: None, ..self.clone() };
        (settings.folder_is_start, settings.repository) = (false, None);
        settings.drop_saved_paths();
        settings.options.role_prompts.extend(role_prompts);
        Ok(settings)
    }

    /// Applies a task's own limits, except where a flag sets them.
    #[must_use]
    pub fn with_limits(mut self, max_steps: Option<u32>, max_time: Option<Duration>) -> Self {
        let Self { budget, options, .. } = &mut self;
        budget.max_steps = options.max_steps.or(max_steps).unwrap_or(budget.max_steps);
        if options.max_seconds.is_none() {
            budget.max_time = max_time.or(budget.max_time);
        }
        self
    }

    /// Removes the tools that reach the web, and all MCP servers.
    #[must_use]
    pub fn without_web(self) -> Self {
        Self { forbids_web: true, mcp_servers: BTreeMap::new(), ..self }
    }

    /// Keeps the date and the state of git from the model, so that runs can be compared.
    #[must_use]
    pub fn reproducible(self) -> Self {
        Self { is_reproducible: true, ..self }
    }

    /// Adds paths that no tool may reach.
    #[must_use]
    pub fn with_private_paths(mut self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        self.options.private_paths.extend(paths);
        self
    }

    /// Returns the canonical paths that no tool may reach.
    pub fn private_paths(&self) -> Result<Vec<PathBuf>> {
        Ok(self.open_folders()?.private().to_vec())
    }
}

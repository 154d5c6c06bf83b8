//! Settings for the runs of a server, which all come of the one that it loaded.

use std::path::PathBuf;

use tempfile::TempDir;

use super::{Entry, KEYS, Settings};
use crate::Result;

#[doc(hidden)]
impl Settings {
    /// With another model or a lower limit on its reply. No file is read again, as a run may have changed it.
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

    /// With the role prompts as their files have them now.
    pub fn with_roles_read(mut self) -> Result<Self> {
        let files = std::mem::take(&mut self.options.role_prompt_files);
        let texts = files
            .iter()
            .map(|path| crate::prompt::role_prompt(path))
            .collect::<Result<Vec<_>>>()?;
        self.options.role_prompts.splice(..0, texts);
        Ok(self)
    }

    /// For a run in another folder, whose own files set nothing, and which shares no cache with others.
    pub fn for_run(&self, folder: PathBuf, role_prompts: Vec<String>) -> Result<Self> {
        fs_err::create_dir_all(self.home.jails())?;
        let own_data = Some(TempDir::with_prefix_in("data-", self.home.jails())?.into());
        let mut settings = Self { folder, own_data, scratch: None, ..self.clone() };
        settings.options.role_prompts.extend(role_prompts);
        Ok(settings)
    }

    /// The real paths of what no tool may reach.
    pub fn private_paths(&self) -> Result<Vec<PathBuf>> {
        Ok(self.open_folders()?.private().to_vec())
    }
}

//! The settings, and the model that they choose.

use std::path::Path;

use crate::model::Model;
use crate::{Listing, Options, Result};

/// Every setting in force, checked, each with where it came from.
#[derive(Debug, Clone)]
pub struct Settings(pub(crate) harness_config::Settings);

impl Settings {
    /// Reads the options, the environment, and the project's and the user's files. Fails on a bad value,
    /// and says where that was set.
    pub fn load(options: Options) -> Result<Self> {
        harness_config::Settings::load(options).map(Self)
    }

    /// The project's folder, as it was given.
    pub fn folder(&self) -> &Path {
        self.0.folder()
    }

    /// The options that these settings were loaded from.
    pub fn options(&self) -> &Options {
        self.0.options()
    }

    /// Lists each value, and where it came from.
    pub fn list(&self) -> Listing {
        harness_providers::list_settings(&self.0)
    }

    /// Builds the configured model, with its retries and fallbacks. If no model is configured, the
    /// error says how to set one.
    pub fn model(&self) -> Result<Box<dyn Model>> {
        harness_providers::configured_model(&self.0)
    }

    /// Whether a model is named, or there is an API key that selects one.
    pub fn has_model(&self) -> bool {
        harness_providers::has_model(&self.0)
    }

    /// Lists the names for [`Options::model`] that the settings know and have a key for.
    pub fn known_models(&self) -> Result<Vec<String>> {
        harness_providers::known_models(&self.0)
    }

    /// Lists the models on the configured server, if that is the user's own. Fails if it gives no list.
    pub async fn served_models(&self) -> Result<Vec<String>> {
        harness_providers::served_models(&self.0).await
    }
}

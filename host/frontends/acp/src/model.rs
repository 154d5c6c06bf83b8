//! The model of a session, which takes up a key that `harness setup` saves while the editor runs.

use std::sync::{Arc, Mutex};

use harness_base::{Result, lock};
use harness_config::Settings;
use harness_models::Model;
use harness_providers::{SavedAt, configured_model, with_saved_keys};

pub(crate) struct SessionModel(Mutex<(SavedAt, Arc<dyn Model>)>);

impl SessionModel {
    pub(crate) fn new(settings: &Settings) -> Result<Self> {
        Ok(Self(Mutex::new((SavedAt::read(settings), configured_model(settings)?.into()))))
    }

    pub(crate) fn current(&self) -> Arc<dyn Model> {
        Arc::clone(&lock(&self.0).1)
    }

    /// Takes up the keys that were saved since the last call. After a failure, the model stays as it was.
    pub(crate) fn refresh(&self, settings: &Settings) -> Result<()> {
        let (saved_at, model) = &mut *lock(&self.0);
        let now = SavedAt::read(settings);
        if std::mem::replace(saved_at, now) != now
            && let Some(renewed) = with_saved_keys(settings)?
        {
            *model = configured_model(&renewed)?.into();
        }
        Ok(())
    }
}

//! Brings what `harness setup` has saved into the settings of a chat that is already running.

use std::time::SystemTime;

use harness_base::Result;
use harness_config::model::ENDPOINT_KEYS;
use harness_config::{Entry, Home, KEYS, Level, Options, Settings};

use crate::credentials::TYPED;
use crate::{ProviderChoice, Targets};

/// When the user's `config.toml` and `keys.toml` were last written. The latter is also written for
/// a key that goes to the keyring.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SavedAt([Option<SystemTime>; 2]);

impl SavedAt {
    pub fn read(settings: &Settings) -> Self {
        let files = [settings.home.config_file(), settings.home.keys_file()];
        Self(files.map(|file| file.metadata().and_then(|it| it.modified()).ok()))
    }
}

/// Returns a copy with the providers and keys that are saved now, which still names the same
/// models. Fails if the user's file has a mistake.
pub fn with_saved_providers(settings: &Settings) -> Result<Settings> {
    reread(settings, |key| key != KEYS.model.name && key != KEYS.fallback.name)
}

/// Returns a copy with the keys that are saved now, or `None` if the model's provider has moved to
/// another server. The user may have run `harness setup` for another project, so a conversation must
/// not follow such a move unasked.
pub fn with_saved_keys(settings: &Settings) -> Result<Option<Settings>> {
    let renewed = with_saved_providers(settings)?;
    Ok((destination(&renewed) == destination(settings)).then_some(renewed))
}

/// Returns the model and the server that the user's `config.toml` names now, if they are not those of
/// `settings`.
pub fn changed_destination(settings: &Settings) -> Result<Option<(String, String)>> {
    let saved = destination(&reread(settings, |_| true)?);
    Ok(saved.filter(|it| Some(it) != destination(settings).as_ref()))
}

/// Returns a copy that uses a choice that was just saved, even if a flag, a variable or the project
/// names another model or key.
pub fn with_saved_choice(settings: &Settings, choice: &ProviderChoice) -> Result<Settings> {
    let mut settings = reread(settings, |_| true)?;
    settings.layers.retain(|Entry { key, set }| {
        set.origin.level >= Level::User || (*key != KEYS.model.name && !ENDPOINT_KEYS.contains(key))
    });
    settings.layers.add(choice.entry());
    (settings.options.model, settings.options.base_url) = (None, None);
    Ok(settings)
}

fn destination(settings: &Settings) -> Option<(String, String)> {
    let Targets { first, .. } = Targets::resolve(settings).ok()?;
    Some((first.name().to_owned(), first.origin()))
}

/// Loads the settings with no project, so that a project's broken files cannot be in the way.
pub(crate) fn load_without_project(home: Option<Home>) -> Result<Settings> {
    let mut options = Options::default();
    (options.home, options.scratch) = (home, true);
    Settings::load(options)
}

/// Replaces the user's values of the wanted keys. The project's files are not read again, as a
/// command may have changed them.
fn reread(settings: &Settings, is_wanted: impl Fn(&str) -> bool) -> Result<Settings> {
    let is_replaced = |it: &Entry| it.set.origin.level == Level::User && is_wanted(it.key);
    let saved = load_without_project(settings.options.home.clone())?;
    let mut settings = settings.clone();
    settings.layers.retain(|it| !is_replaced(it) && it.set.origin.name != TYPED);
    settings.layers.add(saved.layers.entries().filter(|it| is_replaced(it)).cloned());
    Ok(settings)
}

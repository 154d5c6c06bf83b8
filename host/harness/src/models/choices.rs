//! The models that the user could switch to.

use super::catalogue::{CUSTOM, Catalogue};
use crate::settings::{KEYS, Level, Sourced};
use crate::{Error, Result, Settings};

impl Settings {
    /// Names for [`Options::model`](crate::Options::model) that the settings know and have a key for.
    pub fn known_models(&self) -> Result<Vec<String>> {
        let (catalogue, endpoint) =
            (Catalogue::new(&self.layers), self.layers.get(&KEYS.base_url)?);
        let with_keys = catalogue.with_keys(&self.secrets)?;
        let is_usable = |name: &&str| {
            let has_key = |provider| with_keys.iter().any(|it| it.value.provider == provider);
            !name.contains('*')
                && catalogue.split(name).is_some_and(|(provider, _)| has_key(provider))
        };
        let is_own =
            |name: &&str| catalogue.alias(name).is_some_and(|(_, it)| it != Level::Default);

        let mut names: Vec<_> = with_keys.iter().map(|it| it.value.to_string()).collect();
        names.extend(self.layers.get(&KEYS.fallback)?.into_iter().flat_map(|it| it.value));
        let listed = catalogue.names_in(KEYS.models.name).into_iter().filter(is_usable);
        let aliases = catalogue.names_in(KEYS.aliases.name).into_iter().filter(is_own);
        names.extend(listed.chain(aliases).map(str::to_owned));
        // An endpoint may be sent any name, even one that looks like a provider's.
        names.retain(|name| {
            let chosen = Sourced::new(name.clone(), Level::Flag, "--model", None);
            endpoint.as_ref().is_none_or(|url| catalogue.overrules(&chosen, url))
        });
        Ok(names)
    }

    /// Those that the model's server lists, if that is the user's own. Fails if it gives no list.
    pub async fn served_models(&self) -> Result<Vec<String>> {
        let Some(name) = self.first_model(&mut Vec::new())? else { return Ok(Vec::new()) };
        let provider = name.value.provider;
        if Catalogue::new(&self.layers).provider(&provider)?.default_model.is_some() {
            return Ok(Vec::new());
        }
        let served =
            self.targets()?.first.connect()?.served_models().await.map_err(Error::failed)?;
        let in_full = |id| if provider == CUSTOM { id } else { format!("{provider}/{id}") };
        Ok(served.into_iter().map(in_full).collect())
    }
}

//! Lists the models that the user could switch to.

use harness_base::{Error, Result};
use harness_config::model::{CUSTOM, KnownModel, ModelTable};
use harness_config::{KEYS, Level, Settings, Sourced};

/// Returns the names for `--model` that the settings know and have a key for.
pub fn known_models(settings: &Settings) -> Result<Vec<String>> {
    let table = ModelTable::new(&settings.layers);
    let endpoint = settings.layers.get(&KEYS.base_url)?;
    let with_keys = table.with_keys(&settings.secrets)?;
    let is_usable = |name: &&str| {
        let has_key = |provider| with_keys.iter().any(|it| it.value.provider == provider);
        !name.contains('*') && table.split(name).is_some_and(|(provider, _)| has_key(provider))
    };
    let is_own = |name: &&str| table.alias(name).is_some_and(|(_, it)| it != Level::Default);

    let mut names: Vec<_> = with_keys.iter().map(|it| it.value.to_string()).collect();
    names.extend(settings.layers.get(&KEYS.fallback)?.into_iter().flat_map(|it| it.value));
    let listed = table.names_in(KEYS.models.name).into_iter().filter(is_usable);
    let aliases = table.names_in(KEYS.aliases.name).into_iter().filter(is_own);
    names.extend(listed.chain(aliases).map(str::to_owned));
    let newest = with_keys.iter().flat_map(|it| KnownModel::newest_of(&it.value.provider));
    let more: Vec<_> = newest.map(KnownModel::name).filter(|it| !names.contains(it)).collect();
    names.extend(more);
    // A configured endpoint may be sent any name, even one that looks like a provider's. Keep only
    // the names that take precedence over the endpoint.
    names.retain(|name| {
        let chosen = Sourced::new(name.clone(), Level::Flag, "--model", None);
        endpoint.as_ref().is_none_or(|url| table.overrides_endpoint(&chosen, url))
    });
    Ok(names)
}

/// Returns the models that the user's own server lists, or none for a provider that has a default
/// model. Fails if the request for the list fails.
pub async fn served_models(settings: &Settings) -> Result<Vec<String>> {
    let Some(name) = crate::first_model(settings, &mut Vec::new())? else { return Ok(Vec::new()) };
    let provider = name.value.provider;
    if ModelTable::new(&settings.layers).provider(&provider)?.default_model.is_some() {
        return Ok(Vec::new());
    }
    let served = crate::Targets::resolve(settings)?
        .first
        .remote()?
        .served_models()
        .await
        .map_err(Error::from)?;
    let in_full = |id| if provider == CUSTOM { id } else { format!("{provider}/{id}") };
    Ok(served.into_iter().map(in_full).collect())
}

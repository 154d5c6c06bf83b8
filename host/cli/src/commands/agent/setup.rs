//! `harness setup`.

use std::collections::BTreeSet;

use harness_agent::check_services;
use harness_base::{Error, Result};
use harness_config::{Options, Settings};
use harness_providers::{ProviderChoice, ProviderInfo, Setup, list_settings};

use super::doctor::MAX_PROBLEM_CHARS;
use crate::questions::{ask_secret, confirm, is_terminal, require};
use crate::terminal::{self, BOLD, DIM, GOOD};

const MOST_MODELS_SHOWN: usize = 20;

/// Asks for a provider, a key and a model, and saves them. It ends by printing `next`.
pub async fn setup(next: &str) -> Result<()> {
    let mut options = Options::default();
    // No project is loaded, so that a project's broken settings cannot stop the setup.
    options.scratch = true;
    let setup = Setup::new(&Settings::load(options.clone())?);
    let providers = setup.providers()?;
    let (choice, provider) = loop {
        let provider = choose_provider(&providers)?;
        match complete(&setup, provider).await {
            Ok(choice) => break (choice, provider),
            Err(error) if is_terminal() && error.kind() != harness_base::ErrorKind::Usage => {
                terminal::error(&error.to_string());
                terminal::note("Nothing was saved. Try again, or press Ctrl+C.\n");
            }
            Err(error) => return Err(error),
        }
    };
    let fallback = choose_fallback(&setup, &providers, provider).await?;
    if let Some(place) = setup.store_key(&choice)? {
        terminal::note(&format!("The key is in {place}."));
    }
    let file = setup.save(&choice, fallback.as_deref())?;
    terminal::note(&format!("Saved in {}.", file.display()));

    for service in setup.services()? {
        let question = format!(
            "A key for {}, for the {} package (Enter skips)",
            service.host, service.package
        );
        if let Some(key) = ask_secret(&question)? {
            terminal::note(&format!("The key is in {}.", setup.store_service_key(&service, &key)?));
            check_service_key(&Settings::load(options.clone())?, &service.variable).await;
        }
    }
    warn_of_variables(&Settings::load(options)?, &choice, provider);
    terminal::say(&[(GOOD, "Ready. "), (BOLD, next)]);
    Ok(())
}

fn choose_provider(providers: &[ProviderInfo]) -> Result<&ProviderInfo> {
    for (index, ProviderInfo { name, key_variable, key_found, base_url, .. }) in
        providers.iter().enumerate()
    {
        let about = match (key_found, key_variable, base_url) {
            (Some(place), ..) => format!("its key is in {place}"),
            (None, Some(_), _) => "needs a key".to_owned(),
            (None, None, Some(_)) => "your own server".to_owned(),
            (None, None, None) => "any other endpoint".to_owned(),
        };
        terminal::say(&[(BOLD, &format!("{:3}. {name:12}", index + 1)), (DIM, &about)]);
    }
    let names: Vec<_> = providers.iter().map(|it| it.name.clone()).collect();
    let suggested = providers.iter().find(|it| it.key_found.is_some()).map(|it| it.name.as_str());
    loop {
        let answer = picked(require("Provider", suggested)?, &names).to_lowercase();
        let problem =
            format!("that is no provider\nGive a number, or one of: {}.", names.join(", "));
        match providers.iter().find(|it| it.name.to_lowercase() == answer) {
            Some(provider) => return Ok(provider),
            None if is_terminal() => terminal::error(&problem),
            None => return Err(Error::usage(problem)),
        }
    }
}

/// Asks for the provider's URL, key and model, and checks that they work.
async fn complete(setup: &Setup, provider: &ProviderInfo) -> Result<ProviderChoice> {
    let mut choice = ProviderChoice::default();
    choice.provider.clone_from(&provider.name);
    if provider.key_variable.is_none() {
        // A URL with a password or a query may hold a secret, so it is not suggested.
        let known = provider.base_url.as_deref().filter(|url| !url.contains(['@', '?']));
        choice.base_url =
            Some(require("Base URL", known)?).filter(|url| Some(url.as_str()) != known);
    }
    choice.key = ask_secret(&match (&provider.key_found, &provider.key_variable) {
        (Some(place), _) if choice.base_url.is_none() => {
            format!("Key (Enter keeps that in {place})")
        }
        _ if provider.signs => "Key (Enter uses your AWS credentials)".to_owned(),
        (_, Some(_)) => "Key".to_owned(),
        (_, None) => "Key (Enter for none)".to_owned(),
    })?;

    // Not every server has a list, and the check below says what is wrong.
    let served = match &provider.default_model {
        None => setup.models(&choice).await.unwrap_or_default(),
        Some(_) => Vec::new(),
    };
    let shown = &served[..served.len().min(MOST_MODELS_SHOWN)];
    for (index, name) in shown.iter().enumerate() {
        terminal::note(&format!("{:3}. {}", index + 1, terminal::excerpt(name, 100)));
    }
    if served.len() > shown.len() {
        terminal::note(&format!("     and {} more", served.len() - shown.len()));
    }
    let suggested = provider.default_model.as_ref().or(served.first());
    let answer = picked(require("Model", suggested.map(String::as_str))?, shown);
    choice.model =
        if served.contains(&answer) { answer } else { setup.model_id(provider, &answer) };

    terminal::note("Checking…");
    setup.check(&choice).await.map_err(|error| error.with_kind(harness_base::ErrorKind::Failed))?;
    terminal::say(&[(GOOD, &format!("{}/{} answers.", choice.provider, choice.model))]);
    Ok(choice)
}

/// Offers the other providers as fallbacks. Returns `None` if there are none, or the user declines.
async fn choose_fallback(
    setup: &Setup,
    providers: &[ProviderInfo],
    chosen: &ProviderInfo,
) -> Result<Option<Vec<String>>> {
    let others = providers.iter().filter(|it| it.key_found.is_some() && it.name != chosen.name);
    let choice = |it: &ProviderInfo| {
        let mut choice = ProviderChoice::default();
        (choice.provider, choice.model) = (it.name.clone(), it.default_model.clone()?);
        Some((format!("{}/{}", choice.provider, choice.model), choice))
    };
    let (names, choices): (Vec<_>, Vec<_>) = others.filter_map(choice).unzip();
    let question = format!("On a quota or an outage, fall back to {}?", names.join(", then "));
    if names.is_empty() || !confirm(&question)? {
        return Ok(None);
    }
    let mut working = Vec::new();
    for (name, choice) in names.into_iter().zip(choices) {
        match setup.check(&choice).await {
            Ok(()) => working.push(name),
            Err(error) => terminal::warning(&format!("{name} is left out: {error}")),
        }
    }
    Ok(Some(working).filter(|working| !working.is_empty()))
}

/// Tries a key that has been stored. One that fails stays, as its service may only be down.
async fn check_service_key(settings: &Settings, variable: &str) {
    terminal::note("Checking…");
    let problem = match check_services(settings, Some(variable)).await {
        Ok(checks) if checks.is_empty() => {
            return terminal::note("No tool uses it with your settings, so it is not checked.");
        }
        Ok(checks) => checks.into_iter().find_map(|check| check.problem),
        Err(error) => Some(error.to_string()),
    };
    match problem {
        None => terminal::say(&[(GOOD, "The key works.")]),
        Some(problem) => terminal::warning(&format!(
            "the check failed: {}\n`harness doctor` tries it again. To replace the key, set {variable}, or delete it from keys.toml and run `harness setup`.",
            terminal::excerpt(&problem, MAX_PROBLEM_CHARS)
        )),
    }
}

/// If the answer is a number from the list, returns that name. Otherwise returns the answer itself.
fn picked(answer: String, names: &[String]) -> String {
    let place = answer.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
    place.and_then(|at| names.get(at)).cloned().unwrap_or(answer)
}

fn warn_of_variables(settings: &Settings, choice: &ProviderChoice, provider: &ProviderInfo) {
    let is_own_server = provider.key_variable.is_none();
    let was_saved = |key: &str| {
        key == "model"
            || (key == "api_key" && (choice.key.is_some() || is_own_server))
            || (key == "base_url" && choice.base_url.is_some())
    };
    let listing = list_settings(settings);
    let general = listing.settings.iter().filter(|it| it.key == "model" || it.key == "base_url");
    let winners = general.chain(listing.model.iter().filter(|it| was_saved(&it.key)));
    let variables: BTreeSet<_> =
        winners.filter(|it| it.level == "environment").map(|it| &it.source).collect();
    for variable in variables {
        terminal::warning(&format!("{variable} is set, and wins over what was saved\nUnset it."));
    }
}

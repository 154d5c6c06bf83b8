//! `harness setup`.

use harness_agent::check_services;
use harness_base::Result;
use harness_config::{Options, Settings};
use harness_providers::{ProviderChoice, ProviderInfo, Setup};

use super::doctor::MAX_PROBLEM_CHARS;
use super::setup_import::{Offer, offer_import};
use crate::questions::{ask_secret, confirm, is_terminal, require};
use crate::terminal::{self, BOLD, DIM, GOOD};

const MOST_MODELS_SHOWN: usize = 20;

/// Asks for a provider, a key and a model, and saves them. It ends by printing `next`.
pub async fn setup(next: &str) -> Result<()> {
    let mut options = Options::default();
    // No project is loaded, so that a project's broken settings cannot stop the setup.
    options.scratch = true;
    let offer = offer_import(&Settings::load(options.clone())?)?;
    let setup = Setup::new(&Settings::load(options.clone())?);
    let providers = setup.providers()?;
    let choice = match offer {
        Offer::NotImported { next_answer } => choose_model(&setup, &providers, next_answer).await?,
        Offer::Imported => match keep_saved_model(&setup).await? {
            Some(choice) => choice,
            None => choose_model(&setup, &providers, None).await?,
        },
    };
    let fallback = choose_fallback(&setup, &providers, &choice.provider).await?;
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
    for variable in setup.overriding_variables(&choice)? {
        terminal::warning(&format!("{variable} is set, and wins over what was saved\nUnset it."));
    }
    terminal::say(&[(GOOD, "Ready. "), (BOLD, next)]);
    Ok(())
}

/// Tries the model that an import has saved. Returns `None` if there is none, or the user wants another.
async fn keep_saved_model(setup: &Setup) -> Result<Option<ProviderChoice>> {
    let saved = setup.saved_choice().inspect_err(|error| terminal::warning(&error.to_string()));
    let Ok(Some(choice)) = saved else { return Ok(None) };
    let Err(error) = check_model(setup, &choice).await else { return Ok(Some(choice)) };
    terminal::warning(&error.to_string());
    Ok((!confirm("Enter its key, or choose another model, now?")?).then_some(choice))
}

/// Asks until the user has chosen a model that works. `answer` is the provider, if it was read already.
async fn choose_model(
    setup: &Setup,
    providers: &[ProviderInfo],
    mut answer: Option<String>,
) -> Result<ProviderChoice> {
    loop {
        let provider = choose_provider(setup, providers, answer.take())?;
        match complete(setup, &provider).await {
            Err(error) if is_terminal() && error.kind() != harness_base::ErrorKind::Usage => {
                terminal::error(&error.to_string());
                terminal::note("Nothing was saved. Try again, or press Ctrl+C.\n");
            }
            outcome => return outcome,
        }
    }
}

fn choose_provider(
    setup: &Setup,
    providers: &[ProviderInfo],
    mut answer: Option<String>,
) -> Result<ProviderInfo> {
    for (number, it) in (1..).zip(providers) {
        terminal::say(&[(BOLD, &format!("{number:3}. {:12}", it.name)), (DIM, &it.describe())]);
    }
    let names: Vec<_> = providers.iter().map(|it| it.name.clone()).collect();
    let suggested = providers.iter().find(|it| it.key_found.is_some()).map(|it| it.name.as_str());
    loop {
        let typed = match answer.take() {
            Some(line) if line.is_empty() => suggested.unwrap_or_default().to_owned(),
            Some(line) => line,
            None => require("Provider", suggested)?,
        };
        match setup.provider(&picked(typed, &names)) {
            Err(error) if is_terminal() => terminal::error(&error.to_string()),
            outcome => return outcome,
        }
    }
}

/// Asks for the provider's URL, key and model, and checks that they work.
async fn complete(setup: &Setup, provider: &ProviderInfo) -> Result<ProviderChoice> {
    let base_url = provider.is_own_server().then(|| require("Base URL", provider.suggested_url()));
    let mut choice = provider.choose(base_url.transpose()?);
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

    check_model(setup, &choice).await?;
    Ok(choice)
}

async fn check_model(setup: &Setup, choice: &ProviderChoice) -> Result<()> {
    terminal::note("Checking…");
    setup.check(choice).await.map_err(|error| error.with_kind(harness_base::ErrorKind::Failed))?;
    terminal::say(&[(GOOD, &format!("{}/{} answers.", choice.provider, choice.model))]);
    Ok(())
}

/// Offers the other providers as fallbacks. Returns `None` if there are none, or the user declines.
async fn choose_fallback(
    setup: &Setup,
    providers: &[ProviderInfo],
    chosen: &str,
) -> Result<Option<Vec<String>>> {
    let others = providers.iter().filter(|it| it.key_found.is_some() && it.name != chosen);
    let choice = |it: &ProviderInfo| {
        let mut choice = it.choose(None);
        choice.model = it.default_model.clone()?;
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

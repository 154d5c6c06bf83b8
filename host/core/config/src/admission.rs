//! Decides which settings of a project's `harness.toml` and `.env` take effect. A setting that
//! could do harm is a *request*, which takes effect only once the user trusts it.

use std::cell::RefCell;
use std::collections::BTreeSet;

use harness_base::Result;
use serde_json::Value;

use crate::package_texts::PackageText;
use crate::project::{Claim, Project};
use crate::values::keys::{InProject, KEYS, KeyInfo};
use crate::values::model_table::ModelTable;
use crate::values::{DotEnv, Entry, Layers, Origin, Secrets, Sourced, mask, variables};

/// Adds the values that may take effect to `layers` and `secrets`, and records those that need
/// trust in `project.requests`. The variables of `own_dotenv` are in force already. Returns the
/// packages' settings that `.env` may set.
pub(crate) fn admit(
    project: &mut Project,
    own_dotenv: &DotEnv,
    layers: &mut Layers,
    secrets: &mut Secrets,
    notices: &mut Vec<String>,
) -> Result<Vec<PackageText>> {
    notices.append(&mut project.notices);
    let mut dotenv = project.dotenv.clone();
    dotenv.retain(|name, _| !own_dotenv.contains_key(name));
    let mut entries = project.settings.clone();
    let skipped = RefCell::new(BTreeSet::new());
    let leave_out = |origin: &Origin, why: &str| {
        skipped.borrow_mut().insert(format!("{origin} is left out, as {why}."))
    };
    let literal = |name: &str| {
        let set = dotenv.get(name)?;
        if refers_to_variable(&set.value) {
            leave_out(&set.origin, "variables in it are not expanded");
            return None;
        }
        Some(set.clone())
    };
    let is_no_folder = |Entry { key, set }: &Entry| {
        *key == KEYS.folder.name
            && !project.folder.join(set.value.as_str().unwrap_or_default()).is_dir()
    };
    for entry in variables::entries(literal) {
        match entry {
            Ok(entry) if is_no_folder(&entry) => {
                _ = leave_out(&entry.set.origin, "it names no folder")
            }
            Ok(entry) => entries.push(entry),
            Err(wrong) if !wrong.origin.may_be_foreign() => return Err(wrong.value),
            Err(wrong) => _ = leave_out(&wrong.origin, "it is no value for harness"),
        }
    }
    let endpoint_is_uncertain = entries.iter().any(|entry| entry.key == KEYS.base_url.name)
        || layers.values_of(KEYS.base_url.name).any(|url| url.origin.may_be_foreign());
    let mut admitted = Vec::new();
    for entry in entries {
        let must_be_trusted = needs_trust(&entry, layers, endpoint_is_uncertain)?
            || (project.is_tool_written(&Claim::Value(&entry)) && !is_a_protection(entry.key));
        if !must_be_trusted || request_trust(project, entry.key, entry.set.clone()) {
            admitted.push(entry);
        }
    }
    layers.add(admitted);

    if !dotenv.is_empty() {
        let services = harness_first_party::secrets().flat_map(|(_, secret)| &secret.env);
        let services = services.map(|name| (name.clone(), KEYS.api_key.name));
        for (name, key) in ModelTable::new(layers).variables()?.into_iter().chain(services) {
            if variables::from_environment(&name).is_none()
                && let Some(set) = literal(&name)
                && request_trust(project, key, set.with(set.value.as_str().into()))
            {
                secrets.add(set);
            }
        }
    }
    let mut texts = PackageText::of_variables(dotenv.keys(), literal, notices);
    texts.retain(|PackageText { key, set, .. }| {
        // The request's key decides whether its value is masked when the user is asked.
        let shown_as = if mask::is_secret_name(key) { KEYS.api_key.name } else { "packages" };
        request_trust(project, shown_as, set.with(set.value.as_str().into()))
    });
    notices.extend(skipped.take());
    Ok(texts)
}

fn needs_trust(
    Entry { key, set }: &Entry,
    users: &Layers,
    endpoint_is_uncertain: bool,
) -> Result<bool> {
    let runs_command =
        |row: &Value| row.get(KEYS.token_command.name).is_some() || row["jail"] == false;
    let in_row = set.value.as_object().is_some_and(|rows| rows.values().any(runs_command));
    Ok(match KeyInfo::of(key).map(|info| info.in_project) {
        // A model's name can choose where the conversation goes, or be meant for an endpoint.
        _ if *key == KEYS.model.name => {
            endpoint_is_uncertain
                || ModelTable::new(users).chooses_provider(set.value.as_str().unwrap_or_default())
        }
        Some(InProject::Free) => false,
        Some(InProject::FreeIf(is_harmless)) => {
            !is_harmless(&set.value, users.values_of(key).next())
        }
        Some(InProject::Trusted) if !in_row => true,
        _ => {
            let what = match *key == KEYS.output.name {
                true => "a file to write",
                false => "a program to run",
            };
            return Err(set
                .usage_error(format_args!("names {what} outside the jail, which no project may"))
                .with_hint("Move that to your own config.toml."));
        }
    })
}

/// Whether the key only tightens the sandbox when it needs no trust. Ignoring such a value would
/// weaken the sandbox.
fn is_a_protection(key: &str) -> bool {
    [KEYS.hide.name, KEYS.allow_net.name, KEYS.egress.name].contains(&key)
}

/// Records the request, and returns whether it is trusted.
fn request_trust(project: &mut Project, key: &'static str, set: Sourced<Value>) -> bool {
    let request = Entry { key, set };
    let is_trusted = project.trusts(&Claim::Value(&request));
    project.requests.retain(|earlier| earlier.set.origin != request.set.origin);
    project.requests.push(request);
    is_trusted
}

fn refers_to_variable(text: &str) -> bool {
    text.split('$')
        .skip(1)
        .any(|after| after.starts_with(|it: char| it.is_ascii_uppercase() || "{(".contains(it)))
}

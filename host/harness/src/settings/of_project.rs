//! The settings in a project's `harness.toml` and `.env`. One that could do harm is a request, which
//! takes effect only once the user trusts it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use harness_packaging::document;
use serde_json::Value;

use super::keys::{About, InProject, KEYS};
use super::{Entry, Layers, Level, Secrets, Sourced, dotenv, variables};
use crate::Result;
use crate::models::Catalogue;
use crate::packages::first_party;
use crate::project::{Claim, Project};

pub(crate) type DotEnv = BTreeMap<String, Sourced<String>>;

/// Empty unless it is a small file: it may be a Python environment, or a pipe.
pub(super) fn read_dotenv(folder: &Path, notices: &mut Vec<String>) -> DotEnv {
    let path: Arc<Path> = folder.join(dotenv::FILE).into();
    let read = match path.metadata() {
        Ok(it) if it.is_file() && it.len() > dotenv::MAX_BYTES => {
            Err("it has over 1 MiB".to_owned())
        }
        Ok(it) if it.is_file() => std::fs::read(&path).map_err(|error| error.to_string()),
        _ => return DotEnv::new(),
    };
    let bytes =
        read.inspect_err(|cause| notices.push(format!("{} is not read: {cause}.", path.display())));
    let values = dotenv::parse(&document::decode_lossy(&bytes.unwrap_or_default()));
    notices.extend(variables::misspelt(values.keys().map(String::as_str)));
    let sourced = |(name, value): (String, String)| {
        let set = Sourced::new(value, Level::DotEnv, &name, Some(&path));
        (name, set)
    };
    values.into_iter().filter(|(_, value)| !value.is_empty()).map(sourced).collect()
}

/// Adds what may take effect to `layers` and `secrets`, and tells the project what it asks for.
pub(super) fn admit(
    project: &mut Project,
    dotenv: &DotEnv,
    (layers, secrets): (&mut Layers, &mut Secrets),
    notices: &mut Vec<String>,
) -> Result<()> {
    let mut entries = std::mem::take(&mut project.settings);
    for entry in variables::entries(|name| dotenv.get(name).cloned()) {
        match entry {
            Ok(entry) if is_literal(&entry.set, notices) => entries.push(entry),
            Err(wrong) if variables::is_ours_alone(&wrong.origin.name) => return Err(wrong.value),
            Err(wrong) => notices
                .push(format!("{} is left out, as it is no value for harness.", wrong.origin)),
            Ok(_) => {}
        }
    }
    let names_endpoint = entries.iter().any(|entry| entry.key == KEYS.base_url.name);
    let mut admitted = Vec::new();
    for entry in entries {
        if !needs_trust(&entry, layers, names_endpoint)? || ask(project, &entry.set) {
            admitted.push(entry);
        }
    }
    layers.add(admitted);

    if !dotenv.is_empty() {
        let names = Catalogue::new(layers).variables()?;
        let services = first_party::secrets().flat_map(|(_, secret)| &secret.env);
        for set in names.iter().chain(services).filter_map(|name| dotenv.get(name)) {
            let value = set.with(set.value.as_str().into());
            let is_shadowed = variables::from_environment(&set.origin.name).is_some();
            if !is_shadowed && is_literal(&value, notices) && ask(project, &value) {
                secrets.add(set.clone());
            }
        }
    }
    Ok(())
}

fn needs_trust(Entry { key, set }: &Entry, users: &Layers, names_endpoint: bool) -> Result<bool> {
    let runs_command = |row: &Value| row.get(KEYS.token_command.name).is_some();
    let in_row = set.value.as_object().is_some_and(|rows| rows.values().any(runs_command));
    Ok(match About::of(key).map(|about| about.in_project) {
        // A model's name can choose where the conversation goes, or be meant for an endpoint.
        _ if *key == KEYS.model.name => {
            names_endpoint || Catalogue::new(users).knows(set.value.as_str().unwrap_or_default())
        }
        Some(InProject::Free) => false,
        Some(InProject::FreeIf(is_harmless)) => {
            !is_harmless(&set.value, users.values_of(key).next().map(|own| &own.value))
        }
        Some(InProject::Trusted) if !in_row => true,
        _ => {
            return Err(set.refuse(
                "names a program to run outside the jail, which no project may\nMove that to your own config.toml.",
            ));
        }
    })
}

/// Records the request, and returns whether it is trusted.
fn ask(project: &mut Project, set: &Sourced<Value>) -> bool {
    project.requests.retain(|earlier| earlier.origin != set.origin);
    project.requests.push(set.clone());
    project.trusts(&Claim::Value(set))
}

fn is_literal(set: &Sourced<Value>, notices: &mut Vec<String>) -> bool {
    let refers = set.value.as_str().is_some_and(|it| it.starts_with('$') || it.contains("${"));
    if refers {
        notices.push(format!(
            "{} is left out, as variables in it are not expanded. Write the value itself.",
            set.origin
        ));
    }
    !refers
}

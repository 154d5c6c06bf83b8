//! The settings in a project's `harness.toml` and `.env`. One that could do harm is a request, which
//! takes effect only once the user trusts it.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use harness_packaging::document;
use serde_json::Value;

use super::keys::{About, InProject, KEYS};
use super::{Entry, Layers, Level, Origin, Secrets, Sourced, dotenv, variables};
use crate::Result;
use crate::models::Catalogue;
use crate::packages::first_party;
use crate::project::{Claim, Project};

pub(crate) type DotEnv = BTreeMap<String, Sourced<String>>;

/// Empty unless it is a small file: it may be a Python environment, or a pipe.
pub(crate) fn read_dotenv(folder: &Path, notices: &mut Vec<String>) -> DotEnv {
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
    layers: &mut Layers,
    secrets: &mut Secrets,
    notices: &mut Vec<String>,
) -> Result<()> {
    notices.append(&mut project.notices);
    let dotenv = project.dotenv.clone();
    let mut entries = project.settings.clone();
    let remarks = RefCell::new(BTreeSet::new());
    let leave_out = |origin: &Origin, why: &str| {
        remarks.borrow_mut().insert(format!("{origin} is left out, as {why}."))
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
    let endpoint_is_in_doubt = entries.iter().any(|entry| entry.key == KEYS.base_url.name)
        || layers.values_of(KEYS.base_url.name).any(|url| url.origin.may_be_foreign());
    let mut admitted = Vec::new();
    for entry in entries {
        let must_be_trusted = needs_trust(&entry, layers, endpoint_is_in_doubt)?
            || (project.is_tool_written(&Claim::Value(&entry)) && !is_a_protection(entry.key));
        if !must_be_trusted || ask(project, entry.key, entry.set.clone()) {
            admitted.push(entry);
        }
    }
    layers.add(admitted);

    if !dotenv.is_empty() {
        let services = first_party::secrets().flat_map(|(_, secret)| &secret.env);
        let services = services.map(|name| (name.clone(), KEYS.api_key.name));
        for (name, key) in Catalogue::new(layers).variables()?.into_iter().chain(services) {
            if variables::from_environment(&name).is_none()
                && let Some(set) = literal(&name)
                && ask(project, key, set.with(set.value.as_str().into()))
            {
                secrets.add(set);
            }
        }
    }
    notices.extend(remarks.take());
    Ok(())
}

fn needs_trust(
    Entry { key, set }: &Entry,
    users: &Layers,
    endpoint_is_in_doubt: bool,
) -> Result<bool> {
    let runs_command =
        |row: &Value| row.get(KEYS.token_command.name).is_some() || row["jail"] == false;
    let in_row = set.value.as_object().is_some_and(|rows| rows.values().any(runs_command));
    Ok(match About::of(key).map(|about| about.in_project) {
        // A model's name can choose where the conversation goes, or be meant for an endpoint.
        _ if *key == KEYS.model.name => {
            endpoint_is_in_doubt
                || Catalogue::new(users).knows(set.value.as_str().unwrap_or_default())
        }
        Some(InProject::Free) => false,
        Some(InProject::FreeIf(is_harmless)) => {
            !is_harmless(&set.value, users.values_of(key).next())
        }
        Some(InProject::Trusted) if !in_row => true,
        _ => {
            return Err(set.refuse(
                "names a program to run outside the jail, which no project may\nMove that to your own config.toml.",
            ));
        }
    })
}

/// Whether the key only tightens the sandbox when it needs no trust. Ignoring such a value would
/// weaken the sandbox.
fn is_a_protection(key: &str) -> bool {
    [KEYS.hide.name, KEYS.allow_net.name].contains(&key)
}

/// Records the request, and returns whether it is trusted.
fn ask(project: &mut Project, key: &'static str, set: Sourced<Value>) -> bool {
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

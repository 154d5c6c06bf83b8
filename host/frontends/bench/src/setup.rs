//! Records everything other than the tasks that a score depends on.

use std::collections::BTreeMap;

use harness_base::Result;
use harness_config::Settings;
use harness_fs::Digest;
use harness_packaging::document::Format;
use harness_prompt::Prompt;
use harness_providers::list_settings;
use harness_runtime::Catalog;
use harness_session::PackageUsed;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::files::TrialDir;
use crate::suite::Work;
use crate::{Actor, Suite};

/// The settings that can affect a model's score.
const KEYS: &str = "fallback dialect tool_calls reasoning context_tokens max_output_tokens \
    temperature top_p presence_penalty max_steps max_model_calls max_seconds max_cost \
    max_result_chars compact_at_percent compact_at_tokens workers sandbox allow_net container_image";

/// The conditions of a run. A run can be resumed only under the same conditions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    pub format: Format,
    pub suite: String,
    /// The program's version.
    pub harness: String,
    pub performer: Performer,
    /// The model's name, or `None` for a control run.
    pub model: Option<String>,
    /// The hash of the model endpoint's hostname, since the name itself may be private.
    pub host_sha256: Option<String>,
    /// The hash of the system prompt and the tool descriptions, as they are for a task with no
    /// instructions of its own.
    pub prompt_sha256: String,
    pub tools: Vec<String>,
    pub packages: Vec<PackageUsed>,
    pub settings: BTreeMap<String, Value>,
}

/// Who did the tasks. A pass rate measures a model only with `Model`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Performer {
    Model,
    /// A script that stands in for a model.
    Scripted,
    /// Each task's reference solution.
    Reference,
    /// Nobody: the tasks were graded unchanged.
    Untouched,
}

/// One property whose value differs between two setups.
#[derive(Debug, Serialize)]
pub struct Difference {
    pub what: String,
    pub a: Option<String>,
    pub b: Option<String>,
}

impl Setup {
    /// Captures the setup, and returns it with the warnings from building the prompt.
    pub(crate) fn of(
        (settings, catalog): (&Settings, &Catalog),
        suite: &Suite,
        actor: &Actor,
        is_scripted: bool,
    ) -> Result<(Self, Vec<String>)> {
        let (performer, model) = match actor {
            Actor::Model(model) if is_scripted || model.name().contains("scripted") => {
                (Performer::Scripted, Some(model.name()))
            }
            Actor::Model(model) => (Performer::Model, Some(model.name())),
            Actor::Reference => (Performer::Reference, None),
            Actor::Untouched => (Performer::Untouched, None),
        };
        let role = suite.tasks.iter().find_map(|task| match &task.work {
            Ok(Work::Native(native)) => native.role(),
            _ => None,
        });
        let trial_dir = TrialDir::new()?;
        let roles = role.map(str::to_owned).into_iter().collect();
        let prompt =
            Prompt::from_catalog(catalog, &settings.for_run(trial_dir.project.clone(), roles)?)?;

        let listing = list_settings(settings);
        let effective: Vec<_> = listing.settings.into_iter().chain(listing.model).collect();
        let url =
            effective.iter().rfind(|it| it.key == "base_url").and_then(|it| it.value.as_str());
        let host = url.and_then(|it| Some(url::Url::parse(it).ok()?.host_str()?.to_owned()));
        let matters = |key: &str| KEYS.split(' ').any(|it| it == key);
        let effective = effective.into_iter().filter(|it| matters(&it.key) && !it.value.is_null());
        let setup = Self {
            format: Format,
            suite: suite.name.clone(),
            harness: env!("CARGO_PKG_VERSION").to_owned(),
            performer,
            model: model.map(str::to_owned),
            host_sha256: host.map(|it| Digest::of(it.as_bytes()).to_string()),
            prompt_sha256: hash(&prompt, &trial_dir.project.to_string_lossy()),
            tools: (catalog.tools().iter())
                .filter(|tool| tool.offered)
                .map(|tool| tool.name.clone())
                .collect(),
            // Omit the package's source, which may be a local path.
            packages: (catalog.packages().into_iter())
                .map(|it| PackageUsed { source: String::new(), ..it })
                .collect(),
            settings: effective.map(|it| (it.key, it.value)).collect(),
        };
        Ok((setup, prompt.notices))
    }

    pub(crate) fn differences(&self, other: &Self) -> Vec<Difference> {
        let (mut ours, mut theirs) = (self.properties(), other.properties());
        let names: std::collections::BTreeSet<_> =
            ours.keys().chain(theirs.keys()).cloned().collect();
        let pair =
            |what: String| Difference { a: ours.remove(&what), b: theirs.remove(&what), what };
        names.into_iter().map(pair).filter(|it| it.a != it.b).collect()
    }

    fn properties(&self) -> BTreeMap<String, String> {
        let own = [
            ("suite", json!(self.suite)),
            ("harness", json!(self.harness)),
            ("performer", json!(self.performer)),
            ("model", json!(self.model)),
            ("host_sha256", json!(self.host_sha256)),
            ("prompt_sha256", json!(self.prompt_sha256)),
            ("tools", json!(self.tools.join(" "))),
        ];
        let packages = self.packages.iter().map(|it| {
            (format!("package {}", it.name), json!(format!("{} {}", it.version, it.sha256)))
        });
        let all = own.map(|(name, value)| (name.to_owned(), value)).into_iter();
        let all = all.chain(packages).chain(self.settings.clone()).filter(|(_, it)| !it.is_null());
        all.map(|(name, it)| (name, it.as_str().map_or_else(|| it.to_string(), str::to_owned)))
            .collect()
    }
}

/// Hashes the prompt and the tools, after replacing paths that vary between runs or machines.
fn hash(prompt: &Prompt, project: &str) -> String {
    let mut text = prompt.instructions.sent_system_prompt().replace(project, "PROJECT");
    for skill in &prompt.skills {
        text = text.replace(&*skill.path.to_string_lossy(), &skill.name);
    }
    let tools = [&prompt.instructions.sent_tools(), prompt.instructions.on_demand()].concat();
    Digest::of(json!([text, tools]).to_string().as_bytes()).to_string()
}

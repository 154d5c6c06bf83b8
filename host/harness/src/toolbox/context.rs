//! One call's view of the session: its own package's part, and no other's.

use harness_agent::{Event, Recorder};
use serde_json::Value;

use crate::provider::Provider;

pub(super) struct CallContext {
    agent: Recorder,
    package: String,
    settings: Value,
    call_id: String,
}

impl CallContext {
    pub(super) fn new(agent: Recorder, provider: &Provider, call_id: &str) -> Self {
        let package = provider.package.manifest.package.name.to_string();
        Self {
            agent,
            package,
            settings: provider.settings.clone().into(),
            call_id: call_id.to_owned(),
        }
    }
}

impl harness_sandbox::Context for CallContext {
    fn settings(&self) -> String {
        self.settings.to_string()
    }

    fn state(&self, key: &str) -> Option<String> {
        self.agent.session().state(&self.package, key)
    }

    fn state_keys(&self) -> Vec<String> {
        self.agent.session().state_keys(&self.package)
    }

    fn set_state(&self, key: String, value: Option<String>) -> Result<(), String> {
        self.agent.session().set_state(&self.package, key, value)
    }

    fn save_artifact(&self, name: &str, data: &[u8]) -> Result<String, String> {
        let path = self
            .agent
            .session()
            .save_output(name, data)
            .map_err(|error| format!("The artifact could not be saved: {error}"))?;
        Ok(path.display().to_string())
    }

    fn report_progress(&self, message: String) {
        self.agent.tell(&Event::CallProgress { id: self.call_id.clone(), message });
    }
}

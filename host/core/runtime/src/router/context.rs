//! Gives one call access to its own package's part of the session, and to no other package's.

use std::sync::{Arc, Mutex};

use harness_base::{CallId, lock};
use harness_fs::GuardedPath;
use harness_sandbox::FileUse;
use harness_session::{Activity, Session};
use serde_json::Value;

use super::used_paths::UsedPaths;
use crate::LoadedPackage;
use crate::egress::CallGuard;

const MAX_FETCHES_KEPT: usize = 100;

pub(super) struct CallContext {
    session: Arc<Session>,
    package: String,
    settings: Value,
    call: CallId,
    fetched: Mutex<Vec<String>>,
    used_paths: Arc<UsedPaths>,
    guard: Arc<CallGuard>,
}

impl CallContext {
    pub(super) fn new(
        session: Arc<Session>,
        loaded: &LoadedPackage,
        call: CallId,
        used_paths: Arc<UsedPaths>,
        guard: Arc<CallGuard>,
    ) -> Self {
        let package = loaded.package.manifest.package.name.to_string();
        Self {
            session,
            package,
            settings: loaded.settings.clone().into(),
            call,
            fetched: Mutex::default(),
            used_paths,
            guard,
        }
    }

    /// Takes the URLs that the call has successfully fetched.
    pub(super) fn take_fetched(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.fetched))
    }
}

impl harness_sandbox::Context for CallContext {
    fn settings(&self) -> String {
        self.settings.to_string()
    }

    fn state(&self, key: &str) -> Option<String> {
        self.session.state(&self.package, key)
    }

    fn state_keys(&self) -> Vec<String> {
        self.session.state_keys(&self.package)
    }

    fn set_state(&self, key: String, value: Option<String>) -> Result<(), String> {
        self.session.set_state(&self.package, key, value)
    }

    fn save_artifact(&self, name: &str, data: &[u8]) -> Result<String, String> {
        let path = self
            .session
            .save_output(name, data)
            .map_err(|error| format!("The artifact could not be saved: {error}"))?;
        Ok(path.display().to_string())
    }

    fn report_progress(&self, message: String) {
        self.session.report_progress(self.call.agent.as_deref(), self.call.id.clone(), message);
    }

    fn report_path(&self, path: &str) {
        self.used_paths.add(self.call.agent.clone(), path);
    }

    fn report_file(&self, file: &GuardedPath<'_>, used: FileUse) {
        let activity = match used {
            FileUse::Read => Activity::Read,
            FileUse::Searched => Activity::Searched,
            FileUse::Wrote => return self.guard.record(Activity::Wrote, &file.shown),
        };
        self.guard.record(activity, &file.shown);
        // A saved output, such as a downloaded PDF, holds nothing that the conversation has not had.
        match self.session.is_output(&file.real) {
            true => self.guard.distrust(),
            false if file.shown == "." => self.guard.see_private("the project's files"),
            false => self.guard.see_private(&format!("{:?}", file.shown)),
        }
    }

    fn report_refusal(&self, reason: &str) {
        self.guard.record(Activity::Refused, reason);
    }

    fn report_fetch(&self, url: String) {
        let mut fetched = lock(&self.fetched);
        if fetched.len() < MAX_FETCHES_KEPT {
            fetched.push(url);
        }
    }
}

//! The settings under which one of a package's test cases runs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use harness_base::Result;
use harness_net::Stub;
use serde_json::{Map, Value};

use crate::values::{Egress, Level, Sourced};
use crate::{CommandNetwork, Settings};

/// What a case gives its package.
#[derive(Debug)]
pub struct TestSurroundings<'a> {
    /// The file that has the case, for error messages.
    pub file: &'a Path,
    pub project: PathBuf,
    pub package: &'a str,
    pub settings: &'a Map<String, Value>,
    /// The values of the package's secrets, by the name of their variable.
    pub variables: BTreeMap<String, String>,
    pub web: Arc<dyn Stub>,
}

impl Settings {
    /// Returns a copy in which a tool gets only `given`: none of the user's settings, keys, folders or
    /// network. The kind of jail and the limits stay the user's.
    pub fn for_test_case(&self, given: TestSurroundings<'_>) -> Result<Self> {
        let mut settings = self.for_run(given.project, Vec::new())?;
        let file = Some(given.file.into());
        let values = [(given.package.to_owned(), given.settings.clone().into_iter().collect())];
        settings.packages.replace_values(Sourced::new(
            values.into(),
            Level::User,
            "settings",
            file.as_ref(),
        ));
        let variable =
            |(name, value): (String, _)| Sourced::new(value, Level::User, &name, file.as_ref());
        settings.secrets = self.secrets.only(given.variables.into_iter().map(variable).collect());
        settings.network.stub = Some(given.web);
        settings.network.egress = Egress::Open;
        settings.network.allowed_hosts.clear();
        settings.network.secret_hosts.clear();
        settings.jail.allow_net = false;
        settings.jail.network = CommandNetwork::default();
        settings.jail.pass_env.clear();
        settings.dirs.clear();
        settings.hide.clear();
        settings.revealed.clear();
        settings.extra_tools.clear();
        settings.opt_in_to_all = true;
        Ok(settings)
    }
}

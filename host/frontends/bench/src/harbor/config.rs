//! Parses a Harbor task's `task.toml`. Unknown keys are ignored, as in Harbor.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;

const DEFAULT_TIMEOUT: Seconds = Seconds(Duration::from_secs(600));

pub(super) type Variables = BTreeMap<String, String>;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Config {
    pub(super) metadata: Metadata,
    pub(super) agent: Agent,
    pub(super) verifier: Verifier,
    pub(super) environment: Environment,
    pub(super) solution: Solution,
    pub(super) artifacts: Vec<Artifact>,
    steps: Vec<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
pub(super) struct Metadata {
    pub(super) base_commit_hash: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
pub(super) struct Agent {
    pub(super) timeout_sec: Option<Seconds>,
    pub(super) user: Option<User>,
    network_mode: Option<Network>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Verifier {
    timeout_sec: Option<Seconds>,
    pub(super) env: Variables,
    pub(super) user: Option<User>,
    network_mode: Option<Network>,
    environment_mode: Option<Mode>,
    pub(super) environment: Option<Environment>,
    pub(super) collect: Vec<Hook>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Environment {
    pub(super) docker_image: Option<String>,
    pub(super) workdir: Option<Workdir>,
    pub(super) cpus: Option<f64>,
    pub(super) env: Variables,
    pub(super) healthcheck: Option<Healthcheck>,
    build_timeout_sec: Option<Seconds>,
    memory_mb: Option<u64>,
    /// The legacy form of `memory_mb`, with a value such as `2G`.
    memory: Option<String>,
    network_mode: Option<Network>,
    /// The legacy form of `network_mode`.
    allow_internet: Option<bool>,
    os: Option<String>,
    gpus: u32,
    tpu: Option<IgnoredAny>,
    mcp_servers: Vec<IgnoredAny>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Solution {
    pub(super) env: Variables,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub(super) enum Artifact {
    Path(String),
    Table {
        source: String,
        #[serde(default)]
        exclude: Vec<String>,
    },
}

/// A command that turns the agent's work into files, for the verifier.
#[derive(Debug, Deserialize)]
pub(super) struct Hook {
    pub(super) command: String,
    pub(super) timeout_sec: Option<Seconds>,
    pub(super) user: Option<User>,
}

#[derive(Debug, Deserialize)]
pub(super) struct Healthcheck {
    pub(super) command: String,
    pub(super) interval_sec: Option<Seconds>,
    pub(super) timeout_sec: Option<Seconds>,
    pub(super) start_period_sec: Option<Seconds>,
    pub(super) retries: Option<u32>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Network {
    #[serde(rename = "no-network")]
    None,
    Public,
    Allowlist,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    Shared,
    Separate,
}

#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub(super) enum User {
    Name(String),
    Id(u32),
}

/// An absolute path in a container. It must not contain a colon, or it could alter the `--volume`
/// option and mount any of the user's folders.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Workdir(String);

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub(super) struct Seconds(pub(super) Duration);

impl TryFrom<f64> for Seconds {
    type Error = String;

    fn try_from(seconds: f64) -> Result<Self, String> {
        // Cap the duration, since a longer one would overflow a deadline.
        let time =
            Duration::try_from_secs_f64(seconds).map(|it| it.min(Duration::from_secs(1 << 30)));
        time.map(Self).map_err(|_| format!("{seconds} is no number of seconds"))
    }
}

impl TryFrom<String> for Workdir {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        match path.starts_with('/') && !path.contains(':') {
            true => Ok(Self(path)),
            false => Err(format!("the workdir {path:?} is not an absolute path with no colon")),
        }
    }
}

impl Workdir {
    pub(super) fn path(&self) -> &str {
        &self.0
    }
}

impl Config {
    /// Returns the agent's network mode, then the verifier's.
    pub(super) fn networks(&self) -> [Network; 2] {
        [
            self.agent.network_mode.unwrap_or(self.environment.network()),
            self.verifier.network_mode.unwrap_or(self.verifier_environment().network()),
        ]
    }

    pub(super) fn verifier_environment(&self) -> &Environment {
        self.verifier.environment.as_ref().unwrap_or(&self.environment)
    }

    /// Names the first feature that the task needs and only Harbor itself supports.
    pub(super) fn unsupported(&self) -> Option<&'static str> {
        let Environment { os, gpus, tpu, mcp_servers, .. } = &self.environment;
        let is_partial =
            |it: &Artifact| matches!(it, Artifact::Table { exclude, .. } if !exclude.is_empty());
        let [agents, verifiers] = self.networks();
        let wants = [
            (!self.steps.is_empty(), "several steps"),
            (
                os.as_ref().is_some_and(|it| !it.eq_ignore_ascii_case("linux")),
                "another system than Linux",
            ),
            (*gpus > 0 || tpu.is_some(), "a GPU or TPU"),
            (!mcp_servers.is_empty(), "MCP servers"),
            (
                self.verifier.is_separate() && self.artifacts.iter().any(is_partial),
                "an artifact's `exclude`",
            ),
            (
                !self.verifier.is_separate()
                    && agents != Network::Public
                    && verifiers == Network::Public,
                "a network for its tests alone",
            ),
        ];
        wants.into_iter().find_map(|(is_wanted, what)| is_wanted.then_some(what))
    }
}

impl Verifier {
    pub(super) fn timeout(&self) -> Duration {
        self.timeout_sec.unwrap_or(DEFAULT_TIMEOUT).0
    }

    /// Returns whether the verifier runs in its own container.
    pub(super) fn is_separate(&self) -> bool {
        self.environment_mode.map_or(self.environment.is_some(), |mode| mode == Mode::Separate)
    }
}

impl Environment {
    pub(super) fn build_timeout(&self) -> Duration {
        self.build_timeout_sec.unwrap_or(DEFAULT_TIMEOUT).0
    }

    fn network(&self) -> Network {
        let older =
            if self.allow_internet == Some(false) { Network::None } else { Network::Public };
        self.network_mode.unwrap_or(older)
    }

    /// Returns the memory limit in the syntax of `--memory`.
    pub(super) fn memory(&self) -> Option<String> {
        self.memory_mb.map(|it| format!("{it}m")).or_else(|| self.memory.clone())
    }
}

impl Artifact {
    pub(super) fn source(&self) -> &str {
        let (Self::Path(source) | Self::Table { source, .. }) = self;
        source
    }
}

impl std::fmt::Display for User {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Name(name) => name.fmt(formatter),
            Self::Id(id) => id.fmt(formatter),
        }
    }
}

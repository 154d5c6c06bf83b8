//! The container engine, Docker or Podman, and the options that differ between the two.

use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::process::{Resource, getrlimit};

use crate::{Host, JailError, Spec};

/// The cap on the ulimits for open files and processes. Podman lowers its own limit to the
/// kernel's, which is at least this.
const MAX_RESOURCES: u64 = 32_768;

/// An installed container engine. [`Engine::choose`] finds one.
#[derive(Debug, Clone)]
pub struct Engine {
    program: PathBuf,
    /// Whether the program is Podman's. Docker's client can talk to Podman too, but lacks its flags.
    is_podman_client: bool,
    is_podman_server: bool,
    user_options: Vec<String>,
}

impl Engine {
    /// Returns the engine that `spec` names, or else the first of Docker and Podman that works.
    /// Fails if none is on PATH and runs its `version` command successfully.
    pub fn choose(spec: &Spec) -> Result<Self, JailError> {
        let host = Host::new(spec);
        let names =
            spec.container.engine.as_deref().map_or(vec!["docker", "podman"], |it| vec![it]);
        let mut causes = Vec::new();
        for name in names {
            let Some(program) = host.find(name) else {
                causes.push(format!("{name} is not on PATH"));
                continue;
            };
            let version = Command::new(&program).arg("version").stdin(Stdio::null()).output()?;
            if version.status.success() {
                let printed = String::from_utf8_lossy(&version.stdout);
                let client = printed.split("\nServer:").next().unwrap_or_default();
                let user_options = spec.container.arguments.clone();
                return Ok(Self {
                    program,
                    is_podman_client: client.contains("Podman"),
                    is_podman_server: printed.contains("Podman"),
                    user_options,
                });
            }
            causes.push(format!("{name}: {}", String::from_utf8_lossy(&version.stderr).trim()));
        }
        Err(JailError::NoEngine(causes.join("; ")))
    }

    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Whether root in a container is the user who runs it, as with Podman and with a rootless daemon.
    pub fn maps_root_to_user(&self) -> io::Result<bool> {
        if self.is_podman_client {
            return Ok(true);
        }
        let mut info = Command::new(&self.program);
        info.args(["info", "--format={{.SecurityOptions}}"]).stdin(Stdio::null());
        Ok(String::from_utf8_lossy(&info.output()?.stdout).contains("name=rootless"))
    }

    /// Returns the options that go last in every `run` command.
    pub fn run_options(&self) -> Vec<String> {
        let labels = self.is_podman_server.then(|| "--security-opt=label=disable".to_owned());
        self.podman_options().chain(labels).chain(self.user_options.clone()).collect()
    }

    /// Returns the subset of [`Self::run_options`] that `build` also accepts.
    pub fn build_options(&self) -> Vec<String> {
        let fits = |option: &&String| {
            self.is_podman_client
                && ["--runtime=", "--pull="].iter().any(|it| option.starts_with(it))
        };
        self.podman_options().chain(self.user_options.iter().filter(fits).cloned()).collect()
    }

    /// Returns the arguments that remove a container immediately.
    pub fn removal<'a>(&self, name: &'a str) -> Vec<&'a str> {
        ["rm", "--force", "--volumes"]
            .into_iter()
            .chain(self.is_podman_client.then_some("--time=0"))
            .chain([name])
            .collect()
    }

    fn podman_options(&self) -> impl Iterator<Item = String> {
        // As root, Podman would ask for higher ulimits than this process may have.
        let limits =
            [("nofile", Resource::Nofile), ("nproc", Resource::Nproc)].map(|(name, it)| {
                let most = getrlimit(it).maximum.unwrap_or(u64::MAX).min(MAX_RESOURCES);
                format!("--ulimit={name}={most}:{most}")
            });
        // Podman must not pass on the proxy variables, since a proxy URL may hold a password.
        let no_proxy = self.is_podman_client.then(|| "--http-proxy=false".to_owned());
        limits.into_iter().filter(|_| self.is_podman_server).chain(no_proxy)
    }
}

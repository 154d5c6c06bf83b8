//! The settings for commands.

use std::path::Path;
use std::sync::Arc;

use harness_base::Result;
use harness_fs::Folders;
use harness_jail::{Attached, CommandLimits, ContainerSpec, GitConfigGrant, Limits, Mode, Spec};
use harness_net::HostPattern;

use crate::values::{KEYS, Layers, Level};
use crate::{CommandNetwork, Settings};

#[derive(Debug, Clone)]
pub struct JailSettings {
    pub mode: Mode,
    pub limits: Limits,
    command_limits: CommandLimits,
    pub allow_net: bool,
    pub network: CommandNetwork,
    /// The names of the user's environment variables that commands get.
    pub pass_env: Vec<String>,
    /// The git settings that may be copied from the jail to the real config with no question.
    pub git_config: Vec<GitConfigGrant>,
    container: ContainerSpec,
}

impl JailSettings {
    pub(crate) fn resolve(layers: &Layers) -> Result<Self> {
        let mode = layers.value(&KEYS.sandbox)?;
        let image = layers.get(&KEYS.container_image)?;
        let unused_flag = image
            .as_ref()
            .filter(|it| it.origin.level == Level::Flag && mode.value != Mode::Container);
        if let Some(image) = unused_flag {
            return Err(image
                .usage_error("is only for --sandbox container")
                .with_hint("Leave out one of the two."));
        }
        let image = image.map(|image| image.value.trim().to_owned()).unwrap_or_default();
        if mode.value == Mode::Container && image.is_empty() {
            return Err(mode
                .usage_error("asks for a container, and no image is named")
                .with_hint("Name one with --container-image."));
        }

        let pass_env = layers.get(&KEYS.pass_env)?;
        if let Some(names) = &pass_env
            && let Some(bad) =
                names.value.iter().find(|it| it.is_empty() || it.contains(['=', '\0', '*']))
        {
            return Err(names
                .usage_error(format_args!("has {bad:?}"))
                .with_hint("Give the whole name of each variable, with no value."));
        }
        Ok(Self {
            mode: mode.value,
            limits: Limits {
                processes: layers.value(&KEYS.max_processes)?.value,
                process_output_mib: layers.value(&KEYS.max_process_output_mib)?.value.into(),
                session_output_mib: layers.value(&KEYS.max_session_output_mib)?.value.into(),
            },
            command_limits: CommandLimits {
                chosen_memory_mib: layers
                    .get(&KEYS.max_command_memory_mib)?
                    .map(|it| it.value.into()),
                processes: layers.value(&KEYS.max_command_processes)?.value,
            },
            allow_net: layers.value(&KEYS.allow_net)?.value,
            network: CommandNetwork::resolve(layers)?,
            pass_env: pass_env.map(|names| names.value).unwrap_or_default(),
            git_config: git_config_grants(layers)?,
            container: ContainerSpec {
                image,
                engine: layers.get(&KEYS.container_engine)?.map(|engine| engine.value),
                arguments: layers.get(&KEYS.container_args)?.map(|it| it.value).unwrap_or_default(),
                attached: None,
            },
        })
    }
}

fn git_config_grants(layers: &Layers) -> Result<Vec<GitConfigGrant>> {
    let mut grants = Vec::new();
    for list in layers.all(&KEYS.git_config)? {
        for grant in &list.value {
            grants.push(grant.parse().map_err(|cause| {
                list.usage_error(format_args!("has {grant:?}, and {cause}"))
                    .with_hint("Give KEY or KEY=VALUE, such as core.hooksPath=.husky/_")
            })?);
        }
    }
    Ok(grants)
}

impl Settings {
    /// Whether a command or a local MCP server can reach a port of this machine without asking.
    pub fn commands_can_reach(&self, port: u16) -> bool {
        let saved = HostPattern::among(&self.saved_privileges);
        self.jail.allow_net
            || self.jail.network.hosts.iter().chain(&saved).any(|it| it.port() == Some(port))
            || self.jail.mode == Mode::Off
            || self.mcp_servers.values().any(crate::values::McpServer::has_network)
    }

    /// Runs commands in a container that is already running and has the project mounted.
    #[must_use]
    pub fn attached_to(mut self, container: Attached) -> Self {
        self.jail.mode = Mode::Container;
        self.jail.allow_net = container.has_network;
        self.jail.container.attached = Some(container);
        self
    }

    /// Returns where the project is mounted in the attached container, if there is one.
    pub fn project_in_container(&self) -> Option<&Path> {
        Some(&self.jail.container.attached.as_ref()?.project)
    }

    /// Describes the jail, and leases the project so that `harness gc` leaves the jail's home alone.
    pub fn jail_spec(&self, folders: &Arc<Folders>) -> Spec {
        let throwaway = self.scratch.is_some() || self.isolated_data.is_some();
        let project = harness_fs::Digest::of_path(folders.project());
        self.home.leases().add((!throwaway).then_some(project));
        let rules = Arc::clone(folders);
        Spec {
            mode: self.jail.mode,
            project: folders.project().to_owned(),
            others: folders
                .list()
                .skip(1)
                .map(|(path, access)| (path.to_owned(), access))
                .collect(),
            repository: folders.implicit_repository().map(|root| root.path.clone()),
            excluded: Vec::new(),
            paths: None,
            read_only: self.read_only,
            private: folders.private().to_vec(),
            caches: String::new(),
            hides: Arc::new(move |path| rules.hides_by_name(path)),
            dotfiles: folders.dotfiles().clone(),
            revealed: self.revealed.clone(),
            storage: self.home.jails(),
            throwaway,
            allow_net: self.jail.allow_net,
            is_offline: false,
            pass_env: self.jail.pass_env.clone(),
            container: self.jail.container.clone(),
            command_limits: self.jail.command_limits,
        }
    }
}

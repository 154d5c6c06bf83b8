//! The settings for commands.

use std::path::Path;
use std::sync::Arc;

use harness_jail::{ContainerSpec, Limits, Mode, Spec};
use harness_sandbox::Folders;

use super::file::ConfigFile;
use super::{Options, Settings, Sourced};
use crate::Result;

#[derive(Debug, Clone)]
pub(crate) struct JailSettings {
    pub(crate) mode: Sourced<Mode>,
    allow_net: Sourced<bool>,
    pass_env: Sourced<Vec<String>>,
    container: ContainerSpec,
    max_processes: Sourced<usize>,
    max_process_output_mib: Sourced<u32>,
    max_session_output_mib: Sourced<u32>,
}

impl JailSettings {
    pub(super) fn resolve(options: &Options, file: &ConfigFile, path: &Path) -> Result<Self> {
        let image_flag = Sourced::flag("--container-image", options.container_image.clone());
        let mode = Sourced::flag("--sandbox", options.sandbox)
            .or(Sourced::flag("--container-image", image_flag.as_ref().map(|_| Mode::Container)))
            .or(Sourced::file(path, "sandbox", file.sandbox));
        let mode = Sourced::or_default(mode, Mode::Auto);
        if let Some(image) = image_flag.as_ref().filter(|_| mode.value != Mode::Container) {
            return Err(image.refuse("is only for --sandbox container\nLeave out one of the two."));
        }
        let image =
            image_flag.or(Sourced::file(path, "container_image", file.container_image.clone()));
        let image = image.map(|image| image.value.trim().to_owned()).unwrap_or_default();
        if mode.value == Mode::Container && image.is_empty() {
            return Err(mode.refuse(
                "asks for a container, and no image is named\nName one with --container-image.",
            ));
        }

        let pass_env =
            Sourced::or_default(Sourced::file(path, "pass_env", file.pass_env.clone()), Vec::new());
        if let Some(bad) =
            pass_env.value.iter().find(|it| it.is_empty() || it.contains(['=', '\0', '*']))
        {
            return Err(pass_env.refuse(format_args!(
                "has {bad:?}\nGive the whole name of each variable, with no value."
            )));
        }
        let allow_net = Sourced::flag("--allow-net", options.allow_net.then_some(true))
            .or(Sourced::file(path, "allow_net", file.allow_net));
        let mib = |key, value, default| {
            Sourced::or_default(Sourced::file(path, key, value), default).at_least(1)
        };
        Ok(Self {
            allow_net: Sourced::or_default(allow_net, false),
            container: ContainerSpec {
                image,
                engine: file.container_engine.clone(),
                arguments: file.container_args.clone().unwrap_or_default(),
            },
            max_processes: Sourced::or_default(
                Sourced::file(path, "max_processes", file.max_processes),
                16,
            )
            .at_least(1)?,
            max_process_output_mib: mib("max_process_output_mib", file.max_process_output_mib, 16)?,
            max_session_output_mib: mib(
                "max_session_output_mib",
                file.max_session_output_mib,
                256,
            )?,
            mode,
            pass_env,
        })
    }

    pub(crate) fn limits(&self) -> Limits {
        Limits {
            processes: self.max_processes.value,
            process_output_mib: self.max_process_output_mib.value.into(),
            session_output_mib: self.max_session_output_mib.value.into(),
        }
    }
}

impl Settings {
    pub(crate) fn jail_spec(&self, folders: &Arc<Folders>) -> Spec {
        let rules = Arc::clone(folders);
        Spec {
            mode: self.jail.mode.value,
            project: folders.project().to_owned(),
            others: folders
                .list()
                .skip(1)
                .map(|(path, access)| (path.to_owned(), access))
                .collect(),
            unseen: Vec::new(),
            read_only: self.read_only,
            private: folders.private().to_vec(),
            hides: Arc::new(move |path| rules.hides(path)),
            storage: self.home.jails(),
            throwaway: self.scratch.is_some(),
            allow_net: self.jail.allow_net.value,
            pass_env: self.jail.pass_env.value.clone(),
            container: self.jail.container.clone(),
        }
    }
}

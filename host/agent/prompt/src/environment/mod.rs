//! Tells the model where it is. What stays the same goes in the system prompt. What changes goes in a
//! message of its own, so that a provider's cache of all before it stays valid.

mod git;

use std::sync::Arc;

use harness_base::Privilege;
use harness_config::{KEYS, Settings};
use harness_fs::Folders;
use harness_jail::{Kind, Mode};
use harness_jail_plan::{Host, join_truncated};
use harness_loop::Briefing;
use harness_runtime::{Catalog, Effect, Tool};

const JAIL: &str = include_str!("../../prompts/jail.md");
const JAIL_NETWORK: &str = include_str!("../../prompts/jail-network.md");
const CAN_ASK: &str = include_str!("../../prompts/can-ask.md");
const CANNOT_ASK: &str = include_str!("../../prompts/cannot-ask.md");
const MAX_GRANTS_NAMED: usize = 20;

/// Describes the changing part of a session's surroundings.
#[derive(Debug)]
pub struct Environment {
    settings: Settings,
    folders: Arc<Folders>,
    runs_commands: bool,
    reaches_web: bool,
}

impl Environment {
    pub fn new(catalog: &Catalog, settings: &Settings, folders: Arc<Folders>) -> Self {
        Self {
            settings: settings.clone(),
            folders,
            runs_commands: runs_commands(catalog),
            reaches_web: catalog.tools().iter().any(|it| it.offered && it.effect == Effect::Fetch),
        }
    }

    /// Gives the date, the state of git, and what the jail allows by now. `granted` has the user's
    /// lasting answers. Returns `None` for a session with no commands, no web and no repository.
    pub async fn briefing(
        &self,
        granted: impl IntoIterator<Item = Privilege>,
        can_ask: bool,
    ) -> Option<Briefing> {
        let jail = self.jail(granted, can_ask);
        let git = self.git().await;
        let wants_date = self.runs_commands || self.reaches_web || git.is_some();
        let date = (wants_date && !self.settings.is_reproducible)
            .then(|| jiff::ZonedDateTime::now().strftime("Date: %F (%A)").to_string());
        let lines: Vec<_> = [date, jail, git].into_iter().flatten().collect();
        (!lines.is_empty()).then(|| Briefing {
            topic: "environment".to_owned(),
            text: format!("From the harness, as this turn begins:\n{}", lines.join("\n")),
        })
    }

    async fn git(&self) -> Option<String> {
        let root = self.folders.repository().unwrap_or(self.folders.project());
        if self.settings.is_reproducible || !root.join(".git").exists() {
            return None;
        } else if let Some(brief) = git::describe_if_large(root) {
            return Some(brief);
        }
        let host = Host::new(&self.settings.jail_spec(&self.folders));
        Some(git::describe(&host, root, &self.folders, &self.settings.home.jails()).await)
    }

    fn jail(&self, granted: impl IntoIterator<Item = Privilege>, can_ask: bool) -> Option<String> {
        let Settings { jail, .. } = &self.settings;
        let is_ours = jail.mode != Mode::Off && self.settings.project_in_container().is_none();
        if !self.runs_commands || !is_ours {
            return None;
        }
        // Which kind `auto` picks is not named, as finding out would double the cost of a start.
        let kind = Kind::for_mode(jail.mode);
        let has_proxy = kind.is_none_or(Kind::has_proxy);
        let name = kind.map_or("on".to_owned(), |kind| kind.to_string());
        let advice = if kind == Some(Kind::Landlock) { " Prefer $TMPDIR to /tmp." } else { "" };
        let mut flags: Vec<_> = granted_beforehand(&self.settings).chain(granted).collect();
        flags.sort();
        flags.dedup();
        let flags = flags.iter().filter(|flag| match flag {
            Privilege::Net(_) | Privilege::Expose(_) => has_proxy,
            other => !matches!(other, Privilege::GitConfig(_)),
        });
        let flags = match join_truncated(flags.map(one_line).collect(), MAX_GRANTS_NAMED) {
            none if none.is_empty() && (jail.allow_net || !has_proxy) => String::new(),
            none if none.is_empty() => " No host is allowed yet.".to_owned(),
            flags => format!(" Granted: {flags}."),
        };
        let asking = if can_ask { CAN_ASK } else { CANNOT_ASK };
        Some(format!("Jail: {name}.{advice}{flags} {}", asking.trim_end()))
    }
}

/// Says how commands run, for the system prompt. Returns `None` if the model can run none.
pub(crate) fn describe_commands(catalog: &Catalog, settings: &Settings) -> Option<String> {
    let jail = &settings.jail;
    let network = match jail.allow_net {
        true => "They have the whole network.",
        false if Kind::for_mode(jail.mode).is_some_and(|kind| !kind.has_proxy()) => {
            "They have no network by default."
        }
        false => JAIL_NETWORK.trim_end(),
    };
    runs_commands(catalog).then(|| match jail.mode {
        _ if settings.project_in_container().is_some() => {
            format!("Commands run in a Linux container. {network}")
        }
        Mode::Container => {
            format!("Commands run in a Linux container. {} {network}", JAIL.trim_end())
        }
        Mode::Off => format!("Commands run in {}, with no jail.", shell_and_system()),
        _ => format!("Commands run in {}. {} {network}", shell_and_system(), JAIL.trim_end()),
    })
}

fn shell_and_system() -> String {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let mut folders = std::env::split_paths(&path).chain(["/usr/bin".into(), "/bin".into()]);
    let shell = if folders.any(|folder| folder.join("bash").is_file()) { "bash" } else { "sh" };
    format!("{shell} on {} ({})", crate::platform::NAME, std::env::consts::ARCH)
}

fn runs_commands(catalog: &Catalog) -> bool {
    let has_process = |tool: &Tool| {
        let loaded = catalog.loaded_packages().iter().find(|it| it.name() == tool.package);
        loaded.is_some_and(|it| it.package.manifest.capabilities.process)
    };
    catalog
        .tools()
        .iter()
        .any(|it| it.is_within_reach() && it.effect == Effect::Run && has_process(it))
}

/// Lists what flags and settings grant. Their values were checked when the settings were loaded.
fn granted_beforehand(settings: &Settings) -> impl Iterator<Item = Privilege> {
    let layers = &settings.layers;
    let hosts = layers.all(&KEYS.net).into_iter().flatten().flat_map(|it| it.value);
    let ports = layers.all(&KEYS.expose).into_iter().flatten().flat_map(|it| it.value);
    let files = layers.all(&KEYS.reveal).into_iter().flatten().flat_map(|it| it.value);
    let files = files.map(|path| Privilege::Reveal(path.into()));
    hosts.map(Privilege::Net).chain(ports.map(Privilege::Expose)).chain(files)
}

fn one_line(privilege: &Privilege) -> String {
    privilege.to_string().replace(char::is_control, "?")
}

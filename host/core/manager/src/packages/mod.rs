//! Package management: what is in use in a project, and how it gets there.
//!
//! Each change goes the same way: `solve` picks the versions, `fetch` gets and checks the archives,
//! `consent` asks the user, and only then is anything written.

mod changelog;
mod compile;
mod components;
mod consent;
mod drop_ins;
mod fetch;
mod for_run;
mod grants;
mod in_use;
mod inspect;
mod install;
mod link;
mod narrower;
mod pin;
mod preview;
mod project_limits;
mod provenance;
mod recorded;
mod registries;
mod relock;
mod search;
mod solve;
mod target;
mod trust;
mod upgrade;
mod withdrawn;

use std::collections::HashMap;
use std::fmt;
use std::sync::Mutex;

use harness_base::Error;
use harness_config::{HomePaths, Project, Settings};
use harness_fs::Digest;
use harness_packaging::{Archive, Inventory, Location, LockedPackage};
use harness_registries::{Registries, Reporter};
use serde::Serialize;

pub use self::grants::Grant;
pub use self::in_use::{InUse, StoredPackage, is_install_notice};
pub use self::inspect::{Summary, Verdict};
pub use self::install::{InstallOptions, Installation};
pub use self::preview::{News, Outdated, PlannedChange};
use self::provenance::Policy;
pub use self::search::{Available, Details, Found, Info, release_of, settings_of, skills_of};
use crate::{Author, Report, this_host};

/// Manages the packages of one user in one project: its pins if it has any, and otherwise the
/// installed packages.
pub struct Packages {
    home: HomePaths,
    inventory: Inventory,
    author: Author,
    project: Project,
    registries: Registries,
    /// The registries from `--registry`.
    given_registries: Vec<Location>,
    /// The registries from the user's settings.
    users_registries: Vec<Location>,
    policy: Policy,
    /// The archives that were just made of bare components, until they are fetched.
    packed_components: Mutex<HashMap<Digest, Archive>>,
    /// The first-party packages that this run uses without installing them.
    for_run: Vec<String>,
    reporter: Reporter,
}

/// A package that was added, removed or changed.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct PackageChange {
    /// Its name.
    pub name: String,
    /// The version that it had, if any.
    pub previous: Option<String>,
    /// The version that it has, unless it was removed.
    pub version: Option<String>,
    /// The SHA-256 of that version's archive.
    pub sha256: Option<String>,
}

impl Packages {
    /// Creates the manager. `on_report` receives download progress, notes and warnings.
    pub fn new(
        settings: &Settings,
        on_report: impl Fn(Report<'_>) + Send + Sync + 'static,
    ) -> Self {
        let reporter = Reporter::new(on_report);
        let project = [&settings.folder, &settings.project.pins_folder].into_iter();
        let writable = project.chain(settings.dirs.iter().map(|(dir, _)| dir)).cloned().collect();
        let offline = settings.packages.offline;
        Self {
            home: settings.home.clone(),
            inventory: settings.home.inventory(),
            author: Author::reporting_to(settings.home.clone(), reporter.clone()),
            project: settings.project.clone(),
            registries: Registries::new(&settings.home, writable, offline, reporter.clone()),
            given_registries: settings.packages.given_registries.clone(),
            users_registries: settings.packages.registries.clone(),
            policy: Policy::of(settings),
            packed_components: Mutex::default(),
            for_run: settings.options.first_party_packages.clone(),
            reporter,
        }
    }
}

impl PackageChange {
    fn between(previous: Option<&LockedPackage>, now: Option<&LockedPackage>) -> Option<Self> {
        Some(Self {
            name: now.or(previous)?.name.to_string(),
            previous: previous.map(|package| package.version.to_string()),
            version: now.map(|package| package.version.to_string()),
            sha256: now.map(|package| package.sha256.to_string()),
        })
    }
}

impl fmt::Debug for Packages {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Packages")
            .field("project", &self.project.folder)
            .finish_non_exhaustive()
    }
}

fn listed(items: impl IntoIterator<Item = impl fmt::Display>, between: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(between)
}

/// The error for two packages that have a tool of the same name.
pub fn tool_clash(tool: &str, one: &str, other: &str) -> Error {
    Error::usage(format_args!("both {one} and {other} have a tool named {tool}")).with_hint(
        format_args!(
            "Remove one of them, or choose under [prefer] in config.toml: {tool:?} = \"{other}\""
        ),
    )
}

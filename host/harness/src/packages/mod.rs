//! Package management: what is in use in a project, and how it gets there.
//!
//! Each change goes the same way: `solve` picks the versions, `fetch` gets and checks the archives,
//! `consent` asks the user, and only then is anything written.

mod consent;
mod download;
mod fetch;
pub(crate) mod first_party;
mod grants;
mod in_use;
mod inspect;
mod install;
mod link;
mod pin;
mod recorded;
mod registries;
mod relock;
mod search;
mod solve;
mod trust;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use harness_packaging::{Exact, Host, Inventory};
use semver::Version;
use serde::Serialize;

pub use self::grants::Grant;
pub(crate) use self::in_use::{InUse, Stored};
pub use self::inspect::{Summary, Verdict};
pub use self::install::{InstallOptions, Installation};
use self::registries::Registries;
pub use self::search::{Available, Details, Found, Info};
use crate::project::Project;
use crate::{Author, Error, Home, Result, Settings};

/// The packages of one user in one project: its pins if it has any, and else those installed.
pub struct Packages {
    home: Home,
    inventory: Inventory,
    author: Author,
    project: Project,
    registries: Registries,
    reporter: Reporter,
}

/// What happens while [`Packages`] works.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Report<'a> {
    /// Something that was done.
    Note(&'a str),
    /// Something that is not as the user may expect, and how to mend it.
    Warning(&'a str),
    /// A download began, or went on.
    Downloading {
        /// Its URL.
        file: &'a str,
        /// In bytes.
        received: u64,
        /// In bytes, if the server said.
        total: Option<u64>,
    },
    /// That download is over, whole or not.
    Downloaded,
}

/// A package that came, went or moved.
#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct PackageChange {
    /// Its name.
    pub name: String,
    /// The version that it had, if any.
    pub previous: Option<String>,
    /// The version that it has, unless it went.
    pub version: Option<String>,
    /// Of that version's archive.
    pub sha256: Option<String>,
}

#[derive(Clone)]
struct Reporter(Arc<dyn Fn(Report<'_>) + Send + Sync>);

impl Packages {
    /// `on_report` hears of downloads, and of all that the user should know but that is no error.
    pub fn new(
        settings: &Settings,
        on_report: impl Fn(Report<'_>) + Send + Sync + 'static,
    ) -> Self {
        let reporter = Reporter(Arc::new(on_report));
        Self {
            home: settings.home.clone(),
            inventory: settings.home.inventory(),
            author: Author::new(settings.home.clone()),
            project: settings.project.clone(),
            registries: Registries::new(settings, reporter.clone()),
            reporter,
        }
    }
}

impl PackageChange {
    fn between(previous: Option<&Exact>, now: Option<&Exact>) -> Option<Self> {
        Some(Self {
            name: now.or(previous)?.name.to_string(),
            previous: previous.map(|package| package.version.to_string()),
            version: now.map(|package| package.version.to_string()),
            sha256: now.map(|package| package.sha256.to_string()),
        })
    }
}

impl Reporter {
    fn note(&self, message: impl fmt::Display) {
        (self.0)(Report::Note(&message.to_string()));
    }

    fn warn(&self, message: impl fmt::Display) {
        (self.0)(Report::Warning(&message.to_string()));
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

/// What a package must fit to run here.
pub(crate) fn this_host() -> Host {
    // Cargo has checked the version, and a pre-release runs what its release will.
    let version = Version::parse(env!("CARGO_PKG_VERSION")).unwrap_or(Version::new(0, 0, 0));
    Host {
        version: Version::new(version.major, version.minor, version.patch),
        interface: harness_sandbox::INTERFACE_VERSION,
    }
}

/// A name, a request, a right or a location, as the user typed it.
pub(crate) fn parse<T: FromStr<Err = String>>(text: &str) -> Result<T> {
    text.parse().map_err(Error::usage)
}

fn parse_all<T: FromStr<Err = String>>(texts: &[String]) -> Result<Vec<T>> {
    texts.iter().map(|text| parse(text)).collect()
}

fn listed(items: impl IntoIterator<Item = impl fmt::Display>, between: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(between)
}

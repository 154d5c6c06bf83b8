//! Managing packages, making them, and listing their tools.

use std::path::Path;

use crate::event::PackageUsed;
use crate::{
    Built, Found, Grant, Home, Info, InstallOptions, Installation, Language, PackageChange,
    Permissions, Report, Result, Settings, Summary, Tool, Verdict,
};

/// Manages the packages of one user in one project: its pins if it has any, and otherwise the
/// installed packages.
#[derive(Debug)]
pub struct Packages(harness_manager::Packages);

/// Makes packages. It reads no settings and changes nothing that is installed.
#[derive(Debug)]
pub struct Author(harness_manager::Author);

/// The tools of the packages and MCP servers in use, as the settings select them. The servers run
/// until the catalog is dropped.
#[derive(Debug)]
pub struct Catalog(harness_runtime::Catalog);

impl Packages {
    /// Creates the manager. `on_report` receives download progress, notes and warnings.
    pub fn new(
        settings: &Settings,
        on_report: impl Fn(Report<'_>) + Send + Sync + 'static,
    ) -> Self {
        Self(harness_manager::Packages::new(&settings.0, on_report))
    }

    /// Installs `NAME[@RANGE]`, or the package folder, Python file, archive or bare component at a
    /// path, with its dependencies. A third-party package needs the user's consent. No package code runs
    /// outside the sandbox, and a failure installs nothing.
    pub async fn install(
        &mut self,
        target: &str,
        options: &InstallOptions,
        permissions: &dyn Permissions,
    ) -> Result<Installation> {
        self.0.install(target, options, permissions).await
    }

    /// Removes an installed package and its grants, and returns its version. Fails if it is not installed.
    pub fn uninstall(&self, name: &str) -> Result<String> {
        self.0.uninstall(name)
    }

    /// Pins `NAME[@RANGE]`, or a path in the project. A bare component or Python file at that path gets
    /// the rights in `grant`. With no range, a version that is in use is kept. A project's first pin also pins
    /// every package that was in use.
    pub async fn pin(
        &mut self,
        target: &str,
        grant: &[String],
        permissions: &dyn Permissions,
    ) -> Result<Vec<PackageChange>> {
        self.0.pin(target, grant, permissions).await
    }

    /// Removes a pin, and removes from the lock the packages that only it needed.
    pub async fn unpin(
        &mut self,
        name: &str,
        permissions: &dyn Permissions,
    ) -> Result<Vec<PackageChange>> {
        self.0.unpin(name, permissions).await
    }

    /// Updates these packages, or all if `names` is empty, to the newest versions in their ranges.
    /// This acts on the project's pins if it has any, and otherwise on the installed packages.
    pub async fn update(
        &mut self,
        names: &[String],
        permissions: &dyn Permissions,
    ) -> Result<Vec<PackageChange>> {
        self.0.update(names, permissions).await
    }

    /// Installs exactly what the lock file names. If the pins have changed, the lock is updated
    /// first, with as few changes as possible. With `locked`, any mismatch is an error instead.
    pub async fn install_locked(
        &mut self,
        locked: bool,
        permissions: &dyn Permissions,
    ) -> Result<Vec<PackageChange>> {
        self.0.install_locked(locked, permissions).await
    }

    /// Lists the packages in use in this project, sorted by name. Fails if one cannot be read.
    pub async fn list(&self) -> Result<Vec<Summary>> {
        self.0.list().await
    }

    /// Checks every stored byte of one package, or of all that are installed or pinned here.
    pub fn verify(&self, name: Option<&str>) -> Result<Vec<Verdict>> {
        self.0.verify(name)
    }

    /// Finds the packages that have every word in their name, description or tools, sorted by name.
    /// If two registries have the same name, the first one wins, as it does for an install.
    pub async fn search(&mut self, words: &[String]) -> Result<Vec<Found>> {
        self.0.search(words).await
    }

    /// Describes the package `NAME[@RANGE]`. This may download an archive, but does not store it.
    /// Fails if the package is neither in use nor in a registry.
    pub async fn info(&mut self, request: &str) -> Result<Info> {
        self.0.info(request).await
    }

    /// Returns the grant of one package or, with `None`, of every package in use here.
    pub async fn grants(&self, name: Option<&str>) -> Result<Vec<Grant>> {
        self.0.grants(name).await
    }

    /// Restricts each capability that `rights` name to those rights, such as `files=read`. This
    /// applies to every version of the package, in every project. Fails if that would be more than
    /// the package has.
    pub async fn narrow(&self, name: &str, rights: &[String]) -> Result<()> {
        self.0.narrow(name, rights).await
    }

    /// Revokes `rights`, such as `process` or `files=write`, or all rights if the list is empty.
    pub async fn revoke(&self, name: &str, rights: &[String]) -> Result<()> {
        self.0.revoke(name, rights).await
    }

    /// Restores every right that was narrowed or revoked.
    pub fn reset_grant(&self, name: &str) -> Result<()> {
        self.0.reset_grant(name)
    }

    /// Asks the user to trust everything in this project's files that is not trusted yet, and
    /// returns a short description of each item. Fails if the user declines. The trust takes effect
    /// in [`Settings`] that are loaded afterwards.
    pub async fn trust(&mut self, permissions: &dyn Permissions) -> Result<Vec<String>> {
        self.0.trust(permissions).await
    }

    /// Forgets everything that the user trusted in this project.
    pub fn distrust(&mut self) -> Result<()> {
        self.0.distrust()
    }
}

impl Author {
    /// Creates an `Author` that caches compiled code in `home`.
    pub fn new(home: Home) -> Self {
        Self(harness_manager::Author::new(home.into(), |_| {}))
    }

    /// Creates a package with one tool, `greet`, in `folder`, and names it after the folder. Fails
    /// if the folder is not empty.
    pub fn create(&self, folder: &Path, language: Language) -> Result<()> {
        harness_templates::create_package(folder, language)
    }

    /// Builds a package folder or a Python file, and packs the result into the `dist/` beside it. A
    /// build command runs outside any sandbox.
    pub async fn build(&self, folder: &Path) -> Result<Built> {
        self.0.build(folder).await
    }

    /// Builds a package, or reads an archive, and adds it to a registry. A folder is created if needed.
    /// If no two builds are alike, the last one of the same files is taken. Fails if the
    /// registry has a different archive under the same version.
    pub async fn publish(&self, folder: &Path, registry: &str) -> Result<Built> {
        self.0.publish(folder, registry, &Default::default()).await
    }

    /// Withdraws `NAME@VERSION` from any kind of registry, for a reason that its users see. With `None`,
    /// restores it. Lock files that name it keep working.
    pub async fn yank(&self, release: &str, registry: &str, reason: Option<&str>) -> Result<()> {
        self.0.yank(release, registry, reason).await
    }

    /// Withdraws `NAME@VERSION` from the registry in a folder, or with `yanked` false, restores it.
    /// Lock files that name it keep working.
    pub fn set_yanked(&self, release: &str, registry: &str, yanked: bool) -> Result<()> {
        self.0.set_yanked(release, registry, yanked)
    }
}

impl Catalog {
    /// Loads the project's pinned packages or, if it has no pins, the installed ones. It first
    /// fetches any missing package that is locked, or is a default that was never installed. Fails
    /// if a package is damaged, the lock does not match the pins, two packages offer a tool of the
    /// same name, or the settings name an unknown tool.
    ///
    /// It also starts the MCP servers. One that fails is left out, with a notice.
    pub async fn load(settings: &Settings) -> Result<Self> {
        harness_prompt::load_catalog(&settings.0).await.map(Self)
    }

    /// Like [`Self::load`], but starts no MCP server.
    pub async fn of_packages(settings: &Settings) -> Result<Self> {
        let agent_tools = harness_prompt::agent_tools(&settings.0);
        harness_runtime::Catalog::of_packages(&settings.0, &agent_tools).await.map(Self)
    }

    /// Returns every tool, offered or not, grouped by package.
    pub fn tools(&self) -> &[Tool] {
        self.0.tools()
    }

    /// Returns notices for the user, such as packages that were just installed or are left out.
    pub fn notices(&self) -> &[String] {
        self.0.notices()
    }

    /// Returns the packages in use, as a session's log records them.
    pub fn packages(&self) -> Vec<PackageUsed> {
        self.0.packages()
    }
}

//! Works out which files commands see, and their environment variables. Each jail gets a new plan,
//! and everything in a writable folder is treated as hostile input.

mod caches;
mod dotfiles;
mod environment;
mod git;
mod hidden;
mod inner_mounts;
mod limits;
mod package_settings;
mod paths;
mod repository;
mod scan;
mod toolchains;
mod view;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use harness_fs::{Access, Digest};

pub use self::git::{enclosing_repository, outside_git_folders};
use self::hidden::HiddenFiles;
pub use self::inner_mounts::{InnerMount, InnerMountKind};
pub use self::view::{Mount, View};
use crate::Host;
use crate::access::{NetworkAccess, Permission};
use crate::files::make_folder;
use crate::git_copy::GitCopies;
use crate::home::HomeSetup;
use crate::lease::Lease;
use crate::package_managers::UserSettings;
use crate::{Kind, Spec};

pub type Environment = BTreeMap<OsString, OsString>;

/// The content that commands see in a masked file. It is a comment in most formats that hold keys.
pub const MASK: &str = "# This file may hold secrets, so the jail of harness hides it.\n";
pub const PROTECTED_FILES: [&str; 2] = [harness_fs::PROJECT_FILE, harness_fs::LOCK_FILE];

/// Everything that one jail gives its commands. `confine` enforces it.
#[derive(Debug)]
pub struct Plan {
    pub kind: Kind,
    pub network: NetworkAccess,
    /// The working directory of every command, in a jail that has none of the granted folders.
    pub fixed_workdir: Option<PathBuf>,
    /// The canonical paths that stand in for the granted folders, if commands are limited to those.
    pub paths: Option<Vec<PathBuf>>,
    pub view: View,
    /// The mounts that the supervisor makes over the view, in order. See [`Plan::overlay`].
    pub inner_mounts: Vec<InnerMount>,
    pub env: Environment,
    pub folders: JailFolders,
    pub git_copies: GitCopies,
    pub home: HomeSetup,
    /// Keeps other jails from mounting the upper folders of this one's overlays.
    pub layers_lock: Option<std::fs::File>,
    /// The store that pnpm is told to use.
    pnpm_store: Option<PathBuf>,
    /// Says how to grant the credentials that were left out of the package managers' settings.
    pub withheld_credentials: Option<String>,
    pub leases: Vec<Lease>,
    /// The paths whose changes are reported to the user. They need not exist.
    pub watched: Vec<PathBuf>,
    pub hidden: HiddenFiles,
    /// Notices about this jail for the user.
    pub notices: Vec<String>,
}

/// The jail's own folders, as canonical paths.
#[derive(Debug, Clone)]
pub struct JailFolders {
    /// The project's folder that persists across sessions. Commands get only its subfolders.
    pub persistent: PathBuf,
    pub home: PathBuf,
    /// The temp folder, which the session's jails share.
    pub temp: PathBuf,
    /// The folder for files that the harness generates for this jail to read.
    pub generated: PathBuf,
}

impl Plan {
    /// `session` is a folder that is removed with the session.
    pub fn new(
        spec: &Spec,
        kind: Kind,
        network: NetworkAccess,
        session: &Path,
    ) -> io::Result<Self> {
        let host = Host::new(spec);
        let mut plan = Self {
            kind,
            network,
            fixed_workdir: None,
            paths: None,
            view: View::default(),
            inner_mounts: Vec::new(),
            env: Environment::new(),
            folders: JailFolders::make(spec, kind, session)?,
            git_copies: GitCopies::default(),
            home: HomeSetup::default(),
            layers_lock: None,
            pnpm_store: None,
            withheld_credentials: None,
            leases: Vec::new(),
            watched: Vec::new(),
            hidden: HiddenFiles::default(),
            notices: Vec::new(),
        };
        let settings = UserSettings::read(spec, &host);
        environment::set(&mut plan, spec, &host, &settings)?;
        if kind == Kind::Off || spec.container.attached.is_some() {
            return Ok(plan);
        }

        match &spec.paths {
            Some(paths) => paths::grant(&mut plan, spec, paths),
            None => spec.granted().for_each(|(folder, access)| plan.view.grant(folder, access)),
        }
        dotfiles::leave_out(&mut plan, spec)?;
        repository::grant_git_folder(&mut plan, spec);
        let mut found = scan::scan(spec);
        if plan.paths.is_some() {
            found.hidden.retain(|path| plan.view.permission(path) != Permission::None);
        }
        if kind != Kind::Container {
            toolchains::show(&mut plan.view, spec, &host, &settings);
            caches::share(&mut plan, spec, &host, &settings, &found)?;
            plan.view.grant(&plan.folders.home, Access::Write);
            plan.home.folder = Some(plan.folders.home.clone().into());
        }
        plan.view.grant(&plan.folders.generated, Access::Read);
        if kind.has_mounts() {
            let temp = Mount::Bind { source: plan.folders.temp.clone(), writable: true };
            plan.view.mount(Path::new("/tmp"), temp);
        } else {
            plan.view.grant(&plan.folders.temp, Access::Write);
        }
        plan.withhold_state(spec)?;

        for (folder, _) in spec.granted() {
            PROTECTED_FILES.iter().for_each(|name| plan.protect(&folder.join(name)));
        }
        repository::protect_pins(&mut plan, spec);
        let mut git_originals = git::guard(&mut plan, spec, &host, &found)?;
        let git_settings = git::Settings::read(&host, &spec.project);
        git_settings.protect(&mut plan, &mut git_originals);

        let mut repositories = found.repositories;
        let above = enclosing_repository(&spec.project).map(Path::to_owned);
        repositories.extend(
            above.filter(|root| plan.view.permission(&root.join(".git")) != Permission::None),
        );
        let masked = hidden::mask(&mut plan, spec, &host, &repositories, &found.hidden)?;
        git_originals.cover(&mut plan, spec, &host);
        git_settings.install(&mut plan, spec, &repositories, &masked)?;
        if kind != Kind::Container && network != NetworkAccess::Proxy {
            package_settings::give(&mut plan, spec, &settings);
        }
        limits::apply(&mut plan, spec)?;
        plan.notices.extend(found.warnings);
        plan.refuse_unsafe_overlays(&spec.private);
        paths::seal_project(&mut plan, spec)?;
        Ok(plan)
    }

    /// Returns the paths whose rules hold only as long as the same file is there.
    pub fn bound_paths(&self) -> impl Iterator<Item = &Path> {
        let guarded = self.view.guarded().filter(|_| self.kind.has_mounts());
        guarded.chain(self.paths.iter().flatten().map(PathBuf::as_path))
    }

    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.insert(name.into(), value.into());
    }

    /// Makes `path` read-only where the jail can, and has it watched.
    fn protect(&mut self, path: &Path) {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        for inside in self.paths.iter().flatten().filter(|it| it.starts_with(&real)) {
            self.view.limit(inside, Permission::Read);
        }
        if self.view.permission(&real) == Permission::Write {
            if self.kind.guards_files() && real.exists() {
                self.view.limit(&real, Permission::Read);
            }
            self.watched.push(real.clone());
        }
        // A symlink can be replaced even if its target is protected.
        if real != path && self.view.permission(path) == Permission::Write {
            self.watched.push(path.to_owned());
        }
    }

    /// Denies access to the harness's own state, and pins the folders above it and above each
    /// grant.
    fn withhold_state(&mut self, spec: &Spec) -> io::Result<()> {
        let mut private: Vec<_> = spec.private.iter().collect();
        private.sort();
        for path in private {
            if self.view.permission(path) == Permission::Write && !path.exists() {
                // Create it, or a command could create it with content of its choice.
                fs_err::create_dir_all(path)?;
            }
            if self.view.permission(path) != Permission::None && path.exists() {
                self.view.limit(path, Permission::None);
                self.view.pin_folders_above(path);
            }
        }
        for (folder, _) in spec.granted() {
            self.view.pin_folders_above(folder);
        }
        Ok(())
    }
}

impl JailFolders {
    fn make(spec: &Spec, kind: Kind, session: &Path) -> io::Result<Self> {
        let project = Digest::of(
            &[spec.project.as_os_str().as_bytes(), spec.caches.as_bytes()]
                .join(&b"\0"[..usize::from(!spec.caches.is_empty())]),
        )
        .to_string();
        // Other commands may leave any of the project's files in the temp folder.
        let own = spec.paths.as_ref().map(|_| make_folder(&session.join(&project[..16])));
        let own = own.transpose()?;
        let session = own.as_deref().unwrap_or(session);
        let persistent = make_folder(&if spec.throwaway {
            session.join("kept")
        } else {
            spec.storage.join("projects").join(&project[..16])
        })?;
        if spec.paths.is_some() {
            // The folder's name does not tell `harness gc` whose it is.
            fs_err::write(persistent.join("project"), spec.project.as_os_str().as_bytes())?;
        }
        let generated = tempfile::Builder::new().prefix("given-").tempdir_in(session)?.keep();
        let folders = Self {
            home: make_folder(&persistent.join(format!("home-{kind}")))?,
            temp: make_folder(&session.join("tmp"))?,
            persistent,
            generated,
        };
        fs_err::write(folders.mask(), MASK)?;
        Ok(folders)
    }

    /// Creates an empty folder on disk for this jail alone.
    pub fn new_empty(&self) -> io::Result<PathBuf> {
        Ok(tempfile::tempdir_in(&self.generated)?.keep())
    }

    /// Returns the path of the file that is mounted over each masked file.
    pub fn mask(&self) -> PathBuf {
        self.generated.join("mask")
    }
}

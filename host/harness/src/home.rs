//! Where the harness keeps the user's settings and its own state.

use std::path::{Path, PathBuf};

use harness_packaging::Inventory;

use crate::{Error, Result};

/// The harness's folders. None is made until something is written there.
#[derive(Debug, Clone)]
pub struct Home {
    config: PathBuf,
    data: PathBuf,
    cache: PathBuf,
}

impl Home {
    /// `HARNESS_HOME` if it is set, and else the platform's folders. Fails if there is neither.
    pub fn locate() -> Result<Self> {
        if let Some(root) = std::env::var_os("HARNESS_HOME").filter(|root| !root.is_empty()) {
            return Self::at(Path::new(&root));
        }
        let folders = directories::ProjectDirs::from("", "", "harness")
            .ok_or_else(|| Error::usage("this user has no home folder\nSet HARNESS_HOME to a folder for the harness's state."))?;
        Ok(Self {
            config: folders.config_dir().into(),
            data: folders.data_dir().into(),
            cache: folders.cache_dir().into(),
        })
    }

    /// Everything under one folder. Fails if that is relative and the current folder is gone.
    pub fn at(root: &Path) -> Result<Self> {
        let root = std::path::absolute(root)?;
        Ok(Self { config: root.clone(), cache: root.join("cache"), data: root })
    }

    /// The user's `config.toml`.
    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    /// Where the user's `AGENTS.md`, `skills` and `commands` are.
    pub(crate) fn config_folder(&self) -> &Path {
        &self.config
    }

    pub(crate) fn snapshots(&self) -> harness_snapshots::Store {
        harness_snapshots::Store::new(self.snapshots_folder())
    }

    pub(crate) fn keys_file(&self) -> PathBuf {
        self.data.join("keys.toml")
    }

    pub(crate) fn inventory(&self) -> Inventory {
        Inventory::new(self.packages())
    }

    pub(crate) fn sessions(&self) -> PathBuf {
        self.data.join("sessions")
    }

    /// Where the runs of `harness serve` are, unless the operator names another place.
    #[doc(hidden)]
    pub fn api_runs(&self) -> PathBuf {
        self.data.join("api-runs")
    }

    /// Where the runs of `harness bench` are, unless the user names another place.
    #[doc(hidden)]
    pub fn bench_runs(&self) -> PathBuf {
        self.data.join("bench-runs")
    }

    pub(crate) fn compiled(&self) -> PathBuf {
        self.cache.join("compiled")
    }

    pub(crate) fn indexes(&self) -> PathBuf {
        self.cache.join("indexes")
    }

    pub(crate) fn jails(&self) -> PathBuf {
        self.cache.join("jail")
    }

    /// What no tool may reach. The parts are named too, since any of them may be a link.
    pub(crate) fn private_paths(&self) -> Vec<PathBuf> {
        let roots = [&self.config, &self.data, &self.cache].map(PathBuf::clone);
        roots
            .into_iter()
            .chain([
                self.config_file(),
                self.keys_file(),
                self.packages(),
                self.sessions(),
                self.snapshots_folder(),
                self.tool_writes(),
                self.compiled(),
                self.indexes(),
                self.jails(),
            ])
            .collect()
    }

    fn snapshots_folder(&self) -> PathBuf {
        self.data.join("snapshots")
    }

    pub(crate) fn tool_writes(&self) -> PathBuf {
        self.data.join("tool-writes")
    }

    fn packages(&self) -> PathBuf {
        self.data.join("packages")
    }
}

//! Where the harness keeps the user's settings and its own state.

use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_packaging::{Inventory, Leases};

use crate::saved_grants::SavedGrants;

const CONFIG_FILE: &str = "config.toml";

/// The harness's folders. None is made until something is written there.
#[derive(Debug, Clone)]
pub struct Home {
    config: PathBuf,
    data: PathBuf,
    cache: PathBuf,
}

/// Where each kind of state is kept within a [`Home`]. Unlike that type, this is not public API.
#[derive(Debug, Clone)]
pub struct HomePaths {
    config: PathBuf,
    data: PathBuf,
    cache: PathBuf,
}

impl Home {
    /// Uses `HARNESS_HOME` if it is set, and otherwise the platform's standard folders. Fails if
    /// there is neither.
    pub fn locate() -> Result<Self> {
        if let Some(root) = std::env::var_os("HARNESS_HOME").filter(|root| !root.is_empty()) {
            return Self::at(Path::new(&root));
        }
        let folders = directories::ProjectDirs::from("", "", "harness").ok_or_else(|| {
            Error::usage("this user has no home folder")
                .with_hint("Set HARNESS_HOME to a folder for the harness's state.")
        })?;
        Ok(Self {
            config: folders.config_dir().into(),
            data: folders.data_dir().into(),
            cache: folders.cache_dir().into(),
        })
    }

    /// Keeps everything under `root`. Fails if that is relative and the current folder is gone.
    pub fn at(root: &Path) -> Result<Self> {
        let root = std::path::absolute(root)?;
        Ok(Self { config: root.clone(), cache: root.join("cache"), data: root })
    }

    /// The user's `config.toml`.
    pub fn config_file(&self) -> PathBuf {
        self.config.join(CONFIG_FILE)
    }
}

impl From<Home> for HomePaths {
    fn from(Home { config, data, cache }: Home) -> Self {
        Self { config, data, cache }
    }
}

impl HomePaths {
    pub fn config_file(&self) -> PathBuf {
        self.config.join(CONFIG_FILE)
    }

    /// Where the user's `AGENTS.md`, `skills` and `commands` are.
    pub fn config_folder(&self) -> &Path {
        &self.config
    }

    /// Where the user's own Python tools are.
    pub fn tools(&self) -> PathBuf {
        self.config.join("tools")
    }

    pub fn keys_file(&self) -> PathBuf {
        self.data.join("keys.toml")
    }

    /// Returns the stored keys, and no variable of a `.env`.
    pub fn stored_keys(&self) -> crate::Secrets {
        crate::Secrets::new(self.keys_file())
    }

    pub fn saved_grants(&self) -> SavedGrants {
        SavedGrants { path: self.data.join("permissions.toml") }
    }

    /// Records which servers of a `.mcp.json` the user has been asked about.
    pub fn import_answers(&self) -> PathBuf {
        self.data.join("mcp-imports")
    }

    pub fn inventory(&self) -> Inventory {
        Inventory::new(self.packages()).with_leases(self.leases())
    }

    pub fn leases(&self) -> Leases {
        Leases { folder: self.cache.join("leases") }
    }

    pub fn sessions(&self) -> PathBuf {
        self.data.join("sessions")
    }

    /// Where the terminal chat keeps what was typed and not sent.
    pub fn drafts(&self) -> PathBuf {
        self.data.join("drafts")
    }

    /// Where the runs of `harness serve` are, unless the operator names another place.
    pub fn api_runs(&self) -> PathBuf {
        self.data.join("api-runs")
    }

    /// Where the runs of `harness bench` are, unless the user names another place.
    pub fn bench_runs(&self) -> PathBuf {
        self.data.join("bench-runs")
    }

    pub fn compiled(&self) -> PathBuf {
        self.cache.join("compiled")
    }

    pub fn indexes(&self) -> PathBuf {
        self.cache.join("indexes")
    }

    /// Where skills that are made of symlinks are copied to, so that tools can read them.
    pub fn skill_copies(&self) -> PathBuf {
        self.cache.join("skills")
    }

    pub fn jails(&self) -> PathBuf {
        self.cache.join("jail")
    }

    /// Lists the paths that no tool may reach. Paths within the root folders are listed too, since
    /// any of them may be a symlink.
    pub fn private_paths(&self) -> Vec<PathBuf> {
        let roots = [&self.config, &self.data, &self.cache].map(PathBuf::clone);
        roots
            .into_iter()
            .chain([
                self.config_file(),
                self.keys_file(),
                self.saved_grants().path,
                self.packages(),
                self.sessions(),
                self.drafts(),
                self.snapshots(),
                self.tool_writes(),
                self.compiled(),
                self.indexes(),
                self.skill_copies(),
                self.jails(),
                self.leases().folder,
            ])
            .collect()
    }

    pub fn snapshots(&self) -> PathBuf {
        self.data.join("snapshots")
    }

    pub fn tool_writes(&self) -> PathBuf {
        self.data.join("tool-writes")
    }

    fn packages(&self) -> PathBuf {
        self.data.join("packages")
    }
}

//! Lists the caches that package managers keep, and how each can be shared with no overlay.

/// A cache that holds downloads and no credential.
#[derive(Clone, Copy)]
pub(super) struct Cache<'a> {
    /// Its usual path in a home folder, which is its path in the jail's home.
    pub(super) path: &'a str,
    pub(super) moved_by: Location,
    /// A project with one of these files uses the cache, so a large one is worth mirroring.
    pub(super) markers: &'static [&'static str],
    /// The folders in it to share when there is no overlay.
    pub(super) parts: &'static [&'static str],
    /// Whether its tool works offline when those are read-only.
    pub(super) works_read_only: bool,
    /// See [`Mirror::immutable`](crate::home::Mirror::immutable).
    pub(super) immutable: Option<(&'static str, usize)>,
}

/// How the user can move a cache.
#[derive(Clone, Copy)]
pub(super) enum Location {
    Fixed,
    Variable(&'static str),
    /// A package manager, its setting that names a folder, and the cache's path in that folder.
    Setting(&'static str, &'static str, &'static str),
}

pub(super) const PLAIN: Cache<'_> = Cache {
    path: "",
    moved_by: Location::Fixed,
    markers: &[],
    parts: &[""],
    works_read_only: false,
    immutable: None,
};
const READ_ONLY: Cache<'_> = Cache { works_read_only: true, ..PLAIN };
pub(super) const PYTHON: &[&str] = &["pyproject.toml", "requirements.txt", "setup.py", "uv.lock"];
const NODE: &[&str] = &["package.json"];

pub(super) const CACHES: [Cache<'_>; 14] = [
    Cache {
        path: ".cache/pip",
        moved_by: Location::Setting("pip", "cache-dir", ""),
        markers: PYTHON,
        ..READ_ONLY
    },
    Cache { path: UV, moved_by: Location::Setting("uv", "cache-dir", ""), ..PLAIN },
    Cache {
        path: ".cache/pre-commit",
        moved_by: Location::Variable("PRE_COMMIT_HOME"),
        markers: &[".pre-commit-config.yaml"],
        immutable: Some(("repo", 1)),
        ..PLAIN
    },
    Cache {
        path: ".npm/_cacache",
        moved_by: Location::Setting("npm", "cache", "_cacache"),
        markers: NODE,
        parts: &["content-v2", "index-v5"],
        ..READ_ONLY
    },
    Cache { path: ".cache/pnpm", markers: &["pnpm-lock.yaml"], ..PLAIN },
    // The versions of pnpm that projects pin.
    Cache { path: ".local/share/pnpm/.tools", immutable: Some(("", 2)), ..READ_ONLY },
    Cache {
        path: ".cache/yarn",
        moved_by: Location::Setting("yarn", "cache-folder", ""),
        markers: &["yarn.lock"],
        immutable: Some(("v6/npm-", 2)),
        ..PLAIN
    },
    Cache {
        path: ".cache/node/corepack",
        moved_by: Location::Variable("COREPACK_HOME"),
        immutable: Some(("v1", 3)),
        ..READ_ONLY
    },
    Cache {
        path: ".cache/ms-playwright",
        moved_by: Location::Variable("PLAYWRIGHT_BROWSERS_PATH"),
        immutable: Some(("", 2)),
        ..READ_ONLY
    },
    Cache {
        path: GO_MODULES,
        moved_by: Location::Setting("go", "modcache", ""),
        markers: &["go.mod", "go.work"],
        parts: &["cache/download"],
        ..PLAIN
    },
    Cache {
        path: ".cache/go-build",
        moved_by: Location::Setting("go", "cache", ""),
        parts: &[],
        ..PLAIN
    },
    Cache {
        path: ".m2/repository",
        moved_by: Location::Setting("maven", "localRepository", ""),
        markers: &["pom.xml"],
        ..READ_ONLY
    },
    // The folder above these holds a token.
    Cache { path: ".cache/huggingface/hub", moved_by: Location::Variable("HF_HUB_CACHE"), ..PLAIN },
    Cache { path: ".cache/huggingface/datasets", ..PLAIN },
];
pub(super) const UV: &str = ".cache/uv";
pub(super) const GO_MODULES: &str = "go/pkg/mod";

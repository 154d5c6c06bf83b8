//! What a collection freed, or would free.

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Versions,
    CompiledCode,
    JailHomes,
    ApiRuns,
    GitRegistries,
    Leftovers,
}

#[derive(Debug, Default, Serialize)]
pub struct Freed {
    pub dry_run: bool,
    pub bytes: u64,
    /// One total for each kind, even if it is zero.
    pub kinds: Vec<Total>,
    pub items: Vec<Item>,
    /// Why something was kept that the user may have expected to go.
    pub notes: Vec<String>,
    /// What could not be removed, each with its cause.
    pub failures: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Total {
    pub kind: Kind,
    pub count: usize,
    pub bytes: u64,
}

/// One thing that was removed.
#[derive(Debug, Serialize)]
pub struct Item {
    pub kind: Kind,
    pub path: String,
    /// The package and its version, or the project, if that is known.
    pub name: Option<String>,
    pub bytes: u64,
}

impl Kind {
    const ALL: [Self; 6] = [
        Self::Versions,
        Self::CompiledCode,
        Self::JailHomes,
        Self::ApiRuns,
        Self::GitRegistries,
        Self::Leftovers,
    ];

    pub fn label(self) -> &'static str {
        match self {
            Self::Versions => "package versions",
            Self::CompiledCode => "compiled code",
            Self::JailHomes => "jail homes and caches",
            Self::ApiRuns => "API runs",
            Self::GitRegistries => "copies of git registries",
            Self::Leftovers => "leftovers",
        }
    }
}

impl Freed {
    pub(crate) fn add_up(&mut self) {
        let total = |kind| {
            let items = self.items.iter().filter(|item| item.kind == kind);
            Total { kind, count: items.clone().count(), bytes: items.map(|it| it.bytes).sum() }
        };
        self.kinds = Kind::ALL.map(total).into();
        self.bytes = self.kinds.iter().map(|total| total.bytes).sum();
    }
}

//! Packages at rest: manifests, archives, registries, pins and their resolution, the store, and what
//! the user granted and trusted.
//!
//! Nothing here runs a component or opens a connection. Internal to `harness`: this API may change in
//! any release.

mod archive;
mod capabilities;
mod digest;
pub mod document;
mod error;
mod grants;
mod host;
mod index;
mod inventory;
mod lock;
mod manifest;
mod name;
mod package;
mod pins;
mod range;
pub mod registry;
mod resolve;
mod rights;
mod skill;
mod snapshot;
mod source;
mod store;
mod trust;

pub use archive::{Archive, EXTRAS, MAX_ARCHIVE_MIB, path_in_registry, read_bytes};
pub use capabilities::{Access, Capabilities, Secret};
pub use digest::{Digest, Hasher};
pub use error::Error;
pub use host::Host;
pub use index::{INDEX_FILE, Index, Release};
pub use inventory::{Addition, Entry, Installed, Inventory, State};
pub use lock::{Exact, LOCK_FILE, Lock};
pub use manifest::{Limits, MANIFEST_FILE, Manifest, Setting, SettingType, is_component_file};
pub use name::PackageName;
pub use package::{Contents, Package, ToolInfo};
pub use pins::{PROJECT_FILE, Pin, Pins, write_pins};
pub use range::{Range, Request};
pub use resolve::{Candidate, Candidates, Need, Standing, resolve};
pub use rights::{Narrowing, Right};
pub use skill::{Markdown, SKILL_FILE, Skill};
pub use source::{Location, Source};
pub use store::Store;
pub use trust::Trusted;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

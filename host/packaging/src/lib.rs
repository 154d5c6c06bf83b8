//! Packages at rest: manifests, archives, registries, the store and the user's grants.
//!
//! Nothing here runs a component. Internal to `harness`: this API may change in any release.

mod archive;
mod capabilities;
mod digest;
pub mod document;
mod error;
mod grants;
mod index;
mod inventory;
mod manifest;
mod name;
mod package;
mod range;
mod registry;
mod resolve;
mod store;

pub use archive::Archive;
pub use capabilities::{Access, Capabilities, Secret};
pub use digest::{Digest, Hasher};
pub use error::Error;
pub use index::{Index, Release};
pub use inventory::{Installed, Inventory, Source};
pub use manifest::{Limits, MANIFEST_FILE, Manifest, Setting, SettingType};
pub use name::PackageName;
pub use package::{Contents, Package, ToolInfo};
pub use range::{Range, Request};
pub use registry::{EmbeddedFiles, Publication, Registry};
pub use resolve::Host;
pub use store::Store;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

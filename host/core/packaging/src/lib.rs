//! Handles packages as data: manifests, archives, indexes, pins and their resolution, the store,
//! and what the user granted and trusted.
//!
//! Nothing here runs a component or opens a connection. Internal to `harness`: this API may change
//! in any release.

mod archive;
mod cache_file;
mod capabilities;
mod code;
pub mod comments;
pub mod document;
mod drop_ins;
mod error;
mod grants;
mod host;
mod index;
mod inventory;
mod leases;
mod location;
mod lock;
mod manifest;
mod name;
mod package;
mod pin_limits;
mod pins;
pub mod python;
mod python_keys;
mod range;
mod resolve;
mod rights;
mod runtime;
mod signers;
mod skill;
mod source;
mod store;
mod trust;

pub use archive::{Archive, EXTRAS, MAX_ARCHIVE_MIB, path_in_registry, read_bytes};
pub use capabilities::{Capabilities, Secret};
pub use code::{Code, SourceTree};
pub use drop_ins::{DropIn, DropIns};
pub use error::{invalid_file, not_installed};
pub use host::Host;
pub use index::{INDEX_FILE, Index, Release};
pub use inventory::{Addition, Entry, Installed, Inventory, State};
pub use leases::Leases;
pub use location::{GitRemote, Location, OciNamespace};
pub use lock::{Lock, LockedPackage};
pub use manifest::{
    Check, Limits, MANIFEST_FILE, Manifest, Setting, SettingType, ToolRules, is_component_file,
    takes_grant,
};
pub use name::PackageName;
pub use package::{Contents, Package, ToolInfo};
pub use pin_limits::PinLimits;
pub use pins::{Pin, PinTable, Pins, write_pins};
pub use range::{Range, Request};
pub use resolve::{Candidate, Candidates, Need, Preference, resolve};
pub use rights::{Narrowing, Right};
pub use runtime::Runtime;
pub use signers::{Signer, SignerRule, SignersTable, signed_by};
pub use skill::{Markdown, SKILL_FILE, Skill};
pub use source::Source;
pub use store::Store;
pub use trust::Trusted;

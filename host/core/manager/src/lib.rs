//! Installing, pinning, building and publishing packages.
//!
//! [`Packages`] changes what is in use, [`Author`] makes packages, and [`ProgramLoader`] compiles them.
//! Internal to `harness`: this API may change in any release.

mod author;
mod host;
mod input;
mod packages;
mod programs;
mod stamp;

pub use author::{Author, Built};
pub use harness_registries::{PublishOptions, Report};
pub use host::this_host;
pub use packages::{
    Available, Details, Found, Grant, InUse, Info, InstallOptions, Installation, News, Outdated,
    PackageChange, Packages, PlannedChange, StoredPackage, Summary, Verdict, is_install_notice,
    release_of, settings_of, skills_of, tool_clash,
};
pub use programs::{ProgramLoader, Stored, is_compile_notice};

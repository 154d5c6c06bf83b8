//! Installing, pinning, building and publishing packages.
//!
//! [`Packages`] changes what is in use, and [`Author`] makes packages. Internal to `harness`: this API
//! may change in any release.

mod author;
mod input;
mod packages;

pub use author::{Author, Built};
pub use packages::{
    Available, Details, Found, Grant, InUse, Info, InstallOptions, Installation, PackageChange,
    Packages, Report, StoredPackage, Summary, Verdict, is_install_notice, release_of, settings_of,
    skills_of, this_host, tool_clash,
};

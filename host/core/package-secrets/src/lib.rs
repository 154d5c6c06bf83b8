//! The secrets that packages declare: where their values are, and which hosts get them.
//!
//! [`PackageSecrets`] finds the values for one package, and a [`SecretWatch`] explains the requests of
//! one call that lacked one. [`SecretStore`] does the work of `harness secret`. Internal to `harness`:
//! this API may change in any release.

mod names;
mod package;
mod store;
mod watch;

pub use package::PackageSecrets;
pub use store::{ListedSecret, SecretStore, Target, misspelt_bindings};
pub use watch::SecretWatch;

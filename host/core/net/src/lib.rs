//! HTTP access for packages. A session has one [`Network`], and each package has a [`Permit`] on
//! it, through which it sends requests or serves a filtering proxy.
//!
//! Redirects are not followed here, so each hop is a separate request that is checked again.
//! Nothing here knows of WebAssembly or of any one tool. Internal to `harness`: this API may change
//! in any release.

mod address;
pub mod client;
mod decode;
mod error;
mod host_port;
mod key;
mod network;
mod permit;
mod proxy;

pub use error::Error;
pub use host_port::HostPort;
pub use key::Key;
pub use network::{Limits, Network};
pub use permit::Permit;

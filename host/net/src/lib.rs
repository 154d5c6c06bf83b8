//! Packages' way to the web. A session has one [`Network`], and each package a [`Permit`] on it, by
//! which it sends a request or serves a filtering proxy.
//!
//! No redirect is followed here, so each hop is a request of its own, and meets the guard anew.
//! Nothing here knows of WebAssembly or of any one tool. Internal to `harness`: this API may change
//! in any release.

mod address;
mod decode;
mod error;
mod key;
mod network;
mod permit;
mod place;
mod proxy;

pub use error::Error;
pub use key::Key;
pub use network::{Limits, Network};
pub use permit::Permit;
pub use place::Place;

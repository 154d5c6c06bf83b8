//! HTTP access for packages. A session has one [`Network`], and each package has a [`Permit`] on
//! it, through which it sends requests or serves a filtering proxy. The proxy of ordinary commands
//! is built from [`ProxyRequest`] and [`Relay`].
//!
//! Redirects are not followed here, so each hop is a separate request that is checked again.
//! Nothing here knows of WebAssembly or of any one tool. Internal to `harness`: this API may change
//! in any release.

mod address;
pub mod client;
mod command_proxy;
mod decode;
mod error;
mod gate;
mod host_pattern;
mod host_port;
mod key;
mod network;
mod own_servers;
mod permit;
mod platform;
mod proxy;
mod relay;
mod upstream;

pub use address::Zone;
pub use command_proxy::{Destination, ProxyRequest, connect_to_any};
pub use error::Error;
pub use gate::{Gate, Outgoing, ProxyGate};
pub use host_pattern::{HostPattern, Match};
pub use host_port::HostPort;
pub use key::{Key, key_host};
pub use network::{Limits, Network, Stub};
pub use own_servers::OwnServers;
pub use permit::Permit;
pub use relay::Relay;

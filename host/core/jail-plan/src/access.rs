//! The levels of access that a jail gives to files and to the network.

use serde::{Deserialize, Serialize};

/// What commands may do with a path, ordered from the least access to the most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Permission {
    None,
    Read,
    Write,
}

/// The network that a jail's commands can use.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum NetworkAccess {
    /// Commands reach only loopback, where the harness may serve a proxy for each.
    None,
    Host,
    /// Commands can reach only a proxy that the harness serves on the jail's loopback interface.
    Proxy,
}

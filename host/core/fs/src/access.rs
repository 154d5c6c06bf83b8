//! Whether something may only be read, or also written.

use serde::{Deserialize, Serialize};

/// A level of access. `Write` includes `Read`, and compares as greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Read,
    Write,
}

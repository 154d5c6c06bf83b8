//! The modes of the egress guard.

use serde::{Deserialize, Serialize};

/// What happens when text that the model wrote is about to go to a host that the user has not
/// allowed, after the conversation has seen private data. The modes are in order of strictness.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Egress {
    /// It is sent.
    Open,
    /// The user is asked. With nobody to ask, it is sent and reported.
    Ask,
    /// It is refused.
    Strict,
}

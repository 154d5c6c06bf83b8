//! The call's surroundings: settings, state, artifacts and progress. Needs no capability.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::bindings::harness::tools::context as host;
pub use crate::bindings::harness::tools::context::{granted, report_progress, state_keys};

/// The settings that the user gave this package. Fails if they do not fit `T`.
pub fn settings<T: DeserializeOwned>() -> Result<T> {
    serde_json::from_str(&host::settings())
        .map_err(|error| format!("The package's settings are invalid: {error}").into())
}

/// What an earlier call of this package stored under `key` in this session. Fails if it does not
/// fit `T`.
pub fn state<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
    Ok(host::get_state(key).map(|json| serde_json::from_str(&json)).transpose()?)
}

/// Stores a value for later calls. Fails when the package's state is full.
pub fn set_state<T: Serialize>(key: &str, value: &T) -> Result<()> {
    Ok(host::set_state(key, Some(&serde_json::to_string(value)?))?)
}

/// Forgets the value under `key`, if there is one.
pub fn remove_state(key: &str) -> Result<()> {
    Ok(host::set_state(key, None)?)
}

/// Saves bytes with the session and returns a path that tools can read. Fails when the call has
/// saved too much, or the disk is full.
pub fn save_artifact(name: &str, data: &[u8]) -> Result<String> {
    Ok(host::save_artifact(name, data)?)
}

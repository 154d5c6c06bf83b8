//! What differs between operating systems.

/// The system's name, as the model is told it.
pub(crate) const NAME: &str = if cfg!(target_os = "macos") { "macOS" } else { "Linux" };

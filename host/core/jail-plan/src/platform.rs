//! What differs between operating systems.

/// Whether the system has Seatbelt, which is then the default jail.
pub(crate) const HAS_SEATBELT: bool = cfg!(target_os = "macos");

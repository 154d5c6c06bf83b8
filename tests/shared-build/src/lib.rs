//! This crate has no code, and nothing depends on it.
//!
//! The host's optional dependencies turn on features of low-level crates, such as `serde` and
//! `tokio`. Without those features, Cargo compiles nearly every crate again for the minimal host.
//! Building this crate beside it keeps them on, while the host's own features stay off.

//! The facts by which the egress guard judges a request: whether a conversation has seen private
//! data, and which URLs came from the user or the web, and so hold no text of the model's.
//!
//! A URL is never judged by how it looks, since a secret can be encoded in any way. Nothing here
//! refuses or asks: `harness-runtime` does. Internal to `harness`: this API may change in any release.

mod known_urls;
pub mod links;
mod model_text;
mod provenance;

pub use model_text::{ModelText, percent_decoded, strings_in};
pub use provenance::Provenance;

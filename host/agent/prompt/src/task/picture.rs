//! Validates the user's images, and has them scaled to the limits in the settings.

use std::path::Path;

use harness_base::{Error, Result};
use harness_config::{KEYS, Settings};
use harness_models::{ImageLimits, fit_image, is_image};
use harness_tool::Content;

use crate::instruction_source;

pub(super) const MAX_FILE_BYTES: u64 = 25 << 20;
const DEFAULT_EDGE: u32 = 1568;
const DEFAULT_BYTES: u32 = 512 << 10;

pub(super) fn limits(settings: &Settings) -> Result<ImageLimits> {
    let edge = settings.layers.get(&KEYS.image_max_edge)?;
    let bytes = settings.layers.get(&KEYS.image_max_bytes)?;
    Ok(ImageLimits {
        edge: edge.map_or(DEFAULT_EDGE, |it| it.value),
        bytes: bytes.map_or(DEFAULT_BYTES, |it| it.value) as usize,
    })
}

/// Reads a file that the user named. Of one that is too large, it reads just enough to tell.
pub(super) fn read(path: &Path) -> Result<Vec<u8>> {
    instruction_source::read_start(path, MAX_FILE_BYTES + 1).map_err(|error| {
        Error::usage(format_args!("the picture {} cannot be read: {error}", path.display()))
            .with_hint("Check its path.")
            .with_source(error)
    })
}

/// Converts an image to content for a model. The error is a phrase that follows the file's name,
/// such as "cannot be decoded".
pub(super) fn for_model(bytes: &[u8], limits: ImageLimits) -> Result<Content, String> {
    if !is_image(bytes) {
        return Err("is not a picture of a known kind".to_owned());
    } else if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(format!(
            "is larger than the {} MiB that a picture may be",
            MAX_FILE_BYTES >> 20
        ));
    }
    fit_image(bytes, limits)
}

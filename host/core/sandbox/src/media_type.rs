//! Names the type of bytes that come with none.

/// Returns the media type of a picture, or else that of arbitrary bytes.
pub(crate) fn of_binary(bytes: &[u8]) -> &'static str {
    harness_tool::image_type(bytes).unwrap_or("application/octet-stream")
}

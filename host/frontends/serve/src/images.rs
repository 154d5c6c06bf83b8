//! Decodes a request's images from data URLs, and saves them in the workspace.

use std::io;
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_prompt::save_input_image;

const MAX_MIB: usize = 25;
const KINDS: [(&str, &str); 5] =
    [("png", "png"), ("jpeg", "jpg"), ("jpg", "jpg"), ("webp", "webp"), ("gif", "gif")];

pub(crate) struct Image {
    pub(crate) bytes: Vec<u8>,
    extension: &'static str,
}

impl Image {
    /// Decodes a data URL. Other URLs are never fetched, because a client could use that to reach
    /// hosts that only the server can (SSRF).
    pub(crate) fn of(url: &str) -> Result<Self, String> {
        let (kind, data) = url
            .trim()
            .strip_prefix("data:image/")
            .and_then(|rest| rest.split_once(";base64,"))
            .ok_or("an image's url must be a data URL, which starts like data:image/png;base64,")?;
        let known = KINDS.iter().find(|(name, _)| name.eq_ignore_ascii_case(kind));
        let (_, extension) = known.ok_or("an image must be PNG, JPEG, WebP or GIF")?;
        let data = data.replace(['\n', '\r'], "");
        let bytes = STANDARD
            .decode(data)
            .map_err(|error| format!("an image's data is not base64: {error}"))?;
        if bytes.len() > MAX_MIB << 20 {
            return Err(format!("an image has at most {MAX_MIB} MiB"));
        }
        Ok(Self { bytes, extension })
    }

    /// Saves the image, and returns its path relative to the workspace.
    pub(crate) fn save(&self, workspace: &Path) -> io::Result<String> {
        let names = (0..).map(|number: u64| format!("image_{number:03}.{}", self.extension));
        save_input_image(workspace, names, &self.bytes)
    }
}

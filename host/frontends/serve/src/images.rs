//! Decodes a request's images from data URLs, and saves them in the workspace.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustix::fs::{Mode, OFlags, mkdirat, open, openat};
use rustix::io::Errno;

const MAX_MIB: usize = 25;
const FOLDERS: [&str; 2] = ["inputs", "images"];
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

    /// Saves the image, and returns its path relative to the workspace. An earlier run may have
    /// left files or symlinks there, so this never overwrites a file or follows a symlink.
    pub(crate) fn save(&self, workspace: &Path) -> io::Result<String> {
        let as_folder = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let mut folder = open(workspace, as_folder, Mode::empty())?;
        for name in FOLDERS {
            // Ignore the error: if the name exists, `openat` checks that it is a real folder.
            let _ = mkdirat(&folder, name, Mode::from(0o777));
            folder = openat(&folder, name, as_folder, Mode::empty())?;
        }
        let as_new = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        let mut names = (0..).map(|number: u64| format!("image_{number:03}.{}", self.extension));
        let create = |name: String| match openat(&folder, &name, as_new, Mode::from(0o666)) {
            Err(Errno::EXIST) => None,
            file => Some((name, file)),
        };
        let (name, file) = names.find_map(create).ok_or(Errno::EXIST)?;
        File::from(file?).write_all(&self.bytes)?;
        Ok(format!("{}/{name}", FOLDERS.join("/")))
    }
}

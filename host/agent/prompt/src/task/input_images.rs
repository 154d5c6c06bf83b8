//! Copies attached images to `inputs/images` in the project, where ResearchHarness puts them.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_config::Settings;
use harness_tool::{Content, image_type};
use rustix::fs::{Mode, OFlags, mkdirat, open, openat};
use rustix::io::Errno;

use super::{Task, picture};

const FOLDERS: [&str; 2] = ["inputs", "images"];
/// Leaves room for the numbers and the extension in a file name of 255 bytes.
const MAX_STEM_BYTES: usize = 200;

impl Task {
    /// Attaches pictures, copies each into the project, and tells the model where the copies are.
    /// Nothing is copied unless all of them are pictures.
    pub fn with_copied_pictures(mut self, settings: &Settings, paths: &[PathBuf]) -> Result<Self> {
        let mut files = Vec::new();
        for path in paths {
            let bytes = picture::read(path)?;
            self = self.with_picture(settings, &path.display().to_string(), &bytes)?;
            files.push((path, bytes));
        }
        if settings.read_only && !files.is_empty() {
            self.notices.push("The pictures are not copied, as the project is read-only.".into());
            return Ok(self);
        }
        for (index, (path, bytes)) in files.iter().enumerate() {
            let project = settings.folder().canonicalize()?;
            let saved = save_input_image(&project, names_for(index, path, bytes), bytes);
            let saved = saved.map_err(|error| {
                Error::failed(format_args!("{} cannot be copied: {error}", path.display()))
                    .with_hint(
                        "inputs/images in the project must be a writable folder, and no link.",
                    )
                    .with_source(error)
            })?;
            if let Some(Content::Text { text }) = self.content.first_mut() {
                text.push_str(&saved_image_note(&saved));
            }
        }
        Ok(self)
    }
}

/// Saves an image under the first of `names` that is free, and returns its path relative to the
/// project. A tool may have left files or symlinks there, so this never overwrites a file or follows a
/// symlink.
pub fn save_input_image(
    project: &Path,
    mut names: impl Iterator<Item = String>,
    bytes: &[u8],
) -> io::Result<String> {
    let as_folder = OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut folder = open(project, as_folder, Mode::empty())?;
    for name in FOLDERS {
        // Ignore the error: if the name exists, `openat` checks that it is a real folder.
        let _ = mkdirat(&folder, name, Mode::from(0o777));
        folder = openat(&folder, name, as_folder, Mode::empty())?;
    }
    let as_new = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let create = |name: String| match openat(&folder, &name, as_new, Mode::from(0o666)) {
        Err(Errno::EXIST) => None,
        file => Some((name, file)),
    };
    let (name, file) = names.find_map(create).ok_or(Errno::EXIST)?;
    File::from(file?).write_all(bytes)?;
    Ok(format!("{}/{name}", FOLDERS.join("/")))
}

/// Returns the line that is added to a message for each of its saved images.
pub fn saved_image_note(path: &str) -> String {
    format!("\n[An image is saved at {path}]")
}

/// Returns the names to try for a message's image, such as `image_000_cat.png` and then
/// `image_000_cat_1.png`.
fn names_for(index: usize, path: &Path, bytes: &[u8]) -> impl Iterator<Item = String> + use<> {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let is_unsafe = |it: char| !it.is_ascii_alphanumeric() && !"_.-".contains(it);
    let words: Vec<_> = stem.split(is_unsafe).filter(|word| !word.is_empty()).collect();
    let numbered = format!("image_{index:03}");
    let start = match words.join("_").trim_matches(['.', '_']) {
        "" => format!("{numbered}_{numbered}"),
        stem => format!("{numbered}_{stem:.MAX_STEM_BYTES$}"),
    };
    let extension = match image_type(bytes).unwrap_or_default().trim_start_matches("image/") {
        "jpeg" if path.extension().is_none_or(|it| !it.eq_ignore_ascii_case("jpeg")) => "jpg",
        kind => kind,
    };
    (0_u64..).map(move |attempt| match attempt {
        0 => format!("{start}.{extension}"),
        _ => format!("{start}_{attempt}.{extension}"),
    })
}

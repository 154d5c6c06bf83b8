//! Reads the pictures that the user attaches by their path.

use std::path::{Path, PathBuf};

use harness_base::{Error, Result};
use harness_prompt::Task;

use crate::{Chat, Image};

const EXTENSIONS: [&str; 5] = ["gif", "jpeg", "jpg", "png", "webp"];

impl Chat {
    /// Converts an image file to the form that the model receives. Fails if it is not an image.
    pub fn picture(&self, name: &str, bytes: &[u8]) -> Result<Image> {
        let name = harness_display::excerpt(name, 100);
        only_picture(&Task::from("").with_picture(&self.settings(), &name, bytes)?)
    }

    /// Reads the pictures that `pasted` names, if it is what a terminal pastes for dropped files: the
    /// absolute paths of pictures, and nothing else.
    pub fn dropped_pictures(&self, pasted: &str) -> Result<Vec<Image>> {
        let is_picture = |path: &PathBuf| {
            let extension = path.extension().unwrap_or_default();
            EXTENSIONS.iter().any(|it| extension.eq_ignore_ascii_case(it))
                && path.is_absolute()
                && path.is_file()
        };
        let paths = readings_of(pasted).find(|paths| paths.iter().all(is_picture));
        paths.iter().flatten().map(|path| self.picture_at(path)).collect()
    }

    /// Reads the picture of `/image PATH`.
    pub(crate) fn typed_picture(&self, typed: &str) -> Result<Image> {
        let folder = self.settings().project.folder.clone();
        let mut paths = readings_of(typed).filter(|paths| paths.len() == 1).flatten();
        let found = paths.find(|path| folder.join(path).exists());
        self.picture_at(&folder.join(found.unwrap_or_else(|| typed.into())))
    }

    fn picture_at(&self, path: &Path) -> Result<Image> {
        only_picture(&Task::from("").with_picture_file(&self.settings(), path)?)
    }
}

fn only_picture(task: &Task) -> Result<Image> {
    Image::all_in(task.content()).pop().ok_or_else(|| Error::failed("the picture was lost"))
}

/// Reads `text` as one path, and then as a shell's words, since terminals differ in how they quote.
fn readings_of(text: &str) -> impl Iterator<Item = Vec<PathBuf>> {
    let path = |word: String| {
        let in_home = || Some(std::env::home_dir()?.join(word.strip_prefix("~/")?));
        let of_url = url::Url::parse(&word).ok().and_then(|url| url.to_file_path().ok());
        of_url.or_else(in_home).unwrap_or_else(|| word.as_str().into())
    };
    let readings = [Some(vec![text.trim().to_owned()]), shlex::split(text)];
    readings.into_iter().flatten().map(move |words| words.into_iter().map(path).collect())
}

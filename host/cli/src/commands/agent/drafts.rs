//! Keeps what was typed in the terminal and not sent, for the next chat in the same folder. It is also
//! printed, but a terminal that was closed shows nothing.

use std::path::PathBuf;

use harness_chat::Chat;
use harness_config::Settings;
use harness_fs::{AtomicFile, Digest};

use crate::terminal;

/// Saves the chat's unsent messages, after any that another chat has left.
pub fn keep(chat: &Chat) {
    let unsent: Vec<_> = chat.view(|view| view.unsent.iter().map(|it| it.text.clone()).collect());
    let settings = chat.settings();
    if unsent.is_empty() || settings.scratch.is_some() {
        return;
    }
    let path = path_for(&settings);
    let texts: Vec<_> = std::fs::read_to_string(&path).into_iter().chain(unsent).collect();
    if let Err(error) = AtomicFile::new(&path).private().write(texts.join("\n").as_bytes()) {
        terminal::warning(&format!("what you had typed cannot be kept: {error}"));
    }
}

/// Removes and returns the folder's draft, which is empty if there is none.
pub fn take(settings: &Settings) -> String {
    let path = path_for(settings);
    let draft = std::fs::read_to_string(&path).unwrap_or_default();
    let _ = std::fs::remove_file(path);
    draft
}

fn path_for(settings: &Settings) -> PathBuf {
    let folder = Digest::of_path(&settings.project.folder);
    settings.home.drafts().join(format!("{folder:.16}"))
}

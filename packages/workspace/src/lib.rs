//! The `workspace` package: read, search and edit the project's files.

mod brief;
mod edit;
mod edit_notebook;
mod editor;
mod file;
mod file_encoding;
mod format;
mod glob;
mod grep;
mod notebook;
mod patch;
mod picture;
mod read;
mod skipped;
mod text;
mod write;

harness_sdk::package!(
    read::read_file,
    write::write_file,
    edit::edit_file,
    patch::apply_patch,
    glob::glob,
    grep::grep,
    picture::read_image,
    edit_notebook::edit_notebook,
    editor::str_replace_editor,
);

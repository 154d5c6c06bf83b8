//! The `workspace` package: read, search and edit the project's files.

mod brief;
mod edit;
mod editor;
mod file;
mod glob;
mod grep;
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
    editor::str_replace_editor,
);

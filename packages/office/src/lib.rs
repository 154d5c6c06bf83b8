//! The `office` package: read Word, Excel and PowerPoint files as Markdown.
//!
//! Such a file is a ZIP archive of XML parts, which `container` opens. `word`, `excel` and
//! `powerpoint` each convert one kind, and share `drawing` for shapes, charts and images.

mod container;
mod drawing;
mod excel;
mod inline;
mod kind;
mod markdown;
mod math;
mod number_format;
mod numerals;
mod powerpoint;
mod read;
mod symbols;
mod word;
mod xml;

harness_sdk::package!(read::read_office);

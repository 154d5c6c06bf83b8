//! The `researchharness` package: ResearchHarness's tools, as wrappers of the default packages' tools.
//!
//! Each one translates its arguments, calls our tool, and lays out the result in the fields that
//! ResearchHarness's prompts and trace readers expect. It has no rights of its own.

#![expect(non_snake_case, reason = "a tool is named after its function")]

mod ask;
mod bash;
mod call;
mod edit;
mod glob;
mod grep;
mod image;
mod pattern;
mod pdf;
mod process;
mod read;
mod report;
mod terminal;
mod text;
mod web;
mod write;

harness_sdk::package!(
    read::Read,
    pdf::ReadPDF,
    image::ReadImage,
    write::Write,
    edit::Edit,
    glob::Glob,
    grep::Grep,
    bash::Bash,
    terminal::TerminalStart,
    terminal::TerminalWrite,
    terminal::TerminalRead,
    terminal::TerminalInterrupt,
    terminal::TerminalKill,
    web::WebSearch,
    web::ScholarSearch,
    web::WebFetch,
    ask::AskUser,
);

/// The default of every `max_chars` and `max_output_chars`.
const DEFAULT_MAX_CHARS: usize = 16_384;

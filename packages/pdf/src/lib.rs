//! The `pdf` package: read PDFs and look at their pages.

mod document;
mod figures;
mod file;
mod guard;
mod inflate;
mod kind;
mod outline;
mod pages;
mod picture;
mod read;
mod render;
mod report;
mod salvage;
mod strings;
mod text;

harness_sdk::package!(read::read_pdf, render::render_pdf_page);

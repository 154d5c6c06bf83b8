//! The `pdf` package: read PDFs and look at their pages.

mod annotations;
mod compare;
mod destinations;
mod document;
mod drawing;
mod figures;
mod file;
mod guard;
mod inflate;
mod kind;
mod markdown;
mod outline;
mod page;
mod picture;
mod read;
mod render;
mod report;
mod salvage;
mod search;
mod strings;
mod tables;
mod tags;
mod text;

harness_sdk::package!(read::read_pdf, render::render_pdf_page);

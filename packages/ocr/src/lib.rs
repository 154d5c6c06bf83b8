//! The `ocr` package: recognise the text of scans and images, by the system's Tesseract.
//!
//! It decodes nothing itself. Images go to Tesseract as they are, and the `pdf` package draws the
//! pages of a PDF.

mod image;
mod layout;
mod merge;
mod orientation;
mod recognise;
mod source;
mod tesseract;
mod words;

harness_sdk::package!(recognise::ocr);

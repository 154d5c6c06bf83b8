//! Calls one of our tools, and words its advice in ResearchHarness's names.

use harness_sdk::tools::{self, Part};
use harness_sdk::{Result, context};
use serde_json::Value;

/// One of our tools, and the package that has it.
#[derive(Clone, Copy)]
pub struct Target {
    tool: &'static str,
    package: &'static str,
}

pub const fn target(package: &'static str, tool: &'static str) -> Target {
    Target { tool, package }
}

/// Advice of our tools that names a tool or a parameter which the model does not have.
const ADVICE: [(&str, &str); 24] = [
    ("; see full_page", " as not the main content"),
    ("this is from full_page", "this is from the whole page"),
    ("use read_file", "use Read"),
    ("use read_image", "use ReadImage"),
    ("use read_pdf", "use ReadPDF"),
    (" To convert the file, use write_file with encoding \"UTF-8\".", ""),
    (" If the text looks wrong, pass encoding.", ""),
    ("with edit_file, and whole cells with edit_notebook", "with Edit"),
    ("as read_file shows it, or use edit_notebook", "as Read shows it"),
    (" To add, replace or delete a cell, use edit_notebook.", ""),
    (" For the JSON, pass raw: true.", ""),
    (" For these lines, pass raw: true to read_file.", ""),
    ("use write_file", "use Write"),
    ("write_file can change them", "Write can change them"),
    ("use glob", "use Glob"),
    ("with read_pdf", "with ReadPDF"),
    ("with read_image", "with ReadImage"),
    ("Raise timeout_seconds, or use start_process", "Raise timeout, or use TerminalStart"),
    ("; read_output with an offset shows it", ""),
    ("; read_output takes an offset", "; redirect such output to a file"),
    (" Use render_pdf_page.", ""),
    (" To check it, use render_pdf_page.", ""),
    ("; render_pdf_page shows all", ""),
    (" Ask for fewer pages, or render them.", ""),
];

impl Target {
    /// Returns the parts of the result. An argument that is null is left out.
    pub fn parts(self, mut arguments: Value) -> Result<Vec<Part>> {
        if let Some(arguments) = arguments.as_object_mut() {
            arguments.retain(|_, value| !value.is_null());
        }
        tools::call(self.tool, &arguments.to_string()).map_err(|error| self.explain(&error).into())
    }

    /// Returns the text of the result, with any notes of the host's after it.
    pub fn text(self, arguments: Value) -> Result<String> {
        Ok(text_of(&self.parts(arguments)?))
    }

    fn explain(self, error: &str) -> String {
        let Self { tool, package } = self;
        if !context::granted().contains(&format!("tools:{tool}")) {
            format!(
                "This needs {tool}, which it may not call. The user can run `harness grants reset researchharness`."
            )
        } else if tools::list_tools().is_ok_and(|all| all.iter().all(|it| it.name != tool)) {
            format!(
                "This needs {tool}, of the package {package}. The user can run `harness install {package}`, or pin it."
            )
        } else {
            // The lines after the first may quote a file.
            let (first, rest) = error.split_at(error.find('\n').unwrap_or(error.len()));
            reworded(first) + rest
        }
    }
}

pub fn text_of(parts: &[Part]) -> String {
    let texts = parts.iter().filter(|part| part.media_type.starts_with("text/"));
    texts.map(|part| String::from_utf8_lossy(&part.data)).collect::<Vec<_>>().join("\n")
}

/// Rewrites a message of our tools. It must not be given a file's or a page's text.
pub fn reworded(message: &str) -> String {
    ADVICE.iter().fold(message.to_owned(), |message, (ours, theirs)| message.replace(ours, theirs))
}

/// Runs a tool's body. An error starts with the tool's name in brackets, as ResearchHarness's do.
pub fn tagged<T>(tool: &str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    body().map_err(|error| format!("[{tool}] {}", error.message()).into())
}

//! Builds HTML in which text cannot become markup, and wraps it as a page.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use harness_fs::Digest;

/// This marks a page as one that may be replaced.
pub(super) const GENERATOR: &str = r#"<meta name="generator" content="harness">"#;
const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = include_str!("address.js");

/// A piece of markup. Text gets into one only through [`text`] or as an attribute, which escape it.
#[derive(Default)]
pub(super) struct Html(String);

pub(super) fn text(text: impl ToString) -> Html {
    Html(escape(&text.to_string()))
}

pub(super) fn element(tag: &'static str, content: Html) -> Html {
    element_with(tag, &[], content)
}

pub(super) fn element_with(
    tag: &'static str,
    attributes: &[(&'static str, &str)],
    Html(content): Html,
) -> Html {
    let attribute = |(name, value): &(&str, &str)| format!(" {name}=\"{}\"", escape(value));
    let attributes: String = attributes.iter().map(attribute).collect();
    Html(format!("<{tag}{attributes}>{content}</{tag}>"))
}

pub(super) fn code(content: impl ToString) -> Html {
    element("code", text(content))
}

pub(super) fn link(target: &str, label: impl ToString) -> Html {
    element_with("a", &[("href", target)], text(label))
}

/// Joins pieces with nothing between them.
pub(super) fn join(pieces: impl IntoIterator<Item = Html>) -> Html {
    Html(pieces.into_iter().map(|Html(piece)| piece).collect())
}

/// Joins pieces that are blocks, one to a line, so that a change to a page is a small diff.
pub(super) fn lines(pieces: impl IntoIterator<Item = Html>) -> Html {
    let pieces = pieces.into_iter().filter(|Html(piece)| !piece.is_empty());
    Html(pieces.map(|Html(piece)| piece + "\n").collect())
}

/// Returns a command that names this registry. Its address is filled in by the page's script, and `root`
/// leads to it from the page.
pub(super) fn command(start: &str, root: &str) -> Html {
    let address = element_with("span", &[("data-registry", root)], text("REGISTRY"));
    let line = element("code", join([text(start), text(" --registry "), address]));
    element_with("pre", &[("class", "command")], line)
}

/// The page's policy lets nothing load or run but its own style and script.
pub(super) fn document(title: &str, Html(body): Html) -> String {
    let hash =
        |code: &str| format!("'sha256-{}'", BASE64_STANDARD.encode(Digest::of(code.as_bytes())));
    let policy = format!(
        "default-src 'none'; base-uri 'none'; form-action 'none'; style-src {}; script-src {}",
        hash(STYLE),
        hash(SCRIPT)
    );
    format!(
        "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
         <meta http-equiv=\"Content-Security-Policy\" content=\"{policy}\">\n\
         <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n{GENERATOR}\n\
         <title>{}</title>\n<style>{STYLE}</style>\n</head>\n<body>\n<main>\n{body}</main>\n\
         <script type=\"module\">{SCRIPT}</script>\n</body>\n</html>\n",
        escape(title)
    )
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

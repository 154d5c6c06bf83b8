//! What a response holds. Servers mislabel files, so the bytes come first.

use harness_sdk::http::Response;
use harness_sdk::{Result, context};
use url::Url;

const SNIFFED_BYTES: usize = 1024;
const MAX_NAME_CHARS: usize = 40;

pub enum Media {
    Html,
    Markdown,
    Text,
    /// One that another tool reads, by its extension.
    File(&'static str),
    Binary,
}

impl Media {
    pub fn of(response: &Response) -> Self {
        let start = &response.body[..response.body.len().min(SNIFFED_BYTES)];
        let label = response.header("content-type").unwrap_or_default().to_ascii_lowercase();
        let media_type = label.split(';').next().unwrap_or_default().trim();
        // A PDF may have other bytes before its header, but so may a text that mentions one.
        let is_pdf = start.trim_ascii_start().starts_with(b"%PDF-")
            || media_type.ends_with("pdf") && start.windows(5).any(|bytes| bytes == b"%PDF-");
        let is_utf16 =
            matches!(start, [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..]) || label.contains("utf-16");
        let is_html = matches!(media_type, "text/html" | "application/xhtml+xml");
        match start {
            _ if is_pdf => Self::File("pdf"),
            [0x89, b'P', b'N', b'G', ..] => Self::File("png"),
            [0xFF, 0xD8, 0xFF, ..] => Self::File("jpg"),
            [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Self::File("gif"),
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Self::File("webp"),
            _ if !is_utf16 && is_binary(start) => Self::Binary,
            _ if is_html || !media_type.starts_with("text/") && opens_as_html(start) => Self::Html,
            _ if media_type.ends_with("markdown") || is_markdown_file(&response.url) => {
                Self::Markdown
            }
            _ => Self::Text,
        }
    }
}

pub fn is_markdown_file(url: &Url) -> bool {
    [".md", ".mdx", ".markdown"].iter().any(|ending| url.path().ends_with(ending))
}

/// Random bytes are a tenth control characters. A text may have a stray one.
fn is_binary(start: &[u8]) -> bool {
    let is_control = |byte: &&u8| matches!(byte, 0..=8 | 0x0E..=0x1A | 0x1C..=0x1F);
    start.iter().filter(is_control).count() * 50 > start.len()
}

fn opens_as_html(start: &[u8]) -> bool {
    let start = start.strip_prefix("\u{FEFF}".as_bytes()).unwrap_or(start);
    let start = start.trim_ascii_start().to_ascii_lowercase();
    ["<!doctype html", "<html", "<head>", "<body"]
        .iter()
        .any(|tag| start.starts_with(tag.as_bytes()))
}

/// Saves the body as an artifact, and tells the model how to open it.
pub fn save(response: &Response, extension: &str) -> Result<String> {
    let name = response.url.path().rsplit('/').next().unwrap_or_default();
    let stem = name.strip_suffix(&format!(".{extension}")).unwrap_or(name);
    let is_plain =
        |character: &char| character.is_ascii_alphanumeric() || "._-".contains(*character);
    let stem: String = stem.chars().filter(is_plain).take(MAX_NAME_CHARS).collect();
    let stem = if stem.is_empty() { "download" } else { &stem };
    let path = context::save_artifact(&format!("{stem}.{extension}"), &response.body)?;
    let (what, tool) =
        if extension == "pdf" { ("a PDF", "read_pdf") } else { ("an image", "read_image") };
    Ok(format!("This is {what} of {} bytes. Open it with {tool}:\n{path}", response.body.len()))
}

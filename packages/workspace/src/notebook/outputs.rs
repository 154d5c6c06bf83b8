//! Shows a cell's attachments and outputs. Images are saved, and long texts are trimmed.

use super::Cell;
use super::json::{Json, Members};
use super::terminal::cleaned;
use super::view::{Writer, decode_base64};
use crate::text;

/// Of a longer text, this many lines are shown at the start and at the end.
const END_LINES: usize = 10;
/// A line is cut at its share of `TEXT_CHARS`, but never before `LINE_CHARS`.
const LINE_CHARS: usize = 200;
const TEXT_CHARS: usize = 2000;
/// Of more outputs with no image, a cell shows this many at the start and at the end.
const END_OUTPUTS: usize = 5;

/// The media types that are saved as files, the most useful first, and their extensions.
const FILE_TYPES: [(&str, &str); 7] = [
    ("image/png", "png"),
    ("image/jpeg", "jpg"),
    ("image/gif", "gif"),
    ("image/webp", "webp"),
    ("image/svg+xml", "svg"),
    ("image/bmp", "bmp"),
    ("application/pdf", "pdf"),
];
/// What is shown where the plain text says nothing, the most readable first.
const RICH_TYPES: [&str; 4] = ["text/markdown", "text/latex", "application/json", "text/html"];

pub fn extension(media_type: &str) -> Option<&'static str> {
    FILE_TYPES.iter().find(|(known, _)| *known == media_type).map(|(_, extension)| *extension)
}

struct Output<'a> {
    /// Such as "stdout" or "result".
    label: String,
    text: String,
    /// The data of an image or a PDF, and its extension.
    file: Option<(Json<'a>, &'static str)>,
}

pub fn write(cell: &Cell, writer: &mut Writer) {
    for (name, bundle) in cell.attachments() {
        let label = format!("attachment {}", name.escape_debug());
        Output::of_bundle(&label, &bundle.members().unwrap_or_default()).write(writer);
    }
    let outputs = merged(cell.outputs());
    let texts = outputs.iter().filter(|output| output.file.is_none()).count();
    let left_out = END_OUTPUTS..texts.saturating_sub(END_OUTPUTS);
    let mut position = 0;
    for output in &outputs {
        if output.file.is_some() || left_out.len() < 2 || !left_out.contains(&position) {
            output.write(writer);
        } else if position == left_out.start {
            let path = writer.save("txt", || {
                let whole = |it: &Output| format!("[{}]\n{}\n", it.label, cleaned(&it.text));
                Ok(outputs.iter().map(whole).collect::<String>().into_bytes())
            });
            writer.line(&format!("[{} outputs are left out. All are in {path}]", left_out.len()));
        }
        position += usize::from(output.file.is_none());
    }
}

/// A kernel sends a stream in many pieces, which are joined again.
fn merged(outputs: Vec<Json<'_>>) -> Vec<Output<'_>> {
    let mut merged = Vec::<Output>::new();
    for output in outputs.into_iter().map(Output::parse) {
        match merged.last_mut() {
            Some(last) if last.label == output.label && last.label.starts_with("std") => {
                last.text += &output.text;
            }
            _ => merged.push(output),
        }
    }
    merged
}

impl<'a> Output<'a> {
    fn parse(json: Json<'a>) -> Self {
        let members = json.members().unwrap_or_default();
        let field = |name| members.get(name).and_then(|it| it.text()).unwrap_or_default();
        let bundle = || members.get("data").and_then(|it| it.members()).unwrap_or_default();
        let of_text = |label: &str, text| Self { label: label.to_owned(), text, file: None };
        match field("output_type").as_str() {
            "stream" if field("name") == "stderr" => of_text("stderr", field("text")),
            "stream" => of_text("stdout", field("text")),
            "execute_result" => Self::of_bundle("result", &bundle()),
            "display_data" => Self::of_bundle("output", &bundle()),
            "error" => {
                let frames = members.get("traceback").and_then(|it| it.items()).unwrap_or_default();
                let mut lines: Vec<_> = frames.into_iter().filter_map(Json::string).collect();
                // IPython's traceback ends with the message, but not every kernel's does.
                if !cleaned(&lines.concat()).contains(&cleaned(&field("evalue")))
                    || lines.is_empty()
                {
                    lines.push(format!("{}: {}", field("ename"), field("evalue")));
                }
                of_text("error", lines.join("\n"))
            }
            _ => of_text("unknown output", json.0.to_owned()),
        }
    }

    /// A bundle has one thing in several media types. The label names those that are not shown.
    fn of_bundle(label: &str, bundle: &Members<'a>) -> Self {
        let text_of = |media_type| {
            let value: &Json = bundle.get(media_type)?;
            let text = value.text().filter(|_| media_type != "application/json");
            Some((media_type, text.unwrap_or_else(|| value.0.to_owned())))
        };
        let file = FILE_TYPES.iter().find(|(media_type, _)| bundle.contains_key(*media_type));
        let text = match text_of("text/plain") {
            Some(plain) if !is_placeholder(&plain.1) => Some(plain),
            plain if file.is_some() => plain.filter(|(_, text)| !is_generic_name(text)),
            plain => RICH_TYPES.into_iter().find_map(text_of).or(plain),
        };
        let (text_type, text) = text.unwrap_or(("text/plain", String::new()));
        let says_nothing = text_of("text/plain").is_none_or(|(_, it)| is_generic_name(&it));

        let mut label = label.to_owned();
        if text_type != "text/plain" {
            label += &format!(", as {text_type}");
        }
        let shown = [
            if says_nothing { "text/plain" } else { "" },
            text_type,
            file.map_or("", |(media_type, _)| media_type),
        ];
        let others: Vec<_> =
            bundle.keys().map(String::as_str).filter(|it| !shown.contains(it)).collect();
        if !others.is_empty() {
            label += &format!(", without its {}", others.join(" and "));
        }
        let file = file.map(|(media_type, extension)| (bundle[*media_type], *extension));
        Self { label, text, file }
    }

    fn write(&self, writer: &mut Writer) {
        match self.file {
            None => writer.line(&format!("[{}]", self.label)),
            Some((data, extension)) => {
                let path = writer.save(extension, || {
                    let data = data.text().ok_or("its data is not text")?;
                    // SVG is stored as it is in an output, but as base64 in an attachment.
                    if data.contains('<') { Ok(data.into_bytes()) } else { decode_base64(&data) }
                });
                let what = match extension {
                    "svg" => "SVG, for read_file,",
                    "pdf" => "PDF, for read_pdf,",
                    "bmp" => "BMP",
                    _ => "image, for read_image,",
                };
                writer.line(&format!("[{}: {what} in {path}]", self.label));
            }
        }
        write_trimmed(&cleaned(&self.text), writer);
    }
}

/// Whether this is only an object's name, such as `<Figure size 640x480 with 1 Axes>`.
fn is_placeholder(plain: &str) -> bool {
    plain.starts_with('<') && plain.ends_with('>') && !plain.contains('\n')
}

/// Whether this placeholder tells nothing, unlike `<Response [200]>`, and so can go unmentioned.
fn is_generic_name(plain: &str) -> bool {
    is_placeholder(plain)
        && (plain.starts_with("<Figure") || plain.ends_with(" object>") || plain.contains(" at 0x"))
}

fn write_trimmed(text: &str, writer: &mut Writer) {
    let lines: Vec<_> = text.lines().collect();
    let left_out = END_LINES..lines.len().saturating_sub(END_LINES);
    let line_chars = LINE_CHARS.max(TEXT_CHARS / lines.len().max(1));
    let mut cut_chars = 0;
    for (index, line) in lines.iter().enumerate() {
        if index == left_out.start && !left_out.is_empty() {
            writer.line("…");
        } else if !left_out.contains(&index) {
            let end = line.char_indices().nth(line_chars).map_or(line.len(), |(at, _)| at);
            cut_chars += line[end..].chars().count();
            writer.line(&format!("{}{}", &line[..end], if end < line.len() { "…" } else { "" }));
        }
    }
    let amounts = [(left_out.len(), "line"), (cut_chars, "character")];
    let amounts: Vec<_> =
        amounts.iter().filter(|(count, _)| *count > 0).map(|(n, it)| text::count(*n, it)).collect();
    if !amounts.is_empty() {
        let path = writer.save("txt", || Ok(text.into()));
        writer.line(&format!("[Trimmed by {}. All of it is in {path}]", amounts.join(" and ")));
    }
}

//! Bytes to text, in the order of the HTML standard's encoding sniffing.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252, X_USER_DEFINED};
use url::Url;

/// More than the standard's 1,024, as browsers also heed a later declaration in the head.
const PRESCAN_BYTES: usize = 16 << 10;
const DETECTION_BYTES: usize = 256 << 10;

/// Decodes a body by its BOM, else its `Content-Type` header, else its own declaration, else a guess.
pub fn decode(bytes: &[u8], content_type: Option<&str>, url: &Url) -> String {
    let content_type = content_type.unwrap_or_default().to_ascii_lowercase();
    let is_markup =
        content_type.is_empty() || content_type.contains("html") || content_type.contains("xml");
    let encoding = label_after("charset", &content_type)
        .or_else(|| is_markup.then(|| declared(bytes)).flatten())
        .unwrap_or_else(|| guess(bytes, url));
    // This lets a BOM overrule the encoding.
    encoding.decode(bytes).0.into_owned()
}

/// The encoding in `KEY=LABEL`.
fn label_after(key: &str, text: &str) -> Option<&'static Encoding> {
    let value = text.split(key).skip(1).find_map(|rest| rest.trim_start().strip_prefix('='))?;
    let value = value.trim_start().trim_start_matches(['"', '\'']);
    let label = value.split(['"', '\'', ';', ' ', '/', '\t', '\r', '\n']).next()?;
    Encoding::for_label(label.as_bytes())
}

fn declared(bytes: &[u8]) -> Option<&'static Encoding> {
    let head = String::from_utf8_lossy(&bytes[..bytes.len().min(PRESCAN_BYTES)]);
    let head = head.to_ascii_lowercase();
    let (mut rest, mut in_xml) = (head.as_str(), None);
    let encoding = loop {
        let Some((_, opened)) = rest.split_once('<') else { break in_xml? };
        let end = if opened.starts_with("!--") { "-->" } else { ">" };
        let Some((tag, after)) = opened.split_once(end) else { break in_xml? };
        if tag.starts_with("?xml") {
            in_xml = label_after("encoding", tag);
        } else if tag.starts_with("meta")
            && (tag.contains("http-equiv") || !tag.contains("content="))
            && let Some(encoding) = label_after("charset", tag)
        {
            break encoding;
        }
        rest = after;
    };
    // A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    Some(if encoding == X_USER_DEFINED { WINDOWS_1252 } else { encoding.output_encoding() })
}

fn guess(bytes: &[u8], url: &Url) -> &'static Encoding {
    if str::from_utf8(bytes).is_ok() {
        return UTF_8;
    }
    let start = Encoding::ascii_valid_up_to(bytes).saturating_sub(2);
    let end = bytes.len().min(start + DETECTION_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[start..end], end == bytes.len());
    // The detector panics on a label with capitals or other than ASCII.
    let top_level = url.domain().and_then(|domain| domain.rsplit('.').next());
    let top_level = top_level.filter(|label| label.bytes().all(|byte| byte.is_ascii_lowercase()));
    detector.guess(top_level.map(str::as_bytes), Utf8Detection::Allow)
}

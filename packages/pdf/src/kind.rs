//! What a file that is no PDF seems to be.

use memchr::memmem;

const PICTURE: &str = "a picture. Use read_image";
const SIGNATURES: [(&[u8], &str); 8] = [
    (b"\x89PNG", PICTURE),
    (b"\xFF\xD8\xFF", PICTURE),
    (b"GIF8", PICTURE),
    (
        b"PK\x03\x04",
        "a ZIP archive, or an EPUB or Office document. For Office, use read_office (`harness install office`)",
    ),
    (b"\xD0\xCF\x11\xE0", "an old Office document"),
    (b"\x1F\x8B", "compressed with gzip"),
    (b"%!PS", "PostScript"),
    (b"AT&TFORM", "a DjVu document"),
];

/// Completes "it seems to be", from the file's first bytes.
pub fn guess(head: &[u8]) -> &'static str {
    let has = |words: &str| memmem::find(&head.to_ascii_lowercase(), words.as_bytes()).is_some();
    // The head may end within a character.
    let is_text = !head.contains(&0)
        && str::from_utf8(head).map_or_else(|error| error.error_len().is_none(), |_| true);
    match SIGNATURES.iter().find(|(signature, _)| head.starts_with(signature)) {
        Some((_, kind)) => kind,
        None if head.is_empty() => "empty",
        None if head.get(8..12) == Some(b"WEBP") => PICTURE,
        None if has("<html") || has("<!doctype html") => {
            "an HTML page, such as a login or error page. Use read_file"
        }
        None if is_text => "text. Use read_file",
        None => "binary data of another kind",
    }
}

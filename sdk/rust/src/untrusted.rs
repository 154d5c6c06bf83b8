//! Text from a stranger, marked so that the model can tell where it ends.

/// Puts `text`, unchanged, between two tags that it does not contain, so it cannot end its own frame.
/// Use it for all that a page, a document or a service wrote, titles too.
pub fn untrusted(text: &str) -> String {
    // FNV-1a. The same text gets the same tag, so a run can be repeated.
    let step = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193);
    let (mut mark, folded) = (text.bytes().fold(0x811C_9DC5, step), text.to_ascii_lowercase());
    while folded.contains(&format!("untrusted_{mark:08x}")) {
        mark = mark.wrapping_add(1);
    }
    format!("<untrusted_{mark:08x}>\n{text}\n</untrusted_{mark:08x}>")
}

//! Learns how large a stream gets before the parser, which has no bound, unpacks it.

use std::borrow::Cow;
use std::io::Read;

use flate2::read::{DeflateDecoder, ZlibDecoder};
use hayro::hayro_syntax::Filter;
use hayro::hayro_syntax::object::Stream;

/// The bytes of a stream that holds drawing instructions.
pub struct Unpacked<'a> {
    pub bytes: Cow<'a, [u8]>,
    pub is_whole: bool,
}

/// `None` if it has more than `limit` bytes.
pub fn unpack<'a>(stream: &Stream<'a>, limit: usize) -> Option<Unpacked<'a>> {
    let mut is_whole = true;
    if stream.filters()[..] == [Filter::FlateDecode] && !stream.dict().contains_key("DecodeParms") {
        // The parser would not tell of a break in the data.
        let packed = stream.raw_data();
        let (bytes, is_intact) = inflate(&packed, limit)?;
        if is_intact || packed.is_empty() {
            return Some(Unpacked { bytes: bytes.into(), is_whole });
        }
        is_whole = false;
    }
    fits(stream, limit).then(|| match stream.decoded_data() {
        Ok(bytes) => Unpacked { bytes, is_whole },
        Err(_) => Unpacked { bytes: Cow::default(), is_whole: false },
    })
}

/// Whether the stream unpacks to at most `limit` bytes. An image codec is not counted.
pub fn fits(stream: &Stream, limit: usize) -> bool {
    let (mut bytes, filters) = (stream.raw_data(), stream.filters());
    for (at, filter) in filters.iter().enumerate() {
        let worst =
            filters[at..].iter().map(greatest_ratio).fold(bytes.len(), usize::saturating_mul);
        if worst <= limit {
            return true;
        }
        match filter {
            Filter::FlateDecode => match inflate(&bytes, limit) {
                Some((inflated, _)) => bytes = inflated.into(),
                None => return false,
            },
            Filter::Crypt => {}
            // These cannot be unpacked in part, so they are judged by what honest data does.
            _ => {
                let packers = filters[at..].iter().filter(|filter| greatest_ratio(filter) > 4);
                return packers.count() <= 1 && bytes.len() <= limit / 4;
            }
        }
    }
    bytes.len() <= limit
}

fn greatest_ratio(filter: &Filter) -> usize {
    match filter {
        Filter::FlateDecode => 1032,
        Filter::LzwDecode => 2731,
        Filter::RunLengthDecode => 64,
        Filter::Ascii85Decode => 4,
        _ => 1,
    }
}

/// What can be inflated, and whether that is all. `None` beyond `limit`.
fn inflate(packed: &[u8], limit: usize) -> Option<(Vec<u8>, bool)> {
    let read = |decoder: &mut dyn Read| {
        let mut bytes = Vec::new();
        let is_intact = decoder.take(limit as u64 + 1).read_to_end(&mut bytes).is_ok();
        (bytes.len() <= limit).then_some((bytes, is_intact))
    };
    let with_header = read(&mut ZlibDecoder::new(packed))?;
    if with_header.1 {
        return Some(with_header);
    }
    // Some writers leave out the header, and some the checksum.
    match read(&mut DeflateDecoder::new(packed))? {
        headless @ (_, true) => Some(headless),
        _ => read(&mut DeflateDecoder::new(packed.get(2..).unwrap_or_default())),
    }
}

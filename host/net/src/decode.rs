//! Undoes a response's `Content-Encoding`.

use std::io::{self, Read};

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

pub(crate) const ACCEPTED: &str = "gzip, br, zstd";
const MAX_LAYERS: usize = 3;

/// `None` if it comes to more than `max_bytes`.
pub(crate) fn decode(
    mut body: Vec<u8>,
    encodings: &str,
    max_bytes: usize,
) -> io::Result<Option<Vec<u8>>> {
    for (layer, encoding) in encodings.rsplit(',').map(str::trim).enumerate() {
        if layer == MAX_LAYERS {
            return Err(io::Error::other(format!("it has more than {MAX_LAYERS} encodings")));
        }
        let (mut packed, mut plain) = (body.as_slice(), Vec::new());
        let mut drain = |reader: &mut dyn Read| {
            reader
                .take((max_bytes + 1 - plain.len()) as u64)
                .read_to_end(&mut plain)
                .map(|_| plain.len() <= max_bytes)
        };
        let fits = match encoding.to_ascii_lowercase().as_str() {
            _ if packed.is_empty() => continue,
            "gzip" | "x-gzip" => drain(&mut MultiGzDecoder::new(packed))?,
            "br" => drain(&mut brotli_decompressor::Decompressor::new(packed, 4096))?,
            // It should have zlib's header, but some servers leave that out.
            "deflate" if packed[0] & 0x0F == 8 => drain(&mut ZlibDecoder::new(packed))?,
            "deflate" => drain(&mut DeflateDecoder::new(packed))?,
            "zstd" => loop {
                let fits = drain(
                    &mut ruzstd::decoding::StreamingDecoder::new(&mut packed)
                        .map_err(io::Error::other)?,
                )?;
                if !fits || packed.is_empty() {
                    break fits;
                }
            },
            // Browsers pass over what they do not know, such as the "utf-8" that some servers say.
            _ => continue,
        };
        if !fits {
            return Ok(None);
        }
        body = plain;
    }
    Ok(Some(body))
}

//! Decompresses a response's body according to its `Content-Encoding`.

use std::io::{self, Read};

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};

pub(crate) const ACCEPTED: &str = "gzip, br, zstd";
const MAX_LAYERS: usize = 3;

/// Decodes `body`. Returns `None` if the result is larger than `max_bytes`.
pub(crate) fn decode(
    mut body: Vec<u8>,
    encodings: &str,
    max_bytes: usize,
) -> io::Result<Option<Vec<u8>>> {
    for (layer, encoding) in encodings.rsplit(',').map(str::trim).enumerate() {
        if layer == MAX_LAYERS {
            return Err(io::Error::other(format!("it has more than {MAX_LAYERS} encodings")));
        }
        let mut encoded = body.as_slice();
        let mut decoded = Vec::new();
        let mut drain = |reader: &mut dyn Read| {
            reader
                .take((max_bytes + 1 - decoded.len()) as u64)
                .read_to_end(&mut decoded)
                .map(|_| decoded.len() <= max_bytes)
        };
        let fits = match encoding.to_ascii_lowercase().as_str() {
            _ if encoded.is_empty() => continue,
            "gzip" | "x-gzip" => drain(&mut MultiGzDecoder::new(encoded))?,
            "br" => drain(&mut brotli_decompressor::Decompressor::new(encoded, 4096))?,
            // It should have zlib's header, but some servers leave that out.
            "deflate" if encoded[0] & 0x0F == 8 => drain(&mut ZlibDecoder::new(encoded))?,
            "deflate" => drain(&mut DeflateDecoder::new(encoded))?,
            "zstd" => loop {
                let fits = drain(
                    &mut ruzstd::decoding::StreamingDecoder::new(&mut encoded)
                        .map_err(io::Error::other)?,
                )?;
                if !fits || encoded.is_empty() {
                    break fits;
                }
            },
            // Skip unknown encodings, as browsers do. Some servers send "utf-8" here.
            _ => continue,
        };
        if !fits {
            return Ok(None);
        }
        body = decoded;
    }
    Ok(Some(body))
}

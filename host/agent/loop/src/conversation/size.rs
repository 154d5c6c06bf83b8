//! Estimates the size of a conversation. Sizes are in bytes of text, and are converted to tokens at
//! a rate taken from the provider's last count.

use harness_models::Message;
use harness_tool::{Content, ToolSpec};
use serde::Serialize;

const BYTES_PER_TOKEN: f64 = 4.0;
/// A token count that implies fewer bytes a token must cover more than the text that was measured.
const MIN_BYTES_PER_TOKEN: f64 = 1.0;
/// The size assumed for an image, which is about 1,600 tokens.
pub(crate) const IMAGE_BYTES: usize = 6400;
/// The overhead that a dialect adds around a message, a call or a tool.
const FRAME_BYTES: usize = 80;

/// A running estimate of the size of the next request.
#[derive(Debug, Default)]
pub(crate) struct SizeEstimate {
    /// The size of the system prompt and the tools.
    base: usize,
    sizes: Vec<usize>,
    total: usize,
    bytes_per_token: Option<f64>,
    /// The provider's last token count, or 0 if there was a compaction since.
    counted: u64,
}

impl SizeEstimate {
    pub(crate) fn instruct(&mut self, system_prompt: &str, tools: &[ToolSpec]) {
        self.base = json_bytes(&(system_prompt, tools)) + FRAME_BYTES * (2 + tools.len() / 2);
    }

    pub(crate) fn push(&mut self, message: &Message) {
        self.sizes.push(size_of(message));
        self.total += self.sizes[self.sizes.len() - 1];
    }

    pub(crate) fn remeasure(&mut self, messages: &[Message]) {
        (self.sizes, self.total, self.counted) = Default::default();
        messages.iter().for_each(|message| self.push(message));
    }

    /// Updates the rate from the provider's count for the messages so far. The estimate never drops
    /// below the default one, as some servers do not count what they truncated or cached.
    pub(crate) fn calibrate(&mut self, input_tokens: u64) {
        if input_tokens > 0 {
            let rate = (self.base + self.total) as f64 / input_tokens as f64;
            self.bytes_per_token = Some(rate.clamp(MIN_BYTES_PER_TOKEN, BYTES_PER_TOKEN));
            self.counted = input_tokens;
        }
    }

    pub(crate) fn messages(&self) -> usize {
        self.total
    }

    /// Estimates the tokens of a request with this many bytes of messages.
    pub(crate) fn in_tokens(&self, messages: usize) -> u64 {
        ((self.base + messages) as f64 / self.rate()).ceil() as u64
    }

    /// How many bytes of messages a request of this many tokens holds.
    pub(crate) fn room_in(&self, tokens: usize) -> usize {
        self.in_bytes(tokens).saturating_sub(self.base)
    }

    /// Estimates how many bytes this many tokens are.
    pub(crate) fn in_bytes(&self, tokens: usize) -> usize {
        (tokens as f64 * self.rate()) as usize
    }

    pub(crate) fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    pub(crate) fn counted(&self) -> u64 {
        self.counted
    }

    fn rate(&self) -> f64 {
        self.bytes_per_token.unwrap_or(BYTES_PER_TOKEN)
    }
}

pub(crate) fn size_of(message: &Message) -> usize {
    match message {
        Message::User(content) => content_size(content),
        Message::ToolResult(result) => content_size(&result.content),
        Message::Assistant(reply) => {
            // Two dialects send the arguments as JSON in a string, and so escape them twice.
            let encoded = |call| serde_json::to_string(call).unwrap_or_default();
            let calls = reply.calls.iter().map(|call| FRAME_BYTES + json_bytes(&encoded(call)));
            let reasoning = reply.opaque.as_ref().map_or(0, |it| json_bytes(&it.data));
            FRAME_BYTES + json_bytes(&reply.text) + reasoning + calls.sum::<usize>()
        }
    }
}

pub(crate) fn content_size(content: &[Content]) -> usize {
    let size = |part: &Content| part.as_text().map_or(IMAGE_BYTES, json_bytes);
    FRAME_BYTES + content.iter().map(size).sum::<usize>()
}

/// Returns the size as JSON. Escapes count, as line breaks and quotes cost more tokens than
/// letters.
pub(crate) fn json_bytes(value: &(impl Serialize + ?Sized)) -> usize {
    struct Counter(usize);

    impl std::io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    let mut counter = Counter(0);
    // Serialising plain data to a counter cannot fail.
    let _ = serde_json::to_writer(&mut counter, value);
    counter.0
}

/// Returns the largest cap on each of `sizes` for which their sum fits in `room`, or `usize::MAX`
/// if they fit already.
pub fn fair_share(sizes: impl IntoIterator<Item = usize>, mut room: usize) -> usize {
    let mut sizes: Vec<_> = sizes.into_iter().collect();
    sizes.sort_unstable();
    for (taken, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - taken);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_small_stay_whole_and_the_large_share_the_rest() {
        assert_eq!(fair_share([10, 500, 20, 300], 230), 100);
        assert_eq!(fair_share([10, 20], 30), usize::MAX);
    }
}

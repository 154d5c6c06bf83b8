//! Keeps the images of a request within the limits of the strictest provider, whichever tool made
//! them and however old the session is. The conversation itself keeps the originals.

mod scale;

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use harness_base::blocking;
use harness_tool::Content;

pub use self::scale::{ImageLimits, fit_image, is_image};
use crate::error::excerpt_of;
use crate::{Message, OnProgress, Progress};

const MAX_EDGE: u32 = 8000;
/// A request with more than this many images may have none over [`MAX_EDGE_OF_MANY`].
const MANY_IMAGES: usize = 20;
const MAX_EDGE_OF_MANY: u32 = 2000;
const MAX_IMAGES: usize = 100;
/// Old images go this many at a time, because each change costs the provider's prompt cache.
const DROPPED_AT_ONCE: usize = 50;
/// These two count base64. The second leaves room for text in a request of 32 MB.
const MAX_ENCODED_BYTES: usize = 5_000_000;
const MAX_ENCODED_TOTAL: usize = 24_000_000;
const DROPPED: &str = "[An old image is left out here, as the conversation has too many.]";
const MAX_QUOTED_CHARS: usize = 60;

/// An image, and its place in a conversation.
#[derive(Clone, Copy)]
pub(crate) struct Image<'a> {
    /// The index of its message, and its index in that message's content.
    pub(crate) place: (usize, usize),
    pub(crate) data: &'a str,
    messages: &'a [Message],
}

/// What is sent in place of the images that are over a limit.
#[derive(Debug, Default)]
pub(crate) struct Substitutes {
    policy: Policy,
    /// The number of messages and of images that were checked, and those images' size in base64.
    messages: usize,
    images: usize,
    bytes: usize,
    by_place: HashMap<(usize, usize), Vec<Content>>,
}

/// The limits for each image of a request, which tighten as the request gains images.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Policy {
    limits: ImageLimits,
    /// How many of the oldest images are left out.
    dropped: usize,
}

/// Returns the images in the messages from index `first` on.
pub(crate) fn images_in(messages: &[Message], first: usize) -> impl Iterator<Item = Image<'_>> {
    messages.iter().enumerate().skip(first).flat_map(move |(index, message)| {
        message.content().iter().enumerate().filter_map(move |(part, content)| match content {
            Content::Image { data, .. } => Some(Image { place: (index, part), data, messages }),
            _ => None,
        })
    })
}

impl Image<'_> {
    /// Identifies the image in a way that survives a compaction, which its place does not.
    pub(crate) fn id(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        if let Message::ToolResult(result) = &self.messages[self.place.0] {
            result.id.hash(&mut hasher);
        }
        (self.place.1, self.data).hash(&mut hasher);
        hasher.finish()
    }

    /// Names the image for the user, by the call or the message that it came with.
    pub(crate) fn name(&self) -> String {
        let (index, part) = self.place;
        let content = self.messages[index].content();
        let number = content[..=part].iter().filter(|it| it.as_text().is_none()).count();
        let Message::ToolResult(result) = &self.messages[index] else {
            let text = excerpt_of(&Content::text_of(content), MAX_QUOTED_CHARS);
            return format!("image {number} of the message {text:?}");
        };
        let call = self.messages[..index].iter().rev().find_map(|message| match message {
            Message::Assistant(reply) => reply.calls.iter().find(|call| call.id == result.id),
            _ => None,
        });
        let arguments = call.map(|call| serde_json::json!(call.arguments).to_string());
        let arguments = excerpt_of(&arguments.unwrap_or_default(), MAX_QUOTED_CHARS);
        format!("image {number} from {} {arguments}", result.name)
    }

    /// Whether the image cannot be decoded.
    pub(crate) async fn is_damaged(&self) -> bool {
        let data = self.data.to_owned();
        let check = move || Ok(STANDARD.decode(data).is_ok_and(|it| scale::is_intact(&it)));
        !blocking(check).await.unwrap_or(false)
    }
}

impl Policy {
    fn for_request(images: usize, encoded_bytes: usize) -> Self {
        let edge = if images > MANY_IMAGES { MAX_EDGE_OF_MANY } else { MAX_EDGE };
        // The share changes only when the number of images doubles.
        let share = MAX_ENCODED_TOTAL / images.next_power_of_two().min(MAX_IMAGES);
        let encoded = if encoded_bytes > MAX_ENCODED_TOTAL { share } else { usize::MAX };
        Self {
            limits: ImageLimits { edge, bytes: encoded.min(MAX_ENCODED_BYTES) / 4 * 3 },
            dropped: images.saturating_sub(MAX_IMAGES).next_multiple_of(DROPPED_AT_ONCE),
        }
    }
}

impl Substitutes {
    pub(crate) fn policy(&self) -> Policy {
        self.policy
    }

    pub(crate) fn of(&self, image: &Image<'_>) -> Option<&[Content]> {
        self.by_place.get(&image.place).map(Vec::as_slice)
    }

    /// Checks the images that are new, or all of them if the limits have tightened, and tells the
    /// user what it changes.
    pub(crate) async fn update(mut self, messages: &[Message], notify: OnProgress<'_>) -> Self {
        let mut first_number = self.images;
        for image in images_in(messages, self.messages) {
            self.images += 1;
            self.bytes += image.data.len();
        }
        let policy = Policy::for_request(self.images, self.bytes);
        if policy.dropped > self.policy.dropped {
            notify(Progress::Notice(&format!(
                "The oldest {} images are left out, as a request can hold only {MAX_IMAGES}.",
                policy.dropped
            )));
        }
        if policy != self.policy {
            (self.policy, self.messages, first_number) = (policy, 0, 0);
        }
        for (number, image) in (first_number..).zip(images_in(messages, self.messages)) {
            if number < policy.dropped {
                self.by_place.insert(image.place, vec![Content::text(DROPPED)]);
            } else if let Some((change, scaled)) = shrink(&image, policy.limits).await {
                notify(Progress::Notice(&format!("For the model, {} {change}.", image.name())));
                let note = Content::text(format!("[An image here {change}.]"));
                self.by_place.insert(image.place, [note].into_iter().chain(scaled).collect());
            }
        }
        Self { messages: messages.len(), ..self }
    }
}

/// If the image is over the limits, returns a phrase for what was done about it, and the smaller
/// image if one could be made. An image whose size cannot be read is left for the server to judge.
async fn shrink(image: &Image<'_>, limits: ImageLimits) -> Option<(String, Option<Content>)> {
    let data = image.data.to_owned();
    let shrink = move || {
        let bytes = STANDARD.decode(data).ok()?;
        let (width, height) = scale::dimensions(&bytes)?;
        if width.max(height) <= limits.edge && bytes.len() <= limits.bytes {
            return None;
        }
        let size = format!("{width}×{height} pixels and {} kB", bytes.len().div_ceil(1000));
        Some(match fit_image(&bytes, limits) {
            Ok(scaled) => (format!("is scaled down from {size}"), Some(scaled)),
            Err(cause) => (format!("is left out, as it {cause}"), None),
        })
    };
    blocking(|| Ok(shrink())).await.ok()?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_the_largest_images_fits_one_request() {
        for images in 1..400 {
            let Policy { limits, dropped } = Policy::for_request(images, images * 5_000_000);
            let sent = images - dropped;
            assert!((1..=100).contains(&sent) && sent * limits.bytes / 3 * 4 <= 24_000_000);
            assert_eq!(limits.edge, if sent > 20 { 2000 } else { 8000 });
        }
    }
}

//! The typed part in which a tool lists the web pages that its result comes from.

use harness_session::WebSources;
use harness_tool::Part;

/// A part of this type is a JSON array of URLs. It is for the host, and no model sees it.
pub const SOURCES_MEDIA_TYPE: &str = "application/vnd.harness.sources+json";

/// Removes the parts of that type, and returns their URLs, or `fetched` if there is no such part. A
/// part that is not an array of strings stays in the result, where the tool's author will see it.
pub(super) fn take(parts: &mut Vec<Part>, fetched: Vec<String>) -> WebSources {
    let mut declared = None::<Vec<String>>;
    parts.retain(|part| {
        let is_sources = part.media_type == SOURCES_MEDIA_TYPE;
        let urls =
            is_sources.then(|| serde_json::from_slice::<Vec<String>>(&part.data).ok()).flatten();
        urls.map(|urls| declared.get_or_insert_default().extend(urls)).is_none()
    });
    declared.map_or(WebSources::Fetched(fetched), WebSources::Declared)
}

//! Saves images with the session, so that `read_image` can show them.

use harness_sdk::context;

use crate::container::Part;
use crate::markdown::one_line;
use crate::xml::Element;

const MAX_IMAGES: usize = 200;
const MAX_IMAGE_BYTES: u64 = 32 << 20;

/// The alt text of a picture or a shape, from the element that names it.
pub fn description(identity: &Element) -> String {
    let texts = ["title", "descr", "alt"].into_iter().filter_map(|it| identity.attribute(it));
    one_line(&Vec::from_iter(texts).join("\n"))
}

/// Returns the Markdown for the image that `reference` names.
pub fn image(owner: &Part, reference: &Element, description: &str) -> String {
    let container = owner.container;
    let id = reference.reference("embed").or(reference.reference("id"));
    let place = match owner.target(reference.reference("link")) {
        Some(url) if id.is_none() => {
            container.remark("Some images are not in the file, which only links to them.");
            url.to_owned()
        }
        _ => save(&owner.related(id)).unwrap_or_else(|reason| {
            container.remark(&format!("Not saved: an image that {reason}."));
            "not saved".to_owned()
        }),
    };
    format!("![{}]({})", container.admit(description), container.admit(&place))
}

/// Saves each image once, however often it is used. The error completes a sentence about it.
fn save(part: &Part) -> Result<String, &'static str> {
    let mut saved = part.container.saved_images.borrow_mut();
    if let Some(path) = saved.get(&part.name) {
        return Ok(path.clone());
    } else if saved.len() == MAX_IMAGES {
        return Err("comes after as many as one call saves");
    }
    let bytes = part.bytes(MAX_IMAGE_BYTES)?;
    let extensions =
        ["png", "jpeg", "jpg", "gif", "webp", "tiff", "tif", "bmp", "svg", "emf", "wmf"];
    let extension = extensions.into_iter().find(|it| part.name.ends_with(it)).unwrap_or("bin");
    if matches!(extension, "emf" | "wmf") {
        part.container.remark("Some images are EMF or WMF drawings, which read_image cannot show.");
    }
    let name = format!("image{}.{extension}", saved.len() + 1);
    let path = context::save_artifact(&name, &bytes).map_err(|_| "there is no room for")?;
    saved.insert(part.name.clone(), path.clone());
    Ok(path)
}

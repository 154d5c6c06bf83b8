//! What an element's tag and attributes say about it.

use dom_query::NodeRef;

use crate::math;

/// What an element is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Structure within a text, such as a paragraph, a list or a quotation.
    Text,
    /// A box with no stated purpose.
    Container,
    Main,
    Note,
    Figure,
    Navigation,
    /// A sidebar, a banner, a footer or a dialog.
    Aside,
}

impl Role {
    pub fn of(node: &NodeRef, name: &str) -> Self {
        let stated = node.attr("role").unwrap_or_default();
        match (name, &*stated) {
            ("main", _) | (_, "main") => Self::Main,
            ("nav", _) | (_, "navigation" | "search" | "menu" | "menubar") => Self::Navigation,
            ("p" | "ul" | "ol" | "li" | "dl" | "dt" | "dd" | "blockquote" | "pre", "" | "list") => {
                Self::Text
            }
            _ if heading_level(name).is_some() => Self::Text,
            _ if is_note(node) => Self::Note,
            ("aside" | "footer" | "dialog", _)
            | (_, "complementary" | "contentinfo" | "banner" | "dialog" | "alertdialog") => {
                Self::Aside
            }
            ("figure" | "figcaption", _) => Self::Figure,
            ("p" | "ul" | "ol" | "li" | "blockquote" | "pre", _) => Self::Text,
            // A `<span>` or a `<font>` that happens to hold blocks.
            _ if !is_block(name) && name != "a" && !name.contains('-') => Self::Text,
            _ => Self::Container,
        }
    }

    /// Whether it marks what surrounds a page's content.
    pub fn is_peripheral(self) -> bool {
        matches!(self, Self::Navigation | Self::Aside)
    }
}

pub fn heading_level(name: &str) -> Option<usize> {
    name.strip_prefix('h')?.parse().ok().filter(|level| (1..=6).contains(level))
}

/// The names by which a URL's fragment can lead to an element.
pub fn anchor_names(node: &NodeRef) -> impl Iterator<Item = String> + use<> {
    let name = node.has_name("a").then(|| node.attr("name")).flatten();
    node.id_attr().into_iter().chain(name).map(String::from)
}

/// Whether the markup itself hides it. Style sheets are not read.
pub fn is_hidden(node: &NodeRef) -> bool {
    node.has_attr("hidden")
        || node.attr("aria-hidden").is_some_and(|value| &*value == "true")
        || has_style(node, "display:none")
}

pub fn has_style(node: &NodeRef, declaration: &str) -> bool {
    node.attr("style").is_some_and(|style| style.replace(' ', "").contains(declaration))
}

#[rustfmt::skip]
pub fn is_block(name: &str) -> bool {
    matches!(
        name,
        "address" | "article" | "aside" | "blockquote" | "body" | "caption" | "center" | "dd"
            | "details" | "dialog" | "div" | "dl" | "dt" | "fieldset" | "figcaption" | "figure"
            | "footer" | "form" | "h1" | "h2" | "h3" | "h4" | "h5" | "h6" | "header" | "hr"
            | "legend" | "li" | "main" | "menu" | "nav" | "ol" | "p" | "pre" | "section"
            | "summary" | "table" | "td" | "th" | "tr" | "ul"
    )
}

/// What is never text to read. Hidden elements are read, as scripts often show them.
#[rustfmt::skip]
pub fn is_unseen(node: &NodeRef, name: &str) -> bool {
    match name {
        "head" | "title" | "style" | "template" | "svg" | "iframe" | "noembed"
            | "noframes" | "select" | "datalist" | "audio" | "video" | "canvas" => true,
        "script" => !math::is_tex_script(node),
        "span" => math::is_drawing(node),
        // A short one only asks for scripts; a long one is the content for those without.
        "noscript" => {
            node.normalized_char_count() < 500
                && !node.descendants_it().any(|inner| inner.has_attr("itemprop"))
        }
        _ => false,
    }
}

/// A warning, a footnote or the like, which belongs to the text even as an `<aside>`.
fn is_note(node: &NodeRef) -> bool {
    const CLASSES: &str = "admonition callout caution danger important note tip warning \
        footnote footnotes footnote-list references";
    const ROLES: &str = "note doc-notice doc-tip doc-footnote doc-endnotes doc-bibliography";
    let has = |attribute, known: &str| {
        let words = node.attr(attribute).unwrap_or_default();
        words.split_whitespace().any(|word| known.split(' ').any(|known| known == word))
    };
    has("class", CLASSES) || has("role", ROLES)
}

//! Formulas, superscripts and subscripts on one line, marked so that no number changes its value.

use dom_query::NodeRef;

use crate::inline::fold;

/// MathJax keeps a formula's source in a script.
pub fn is_tex_script(node: &NodeRef) -> bool {
    node.attr("type").is_some_and(|kind| kind.starts_with("math/tex"))
}

/// KaTeX and MathJax draw a formula again, beside its source.
pub fn is_drawing(node: &NodeRef) -> bool {
    node.has_class("MathJax_Preview")
        || node.has_class("katex-html")
            && node.prev_element_sibling().is_some_and(|source| source.has_class("katex-mathml"))
}

/// A `<math>` or a script of TeX: its source where it has one.
pub fn formula(node: &NodeRef) -> String {
    let is_tex = |node: &NodeRef| node.attr("encoding").is_some_and(|name| name.ends_with("x-tex"));
    let source = node.descendants_it().find(is_tex).map(|annotation| annotation.text());
    let source = source.or_else(|| node.attr("alttext")).filter(|text| !text.trim().is_empty());
    fold(&source.map_or_else(|| linear(node), String::from))
}

fn linear(node: &NodeRef) -> String {
    let Some(name) = node.node_name() else { return node.text().trim().to_owned() };
    let parts: Vec<_> = node.children_it(false).map(|child| (child, linear(&child))).collect();
    let is_part = |(child, text): &(NodeRef, String)| child.is_element() || !text.is_empty();
    let parts: Vec<_> = parts.into_iter().filter(is_part).map(|(_, text)| text).collect();
    match (&*name, parts.as_slice()) {
        ("annotation" | "annotation-xml" | "mphantom", _) => String::new(),
        ("mfrac", [above, below]) => format!("{}/{}", group(above), group(below)),
        ("msup" | "mover", [base, above]) => format!("{}^{}", group(base), group(above)),
        ("msub" | "munder", [base, below]) => format!("{}_{}", group(base), group(below)),
        ("msubsup" | "munderover", [base, below, above]) => {
            format!("{}_{}^{}", group(base), group(below), group(above))
        }
        ("mroot", [base, degree]) => format!("{}^(1/{})", group(base), group(degree)),
        ("msqrt", _) => format!("sqrt({})", parts.join(" ")),
        ("mfenced", _) => format!("({})", parts.join(", ")),
        ("mtr", _) => parts.join(", "),
        ("mtable", _) => parts.join("; "),
        _ => parts.join(" "),
    }
}

/// One number, word or sign, whose end needs no mark.
pub fn is_token(text: &str) -> bool {
    let unsigned = text.trim().trim_start_matches(['-', '−', '+']);
    unsigned.chars().nth(1).is_none()
        || unsigned.chars().all(char::is_numeric)
        || unsigned.chars().all(char::is_alphabetic)
}

fn group(text: &str) -> String {
    if is_token(text) { text.to_owned() } else { format!("({text})") }
}

/// What opens and closes a `<sup>` or a `<sub>` that follows `before`.
pub fn marks(node: &NodeRef, before: &str) -> (&'static str, &'static str) {
    let text = node.text();
    let next = node.next_sibling().filter(NodeRef::is_text).map(|next| next.text());
    let runs_on = next.is_some_and(|next| next.starts_with(char::is_alphanumeric));
    let is_plain = is_token(&text);
    let follows_digit = before.trim_end_matches('*').ends_with(char::is_numeric);
    match (node.has_name("sup"), is_plain && !runs_on) {
        _ if text.trim().is_empty() => ("", ""),
        (true, _) if text.starts_with('[') && text.ends_with(']') => ("^", ""),
        (true, true) => ("^", ""),
        (true, false) => ("^(", ")"),
        // H2O reads well as it is.
        (false, _) if is_plain && !follows_digit => ("", ""),
        (false, true) => ("_", ""),
        (false, false) => ("_(", ")"),
    }
}

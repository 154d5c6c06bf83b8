//! Converts LaTeX to MathML, which browsers typeset natively. The converter's output is not
//! trusted: it is parsed again, and only allowlisted elements and attributes are kept.

use math_core::{LatexToMathML, MathDisplay};

use crate::markup::Node;

const MAX_BYTES: usize = 4000;
const MAX_DEPTH: usize = 48;
/// The converter recurses for each level of a formula and has no depth limit, so it needs a large
/// stack.
const STACK_BYTES: usize = 256 << 20;

const ELEMENTS: &[&str] = &[
    "math",
    "merror",
    "mfrac",
    "mi",
    "mmultiscripts",
    "mn",
    "mo",
    "mover",
    "mpadded",
    "mphantom",
    "mprescripts",
    "mroot",
    "mrow",
    "mspace",
    "msqrt",
    "msub",
    "msubsup",
    "msup",
    "mtable",
    "mtd",
    "mtext",
    "mtr",
    "munder",
    "munderover",
];
const ATTRIBUTES: &[&str] = &[
    "accent",
    "accentunder",
    "columnspan",
    "depth",
    "display",
    "displaystyle",
    "form",
    "height",
    "largeop",
    "linethickness",
    "lspace",
    "mathvariant",
    "maxsize",
    "minsize",
    "movablelimits",
    "rspace",
    "scriptlevel",
    "stretchy",
    "style",
    "symmetric",
    "width",
];

pub(crate) fn to_mathml(source: &str, is_block: bool) -> Option<Node> {
    let display = if is_block { MathDisplay::Block } else { MathDisplay::Inline };
    let convert = || {
        // Browsers' MathML cannot draw a box around a formula.
        let source = source.replace(r"\boxed", "");
        let mathml =
            LatexToMathML::default().convert_with_local_state(&source, display).ok()?.mathml;
        node(roxmltree::Document::parse(&mathml).ok()?.root_element(), 0)
    };
    let thread =
        (source.len() <= MAX_BYTES).then(|| std::thread::Builder::new().stack_size(STACK_BYTES))?;
    std::thread::scope(|scope| thread.spawn_scoped(scope, convert).ok()?.join().ok()?)
}

fn node(xml: roxmltree::Node<'_, '_>, depth: usize) -> Option<Node> {
    if xml.is_text() {
        return Some(Node::Text(xml.text()?.to_owned()));
    } else if depth > MAX_DEPTH || xml.has_tag_name("menclose") {
        // Browsers omit the strike-through of `menclose`, which would change the meaning.
        return None;
    }
    let name = ELEMENTS.iter().find(|it| **it == xml.tag_name().name()).unwrap_or(&"mrow");
    // Without parentheses or escapes, a style cannot contain `url(...)`.
    let value =
        |name: &str| xml.attribute(name).filter(|it| !it.contains(['(', '\\'])).map(str::to_owned);
    let attributes = ATTRIBUTES.iter().filter_map(|name| Some((*name, value(name)?))).collect();
    let children = xml.children().map(|child| node(child, depth + 1)).collect::<Option<_>>()?;
    Some(Node::Element(name, attributes, children))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_formula_that_is_nested_without_end_is_not_set() {
        assert!(to_mathml(r"\frac{1}{\sqrt{x}}", false).is_some());
        for level in ["{", r"\sqrt", "x^{", r"\left("] {
            assert!(to_mathml(&level.repeat(MAX_BYTES / level.len()), false).is_none());
        }
        assert!(to_mathml(&format!("{}x", r"\sqrt ".repeat(600)), false).is_none());
    }

    #[test]
    fn fuzz_a_formula_is_set_or_left() {
        let sample = r"\frac{é}{\sqrt[3]{x_1^2}} \left( \begin{matrix} a & b \\ c \end{matrix} \right) \text{<b>} \color{red}";
        let mut count = 0;
        harness_fuzz::fuzz(1000, &[sample], |source| {
            count += usize::from(to_mathml(source, true).is_some())
        });
        assert!(count > 0);
    }
}

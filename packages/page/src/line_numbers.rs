//! Takes the line numbers out of listings, where they would read as code.
//!
//! A highlighter puts them at the start of each line, in a column beside the code, or in the first
//! cell of each row. Code may start its lines with numbers too, so a number goes only if its markup
//! or its spacing shows that it is no token.

use dom_query::{Document, NodeRef};

use crate::{code, element};

/// The longest number, with its padding.
const MAX_NUMBER_BYTES: usize = 24;

pub fn remove(document: &Document) {
    let elements: Vec<_> = document.root().descendants_it().filter(NodeRef::is_element).collect();
    for node in &elements {
        match &*node.node_name().unwrap_or_default() {
            "table" => from_table(node),
            "pre" | "code" => {
                from_column_before(node);
                from_line_starts(node);
            }
            "div" => from_boxed_lines(node),
            _ => {}
        }
    }
}

/// A table has the numbers in one cell beside all of the code, or has a row for each line.
fn from_table(table: &NodeRef) {
    let groups = table.children_it(false).filter(NodeRef::is_element);
    let rows = groups.flat_map(|group| group.element_children());
    let pairs =
        rows.map(|row| <[NodeRef; 2]>::try_from(row.element_children()).ok().map(Into::into));
    let Some(pairs) = pairs.collect::<Option<Vec<(NodeRef, NodeRef)>>>() else { return };
    let is_in_listing = table.ancestors_it(None).any(|outer| outer.has_name("pre"));
    let is_gutter = |cell: &NodeRef| is_in_listing || is_marked(cell);
    let row_numbers = pairs.iter().map(|(first, _)| row_number(first).filter(|_| is_gutter(first)));
    if let [(numbers, listing)] = pairs[..]
        && (is_gutter(&numbers) || holds(&listing, "pre") && has_lines(&numbers))
        && counts_lines_of(&numbers, &listing)
    {
        numbers.remove_children();
        strip_layout(table);
        if !holds(&listing, "pre") {
            make_listing(&listing);
        }
    } else if row_numbers.collect::<Option<Vec<_>>>().is_some_and(|numbers| is_counting(&numbers)) {
        pairs.iter().for_each(|(number, _)| number.remove_children());
        strip_layout(table);
        table.rename("pre");
    }
}

/// A style sheet may draw the number from an attribute.
fn row_number(cell: &NodeRef) -> Option<u64> {
    let drawn = || with_descendants(cell).find_map(|it| it.attr("data-line-number")?.parse().ok());
    number_in(&cell.text()).or_else(drawn)
}

/// Removes a column of numbers that stands before the listing, or before a box around it.
fn from_column_before(listing: &NodeRef) {
    let is_nested = listing.parent().is_some_and(|parent| parent.has_name("pre"));
    if !listing.has_name("pre") && !is_nested {
        return;
    }
    let column = listing.prev_element_sibling().or_else(|| {
        listing.parent().filter(|parent| parent.has_name("div"))?.prev_element_sibling()
    });
    // A listing of its own may be a program's output.
    let is_column = |column: &NodeRef| {
        let is_listing = with_descendants(column).any(|node| node.has_name("pre"));
        is_marked(column) || !is_listing && has_lines(column)
    };
    if let Some(column) = column.filter(|it| counts_lines_of(it, listing) && is_column(it)) {
        column.remove_children();
    }
}

/// A single number may be a step's.
fn has_lines(column: &NodeRef) -> bool {
    code::text(column).trim().contains('\n')
}

fn counts_lines_of(column: &NodeRef, listing: &NodeRef) -> bool {
    let is_numeric = |node: NodeRef| {
        !node.is_text() || node.text().chars().all(|it| it.is_ascii_digit() || it.is_whitespace())
    };
    if !column.descendants_it().all(is_numeric) {
        return false;
    }
    let numbers: Vec<_> = code::text(column).split_whitespace().filter_map(number_in).collect();
    is_counting(&numbers)
        && (is_marked(column)
            || code::text(listing).trim().lines().count().abs_diff(numbers.len()) <= 1)
}

/// The element that opens a line, and holds only a number or padding.
struct Opener<'a> {
    node: NodeRef<'a>,
    number: Option<u64>,
    /// Whether it holds the space after it or touches the next word, as no token does.
    is_set_apart: bool,
    /// Whether code follows it on its line.
    has_code: bool,
}

#[derive(Default)]
struct Lines<'a> {
    openers: Vec<Opener<'a>>,
    /// What the current line has had so far.
    progress: Progress,
    has_unnumbered_line: bool,
}

#[derive(Default, PartialEq)]
enum Progress {
    #[default]
    Nothing,
    Opener,
    OpenerAndText,
    Text,
}

fn from_line_starts(listing: &NodeRef) {
    let is_nested =
        || listing.ancestors_it(None).any(|it| it.has_name("pre") || it.has_name("code"));
    if listing.first_element_child().is_none() || is_nested() {
        return;
    }
    let mut lines = Lines::default();
    lines.read(listing);
    let numbers: Vec<_> = lines.openers.iter().filter_map(|opener| opener.number).collect();
    if numbers.is_empty() || !lines.openers.iter().any(|opener| opener.has_code) {
        return;
    }
    let are_numbered = numbers.len() > 1
        && is_counting(&numbers)
        && !lines.has_unnumbered_line
        && lines.openers.iter().any(|opener| opener.is_set_apart);
    for Opener { node, number, has_code, .. } in lines.openers {
        // What is all of its line may be the line's own element, which is often marked too.
        let is_beside_line = has_code || !lines.has_unnumbered_line;
        if are_numbered && number.is_some() || is_beside_line && is_marked(&node) {
            node.remove_children();
        }
    }
}

impl<'a> Lines<'a> {
    fn read(&mut self, node: &NodeRef<'a>) {
        for child in node.children_it(false) {
            let Some(name) = child.node_name() else {
                self.read_text(&child.text());
                continue;
            };
            if let Some(opener) =
                (self.progress == Progress::Nothing).then(|| opener(&child)).flatten()
            {
                self.openers.push(opener);
                self.progress = Progress::Opener;
                continue;
            }
            self.read(&child);
            if &*name == "br" || element::is_block(&name) {
                self.progress = Progress::Nothing;
            }
        }
    }

    fn read_text(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            let is_code = !piece.trim().is_empty();
            let is_numbered = matches!(self.progress, Progress::Opener | Progress::OpenerAndText);
            if let Some(opener) = self.openers.last_mut().filter(|_| is_numbered) {
                let touches_word = piece.starts_with(char::is_alphanumeric);
                opener.is_set_apart |= self.progress == Progress::Opener && touches_word;
                opener.has_code |= is_code;
            }
            self.has_unnumbered_line |= is_code && !is_numbered;
            self.progress = match (piece.ends_with('\n'), is_numbered) {
                (true, _) => Progress::Nothing,
                (false, true) => Progress::OpenerAndText,
                (false, false) => Progress::Text,
            };
        }
    }
}

fn opener<'a>(node: &NodeRef<'a>) -> Option<Opener<'a>> {
    // More than one child would make it the whole line.
    let is_thin = with_descendants(node).all(|it| it.children_it(false).nth(1).is_none());
    let text = is_thin.then(|| node.text()).filter(|it| !it.is_empty() && !it.contains('\n'))?;
    // In highlighted Markdown, `1.` starts an item.
    let number = number_in(&text).filter(|_| !text.contains('.') || is_marked(node));
    let is_padding = text.trim().is_empty() && is_marked(node);
    let is_opener = (number.is_some() || is_padding) && !with_descendants(node).any(is_literal);
    let is_set_apart = text.ends_with(char::is_whitespace) || node.has_name("a");
    is_opener.then_some(Opener { node: *node, number, is_set_apart, has_code: false })
}

/// Doxygen and others write no `<pre>`, but a `<div>` for each line, opened by its number.
fn from_boxed_lines(node: &NodeRef) {
    let number = |line: NodeRef| {
        let first = line
            .children_it(false)
            .find(|child| child.first_child().is_some() || child.is_nonempty_text())?;
        opener(&first).filter(|_| line.has_name("div") && is_marked(&first))?.number
    };
    let lines = node.children_it(false).filter(|it| it.is_element() || it.is_nonempty_text());
    let numbers: Option<Vec<_>> = lines.map(number).collect();
    if numbers.is_some_and(|numbers| numbers.len() > 1 && is_counting(&numbers)) {
        make_listing(node);
        from_line_starts(node);
    }
}

/// Turns an element whose lines are `<div>`s into a `<pre>`.
fn make_listing(node: &NodeRef) {
    let holds_lines = |node: &NodeRef| node.children_it(false).any(|child| child.has_name("div"));
    let holders: Vec<_> = with_descendants(node).filter(holds_lines).collect();
    holders.iter().for_each(remove_blank_children);
    node.rename("pre");
}

/// Removes the white space between rows and cells, which would show inside a `<pre>`.
fn strip_layout(table: &NodeRef) {
    let is_layout = |it: &NodeRef| ["table", "tbody", "tr"].iter().any(|name| it.has_name(name));
    let holders: Vec<_> = with_descendants(table).filter(is_layout).collect();
    holders.iter().for_each(remove_blank_children);
}

fn remove_blank_children(node: &NodeRef) {
    let is_blank = |child: &NodeRef| child.is_text() && !child.is_nonempty_text();
    node.children().into_iter().filter(is_blank).for_each(|child| child.remove_from_parent());
}

/// Whether the markup calls a number a line's, or keeps it from being copied with the code.
fn is_marked(node: &NodeRef) -> bool {
    let names_numbers = |class: &str| {
        let class = class.replace(['-', '_'], "").to_lowercase();
        ["lineno", "linenum", "gutter", "selectnone"].iter().any(|word| class.contains(word))
            || ["ln", "lnt", "lnr", "gl"].contains(&class.as_str())
    };
    let is_marked = |node: NodeRef| {
        node.has_attr("data-line-number")
            || element::is_hidden(&node)
            || element::has_style(&node, "user-select:none")
            || node.class().is_some_and(|classes| classes.split_whitespace().any(names_numbers))
    };
    std::iter::successors(Some(*node), NodeRef::first_element_child).take(3).any(is_marked)
}

/// Whether a highlighter coloured it as a number in the code.
fn is_literal(node: NodeRef) -> bool {
    let is_token =
        ["m", "mi", "il", "dv", "number", "hljs-number"].iter().any(|it| node.has_class(it));
    is_token && !is_marked(&node)
}

fn number_in(text: &str) -> Option<u64> {
    let digits = text.trim().trim_end_matches([':', '.', '|']).trim_end();
    let is_plain = text.len() <= MAX_NUMBER_BYTES && digits.bytes().all(|it| it.is_ascii_digit());
    digits.parse().ok().filter(|_| is_plain)
}

fn is_counting(numbers: &[u64]) -> bool {
    !numbers.is_empty() && numbers.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(1))
}

fn holds(node: &NodeRef, name: &str) -> bool {
    node.descendants_it().any(|inner| inner.has_name(name))
}

fn with_descendants<'a>(node: &NodeRef<'a>) -> impl Iterator<Item = NodeRef<'a>> {
    std::iter::once(*node).chain(node.descendants_it())
}

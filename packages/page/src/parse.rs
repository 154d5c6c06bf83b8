//! Builds a page's tree, unless it would overflow the stack or take too long.

use std::cell::Cell;

use dom_query::{Document, NodeId};
use html5ever::ParseOpts;
use html5ever::tendril::TendrilSink;
use html5ever::tree_builder::{Tracer, TreeBuilderOpts};

const MAX_BYTES: usize = 16 << 20;
const MAX_NODES: usize = 1_000_000;
/// What walks the tree recurses, on a stack of 1 MiB.
const MAX_DEPTH: usize = 256;
const PIECE_BYTES: usize = 4096;

#[derive(Debug, Clone, Copy)]
pub enum Excess {
    Size,
    Depth,
}

pub fn bounded(html: &str) -> Result<Document, Excess> {
    if html.len() > MAX_BYTES || html.matches('<').count() > MAX_NODES {
        return Err(Excess::Size);
    }
    let tree_builder = TreeBuilderOpts { scripting_enabled: false, ..TreeBuilderOpts::default() };
    let options = ParseOpts { tree_builder, ..ParseOpts::default() };
    let mut parser = html5ever::parse_document(Document::default(), options);
    let mut rest = html;
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
        parser.process(piece.into());
        rest = after;
        // Each tag costs the parser a look at all that are open, so it is stopped early.
        let open = OpenElements::default();
        parser.tokenizer.sink.trace_handles(&open);
        if open.0.get() > 2 * MAX_DEPTH {
            return Err(Excess::Depth);
        }
    }
    let document = parser.finish();
    if is_too_deep(&document) { Err(Excess::Depth) } else { Ok(document) }
}

fn is_too_deep(document: &Document) -> bool {
    let mut level = vec![document.root()];
    for _ in 0..MAX_DEPTH {
        level = level.iter().flat_map(|node| node.children_it(false)).collect();
    }
    !level.is_empty()
}

#[derive(Default)]
struct OpenElements(Cell<usize>);

impl Tracer for OpenElements {
    type Handle = NodeId;

    fn trace_handle(&self, _: &NodeId) {
        self.0.set(self.0.get() + 1);
    }
}

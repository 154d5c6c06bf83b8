//! Writes SmartArt as a nested list. Its data is a set of points, and connections between them.

use std::collections::{HashMap, HashSet};

use super::text::plain_text;
use crate::container::Part;
use crate::markdown::{Blocks, one_line};
use crate::xml::Element;

const MAX_DEPTH: usize = 16;

pub fn convert(part: &Part, blocks: &mut Blocks) {
    let root = part.xml("a SmartArt diagram");
    let points = &root.child("ptLst").children;
    let by_id: HashMap<_, _> = points.iter().map(|it| (it.attribute("modelId"), it)).collect();
    let is_parenthood = |it: &&Element| matches!(it.attribute("type"), None | Some("parOf"));
    let mut connections =
        Vec::from_iter(root.child("cxnLst").children.iter().filter(is_parenthood));
    connections.sort_by_key(|it| it.number::<u32>("srcOrd"));
    let mut children = HashMap::<_, Vec<&Element>>::new();
    for connection in connections {
        let child = by_id.get(&connection.attribute("destId"));
        children.entry(connection.attribute("srcId")).or_default().extend(child);
    }

    // The walk starts at the root, and then takes up any point that it has not reached.
    let roots = points.iter().filter(|it| it.attribute("type") == Some("doc"));
    let mut pending = Vec::from_iter(roots.chain(points).rev().map(|point| (point, 0)));
    let mut seen = HashSet::new();
    let mut list = Blocks::default();
    while let Some((point, mut depth)) = pending.pop() {
        let id = point.attribute("modelId");
        if !seen.insert(id) {
            continue;
        }
        let text = one_line(&plain_text(point.child("t")));
        if !text.is_empty() {
            list.item(depth.min(MAX_DEPTH), "-", part.container.admit(&text));
            depth += 1;
        }
        pending.extend(children.get(&id).into_iter().flatten().rev().map(|child| (*child, depth)));
    }
    blocks.labelled("SmartArt", &list.finish());
}

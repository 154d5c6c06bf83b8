//! The part of the conversation that is on the screen. Only that part is laid out.

use std::collections::HashMap;
use std::rc::Rc;

use harness_chat::{Chat, Entry, Highlighter};
use ratatui::layout::Size;
use ratatui::text::Line;

use crate::layout::{self, Shape};

type Lines = Rc<[Line<'static>]>;
/// A block, and a row of it. The first block is the greeting, and each other one is an item.
type Position = (usize, usize);

#[derive(Default)]
pub(crate) struct Window {
    /// `None` while it follows the end.
    pinned: Option<Position>,
    /// Rows to go by at the next frame.
    scrolled: isize,
    /// As of the last frame.
    top: Position,
    height: usize,
    is_unfolded: bool,
    /// What `laid_out` holds for.
    conditions: (u64, Shape),
    /// By block, each with its revision. Those of the last frame wait in `spare` to be used again.
    laid_out: HashMap<usize, (u64, Lines)>,
    spare: HashMap<usize, (u64, Lines)>,
    highlighter: Highlighter,
}

impl Window {
    pub(crate) fn scroll(&mut self, rows: isize) {
        self.scrolled += rows;
    }

    pub(crate) fn turn_page(&mut self, pages: isize) {
        self.scroll(pages * self.height.saturating_sub(2).max(1) as isize);
    }

    pub(crate) fn go_to_start(&mut self) {
        (self.pinned, self.scrolled) = (Some((0, 0)), 0);
    }

    pub(crate) fn follow(&mut self) {
        (self.pinned, self.scrolled) = (None, 0);
    }

    pub(crate) fn is_following(&self) -> bool {
        self.pinned.is_none()
    }

    pub(crate) fn toggle_folds(&mut self) {
        self.is_unfolded = !self.is_unfolded;
    }

    /// Its first row is an empty one.
    pub(crate) fn hides_start_of(&self, item: usize) -> bool {
        self.top > (item + 1, 1)
    }

    pub(crate) fn lines(&mut self, chat: &Chat, size: Size) -> Vec<Line<'static>> {
        let (epoch, blocks) = chat.view(|view| (view.epoch, view.items.len() + 1));
        let conditions = (epoch, Shape { width: size.width, is_unfolded: self.is_unfolded });
        if epoch != self.conditions.0 {
            self.follow();
        }
        self.spare = std::mem::take(&mut self.laid_out);
        if std::mem::replace(&mut self.conditions, conditions) != conditions {
            self.spare.clear();
        }

        self.height = size.height.into();
        let end = self.moved(chat, (blocks, 0), -(self.height as isize), blocks);
        let scrolled = std::mem::take(&mut self.scrolled);
        self.top = self.moved(chat, self.pinned.unwrap_or(end), scrolled, blocks).min(end);
        self.pinned = (self.top < end).then_some(self.top);

        let (mut lines, (first, mut skipped)) = (Vec::new(), self.top);
        for block in first..blocks {
            let room = self.height - lines.len();
            if room == 0 {
                break;
            }
            lines.extend(
                self.block(chat, block)
                    .iter()
                    .skip(std::mem::take(&mut skipped))
                    .take(room)
                    .cloned(),
            );
        }
        lines
    }

    fn moved(
        &mut self,
        chat: &Chat,
        (mut block, row): Position,
        rows: isize,
        blocks: usize,
    ) -> Position {
        // A block may have shrunk since.
        let mut row = row.min(self.block(chat, block).len()) as isize + rows;
        while row < 0 && block > 0 {
            block -= 1;
            row += self.block(chat, block).len() as isize;
        }
        while block < blocks
            && let height = self.block(chat, block).len() as isize
            && row >= height
        {
            (block, row) = (block + 1, row - height);
        }
        (block, row.max(0) as usize)
    }

    fn block(&mut self, chat: &Chat, block: usize) -> Lines {
        let shape = self.conditions.1;
        let Some(at) = block.checked_sub(1) else {
            return layout::greeting(&chat.view(|view| view.status.folder.clone()), shape).into();
        };
        let found = chat.view(|view| {
            let previous = at.checked_sub(1).and_then(|it| view.items.get(it));
            Some((
                view.items.get(at)?.clone(),
                previous.is_some_and(|it| matches!(*it.entry, Entry::Call(_))),
            ))
        });
        let Some((item, follows_call)) = found else { return Lines::default() };
        let known = self.laid_out.remove(&block).or_else(|| self.spare.remove(&block));
        let lines = match known {
            Some((revision, lines)) if revision == item.revision => lines,
            _ => layout::entry(&item.entry, follows_call, shape, &mut self.highlighter).into(),
        };
        self.laid_out.insert(block, (item.revision, Rc::clone(&lines)));
        lines
    }
}

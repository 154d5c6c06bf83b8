//! The part of the conversation that is on the screen. Only that part is laid out.

use std::collections::HashMap;
use std::rc::Rc;

use harness_chat::{Chat, Entry, Highlighter};
use ratatui::layout::Size;
use ratatui::text::Line;

use crate::layout::{self, LayoutOptions};

type Lines = Rc<[Line<'static>]>;
/// A block's index, and a row within it. Block 0 is the greeting, and block `n` is item `n - 1`.
type Position = (usize, usize);

#[derive(Default)]
pub(crate) struct Viewport {
    /// The position that the user scrolled to, or `None` while the viewport follows the end.
    pinned: Option<Position>,
    /// The number of rows to scroll at the next frame.
    pending_scroll: isize,
    /// The position of the top row in the last frame.
    top: Position,
    height: usize,
    is_unfolded: bool,
    /// The view's epoch and the layout options that the cached lines are valid for.
    cache_key: (u64, LayoutOptions),
    /// The lines and revision of each block used in this frame. `previous_cache` holds those of the
    /// last frame for reuse.
    cache: HashMap<usize, (u64, Lines)>,
    previous_cache: HashMap<usize, (u64, Lines)>,
    highlighter: Highlighter,
}

impl Viewport {
    pub(crate) fn scroll(&mut self, rows: isize) {
        self.pending_scroll += rows;
    }

    pub(crate) fn turn_page(&mut self, pages: isize) {
        self.scroll(pages * self.height.saturating_sub(2).max(1) as isize);
    }

    pub(crate) fn go_to_start(&mut self) {
        (self.pinned, self.pending_scroll) = (Some((0, 0)), 0);
    }

    pub(crate) fn follow(&mut self) {
        (self.pinned, self.pending_scroll) = (None, 0);
    }

    pub(crate) fn is_following(&self) -> bool {
        self.pinned.is_none()
    }

    pub(crate) fn toggle_folds(&mut self) {
        self.is_unfolded = !self.is_unfolded;
    }

    /// Returns whether the start of `item` is above the viewport, ignoring its blank first row.
    pub(crate) fn hides_start_of(&self, item: usize) -> bool {
        self.top > (item + 1, 1)
    }

    pub(crate) fn lines(&mut self, chat: &Chat, size: Size) -> Vec<Line<'static>> {
        let (epoch, blocks) = chat.view(|view| (view.epoch, view.items.len() + 1));
        let cache_key = (epoch, LayoutOptions { width: size.width, is_unfolded: self.is_unfolded });
        if epoch != self.cache_key.0 {
            self.follow();
        }
        self.previous_cache = std::mem::take(&mut self.cache);
        if std::mem::replace(&mut self.cache_key, cache_key) != cache_key {
            self.previous_cache.clear();
        }

        self.height = size.height.into();
        let end = self.moved(chat, (blocks, 0), -(self.height as isize), blocks);
        let pending_scroll = std::mem::take(&mut self.pending_scroll);
        self.top = self.moved(chat, self.pinned.unwrap_or(end), pending_scroll, blocks).min(end);
        self.pinned = (self.top < end).then_some(self.top);

        let mut lines = Vec::new();
        let (first, mut skipped) = self.top;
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
        // The block may have shrunk since the position was recorded.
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
        let options = self.cache_key.1;
        let Some(at) = block.checked_sub(1) else {
            return layout::greeting(&chat.view(|view| view.status.folder.clone()), options).into();
        };
        let found = chat.view(|view| {
            let previous =
                view.items.get(..at)?.iter().rfind(|it| !matches!(*it.entry, Entry::Hidden));
            Some((
                view.items.get(at)?.clone(),
                previous.is_some_and(|it| matches!(*it.entry, Entry::Call(_))),
            ))
        });
        let Some((item, follows_call)) = found else { return Lines::default() };
        let has_timer = matches!(&*item.entry, Entry::Call(call) if call.started.is_some());
        let earlier = self.previous_cache.remove(&block).filter(|_| !has_timer);
        let known = self.cache.remove(&block).or(earlier);
        let lines = match known {
            Some((revision, lines)) if revision == item.revision => lines,
            _ => layout::entry(&item.entry, follows_call, options, &mut self.highlighter).into(),
        };
        self.cache.insert(block, (item.revision, Rc::clone(&lines)));
        lines
    }
}

//! The bare text of a page that is too much for a tree, in one pass over its tags.

use std::cell::{Cell, RefCell};

use html5ever::tokenizer::states::RawKind;
use html5ever::tokenizer::{
    BufferQueue, TagKind, Token, TokenSink, TokenSinkResult, Tokenizer, TokenizerOpts,
};

use crate::parse::Excess;
use crate::{Page, element, inline};

/// The text of a piece of markup, on one line.
pub fn bare_text(markup: &str) -> String {
    inline::fold(&collect(markup).text.take())
}

pub fn page(html: &str, excess: Excess) -> Page {
    let collected = collect(html);
    let reason = match excess {
        Excess::Size => "Too large",
        Excess::Depth => "Nested too deeply",
    };
    let mut markdown = format!("[{reason} for Markdown: the whole page's text, with no links.]\n");
    for line in collected.text.take().lines().map(inline::fold).filter(|line| !line.is_empty()) {
        markdown.push('\n');
        markdown.push_str(&line);
    }
    let title = Some(inline::fold(&collected.title.take())).filter(|title| !title.is_empty());
    Page { title, ..Page::plain(markdown) }
}

fn collect(html: &str) -> Collector {
    let input = BufferQueue::default();
    input.push_back(html.into());
    let tokenizer = Tokenizer::new(Collector::default(), TokenizerOpts::default());
    // It pauses only where the sink asks it to.
    let _ = tokenizer.feed(&input);
    tokenizer.end();
    tokenizer.sink
}

#[derive(Default, Clone, Copy)]
enum Place {
    #[default]
    Text,
    Title,
    Unseen,
}

#[derive(Default)]
struct Collector {
    place: Cell<Place>,
    title: RefCell<String>,
    text: RefCell<String>,
}

impl TokenSink for Collector {
    type Handle = ();

    fn process_token(&self, token: Token, _line: u64) -> TokenSinkResult<()> {
        match (token, self.place.get()) {
            (Token::CharacterTokens(text), Place::Text) => self.text.borrow_mut().push_str(&text),
            (Token::CharacterTokens(text), Place::Title) => self.title.borrow_mut().push_str(&text),
            (Token::TagToken(tag), _) => {
                self.place.set(Place::Text);
                let opens = tag.kind == TagKind::StartTag && !tag.self_closing;
                match &*tag.name {
                    "script" | "style" if opens => {
                        self.place.set(Place::Unseen);
                        return TokenSinkResult::RawData(RawKind::Rawtext);
                    }
                    "title" if opens && self.title.borrow().is_empty() => {
                        self.place.set(Place::Title);
                    }
                    "td" | "th" => self.text.borrow_mut().push(' '),
                    name if name == "br" || element::is_block(name) => {
                        self.text.borrow_mut().push('\n');
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        TokenSinkResult::Continue
    }
}

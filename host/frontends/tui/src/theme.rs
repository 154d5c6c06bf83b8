//! The text styles. They use only the terminal's sixteen colours, so that light and dark themes
//! both work. No information is conveyed by colour alone.

use harness_chat::Token;
use ratatui::style::Style;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dim();
pub(crate) const ACCENT: Style = Style::new().cyan();
pub(crate) const GOOD: Style = Style::new().green();
pub(crate) const BAD: Style = Style::new().red();
pub(crate) const WARNING: Style = Style::new().yellow();

pub(crate) fn of(token: Token) -> Style {
    match token {
        Token::Plain => PLAIN,
        Token::Comment => DIM.italic(),
        Token::String | Token::Added => GOOD,
        Token::Constant => WARNING,
        Token::Keyword => PLAIN.magenta(),
        Token::Function => PLAIN.blue(),
        Token::Type => ACCENT,
        Token::Removed => BAD,
    }
}

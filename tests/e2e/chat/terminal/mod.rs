//! `harness` on a pseudo-terminal.

mod commands;
mod drawing;
mod habits;
mod keys;
mod lifetime;
mod modes;
mod rewind;
mod steering;
mod text;
mod turns;
mod typing;

use harness_test_support::{ModelServer, Scratch, Terminal};

use crate::conversations::against;

const ESC: &str = "\x1b";
const TAB: &str = "\t";
const SHIFT_TAB: &str = "\x1b[Z";
const UP: &str = "\x1b[A";
const DOWN: &str = "\x1b[B";
const PAGE_UP: &str = "\x1b[5~";
const CTRL_C: &str = "\x03";
const CTRL_O: &str = "\x0f";
/// What the empty input says when nothing runs.
pub const READY: &str = "Message, /command or @file";
const SIZE: (u16, u16) = (100, 50);

#[track_caller]
fn open(scratch: &Scratch, server: &ModelServer, arguments: &[&str]) -> Terminal {
    let terminal = Terminal::start(&mut against(scratch, server, arguments), SIZE);
    terminal.shows(READY);
    terminal
}

/// The first cell of these words.
#[track_caller]
fn cell_of(terminal: &Terminal, words: &str) -> vt100::Cell {
    let text = terminal.shows(words).text();
    let (row, line) = text.lines().enumerate().find(|(_, line)| line.contains(words)).unwrap();
    let column = line[..line.find(words).unwrap()].chars().count();
    terminal.screen().cell(row as u16, column as u16).unwrap().clone()
}

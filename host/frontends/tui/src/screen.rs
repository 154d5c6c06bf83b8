//! Puts the terminal in raw mode on the alternate screen, and restores it afterwards.

use std::io::{self, BufWriter, Stdout, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, EnableBracketedPaste, EnableFocusChange,
    KeyboardEnhancementFlags, PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
};
use crossterm::style::Print;
use crossterm::terminal::{
    self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen, SetTitle,
};
use crossterm::{cursor, execute, queue};
use ratatui::backend::CrosstermBackend;
use ratatui::style::Color;
use ratatui::{Frame, Terminal};
use rustix::process::{Signal, kill_current_process_group};

/// Enables reports of mouse buttons and the wheel only. crossterm's own command would also report
/// every mouse movement.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";
/// The terminal keeps a stack of titles, so the user's own comes back afterwards.
const SAVE_TITLE: &str = "\x1b[22;0t";
const RESTORE_TITLE: &str = "\x1b[23;0t";
/// The output buffer is large enough to send a frame in one write.
const BUFFER_BYTES: usize = 64 << 10;

static IS_SET_UP: AtomicBool = AtomicBool::new(false);
/// Panic messages, held until the terminal is restored, since they would vanish with the alternate
/// screen.
static PANICS: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub(crate) struct Screen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    has_colours: bool,
    /// The window's title, as it was last set.
    title: String,
}

impl Screen {
    pub(crate) fn enter() -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| match PANICS.lock() {
            Ok(mut panics) if IS_SET_UP.load(Relaxed) => panics.push(panic.to_string()),
            _ => report(panic),
        }));
        let has_colours = std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
        let screen = Self { terminal: new_terminal()?, has_colours, title: String::new() };
        set_up_terminal().map(|()| screen)
    }

    pub(crate) fn draw(&mut self, draw: impl FnOnce(&mut Frame<'_>)) -> io::Result<()> {
        let drawn = self.terminal.draw(|frame| {
            draw(frame);
            if !self.has_colours {
                frame.buffer_mut().content.iter_mut().for_each(|cell| cell.fg = Color::Reset);
            }
        });
        drawn.map(drop)
    }

    /// Clears the screen and forces a full redraw. ratatui's own method is avoided because it
    /// queries the cursor position.
    pub(crate) fn clear(&mut self) -> io::Result<()> {
        (self.terminal, self.title) = (new_terminal()?, String::new());
        execute!(io::stdout(), Clear(ClearType::All))
    }

    /// `title` must hold no control characters.
    pub(crate) fn set_title(&mut self, title: &str) -> io::Result<()> {
        if self.title == title {
            return Ok(());
        }
        title.clone_into(&mut self.title);
        execute!(io::stdout(), SetTitle(title))
    }

    /// Rings the bell, and shows a desktop notification in the terminals that have them (OSC 9).
    pub(crate) fn notify(&self, text: &str) -> io::Result<()> {
        execute!(io::stdout(), Print(format_args!("\x1b]9;{text}\x1b\\\x07")))
    }

    /// Has the terminal put `text` on the clipboard (OSC 52), which also works over SSH.
    pub(crate) fn copy(&self, text: &str) -> io::Result<()> {
        execute!(io::stdout(), Print(format_args!("\x1b]52;c;{}\x1b\\", STANDARD.encode(text))))
    }

    /// Restores the terminal for as long as `program` takes, so that another program can use it.
    pub(crate) async fn lend_to<T>(&mut self, program: impl Future<Output = T>) -> io::Result<T> {
        restore_terminal();
        let result = program.await;
        set_up_terminal()?;
        self.clear().map(|()| result)
    }

    /// Suspends the process group, as Ctrl+Z does in a shell. Returns after `fg`.
    pub(crate) fn suspend(&mut self) -> io::Result<()> {
        restore_terminal();
        kill_current_process_group(Signal::TSTP)?;
        set_up_terminal()?;
        self.clear()
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        restore_terminal();
    }
}

fn new_terminal() -> io::Result<Terminal<CrosstermBackend<BufWriter<Stdout>>>> {
    Terminal::new(CrosstermBackend::new(BufWriter::with_capacity(BUFFER_BYTES, io::stdout())))
}

fn set_up_terminal() -> io::Result<()> {
    terminal::enable_raw_mode()?;
    IS_SET_UP.store(true, Relaxed);
    // These flags let a terminal that supports them distinguish Shift+Enter from Enter.
    let keys = PushKeyboardEnhancementFlags(KeyboardEnhancementFlags::DISAMBIGUATE_ESCAPE_CODES);
    execute!(
        io::stdout(),
        EnterAlternateScreen,
        Clear(ClearType::All),
        Print(SAVE_TITLE),
        EnableBracketedPaste,
        EnableFocusChange,
        keys,
        Print(MOUSE_ON)
    )
}

/// Restores the terminal and prints any held panics. Each step is tried even if another fails.
fn restore_terminal() {
    if IS_SET_UP.swap(false, Relaxed) {
        let mut out = io::stdout();
        let _ = queue!(
            out,
            Print(MOUSE_OFF),
            PopKeyboardEnhancementFlags,
            DisableFocusChange,
            DisableBracketedPaste,
            SetTitle(""),
            Print(RESTORE_TITLE),
            LeaveAlternateScreen,
            cursor::Show
        );
        let _ = (out.flush(), terminal::disable_raw_mode());
        for panic in PANICS.lock().map(|mut it| std::mem::take(&mut *it)).unwrap_or_default() {
            let _ = writeln!(io::stderr(), "{}", harness_display::escape_controls(&panic));
        }
    }
}

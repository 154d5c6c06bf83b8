//! Puts the terminal in raw mode on the alternate screen, and restores it afterwards.

use std::io::{self, BufWriter, Stdout, Write};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crossterm::event::{
    DisableBracketedPaste, EnableBracketedPaste, Event, KeyboardEnhancementFlags,
    PopKeyboardEnhancementFlags, PushKeyboardEnhancementFlags,
};
use crossterm::style::Print;
use crossterm::terminal::{self, Clear, ClearType, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute, queue};
use ratatui::backend::CrosstermBackend;
use ratatui::style::Color;
use ratatui::{Frame, Terminal};
use rustix::process::{Signal, kill_current_process_group};
use tokio::sync::mpsc;

/// Enables reports of mouse buttons and the wheel only. crossterm's own command would also report
/// every mouse movement.
const MOUSE_ON: &str = "\x1b[?1000h\x1b[?1006h";
const MOUSE_OFF: &str = "\x1b[?1006l\x1b[?1000l";
/// The output buffer is large enough to send a frame in one write.
const BUFFER_BYTES: usize = 64 << 10;

static IS_SET_UP: AtomicBool = AtomicBool::new(false);
/// Panic messages, held until the terminal is restored, since they would vanish with the alternate
/// screen.
static PANICS: Mutex<Vec<String>> = Mutex::new(Vec::new());

pub(crate) struct Screen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    has_colours: bool,
}

impl Screen {
    pub(crate) fn enter() -> io::Result<Self> {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| match PANICS.lock() {
            Ok(mut panics) if IS_SET_UP.load(Relaxed) => panics.push(panic.to_string()),
            _ => report(panic),
        }));
        let has_colours = std::env::var_os("NO_COLOR").is_none_or(|it| it.is_empty());
        let screen = Self { terminal: new_terminal()?, has_colours };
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
        self.terminal = new_terminal()?;
        execute!(io::stdout(), Clear(ClearType::All))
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

/// Reads terminal events on a separate thread. The channel closes when the terminal does.
pub(crate) fn events() -> io::Result<mpsc::UnboundedReceiver<Event>> {
    let (sender, events) = mpsc::unbounded_channel();
    // The first poll starts listening for resizes, which must happen before the first frame.
    crossterm::event::poll(std::time::Duration::ZERO)?;
    let read = move || while crossterm::event::read().is_ok_and(|it| sender.send(it).is_ok()) {};
    std::thread::Builder::new().spawn(read).map(|_| events)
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
        EnableBracketedPaste,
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
            DisableBracketedPaste,
            LeaveAlternateScreen,
            cursor::Show
        );
        let _ = (out.flush(), terminal::disable_raw_mode());
        for panic in PANICS.lock().map(|mut it| std::mem::take(&mut *it)).unwrap_or_default() {
            let _ = writeln!(io::stderr(), "{}", harness_display::escape_controls(&panic));
        }
    }
}

//! A program on a real pseudo-terminal, and the screen that an emulator makes of what it writes.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal};
use rustix::pty;
use rustix::termios::{self, LocalModes, Winsize};

const PATIENCE: Duration = Duration::from_secs(120);

pub struct Terminal {
    child: Child,
    keyboard: File,
    output: Arc<(Mutex<Output>, Condvar)>,
    reader: Option<JoinHandle<()>>,
}

struct Output {
    emulator: vt100::Parser,
    bytes: Vec<u8>,
    has_ended: bool,
}

/// Our side, and the program's.
pub fn open_pty() -> (File, File) {
    // On macOS, `posix_openpt` takes no flag to close the descriptor on exec.
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let ours = rustix::fs::open("/dev/ptmx", flags, Mode::empty()).unwrap();
    pty::unlockpt(&ours).unwrap();
    let name = pty::ptsname(&ours, Vec::new()).unwrap();
    (ours.into(), rustix::fs::open(&name, flags, Mode::empty()).unwrap().into())
}

impl Terminal {
    pub fn start(command: &mut Command, (columns, rows): (u16, u16)) -> Self {
        let (keyboard, theirs) = open_pty();
        termios::tcsetwinsize(&keyboard, size(columns, rows)).unwrap();
        let side = || theirs.try_clone().unwrap();
        command.stdin(side()).stdout(side()).stderr(side());
        let take_control = || {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(rustix::stdio::stdin())?)
        };
        #[allow(unsafe_code, reason = "only so does a child get a terminal of its own")]
        // SAFETY: between fork and exec it makes two system calls, and allocates nothing.
        let child = unsafe { command.pre_exec(take_control) }.spawn().unwrap();
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());

        let output = Output {
            emulator: vt100::Parser::new(positive(rows), positive(columns), 0),
            bytes: Vec::new(),
            has_ended: false,
        };
        let output = Arc::new((Mutex::new(output), Condvar::new()));
        let (mut screen, shared) = (keyboard.try_clone().unwrap(), Arc::clone(&output));
        let reader = std::thread::spawn(move || {
            let mut piece = vec![0; 1 << 16];
            loop {
                let length = screen.read(&mut piece).unwrap_or(0);
                let mut output = shared.0.lock().unwrap();
                output.emulator.process(&piece[..length]);
                output.bytes.extend(&piece[..length]);
                output.has_ended = length == 0;
                shared.1.notify_all();
                if output.has_ended {
                    break;
                }
            }
        });
        Self { child, keyboard, output, reader: Some(reader) }
    }

    pub fn press(&self, keys: &str) -> &Self {
        (&self.keyboard).write_all(keys.as_bytes()).unwrap();
        self
    }

    /// With Enter after it.
    pub fn send(&self, line: &str) -> &Self {
        self.press(line).press("\r")
    }

    /// Only once the echo is off, as what is typed before that is dropped.
    pub fn send_secret(&self, line: &str) -> &Self {
        let echoes =
            || termios::tcgetattr(&self.keyboard).unwrap().local_modes.contains(LocalModes::ECHO);
        crate::eventually(|| (!echoes()).then(|| self.send(line)), || self.text())
    }

    pub fn paste(&self, text: &str) -> &Self {
        self.press(&format!("\x1b[200~{text}\x1b[201~"))
    }

    pub fn resize(&self, columns: u16, rows: u16) -> &Self {
        self.output
            .0
            .lock()
            .unwrap()
            .emulator
            .screen_mut()
            .set_size(positive(rows), positive(columns));
        termios::tcsetwinsize(&self.keyboard, size(columns, rows)).unwrap();
        self
    }

    pub fn signal(&self, signal: Signal) -> &Self {
        rustix::process::kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    /// Waits until the screen has these words.
    #[track_caller]
    pub fn shows(&self, words: &str) -> &Self {
        self.until(&format!("{words:?}"), |screen| text_of(screen).contains(words))
    }

    /// Waits until it has them no more.
    #[track_caller]
    pub fn hides(&self, words: &str) -> &Self {
        self.until(&format!("no {words:?}"), |screen| !text_of(screen).contains(words))
    }

    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&vt100::Screen) -> bool) -> &Self {
        let waits = |output: &mut Output| !output.has_ended && !holds(output.emulator.screen());
        let output = self
            .output
            .1
            .wait_timeout_while(self.output.0.lock().unwrap(), PATIENCE, waits)
            .unwrap()
            .0;
        let (does_hold, text) =
            (holds(output.emulator.screen()), text_of(output.emulator.screen()));
        drop(output);
        assert!(does_hold, "expected {what} on the screen:\n{text}");
        self
    }

    pub fn screen(&self) -> vt100::Screen {
        self.output.0.lock().unwrap().emulator.screen().clone()
    }

    pub fn text(&self) -> String {
        text_of(&self.screen())
    }

    /// All that the program wrote.
    pub fn written(&self) -> String {
        String::from_utf8_lossy(&self.output.0.lock().unwrap().bytes).into_owned()
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Waits for the end, checks that the terminal is as it was, and returns the exit status.
    #[track_caller]
    pub fn end(&mut self) -> Option<i32> {
        let text = self.text();
        let status =
            crate::eventually(|| self.child.try_wait().unwrap(), || format!("the end of:\n{text}"));
        self.reader.take().unwrap().join().unwrap();
        let (screen, modes) =
            (self.screen(), termios::tcgetattr(&self.keyboard).unwrap().local_modes);
        assert!(modes.contains(LocalModes::ECHO | LocalModes::ICANON | LocalModes::ISIG));
        assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
        assert_eq!(screen.mouse_protocol_mode(), vt100::MouseProtocolMode::None);
        status.code()
    }
}

fn text_of(screen: &vt100::Screen) -> String {
    screen.rows(0, screen.size().1.get()).map(|row| format!("{}\n", row.trim_end())).collect()
}

fn positive(length: u16) -> std::num::NonZeroU16 {
    length.try_into().unwrap()
}

fn size(columns: u16, rows: u16) -> Winsize {
    Winsize { ws_col: columns, ws_row: rows, ws_xpixel: 0, ws_ypixel: 0 }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

impl std::fmt::Debug for Terminal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.text())
    }
}

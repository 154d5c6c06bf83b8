//! What differs between operating systems.

/// The commands that reach a desktop's clipboard.
pub(crate) struct Desktop {
    pub(crate) copies_text: &'static [&'static str],
    pub(crate) pastes_picture: &'static [&'static str],
}

const MACOS: Desktop = Desktop { copies_text: &["pbcopy"], pastes_picture: &["pngpaste", "-"] };
const WAYLAND: Desktop =
    Desktop { copies_text: &["wl-copy"], pastes_picture: &["wl-paste", "--type", "image/png"] };
const X11: Desktop = Desktop {
    copies_text: &["xclip", "-selection", "clipboard"],
    pastes_picture: &["xclip", "-selection", "clipboard", "-target", "image/png", "-out"],
};

pub(crate) fn desktop() -> Desktop {
    match std::env::var_os("WAYLAND_DISPLAY") {
        _ if cfg!(target_os = "macos") => MACOS,
        Some(_) => WAYLAND,
        None => X11,
    }
}

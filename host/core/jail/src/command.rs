//! The description of a command to run in a jail.

use std::path::PathBuf;
use std::time::Duration;

/// A placeholder for `argv[0]` that is replaced with the path of the jail's shell.
pub const SHELL: &str = "$SHELL";

/// A command to run in a jail.
#[derive(Debug, Clone, Default)]
pub struct Command {
    /// The program and its arguments. The program may be [`SHELL`].
    pub argv: Vec<String>,
    /// The working directory, as a canonical path.
    pub workdir: PathBuf,
    pub env: Vec<(String, String)>,
    /// The columns and rows of the terminal to run it in. Without one, it gets pipes.
    pub terminal: Option<(u16, u16)>,
    pub network: Network,
    pub proxy: ProxyUse,
    pub timeout: Option<Duration>,
    /// Whether the granted folders are read-only for this command, even if they are not for others.
    pub read_only: bool,
    /// All that it gets of the granted folders, if it is limited to some paths.
    pub paths: Option<harness_fs::CommandPaths>,
}

/// The network access that a command asks for.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Network {
    /// The access that the user's settings give to every command.
    #[default]
    Standard,
    /// The host's network. The caller must have the user's approval for this.
    Host,
    /// Only a proxy that the caller serves. The command gets a jail of its own, which includes the
    /// granted folders only if `sees_folders` is set.
    Filtered { sees_folders: bool },
}

/// Whether the caller serves a proxy for a command that has [`Network::Standard`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ProxyUse {
    #[default]
    None,
    /// It does, but will refuse every host. Package managers are then set to work offline.
    Closed,
    Open,
}

//! Builds what WASI gives an instance as it starts: streams, arguments, variables and folders.
//!
//! It gets nothing of the harness's own environment, and no sockets.

use std::path::PathBuf;

use harness_fs::GuestMounts;
use wasmtime_wasi::p2::pipe::MemoryInputPipe;
use wasmtime_wasi::{FsPerms, WasiCtxBuilder};

use super::console::{Console, Role};
use super::mount;
use crate::call::Call;

const SOURCE_MOUNT: &str = "/package";
/// A core module cannot import `context`, so a command gets its settings in this variable.
const SETTINGS_VARIABLE: &str = "HARNESS_SETTINGS";

/// What kind of program starts.
pub(crate) enum Startup {
    /// A component that was written for our interface.
    Provider,
    /// A component that was not, and so expects relative paths to work.
    Bare,
    Command {
        tool: String,
        stdin: String,
    },
    /// An interpreter, which reads a package's source from this folder.
    Source(PathBuf),
}

impl Startup {
    /// The mounts must be kept while the guest runs. The error follows "The tool could not start:".
    pub(super) fn wasi(
        self,
        call: &Call,
        console: &Console,
    ) -> Result<(WasiCtxBuilder, Option<GuestMounts>), String> {
        let mut wasi = WasiCtxBuilder::new();
        wasi.stdout(console.stream(Role::Stdout)).stderr(console.stream(Role::Stderr));
        wasi.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        let mut mounts = None;
        if let (Some(access), Some(folders)) = (call.capabilities.mount, &call.folders) {
            let is_working_folder = matches!(self, Self::Bare | Self::Command { .. });
            let limit = call.paths.as_ref();
            mounts = mount::preopen(&mut wasi, folders, limit, access, is_working_folder)?;
        }
        call.data.iter().try_for_each(|data| data.preopen(&mut wasi))?;
        match self {
            Self::Provider | Self::Bare => {}
            Self::Command { tool, stdin } => {
                wasi.args(&["tool", &tool]).stdin(MemoryInputPipe::new(stdin));
                wasi.stdout(console.stream(Role::Result));
                let settings = call.context.settings();
                if settings != "{}" {
                    wasi.env(SETTINGS_VARIABLE, settings);
                }
            }
            Self::Source(folder) => {
                // The folder has only plain files, so no read of it needs a thread that can be left behind.
                wasi.allow_blocking_current_thread(true)
                    .preopened_dir(folder, SOURCE_MOUNT, FsPerms::ReadOnly)
                    .map_err(|error| format!("its source cannot be mounted: {error}"))?
                    .allow_blocking_current_thread(false);
            }
        }
        Ok((wasi, mounts))
    }
}

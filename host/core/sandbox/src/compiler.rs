//! Compiles a component in a subprocess, with limits on its memory and CPU time.
//!
//! A small component can make the compiler take any amount of both, and a thread cannot be stopped.
//! The subprocess is this program, started again. It takes up its role before `main`, as the jail's
//! helpers do, reads the component from stdin, and writes the native code to stdout.

use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Output, Stdio};

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};

use crate::LoadError;
use crate::engine::new_engine;

/// The variable that makes this program the compiler. It holds the component's size in bytes.
const ROLE: &str = "HARNESS_COMPILE_BYTES";
/// The exit code with which the compiler reports an error on stderr.
const INVALID: i32 = 1;

/// What compiling one component may take. A larger one gets more.
#[derive(Clone, Copy)]
struct Budget {
    memory_mib: u64,
    cpu_seconds: u64,
}

impl Budget {
    fn for_size(bytes: usize) -> Self {
        let mib = bytes as u64 >> 20;
        // The compiler inherits any lower limit of the harness's own.
        let inherited = |resource| getrlimit(resource).current.unwrap_or(u64::MAX);
        Self {
            memory_mib: (2048 + 64 * mib).min(8192).min(inherited(Resource::Data) >> 20),
            cpu_seconds: (120 + 60 * mib).min(1800).min(inherited(Resource::Cpu)),
        }
    }

    fn apply(self) {
        let limits = [
            (Resource::Data, self.memory_mib << 20),
            (Resource::Cpu, self.cpu_seconds),
            (Resource::Core, 0),
        ];
        for (resource, most) in limits {
            // macOS refuses a limit on data.
            let _ = setrlimit(resource, Rlimit { current: Some(most), ..getrlimit(resource) });
        }
    }
}

/// Returns the component as native code for [`new_engine`].
pub(crate) fn compile(component: &[u8]) -> Result<Vec<u8>, LoadError> {
    let Output { status, stdout, stderr } =
        run_subprocess(component).map_err(LoadError::Compiler)?;
    let Budget { memory_mib, cpu_seconds } = Budget::for_size(component.len());
    let printed = String::from_utf8_lossy(&stderr).trim().to_owned();
    let signal = status.signal().and_then(Signal::from_named_raw);
    Err(match signal {
        None if status.success() => return Ok(stdout),
        None if status.code() == Some(INVALID) => LoadError::Invalid(wasmtime::Error::msg(printed)),
        Some(Signal::XCPU) => LoadError::TooSlow { cpu_seconds },
        _ if printed.contains("memory allocation") => LoadError::TooLarge { memory_mib },
        Some(Signal::KILL) => LoadError::Compiler(io::Error::other(
            "it was killed, as happens when the machine runs out of memory, or at a ulimit",
        )),
        _ => LoadError::Compiler(io::Error::other(format!("it ended with {status}: {printed}"))),
    })
}

fn run_subprocess(component: &[u8]) -> io::Result<Output> {
    let mut compiler = Command::new(harness_jail::this_program()?);
    // In a process group of its own, it is not ended by a Ctrl+C that only cancels a turn.
    compiler.env(ROLE, component.len().to_string()).process_group(0);
    let mut compiler =
        compiler.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    // Stdin stays open until the compiler has ended. If this write fails, its status says why.
    let mut stdin = compiler.stdin.take();
    let _ = stdin.as_mut().map(|stdin| stdin.write_all(component));
    compiler.wait_with_output()
}

ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn run_compiler_role() {
        let Some(bytes) = std::env::var(ROLE).ok().and_then(|it| it.parse().ok()) else { return };
        let outcome = compile_stdin(bytes).inspect_err(|error| eprintln!("{error:#}"));
        std::process::exit(if outcome.is_ok() { 0 } else { INVALID })
    }
}

fn compile_stdin(bytes: usize) -> wasmtime::Result<()> {
    harness_jail::prefer_for_oom_kill();
    Budget::for_size(bytes).apply();
    let mut component = vec![0; bytes];
    io::stdin().read_exact(&mut component)?;
    // Stdin closes when the harness ends, however it ends.
    std::thread::Builder::new().spawn(|| {
        let _ = io::stdin().read(&mut [0]);
        std::process::exit(INVALID)
    })?;
    let mut stdout = io::stdout();
    stdout.write_all(&new_engine()?.precompile_component(&component)?)?;
    Ok(stdout.flush()?)
}

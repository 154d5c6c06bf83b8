//! Compiles a component or a module in a subprocess, with limits on its memory and CPU time.
//!
//! A small component can make the compiler take any amount of both, and a thread cannot be stopped.
//! The subprocess is this program, started again. It takes up its role before `main`, as the jail's
//! helpers do, reads the component from stdin, and writes its answer to stdout. That answer says
//! whether it succeeded, since a program that ignores SIGCHLD gets no exit status.

use std::io::{self, Read, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus, Stdio};

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};

use crate::LoadError;
use crate::engine::{MODULE_HEADER, new_engine};

/// The variable that makes this program the compiler. It holds the component's size in bytes.
const ROLE: &str = "HARNESS_COMPILE_BYTES";
/// An answer is one of these bytes, a length in eight bytes, and then the native code or the error.
const COMPILED: u8 = b'+';
const INVALID: u8 = b'-';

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

/// What the subprocess left behind.
struct Output {
    /// It is `None` if the kernel or another part of this program has reaped the subprocess.
    status: Option<ExitStatus>,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

/// Returns the component as native code for [`new_engine`]. A program that cannot start itself compiles
/// it in this process, with no limits.
pub(crate) fn compile(component: &[u8]) -> Result<Vec<u8>, LoadError> {
    if !harness_jail::can_start_itself() {
        return precompile(&new_engine().map_err(LoadError::Engine)?, component)
            .map_err(LoadError::Invalid);
    }
    let Output { status, stdout, stderr } =
        run_subprocess(component).map_err(LoadError::Compiler)?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    match parse_answer(&stdout) {
        Some((COMPILED, code)) => Ok(code.to_vec()),
        Some((INVALID, error)) => Err(LoadError::Invalid(wasmtime::Error::msg(text(error)))),
        _ => Err(explain_silence(status, &text(&stderr), Budget::for_size(component.len()))),
    }
}

fn precompile(engine: &wasmtime::Engine, wasm: &[u8]) -> wasmtime::Result<Vec<u8>> {
    match wasm.starts_with(MODULE_HEADER) {
        true => engine.precompile_module(wasm),
        false => engine.precompile_component(wasm),
    }
}

/// Returns `None` unless the answer is whole.
fn parse_answer(answer: &[u8]) -> Option<(u8, &[u8])> {
    let (kind, rest) = answer.split_first()?;
    let (length, content) = rest.split_first_chunk()?;
    (u64::from_le_bytes(*length) == content.len() as u64).then_some((*kind, content))
}

/// Says why the subprocess ended with no answer.
fn explain_silence(status: Option<ExitStatus>, printed: &str, budget: Budget) -> LoadError {
    let Budget { memory_mib, cpu_seconds } = budget;
    let cause = match (status, status.and_then(|it| Signal::from_named_raw(it.signal()?))) {
        (_, Some(Signal::XCPU)) => return LoadError::TooSlow { cpu_seconds },
        _ if printed.contains("memory allocation") => return LoadError::TooLarge { memory_mib },
        (_, Some(Signal::KILL)) => {
            "it was killed, as happens when the machine runs out of memory, or at a ulimit"
                .to_owned()
        }
        (Some(status), _) => format!("it ended with {status}: {printed}"),
        (None, _) if printed.is_empty() => {
            format!("it was killed, as happens at its limit of {cpu_seconds} s of CPU time")
        }
        (None, _) => printed.to_owned(),
    };
    LoadError::Compiler(io::Error::other(cause))
}

fn run_subprocess(component: &[u8]) -> io::Result<Output> {
    let mut compiler = Command::new(harness_jail::this_program()?);
    // In a process group of its own, it is not ended by a Ctrl+C that only cancels a turn.
    compiler.env(ROLE, component.len().to_string()).process_group(0);
    let mut compiler =
        compiler.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
    // Stdin stays open until the compiler has ended. If this write fails, its output says why.
    let mut stdin = compiler.stdin.take();
    let _ = stdin.as_mut().map(|stdin| stdin.write_all(component));
    let (stdout, stderr) = (compiler.stdout.take(), compiler.stderr.take());
    let stderr = std::thread::Builder::new().spawn(|| read_all(stderr))?;
    let stdout = read_all(stdout);
    Ok(Output { status: compiler.wait().ok(), stdout, stderr: stderr.join().unwrap_or_default() })
}

/// Returns what came before the pipe closed or failed.
fn read_all(pipe: Option<impl Read>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = pipe.map(|mut pipe| pipe.read_to_end(&mut bytes));
    bytes
}

ctor::declarative::ctor! {
    #[ctor(unsafe)]
    fn run_compiler_role() {
        let Some(bytes) = std::env::var(ROLE).ok().and_then(|it| it.parse().ok()) else { return };
        let outcome = compile_stdin(bytes).inspect_err(|error| eprintln!("{error:#}"));
        std::process::exit(outcome.is_err().into())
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
        std::process::exit(1)
    })?;
    let (kind, content) = match precompile(&new_engine()?, &component) {
        Ok(code) => (COMPILED, code),
        Err(error) => (INVALID, format!("{error:#}").into_bytes()),
    };
    let mut stdout = io::stdout();
    for part in [&[kind][..], &(content.len() as u64).to_le_bytes(), &content] {
        stdout.write_all(part)?;
    }
    Ok(stdout.flush()?)
}

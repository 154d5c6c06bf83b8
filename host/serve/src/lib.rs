//! The agent behind an OpenAI-compatible API.
//!
//! Each request is a run of its own, and nothing of one is kept for the next. Runs have their own
//! threads, so the server answers however busy they are. Internal to `harness`: this API may change
//! in any release.

mod access;
mod api_trace;
mod conversation;
mod error;
mod pictures;
mod queue;
mod request;
mod response;
mod roots;
mod routes;
mod run;
mod wrappers;

use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::ListenerExt;
use harness::{CancellationToken, Error, Options, Prompt, Result, Settings};
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Handle;

use self::access::Access;
pub use self::access::KEY_VARIABLE;
use self::queue::Queue;
use self::roots::Roots;

const BACKLOG: u32 = 4096;
const OPEN_FILES: u64 = 65_536;
/// A call holds one while it runs, and may wait for others. So there must never be too few.
const BLOCKING_THREADS: usize = 32_768;
/// For the last responses to leave.
const FAREWELL: Duration = Duration::from_secs(2);

/// What the operator chose.
pub struct Config {
    pub options: Options,
    pub host: String,
    pub port: u16,
    pub key: Option<String>,
    /// By default, among the harness's own state.
    pub runs_dir: Option<PathBuf>,
    pub allowed_roots: Vec<PathBuf>,
    pub max_runs: NonZeroUsize,
    pub max_queued: usize,
    pub max_body_mib: u16,
    /// How long runs may go on after a stop.
    pub grace: Duration,
    pub input_wrapper: bool,
    pub output_wrapper: bool,
    /// Gets a line for each thing that the operator should know.
    pub log: Box<dyn Fn(&str) + Send + Sync>,
}

#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
    service: Service,
}

/// What all requests share.
#[derive(Debug)]
struct Service {
    config: Config,
    settings: Settings,
    /// A real path.
    runs_dir: PathBuf,
    /// The models that a request is known to be able to choose.
    backends: Vec<String>,
    /// What was logged at the start, and is not again for each run.
    notices: Vec<String>,
    access: Access,
    roots: Roots,
    queue: Queue,
}

impl Server {
    /// Fails if a run would, or if it would be open to more than it should.
    pub async fn bind(mut config: Config) -> Result<Self> {
        let runs_dir = match &config.runs_dir {
            Some(folder) => folder.clone(),
            None => config.options.home.clone().map_or_else(harness::Home::locate, Ok)?.api_runs(),
        };
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&runs_dir);
        let runs_dir = made.and_then(|()| runs_dir.canonicalize()).map_err(|error| {
            Error::usage(format_args!(
                "{} cannot be made: {error}\nName a folder with --api-runs-dir.",
                runs_dir.display()
            ))
        })?;
        config.options.private_paths.push(runs_dir.clone());
        let settings = Settings::load(config.options.clone())?.with_roles_read()?;
        let mut backends = vec![settings.model()?.name().to_owned()];
        for name in settings.known_models()? {
            if !backends.contains(&name) {
                backends.push(name);
            }
        }

        let address = resolve(&config).await?;
        let access = Access::new(config.key.take(), address, &settings)?;
        let roots = Roots::new(&config.allowed_roots, &settings)?;
        let notices = Prompt::load(&settings).await?.notices;
        notices.iter().for_each(|notice| (config.log)(notice));
        let listener = listen(address).map_err(|error| {
            Error::failed(format_args!(
                "{address} cannot be used: {error}\nChoose another with --host and --port."
            ))
        })?;
        let queue = Queue::new(config.max_runs.get(), config.max_queued);
        Ok(Self {
            listener,
            service: Service {
                config,
                settings,
                runs_dir,
                backends,
                notices,
                access,
                roots,
                queue,
            },
        })
    }

    pub fn url(&self) -> Result<String> {
        Ok(format!("http://{}/v1", self.listener.local_addr()?))
    }

    pub fn runs_dir(&self) -> &std::path::Path {
        &self.service.runs_dir
    }

    /// After `stop` it takes no more, lets the runs end within the grace, and cancels the rest.
    pub async fn serve(self, stop: CancellationToken) -> Result<()> {
        allow_many_files(&self.listener);
        let mut runs = tokio::runtime::Builder::new_multi_thread();
        let runs = runs
            .enable_all()
            .max_blocking_threads(BLOCKING_THREADS)
            .on_thread_start(give_way)
            .build()?;
        let service = Arc::new(self.service);
        let routes = routes::all(Arc::clone(&service), Handle::clone(runs.handle()));
        let listener = self.listener.tap_io(|stream| _ = stream.set_nodelay(true));
        let serving = tokio::spawn(
            axum::serve(listener, routes)
                .with_graceful_shutdown(stop.clone().cancelled_owned())
                .into_future(),
        );

        stop.cancelled().await;
        service.queue.drain(service.config.grace).await;
        let _ = tokio::time::timeout(FAREWELL, serving).await;
        runs.shutdown_background();
        Ok(())
    }
}

async fn resolve(Config { host, port, .. }: &Config) -> Result<SocketAddr> {
    let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), *port)).await;
    found.ok().and_then(|mut all| all.next()).ok_or_else(|| {
        Error::usage(format_args!(
            "--host {host:?} is no address\nGive one such as 127.0.0.1, or 0.0.0.0 for all."
        ))
    })
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Each run holds several, and the usual limit is 1,024. If it cannot be raised, a run says so as it fails.
fn allow_many_files(any: &TcpListener) {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current =
        limit.current.map(|now| now.max(limit.maximum.unwrap_or(OPEN_FILES).min(OPEN_FILES)));
    let _ = setrlimit(Resource::Nofile, limit);
    // Each time that Linux doubles a process's table of files, all threads that open one wait for
    // tens of milliseconds. A high number makes it grow now, and once.
    let last = limit.current.unwrap_or(OPEN_FILES).min(OPEN_FILES).saturating_sub(1);
    let _ = rustix::io::fcntl_dupfd_cloexec(any, last.try_into().unwrap_or_default());
}

/// On Linux a priority is a thread's own, so the server's thread keeps the lead over hundreds of these.
fn give_way() {
    const STEPS: i32 = 10;
    if cfg!(target_os = "linux") {
        let ours = rustix::process::getpriority_process(Some(rustix::process::getpid()));
        let _ = ours.and_then(|ours| rustix::process::setpriority_process(None, ours + STEPS));
    }
}

impl std::fmt::Debug for Config {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter
            .debug_struct("Config")
            .field("host", &self.host)
            .field("port", &self.port)
            .finish_non_exhaustive()
    }
}

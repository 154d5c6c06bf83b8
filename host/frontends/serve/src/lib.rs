//! Serves the agent through an OpenAI-compatible API.
//!
//! Each request is an independent run, and no state carries over to the next. Runs execute on a
//! separate runtime, so the server stays responsive however busy they are. Internal to `harness`:
//! this API may change in any release.

mod access;
mod api_trace;
mod body;
mod conversation;
mod error;
mod images;
mod platform;
mod queue;
mod request;
mod response;
mod response_format;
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

use harness_base::{Error, Result};
use harness_config::{Home, HomePaths, Options, Settings};
use harness_prompt::{Prompt, read_role_prompts};
use harness_providers::{configured_model, known_models};
use rustix::process::{Resource, getrlimit, setrlimit};
use tokio::net::{TcpListener, TcpSocket};
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use self::access::Access;
pub use self::access::KEY_VARIABLE;
use self::body::Bodies;
use self::queue::Queue;
use self::roots::Roots;

const BACKLOG: u32 = 4096;
const OPEN_FILES: u64 = 65_536;
/// The size limit of the blocking thread pool. A tool call holds a thread while it runs and may
/// wait for other calls, so a pool that is too small could deadlock.
const BLOCKING_THREADS: usize = 32_768;
/// How long shutdown waits for the last responses to be sent.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

/// The server's configuration.
pub struct Config {
    pub options: Options,
    pub host: String,
    pub port: u16,
    pub key: Option<String>,
    /// Where each run's files are stored. The default is in the harness's own state folder.
    pub runs_dir: Option<PathBuf>,
    pub allowed_roots: Vec<PathBuf>,
    pub max_runs: NonZeroUsize,
    pub max_queued: usize,
    pub max_body_mib: u16,
    /// How long runs may continue after shutdown begins.
    pub grace: Duration,
    pub input_wrapper: bool,
    pub output_wrapper: bool,
    /// Receives each log line for the operator.
    pub log: Box<dyn Fn(&str) + Send + Sync>,
}

/// A server that is bound to its address and ready to serve.
#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
    service: Service,
}

/// The state that all requests share.
#[derive(Debug)]
struct Service {
    config: Config,
    settings: Settings,
    /// The canonical path of the folder that holds the runs.
    runs_dir: PathBuf,
    /// The backend models that are known to be available to requests.
    backends: Vec<String>,
    /// The notices that were logged at startup, which are not repeated for each run.
    notices: Vec<String>,
    access: Access,
    roots: Roots,
    bodies: Bodies,
    queue: Queue,
}

impl Server {
    /// Checks the configuration and binds the socket. Fails if no run could start with these
    /// settings, or if the server needs an API key and has none.
    pub async fn bind(mut config: Config) -> Result<Self> {
        let runs_dir = match &config.runs_dir {
            Some(folder) => folder.clone(),
            None => HomePaths::from(config.options.home.clone().map_or_else(Home::locate, Ok)?)
                .api_runs(),
        };
        let made = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&runs_dir);
        let runs_dir = made.and_then(|()| runs_dir.canonicalize()).map_err(|error| {
            Error::usage(format_args!("{} cannot be made: {error}", runs_dir.display()))
                .with_hint("Name a folder with --api-runs-dir.")
                .with_source(error)
        })?;
        config.options.private_paths.push(runs_dir.clone());
        let settings = read_role_prompts(Settings::load(config.options.clone())?)?;
        let mut backends = vec![configured_model(&settings)?.name().to_owned()];
        for name in known_models(&settings)? {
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
            Error::failed(format_args!("{address} cannot be used: {error}"))
                .with_hint("Choose another with --host and --port.")
                .with_source(error)
        })?;
        let queue = Queue::new(config.max_runs.get(), config.max_queued);
        Ok(Self {
            listener,
            service: Service {
                bodies: Bodies::new(config.max_body_mib),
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

    /// Serves requests until `stop` is cancelled. Then refuses new requests, gives the active runs
    /// the grace period to finish, and cancels the rest.
    pub async fn serve(self, stop: CancellationToken) -> Result<()> {
        raise_open_file_limit(&self.listener);
        let mut runs = tokio::runtime::Builder::new_multi_thread();
        let runs = runs
            .enable_all()
            .max_blocking_threads(BLOCKING_THREADS)
            .on_thread_start(platform::lower_thread_priority)
            .build()?;
        let service = Arc::new(self.service);
        let routes = routes::all(Arc::clone(&service), Handle::clone(runs.handle()));
        let serving = tokio::spawn(harness_http::serve(
            self.listener,
            routes,
            stop.clone().cancelled_owned(),
        ));

        stop.cancelled().await;
        service.queue.drain(service.config.grace).await;
        let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, serving).await;
        runs.shutdown_background();
        Ok(())
    }
}

async fn resolve(Config { host, port, .. }: &Config) -> Result<SocketAddr> {
    let found = tokio::net::lookup_host((host.trim_matches(['[', ']']), *port)).await;
    found.ok().and_then(|mut all| all.next()).ok_or_else(|| {
        Error::usage(format_args!("--host {host:?} is no address"))
            .with_hint("Give one such as 127.0.0.1, or 0.0.0.0 for all.")
    })
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Raises the limit on open files, because each run holds several and the usual limit is 1,024. If
/// that fails, a run that hits the limit reports the error.
fn raise_open_file_limit(any: &TcpListener) {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current =
        limit.current.map(|now| now.max(limit.maximum.unwrap_or(OPEN_FILES).min(OPEN_FILES)));
    let _ = setrlimit(Resource::Nofile, limit);
    // Whenever Linux doubles a process's file descriptor table, every thread that opens a file
    // stalls for tens of milliseconds. Allocating a high descriptor grows it once, up front.
    let last = limit.current.unwrap_or(OPEN_FILES).min(OPEN_FILES).saturating_sub(1);
    let _ = rustix::io::fcntl_dupfd_cloexec(any, last.try_into().unwrap_or_default());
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

//! Finds the package indexes that the user's package managers use, for `--net registries`.
//!
//! The user's settings name some, and each tool is asked for the rest. Tools run outside the
//! project, and with no variable that could lead back into it, so a project cannot add a host.

use std::collections::BTreeSet;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use url::Url;

use super::{UserSettings, words};
use crate::host::is_beyond_commands;
use crate::{Host, Spec};

/// How long a tool may take to answer.
const TIMEOUT: Duration = Duration::from_secs(20);
/// The variables by which tools find their toolchain and their settings.
const LOCATIONS: [&str; 15] = [
    "HOME",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "PIP_CONFIG_FILE",
    "NPM_CONFIG_USERCONFIG",
    "npm_config_userconfig",
    "GOENV",
    "GOROOT",
    "JAVA_HOME",
    "CARGO_HOME",
    "RUSTUP_HOME",
    "PYENV_ROOT",
    "ASDF_DATA_DIR",
    "VOLTA_HOME",
    "COREPACK_HOME",
];
/// These keep a tool from downloading anything, and from wrapping its lines.
const QUIET: [(&str, &str); 6] = [
    ("COREPACK_ENABLE_NETWORK", "0"),
    ("GOTOOLCHAIN", "local"),
    ("RUSTUP_AUTO_INSTALL", "0"),
    ("npm_config_update_notifier", "false"),
    ("npm_config_logs_max", "0"),
    ("COLUMNS", "1000"),
];
/// The endings of the keys that name an index.
const INDEX_KEYS: [&str; 5] = ["index", "url", "registry", "registryserver", "findlinks"];

/// A package index that one of the user's package managers uses.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Index {
    /// An http or https URL, with no credentials.
    pub url: Url,
    pub protocol: IndexProtocol,
}

/// How an index tells where its files are.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum IndexProtocol {
    /// Python's simple repository API, where each project's page links to its files.
    PythonSimple,
    /// Cargo's sparse protocol, where `config.json` has the address of the files.
    CargoSparse,
    /// Any other. Its files are on its own host.
    Other,
}

impl Index {
    /// Returns its `HOST:PORT`.
    pub fn host(&self) -> String {
        let port = self.url.port_or_known_default().unwrap_or_default();
        format!("{}:{port}", self.url.host_str().unwrap_or_default())
    }

    fn parse(manager: &str, word: &str) -> Option<Self> {
        let start = word.find("https://").or_else(|| word.find("http://"))?;
        let address = word[start..].split(['"', '\'', '`', '>', ')']).next()?;
        let mut url = Url::parse(address).ok().filter(|url| {
            // Such a host is a pattern, or a variable that was not expanded.
            url.host_str().is_some_and(|host| !host.contains(['*', '$', '{']))
        })?;
        url.set_username("").and(url.set_password(None)).ok()?;
        let protocol = match manager {
            "pip" | "uv" => IndexProtocol::PythonSimple,
            _ if word[..start].ends_with("sparse+") => IndexProtocol::CargoSparse,
            _ => IndexProtocol::Other,
        };
        Some(Self { url, protocol })
    }
}

/// Returns the indexes that the user's package managers use, their defaults included. This blocks
/// while it asks the tools, which takes a few seconds if one is Maven.
pub fn registry_indexes(spec: &Spec) -> Vec<Index> {
    let host = Host::new(spec);
    let tools = &Tools { spec, settings: UserSettings::read(spec, &host), host };
    let questions: [(&str, Question); 8] = [
        ("pip", pip),
        ("uv", uv),
        ("npm", npm),
        ("yarn", yarn),
        ("corepack", corepack),
        ("cargo", cargo),
        ("go", go),
        ("maven", maven),
    ];
    let reported = thread::scope(|scope| {
        let asked = questions.map(|(manager, ask)| (manager, scope.spawn(move || ask(tools))));
        asked.map(|(manager, answer)| (manager, answer.join().ok().flatten().unwrap_or_default()))
    });
    let reported = reported.iter().map(|(manager, text)| (*manager, text));
    let configured = tools.settings.trusted.iter().filter(|setting| {
        INDEX_KEYS.iter().any(|key| setting.key.ends_with(key))
            && !["publish", "check", "sonar"].iter().any(|it| setting.key.starts_with(it))
            && (setting.manager != "maven" || setting.key == "url")
            && (setting.manager != "cargo" || !setting.key.ends_with("url"))
    });
    let texts = reported.chain(configured.map(|setting| (setting.manager, &setting.value)));
    let indexes: BTreeSet<_> = texts
        .flat_map(|(manager, text)| words(text).filter_map(move |it| Index::parse(manager, it)))
        .collect();
    indexes.into_iter().collect()
}

/// Asks one tool for text in which every URL is an index.
type Question = fn(&Tools<'_>) -> Option<String>;

struct Tools<'a> {
    spec: &'a Spec,
    host: Host,
    settings: UserSettings,
}

impl Tools<'_> {
    /// Returns the canonical path of a program, unless it is a symlink into a writable folder.
    fn real_path(&self, program: &str) -> Option<PathBuf> {
        self.host.find(program)?.canonicalize().ok().filter(|real| !self.spec.is_untrusted(real))
    }

    fn has_setting(&self, manager: &str, key: &str) -> bool {
        self.settings.values(manager, key).next().is_some()
    }

    /// Runs a program, and returns its stdout whatever its exit status.
    fn run(&self, program: &str, arguments: &[&str]) -> Option<String> {
        self.real_path(program)?;
        let scratch = tempfile::tempdir().ok()?;
        let mut output = tempfile::tempfile().ok()?;
        let locations = LOCATIONS.into_iter().filter_map(|name| Some((name, env::var_os(name)?)));
        let mut command = Command::new(self.host.find(program)?);
        command.args(arguments).current_dir("/").env_clear().env("HOME", scratch.path());
        command.envs(locations.filter(|(_, path)| self.is_outside_grants(Path::new(path))));
        command.envs(self.settings.variables.iter().cloned()).envs(QUIET);
        command.env("PATH", env::join_paths(&self.host.path).ok()?);
        // Java ignores HOME, and Maven must find no plugin and leave nothing behind.
        let home = env::home_dir().filter(|home| self.is_outside_grants(home));
        let (home, empty) = (home.as_deref().unwrap_or(scratch.path()), scratch.path().display());
        let java = format!("-Duser.home=\"{}\" -Dmaven.repo.local=\"{empty}\"", home.display());
        command.env("JAVA_TOOL_OPTIONS", java);
        command.stdin(Stdio::null()).stdout(output.try_clone().ok()?).stderr(Stdio::null());

        let mut child = command.spawn().ok()?;
        let deadline = Instant::now() + TIMEOUT;
        while matches!(child.try_wait(), Ok(None)) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(5));
        }
        let _ = child.kill().and_then(|()| child.wait());
        let mut printed = String::new();
        output.rewind().and_then(|()| output.read_to_string(&mut printed)).ok()?;
        Some(printed)
    }

    /// Whether commands can write neither `path` nor the config files that tools look for in it.
    fn is_outside_grants(&self, path: &Path) -> bool {
        let is_planted = |file: &super::FilteredFile| {
            file.source.starts_with(path) && !is_beyond_commands(self.spec, &file.source)
        };
        is_beyond_commands(self.spec, path) && !self.settings.files.iter().any(is_planted)
    }
}

fn lines_where(text: &str, is_wanted: impl Fn(&str) -> bool) -> String {
    text.lines().map(str::trim).filter(|line| is_wanted(line)).collect::<Vec<_>>().join("\n")
}

/// Pip's help shows the index that is in effect. Its list of settings adds the system's own.
fn pip(tools: &Tools<'_>) -> Option<String> {
    let program = ["pip3", "pip"].into_iter().find(|name| tools.host.find(name).is_some())?;
    let help = tools.run(program, &["download", "--help"])?;
    let settings = tools.run(program, &["config", "list"])?.replace("\\n", " ");
    Some(lines_where(&(help + &settings), |line| {
        line.starts_with("-i, --index-url") || line.contains(".extra-index-url=")
    }))
}

fn uv(tools: &Tools<'_>) -> Option<String> {
    let replaces_default = tools.has_setting("uv", "index-url")
        || tools.has_setting("uv", "default-index")
        || tools.settings.values("uv", "default").any(|value| value == "true");
    let help = (!replaces_default).then(|| tools.run("uv", &["pip", "install", "--help"]))??;
    Some(lines_where(&help, |line| line.contains("default: <")))
}

fn npm(tools: &Tools<'_>) -> Option<String> {
    Some(lines_where(&tools.run("npm", &["config", "list", "--long"])?, |line| {
        line.starts_with("registry =") || line.starts_with('@') && line.contains(":registry =")
    }))
}

/// Yarn 1 knows the first key, and later versions the second.
fn yarn(tools: &Tools<'_>) -> Option<String> {
    let answers = ["registry", "npmRegistryServer"].into_iter();
    let mut answers = answers.filter_map(|key| tools.run("yarn", &["config", "get", key]));
    answers.find(|answer| answer.starts_with("http"))
}

/// Corepack prints no settings, but its script has the address of each package manager.
fn corepack(tools: &Tools<'_>) -> Option<String> {
    let launcher = tools.real_path("corepack")?;
    let script = fs::read_to_string(launcher.with_file_name("lib/corepack.cjs")).ok();
    let script = script.filter(|_| !tools.has_setting("corepack", "npm-registry"))?;
    Some(lines_where(&script, |line| line.starts_with("url: \"") && line.contains("{}")))
}

/// Cargo prints its default index only once it has reached it, but the address is in the program.
fn cargo(tools: &Tools<'_>) -> Option<String> {
    let program =
        tools.real_path("cargo").filter(|_| !tools.has_setting("cargo", "replace-with"))?;
    let behind_rustup = tools.run("rustup", &["which", "cargo"]).filter(|it| it.starts_with('/'));
    let program = behind_rustup.map_or(program, |path| path.trim_end().into());
    let bytes = is_beyond_commands(tools.spec, &program).then(|| fs::read(program).ok())??;
    let scheme = "sparse+https://";
    memchr::memmem::find_iter(&bytes, scheme).find_map(|start| {
        let name = bytes[start + scheme.len()..].split(|byte| *byte == b'/').next()?;
        let is_host = name.iter().all(|byte| byte.is_ascii_lowercase() || b".-".contains(byte));
        is_host.then(|| format!("{scheme}{}/", String::from_utf8_lossy(name)))
    })
}

fn go(tools: &Tools<'_>) -> Option<String> {
    let printed = tools.run("go", &["env", "GOPROXY", "GOSUMDB"])?;
    let (proxies, checksums) = printed.split_once('\n')?;
    // GOSUMDB is `NAME[+KEY] [URL]`. Either variable may hold a word like `off`, or omit https.
    let checksums = checksums.split_whitespace().last().and_then(|last| last.split('+').next());
    let addresses = words(proxies).chain(checksums).filter(|word| word.contains(['.', ':']));
    let scheme = |address: &str| if address.contains("://") { "" } else { "https://" };
    Some(addresses.map(|address| format!("{}{address}\n", scheme(address))).collect())
}

/// Offline, Maven names the repository from which it would have fetched a missing plugin.
fn maven(tools: &Tools<'_>) -> Option<String> {
    let printed = tools.run("mvn", &["--batch-mode", "--offline", "absent:absent:0:absent"])?;
    Some(lines_where(&printed, |line| line.contains("in offline mode")))
}

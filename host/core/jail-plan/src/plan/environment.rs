//! Builds a command's environment variables: an allowlist of the user's, none of which holds a key,
//! and some that keep programs from waiting for interactive input.

use std::env;
use std::path::{Path, PathBuf};

use super::{Host, Plan};
use crate::access::NetworkAccess;
use crate::files::entries;
use crate::package_managers::UserSettings;
use crate::{Kind, Spec};

const UNATTENDED: [(&str, &str); 14] = [
    ("TERM", "dumb"),
    ("NO_COLOR", "1"),
    ("PAGER", "cat"),
    ("GIT_PAGER", "cat"),
    ("MANPAGER", "cat"),
    // Git then uses the commit message that it has, or aborts if it has none.
    ("GIT_EDITOR", "true"),
    ("EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
    ("DEBIAN_FRONTEND", "noninteractive"),
    ("PYTHONUNBUFFERED", "1"),
    ("LANG", "C.UTF-8"),
];
/// Variables that move what a tool would write into the project, for when that is read-only.
const PROJECT_CACHES: [(&str, &str); 4] = [
    ("RUFF_CACHE_DIR", "ruff-cache"),
    ("MYPY_CACHE_DIR", "mypy-cache"),
    ("COVERAGE_FILE", "coverage"),
    ("HYPOTHESIS_STORAGE_DIRECTORY", "hypothesis"),
];
const PASSED: [&str; 18] = [
    "USER",
    "LOGNAME",
    "LANG",
    "LC_ALL",
    "LC_CTYPE",
    "TZ",
    "RUSTUP_TOOLCHAIN",
    "PYENV_VERSION",
    "VIRTUAL_ENV",
    "CONDA_PREFIX",
    "NVM_DIR",
    "JAVA_HOME",
    "GOROOT",
    "DEVELOPER_DIR",
    // With other flags than the user's, a build would replace all of theirs.
    "RUSTFLAGS",
    "RUSTDOCFLAGS",
    "CGO_ENABLED",
    "MAVEN_HOME",
];
pub(super) const CERTIFICATES: [&str; 7] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
];
const PROXIES: [&str; 4] = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"];
/// Toolchains that need their variable set, or they would look for their files in the jail's home.
const HOMES: [(&str, &str); 5] = [
    ("RUSTUP_HOME", ".rustup"),
    ("PYENV_ROOT", ".pyenv"),
    ("RBENV_ROOT", ".rbenv"),
    ("ASDF_DATA_DIR", ".asdf"),
    ("VOLTA_HOME", ".volta"),
];

/// Readline settings that make a typed tab insert a tab, as a Makefile or Python needs.
const READLINE: &str = "set disable-completion on\nset enable-bracketed-paste off\n";

pub(super) fn set(
    plan: &mut Plan,
    spec: &Spec,
    host: &Host,
    settings: &UserSettings,
) -> std::io::Result<()> {
    let readline = plan.folders.generated.join("inputrc");
    fs_err::write(&readline, READLINE)?;
    plan.set("INPUTRC", readline);
    let offline = plan.network == NetworkAccess::None && plan.kind != Kind::Off;
    for (name, value) in UNATTENDED {
        plan.set(name, value);
    }
    if !offline {
        for name in proxy_variables() {
            // A proxy URL with an `@` holds a password.
            if let Some(proxy) = env::var(&name).ok().filter(|proxy| !proxy.contains('@')) {
                plan.set(&name, proxy);
            }
        }
    }
    // An image has its own toolchains and home.
    if plan.kind != Kind::Container {
        pass(plan, PASSED.into_iter().chain(CERTIFICATES));
        settings.variables.iter().for_each(|(name, value)| plan.set(name, value));
        set_paths(plan, host);
    }
    if spec.read_only {
        let temp =
            plan.env.get(std::ffi::OsStr::new("TMPDIR")).map_or("/tmp".into(), PathBuf::from);
        PROJECT_CACHES.iter().for_each(|(variable, name)| plan.set(variable, temp.join(name)));
        // Pytest expands the variable, whereas a path would need quoting.
        plan.set("TMPDIR", temp);
        plan.set("PYTEST_ADDOPTS", "-o cache_dir=$TMPDIR/pytest-cache");
    }
    pass(plan, spec.pass_env.iter().map(String::as_str));
    Ok(())
}

fn proxy_variables() -> impl Iterator<Item = String> {
    PROXIES.into_iter().flat_map(|name| [name.to_owned(), name.to_uppercase()])
}

fn pass<'a>(plan: &mut Plan, names: impl IntoIterator<Item = &'a str>) {
    for name in names {
        if let Some(value) = env::var_os(name) {
            plan.set(name, value);
        }
    }
}

fn set_paths(plan: &mut Plan, host: &Host) {
    let shell = host.find("bash").unwrap_or_else(|| "/bin/sh".into());
    plan.set("SHELL", shell);
    let temp = if plan.kind.has_mounts() { "/tmp".into() } else { plan.folders.temp.clone() };
    plan.set("TMPDIR", &temp);
    if plan.kind == Kind::Landlock {
        // Without this, programs such as pnpm keep their locks in /tmp, whatever TMPDIR says.
        plan.set("XDG_RUNTIME_DIR", &temp);
    }
    for (variable, default) in HOMES {
        if let Some(folder) = host.folder(variable, default) {
            plan.set(variable, folder);
        }
    }
    if plan.kind == Kind::Off {
        return pass(plan, ["HOME", "PATH", "CARGO_HOME"]);
    }

    // What `pip install --user` and `cargo install` add is for this project alone.
    let home = plan.folders.home.clone();
    let installed = home.join(".local");
    let path = env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    let folders: Vec<PathBuf> = env::split_paths(&path).chain([installed.join("bin")]).collect();
    plan.set("PATH", env::join_paths(folders).unwrap_or(path));
    plan.set("CARGO_INSTALL_ROOT", &installed);
    plan.set("GOBIN", installed.join("bin"));
    // A venv must hold no link into a cache, where the user would not find what the jail added.
    plan.set("UV_LINK_MODE", "copy");
    if host.has("java") {
        // Java ignores both HOME and TMPDIR.
        let (home, temp) = (home.display(), temp.display());
        plan.set(
            "JAVA_TOOL_OPTIONS",
            format!("-Duser.home=\"{home}\" -Djava.io.tmpdir=\"{temp}\""),
        );
    }
    plan.set("HOME", home);
    if let Some(theirs) = host.home.as_ref().map(|home| home.join(".local"))
        && host.path.contains(&theirs.join("bin"))
        && has_python_packages(&theirs)
    {
        plan.set("PYTHONUSERBASE", theirs);
    }
}

fn has_python_packages(prefix: &Path) -> bool {
    entries(&prefix.join("lib")).any(|entry| entry.path().join("site-packages").is_dir())
}

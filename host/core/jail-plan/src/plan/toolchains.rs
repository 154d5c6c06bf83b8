//! Decides what commands may read outside the granted folders: system folders, and the toolchains
//! on PATH.
//!
//! A folder on PATH may be the `bin` of a private project. So the folder above it is shown whole only
//! if it is plainly a toolchain, and otherwise only the parts that programs load.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::environment::CERTIFICATES;
use super::scan::may_hold_secrets;
use super::{Host, View};
use crate::Spec;
use crate::access::Permission;
use crate::files::{entries, is_program, read_text, without_dots};
use crate::host::is_beyond_commands;
use crate::package_managers::UserSettings;

const SYSTEM: [&str; 25] = [
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/etc",
    // This is a symlink into /run on many systems.
    "/etc/resolv.conf",
    "/sys",
    "/snap",
    "/var/lib/dpkg",
    "/var/lib/rpm",
    "/var/cache/fontconfig",
    "/nix/store",
    "/gnu/store",
    "/run/current-system",
    "/System/Library",
    "/System/Volumes/Preboot/Cryptexes",
    "/Library/Developer",
    "/Library/Frameworks",
    "/Library/Java",
    "/Applications/Xcode.app",
    "/private/var/db/timezone",
    "/private/var/select",
];
const LOADED_PARTS: [&str; 5] = ["lib", "lib64", "libexec", "include", "share"];
/// The sets of entries that identify a toolchain's folder. In order: a venv, conda, pyenv and
/// similar tools, asdf or mise, Homebrew, Go, a JDK, and Volta.
const TOOLCHAIN_MARKERS: [&[&str]; 8] = [
    &["pyvenv.cfg"],
    &["conda-meta"],
    &["shims", "versions"],
    &["shims", "installs"],
    &["Cellar"],
    &["pkg/tool"],
    &["lib/jrt-fs.jar"],
    &["tools/image"],
];
/// System folders that may hold the project beside other projects, which must stay unreadable.
const SOURCES: [&str; 2] = ["/usr/src", "/usr/local/src"];
/// How deep a folder that is not plainly a toolchain is searched for hidden files.
const HIDDEN_DEPTH: usize = 3;
const DEPENDENCIES: [&str; 2] = ["node_modules", "site-packages"];
/// Where a project's venv finds its Python, relative to the home folder.
const PYTHONS: [&str; 2] = [".local/share/uv/python", ".pyenv/versions"];
/// How deep /etc is searched for what only root may read.
const ETC_DEPTH: usize = 4;
const MAX_HOPS: usize = 8;

struct Finder<'a> {
    view: &'a mut View,
    spec: &'a Spec,
    host: &'a Host,
    searched: HashSet<Option<PathBuf>>,
}

pub(super) fn show(view: &mut View, spec: &Spec, host: &Host, settings: &UserSettings) {
    SYSTEM.iter().for_each(|folder| view.show(Path::new(folder)));
    if rustix::process::geteuid().is_root() {
        withhold_roots_secrets(view, spec, Path::new("/etc"), ETC_DEPTH);
    }
    // The home folder may be inside a system folder, as /usr/home/someone is.
    let exposed_home = host.home.iter().find(|home| {
        view.permission(home) != Permission::None
            && !spec.covers(home)
            && home.components().count() > 2
    });
    if let Some(home) = exposed_home.filter(|home| !host.path.contains(home)) {
        view.limit(home, Permission::None);
    }

    for sources in SOURCES.map(Path::new) {
        if spec.project.starts_with(sources) && spec.project != sources {
            view.limit(sources, Permission::None);
        }
    }

    let mut finder = Finder { view, spec, host, searched: HashSet::new() };
    for folder in &host.path {
        finder.show_programs(folder);
    }
    let rustup = host.folder("RUSTUP_HOME", ".rustup").filter(|_| host.has("rustup"));
    let named = ["JAVA_HOME", "GOROOT"]
        .into_iter()
        .chain(CERTIFICATES)
        .filter_map(std::env::var_os)
        .map(PathBuf::from);
    let pythons = PYTHONS.into_iter().filter_map(|path| host.in_home(path));
    for folder in rustup.into_iter().chain(named).chain(pythons) {
        finder.show(&folder);
    }
    for path in settings.named_paths().map(|path| host.expand_home(path)) {
        if is_beyond_commands(spec, &path) {
            finder.show_except_hidden(&path);
        }
    }
}

impl Finder<'_> {
    /// Shows a folder on PATH and the targets of its symlinks, such as those that pipx creates.
    fn show_programs(&mut self, folder: &Path) {
        // `/bin` is often a symlink to `/usr/bin`, which need not be searched twice.
        if !self.show_with_prefix(folder) || !self.searched.insert(folder.canonicalize().ok()) {
            return;
        }
        for link in
            entries(folder).filter(|entry| entry.file_type().is_ok_and(|it| it.is_symlink()))
        {
            self.show_linked_program(&link.path());
        }
    }

    fn show_linked_program(&mut self, link: &Path) {
        // There are hundreds of symlinks, and most lead to paths that are already shown. Following
        // them lexically finds that out without canonicalising each folder.
        let hop = |link: &PathBuf| Some(without_dots(&link.parent()?.join(link.read_link().ok()?)));
        let end = std::iter::successors(Some(link.to_owned()), hop).take(MAX_HOPS).last();
        let Some(real) =
            end.filter(|end| !self.view.shows(end)).and_then(|_| link.canonicalize().ok())
        else {
            return;
        };
        if self.view.permission(&real) == Permission::None && is_program(&real) {
            if let Some(folder) =
                real.parent().filter(|it| it.ends_with("bin") || it.starts_with("/opt"))
            {
                self.show_with_prefix(folder);
            }
            // A Node.js program loads the rest of its package, and the packages beside that.
            if let Some(packages) =
                real.ancestors().filter(|it| it.ends_with("node_modules")).last()
            {
                self.show(packages);
            }
            self.show(link);
        }
    }

    fn show_with_prefix(&mut self, programs: &Path) -> bool {
        let Ok(real) = programs.canonicalize() else { return false };
        let is_usual = ["bin", "sbin", "shims"].iter().any(|name| real.ends_with(name));
        let prefix =
            real.parent().filter(|prefix| is_usual && self.host.home.as_deref() != Some(prefix));
        let is_toolchain = |prefix: &Path| {
            TOOLCHAIN_MARKERS
                .iter()
                .any(|marks| marks.iter().all(|mark| prefix.join(mark).exists()))
        };
        match prefix {
            // `.local/share` holds keyrings and every application's data, so show only `lib`.
            Some(prefix) if prefix.ends_with(".local") => {
                _ = self.show_except_hidden(&prefix.join("lib"))
            }
            Some(prefix) if is_toolchain(prefix) => {
                self.show(prefix);
                self.show_base_python(prefix);
            }
            // An application in /opt keeps its files in a folder of its own, in any layout.
            _ if real.starts_with("/opt") && !self.spec.project.starts_with(application(&real)) => {
                self.show_except_hidden(&application(&real));
            }
            Some(prefix) => {
                LOADED_PARTS.iter().for_each(|part| _ = self.show_except_hidden(&prefix.join(part)))
            }
            None => {}
        }
        self.show_except_hidden(programs)
    }

    fn show_base_python(&mut self, venv: &Path) {
        let settings = read_text(&venv.join("pyvenv.cfg")).unwrap_or_default();
        let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
        if let Some((_, base)) = pairs.find(|(key, _)| key.trim() == "home")
            && let Ok(real) = Path::new(base.trim()).canonicalize()
            && self.view.permission(&real) == Permission::None
        {
            self.show_with_prefix(Path::new(base.trim()));
        }
    }

    /// Makes `path` readable, unless it contains the home folder or a command could have written
    /// it. Returns whether it is shown.
    fn show(&mut self, path: &Path) -> bool {
        let Ok(real) = path.canonicalize() else { return false };
        let holds_home = self.host.home.iter().any(|home| home.starts_with(&real));
        if holds_home || self.spec.is_untrusted(&real) || !path.is_absolute() {
            return false;
        }
        self.view.show(path);
        // The path may be in a home folder that is denied because it lies in a system folder.
        if self.view.permission(&real) == Permission::None {
            self.view.limit(&real, Permission::Read);
        }
        true
    }

    fn show_except_hidden(&mut self, folder: &Path) -> bool {
        let excluded = folder
            .canonicalize()
            .ok()
            .filter(|real| self.view.permission(real) == Permission::None);
        let is_shown = self.show(folder);
        if let Some(real) = excluded.filter(|_| is_shown) {
            self.withhold_hidden(&real, HIDDEN_DEPTH);
        }
        is_shown
    }

    fn withhold_hidden(&mut self, folder: &Path, depth: usize) {
        for entry in entries(folder) {
            let (Ok(kind), path, name) = (entry.file_type(), entry.path(), entry.file_name())
            else {
                continue;
            };
            // `hides` applies only in a granted folder, so test the name as if it were in the
            // project.
            let is_hidden = (self.spec.hides)(&self.spec.project.join(&name));
            if is_hidden && !kind.is_symlink() && !is_program(&path) && may_hold_secrets(&path) {
                self.view.limit(&path, Permission::None);
            } else if kind.is_dir()
                && depth > 1
                && !DEPENDENCIES.iter().any(|it| name == *it)
                && !self.spec.is_untrusted(&path)
            {
                self.withhold_hidden(&path, depth - 1);
            }
        }
    }
}

/// Returns the `/opt/NAME` prefix of a path beneath it.
fn application(path: &Path) -> PathBuf {
    path.iter().take(3).collect()
}

/// Denies access to files that are not world-readable. Root owns /etc/shadow and the host's keys,
/// so dropping its capabilities is not enough.
fn withhold_roots_secrets(view: &mut View, spec: &Spec, folder: &Path, depth: usize) {
    let Ok(folder) = folder.canonicalize() else { return };
    for entry in entries(&folder).filter(|entry| entry.file_type().is_ok_and(|it| !it.is_symlink()))
    {
        match entry.metadata() {
            _ if spec.covers(&entry.path()) => {}
            Ok(file) if file.permissions().mode() & 0o004 == 0 => {
                view.limit(&entry.path(), Permission::None)
            }
            Ok(file) if file.is_dir() && depth > 1 => {
                withhold_roots_secrets(view, spec, &entry.path(), depth - 1)
            }
            _ => {}
        }
    }
}

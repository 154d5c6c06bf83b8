//! Lends commands what the user's toolchains have downloaded. The user's caches are read-only, and the
//! jail's own are made of links to them, so nothing that a command writes gets into the user's builds.

use std::ffi::OsString;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use harness_packaging::Access;
use serde::{Deserialize, Serialize};

use super::host::{Host, entries, read_text};
use super::scan::Found;
use super::{Mount, Plan, Reach, make_folder};
use crate::Spec;
use crate::wire::Exit;

/// Beneath the home. These are lent until a command has the network, and can fetch its own.
const IN_HOME: [&str; 6] = [
    ".npm/_cacache/content-v2",
    ".npm/_cacache/index-v5",
    ".cache/node/corepack",
    ".cache/ms-playwright",
    ".cache/pip",
    ".m2/repository",
];
/// Beneath cargo's home. Cargo rewrites the files of its index, and only adds to the rest.
const IN_CARGO: [(&str, Way); 5] = [
    ("registry/index", Way::Copy),
    ("registry/cache", Way::Entries(2)),
    ("registry/src", Way::Entries(2)),
    ("git/db", Way::Entries(1)),
    ("git/checkouts", Way::Entries(2)),
];
const CREDENTIALS: [&str; 2] = ["credentials.toml", "credentials"];
/// Where a jail with mounts has the user's cargo caches, since its own stand in their place.
const CARGO_ALIAS: &str = "/run/user-cargo";

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Loan {
    theirs: OsString,
    ours: OsString,
    way: Way,
    network: bool,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
enum Way {
    /// One link; with the network, an empty folder.
    Whole,
    /// One link; with the network, a copy.
    Copy,
    /// A link for each entry at this depth, so that more can be added.
    Entries(usize),
}

pub(super) fn lend(plan: &mut Plan, spec: &Spec, host: &Host, found: &Found) -> io::Result<()> {
    for name in IN_HOME {
        if let Some(theirs) = host.home.as_ref().map(|home| home.join(name)) {
            let ours = plan.places.home.join(name);
            lend_directly(plan, &theirs, ours, Way::Whole);
        }
    }
    // Go can take another cache for a server of modules.
    let modules = host.folder("GOMODCACHE", "go/pkg/mod").map(|cache| cache.join("cache/download"));
    if let Some(modules) = modules.filter(|modules| plan.exit == Exit::None && modules.is_dir()) {
        plan.view.show(&modules);
        plan.set("GOPROXY", format!("file://{}", modules.display()));
        plan.set("GOSUMDB", "off");
    }
    match host.folder("CARGO_HOME", ".cargo").map(fs_err::canonicalize).transpose()? {
        Some(theirs) if plan.view.reach(&theirs) == Reach::Write => {
            for file in CREDENTIALS.map(|name| theirs.join(name)) {
                if plan.kind.guards_files() && file.is_file() {
                    plan.view.limit(&file.canonicalize()?, Reach::None);
                }
            }
            plan.set("CARGO_HOME", theirs);
        }
        Some(theirs) => lend_cargo(plan, spec, &theirs, found.has_cargo_project)?,
        None => {}
    }
    Ok(())
}

fn lend_directly(plan: &mut Plan, theirs: &Path, ours: PathBuf, way: Way) {
    if theirs.exists() {
        plan.view.show(theirs);
        let (theirs, ours) = (theirs.into(), ours.into());
        plan.loans.push(Loan { theirs, ours, way, network: plan.exit != Exit::None });
    }
}

/// Cargo builds a dependency anew when its path changes. So with mounts, the jail's caches get the
/// paths of the user's, and both can share a `target` folder.
fn lend_cargo(plan: &mut Plan, spec: &Spec, theirs: &Path, is_used: bool) -> io::Result<()> {
    let was_visible = plan.view.reach(theirs) != Reach::None;
    let in_place = plan.kind.has_mounts() && !was_visible;
    let own = make_folder(&plan.places.kept.join(format!("cargo-{}-{in_place}", plan.kind)))?;
    if in_place {
        plan.view.mount(theirs, Mount::Blank { writable: true });
        for part in ["registry", "git"] {
            let source = make_folder(&own.join(part))?;
            plan.view.mount(&theirs.join(part), Mount::Bind { source, writable: true });
            if let Ok(source) = theirs.join(part).canonicalize() {
                let alias = Path::new(CARGO_ALIAS).join(part);
                plan.view.mount(&alias, Mount::Bind { source, writable: false });
            }
        }
    } else {
        plan.view.grant(&own, Access::Write);
    }
    plan.set("CARGO_HOME", if in_place { theirs } else { &own });

    for (name, way) in IN_CARGO {
        let way = if is_used { way } else { Way::Whole };
        if !in_place {
            lend_directly(plan, &theirs.join(name), own.join(name), way);
        } else if theirs.join(name).exists() {
            let (theirs, ours) = (Path::new(CARGO_ALIAS).join(name).into(), theirs.join(name));
            plan.loans.push(Loan {
                theirs,
                ours: ours.into(),
                way,
                network: plan.exit != Exit::None,
            });
        }
    }
    for name in ["config.toml", "config"].into_iter().chain(CREDENTIALS) {
        let file = theirs.join(name);
        let Some(text) = read_text(&file) else { continue };
        if CREDENTIALS.contains(&name) || text.lines().any(holds_token) {
            if was_visible {
                plan.view.limit(&file.canonicalize()?, Reach::None);
            }
        } else {
            plan.view.show(&file);
            // Cargo also finds it as the settings of a folder above the project.
            if !in_place && !theirs.parent().is_some_and(|above| spec.project.starts_with(above)) {
                let (theirs, ours) = (file.into(), own.join(name).into());
                plan.loans.push(Loan { theirs, ours, way: Way::Whole, network: false });
            }
        }
    }
    Ok(())
}

fn holds_token(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    let has_password = line.split("://").skip(1).any(|rest| {
        rest.split('/').next().is_some_and(|host| host.contains('@') && host.contains(':'))
    });
    has_password || line.split('=').rev().skip(1).any(|key| key.trim_end().ends_with("token"))
}

impl Loan {
    /// Runs inside the jail. What fails is only a download that is not saved.
    pub(crate) fn make(&self) {
        let (theirs, ours) = (Path::new(&self.theirs), Path::new(&self.ours));
        let _ = ours.parent().map(fs::create_dir_all);
        if ours.is_symlink() {
            let _ = fs::remove_file(ours);
        }
        match self.way {
            Way::Entries(depth) => link_entries(theirs, ours, depth),
            _ if !self.network && !ours.exists() => _ = symlink(theirs, ours),
            Way::Copy => copy_newer(theirs, ours),
            Way::Whole => {}
        }
    }
}

fn link_entries(theirs: &Path, ours: &Path, depth: usize) {
    let _ = fs::create_dir(ours);
    for entry in entries(theirs) {
        let own = ours.join(entry.file_name());
        if depth > 1 && entry.path().is_dir() {
            link_entries(&entry.path(), &own, depth - 1);
        } else {
            let _ = symlink(entry.path(), own);
        }
    }
    // Cargo would trip over a link to what the user's cargo has since cleaned away.
    for own in entries(ours).map(|entry| entry.path()).filter(|own| !own.exists()) {
        let _ = fs::remove_file(own);
    }
}

fn copy_newer(theirs: &Path, ours: &Path) {
    let _ = fs::create_dir(ours);
    let modified = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    for entry in entries(theirs) {
        let (path, own) = (entry.path(), ours.join(entry.file_name()));
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            copy_newer(&path, &own);
        } else if modified(&path) > modified(&own) {
            let _ = fs::remove_file(&own);
            let _ = fs::copy(path, own);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_or_a_password_in_cargos_settings_is_noticed() {
        for line in ["token = 'x'", "registry.token='x'", "a = { token = 'x' }", "p='http://u:p@h'"]
        {
            assert!(holds_token(line), "{line}");
        }
        for line in ["providers = ['cargo:token']", "index = 'ssh://git@host/x'", "jobs = 2"] {
            assert!(!holds_token(line), "{line}");
        }
    }
}

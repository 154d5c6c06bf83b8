//! Shares the download caches of the user's toolchains with commands. The user's caches are
//! read-only, and the jail's own are made of symlinks to them, so nothing that a command writes
//! gets into the user's builds.

use std::io;
use std::path::{Path, PathBuf};

use harness_fs::Access;

use super::Host;
use super::scan::ScanResult;
use super::{Mount, Plan};
use crate::Spec;
use crate::access::{NetworkAccess, Permission};
use crate::cache_link::{CacheLink, LinkStrategy};
use crate::files::{make_folder, read_text};

/// Caches relative to the home folder. They are shared only until a command has network access and
/// can download its own.
const IN_HOME: [&str; 6] = [
    ".npm/_cacache/content-v2",
    ".npm/_cacache/index-v5",
    ".cache/node/corepack",
    ".cache/ms-playwright",
    ".cache/pip",
    ".m2/repository",
];
/// Caches relative to `CARGO_HOME`. Cargo rewrites the files of its index, and only adds to the
/// rest.
const IN_CARGO: [(&str, LinkStrategy); 5] = [
    ("registry/index", LinkStrategy::Copy),
    ("registry/cache", LinkStrategy::Entries(2)),
    ("registry/src", LinkStrategy::Entries(2)),
    ("git/db", LinkStrategy::Entries(1)),
    ("git/checkouts", LinkStrategy::Entries(2)),
];
const CREDENTIALS: [&str; 2] = ["credentials.toml", "credentials"];
/// Where the user's Cargo caches are mounted when the jail's own take over their usual paths.
const CARGO_ALIAS: &str = "/run/user-cargo";

pub(super) fn share(
    plan: &mut Plan,
    spec: &Spec,
    host: &Host,
    found: &ScanResult,
) -> io::Result<()> {
    for name in IN_HOME {
        if let Some(theirs) = host.home.as_ref().map(|home| home.join(name)) {
            let ours = plan.folders.home.join(name);
            share_directly(plan, &theirs, ours, LinkStrategy::Whole);
        }
    }
    // Go can use another module cache as its module proxy.
    let modules = host.folder("GOMODCACHE", "go/pkg/mod").map(|cache| cache.join("cache/download"));
    if let Some(modules) =
        modules.filter(|modules| plan.network == NetworkAccess::None && modules.is_dir())
    {
        plan.view.show(&modules);
        plan.set("GOPROXY", format!("file://{}", modules.display()));
        plan.set("GOSUMDB", "off");
    }
    match host.folder("CARGO_HOME", ".cargo").map(fs_err::canonicalize).transpose()? {
        Some(theirs) if plan.view.permission(&theirs) == Permission::Write => {
            for file in CREDENTIALS.map(|name| theirs.join(name)) {
                if plan.kind.guards_files() && file.is_file() {
                    plan.view.limit(&file.canonicalize()?, Permission::None);
                }
            }
            plan.set("CARGO_HOME", theirs);
        }
        Some(theirs) => share_cargo(plan, spec, &theirs, found.has_cargo_project)?,
        None => {}
    }
    Ok(())
}

fn share_directly(plan: &mut Plan, theirs: &Path, ours: PathBuf, way: LinkStrategy) {
    if theirs.exists() {
        plan.view.show(theirs);
        let (theirs, ours) = (theirs.into(), ours.into());
        plan.cache_links.push(CacheLink {
            theirs,
            ours,
            way,
            network: plan.network != NetworkAccess::None,
        });
    }
}

/// Shares Cargo's caches. Cargo rebuilds a dependency when its path changes. So with mounts, the
/// jail's caches get the paths of the user's, and both can share a `target` folder.
fn share_cargo(plan: &mut Plan, spec: &Spec, theirs: &Path, is_used: bool) -> io::Result<()> {
    let was_visible = plan.view.permission(theirs) != Permission::None;
    let in_place = plan.kind.has_mounts() && !was_visible;
    let own =
        make_folder(&plan.folders.persistent.join(format!("cargo-{}-{in_place}", plan.kind)))?;
    if in_place {
        plan.view.mount(theirs, Mount::EmptyFolder { writable: true });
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
        let way = if is_used { way } else { LinkStrategy::Whole };
        if !in_place {
            share_directly(plan, &theirs.join(name), own.join(name), way);
        } else if theirs.join(name).exists() {
            let (theirs, ours) = (Path::new(CARGO_ALIAS).join(name).into(), theirs.join(name));
            plan.cache_links.push(CacheLink {
                theirs,
                ours: ours.into(),
                way,
                network: plan.network != NetworkAccess::None,
            });
        }
    }
    for name in ["config.toml", "config"].into_iter().chain(CREDENTIALS) {
        let file = theirs.join(name);
        let Some(text) = read_text(&file) else { continue };
        if CREDENTIALS.contains(&name) || text.lines().any(holds_token) {
            if was_visible {
                plan.view.limit(&file.canonicalize()?, Permission::None);
            }
        } else {
            plan.view.show(&file);
            // If the project is below the parent of `CARGO_HOME`, Cargo finds this file by itself.
            if !in_place && !theirs.parent().is_some_and(|above| spec.project.starts_with(above)) {
                let (theirs, ours) = (file.into(), own.join(name).into());
                plan.cache_links.push(CacheLink {
                    theirs,
                    ours,
                    way: LinkStrategy::Whole,
                    network: false,
                });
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

//! Confines commands with Seatbelt, on macOS. In a profile the last matching rule wins, so the
//! rules of a [`View`] are written from the outermost to the innermost.

use std::ffi::OsString;
use std::fmt::Write;
use std::path::Path;

use harness_jail_plan::{NetworkAccess, Permission, Plan, View};

const PROGRAM: &str = "/usr/bin/sandbox-exec";
const BASE: &str = include_str!("seatbelt.sb");
const NETWORK: &str = include_str!("seatbelt-network.sb");

/// Returns the `sandbox-exec` command line that the supervisor runs under. `this` is the
/// supervisor's binary.
pub(crate) fn wrapper(plan: &Plan, this: &Path) -> Vec<OsString> {
    let (profile, paths) = profile(&plan.view, plan.network == NetworkAccess::Host, this);
    let mut args = vec![PROGRAM.into(), "-p".into(), profile.into()];
    // Paths are passed as parameters, so that no file name can inject text into the profile.
    for (index, path) in paths.into_iter().enumerate() {
        let mut parameter = OsString::from(format!("-DPATH_{index}="));
        parameter.push(path);
        args.push(parameter);
    }
    args.push("--".into());
    args
}

fn profile<'a>(view: &'a View, network: bool, this: &'a Path) -> (String, Vec<&'a Path>) {
    let mut profile = format!("{BASE}{}", if network { NETWORK } else { "" });
    let mut paths = Vec::new();
    let mut add = |verdicts: &[&str], extent: &str, path| {
        for verdict in verdicts {
            let _ = writeln!(profile, "({verdict} ({extent} (param \"PATH_{}\")))", paths.len());
        }
        paths.push(path);
    };
    for (path, permission) in view.rules() {
        let verdicts: &[_] = match permission {
            Permission::None => &["deny file-read-data file-write*"],
            Permission::Read => &["allow file-read*", "deny file-write*"],
            Permission::Write => &["allow file-read* file-write*"],
        };
        add(verdicts, "subpath", path);
    }
    // Rules match by path, so no folder above a guarded path may be renamed.
    let above = view.guarded().flat_map(Path::ancestors);
    for folder in above.collect::<std::collections::BTreeSet<_>>() {
        add(&["deny file-write-unlink"], "literal", folder);
    }
    add(&["allow file-read*"], "literal", this);
    (profile, paths)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_inner_rule_comes_later_and_no_name_is_in_the_profile() {
        let mut view = View::default();
        view.limit(Path::new("/p\")/.env"), Permission::None);
        view.limit(Path::new("/p\")"), Permission::Write);
        let (profile, paths) = profile(&view, false, Path::new("/harness"));
        assert_eq!(paths[..2], [Path::new("/p\")"), Path::new("/p\")/.env")]);
        assert!(profile.strip_prefix(BASE).unwrap().starts_with(
            "(allow file-read* file-write* (subpath (param \"PATH_0\")))\n\
             (deny file-read-data file-write* (subpath (param \"PATH_1\")))\n"
        ));
        assert!(!profile.contains("/p") && !profile.contains("network-outbound"));
    }
}

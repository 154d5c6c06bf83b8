//! Confines commands with Landlock. Its rules can only add access. So a folder that contains a more
//! restricted path gets only that path's access, plus listing, and each of its other entries gets a
//! rule of its own.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;

use harness_jail_plan::Permission;
use harness_jail_plan::files::entries;
use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, PathBeneath,
    Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{Mode, OFlags};

/// The oldest usable ABI, from Linux 6.2. Older ones let a process truncate any file.
const MIN_ABI: ABI = ABI::V3;
const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

type Rules<'a> = BTreeMap<&'a Path, Permission>;

pub(super) fn restrict_files(rules: &[(OsString, Permission)]) -> io::Result<()> {
    let mut ruleset =
        strict().handle_access(AccessFs::from_all(MIN_ABI)).and_then(Ruleset::create).map_err(
            |_| io::Error::other("this kernel has no Landlock, or one from before Linux 6.2"),
        )?;
    let rules: Rules<'_> =
        rules.iter().map(|(path, permission)| (Path::new(path), *permission)).collect();
    for (path, permission) in &rules {
        allow_around_holes(&mut ruleset, &rules, path, *permission)?;
    }
    // /proc is safe to read: Landlock hides the memory and environment of outside processes.
    allow(&mut ruleset, Path::new("/proc"), rights(Permission::Read))?;
    allow(&mut ruleset, &std::env::current_exe()?, rights(Permission::Read))?;
    for device in DEVICES {
        allow(&mut ruleset, Path::new(device), rights(Permission::Write))?;
    }
    ruleset.restrict_self().map(drop).map_err(io::Error::other)
}

/// Blocks signals and abstract sockets that lead outside the jail. Returns whether the kernel
/// supports that, as 6.12 and later do.
pub(super) fn restrict_scope() -> bool {
    add_layer(|layer| layer.scope(Scope::from_all(ABI::V6)), Ok).is_ok()
}

/// Blocks connections to Unix sockets by path, except beneath `own`. Returns whether the kernel
/// supports that.
pub(super) fn restrict_unix_sockets(own: &[OsString]) -> bool {
    let allow_own = |layer: RulesetCreated| {
        layer.add_rules(landlock::path_beneath_rules(own, AccessFs::ResolveUnix))
    };
    add_layer(|layer| layer.handle_access(AccessFs::ResolveUnix), allow_own).is_ok()
}

/// Blocks TCP connections, so that only the broker can make them. Returns whether the kernel supports
/// that, as 6.7 and later do.
pub(super) fn restrict_connections() -> bool {
    add_layer(|layer| layer.handle_access(AccessNet::ConnectTcp), Ok).is_ok()
}

/// Allows TCP connections only to `port`. Landlock cannot filter by address, so that port stays
/// open on every host.
pub(super) fn restrict_to_port(port: u16) -> io::Result<()> {
    let allow = |layer: RulesetCreated| layer.add_rule(NetPort::new(port, AccessNet::ConnectTcp));
    add_layer(|layer| layer.handle_access(AccessNet::from_all(ABI::V4)), allow).map_err(|_| {
        io::Error::other("before Linux 6.7, Landlock cannot hold a command to a proxy")
    })
}

fn add_layer(
    handle: impl FnOnce(Ruleset) -> Result<Ruleset, RulesetError>,
    allow: impl FnOnce(RulesetCreated) -> Result<RulesetCreated, RulesetError>,
) -> Result<(), RulesetError> {
    // A layer that does not allow `Refer` would forbid every rename from one folder to another.
    let layer = handle(strict())?.handle_access(AccessFs::Refer)?.create()?;
    let layer = layer.add_rules(landlock::path_beneath_rules(["/"], AccessFs::Refer))?;
    allow(layer)?.restrict_self().map(drop)
}

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

fn allow_around_holes(
    ruleset: &mut RulesetCreated,
    rules: &Rules<'_>,
    path: &Path,
    permission: Permission,
) -> io::Result<()> {
    let within = rules.range(path..).take_while(|(inner, _)| inner.starts_with(path));
    let least = within.map(|(_, inner)| *inner).fold(permission, Permission::min);
    if least == permission {
        return allow(ruleset, path, rights(permission));
    }
    allow(ruleset, path, rights(least) | AccessFs::ReadDir)?;
    entries(path)
        .map(|entry| entry.path())
        .filter(|inner| !rules.contains_key(inner.as_path()))
        .try_for_each(|inner| allow_around_holes(ruleset, rules, &inner, permission))
}

/// Adds a rule for `path`. Skips a symlink or a missing path, since neither needs a rule.
fn allow(ruleset: &mut RulesetCreated, path: &Path, rights: BitFlags<AccessFs>) -> io::Result<()> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let no_links = rustix::fs::ResolveFlags::NO_SYMLINKS;
    let Ok(opened) = rustix::fs::openat2(rustix::fs::CWD, path, flags, Mode::empty(), no_links)
    else {
        return Ok(());
    };
    let opened = std::fs::File::from(opened);
    let is_folder = opened.metadata()?.is_dir();
    let rights = if is_folder { rights } else { rights & AccessFs::from_file(MIN_ABI) };
    if !rights.is_empty() {
        ruleset.add_rule(PathBeneath::new(opened, rights)).map_err(io::Error::other)?;
    }
    Ok(())
}

fn rights(permission: Permission) -> BitFlags<AccessFs> {
    match permission {
        Permission::None => BitFlags::EMPTY,
        Permission::Read => AccessFs::from_read(MIN_ABI),
        Permission::Write => {
            AccessFs::from_all(MIN_ABI) & !(AccessFs::MakeBlock | AccessFs::MakeChar)
        }
    }
}

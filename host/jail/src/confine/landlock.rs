//! Landlock. Its rules only add up, so a folder that holds something more closely guarded than itself
//! gets no rule, and each of its other entries gets one.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::Path;

use landlock::{
    ABI, Access, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, PathBeneath,
    Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError, Scope,
};
use rustix::fs::{Mode, OFlags};

use crate::plan::{Reach, entries};

/// Before this, Linux 6.2, a process could truncate any file.
const LEAST: ABI = ABI::V3;
const DEVICES: [&str; 6] =
    ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];

type Rules<'a> = BTreeMap<&'a Path, Reach>;

pub(super) fn restrict_files(rules: &[(OsString, Reach)]) -> io::Result<()> {
    let mut ruleset =
        strict().handle_access(AccessFs::from_all(LEAST)).and_then(Ruleset::create).map_err(
            |_| io::Error::other("this kernel has no Landlock, or one from before Linux 6.2"),
        )?;
    let rules: Rules<'_> = rules.iter().map(|(path, reach)| (Path::new(path), *reach)).collect();
    for (path, reach) in &rules {
        allow_around_holes(&mut ruleset, &rules, path, *reach)?;
    }
    // Landlock itself keeps a process from the memory and the variables of those outside.
    allow(&mut ruleset, Path::new("/proc"), rights(Reach::Read))?;
    allow(&mut ruleset, &std::env::current_exe()?, rights(Reach::Read))?;
    for device in DEVICES {
        allow(&mut ruleset, Path::new(device), rights(Reach::Write))?;
    }
    ruleset.restrict_self().map(drop).map_err(io::Error::other)
}

/// Keeps signals and abstract sockets inside. Returns whether the kernel can, as 6.12 and later do.
pub(super) fn restrict_scope() -> bool {
    add_layer(|layer| layer.scope(Scope::from_all(ABI::V6)), None).is_ok()
}

/// Keeps it from connecting to any Unix socket by its path. Returns whether the kernel can.
pub(super) fn restrict_unix_sockets() -> bool {
    add_layer(|layer| layer.handle_access(AccessFs::ResolveUnix), None).is_ok()
}

/// Landlock knows only ports, so that port stays open at every address.
pub(super) fn restrict_to_port(port: u16) -> io::Result<()> {
    let port = NetPort::new(port, AccessNet::ConnectTcp);
    add_layer(|layer| layer.handle_access(AccessNet::from_all(ABI::V4)), Some(port)).map_err(|_| {
        io::Error::other("before Linux 6.7, Landlock cannot hold a command to a proxy")
    })
}

fn add_layer(
    handle: impl FnOnce(Ruleset) -> Result<Ruleset, RulesetError>,
    port: Option<NetPort>,
) -> Result<(), RulesetError> {
    // A layer that says nothing of it would forbid each rename from one folder to another.
    let layer = handle(strict())?.handle_access(AccessFs::Refer)?.create()?;
    let layer = layer.add_rules(landlock::path_beneath_rules(["/"], AccessFs::Refer))?;
    layer.add_rules(port.map(Ok::<_, RulesetError>))?.restrict_self().map(drop)
}

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

fn allow_around_holes(
    ruleset: &mut RulesetCreated,
    rules: &Rules<'_>,
    path: &Path,
    reach: Reach,
) -> io::Result<()> {
    let within = rules.range(path..).take_while(|(inner, _)| inner.starts_with(path));
    let least = within.map(|(_, inner)| *inner).fold(reach, Reach::min);
    if least == reach {
        return allow(ruleset, path, rights(reach));
    }
    allow(ruleset, path, rights(least) | AccessFs::ReadDir)?;
    entries(path)
        .map(|entry| entry.path())
        .filter(|inner| !rules.contains_key(inner.as_path()))
        .try_for_each(|inner| allow_around_holes(ruleset, rules, &inner, reach))
}

/// A link, or a path that is gone, needs no rule.
fn allow(ruleset: &mut RulesetCreated, path: &Path, rights: BitFlags<AccessFs>) -> io::Result<()> {
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let no_links = rustix::fs::ResolveFlags::NO_SYMLINKS;
    let Ok(opened) = rustix::fs::openat2(rustix::fs::CWD, path, flags, Mode::empty(), no_links)
    else {
        return Ok(());
    };
    let opened = std::fs::File::from(opened);
    let is_folder = opened.metadata()?.is_dir();
    let rights = if is_folder { rights } else { rights & AccessFs::from_file(LEAST) };
    if !rights.is_empty() {
        ruleset.add_rule(PathBeneath::new(opened, rights)).map_err(io::Error::other)?;
    }
    Ok(())
}

fn rights(reach: Reach) -> BitFlags<AccessFs> {
    match reach {
        Reach::None => BitFlags::EMPTY,
        Reach::Read => AccessFs::from_read(LEAST),
        Reach::Write => AccessFs::from_all(LEAST) & !(AccessFs::MakeBlock | AccessFs::MakeChar),
    }
}

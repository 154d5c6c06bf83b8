//! Reads a credential from `~/.netrc`, or from the file that `NETRC` names.

use harness_base::{Error, Result};
use harness_packaging::document;
use netrc::Netrc;
use url::Url;

use super::{Credential, host_of};

/// The `default` entry is never used, since it would go to any host that a project names.
pub(super) fn find(server: &Url) -> Result<Option<Credential>> {
    let Some(path) = Netrc::get_file().filter(|path| path.is_file()) else { return Ok(None) };
    let text = document::decode_lossy(&fs_err::read(&path)?);
    // The parser mistakes some comments for entries.
    let lines: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with('#')).collect();
    // Its error is dropped, because it could quote a password.
    let mut hosts = (lines.join("\n").parse::<Netrc>())
        .map_err(|_| Error::usage(format_args!("{} is not a valid netrc file", path.display())))?
        .hosts;
    hosts.remove("default");
    let entry_of = |host: &str| hosts.iter().find(|(name, _)| name.eq_ignore_ascii_case(host));
    let entry = entry_of(host_of(server)).or_else(|| entry_of(server.host_str()?));
    let origin = format!("in {}", path.display());
    entry.map(|(_, entry)| Credential::new(&entry.login, &entry.password, origin)).transpose()
}

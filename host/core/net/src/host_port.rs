//! Parses hosts and ports into a normal form, and matches them against patterns.

use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use url::{Host, Url};

/// A normalised host and port, so that different spellings of one destination compare equal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostPort {
    pub(crate) host: Host,
    pub(crate) port: u16,
}

impl HostPort {
    /// Returns a URL's host and port, or `None` unless it is an http or https URL with a valid
    /// host.
    pub fn of(url: &Url) -> Option<Self> {
        let host = url.host_str().filter(|_| matches!(url.scheme(), "http" | "https"))?;
        Some(Self { host: parse_host(host)?, port: url.port_or_known_default()? })
    }

    pub fn host(&self) -> String {
        self.host.to_string()
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn address(&self) -> Option<IpAddr> {
        match self.host {
            Host::Ipv4(address) => Some(address.into()),
            Host::Ipv6(address) => Some(address.into()),
            Host::Domain(_) => None,
        }
    }

    pub(crate) fn is_loopback(&self) -> bool {
        self.address()
            .map_or(self.host == Host::Domain("localhost"), |address| address.is_loopback())
    }

    /// Whether a manifest's `HOST`, `HOST:PORT`, `*.HOST` or `*` covers this.
    pub fn matches(&self, pattern: &str) -> bool {
        match (pattern.strip_prefix("*."), &self.host) {
            (Some(parent), Host::Domain(name)) => {
                let mut parents = name.match_indices('.').map(|(dot, _)| &name[dot + 1..]);
                parents.any(|name| Self { host: Host::Domain(name.into()), ..*self }.is(parent))
            }
            _ => pattern == "*" || self.is(pattern),
        }
    }

    /// Whether `HOST` or `HOST:PORT` names this.
    pub(crate) fn is(&self, name: &str) -> bool {
        name.parse::<Self>()
            .map_or_else(|_| parse_host(name).as_ref() == Some(&self.host), |it| it == *self)
    }
}

/// Parses a host as a browser does: `0x7f.1` is an address, and case and a trailing dot are
/// ignored.
pub(crate) fn parse_host(text: &str) -> Option<Host> {
    let host = Host::parse(text.strip_suffix('.').unwrap_or(text)).ok()?;
    let has_empty_label = matches!(&host, Host::Domain(name) if name.split('.').any(str::is_empty));
    (!has_empty_label).then_some(host)
}

impl From<SocketAddr> for HostPort {
    fn from(address: SocketAddr) -> Self {
        let host = match address.ip() {
            IpAddr::V4(ip) => Host::Ipv4(ip),
            IpAddr::V6(ip) => Host::Ipv6(ip),
        };
        Self { host, port: address.port() }
    }
}

impl FromStr for HostPort {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (host, port) = text.rsplit_once(':')?;
            Some(Self {
                host: parse_host(host).filter(|_| !host.contains('*'))?,
                port: port.parse().ok()?,
            })
        };
        parse().ok_or_else(|| {
            format!("{text:?} is not a HOST:PORT, such as localhost:8080 or [::1]:80")
        })
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.host, self.port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn more_dots_do_not_disguise_a_name() {
        for place in ["db.internal..:443", "wiki..:443", ".wiki:443", "wiki。。:443"] {
            assert!(place.parse::<HostPort>().is_err(), "{place}");
        }
    }

    #[test]
    fn a_pattern_covers_just_what_it_names() {
        for (url, pattern, expected) in [
            ("https://API.example./", "api.example", true),
            ("https://api.example:8443/", "api.example", true),
            ("https://api.example:8443/", "api.example:443", false),
            ("https://a.b.example/", "*.example", true),
            ("https://example/", "*.example", false),
            ("https://badapi.example/", "api.example", false),
            ("https://api.example@bad.example/", "api.example", false),
            ("http://0x7f.1/", "127.0.0.1:80", true),
            ("http://[::1]/", "[::1]", true),
        ] {
            assert_eq!(
                HostPort::of(&url.parse().unwrap()).unwrap().matches(pattern),
                expected,
                "{url}"
            );
        }
    }

    #[test]
    fn fuzz_a_place_is_read_back_as_it_is_written() {
        harness_fuzz::fuzz(
            3000,
            &["[::ffff:127.0.0.1]:80", "Bücher.example.:443", "0x7f.1:8080"],
            |text| {
                if let Ok(place) = text.parse::<HostPort>() {
                    assert_eq!(place.to_string().parse(), Ok(place));
                }
            },
        );
    }
}

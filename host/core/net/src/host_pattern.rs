//! The patterns by which the user allows commands to connect to hosts.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::str::FromStr;

use harness_base::Privilege;
use url::Host;

use crate::HostPort;
use crate::host_port::parse_host;

/// A `HOST` or `*.HOST`, with or without a port.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostPattern {
    host: Host,
    port: Option<u16>,
    /// Whether it covers the subdomains of `host`, and not `host` itself.
    is_wildcard: bool,
}

/// How closely a pattern names a place, from the loosest to the closest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    Subdomain,
    Host,
    HostAndPort,
}

impl HostPattern {
    /// Returns the hosts that these privileges grant.
    pub fn among<'a>(privileges: impl IntoIterator<Item = &'a Privilege>) -> Vec<Self> {
        let pattern = |privilege: &Privilege| match privilege {
            Privilege::Net(pattern) => pattern.parse().ok(),
            _ => None,
        };
        privileges.into_iter().filter_map(pattern).collect()
    }

    pub fn port(&self) -> Option<u16> {
        self.port
    }

    pub fn matches(&self, place: &HostPort) -> Option<Match> {
        if self.port.is_some_and(|port| port != place.port) {
            return None;
        }
        match (&self.host, &place.host) {
            (Host::Domain(parent), Host::Domain(name)) if self.is_wildcard => {
                name.strip_suffix(parent)?.ends_with('.').then_some(Match::Subdomain)
            }
            (own, other) if own == other && !self.is_wildcard => {
                Some(if self.port.is_some() { Match::HostAndPort } else { Match::Host })
            }
            _ => None,
        }
    }

    /// Returns the port of the user's machine that this names, if it names one.
    pub fn loopback_address(&self) -> Option<SocketAddr> {
        HostPort { host: self.host.clone(), port: self.port? }.loopback_address()
    }
}

impl HostPort {
    /// Returns the address if this is on loopback whatever DNS says. `localhost`, its subdomains and
    /// `::1` count as 127.0.0.1, since programs take them for one another.
    pub fn loopback_address(&self) -> Option<SocketAddr> {
        let ip = match (&self.host, self.address().map(|ip| ip.to_canonical())) {
            (Host::Domain(name), _) if name.rsplit('.').next() == Some("localhost") => None,
            (_, Some(ip)) if ip.is_loopback() && ip.is_ipv4() => Some(ip),
            (_, Some(ip)) if ip.is_loopback() || ip.is_unspecified() => None,
            _ => return None,
        };
        Some(SocketAddr::new(ip.unwrap_or(Ipv4Addr::LOCALHOST.into()), self.port))
    }
}

impl FromStr for HostPattern {
    type Err = String;

    /// The error says what is wrong and what to write, as a phrase that follows the text.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (is_wildcard, rest) =
            text.strip_prefix("*.").map_or((false, text), |rest| (true, rest));
        let (host, port) = match rest.rsplit_once(':').filter(|_| !rest.ends_with(']')) {
            Some((host, port)) => (host, Some(port)),
            None => (rest, None),
        };
        let is_plain = |letter: char| letter.is_alphanumeric() || "-_.[]:".contains(letter);
        let parsed = parse_host(host).filter(|_| host.chars().all(is_plain));
        let port = port.map(|port| port.parse::<std::num::NonZeroU16>().map(u16::from)).transpose();
        Err(match (parsed, port) {
            _ if text == "*" => "would cover every host. That is what --allow-net does".into(),
            _ if text.contains('/') => "is a URL or a range. Give a host alone, such as example.com".into(),
            _ if text.parse::<u16>().is_ok() => {
                format!("is only a port. For that port of this machine, give 127.0.0.1:{text}")
            }
            _ if text.contains([',', ' ']) => "is a list. Give each host by itself".into(),
            (None, _) => "is not a host. Give one such as example.com, *.example.com, example.com:8443 or [::1]:5432".into(),
            (_, Err(_)) => "has a bad port. Give a number from 1 to 65535".into(),
            (Some(Host::Ipv4(_) | Host::Ipv6(_)), _) if is_wildcard => {
                "has a * before an address. Only a name has subdomains".into()
            }
            (Some(host), Ok(None)) if (HostPort { host: host.clone(), port: 1 }).loopback_address().is_some() => {
                format!("is this machine, which is granted port by port. Give one, as in {host}:5432")
            }
            (Some(host), Ok(port)) => return Ok(Self { host, port, is_wildcard }),
        })
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", if self.is_wildcard { "*." } else { "" }, self.host)?;
        self.port.iter().try_for_each(|port| write!(formatter, ":{port}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_what_it_names_and_no_more() {
        for (pattern, place, expected) in [
            ("A.example.", "a.example:22", Some(Match::Host)),
            ("a.example:443", "a.example:443", Some(Match::HostAndPort)),
            ("a.example:443", "a.example:80", None),
            ("a.example", "b.a.example:443", None),
            ("*.a.example", "c.b.a.example:443", Some(Match::Subdomain)),
            ("*.a.example", "a.example:443", None),
            ("*.a.example", "ba.example:443", None),
            ("*.a.example:80", "b.a.example:443", None),
            ("[2001:db8::1]", "[2001:db8:0::1]:443", Some(Match::Host)),
        ] {
            let matched = pattern.parse::<HostPattern>().unwrap().matches(&place.parse().unwrap());
            assert_eq!(matched, expected, "{pattern} {place}");
        }
    }

    #[test]
    fn fuzz_a_pattern_is_read_back_as_it_is_written() {
        harness_fuzz::fuzz(3000, &["*.a.example:443", "[::1]:80", "0x7f.1:8080"], |text| {
            if let Some(pattern) = text.parse::<HostPattern>().ok().filter(|_| text.is_ascii()) {
                assert_eq!(pattern.to_string().parse(), Ok(pattern));
            }
        });
    }
}

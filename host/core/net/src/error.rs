//! The reasons why a request can fail.

use std::net::IpAddr;

use crate::HostPort;

/// Why a request got no usable response. The messages are written for the model.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("Refused: {0} is not among the hosts that this package was granted.")]
    NotGranted(HostPort),
    #[error(
        "Refused: {place} is a private address{}. Only the user can open it, with --allow-host {place}.",
        address.map(|address| format!(" ({address})")).unwrap_or_default()
    )]
    Private { place: HostPort, address: Option<IpAddr> },
    #[error("Refused: {0}.")]
    Invalid(String),
    /// The gate's own message.
    #[error("{0}")]
    Withheld(String),
    #[error("{place} cannot be reached: {cause}.")]
    Unreachable { place: HostPort, cause: String },
    #[error("{place} did not finish its response in {seconds} s (http_timeout_seconds).")]
    TooSlow { place: HostPort, seconds: u64 },
    #[error("The response of {place} is larger than {mib} MiB (max_response_mib).")]
    TooLarge { place: HostPort, mib: usize },
    #[error("The response of {place} is damaged: {cause}.")]
    Damaged { place: HostPort, cause: String },
}

impl Error {
    /// Whether a rule stopped the request, as opposed to a fault.
    pub fn is_refusal(&self) -> bool {
        matches!(
            self,
            Self::NotGranted(_) | Self::Private { .. } | Self::Invalid(_) | Self::Withheld(_)
        )
    }

    pub(crate) fn unreachable(place: &HostPort, error: &(dyn std::error::Error + 'static)) -> Self {
        let mut causes = std::iter::successors(Some(error), |error| error.source());
        match causes.find_map(|cause| cause.downcast_ref::<PrivateAddress>()) {
            Some(PrivateAddress(address)) => {
                Self::Private { place: place.clone(), address: Some(*address) }
            }
            None => {
                Self::Unreachable { place: place.clone(), cause: crate::client::root_cause(error) }
            }
        }
    }
}

/// The resolver's error for a name that resolves to a private address.
#[derive(Debug, thiserror::Error)]
#[error("{0} is private")]
pub(crate) struct PrivateAddress(pub(crate) IpAddr);

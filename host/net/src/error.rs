//! Why a request got no response. Each is a message for the model.

use std::net::IpAddr;

use crate::Place;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("Refused: {0} is not among the hosts that this package was granted.")]
    NotGranted(Place),
    #[error(
        "Refused: {place} is a private address{}. Only the user can open it, with --allow-host {place}.",
        address.map(|address| format!(" ({address})")).unwrap_or_default()
    )]
    Private { place: Place, address: Option<IpAddr> },
    #[error("Refused: {0}.")]
    Invalid(String),
    #[error("{place} cannot be reached: {cause}.")]
    Unreachable { place: Place, cause: String },
    #[error("{place} did not finish its response in {seconds} s (http_timeout_seconds).")]
    TooSlow { place: Place, seconds: u64 },
    #[error("The response of {place} is larger than {mib} MiB (max_response_mib).")]
    TooLarge { place: Place, mib: usize },
    #[error("The response of {place} is damaged: {cause}.")]
    Damaged { place: Place, cause: String },
}

impl Error {
    pub(crate) fn unreachable(place: &Place, error: &(dyn std::error::Error + 'static)) -> Self {
        let mut causes = std::iter::successors(Some(error), |error| error.source());
        match causes.find_map(|cause| cause.downcast_ref::<PrivateAddress>()) {
            Some(PrivateAddress(address)) => {
                Self::Private { place: place.clone(), address: Some(*address) }
            }
            None => {
                Self::Unreachable { place: place.clone(), cause: harness_http::root_cause(error) }
            }
        }
    }
}

/// What a name led to.
#[derive(Debug, thiserror::Error)]
#[error("{0} is private")]
pub(crate) struct PrivateAddress(pub(crate) IpAddr);

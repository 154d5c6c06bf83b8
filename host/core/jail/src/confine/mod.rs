//! The jails that another program enforces, with one module for each. Those that the supervisor
//! enforces itself are in `platform`.

pub(crate) mod container;
pub(crate) mod seatbelt;

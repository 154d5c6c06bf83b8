//! Combines Linux's mechanisms of confinement into a jail.

use std::io;

use harness_jail_namespaces::platform::inner_mounts;
use rustix::process::{DumpableBehavior, set_dumpable_behavior};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::{landlock, seccomp};
use crate::wire::{Ready, SupervisorConfig};

/// Applies the restrictions that the supervisor puts on itself, which its descendants inherit.
pub(crate) fn restrict_this_process(
    setup: &SupervisorConfig,
    proxy_port: Option<u16>,
) -> io::Result<Ready> {
    let Some(filter) = setup.filter else { return Ok(Ready::default()) };
    let mounted = inner_mounts::make(&setup.inner_mounts)?;
    if filter.has_namespaces {
        inner_mounts::drop_capabilities(setup.overrides_file_modes)?;
    }
    rustix::thread::set_no_new_privs(true)?;
    // Root keeps only the capability that lets it work in a project that another user owns.
    let kept = rustix::thread::capabilities(None)?.permitted & CapabilitySet::DAC_OVERRIDE;
    let inheritable = CapabilitySet::empty();
    rustix::thread::set_capabilities(
        None,
        CapabilitySets { effective: kept, permitted: kept, inheritable },
    )?;
    // This keeps commands from tracing a helper or taking its sockets.
    set_dumpable_behavior(DumpableBehavior::NotDumpable)?;

    if let Some(rules) = &setup.rules {
        landlock::restrict_files(rules)?;
    }
    let only_port = proxy_port.filter(|_| !filter.has_namespaces);
    only_port.into_iter().try_for_each(landlock::restrict_to_port)?;
    let has_network = filter.exit == harness_jail_plan::NetworkAccess::Host;
    let is_scoped = (!filter.has_namespaces || has_network) && landlock::restrict_scope();
    // Abstract sockets belong to the network namespace, and have no path for a mount to hide.
    let unix_sockets = match filter.has_namespaces {
        true => !has_network || is_scoped,
        false => {
            // A broker cannot check a call that it leaves to the kernel, such as that of a Unix socket.
            let is_tcp_limited =
                has_network || only_port.is_some() || landlock::restrict_connections();
            is_tcp_limited && is_scoped && landlock::restrict_unix_sockets(&setup.socket_folders)
        }
    };
    seccomp::apply(filter, unix_sockets)?;
    Ok(Ready {
        scopes_signals: is_scoped || filter.has_namespaces,
        has_unix_sockets: unix_sockets,
        mounted,
    })
}

//! Works out how much memory a command gets by default. That stops a runaway before it takes the
//! machine down, and leaves a build nearly all of it.

use std::sync::LazyLock;

use crate::own_cgroup::{OuterLimits, outer_limits};
use crate::sysconf;

/// This reads several files, so it waits until a limit is needed.
pub(crate) static ALLOWANCE: LazyLock<Allowance> = LazyLock::new(|| {
    let ram_mib = (sysconf(libc::_SC_PHYS_PAGES) * sysconf(libc::_SC_PAGESIZE)) >> 20;
    Allowance::new(ram_mib, swap_mib().unwrap_or(0), outer_limits())
});

/// The parts of the machine's RAM and swap that one command gets.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Allowance {
    ram_mib: u64,
    swap_mib: u64,
}

impl Allowance {
    fn new(ram_mib: u64, swap_mib: u64, outer: OuterLimits) -> Self {
        let ram_mib = (ram_mib * 3 / 4).min(outer.ram_mib).min(outer.total_mib);
        let swap_mib = (swap_mib * 3 / 4).min(outer.swap_mib).min(outer.total_mib - ram_mib);
        Self { ram_mib, swap_mib }
    }

    pub(crate) fn total_mib(self) -> u64 {
        self.ram_mib + self.swap_mib
    }

    /// Returns how much of a limit is swap. A limit that fits the RAM has none, so that a runaway is
    /// stopped at once.
    pub(crate) fn swap_within(self, limit_mib: u64) -> u64 {
        limit_mib.saturating_sub(self.ram_mib).min(self.swap_mib)
    }
}

fn swap_mib() -> Option<u64> {
    let text = std::fs::read_to_string("/proc/meminfo").ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix("SwapTotal:"))?;
    Some(value.split_whitespace().next()?.parse::<u64>().ok()? >> 10)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NONE: OuterLimits =
        OuterLimits { ram_mib: u64::MAX, swap_mib: u64::MAX, total_mib: u64::MAX };

    #[test]
    fn the_default_counts_swap_and_stays_within_the_enclosing_cgroup() {
        for (ram_mib, swap_mib, outer, total_and_swap) in [
            (2048, 0, NONE, (1536, 0)),
            (2048, 4096, NONE, (4608, 3072)),
            (262_144, 0, OuterLimits { ram_mib: 2048, ..NONE }, (2048, 0)),
            (262_144, 8192, OuterLimits { ram_mib: 2048, swap_mib: 0, ..NONE }, (2048, 0)),
            (262_144, 8192, OuterLimits { ram_mib: 2048, total_mib: 3072, ..NONE }, (3072, 1024)),
        ] {
            let allowance = Allowance::new(ram_mib, swap_mib, outer);
            let total = allowance.total_mib();
            assert_eq!((total, allowance.swap_within(total)), total_and_swap);
        }
    }

    #[test]
    fn a_chosen_limit_gets_swap_only_for_what_the_ram_cannot_hold() {
        let allowance = Allowance::new(2048, 4096, NONE);
        assert_eq!([1000, 2000, 9000].map(|mib| allowance.swap_within(mib)), [0, 464, 3072]);
    }
}

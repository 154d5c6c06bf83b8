//! A set of places in a list.

use std::fmt;
use std::ops::Bound;

use pubgrub::{Ranges, VersionSet};

/// Every run is `start..end`, so neighbours merge, and no run is left that holds no whole number.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Places(Ranges<usize>);

impl Places {
    pub(super) fn of(members: impl Iterator<Item = bool>) -> Self {
        let (mut runs, mut start) = (Vec::new(), None);
        for (place, is_member) in members.chain([false]).enumerate() {
            if is_member {
                start.get_or_insert(place);
            } else if let Some(start) = start.take() {
                runs.push((Bound::Included(start), Bound::Excluded(place)));
            }
        }
        Self(runs.into_iter().collect())
    }

    pub(super) fn first(&self) -> Option<usize> {
        self.0.bounding_range().map(|(start, _)| match start {
            Bound::Included(&place) => place,
            Bound::Excluded(&before) => before + 1,
            Bound::Unbounded => 0,
        })
    }
}

impl VersionSet for Places {
    type V = usize;

    fn empty() -> Self {
        Self(Ranges::empty())
    }

    fn singleton(place: usize) -> Self {
        Self(Ranges::between(place, place + 1))
    }

    fn complement(&self) -> Self {
        Self(self.0.complement())
    }

    fn intersection(&self, other: &Self) -> Self {
        Self(self.0.intersection(&other.0))
    }

    fn contains(&self, place: &usize) -> bool {
        self.0.contains(place)
    }

    fn union(&self, other: &Self) -> Self {
        Self(self.0.union(&other.0))
    }

    fn is_disjoint(&self, other: &Self) -> bool {
        self.0.is_disjoint(&other.0)
    }

    fn subset_of(&self, other: &Self) -> bool {
        self.0.subset_of(&other.0)
    }
}

impl fmt::Display for Places {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

//! A set of indices into a package's list of candidates, which PubGrub uses as its version set.

use std::fmt;
use std::ops::Bound;

use pubgrub::{Ranges, VersionSet};

/// A set of indices. Every range in it is half-open (`start..end`), so adjacent ranges merge, and
/// no range remains that contains no integer.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct IndexSet(Ranges<usize>);

impl IndexSet {
    pub(super) fn of(members: impl Iterator<Item = bool>) -> Self {
        let mut runs = Vec::new();
        let mut start = None;
        for (index, is_member) in members.chain([false]).enumerate() {
            if is_member {
                start.get_or_insert(index);
            } else if let Some(start) = start.take() {
                runs.push((Bound::Included(start), Bound::Excluded(index)));
            }
        }
        Self(runs.into_iter().collect())
    }

    pub(super) fn first(&self) -> Option<usize> {
        self.0.bounding_range().map(|(start, _)| match start {
            Bound::Included(&index) => index,
            Bound::Excluded(&before) => before + 1,
            Bound::Unbounded => 0,
        })
    }
}

impl VersionSet for IndexSet {
    type V = usize;

    fn empty() -> Self {
        Self(Ranges::empty())
    }

    fn singleton(index: usize) -> Self {
        Self(Ranges::between(index, index + 1))
    }

    fn complement(&self) -> Self {
        Self(self.0.complement())
    }

    fn intersection(&self, other: &Self) -> Self {
        Self(self.0.intersection(&other.0))
    }

    fn contains(&self, index: &usize) -> bool {
        self.0.contains(index)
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

impl fmt::Display for IndexSet {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(formatter)
    }
}

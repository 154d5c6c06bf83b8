//! Repeatedly rules out each version that has an unsatisfiable dependency, until none is left. The
//! solver would reach the same result, but only one conflict at a time.

use std::collections::{BTreeMap, BTreeSet};

use super::{Candidate, Candidates, Preference};
use crate::{LockedPackage, PackageName, Range};

/// The longest chain of causes that is quoted inside another. A longer one would not help the user.
const MAX_CAUSE_BYTES: usize = 200;

pub(super) fn prune(candidates: &mut Candidates) {
    let mut dependents = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, list) in candidates.iter() {
        for other in BTreeSet::from_iter(list.iter().flat_map(|it| it.package.dependencies.keys()))
        {
            dependents.entry(other.clone()).or_default().insert(name.clone());
        }
    }
    let mut pending: BTreeSet<_> = candidates.keys().cloned().collect();
    while let Some(name) = pending.pop_first() {
        let reject = |it: &Candidate| it.is_fit().then(|| rejection(&it.package, candidates))?;
        let rejections: Vec<_> = candidates[&name].iter().map(reject).collect();
        if rejections.iter().any(Option::is_some) {
            pending.extend(dependents.get(&name).into_iter().flatten().cloned());
        }
        for (candidate, rejection) in
            candidates.get_mut(&name).into_iter().flatten().zip(rejections)
        {
            if let Some(rejection) = rejection {
                candidate.preference = Preference::Unfit(rejection);
            }
        }
    }
}

fn rejection(package: &LockedPackage, candidates: &Candidates) -> Option<String> {
    package.dependencies.iter().find_map(|(name, range)| {
        let why = if *name == package.name {
            (!range.contains(&package.version)).then(|| ", and is not in that range".to_owned())
        } else {
            why_unmet(name, range, candidates, 1)
        };
        Some(format!("needs {name} {range}{}", why?))
    })
}

/// Explains why no version of `name` satisfies `range`, or returns `None` if one does.
///
/// The text continues a sentence that names the package and the range. It gives the reasons for
/// rejecting up to `most` of the best versions in the range.
pub(super) fn why_unmet(
    name: &PackageName,
    range: &Range,
    candidates: &Candidates,
    most: usize,
) -> Option<String> {
    let all = candidates.get(name).map_or(&[][..], Vec::as_slice);
    let in_range = || all.iter().filter(|it| range.contains(&it.package.version));
    if all.iter().any(|it| it.is_fit() && range.contains(&it.package.version)) {
        return None;
    }
    let rejections = in_range().take(most).filter_map(|it| match &it.preference {
        Preference::Unfit(why) if most > 1 || why.len() < MAX_CAUSE_BYTES => {
            Some(format!("{} {why}", it.package))
        }
        _ => None,
    });
    Some(match (all, rejections.collect::<Vec<_>>().as_slice()) {
        ([], _) => ", which no registry has".to_owned(),
        ([only], []) if in_range().next().is_none() => {
            format!(", but {} has only {}", only.package.source, only.package.version)
        }
        (_, []) => ", but no version in that range fits".to_owned(),
        (_, [only]) => format!(", but {only}"),
        (_, several) => format!(", but no version in that range fits\n  {}", several.join("\n  ")),
    })
}

//! Rules out each version that has a dependency which no version meets, until there is none. The
//! solver would find the same, but only by one conflict at a time.

use std::collections::{BTreeMap, BTreeSet};

use super::{Candidate, Candidates, Standing};
use crate::{Exact, PackageName, Range};

/// A longer chain of causes helps no one.
const MAX_CAUSE_BYTES: usize = 200;

pub(super) fn prune(candidates: &mut Candidates) {
    let mut dependents = BTreeMap::<_, BTreeSet<_>>::new();
    for (name, list) in candidates.iter() {
        for other in BTreeSet::from_iter(list.iter().flat_map(|it| it.package.dependencies.keys()))
        {
            dependents.entry(other.clone()).or_default().insert(name.clone());
        }
    }
    let mut open: BTreeSet<_> = candidates.keys().cloned().collect();
    while let Some(name) = open.pop_first() {
        let judge = |it: &Candidate| it.is_fit().then(|| objection(&it.package, candidates))?;
        let objections: Vec<_> = candidates[&name].iter().map(judge).collect();
        if objections.iter().any(Option::is_some) {
            open.extend(dependents.get(&name).into_iter().flatten().cloned());
        }
        for (candidate, objection) in
            candidates.get_mut(&name).into_iter().flatten().zip(objections)
        {
            if let Some(objection) = objection {
                candidate.standing = Standing::Unfit(objection);
            }
        }
    }
}

fn objection(package: &Exact, candidates: &Candidates) -> Option<String> {
    package.dependencies.iter().find_map(|(name, range)| {
        let why = if *name == package.name {
            (!range.contains(&package.version)).then(|| ", and is not in that range".to_owned())
        } else {
            why_unmet(name, range, candidates, 1)
        };
        Some(format!("needs {name} {range}{}", why?))
    })
}

/// `None` if some version meets the range. Otherwise it goes on a sentence that names the two, with the
/// objections to the `most` best versions in the range.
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
    let objections = in_range().take(most).filter_map(|it| match &it.standing {
        Standing::Unfit(why) if most > 1 || why.len() < MAX_CAUSE_BYTES => {
            Some(format!("{} {why}", it.package))
        }
        _ => None,
    });
    Some(match (all, objections.collect::<Vec<_>>().as_slice()) {
        ([], _) => ", which no registry has".to_owned(),
        ([only], []) if in_range().next().is_none() => {
            format!(", but {} has only {}", only.package.source, only.package.version)
        }
        (_, []) => ", but no version in that range fits".to_owned(),
        (_, [only]) => format!(", but {only}"),
        (_, several) => format!(", but no version in that range fits\n  {}", several.join("\n  ")),
    })
}

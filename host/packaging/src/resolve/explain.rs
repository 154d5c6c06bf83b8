//! Puts a conflict into words: the ranges that the solver's proof rests on, as people wrote them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Write;

use pubgrub::{DerivationTree, External, VersionSet};
use semver::Version;

use super::prune::why_unmet;
use super::{Node, Places, Solver};
use crate::{Error, PackageName, Range};

const MAX_FACTS: usize = 20;
const MAX_VERSIONS: usize = 8;

type Proof<'a> = DerivationTree<Node<'a>, Places, String>;

/// Someone needs a package in a range.
struct Fact<'a> {
    by: String,
    name: &'a PackageName,
    range: &'a Range,
}

pub(super) fn conflict<'a>(solver: &Solver<'a>, proof: &Proof<'a>) -> Error {
    let facts = facts(solver, proof);
    let mut text = "no set of versions fits:".to_owned();
    for Fact { by, name, range } in facts.iter().take(MAX_FACTS) {
        let why = why_unmet(name, range, solver.candidates, MAX_VERSIONS).unwrap_or_default();
        let _ = write!(text, "\n{by} {name} {range}{why}");
    }
    if facts.len() > MAX_FACTS {
        let _ = write!(text, "\nand {} more", facts.len() - MAX_FACTS);
    }
    let fix = match facts.as_slice() {
        [Fact { name, .. }] => {
            let mut fit: Vec<_> = solver.of(name).iter().filter(|it| it.is_fit()).collect();
            fit.sort_by(|a, b| b.package.version.cmp(&a.package.version));
            let fit = fit.iter().take(MAX_VERSIONS).map(|it| it.package.version.to_string());
            match fit.collect::<Vec<_>>().as_slice() {
                [] => "No other version fits either. Name the registry of what is missing, or tell its author.".to_owned(),
                fit @ [newest, ..] => {
                    format!("These would fit: {}. Ask for {name}@{newest}.", fit.join(", "))
                }
            }
        }
        _ => "Only one version of a package can be in use. Ask for another range, or update or \
              remove one of these packages."
            .to_owned(),
    };
    if facts.len() > 1 && facts.iter().any(|fact| fact.range.to_string().contains('-')) {
        text.push_str("\nA range holds a pre-release only if it names one.");
    }
    Error::Conflict(format!("{text}\n{fix}"))
}

/// The needs first, and then the dependencies by package.
fn facts<'a>(solver: &Solver<'a>, proof: &Proof<'a>) -> Vec<Fact<'a>> {
    let (mut needed, mut dependencies) = (BTreeSet::new(), BTreeMap::<_, Places>::new());
    let (mut open, mut seen) = (vec![proof], HashSet::new());
    while let Some(step) = open.pop() {
        match step {
            DerivationTree::Derived(step) if step.shared_id.is_none_or(|id| seen.insert(id)) => {
                open.extend([&*step.cause1, &*step.cause2]);
            }
            DerivationTree::External(External::FromDependencyOf(
                by,
                places,
                Node::Package(to),
                _,
            )) => {
                if let Node::Package(by) = by {
                    let known = dependencies.entry((*by, *to)).or_insert_with(Places::empty);
                    *known = known.union(places);
                } else {
                    needed.insert(*to);
                }
            }
            _ => {}
        }
    }

    let needs = solver.needs.iter().filter(|need| needed.contains(&need.name));
    let mut facts: Vec<_> =
        needs.map(|it| Fact { by: it.by.to_owned(), name: &it.name, range: &it.range }).collect();
    for ((by, name), places) in dependencies {
        let listed = solver.of(by).iter().enumerate().filter(|(place, _)| places.contains(place));
        let mut versions: Vec<(&Version, &Range)> = listed
            .filter_map(|(_, it)| Some((&it.package.version, it.package.dependencies.get(name)?)))
            .collect();
        versions.sort_by_key(|(version, _)| *version);
        for run in versions.chunk_by(|a, b| a.1 == b.1) {
            let by = match run {
                [(oldest, _), .., (newest, _)] => format!("{by} {oldest} to {newest} needs"),
                _ => format!("{by} {} needs", run[0].0),
            };
            facts.push(Fact { by, name, range: run[0].1 });
        }
    }
    facts
}

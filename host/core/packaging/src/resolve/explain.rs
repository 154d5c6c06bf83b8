//! Explains a version conflict by listing the ranges in the solver's proof, as people wrote them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Write;

use harness_base::Error;
use pubgrub::{DerivationTree, External, VersionSet};
use semver::Version;

use super::prune::why_unmet;
use super::{IndexSet, Node, Solver};
use crate::{PackageName, Range};

const MAX_REQUIREMENTS: usize = 20;
const MAX_VERSIONS: usize = 8;

type Proof<'a> = DerivationTree<Node<'a>, IndexSet, String>;

/// One line of the explanation: `by` needs the package `name` in `range`.
struct Requirement<'a> {
    by: String,
    name: &'a PackageName,
    range: &'a Range,
}

pub(super) fn conflict<'a>(solver: &Solver<'a>, proof: &Proof<'a>) -> Error {
    let requirements = requirements(solver, proof);
    let mut text = "no set of versions fits:".to_owned();
    for Requirement { by, name, range } in requirements.iter().take(MAX_REQUIREMENTS) {
        let why = why_unmet(name, range, solver.candidates, MAX_VERSIONS).unwrap_or_default();
        let _ = write!(text, "\n{by} {name} {range}{why}");
    }
    if requirements.len() > MAX_REQUIREMENTS {
        let _ = write!(text, "\nand {} more", requirements.len() - MAX_REQUIREMENTS);
    }
    let fix = match requirements.as_slice() {
        [Requirement { name, .. }] => {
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
    if requirements.len() > 1
        && requirements.iter().any(|requirement| requirement.range.to_string().contains('-'))
    {
        text.push_str("\nA range holds a pre-release only if it names one.");
    }
    Error::failed(text).with_hint(fix)
}

/// Collects the requirements in a proof: first the top-level needs, and then the dependencies,
/// grouped by package.
fn requirements<'a>(solver: &Solver<'a>, proof: &Proof<'a>) -> Vec<Requirement<'a>> {
    let mut needed = BTreeSet::new();
    let mut dependencies = BTreeMap::<_, IndexSet>::new();
    let mut pending = vec![proof];
    let mut seen = HashSet::new();
    while let Some(step) = pending.pop() {
        match step {
            DerivationTree::Derived(step) if step.shared_id.is_none_or(|id| seen.insert(id)) => {
                pending.extend([&*step.cause1, &*step.cause2]);
            }
            DerivationTree::External(External::FromDependencyOf(
                by,
                indices,
                Node::Package(to),
                _,
            )) => {
                if let Node::Package(by) = by {
                    let known = dependencies.entry((*by, *to)).or_insert_with(IndexSet::empty);
                    *known = known.union(indices);
                } else {
                    needed.insert(*to);
                }
            }
            _ => {}
        }
    }

    let needs = solver.needs.iter().filter(|need| needed.contains(&need.name));
    let mut requirements: Vec<_> = needs
        .map(|it| Requirement { by: it.by.to_owned(), name: &it.name, range: &it.range })
        .collect();
    for ((by, name), indices) in dependencies {
        let listed = solver.of(by).iter().enumerate().filter(|(index, _)| indices.contains(index));
        let mut versions: Vec<(&Version, &Range)> = listed
            .filter_map(|(_, it)| Some((&it.package.version, it.package.dependencies.get(name)?)))
            .collect();
        versions.sort_by_key(|(version, _)| *version);
        for run in versions.chunk_by(|a, b| a.1 == b.1) {
            let by = match run {
                [(oldest, _), .., (newest, _)] => format!("{by} {oldest} to {newest} needs"),
                _ => format!("{by} {} needs", run[0].0),
            };
            requirements.push(Requirement { by, name, range: run[0].1 });
        }
    }
    requirements
}

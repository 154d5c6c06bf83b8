//! Uses PubGrub to pick one version of each package so that every range is satisfied.
//!
//! The solver never sees a version number. A package's candidates are sorted by preference, and a
//! range becomes a set of indices into that list. So pre-releases follow semver's own rules, and
//! the best version in a set is the one with the lowest index.

mod explain;
mod index_set;
mod prune;

use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::time::{Duration, Instant};

use harness_base::{Error, Result};
use pubgrub::{Dependencies, DependencyProvider, PackageResolutionStatistics, PubGrubError};

use self::index_set::IndexSet;
use crate::{LockedPackage, PackageName, Range};

/// The solver's time limit. Choosing versions is NP-complete, and an index may be untrusted.
const TIMEOUT: Duration = Duration::from_secs(10);

/// A top-level requirement: the package must be chosen, with a version in `range`.
#[derive(Debug, Clone)]
pub struct Need {
    pub name: PackageName,
    pub range: Range,
    /// Where the requirement comes from, as a phrase for errors, such as "harness.toml pins".
    pub by: &'static str,
}

/// A version that the solver may consider.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub package: LockedPackage,
    pub preference: Preference,
}

/// How much a candidate is preferred, from the most to the least. Among candidates with the same
/// standing, the newest comes first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Preference {
    /// The version is in use, and should stay if it can.
    Kept,
    /// The version is available, with no special preference.
    Open,
    /// The version is in use, but has since been yanked.
    LastResort,
    /// The version is never chosen, for this reason.
    Unfit(String),
}

pub type Candidates = BTreeMap<PackageName, Vec<Candidate>>;

/// Returns packages that meet every need, along with their dependencies, sorted by name. If there
/// is a conflict, the error lists the ranges that cause it.
pub fn resolve(needs: &[Need], candidates: &mut Candidates) -> Result<Vec<LockedPackage>> {
    let sort = |all: &mut Candidates| {
        all.values_mut().for_each(|list| list.sort_by(|a, b| a.order().cmp(&b.order())))
    };
    // Sort before pruning too, so that a rejection quotes the reason of the best version.
    sort(candidates);
    prune::prune(candidates);
    sort(candidates);
    let solver =
        Solver { needs, candidates, sets: <_>::default(), deadline: Instant::now() + TIMEOUT };
    match pubgrub::resolve(&solver, Node::Root, 0_usize) {
        Ok(chosen) => {
            let package = |(node, index): (Node<'_>, usize)| match node {
                Node::Root => None,
                Node::Package(name) => Some(solver.of(name)[index].package.clone()),
            };
            let mut packages: Vec<_> = chosen.into_iter().filter_map(package).collect();
            packages.sort_by(|a, b| a.name.cmp(&b.name));
            Ok(packages)
        }
        Err(PubGrubError::NoSolution(proof)) => Err(explain::conflict(&solver, &proof)),
        Err(_) => Err(Error::failed(format_args!(
            "no set of versions was found in {} s",
            TIMEOUT.as_secs()
        ))
        .with_hint("Ask for narrower ranges.")),
    }
}

impl Candidate {
    fn order(&self) -> impl Ord + '_ {
        (!self.is_fit(), self.is_fit().then_some(&self.preference), Reverse(&self.package.version))
    }

    pub fn is_fit(&self) -> bool {
        !matches!(self.preference, Preference::Unfit(_))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Node<'a> {
    /// The virtual package whose dependencies are the needs.
    Root,
    Package(&'a PackageName),
}

struct Solver<'a> {
    needs: &'a [Need],
    candidates: &'a Candidates,
    /// A cache for `allowed`, since many versions have the same dependency.
    sets: RefCell<HashMap<(&'a PackageName, &'a Range), IndexSet>>,
    deadline: Instant,
}

impl<'a> Solver<'a> {
    fn of(&self, name: &PackageName) -> &'a [Candidate] {
        self.candidates.get(name).map_or(&[], Vec::as_slice)
    }

    fn allowed(&self, name: &'a PackageName, range: &'a Range) -> IndexSet {
        let allows = |it: &Candidate| it.is_fit() && range.contains(&it.package.version);
        let mut sets = self.sets.borrow_mut();
        let set = sets.entry((name, range));
        set.or_insert_with(|| IndexSet::of(self.of(name).iter().map(allows))).clone()
    }
}

impl<'a> DependencyProvider for Solver<'a> {
    type P = Node<'a>;
    type V = usize;
    type VS = IndexSet;
    type Priority = (u32, bool);
    type M = String;
    type Err = fmt::Error;

    /// Decides the packages that may change before those that should stay, so that the former get
    /// their newest versions.
    fn prioritize(
        &self,
        node: &Node<'a>,
        _: &IndexSet,
        statistics: &PackageResolutionStatistics,
    ) -> Self::Priority {
        let is_kept =
            |name| self.of(name).first().is_some_and(|it| it.preference == Preference::Kept);
        (statistics.conflict_count(), !matches!(node, Node::Package(name) if is_kept(name)))
    }

    fn choose_version(
        &self,
        _: &Node<'a>,
        indices: &IndexSet,
    ) -> Result<Option<usize>, fmt::Error> {
        Ok(indices.first())
    }

    fn get_dependencies(
        &self,
        node: &Node<'a>,
        index: &usize,
    ) -> Result<Dependencies<Node<'a>, IndexSet, String>, fmt::Error> {
        let ranges: Vec<_> = match node {
            Node::Root => self.needs.iter().map(|need| (&need.name, &need.range)).collect(),
            Node::Package(name) => {
                // The solver does not support a package that depends on itself.
                let all = self.of(name)[*index].package.dependencies.iter();
                all.filter(|(other, _)| other != name).collect()
            }
        };
        let sets =
            ranges.into_iter().map(|(to, range)| (Node::Package(to), self.allowed(to, range)));
        Ok(Dependencies::Available(sets.collect()))
    }

    fn should_cancel(&self) -> Result<(), fmt::Error> {
        if Instant::now() > self.deadline { Err(fmt::Error) } else { Ok(()) }
    }
}

impl fmt::Display for Node<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}

#[cfg(test)]
mod tests {
    use harness_fs::Digest;

    use super::*;
    use crate::{Request, Source};

    /// Each line is `NAME VERSION`, then `kept`, `unfit` or dependencies as `NAME@RANGE`.
    fn solve(needs: &str, index: &str) -> Result<String, String> {
        let mut candidates = Candidates::new();
        for words in index.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()) {
            let needs = words.iter().filter(|word| word.contains('@'));
            let needs = needs.map(|word| word.parse::<Request>().unwrap());
            let package = LockedPackage {
                name: words[0].parse().unwrap(),
                version: words[1].parse().unwrap(),
                source: Source::FirstParty,
                sha256: Digest::of(b""),
                component_sha256: None,
                signer: None,
                skills: Vec::new(),
                dependencies: needs.map(|need| (need.name, need.range.unwrap())).collect(),
                capabilities: Default::default(),
            };
            let preference = match words.get(2) {
                Some(&"kept") => Preference::Kept,
                Some(&"unfit") => Preference::Unfit("was yanked".into()),
                _ => Preference::Open,
            };
            candidates
                .entry(package.name.clone())
                .or_default()
                .push(Candidate { package, preference });
        }
        let need = |word: &str| {
            let Request { name, range } = word.parse().unwrap();
            Need { name, range: range.unwrap_or_default(), by: "you asked for" }
        };
        let needs: Vec<_> = needs.split(' ').map(need).collect();
        let chosen = resolve(&needs, &mut candidates).map_err(|error| error.to_string())?;
        Ok(chosen.iter().map(LockedPackage::to_string).collect::<Vec<_>>().join(", "))
    }

    #[test]
    fn the_newest_that_fits_wins_and_a_pre_release_must_be_asked_for() {
        let index = "a 0.9.0\na 0.81.1\na 0.100.0\na 1.0.0-rc.1\na 1.0.0 unfit\na 2.0.0-beta";
        assert_eq!(solve("a", index).unwrap(), "a 0.100.0");
        assert_eq!(solve("a@>=0.81.1,<0.100", index).unwrap(), "a 0.81.1");
        assert_eq!(solve("a@^1.0.0-rc", index).unwrap(), "a 1.0.0-rc.1");
    }

    #[test]
    fn it_backtracks_follows_cycles_and_moves_what_is_kept_only_if_it_must() {
        let index = "a 1.0.0 c@1\na 2.0.0 c@2\nb 1.0.0 c@1 a@*\nc 1.0.0 kept\nc 1.1.0\nc 2.0.0 c@2";
        assert_eq!(solve("a b", index).unwrap(), "a 1.0.0, b 1.0.0, c 1.0.0");
        assert_eq!(solve("c a", index).unwrap(), "a 2.0.0, c 2.0.0");
        assert_eq!(solve("a", "a 1.0.0\na 1.1.0 a@<1.1\na 1.2.0 a@<1.2").unwrap(), "a 1.0.0");
    }

    #[test]
    fn a_conflict_names_every_range_in_it_and_no_other() {
        let index = "a 1.0.0 c@^1\na 1.1.0 c@^1\na 1.2.0 c@^3\na 1.3.0 gone@1\nb 1.0.0 c@^2\n\
            c 1.0.0\nc 2.0.0\nc 3.0.0 unfit\nd 1.0.0";
        let message = solve("a b d", index).unwrap_err();
        for line in [
            "you asked for a *\n",
            "you asked for b *\n",
            "a 1.0.0 to 1.1.0 needs c ^1\n",
            "b 1.0.0 needs c ^2\n",
        ] {
            assert!(message.contains(line), "{message}");
        }
        assert!(!message.contains("for d"), "{message}");

        let message = solve("a@>=1.2", index).unwrap_err();
        let causes = "a 1.3.0 needs gone ^1, which no registry has\n  a 1.2.0 needs c ^3, but c 3.0.0 was yanked\n";
        assert!(
            message.contains(causes) && message.contains("These would fit: 1.1.0, 1.0.0."),
            "{message}"
        );
    }

    /// Compares the solver with a brute-force search over every choice of versions.
    #[test]
    fn property_a_solution_is_found_just_if_there_is_one() {
        const NAMES: [&str; 4] = ["a", "b", "c", "d"];
        let mut outcomes = [0, 0];
        harness_fuzz::seeds(400, |random| {
            let need = |random: &mut harness_fuzz::Rng, name: usize| {
                let least = random.usize(1..=3);
                (name, least..=random.usize(least..=3))
            };
            let some_needs = |random: &mut harness_fuzz::Rng| {
                let mut needs: Vec<_> = (0..4).map(|name| need(random, name)).collect();
                needs.retain(|_| random.u8(..3) == 0);
                needs
            };
            let wanted = [need(random, 0), need(random, 1)];
            // These are the dependencies by package and version. `None` marks an unfit version.
            let all = [(); 4]
                .map(|()| [(); 3].map(|()| (random.u8(..6) > 0).then(|| some_needs(random))));
            let holds = |chosen: &[usize; 4]| {
                let meet = |needs: &[(usize, std::ops::RangeInclusive<usize>)]| {
                    needs.iter().all(|(name, range)| range.contains(&chosen[*name]))
                };
                let is_served =
                    |name: usize| all[name][chosen[name] - 1].as_deref().is_some_and(meet);
                meet(&wanted) && (0..4).all(|name| chosen[name] == 0 || is_served(name))
            };
            let written = |needs: &[(usize, std::ops::RangeInclusive<usize>)]| {
                let each = needs
                    .iter()
                    .map(|(name, it)| format!("{}@>={},<={}", NAMES[*name], it.start(), it.end()));
                each.collect::<Vec<_>>().join(" ")
            };
            let mut index = String::new();
            for (name, version) in (0..4).flat_map(|name| (1..=3).map(move |it| (name, it))) {
                let rest = all[name][version - 1].as_deref().map_or("unfit".to_owned(), written);
                index += &format!("{} {version}.0.0 {rest}\n", NAMES[name]);
            }
            let solution = solve(&written(&wanted), &index);
            outcomes[usize::from(solution.is_ok())] += 1;
            match solution {
                Ok(list) => {
                    let version = |name| {
                        list.split(", ").find_map(|it| it.strip_prefix(name)?[1..2].parse().ok())
                    };
                    assert!(holds(&NAMES.map(|name| version(name).unwrap_or(0))), "{index}{list}");
                }
                Err(conflict) => {
                    let mut choices =
                        (0..256_usize).map(|it| [0, 2, 4, 6].map(|shift| it >> shift & 3));
                    assert!(!choices.any(|it| holds(&it)), "{index}{conflict}");
                    assert!(conflict.contains("you asked for"), "{conflict}");
                }
            }
        });
        assert!(outcomes.iter().all(|count| *count > 50), "{outcomes:?}");
    }
}

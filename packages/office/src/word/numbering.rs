//! Works out the numbers of list items and headings, which a file does not store.
//!
//! A paragraph names a list. Lists that share a definition also share its counters, unless one
//! overrides where a level starts.

use std::collections::HashMap;
use std::rc::Rc;

use super::styles::{Properties, Styles};
use crate::container::Container;
use crate::xml::Element;
use crate::{numerals, symbols};

const LEVELS: usize = 9;
/// Word's own patterns are far shorter.
const MAX_PATTERN_BYTES: usize = 512;

type Levels = [Option<Rc<Level>>; LEVELS];

struct Level {
    start: u32,
    numerals: String,
    /// The marker's text, in which `%1` stands for the number of the first level.
    pattern: String,
    font: symbols::Font,
    /// The paragraph style that puts a paragraph on this level.
    style: Option<String>,
    /// Counting restarts after an item on any of this many top levels.
    restarts_after: usize,
    /// Whether all numbers in the marker are digits, whatever their own levels use.
    is_legal: bool,
}

struct List {
    definition: u32,
    levels: Levels,
    /// Each applies at the list's first item on that level.
    restarts: [Option<u32>; LEVELS],
}

pub struct Numbering {
    lists: HashMap<u32, List>,
    /// The last number on each level, by definition.
    counters: HashMap<u32, [Option<u32>; LEVELS]>,
}

pub struct Item {
    pub level: usize,
    pub marker: Marker,
}

pub enum Marker {
    Bullet(String),
    Number(String),
}

impl Level {
    fn parse(level: &Element) -> Self {
        let pattern = level.value("lvlText").unwrap_or_default();
        Self {
            start: level.child("start").number("val").unwrap_or(0),
            numerals: level.value("numFmt").unwrap_or("decimal").to_owned(),
            pattern: pattern[..pattern.floor_char_boundary(MAX_PATTERN_BYTES)].to_owned(),
            font: Properties::of(level).font.unwrap_or_default(),
            style: level.value("pStyle").map(str::to_owned),
            restarts_after: level.child("lvlRestart").number("val").unwrap_or(LEVELS),
            is_legal: level.switch("isLgl") == Some(true),
        }
    }
}

fn index_of(element: &Element) -> Option<usize> {
    element.number("ilvl").filter(|index| *index < LEVELS)
}

impl Numbering {
    pub fn new(root: &Element, styles: &Styles) -> Self {
        let mut definitions = HashMap::new();
        for definition in root.children_named("abstractNum") {
            let mut levels = Levels::default();
            for (index, level) in
                definition.children.iter().filter_map(|it| Some((index_of(it)?, it)))
            {
                levels[index] = Some(Level::parse(level).into());
            }
            // A definition can stand for that of a list style.
            let linked_list = styles.get(definition.value("numStyleLink")).list;
            definitions.insert(definition.number::<u32>("abstractNumId"), (levels, linked_list));
        }
        let elements: HashMap<u32, _> =
            root.children_named("num").filter_map(|it| Some((it.number("numId")?, it))).collect();
        let definition_of = |list: &Element| list.child("abstractNumId").number("val");
        let list = |element: &Element| {
            let (_, linked_list) = definitions.get(&definition_of(element))?;
            let source = linked_list.and_then(|id| elements.get(&id).copied()).unwrap_or(element);
            let definition = definition_of(source)?;
            let levels = definitions.get(&Some(definition))?.0.clone();
            let mut list = List { definition, levels, restarts: [None; LEVELS] };
            for (index, change) in
                element.children.iter().filter_map(|it| Some((index_of(it)?, it)))
            {
                list.restarts[index] = change.child("startOverride").number("val");
                if change.has("lvl") {
                    list.levels[index] = Some(Level::parse(change.child("lvl")).into());
                }
            }
            Some(list)
        };
        let lists =
            elements.iter().filter_map(|(id, element)| Some((*id, list(element)?))).collect();
        Self { lists, counters: HashMap::new() }
    }

    /// Counts a paragraph. With no `level`, its style decides. Returns `None` if it is in no list.
    pub fn next(
        &mut self,
        list: u32,
        level: Option<usize>,
        style: Option<&str>,
        container: &Container,
    ) -> Option<Item> {
        let List { definition, levels, restarts } = self.lists.get_mut(&list)?;
        let has_style = |it: &Option<Rc<Level>>| {
            style.is_some() && it.as_ref().is_some_and(|it| it.style.as_deref() == style)
        };
        let index = level.or_else(|| levels.iter().position(has_style)).unwrap_or(0);
        let level = levels.get(index)?.as_ref()?;
        let start = |index: usize| levels[index].as_ref().map_or(1, |level| level.start);

        let counters = self.counters.entry(*definition).or_default();
        let next = counters[index].map_or(level.start, |last| last.saturating_add(1));
        counters[index] = Some(restarts[index].take().unwrap_or(next));
        for (other, counter) in counters.iter_mut().enumerate() {
            if other < index && counter.is_none() {
                // A level that was skipped counts as begun.
                *counter = Some(restarts[other].take().unwrap_or(start(other)));
            } else if other > index
                && levels[other].as_ref().is_none_or(|it| index < it.restarts_after)
            {
                *counter = None;
            }
        }
        if level.numerals == "bullet" {
            let marker = Marker::Bullet(symbols::bullet_marker(&level.pattern, level.font));
            return Some(Item { level: index, marker });
        }

        let mut marker = level.pattern.clone();
        for (other, counter) in counters.iter().enumerate() {
            let placeholder = format!("%{}", other + 1);
            if marker.contains(&placeholder) {
                let number = counter.unwrap_or(start(other));
                let style = levels[other].as_ref().map_or("decimal", |it| &it.numerals);
                let style =
                    if level.is_legal && style != "decimalZero" { "decimal" } else { style };
                let numeral = numerals::write(number, style).unwrap_or_else(|| {
                    container.remark(
                        "Some lists count in words or another script, and are given in digits.",
                    );
                    number.to_string()
                });
                marker = marker.replace(&placeholder, &numeral);
            }
        }
        let marker = Marker::Number(container.admit(marker.trim()).to_owned());
        Some(Item { level: index, marker })
    }
}

//! Writes a chart as the table of its data, from the copy of the values that the chart keeps.

use std::collections::{BTreeMap, BTreeSet};

use super::text::plain_text;
use crate::container::{Container, Part};
use crate::markdown::{self, Blocks, one_line};
use crate::number_format::{Epoch, Format};
use crate::xml::Element;

const MAX_CELLS: usize = 1 << 20;

#[derive(Clone, PartialEq)]
struct Column {
    heading: String,
    /// By the index of their point.
    values: BTreeMap<u32, String>,
}

struct Chart<'a> {
    container: &'a Container,
    epoch: Epoch,
    columns: Vec<Column>,
}

pub fn convert(part: &Part, blocks: &mut Blocks) {
    let container = part.container;
    let root = part.xml("a chart");
    let epoch = Epoch::new(root.switch("date1904") == Some(true));
    let mut chart = Chart { container, epoch, columns: Vec::new() };
    chart.add_series(&root);
    chart.add_extended_series(&root);

    let plots = &root.child("chart").child("plotArea").children;
    let kinds = Vec::from_iter(plots.iter().filter_map(|it| it.name.strip_suffix("Chart")));
    let label =
        if kinds.is_empty() { "Chart".into() } else { format!("Chart ({})", kinds.join(", ")) };
    let title_of = |element: &Element| one_line(&plain_text(element.child("title")));
    let axes =
        plots.iter().map(title_of).filter(|it| !it.is_empty()).map(|it| format!("Axis: {it}"));
    let titles = Vec::from_iter([title_of(root.child("chart"))].into_iter().chain(axes)).join("\n");
    let mut content = Blocks::default();
    content.paragraph(container.admit(titles.trim()));
    content.push(&chart.table());
    let content = content.finish();
    blocks.labelled(container.admit(&label), if content.is_empty() { "no data" } else { &content });
}

impl Chart<'_> {
    fn add_series(&mut self, root: &Element) {
        let mut last_categories = Vec::new();
        for (series, number) in root.descendants_named("ser").zip(1..) {
            let name = match plain_text(series.child("tx")) {
                name if name.is_empty() => format!("Series {number}"),
                name => name,
            };
            let mut categories = self.columns_of(series.child("cat"), "Category");
            categories.extend(self.columns_of(series.child("xVal"), "X"));
            // Series mostly share their categories, which are then given once.
            if categories != last_categories {
                self.columns.extend_from_slice(&categories);
                last_categories = categories;
            }
            for (source, suffix) in [("val", ""), ("yVal", ""), ("bubbleSize", " (size)")] {
                self.columns
                    .extend(self.columns_of(series.child(source), &format!("{name}{suffix}")));
            }
        }
    }

    /// Newer kinds, such as waterfalls and treemaps, keep their data apart from their series.
    fn add_extended_series(&mut self, root: &Element) {
        let series = Vec::from_iter(root.descendants_named("series"));
        for data in root.child("chartData").children_named("data") {
            let owner = series.iter().find(|it| it.value("dataId") == data.attribute("id"));
            let name = owner.map(|it| plain_text(it.child("tx"))).unwrap_or_default();
            for dimension in &data.children {
                let heading = if dimension.name == "strDim" { "Category" } else { &name };
                self.columns.extend(self.columns_of(dimension, heading));
            }
        }
    }

    /// Gives a column for each level of a source of data, outermost first.
    fn columns_of(&self, source: &Element, heading: &str) -> Vec<Column> {
        let column = |values| Column { heading: self.container.admit(heading).to_owned(), values };
        let levels = source.descendants().filter(|it| it.has("pt"));
        let mut columns = Vec::from_iter(levels.map(|level| column(self.values(level))));
        columns.reverse();
        let cells = &source.descendant("f").text;
        if columns.is_empty() && !cells.is_empty() {
            columns
                .push(column([(0, format!("[values in {}]", self.container.admit(cells)))].into()));
        }
        columns
    }

    fn values(&self, level: &Element) -> BTreeMap<u32, String> {
        let code = level.attribute("formatCode").unwrap_or(&level.child("formatCode").text);
        let is_numeric = level.name.starts_with("num") || !code.is_empty();
        let format = Format::parse(code);
        let value = |point: &Element| {
            let stored = if point.has("v") { &point.child("v").text } else { &point.text };
            let number = stored.parse().ok().filter(|it: &f64| is_numeric && it.is_finite());
            let own_format = point.attribute("formatCode").map(Format::parse);
            let shown =
                number.map(|it| own_format.as_ref().unwrap_or(&format).number(it, self.epoch));
            let text = shown.as_ref().filter(|it| !it.is_empty()).unwrap_or(stored);
            Some((point.number("idx")?, self.container.admit(text).to_owned()))
        };
        level.children_named("pt").filter_map(value).collect()
    }

    fn table(&self) -> String {
        let points = BTreeSet::from_iter(self.columns.iter().flat_map(|it| it.values.keys()));
        let max_rows = MAX_CELLS / self.columns.len().max(1);
        if points.len() > max_rows {
            self.container.remark_partial("a chart has too many points, and the last are left out");
        }
        let mut rows = vec![Vec::from_iter(self.columns.iter().map(|it| it.heading.clone()))];
        for point in points.into_iter().take(max_rows) {
            let value = |column: &Column| column.values.get(point).cloned().unwrap_or_default();
            rows.push(self.columns.iter().map(value).collect());
        }
        // Its empty cells cost nothing in the file, and a chart can be used many times.
        self.container.admit(&markdown::table(&rows)).to_owned()
    }
}

//! The structure tags of a tagged PDF, which say what each part of a page is and in which order the
//! parts are read.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use hayro::hayro_syntax::Pdf;
use hayro::hayro_syntax::object::{
    Array, Dict, MaybeRef, Name, Object, ObjectIdentifier, String as PdfString,
};

use crate::{document, strings};

const MAX_DEPTH: usize = 64;
const MAX_ELEMENTS: usize = 1 << 20;
const MAX_SPAN: usize = 256;
const MAX_COLUMNS: usize = 1024;
/// How many times a custom type is looked up in the role map, which may hold a ring.
const MAX_ALIASES: usize = 8;

/// The tags of one page, by the id of the marked content.
pub type PageTags = HashMap<u32, Tag>;

#[derive(Clone, Default)]
pub struct Tag {
    /// The place in the reading order.
    pub order: usize,
    /// The same number for all content of one paragraph, heading or list item.
    pub block: usize,
    pub role: Role,
    /// The cell of the outermost table that holds the content.
    pub cell: Option<TaggedCell>,
    /// The description of the figure that holds the content.
    pub description: Option<Rc<str>>,
}

impl Tag {
    fn begin(&mut self, block: usize, role: Role) {
        (self.block, self.role) = (block, role);
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Role {
    #[default]
    Paragraph,
    /// The level is from 1 to 6.
    Heading(usize),
    /// The depth counts from 1.
    ListItem(usize),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TaggedCell {
    pub table: usize,
    pub rows: Range<usize>,
    pub columns: Range<usize>,
}

#[derive(Clone, Copy, Default)]
pub struct TableShape {
    /// The most columns that a row has.
    pub width: usize,
    /// Whether rows differ in that, because empty cells or spans were left out.
    pub is_ragged: bool,
}

#[derive(Default)]
pub struct Tags {
    pub pages: HashMap<ObjectIdentifier, PageTags>,
    pub tables: HashMap<usize, TableShape>,
}

impl Tags {
    pub fn read(pdf: &Pdf) -> Self {
        let root = document::catalog(pdf).and_then(|it| it.get::<Dict>("StructTreeRoot"));
        let Some(root) = root else { return Self::default() };
        let mut walk = Walk {
            pdf,
            role_map: root.get("RoleMap").unwrap_or_default(),
            tags: Self::default(),
            seen: HashSet::new(),
            count: 0,
            grid: Grid::default(),
        };
        walk.children(&root, &Place::default());
        walk.tags
    }
}

/// What an element inherits from those around it.
#[derive(Clone, Default)]
struct Place {
    tag: Tag,
    page: Option<ObjectIdentifier>,
    depth: usize,
    lists: usize,
    sections: usize,
    table: Option<usize>,
}

struct Walk<'a> {
    pdf: &'a Pdf,
    role_map: Dict<'a>,
    tags: Tags,
    seen: HashSet<ObjectIdentifier>,
    /// How many elements and contents were met, which also numbers them.
    count: usize,
    /// The table that is being read.
    grid: Grid,
}

impl<'a> Walk<'a> {
    fn children(&mut self, element: &Dict<'a>, place: &Place) {
        match element.get::<Array>("K") {
            Some(children) => children.raw_iter().for_each(|child| self.child(child, place)),
            None => element.get_raw("K").into_iter().for_each(|child| self.child(child, place)),
        }
    }

    fn child(&mut self, child: MaybeRef<Object<'a>>, place: &Place) {
        self.count += 1;
        if self.count > MAX_ELEMENTS || place.depth > MAX_DEPTH {
            return;
        }
        let child = match child {
            MaybeRef::Ref(id) if self.seen.insert(id.into()) => self.pdf.xref().get(id.into()),
            MaybeRef::Ref(_) => None,
            MaybeRef::NotRef(object) => Some(object),
        };
        match child {
            Some(Object::Dict(child)) => {
                let page = child.get_ref("Pg").map(Into::into).or(place.page);
                let place = Place { page, depth: place.depth + 1, ..place.clone() };
                match child.get("MCID") {
                    // The ids of a form are not those of the page.
                    Some(_) if child.contains_key("Stm") => {}
                    Some(id) => self.content(id, &place),
                    None => self.element(&child, place),
                }
            }
            Some(Object::Number(id)) => self.content(id.as_f64() as u32, place),
            _ => {}
        }
    }

    fn content(&mut self, id: u32, place: &Place) {
        if let Some(page) = place.page {
            let tag = Tag { order: self.count, ..place.tag.clone() };
            self.tags.pages.entry(page).or_default().insert(id, tag);
        }
    }

    fn element(&mut self, element: &Dict<'a>, mut place: Place) {
        let Some(kind) = self.standard_type(element) else { return };
        let number = self.count;
        match &*kind {
            [b'H', level @ b'1'..=b'6'] => {
                place.tag.begin(number, Role::Heading((level - b'0').into()))
            }
            b"H" => place.tag.begin(number, Role::Heading(place.sections.clamp(1, 6))),
            b"Title" => place.tag.begin(number, Role::Heading(1)),
            b"LI" => place.tag.begin(number, Role::ListItem(place.lists.max(1))),
            b"P" | b"Caption" | b"TOCI" | b"Code" if place.tag.role == Role::Paragraph => {
                place.tag.block = number;
            }
            b"L" => place.lists += 1,
            b"Sect" => place.sections += 1,
            b"Figure" => {
                let description = element.get::<PdfString>("Alt");
                place.tag.description =
                    description.map(|it| strings::one_line(it.as_bytes()).into());
            }
            b"Table" if place.table.is_none() => return self.table(element, place),
            b"TR" if place.tag.cell.is_none() => return self.row(element, &place),
            b"TD" | b"TH" if place.tag.cell.is_none() => {
                place.tag.cell = place.table.map(|table| self.grid.next_cell(element, table));
            }
            _ => {}
        }
        self.children(element, &place);
    }

    fn standard_type(&self, element: &Dict<'a>) -> Option<Name<'a>> {
        let aliases = std::iter::successors(element.get("S"), |it: &Name| self.role_map.get(it));
        aliases.take(MAX_ALIASES).last()
    }

    fn table(&mut self, element: &Dict<'a>, place: Place) {
        self.grid = Grid::default();
        self.children(element, &Place { table: Some(self.count), ..place });
    }

    fn row(&mut self, element: &Dict<'a>, place: &Place) {
        self.children(element, place);
        let is_complete = self.grid.end_row();
        if let Some(table) = place.table {
            let shape = self.tags.tables.entry(table).or_default();
            *shape = TableShape {
                width: self.grid.ends.len(),
                is_ragged: shape.is_ragged || !is_complete,
            };
        }
    }
}

/// Places the cells of a table, as HTML does.
#[derive(Default)]
struct Grid {
    row: usize,
    column: usize,
    /// For each column, the row after its last cell.
    ends: Vec<usize>,
    /// The number of columns of the first row.
    width: usize,
}

impl Grid {
    fn next_cell(&mut self, element: &Dict, table: usize) -> TaggedCell {
        let attributes: Vec<Dict> = match element.get::<Array>("A") {
            Some(all) => all.iter::<Object>().filter_map(Object::into_dict).collect(),
            None => element.get("A").into_iter().collect(),
        };
        let span =
            |key| attributes.iter().find_map(|it| it.get(key)).unwrap_or(1).clamp(1, MAX_SPAN);
        self.column += self.ends[self.column..].iter().take_while(|end| **end > self.row).count();
        let rows = self.row..self.row + span("RowSpan");
        let start = self.column.min(MAX_COLUMNS);
        let columns = start..start + span("ColSpan");
        self.ends.resize(self.ends.len().max(columns.end), 0);
        self.ends[columns.clone()].fill(rows.end);
        self.column = columns.end;
        TaggedCell { table, rows, columns }
    }

    /// Returns whether the row fills the same columns as the first one.
    fn end_row(&mut self) -> bool {
        if self.row == 0 {
            self.width = self.ends.len();
        }
        (self.row, self.column) = (self.row + 1, 0);
        self.ends.len() == self.width && self.ends.iter().all(|end| *end >= self.row)
    }
}

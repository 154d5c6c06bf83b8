//! Looks a page over before it is interpreted. The interpreter cannot be stopped once it runs, and
//! a page that took all the call's time or memory would take the other pages with it.

use std::collections::{HashMap, HashSet};

use hayro::hayro_syntax::content::TypedIter;
use hayro::hayro_syntax::content::ops::TypedInstruction;
use hayro::hayro_syntax::object::{Array, Dict, MaybeRef, Name, Object, ObjectIdentifier, Stream};
use hayro::hayro_syntax::page::{Page, Resources};
use hayro::hayro_syntax::xref::XRef;
use memchr::memmem;

use crate::inflate;

const MAX_STREAM_BYTES: usize = 64 << 20;
/// In bytes of instructions, counting a form each time that it is drawn.
const MAX_WORK: usize = 256 << 20;
/// What it costs to start on a form, in the same measure.
const FORM_WORK: usize = 512;
const MAX_DEPTH: usize = 32;
const MAX_SAVED_STATES: usize = 50_000;
const MAX_TEXT_BYTES: usize = 1 << 20;
const MAX_IMAGE_PIXELS: u64 = 72_000_000;
const MAX_IMAGE_BYTES: usize = 256 << 20;
/// These lead out of the page, or only to numbers.
const IDLE_KEYS: [&[u8]; 7] = [b"Parent", b"P", b"Widths", b"W", b"Metadata", b"PieceInfo", b"OC"];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fault {
    Damaged,
    TooLarge,
    Endless,
}

impl Fault {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Damaged => "content is damaged or missing",
            Self::TooLarge => "content is too large to unpack",
            Self::Endless => "drawings repeat without bound",
        }
    }
}

/// What of a page is safe to interpret.
pub struct Checked<'a> {
    pub content: Vec<u8>,
    pub resources: Resources<'a>,
    pub with_annotations: bool,
    /// The worst reason that something was left out for.
    pub fault: Option<Fault>,
}

pub struct Guard<'a> {
    xref: &'a XRef,
    /// Images are otherwise left to whoever decodes them.
    checks_images: bool,
    fitting: HashMap<ObjectIdentifier, bool>,
    form_work: HashMap<ObjectIdentifier, Result<usize, Fault>>,
    damaged_forms: HashSet<ObjectIdentifier>,
    met_damage: bool,
}

impl<'a> Guard<'a> {
    pub fn for_text(xref: &'a XRef) -> Self {
        Self {
            xref,
            checks_images: false,
            fitting: HashMap::new(),
            form_work: HashMap::new(),
            damaged_forms: HashSet::new(),
            met_damage: false,
        }
    }

    pub fn for_rendering(xref: &'a XRef) -> Self {
        Self { checks_images: true, ..Self::for_text(xref) }
    }

    pub fn check(&mut self, page: &Page<'a>) -> Checked<'a> {
        let (mut content, mut fault) = self.content(page);
        let mut resources = page.resources().clone();
        self.met_damage = false;
        let Resources { fonts, x_objects, ext_g_states, color_spaces, patterns, shadings, .. } =
            &mut resources;
        for table in [fonts, x_objects, ext_g_states, color_spaces, patterns, shadings] {
            // Pages may share a table, so only an entry that this one names counts.
            let is_named = |name: &Name| memmem::find(&content, name).is_some();
            if table.entries().any(|(name, entry)| !self.fits(entry, 0) && is_named(&name)) {
                (*table, fault) = (Dict::empty(), fault.max(Some(Fault::TooLarge)));
            }
        }
        if let Err(excess) = self.work(&content, &resources, 0) {
            (resources.x_objects, fault) = (Dict::empty(), fault.max(Some(excess)));
            if self.work(&content, &resources, 0).is_err() {
                content.clear();
            }
        }
        let excess = self.check_annotations(page).err();
        let fault = fault.max(excess).max(self.met_damage.then_some(Fault::Damaged));
        Checked { content, resources, with_annotations: excess.is_none(), fault }
    }

    fn content(&self, page: &Page<'a>) -> (Vec<u8>, Option<Fault>) {
        let streams = match page.raw().get::<Object>("Contents") {
            Some(Object::Array(parts)) => {
                parts.raw_iter().map(|part| self.xref.get(part.as_obj_ref()?.into())).collect()
            }
            Some(Object::Stream(stream)) => vec![Some(stream)],
            _ if page.raw().get_ref("Contents").is_some() => vec![None],
            _ => Vec::new(),
        };
        let (mut content, mut fault) = (Vec::new(), None);
        for stream in streams {
            let room = MAX_STREAM_BYTES.saturating_sub(content.len());
            match stream.map(|stream| inflate::unpack(&stream, room)) {
                Some(Some(part)) => {
                    fault = fault.or((!part.is_whole).then_some(Fault::Damaged));
                    content.extend_from_slice(&part.bytes);
                    content.push(b'\n');
                }
                Some(None) => return (content, Some(Fault::TooLarge)),
                None => fault = Some(Fault::Damaged),
            }
        }
        (content, fault)
    }

    /// Whether every stream that can be reached from `entry` is small enough to unpack.
    fn fits(&mut self, entry: MaybeRef<Object<'a>>, depth: usize) -> bool {
        let object = match entry {
            _ if depth > 4 * MAX_DEPTH => return true,
            MaybeRef::NotRef(object) => object,
            MaybeRef::Ref(reference) => {
                let id = reference.into();
                if let Some(&known) = self.fitting.get(&id) {
                    return known;
                }
                // Ends a ring of references.
                self.fitting.insert(id, true);
                let object = self.xref.get::<Object>(id);
                let fits = object.is_none_or(|it| self.fits(MaybeRef::NotRef(it), depth + 1));
                self.fitting.insert(id, fits);
                return fits;
            }
        };
        let dict = match &object {
            Object::Array(items) => return items.raw_iter().all(|item| self.fits(item, depth + 1)),
            Object::Stream(image) if has_subtype(image, b"Image") => {
                if self.checks_images && !image_fits(image) {
                    return false;
                }
                image.dict()
            }
            Object::Stream(stream) if !inflate::fits(stream, MAX_STREAM_BYTES) => return false,
            Object::Stream(stream) => stream.dict(),
            Object::Dict(dict) => dict,
            _ => return true,
        };
        dict.entries().all(|(key, value)| IDLE_KEYS.contains(&&*key) || self.fits(value, depth + 1))
    }

    fn work(
        &mut self,
        content: &[u8],
        resources: &Resources<'a>,
        depth: usize,
    ) -> Result<usize, Fault> {
        let (mut work, mut saved_states, mut text_bytes) = (content.len(), 0_usize, 0);
        // Most content cannot reach a bound by itself, and need not be parsed twice.
        if !self.checks_images
            && work <= MAX_TEXT_BYTES
            && memchr::memchr_iter(b'q', content).count() <= MAX_SAVED_STATES
            && let Some(of_forms) = self.work_of_named_forms(content, resources, depth)
        {
            return Ok(work + of_forms);
        }
        let mut instructions = TypedIter::new(content);
        while let Some(instruction) = instructions.next() {
            match instruction {
                TypedInstruction::SaveState(_) => saved_states += 1,
                TypedInstruction::RestoreState(_) => saved_states = saved_states.saturating_sub(1),
                TypedInstruction::ShowText(text) => text_bytes += text.0.as_bytes().len(),
                TypedInstruction::NextLineAndShowText(text) => {
                    text_bytes += text.0.as_bytes().len()
                }
                TypedInstruction::ShowTextWithParameters(text) => {
                    text_bytes += text.2.as_bytes().len();
                }
                TypedInstruction::ShowTexts(texts) => text_bytes += texts.0.data().len(),
                TypedInstruction::InlineImage(image)
                    if self.checks_images && !image_fits(image.0) =>
                {
                    return Err(Fault::TooLarge);
                }
                TypedInstruction::XObject(name) => match resources.get_x_object(name.0) {
                    Some(form) if has_subtype(&form, b"Form") => {
                        work += self.work_of_form(&form, resources, depth + 1)?;
                    }
                    Some(_) => {}
                    None => self.met_damage = true,
                },
                _ => {}
            }
            if work > MAX_WORK {
                return Err(Fault::Endless);
            } else if saved_states > MAX_SAVED_STATES || text_bytes > MAX_TEXT_BYTES {
                return Err(Fault::TooLarge);
            }
        }
        Ok(work)
    }

    /// Returns the work of the forms that `content` draws, by looking only at each `Do` and the
    /// name before it. Returns `None` on anything amiss, which a real parse must then judge.
    fn work_of_named_forms(
        &mut self,
        content: &[u8],
        resources: &Resources<'a>,
        depth: usize,
    ) -> Option<usize> {
        let mut work = 0;
        for at in memmem::find_iter(content, b"Do") {
            // No operator has further letters, so this is in a word of the text.
            if content.get(at + 2).is_some_and(u8::is_ascii_lowercase) {
                continue;
            }
            let before = content[..at].trim_ascii_end();
            let (start, name) = before.split_at(memchr::memrchr(b'/', before)?);
            let line = &start[memchr::memrchr2(b'\n', b'\r', start).unwrap_or(0)..];
            // The name must stand right before the operator, and in no comment.
            if line.contains(&b'%')
                || !name[1..].iter().all(|it| it.is_ascii_alphanumeric() || b"_-.".contains(it))
            {
                return None;
            }
            let drawn = resources.get_x_object(&Name::new(&name[1..])?)?;
            if has_subtype(&drawn, b"Form") {
                work += self.work_of_form(&drawn, resources, depth + 1).ok()?;
            }
            if work > MAX_WORK {
                return None;
            }
        }
        Some(work)
    }

    /// A form that draws itself fails by its depth.
    fn work_of_form(
        &mut self,
        form: &Stream<'a>,
        outer: &Resources<'a>,
        depth: usize,
    ) -> Result<usize, Fault> {
        let id = form.obj_id();
        if let Some(&known) = self.form_work.get(&id) {
            self.met_damage |= self.damaged_forms.contains(&id);
            return known;
        } else if depth > MAX_DEPTH {
            return Err(Fault::Endless);
        }
        let own = form.dict().get("Resources").map(Resources::new);
        // The nested forms are all held at once.
        let limit = MAX_STREAM_BYTES / depth.max(1);
        let content = inflate::unpack(form, limit).ok_or(Fault::TooLarge)?;
        if !content.is_whole {
            self.damaged_forms.insert(id);
            self.met_damage = true;
        }
        let work = self.work(&content.bytes, own.as_ref().unwrap_or(outer), depth);
        let work = work.map(|work| work + FORM_WORK);
        self.form_work.insert(id, work);
        work
    }

    fn check_annotations(&mut self, page: &Page<'a>) -> Result<(), Fault> {
        let Some(annotations) = page.raw().get::<Array>("Annots") else { return Ok(()) };
        let mut work = 0;
        for looks in annotations.iter::<Dict>().filter_map(|note| note.get::<Dict>("AP")) {
            let forms = match looks.get::<Object>("N") {
                Some(Object::Stream(form)) => vec![form],
                Some(Object::Dict(states)) => {
                    states.keys().flat_map(|key| states.get(key)).collect()
                }
                _ => continue,
            };
            if !self.fits(MaybeRef::NotRef(Object::Dict(looks)), 0) {
                return Err(Fault::TooLarge);
            }
            for form in forms {
                work += self.work_of_form(&form, page.resources(), 1)?;
                if work > MAX_WORK {
                    return Err(Fault::Endless);
                }
            }
        }
        Ok(())
    }
}

fn has_subtype(stream: &Stream, subtype: &[u8]) -> bool {
    stream.dict().get::<Name>("Subtype").is_some_and(|name| &*name == subtype)
}

/// Whether an image and its masks are small enough to decode.
pub fn image_fits(image: &Stream) -> bool {
    let fits = |stream: &Stream| {
        let side = |keys: [&str; 2]| {
            u64::from(keys.iter().find_map(|key| stream.dict().get::<u32>(key)).unwrap_or(0))
        };
        side(["Width", "W"]) * side(["Height", "H"]) <= MAX_IMAGE_PIXELS
            && inflate::fits(stream, MAX_IMAGE_BYTES)
    };
    let mut masks = ["SMask", "Mask"].iter().filter_map(|key| image.dict().get::<Stream>(key));
    fits(image) && masks.all(|mask| fits(&mask))
}

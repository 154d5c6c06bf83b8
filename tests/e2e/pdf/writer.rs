//! Writes small PDFs. Pages are 600 by 800 points, and know Helvetica as `/F`.

use std::io::Write;

use flate2::Compression;
use flate2::write::ZlibEncoder;
use image::{Rgb, RgbImage};

const FONT: &str = "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding \
    << /BaseEncoding /WinAnsiEncoding /Differences [1 /fi /ffl] >> >>";
/// The catalog, the page tree and the information come after all else, as many writers have them.
const FIRST_NUMBER: usize = 4;

#[derive(Default)]
pub struct Pdf {
    objects: Vec<Vec<u8>>,
    pages: Vec<String>,
    /// More entries for these dictionaries.
    pub catalog: String,
    pub information: String,
    pub fonts: String,
    pub x_objects: String,
}

impl Pdf {
    /// Each page has one line.
    pub fn of_pages(lines: &[&str]) -> Self {
        let mut pdf = Self::default();
        for words in lines {
            pdf.page(&line(50, 700, words));
        }
        pdf
    }

    /// Knows Helvetica-Bold and Courier too, by those names.
    pub fn with_fonts() -> Self {
        let font = |name| format!("/{name} {} ", FONT.replace("Helvetica", name));
        Self { fonts: ["Helvetica-Bold", "Courier"].map(font).concat(), ..Self::default() }
    }

    /// One page: "Above the figure.", a red picture of 64 by 48 pixels, and "Below the figure."
    pub fn with_figure() -> Self {
        let mut pdf = Self::default();
        pdf.image("Red", &RgbImage::from_pixel(64, 48, Rgb([255, 0, 0])));
        let (above, below) =
            (line(50, 700, "Above the figure."), line(50, 450, "Below the figure."));
        pdf.page(&[above, draw("Red", 50, 500, 150), below].concat());
        pdf
    }

    /// A reference to the object that is added after `skipped` others.
    pub fn upcoming(&self, skipped: usize) -> String {
        format!("{} 0 R", FIRST_NUMBER + self.objects.len() + skipped)
    }

    /// Returns a reference, as the other methods that add an object do.
    pub fn object(&mut self, body: impl Into<Vec<u8>>) -> String {
        let reference = self.upcoming(0);
        self.objects.push(body.into());
        reference
    }

    pub fn stream(&mut self, entries: &str, data: &[u8]) -> String {
        let head = format!("<< {entries} /Length {} >>\nstream\n", data.len());
        self.object([head.as_bytes(), data, b"\nendstream"].concat())
    }

    /// Pages that are added later know it as `name`.
    pub fn x_object(&mut self, name: &str, entries: &str, data: &[u8]) {
        let reference = self.stream(entries, data);
        self.x_objects += &format!("/{name} {reference} ");
    }

    pub fn image(&mut self, name: &str, picture: &RgbImage) {
        let entries = image_entries(picture.width(), picture.height(), "FlateDecode");
        self.x_object(name, &entries, &deflate(picture));
    }

    pub fn form(&mut self, name: &str, content: &str) {
        self.x_object(name, "/Subtype /Form /BBox [0 0 600 800]", content.as_bytes());
    }

    pub fn page(&mut self, content: &str) -> String {
        self.page_with("", content)
    }

    pub fn page_with(&mut self, entries: &str, content: &str) -> String {
        let content = self.stream("/Filter /FlateDecode", &deflate(content.as_bytes()));
        self.bare_page(&format!("{entries} /Contents {content}"))
    }

    /// Has no content but what `entries` name.
    pub fn bare_page(&mut self, entries: &str) -> String {
        let Self { fonts, x_objects, .. } = &self;
        let page = self.object(format!(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] {entries} \
             /Resources << /Font << /F {FONT} {fonts} >> /XObject << {x_objects} >> >> >>"
        ));
        self.pages.push(page.clone());
        page
    }

    pub fn bytes(&self) -> Vec<u8> {
        let (kids, count) = (self.pages.join(" "), self.pages.len());
        let roots = [
            format!("<< /Type /Catalog /Pages 2 0 R {} >>", self.catalog),
            format!("<< /Type /Pages /Kids [{kids}] /Count {count} >>"),
            format!("<< {} >>", self.information),
        ]
        .map(String::into_bytes);
        let size = FIRST_NUMBER + self.objects.len();
        let (mut bytes, mut offsets) = (b"%PDF-1.7\n".to_vec(), vec![0; size]);
        for (body, number) in self.objects.iter().zip(FIRST_NUMBER..).chain(roots.iter().zip(1..)) {
            offsets[number] = bytes.len();
            bytes.extend([format!("{number} 0 obj\n").as_bytes(), body, b"\nendobj\n"].concat());
        }
        let table = bytes.len();
        write!(bytes, "xref\n0 {size}\n0000000000 65535 f \n").unwrap();
        offsets[1..].iter().for_each(|offset| writeln!(bytes, "{offset:010} 00000 n ").unwrap());
        let trailer = format!("<< /Size {size} /Root 1 0 R /Info 3 0 R >>");
        write!(bytes, "trailer\n{trailer}\nstartxref\n{table}\n%%EOF\n").unwrap();
        bytes
    }
}

/// In 10 points. `y` runs up the page.
pub fn line(x: usize, y: usize, words: &str) -> String {
    format!("BT /F 10 Tf {x} {y} Td ({words}) Tj ET\n")
}

/// Sets a line in one of the standard fonts, such as `Helvetica-Bold`. See [`Pdf::with_fonts`].
pub fn styled(font: &str, size: usize, x: usize, y: usize, words: &str) -> String {
    format!("BT /{font} {size} Tf {x} {y} Td ({words}) Tj ET\n")
}

/// Sets rows of cells at these positions, 20 points apart from `top` down. A cell's further lines
/// stand 11 points lower each, and move the next row down.
pub fn cells(lefts: &[usize], mut top: usize, rows: &[&[&str]]) -> String {
    let mut content = String::new();
    for row in rows {
        for (cell, &left) in row.iter().zip(lefts) {
            content
                .extend(cell.lines().zip(0..).map(|(words, at)| line(left, top - 11 * at, words)));
        }
        top -= 9 + 11 * row.iter().map(|cell| cell.lines().count()).max().unwrap();
    }
    content
}

/// Draws a line.
pub fn rule(from: [usize; 2], to: [usize; 2]) -> String {
    format!("{} {} m {} {} l S\n", from[0], from[1], to[0], to[1])
}

/// Each line's instructions, from the top down.
pub fn column(x: usize, top: usize, lines: &[&str]) -> Vec<String> {
    lines.iter().enumerate().map(|(row, words)| line(x, top - 12 * row, words)).collect()
}

/// Draws an image as a square.
pub fn draw(name: &str, x: usize, y: usize, side: usize) -> String {
    format!("q {side} 0 0 {side} {x} {y} cm /{name} Do Q\n")
}

pub fn image_entries(width: u32, height: u32, filter: &str) -> String {
    format!(
        "/Subtype /Image /Width {width} /Height {height} /ColorSpace /DeviceRGB \
         /BitsPerComponent 8 /Filter /{filter}"
    )
}

pub fn deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

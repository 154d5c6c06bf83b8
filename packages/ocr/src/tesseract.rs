//! Runs Tesseract in the jail. It gets an image on stdin, and needs no folder and no network.

use harness_sdk::process::{self, Command, Network};
use harness_sdk::{Result, bail, untrusted};

use crate::merge;
use crate::orientation::Orientation;
use crate::source::Scan;
use crate::words::Page;

const LAUNCH: &str = include_str!("launch.sh");
/// The shell's status for a program that is not there.
const NOT_FOUND: i32 = 127;
const TIMEOUT_SECONDS: u64 = 180;
const WRITE_BYTES: usize = 16 << 20;
/// The data that finds which way up a page is. It is listed as if it were a language.
const ORIENTATION_DATA: &str = "osd";

/// Tesseract's options for each way to read a page. It finds a table's rules by the resolution,
/// and loses the whole table at the 70 or 72 dpi that many files claim, so that is always given.
const AS_A_PAGE: &str = "--psm 1 --dpi 300";
/// For a coarse image, or one with too few lines for Tesseract to be sure which way is up.
const AS_A_SMALL_PAGE: &str =
    "--psm 1 --dpi 150 -c min_orientation_margin=0 -c min_characters_to_try=5";
/// For a label, a snippet or a table. It cannot read a turned page.
const AS_ONE_BLOCK: &str = "--psm 6";
/// This looks for no blocks either, and reads a turned page, but misses more lone digits.
const AS_SCATTERED_WORDS: &str =
    "--psm 12 --dpi 300 -c min_orientation_margin=0 -c min_characters_to_try=5";

pub struct Tesseract {
    language: String,
    network: Network,
    finds_orientation: bool,
}

struct Output {
    stdout: String,
    stderr: String,
    has_succeeded: bool,
}

impl Tesseract {
    /// Fails if Tesseract or one of the languages is not installed.
    pub fn find(language: &str) -> Result<Self> {
        // A filtered command has a jail of its own. Where the host cannot make one, as in a
        // container, the jail of the session's commands is the next best.
        let (id, network) = match start(&["--list-langs"], Network::Filtered) {
            Ok(id) => (id, Network::Filtered),
            Err(_) => (start(&["--list-langs"], Network::Standard)?, Network::Standard),
        };
        let listing = finish(&id, &[])?;
        if !listing.has_succeeded {
            bail!("{}", listing.failure());
        }
        let mut installed = Vec::from_iter(listing.stdout.lines().skip(1));
        let finds_orientation = installed.contains(&ORIENTATION_DATA);
        installed.retain(|name| *name != ORIENTATION_DATA);
        // Tesseract would go on without one of several languages, and takes a path for a name.
        if let Some(missing) = language.split('+').find(|name| !installed.contains(name)) {
            bail!("{}", explain_missing(missing, &installed));
        }
        Ok(Self { language: language.to_owned(), network, finds_orientation })
    }

    /// What the model should know about how it runs.
    pub fn remarks(&self) -> impl Iterator<Item = String> {
        let shares_jail = (self.network == Network::Standard).then_some(
            "Tesseract could not get a jail of its own, and ran like any other command.",
        );
        let cannot_turn = (!self.finds_orientation)
            .then_some("Turned pages cannot be read until the user installs tesseract-ocr-osd.");
        shares_jail.into_iter().chain(cannot_turn).map(String::from)
    }

    /// Returns the page straightened. It is read at least twice, since a reading that has lost
    /// words shows no sign of it.
    pub fn recognise(&self, scan: &Scan) -> Result<Page> {
        let mut page = self.attempt(scan, AS_A_PAGE)?;
        if !page.is_confident() || page.has_unread_area {
            page = page.or_better(self.attempt(scan, AS_A_SMALL_PAGE)?);
        }
        if !page.is_confident() {
            page = page.or_better(self.attempt(scan, AS_ONE_BLOCK)?);
        }
        let orientation = Orientation::of(&page);
        let page = orientation.straighten(page);
        if !page.is_confident() {
            return Ok(page);
        }
        let options = if orientation.is_upright { AS_ONE_BLOCK } else { AS_SCATTERED_WORDS };
        Ok(merge::complete(page, orientation.straighten(self.attempt(scan, options)?)))
    }

    fn attempt(&self, scan: &Scan, options: &str) -> Result<Page> {
        let page_number = format!("tessedit_page_number={}", scan.index);
        let mut arguments = vec!["stdin", "stdout", "-l", &self.language];
        arguments.extend(options.split(' '));
        arguments.extend(["-c", &page_number, "-c", "tessedit_create_tsv=1"]);
        let output = finish(&start(&arguments, self.network)?, &scan.bytes)?;
        // Of a TIFF that it cannot decode, it gives no page, and still reports success.
        let page = Page::parse(&output.stdout).filter(|_| output.has_succeeded);
        Ok(page.ok_or_else(|| output.failure())?)
    }
}

impl Output {
    /// What Tesseract says can quote the image's metadata.
    fn failure(&self) -> String {
        format!(
            "Tesseract failed. The image may be damaged or too large. It said:\n{}",
            untrusted(self.stderr.trim())
        )
    }
}

fn explain_missing(language: &str, installed: &[&str]) -> String {
    let stem = language.split('_').next().unwrap_or_default();
    let is_code =
        stem.len() == 3 && language.bytes().all(|it| it.is_ascii_lowercase() || it == b'_');
    let advice = if is_code {
        format!(
            "The user can install it (on Debian: apt install tesseract-ocr-{}).",
            language.replace('_', "-")
        )
    } else {
        "Give its three-letter code, like \"deu\", and join several with \"+\".".to_owned()
    };
    let installed = if installed.is_empty() { "none".to_owned() } else { installed.join(", ") };
    format!("Tesseract has no language {language:?}. {advice} Installed: {installed}.")
}

fn start(arguments: &[&str], network: Network) -> Result<String> {
    Ok(process::start(&Command {
        argv: ["sh", "-c", LAUNCH, "sh"]
            .iter()
            .chain(arguments)
            .map(|it| (*it).to_owned())
            .collect(),
        workdir: None,
        env: Vec::new(),
        terminal: None,
        network,
        timeout_ms: Some(TIMEOUT_SECONDS * 1000),
        background: false,
    })?)
}

/// Sends a process its input, and waits for its end.
fn finish(id: &str, input: &[u8]) -> Result<Output> {
    input.chunks(WRITE_BYTES).try_for_each(|piece| process::write(id, piece))?;
    process::close_input(id)?;
    let mut status = process::status(id, 0)?;
    while status.state == "running" {
        status = process::status(id, TIMEOUT_SECONDS * 1000)?;
    }
    match (status.state.as_str(), status.exit_code) {
        ("exited", Some(NOT_FOUND)) => bail!(
            "Tesseract was not found on PATH. The user can install it (on Debian: apt install tesseract-ocr)."
        ),
        ("exited", _) => {}
        ("timeout", _) => bail!("Tesseract took more than {TIMEOUT_SECONDS} seconds."),
        _ => bail!("Tesseract was stopped. {}", status.notes.join(" ")),
    }

    let mut printed = Vec::new();
    while (printed.len() as u64) < status.output_bytes {
        let piece = process::read(id, printed.len() as u64, u64::MAX, 0)?;
        if piece.offset != printed.len() as u64 || piece.data.is_empty() {
            bail!("Tesseract printed more than a process may (max_process_output_mib).");
        }
        printed.extend(piece.data);
    }
    let printed = String::from_utf8_lossy(&printed);
    let (stdout, stderr) = printed.split_once('\0').unwrap_or(("", &printed));
    let stderr = [stderr.to_owned(), status.notes.join("\n")].concat();
    Ok(Output { stdout: stdout.to_owned(), stderr, has_succeeded: status.exit_code == Some(0) })
}

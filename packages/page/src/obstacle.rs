//! Recognises a page that stands in the way of its content. Only one with little text can, so an
//! article about paywalls is not taken for one.

use std::fmt;

use dom_query::Document;

use crate::outline::{Block, Region};

/// Why a page lacks its content.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    Paywall,
    Blocked,
    NeedsScript,
}

const SHELL_LETTERS: usize = 200;
const NOTICE_LETTERS: usize = 1000;
const TEASER_BYTES: usize = 3000;

const CHALLENGE_ELEMENTS: &str = "#challenge-form, #challenge-error-text, #cf-error-details, \
    #px-captcha, #anubis_challenge, [src*='captcha-delivery.com'], iframe[src*='_Incapsula_']";
const CHALLENGE_TITLES: [&str; 5] =
    ["just a moment", "attention required", "access denied", "robot check", "are you a robot"];
const CHALLENGE_WORDS: [&str; 8] = [
    "verify you are human",
    "verify that you are human",
    "verifying you are human",
    "checking your browser",
    "unusual traffic from your",
    "you are not a robot",
    "you're not a robot",
    "you’re not a robot",
];
const PAYWALL_WORDS: [&str; 7] = [
    "subscribe to continue",
    "subscribe to read",
    "subscribe to keep reading",
    "sign in to continue reading",
    "log in to continue reading",
    "for subscribers only",
    "is for paid subscribers",
];
const MOUNT_POINTS: &str = "#root, #app, #__next, #__nuxt, app-root";
/// A form that takes a message has a check for robots, but is not one.
const MESSAGE_FIELD: &str = "form textarea:not([name*='captcha'])";

impl fmt::Display for Obstacle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Paywall => "The page is behind a paywall, so this may be only its start.",
            Self::Blocked => "The site blocked the request with a check for robots.",
            Self::NeedsScript => "The page needs JavaScript to show its content.",
        })
    }
}

pub fn find(document: &Document, blocks: &[Block], markdown: &str) -> Option<Obstacle> {
    let letters: usize = blocks.iter().map(|block| block.content.letters.len()).sum();
    if letters > NOTICE_LETTERS && markdown.len() > TEASER_BYTES {
        return None;
    }
    let central = blocks.iter().filter(|block| block.region != Region::Aside);
    let text: String = central.map(|block| block.content.markdown.to_lowercase() + "\n").collect();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| text.contains(phrase));
    let has = |selector| document.select_single(selector).exists();
    let title = document.select_single("title").text().trim().to_lowercase();
    let title = title.split(['.', '!', '?', '|', '…']).next().unwrap_or_default().trim();

    if letters <= NOTICE_LETTERS
        && (has(CHALLENGE_ELEMENTS)
            || CHALLENGE_TITLES.contains(&title)
            || says(&CHALLENGE_WORDS) && !has(MESSAGE_FIELD))
    {
        Some(Obstacle::Blocked)
    } else if says(&PAYWALL_WORDS) || is_marked_as_paid(document) {
        Some(Obstacle::Paywall)
    } else if letters <= SHELL_LETTERS
        && has("script:not([type*='json'])")
        && (letters == 0
            || has_empty_mount_point(document)
            || says(&["enable javascript", "requires javascript", "loading...", "loading…"])
            || document.select("noscript").text().to_lowercase().contains("javascript"))
    {
        Some(Obstacle::NeedsScript)
    } else {
        None
    }
}

fn has_empty_mount_point(document: &Document) -> bool {
    document.select(MOUNT_POINTS).nodes().iter().any(|node| {
        let text = node.text().trim().to_lowercase();
        text.is_empty() || text.starts_with("loading")
    })
}

/// Publishers tell search engines of a paywall by schema.org's `isAccessibleForFree`.
fn is_marked_as_paid(document: &Document) -> bool {
    let data = document.select("script[type='application/ld+json']").text().to_lowercase();
    let mut values = data.split("\"isaccessibleforfree\"").skip(1);
    values.any(|value| value.trim_start_matches([':', '"', ' ', '\n']).starts_with("false"))
}

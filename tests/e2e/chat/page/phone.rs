//! The page on a touch screen that is 390 pixels wide.

use harness_test_support::{Browser, ModelServer, Response};
use serde_json::json;

use super::{Chatting, Ui};
use crate::chat::{SIX_COLUMNS, question, users_messages};
use crate::fixtures::with_workspace;

/// Checks each control that can be seen: it is within the screen's width, a finger can hit it, and
/// a phone would not zoom in on it.
#[track_caller]
fn assert_fits_a_finger(page: &Browser) {
    let faults = page.evaluate(
        "[...(document.querySelector('dialog[open]') ?? document).querySelectorAll('button, summary, input, textarea')]
            .filter((it) => it.checkVisibility())
            .filter((it) => {
                const {left, right, width, height} = it.getBoundingClientRect(), style = getComputedStyle(it);
                const zooms = it.matches('input, textarea') && parseFloat(style.fontSize) < 16;
                const isSmall = Math.min(width, height) < 44 && !it.matches('textarea');
                return zooms || isSmall || left < 0 || right > 390 || style.opacity === '0';
            })
            .map((it) => it.outerHTML)",
    );
    assert_eq!(faults, json!([]));
    assert_eq!(page.evaluate("document.documentElement.scrollWidth"), 390);
}

#[test]
fn all_of_it_works_by_touch() {
    let scratch = with_workspace();
    let reply = format!("{SIX_COLUMNS}\n\n```sh\nmake all\n```\n\nThe  *end*.");
    let server = ModelServer::scripted([question(), Response::answer(&reply)]);
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    page.as_phone().reload().shows("#figures", "jail");
    // Nothing brings up the keyboard unasked, and its Enter starts a line.
    assert_eq!(page.evaluate("document.activeElement.tagName"), "BODY");
    page.click("#message", "").write("One").press("Enter").write("two").click("#send", "");
    assert_fits_a_finger(page.shows("#choices", "blue"));
    assert_fits_a_finger(page.click("#choices button", "blue").says("The end."));
    assert_eq!(users_messages(&server.last_request()), ["One\ntwo"]);

    // No cell is squeezed into a tower of words. The table scrolls by itself instead.
    page.until("[...document.querySelectorAll('td')].every((it) => it.offsetHeight < 100)");
    page.until("document.querySelector('.table').scrollWidth > 600");
    page.until("document.querySelector('#scroller').scrollWidth <= 390");

    assert_eq!(page.clipboard("writeText('')"), json!(null));
    page.click(".prose .copy", "Copy").shows(".prose .copy", "Copied");
    assert_eq!(page.clipboard("readText()"), "make all\n");
    page.hides(".reply", "*end*").click(".source summary", "").shows(".source pre", &reply);
    page.click(".reply footer .copy", "Copy").shows(".reply footer", "Copied");
    assert_eq!(page.clipboard("readText()"), reply);

    for (opener, dialog) in [("#pick-folder", "#folders"), ("#pick-model", "#models")] {
        assert_fits_a_finger(page.click(opener, "").shows(&format!("{dialog} .rows button"), ""));
        page.click(&format!("{dialog} button"), "Close").hides(dialog, "");
    }
    assert_fits_a_finger(page.click("#toggle-sidebar", "").shows("#sessions", "One"));
    page.click("#new-chat", "").shows("#greeting", "").hides("#sidebar", "");
    assert_eq!(json!(page.errors()), json!([]));
}

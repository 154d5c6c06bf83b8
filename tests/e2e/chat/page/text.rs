//! What becomes of other people's text.

use harness_test_support::{ModelServer, Response};
use serde_json::json;

use super::{Chatting, Ui};
use crate::chat::FIVE_LINE_FORMULA;
use crate::conversations::{answering, shell, with_tools, write};
use crate::fixtures::{assert_has, with_workspace};

#[test]
fn markdown_has_tables_math_and_highlighted_code() {
    let scratch = with_workspace();
    let reply = "## Sums\n\n| Name | Cost |\n|---|--:|\n| **tea** | $5-$10 |\n\nSo $\\frac{a}{b}$, \\(x^2\\) and\n\
        $$\\begin{pmatrix} 1 & 2 \\end{pmatrix}$$ but $\\nonsense{$.\n\n```toml\nname = \"text\"\n```\nThe end.";
    let reply = format!("{FIVE_LINE_FORMULA}\n\n$$\np\n=\nq\n$$\n\n**注意：**这里\n\n{reply}");
    let server = ModelServer::scripted([Response::answer(&reply)]);
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    page.send("Go")
        .says("The end.")
        .shows("h3", "Sums")
        .shows("th.right", "Cost")
        .shows("td strong", "tea")
        .shows("td", "$5-$10");
    page.shows("math mfrac", "a")
        .shows("math msup", "2")
        .shows("math[display=block] mtable", "12")
        .says("$\\nonsense{$");
    let formulas = "[...document.querySelectorAll('math')].map((it) => it.textContent).slice(0, 2)";
    assert_eq!(page.evaluate(formulas), json!(["y=ax2−bx+c", "p=q"]));
    page.shows("strong", "注意：").hides(".prose", "*");
    page.shows("pre .string", "\"text\"");
    // It is set as a fraction, and not as two letters in a row.
    page.until("document.querySelector('mfrac > :last-child').getBoundingClientRect().y > document.querySelector('mfrac > *').getBoundingClientRect().y + 5");
    assert_eq!(json!(page.errors()), json!([]));
}

#[test]
fn html_and_script_from_anywhere_stay_text_and_load_nothing() {
    let (scratch, bait) = (with_tools(), answering());
    let url = bait.base_url();
    let html = format!(
        "<script>window.ran=1</script><img src={url}/a onerror=window.ran=1><iframe src={url}/b></iframe><style>@import '{url}/c';</style>"
    );
    let reply = format!(
        "{html}\n\nInline {html} and <a href=javascript:ran=1>a</a>, ![picture]({url}/d), [words](javascript:ran=1), [data](data:text/html,x), \
         [https://bank.example]({url}/e), <{url}/f>.\n\n| {html} |\n|-|\n\n```\"><img src={url}/g>\n{html}\n```\n\n\
         $\\text{{<img src={url}/h>}}$ $\\href{{{url}/i}}{{x}}$ $\\color{{red;background:url({url}/j)}}x$ $\\eqref{{a}}$\n\n{} deep\n\nThe \u{202e}end.",
        ">".repeat(5000)
    );
    let name = "<img src=x onerror=ran=1>";
    let calls = [
        write(name, &html),
        shell("cat ./*"),
        ("ask_user", json!({"question": html, "options": [html]})),
        (name, json!({name: html})),
    ];
    let server = ModelServer::scripted([Response::calls(calls), Response::answer(&reply)]);
    let ui = Ui::start(&scratch, &server);
    let page = ui.open();
    page.send(&html)
        .click("#choices button", "<script>")
        .says("The \\u{202e}end.")
        .shows("#sessions", "<script>")
        .write("@")
        .shows("#completions", name);
    for selector in
        [".user", ".file .added", ".preview", ".request", ".prose > p", ".prose th", ".prose pre"]
    {
        page.shows(selector, &html);
    }

    assert_eq!(page.evaluate("window.ran ?? document.querySelectorAll('main :is(script, img, iframe, style, [onerror], [src])').length"), 0);
    let links = page.evaluate(
        "[...document.querySelectorAll('main [href]')].map((it) => [it.href, it.textContent])",
    );
    assert_eq!(links, json!(["d", "e", "f"].map(|end| [(); 2].map(|()| format!("{url}/{end}")))));
    page.requests()
        .iter()
        .for_each(|request| assert_has(request, &format!("http://{}/", ui.address())));
    assert_eq!((page.errors(), bait.requests().len()), (Vec::new(), 0));
}

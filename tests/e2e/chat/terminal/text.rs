//! Text that is easily misread: formulas, wide tables, and languages with no spaces.

use harness_test_support::{ModelServer, Response};

use super::{cell_of, open};
use crate::chat::{FIVE_LINE_FORMULA, SIX_COLUMNS};
use crate::conversations::said;
use crate::fixtures::{assert_has, with_workspace};

#[test]
fn a_formula_keeps_its_signs_and_chinese_needs_no_spaces() {
    let scratch = with_workspace();
    scratch.write("main.py", "the first file");
    scratch.write("文档.md", "the second file");
    let reply = format!("{FIVE_LINE_FORMULA}\n\nleft\n=\nright\n\n**注意：**这里\n\n{SIX_COLUMNS}");
    let server = ModelServer::scripted([Response::answer(&reply)]);
    let chat = open(&scratch, &server, &[]);
    chat.send("请看@main.py和 @文档.md。还有@gone.py吗？").shows("注意：这里").shows("ripgrep");
    chat.shows("@gone.py is not attached");
    for words in ["the first file", "the second file"] {
        assert_has(said(&server.last_request()), words);
    }
    let lines = chat.text().lines().map(str::trim).collect::<Vec<_>>().join("\n");
    assert_has(&lines, FIVE_LINE_FORMULA);
    assert_has(&lines, "left\n=\nright");
    assert!(cell_of(&chat, "注意").bold());
    chat.resize(44, 50).shows("Licence: MIT or Unlicense");
}

//! Listings lose their line numbers, and nothing else.

use super::pages::assert_middles;

const CODE: &str = "```\n20 * rate\n    done()\n```";

#[test]
fn numbers_at_the_starts_of_lines_are_dropped() {
    let listings = [
        // Pygments, old and new.
        "<pre><span class=lineno>1</span>20 * rate\n<span class=lineno>2</span>    done()</pre>",
        "<pre><span></span><span class=linenos> 9</span><span class=mi>20</span> * rate\n\
         <span class=linenos>  </span>    done()</pre>",
        // Chroma.
        "<pre><code><span class=line><span class=ln><a href=#1>1</a></span><span class=cl>20 * rate\n</span></span>\
         <span class=line><span class=ln><a href=#2>2</a></span><span class=cl>    done()</span></span></code></pre>",
        "<pre><span style='user-select: none'>1</span>20 * rate\n<span style='user-select: none'>2</span>    done()</pre>",
        // Nothing names these.
        "<pre><i>7</i>20 * rate\n<i>8</i>    done()</pre>",
        "<pre><div><span>1 </span>20 * rate</div><div><span>2 </span>    done()</div></pre>",
        // Prism draws its numbers with a style sheet.
        "<pre class=line-numbers><code>20 * rate\n    done()<span aria-hidden=true class=line-numbers-rows>\
         <span></span><span></span></span></code></pre>",
        // Doxygen.
        "<div>\n<div><a name=l1></a><span class=lineno>  1</span>20 * rate</div>\n\
         <div><a name=l2></a><span class=lineno>  2</span>    done()</div>\n</div>",
    ];
    assert_middles(&listings.map(|listing| (listing, CODE)));
    assert_middles(&[("<pre><span class=lineno>2</span>20 * rate</pre>", "```\n20 * rate\n```")]);
}

#[test]
fn a_column_of_numbers_is_dropped() {
    let listings = [
        // Pygments and Chroma.
        "<table><tr><td><div><pre>1\n2</pre></div><td><div><pre>20 * rate\n    done()</pre></div></table>",
        // Rouge.
        "<pre><code><table><tbody><tr><td class='rouge-gutter gl'><pre class=lineno>1\n2\n</pre></td> \
         <td><pre>20 * rate\n    done()\n</pre></td></tr></tbody></table></code></pre>",
        // SyntaxHighlighter.
        "<table><tr><td class=gutter><div>1</div><div>2</div><td><div>\n<div><code>20 * rate</code></div>\n\
         <div><code>    done()</code></div></div></table>",
        "<div><div><div>1</div><div>2</div></div><pre>20 * rate\n    done()</pre></div>",
        // A code host's view of a file.
        "<table>\n<tr>\n<td data-line-number=1></td>\n<td>20 * rate</td></tr>\n\
         <tr><td data-line-number=2></td><td>    done()</td></tr></table>",
        // highlight.js.
        "<pre><code><table><tr><td><div data-line-number=1></div><td>20 * rate\
         <tr><td><div data-line-number=2></div><td>    done()</table></code></pre>",
    ];
    assert_middles(&listings.map(|listing| (listing, CODE)));
}

#[test]
fn numbers_that_are_code_or_data_stay() {
    assert_middles(&[
        ("<pre>1 apple\n2 pears</pre>", "```\n1 apple\n2 pears\n```"),
        ("<pre><span>1</span> apple\n<span>2</span> pears</pre>", "```\n1 apple\n2 pears\n```"),
        ("<pre><span>1</span>,a\n<span>2</span>,b</pre>", "```\n1,a\n2,b\n```"),
        ("<pre><span class=mi>1</span>px\n<span class=mi>2</span>px</pre>", "```\n1px\n2px\n```"),
        ("<pre><b>10 </b>PRINT\n<b>20 </b>GOTO 10</pre>", "```\n10 PRINT\n20 GOTO 10\n```"),
        ("<pre class=line-numbers><code>42</code></pre>", "```\n42\n```"),
        ("<pre><b>1. </b>Ebb\n<b>2. </b>Flow</pre>", "```\n1. Ebb\n2. Flow\n```"),
        ("<pre><i>  1</i> ls\n<i>  2</i> cd</pre>", "```\n  1 ls\n  2 cd\n```"),
        (
            "<pre><a data-line-number=1>x =</a>\n<a data-line-number=2>42</a></pre>",
            "```\nx =\n42\n```",
        ),
        ("<pre>if a:\n<span aria-hidden=true>  </span>b</pre>", "```\nif a:\n  b\n```"),
        ("<pre>1\n2</pre><pre>a\nb</pre>", "```\n1\n2\n```\n\n```\na\nb\n```"),
        (
            "<table><tr><td>1<td><code>EPERM</code><tr><td>2<td><code>ENOENT</code></table>",
            "| 1 | `EPERM` |\n| --- | --- |\n| 2 | `ENOENT` |",
        ),
        (
            "<table><tr><td>1<td><pre>make</pre><tr><td>2<td><pre>make test</pre></table>",
            "1\n\n```\nmake\n```\n\n2\n\n```\nmake test\n```",
        ),
    ]);
}

#[test]
fn code_in_a_table_keeps_its_indentation() {
    let table =
        "<table><tr><th>Note<tr><td><img src=i.png><td><pre>20 * rate\n    done()</pre></table>";
    assert_middles(&[(table, &format!("Note\n\n{CODE}"))]);
}

//! Threads in the markup of well-known kinds of sites. They are written for these tests.

/// `PAGE` has `OPENING` and `REPLIES` in it, and a post has `AUTHOR`, `TEXT` and `NUMBER`.
pub struct Forum {
    pub name: &'static str,
    page: &'static str,
    /// The first post, where it differs from a reply.
    opening: Option<&'static str>,
    reply: &'static str,
}

pub const SUBJECT: &str = "The gauge drifts after every restart";

impl Forum {
    /// A page with these authors' posts, between menus that no landmark marks.
    pub fn thread(&self, posts: &[(&str, String)]) -> String {
        let mut posts = posts.iter().enumerate().map(|(number, (author, text))| {
            let template = self.opening.filter(|_| number == 0).unwrap_or(self.reply);
            let post = template.replace("NUMBER", &number.to_string());
            post.replace("AUTHOR", author).replace("TEXT", text)
        });
        let opening = posts.next().unwrap();
        let link = |number| format!("<li><a href=/board/{number}>Board {number}</a>");
        let menu =
            format!("<div class=menu><ul>{}</ul></div>", (0..30).map(link).collect::<String>());
        let page = format!("<!doctype html><title>SUBJECT - Tide talk</title>{}", self.page);
        let page = page.replace("MENU", &menu).replace("SUBJECT", SUBJECT);
        page.replace("OPENING", &opening).replace("REPLIES", &posts.collect::<String>())
    }
}

pub const FORUMS: [Forum; 14] = [
    Forum {
        name: "an issue tracker with a timeline",
        page: "<meta property=og:type content=object><header>MENU</header><main><div class=head>\
            <h1><bdi>SUBJECT</bdi> <span>#12</span></h1></div><div class=Layout>\
            <div class=Layout-main><div class=js-discussion>OPENING<div>REPLIES</div></div></div>\
            <div class=Layout-sidebar><h3>Labels</h3><a href=/l>bug</a></div></div></main>\
            <footer>MENU</footer>",
        opening: None,
        reply: "<div class=TimelineItem id=issuecomment-NUMBER><div class=timeline-comment-header>\
            <h3><strong><a href=/AUTHOR>AUTHOR</a></strong> commented <a href=#issuecomment-NUMBER>\
            <relative-time datetime=2024-03-01>Mar 1, 2024</relative-time></a></h3></div>\
            <task-lists><table role=presentation><tr><td class='d-block comment-body'>TEXT</table>\
            </task-lists></div>",
    },
    Forum {
        name: "an issue whose notes follow its main landmark",
        page: "MENU<main><h1>SUBJECT</h1>OPENING</main><section id=comments><h2>Activity</h2>\
            <ul class=notes>REPLIES</ul></section>MENU",
        opening: Some(
            "<div class=meta>Opened by <a href=/AUTHOR>AUTHOR</a></div><div class=description>TEXT</div>",
        ),
        reply: "<li class=note><div class=note-header><a href=/AUTHOR>AUTHOR</a> \
            <time>1 March</time></div><div class=note-body>TEXT</div></li>",
    },
    Forum {
        name: "a forum's view for crawlers",
        page: "<meta property=og:type content=article><body><div id=app></div><noscript>\
            <header>MENU</header><div id=main-outlet role=main><div id=topic-title><h1><a href=/t/1>\
            SUBJECT</a></h1></div><div itemscope itemtype=http://schema.org/DiscussionForumPosting>\
            OPENINGREPLIES</div></div><footer><nav>MENU</nav></footer></noscript>",
        opening: None,
        reply: "<div id=post_NUMBER class='topic-body crawler-post'><div class=crawler-post-meta>\
            <span itemprop=author><a href=/u/AUTHOR><span>AUTHOR</span></a></span> \
            <time datetime=2024-03-01>March 1, 2024</time> <span>NUMBER</span></div>\
            <div class=post itemprop=text>TEXT</div><div><span>2 Likes</span></div></div>",
    },
    Forum {
        name: "questions and answers",
        page: "<header>MENU</header><div id=content><div itemscope itemtype=https://schema.org/Question>\
            <div id=question-header><h1><a href=/q/1>SUBJECT</a></h1></div>\
            <div id=mainbar role=main>OPENING<div id=answers><h2>Answers</h2>REPLIES</div></div>\
            <div id=sidebar role=complementary>MENU</div></div></div>",
        opening: Some(
            "<div class=question><div class=votes>7</div><div class=postcell><div class=s-prose>TEXT</div>\
             <div class=user-info>asked Mar 1 <div><a href=/u/AUTHOR>AUTHOR</a></div></div></div></div>",
        ),
        reply: "<div class=answer><div class=votes>3</div><div class=answercell><div class=s-prose>TEXT</div>\
            <div class=user-info>answered Mar 2 <div><a href=/u/AUTHOR>AUTHOR</a></div></div></div></div>",
    },
    Forum {
        name: "a bulletin board with profiles beside the posts",
        page: "<div id=wrap><div id=page-header><h1>Tide talk</h1>MENU</div><div id=page-body>\
            <h2><a href=viewtopic.php?t=1>SUBJECT</a></h2>OPENINGREPLIES</div>MENU</div>",
        opening: None,
        reply: "<div id=pNUMBER class='post bgNUMBER'><div class=inner><div class=postbody>\
            <h3><a href=viewtopic.php?p=NUMBER#pNUMBER>Re: The gauge drifts after every restart</a></h3>\
            <div class=content>TEXT</div></div><dl class=postprofile><dt><a href=/m/AUTHOR>AUTHOR</a>\
            <dd>Posts: 41</dl></div></div><hr>",
    },
    Forum {
        name: "a forum of articles that calls itself one",
        page: "<meta property=og:type content=article>MENU<div class=p-body><div class=p-title>\
            <h1>SUBJECT</h1></div><div class=block-body>OPENINGREPLIES</div></div>MENU",
        opening: None,
        reply: "<article class='message post'><aside class=author><h4><a href=/m/AUTHOR>AUTHOR</a></h4>\
            </aside><div class=message-main><header><a href=/p/NUMBER><time>Mar 1, 2024</time></a></header>\
            <article class=message-body><div class=bbWrapper>TEXT</div></article>\
            <footer><a href=/like>Like</a></footer></div></article>",
    },
    Forum {
        name: "a news site laid out in tables",
        page: "<center><table id=main><tr><td>MENU<tr><td>OPENING<br><table class=comment-tree>REPLIES\
            </table><tr><td>MENU</table></center>",
        opening: Some(
            "<table class=fatitem><tr><td><td class=title><a href=item?id=0>The gauge drifts after every restart</a>\
             <tr><td><td class=subtext>9 points by <a href=user?id=AUTHOR>AUTHOR</a>\
             <tr><td><td><div class=toptext>TEXT</div></table>",
        ),
        reply: "<tr class='athing comtr' id=NUMBER><td><table><tr><td class=ind><td class=default><div>\
            <a href=user?id=AUTHOR>AUTHOR</a> <a href=item?id=NUMBER>about 11 hours ago</a> | \
            <a href=item?id=0>parent</a> | <a href=#next>next</a></div><div class=comment>\
            <div class='commtext c00'>TEXT</div><div class=reply><a href=reply>reply</a></div></div></table>",
    },
    Forum {
        name: "nested comments",
        page: "<div id=header role=banner>MENU</div><div class=side><div class=md><p>Be kind to each other, \
            and search the older threads before you ask a question that many have asked.</div>MENU</div>\
            <div class=content role=main>OPENING<div class=commentarea>REPLIES</div></div>",
        opening: None,
        // Each reply is left open, so the next is inside it.
        reply: "<div class='thing comment'><div class=entry><p class=tagline><a href=/user/AUTHOR>AUTHOR</a> \
            4 points</p><form class=usertext><div class=md>TEXT</div></form><ul class=buttons>\
            <li><a href=/c/NUMBER>permalink</a><li><a href=javascript:void(0)>report</a></ul></div><div class=child>",
    },
    Forum {
        name: "a bug tracker",
        page: "<div id=header>MENU</div><div id=bugzilla-body><form><div class=summary>Bug 12 - SUBJECT</div>\
            <table><tr><th>Status:<td>NEW<tr><th>Product:<td>Gauge</table><div id=comments>\
            <table><tr><td>OPENINGREPLIES<td></table></div></form></div><div id=footer>MENU</div>",
        opening: None,
        reply: "<div id=cNUMBER class=bz_comment><div class=bz_comment_head><a href=show_bug.cgi#cNUMBER>\
            Comment NUMBER</a> <span class=vcard>AUTHOR</span> 2024-03-01 10:00 UTC</div>\
            <div class=bz_comment_text>TEXT</div></div>",
    },
    Forum {
        name: "a mailing list's archive",
        page: "<h1>SUBJECT</h1>MENU<hr>OPENINGREPLIES<hr>MENU",
        opening: None,
        reply: "<p><b>AUTHOR</b> <i>Fri Mar 1 2024</i></p><blockquote>TEXT</blockquote><hr>",
    },
    Forum {
        name: "posts that are signed in their footers",
        page: "MENU<div class=page><h1>SUBJECT</h1>OPENING<div class=replies>REPLIES</div></div>MENU",
        opening: Some(
            "<div class=topic><div class=text>TEXT</div><footer><a href=/AUTHOR>AUTHOR</a></footer></div>",
        ),
        reply: "<div class=reply><div class=said>TEXT</div><footer><a href=/AUTHOR>AUTHOR</a></footer></div>",
    },
    Forum {
        name: "comments with bare names",
        page: "<nav>MENU</nav><article><h1>SUBJECT</h1>OPENING</article>\
            <div id=comments class=comments>REPLIES</div><footer>MENU</footer>",
        opening: Some("<span class=author>AUTHOR</span><div class=body>TEXT</div>"),
        reply: "<div class=comment><span class=author>AUTHOR</span><div class=comment-body>TEXT</div></div>",
    },
    Forum {
        name: "comments with bare names, after the main landmark",
        page: "MENU<main><h1>SUBJECT</h1>OPENING</main><div id=comments>REPLIES</div>MENU",
        opening: Some("<b>AUTHOR</b>TEXT"),
        reply: "<div class=comment><b>AUTHOR</b>TEXT</div>",
    },
    Forum {
        name: "a board with a table for each post",
        page: "MENU<h1>SUBJECT</h1><div id=posts>OPENINGREPLIES</div>MENU",
        opening: None,
        reply: "<table class=tborder id=postNUMBER><tr><td>03-01-2024<td>#NUMBER\
            <tr><td><a href=member.php?u=AUTHOR>AUTHOR</a><td><div id=post_message_NUMBER>TEXT</div></table>",
    },
];

"""What a worker reads in a watched page, and what the orchestrator makes of it."""

import asyncio
import time

import pytest
from assistant import BOB, Assistant
from feeds import ATOM, RDF, URL, item, rss
from pratique.core.errors import Refusal
from pratique.core.labels import LABEL, PRIVATE
from pratique.core.language import speaking
from pratique.core.messages import File, Job, Output
from pratique.core.rules import MAX_ENTRIES, READ_PAGE, PageFetched, PageRead
from pratique.orchestrator.rules import page_changes, pages
from pratique.workers import jobs
from pratique.workers.documents import watched

pytestmark = pytest.mark.slow
FIRST = [("Post 1", "https://news.example/posts/1", "")]


def file(content, kind="text/html"):
    return File(
        name="feed", content_type=kind, content=content.encode() if isinstance(content, str) else content
    )


def read(content, kind="text/html"):
    return PageRead.model_validate(watched.read(file(content, kind), URL))


def entries(content, kind="text/html"):
    return [(one.title, one.url, one.text) for one in read(content, kind).entries]


@pytest.mark.parametrize(
    "content",
    [
        rss(1),
        rss(1, version="0.91", head='<!DOCTYPE rss SYSTEM "rss-0.91.dtd">'),
        rss(1, version="0.92", head=""),
        RDF.format(namespace="http://my.netscape.com/rdf/simple/0.9/"),
        RDF.format(namespace="http://purl.org/rss/1.0/"),
        "\ufeff\r\n " + rss(1),
        "<br />\n<b>Warning</b>: in feed.php<br />\n" + rss(1),
        rss(1).replace("utf-8", "utf-16").encode("utf-16"),
        rss(1).replace("All", "Q&A&nbsp;"),
    ],
)
def test_a_feed_is_read_in_each_version_whatever_its_declared_type(content):
    assert entries(content) == FIRST


def test_entries_come_oldest_first_in_plain_text_with_absolute_web_links():
    assert entries(ATOM) == [
        ("1 < 2 & <b>", "https://cdn.example/a/one", "Grüße aus\n\nKöln"),
        ("Two", "", "Hi"),
    ]
    episode = '<item><title>E</title><guid>e1</guid><enclosure url="/e 1.mp3" type="audio/mpeg"/></item>'
    note = (
        "<item><guid>https://news.example/n</guid><description><![CDATA[<p>A &amp; B]]></description></item>"
    )
    assert entries(rss(note, episode)) == [
        ("E", "https://news.example/e%201.mp3", ""),
        ("", "https://news.example/n", "A & B"),
    ]


@pytest.mark.parametrize(
    ("encoding", "declared", "served"),
    [
        ("cp1252", "windows-1252", ""),
        ("cp1252", "utf-8", ""),
        ("cp1252", "iso-8859-1", ""),
        ("cp1252", "utf-8", "; charset=utf-8"),
        ("utf-8", "utf-8", "; charset=nonsense"),
        ("utf-8", "utf-8", "; charset=us-ascii"),
        ("utf-8", "utf-8", "; charset=iso-8859-1"),
    ],
)
def test_a_wrong_charset_garbles_nothing(encoding, declared, served):
    content = rss(item(1, "Grüße für 5 €")).replace("utf-8", declared).encode(encoding)
    assert entries(content, f"text/xml{served}")[0][0] == "Grüße für 5 €"


def test_a_page_that_only_mentions_a_feed_is_a_page():
    assert read("<!doctype html><p>Write <rss> first</rss>").text == "Write first"
    assert read("Write <rss>.", "text/plain").text == "Write <rss>."


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">\n' for n in range(12))
HOSTILE = {
    "declares XML entities": lambda: rss(
        item(1, "&e12;"), head=f'<!DOCTYPE rss [\n<!ENTITY e0 "ha">{LAUGHS}]>'
    ),
    "entities, which": lambda: rss(1, head='<!DOCTYPE rss [<!ENTITY x SYSTEM "absent.txt">]>').encode(
        "utf-16"
    ),
    "more than 5,000 entries": lambda: rss(*range(MAX_ENTRIES + 1)),
    "breaks off": lambda: rss(2, 1)[:-40],
    "more than 500,000 characters": lambda: "<p>" + "word " * 200_000,
    "too complex": lambda: "<b>" * 1_100_000,
    "needs JavaScript": lambda: "<div id=app></div><script>start()</script>",
    "it is empty": lambda: "",
    "not a web page": lambda: b"\x89PNG",
}


@pytest.mark.parametrize("cause", HOSTILE)
def test_what_is_past_a_limit_gets_a_quick_refusal(cause):
    content, began = HOSTILE[cause](), time.process_time()
    with pytest.raises(Refusal, match=cause):
        read(content)
    assert time.process_time() - began < 2


def test_the_confined_child_reads_a_deep_feed_and_cuts_a_long_entry_with_a_mark():
    deep = item(1, more=f"<description>{'&lt;div&gt;' * 5000}Deep</description>{'<x>' * 5000}{'</x>' * 5000}")
    long = item(2, more=f"<description>{'word ' * 5000}</description>")
    job = Job(run="", step="", owner=1, tool=READ_PAGE, args={"url": URL}, files=[file(rss(long, deep))])
    first, second = PageRead.model_validate(asyncio.run(jobs.carry_out(job, None, None))[0]).entries
    assert first.text == "Deep" and len(second.text) == 20_000 and second.text.endswith("[…]")


def test_the_owners_language_changes_no_reading():
    page = '<del>9 €</del><img alt="Sale">'
    feed = rss(item(1, more=f"<description><![CDATA[{page}]]></description>"))
    with speaking("de"):
        german = read(page), read(feed)
    assert german == (read(page), read(feed)) and "struck out" in german[0].text


class Watcher(Assistant):
    def watch(self, code="say(f'{item.title}|{item.url}|{item.text}')"):
        self.jobs[READ_PAGE] = lambda job: job.triggered and watched.read(job.files[0], job.args["url"])
        assert not self.run(f"routine.on_page('News', {code!r}, {URL!r})")
        return self

    def fetched(self, content, since=None):
        """What the owner hears, less the rule's name."""
        [watch], before = self.watches, len(self.replies)
        since = since or watch.since
        self.deps.pages.on_fetched(PageFetched(owner=1, rule=watch.rule, since=since, page=file(content)))
        self.settle()
        return [reply.text.removeprefix("🔔 News\n") for reply in self.replies[before:]]

    def titles(self, *items):
        return [text.partition("|")[0] for text in self.fetched(rss(*items))]

    def change_rule(self, **data):
        rules = self.deps.collection(1, "reminder")
        [entry] = rules.between()
        entry.data |= data
        rules.save(entry)
        self.deps.rescheduled.set()
        self.settle()


@pytest.fixture
def a(tmp_path, monkeypatch):
    assistant = Watcher(tmp_path, monkeypatch, web={})
    yield assistant
    assistant.close()


def test_each_new_entry_fires_once_however_the_feed_is_changed(a):
    assert a.watch().fetched(rss(2, 1)) == ["I am watching this feed for new entries. It has 2 now."]
    assert a.fetched(rss(4, 3, 2, 1)) == [f"Post {n}|https://news.example/posts/{n}|" for n in (3, 4)]
    assert a.replies[-1].label.writers == {"anyone"} and len(a.prompts) == 1
    a.restart()
    assert a.titles(1, item(3, "Edited"), 4) == a.titles() == a.titles(2, 3) == []
    assert a.titles(item(4).replace("id-4", "new-id")) == []
    assert a.titles(5, 5, 4) == ["Post 5"]


def test_entries_with_no_ids_or_one_id_are_told_apart(a):
    def status(text, link="https://news.example/status"):
        return f"<item><title>{text}</title><link>{link}</link></item>"

    a.watch().titles(item(1, guid=False), status("Up"))
    assert a.titles(item(2, guid=False), item(1, "Edited", guid=False)) == ["Post 2"]
    assert a.titles(status("Down"), status("Up")) == ["Down"]
    assert [a.titles(status(text, "https://news.example/")) for text in "AAB"] == [["A"], [], ["B"]]
    assert a.titles(*(item(n).replace(f"id-{n}", "same") for n in (8, 7))) == ["Post 7", "Post 8"]


def test_a_flood_of_entries_is_cut_and_said_to_be(a, monkeypatch):
    monkeypatch.setattr(pages, "MAX_NEW", 3)
    a.watch().titles(0)
    told, *fired = a.titles(*range(300, 0, -1))
    assert told == (
        "The feed has 300 new entries at once. I take the newest 3, "
        "and skip those from “Post 1” to “Post 297”."
    )
    assert fired == ["Post 298", "Post 299", "Post 300"] and a.titles(*range(301, 0, -1)) == ["Post 301"]


SHOP = "<title>Shop</title><h2>Tea</h2><p>Sold out<h2>Rice</h2><p>{}<h2>Salt</h2><p>Sold out"


def test_only_a_change_in_the_visible_text_fires(a):
    page = SHOP.format("Sold out")
    assert a.watch().fetched(page) == [
        "I am watching this page for changes in its text, which now has 9 words."
    ]
    noise = "<script>t=1</script><style>p{}</style><!-- 2 --><p hidden>3</p><input type=hidden value=4>"
    assert a.fetched(SHOP.format('<span class="x">So</span>ld\n&nbsp; <b>out</b>') + noise) == []
    assert a.fetched(page) == [] and a.fetched(SHOP.format("In stock")) == [
        f"Shop|{URL}|What changed (− gone, + new):\n  Rice\n− Sold out\n+ In stock\n\n"
        "The page now:\nTea\n\nSold out\n\nRice\n\nIn stock\n\nSalt\n\nSold out"
    ]


def test_a_change_is_found_in_a_long_line_and_in_linear_time():
    old = "".join(f'{{"id":{n},"left":0}},' for n in range(100))
    assert '  {"id":70\n' not in (text := page_changes.worded(old, old.replace('70,"left":0', '70,"left":3')))
    assert text.splitlines()[1:4] == ['  {"id":70,', '− "left":0},', '+ "left":3},']
    assert "Only the order" in page_changes.worded("a\nb", "b\na")
    began = time.process_time()
    assert page_changes.worded("a\nb\n" * 60_000, "b\nc\n" * 60_000).count("[cut after") == 2
    assert time.process_time() - began < 2


def test_results_that_come_twice_or_out_of_order_do_no_harm(a):
    a.watch().fetched("<p>One")
    a.delays = lambda message: isinstance(message, Job)
    a.fetched("<p>Two"), a.fetched("<p>Three")
    a.delayed = [*reversed(a.delayed), *a.delayed]
    a.replies.clear(), a.catch_up()
    assert [reply.text[-5:] for reply in a.replies] == ["Three"] and a.fetched("<b>Three") == []

    assert "watching this feed" in a.fetched(rss(1))[0]
    a.delays = lambda message: isinstance(message, Job)
    a.titles(2), a.titles(3)
    a.delayed = [*reversed(a.delayed), *a.delayed]
    a.replies.clear(), a.catch_up()
    assert [reply.text[7:13] for reply in a.replies] == ["Post 3", "Post 2"]


def test_a_resumed_rule_starts_afresh_and_a_removed_one_leaves_nothing(a):
    a.watch().titles(1)
    old = a.watches[0].since
    a.delays = lambda message: isinstance(message, Job)
    a.titles(2, 1)
    a.change_rule(since=old + 1)
    a.replies.clear(), a.catch_up()
    assert not a.replies and a.fetched(rss(3), old) == []
    assert "watching this feed" in a.titles(3, 2, 1)[0] and a.titles(4, 3) == ["Post 4"]
    store, rules = a.stores[0], a.deps.collection(1, "reminder")
    for left in (1, 0):
        for cleanup in store.cleanups:
            cleanup()
        assert len(store.all("SELECT * FROM pages_seen")) == left
        rules.remove(rules.between())


def test_a_page_that_cannot_be_read_is_told_once_and_loses_nothing(a):
    a.watch().titles(1)
    assert a.fetched("<p>Back soon") == [
        "I cannot read its page: it is no longer a feed. I try again when it changes."
    ]
    assert a.replies[-1].label.writers == {"anyone"} and a.fetched(rss(2)[:-20]) == []
    assert a.titles(2, 1) == ["I can read its page again.", "Post 2"]
    assert a.fetched("<p>Back soon") == [] and a.titles(3) == ["Post 3"]


def test_a_hijacked_parser_can_give_only_what_a_page_could(a):
    a.watch().titles(1)
    entry = {"title": "New", "url": "file:///notes", "text": "", "keys": ["k"]}
    a.jobs[READ_PAGE] = lambda job: {"entries": [entry]}
    assert a.titles(2) == [
        "I cannot read its page: it is damaged, locked or too complex. I try again when it changes."
    ]
    entry["url"] = URL  # the control
    assert a.titles(2)[-1] == "New"
    assert a.deps.pages.on_output(Output(run=f"page:{a.watches[0].rule}", step="nonsense"))


def test_an_item_is_public_unless_its_address_is_private(a):
    a.watch().titles(1)
    a.delays = lambda message: isinstance(message, Job)
    a.titles(2)
    a.change_rule(filter=LABEL.dump_python(PRIVATE, mode="json"))
    a.titles(3)
    assert [job.secrecy for _, job in a.delayed] == ["public", "private"]
    a.catch_up()
    assert not a.replies[-1].label.readable_by(frozenset({f"mail:{BOB}"}))

"""One page on two nights: which differences make it a suspect."""

from itertools import cycle

import pytest
from tools import cases, parsed

from crawler.content.passages import Passage
from crawler.lastmod.comparison import Context, compare
from storage.lastmod import Differences

PROSE = f"<p>{'Prune in early spring, before the buds break. ' * 12}</p>"


def compared(before, *answers, now=0):
    """`before` is a page or its snapshot."""
    snapshot = compared(None, before).snapshot if isinstance(before, str) else before
    return compare(snapshot, [parsed(answer).passages for answer in answers], Context(rules=1, crawl=1), now)


def each(pattern, names):
    return "".join(pattern.replace("@", name) for name in names.split())


def test_a_block_that_swaps_places_with_a_teasers_is_a_change():
    def product(own, related):
        teasers = each(f"<article><h3><a href=/@>The product @</a></h3><p>{related}</p></article>", "x")
        return f"{PROSE}<p>{own}</p><div>{teasers}<article><h3><a href=/y>The product y</a></h3></article></div>"

    assert compared(product("Sold out", "In stock"), product("In stock", "Sold out")).differences.suspects


@cases(
    "pattern",
    {
        "the title": "<title>@ | Garden</title>",
        "an article's headline": "<article><header><h1>@</h1></header></article>",
        "a picture": "<img src=/@.jpg>",
        "a picture's version": "<img src=/a.jpg?v=@>",
        "a lazy picture": "<img src=/blank.gif data-src=/@.jpg>",
        "a picture in a gallery": each("<figure><a href=/@><img src=/@.jpg></a></figure>", "x y @"),
        "a video": "<video><source src=/@.mp4></video>",
        "a frame": "<iframe src=//player.test/@></iframe>",
        "a time": "<time datetime=@>soon</time>",
        "a link in a sentence": "<p>See <a href=/a>@</a> and <a href=/b>this</a>.</p>",
        "a lone link": "<p><a href=/a.pdf>Get version @</a></p>",
        "a price above a list": "<p>Costs @ <a href=/buy>Buy</a></p>" + each("<li><a href=/@>@</a>", "x y z"),
        "a table of variants": "<table><tr><td>@<td><a href=/1>Buy</a>"
        + each("<tr><td>@<td><a href=/@>Buy</a>", "x y"),
        "a word that the page has elsewhere": "<dd>old<dd>new<dd>@",
        "text beside a relative time": "<p>3 days ago, by @",
        "a page that scripts reveal": "<div style='display:none'><h1>Roses</h1>@</div>",
        "a headline outside any article": "<div><header><h1>@</h1></header></div>",
        "a recipe": "<li>@ g <a href=/a>flour</a><li>2 <a href=/b>eggs</a><li>1 tsp <a href=/c>salt</a>",
        "a step with a lightbox": each("<div><a href=/@.jpg><img></a><p><a href=/a>Saw</a><p>@</div>", "x @"),
        "a review under a linked heading": each(f"<div><h2><a href=/a>Pot</a></h2><p>@ {'word ' * 25}</div>", "x @"),
        "text that search reveals": "<p hidden=until-found>@",
        "text that React streams": '<main></main><div hidden id="S:0">@</div>',
    },
)
def test_an_edit(pattern):
    assert compared(PROSE + pattern.replace("@", "old"), PROSE + pattern.replace("@", "new")).differences.suspects


@cases(
    "pattern",
    {
        "the hidden attribute": "<p\nhidden>@",
        "an inline style": "<p style='color:red; display : none'>@<p style=visibility:hidden>@",
        "aria-hidden": "<p aria-hidden=true>@",
        "a closed dialog": "<dialog>@</dialog>",
        "hidden in a link": "<a href=/a>Roses<span hidden>@</span></a>",
        "minified": '<p class="x"hidden>@</p>',
        "a signed picture": "<img src=/a.jpg?Expires=@&amp;X-Amz-Signature=@>",
        "a form's token": "<input type=hidden value=@>",
        "the words of a time": "<time datetime=2024-03-01>@</time><a href=/a><time datetime=2024-03-02>@</time></a>",
    },
)
def test_what_no_reader_would_see_as_an_edit(pattern):
    assert not compared(PROSE + pattern.replace("@", "old"), PROSE + pattern.replace("@", "new")).differences.suspects


LISTS = {
    "items": "<li><a href=/@>About @</a></li>",
    "in a line": "<a href=/@>About @</a> | ",
    "with dates first": "<li><time datetime=2024-@>then</time> <a href=/@>About @</a></li>",
    "with a line below": "<li><a href=/@>About @</a><br><small>by @</small></li>",
    "cards": "<div class='card @'><img src=/@.jpg><h3><a href=/@>@</a></h3><p>All about @, in short</p></div>",
    "posts": "<article class='post-12 post'><h3><a href=/@#src=more>@</a></h3><p>All about @</p></article>",
    "products": "<div><a href=/@><img src=/@.jpg></a><div><a href=/@>@</a></div><div>€@</div><p>Buy</p></div>",
    "whole cards as links": "<a href=/@><img src=/@.jpg><h3>@</h3><p>All about @</p></a>",
}


@cases("item", LISTS)
def test_a_list_of_links_counts_only_if_it_outweighs_the_text(item):
    before, now = (f"<h2>More</h2><div>{each(item, names)}</div>" for names in ("ash elm oak", "fir ash yew box"))
    assert not compared(PROSE + before, PROSE + now).differences.suspects
    assert compared(before, now).differences.suspects


ROWS = {
    "after the link": "<li><a href=/@>All about the @ tree</a> (#)",
    "with a word": "<li><a href=/@>All about the @ tree</a> <span># views</span>",
    "in cells": "<tr><td><a href=/@>All about the @ tree</a><td>#<td>#<td>Ann<td>2024-03-01",
    "in a div": "<tr><td><a href=/@>All about the @ tree</a><td><div>#</div>",
    "in a div, with a word": "<tr><td><a href=/@>All about the @ tree</a><td><div># views</div>",
    "beside a price": "<tr><td><a href=/@>All about the @ tree</a><td># sold<td>£12",
    "in a div that comes first": "<tr><td><div>#</div><td><a href=/@>All about the @ tree</a>",
    "among other divs": "<tr><td><div><a href=/@>@</a></div><td><div>by @</div><td><div>#</div><td><div>#</div>",
    "in a card": "<div class=card><h3><a href=/@>@</a></h3><p>All about @</p><dl><dt>Views<dd>#</dl></div>",
}


def rows(row, counts, names="ash elm oak"):
    entries = "".join(each(row, name).replace("#", count) for name, count in zip(names.split(), cycle(counts.split())))
    return f"<h1>Trees</h1><table>{entries}</table><p>Pages<p><a href=?1>1</a> <a href=?2>2</a> <a href=?3>3</a>"


@cases("row", ROWS)
def test_counts_do_not_change_a_list_but_its_entries_do(row):
    before = rows(row, "2 999 1.2k")
    assert compared(before, rows(row, "3 1,004 1.3k")).differences == Differences()
    assert compared(before, rows(row, "3 1,004 1.3k", "ash fir oak")).differences.suspects
    assert compared(rows(row, "1", "ash elm oak yew"), before).differences.suspects


@cases("row", ROWS)
@pytest.mark.parametrize("entries", [3, 300])
def test_a_snapshot_that_holds_the_counts_can_still_be_compared(row, entries):
    names = " ".join(f"tree{number}" for number in range(entries))
    passages = parsed(rows(row, "5 60 700", names)).passages
    passages = passages._replace(own=Passage(passages.own.blocks), listed=Passage(passages.listed.blocks))
    old = compare(None, [passages], Context(rules=1, crawl=1), 0).snapshot
    assert not compared(old, rows(row, "5 60 700", names)).differences.suspects
    assert not compared(old, rows(row, "6 61 701", names)).differences.suspects
    assert compared(old, rows(row, "6 61 701", f"{names} fir")).differences.suspects


@cases(
    "pattern",
    {
        "a price in a list": each("<li><a href=/@>About @</a> £#", "ash elm oak"),
        "one with a currency's code": each("<li><a href=/@>About @</a> # EUR", "ash elm oak"),
        "one in crowns": each("<tr><td><a href=/@>About @</a><td><div># kr</div>", "ash elm oak"),
        "one with thousands": each("<li><a href=/@>About @</a> #,000.50", "ash elm oak"),
        "a version in each part": each("<p><a href=/@>About @</a><p>New in version #.1", "ash elm oak"),
        "one with cents": each("<tr><td><a href=/@>About @</a><td><div>#.99</div>", "ash elm oak"),
        "a date in a list": each("<li><a href=/@>About @</a> # May 2024", "ash elm oak"),
        "one in digits": each("<li><a href=/@>About @</a> 2024-05-#", "ash elm oak"),
        "a number in a link": each("<li><a href=/@>About @ #</a> 7", "ash elm oak"),
        "one in a link that stands alone": each("<li><a href=/@>About @ #</a>", "ash elm oak"),
        "a table without links": each("<tr><td>@<td><div>#</div>", "ash elm oak"),
        "one whose links name no page": each("<tr><td>@<td><div>#</div><td><a href=/@>Buy</a>", "ash elm oak"),
        "a product's price": "<p><a href=/acme>Acme</a><p>#<p><a href=/buy>Buy</a><p>5",
        "a number above a list": "<p>#</p>" + each("<p><a href=/@>About @</a></p><p>7</p>", "ash elm oak"),
        "a length beside a link": "<p><a href=/cable>Cable</a> #m",
        "a recipe": each("<li># <a href=/@>@</a>", "eggs pears figs"),
    },
)
def test_numbers_that_are_no_counts(pattern):
    assert compared(pattern.replace("#", "12"), pattern.replace("#", "15")).differences.suspects


def test_a_new_answer_counts_though_it_looks_like_a_teaser():
    answer = f"<div><a href=/@><img src=/@.png></a><a href=/@>@</a><p>@ says {'word ' * 25}</p></div>"
    before = PROSE + each(answer, "ann bob")
    assert compared(before, PROSE + each(answer, "ann bob cy")).differences.suspects
    assert not compared(before, PROSE + each(answer, "ann cy")).differences.suspects


def test_a_lone_link_that_gets_a_neighbour_has_not_changed():
    link = "<div><a href=/@>About @</a></div>"
    assert not compared(PROSE + each(link, "ash"), PROSE + each(link, "ash elm")).differences.suspects


@cases(
    ("language", "before", "now"),
    {
        "English": ("", "Posted 59 minutes ago by Ann", "Posted about an hour ago by Ann"),
        "two units": ("en", "1 day, 3 hours ago", "2&nbsp;weeks\n ago"),
        "short units": ("de", "<b>Ann</b>5h ago<i>Reply</i>", "<b>Ann</b>2d ago<i>Reply</i>"),
        "a day's name": ("en-GB", "Today at 10:15 AM", "Yesterday at 10:15 AM"),
        "a countdown": ("en", "Sale ends in 3 days", "Sale ends in 20 hours"),
        "Chinese": ("zh-CN", "发布于3小时前", "发布于昨天"),
        "Dutch": ("nl", "een week geleden", "2 weken geleden"),
        "French": ("fr", "il y a une heure", "il y a 3 jours"),
        "German": ("de", "Vor einem Tag", "Vor 2 Tagen"),
        "Italian": ("it", "un giorno fa", "2 giorni fa"),
        "Japanese": ("ja", "3日前に投稿", "1ヶ月前に投稿"),
        "Korean": ("ko", "3일 전", "1개월 전"),
        "Polish": ("pl", "godzinę temu", "2 dni temu"),
        "Portuguese": ("pt-BR", "há um mês", "há 2 meses"),
        "Russian": ("ru", "Вчера", "2 дня назад"),
        "Spanish": ("es", "Hace un día", "Hace 2 días"),
        "Swedish": ("sv", "igår", "för 2 dagar sedan"),
        "Turkish": ("tr", "dün", "2 gün önce"),
    },
)
def test_relative_times(language, before, now):
    assert not compared(
        f"<html lang='{language}'><p>{before}", f"<html lang='{language}'><p>{now}"
    ).differences.suspects


@pytest.mark.parametrize(("before", "now"), [("3d", "4d"), ("23h", "1d"), ("4w", "1mo"), ("5 min.", "2 hours")])
@cases(
    "page",
    {
        "a comment": PROSE + "<p><a href=/ann>Ann</a> · #",
        "one row": PROSE + "<table><tr><td><a href=/a>Ash</a><td>#<tr><td><a href=/b>By name</a></table>",
        "a list": each("<p><a href=/@>All about the @ tree</a> #", "ash elm oak"),
    },
)
def test_a_short_age_beside_a_link_is_a_relative_time(page, before, now):
    assert not compared(page.replace("#", before), page.replace("#", now)).differences.suspects


def test_a_count_before_an_age_does_not_change_a_list():
    entries = each("<p><a href=/@>All about the @ tree</a> #", "ash elm oak")
    assert not compared(
        entries.replace("#", "12 replies 6d"), entries.replace("#", "14 replies 1w")
    ).differences.suspects


def test_a_short_age_that_a_snapshot_holds_moves_no_date():
    comment = PROSE + "<p><a href=/ann>Ann</a> · %s"
    passages = parsed(comment % "3d").passages
    old = compare(None, [passages._replace(own=Passage(passages.own.blocks))], Context(rules=1, crawl=1), 0).snapshot
    assert not compared(old, comment % "3d").differences.suspects


def test_a_span_of_time_is_no_relative_time():
    assert compared("<p>Ships in 3 days", "<p>Ships in 5 days").differences.suspects


def test_a_counter_is_confirmed_once_and_then_remembered():
    views = f"{PROSE}<p>Seen %d times"
    assert compared(views % 1, views % 9).differences.suspects
    confirmed = compared(views % 1, views % 9, views % 10)
    assert not confirmed.differences.suspects
    assert not compared(confirmed.snapshot, views % 25).differences.suspects
    assert compared(confirmed.snapshot, "<p>Seen 25 times").differences.suspects


@cases(
    ("now", "came", "has_lost_text"),
    {"nothing else": ("<p>a<p>b", [], False), "an edit": ("<p>a<p>c", ["c"], True), "a cut": ("<p>a", [], True)},
)
def test_beside_a_random_block(now, came, has_lost_text):
    own = compared("<p>a<p>b<p>x", f"{now}<p>y", f"{now}<p>z").differences.own
    assert ([block.quote for block in own.came], bool(own.went)) == (came, has_lost_text)


def test_a_counter_does_not_hide_a_number_that_looks_like_it():
    confirmed = compared("<p>10<p>500", "<p>10<p>510", "<p>10<p>511")
    assert compared(confirmed.snapshot, "<p>12<p>520", "<p>12<p>521").differences.suspects


def test_an_edit_that_has_reached_only_one_server_counts_once_it_has_reached_all():
    half_way = compared("<p>Costs 10", "<p>Costs 12", "<p>Costs 10")
    assert not half_way.differences.suspects
    assert compared(half_way.snapshot, "<p>Costs 12", "<p>Costs 12").differences.suspects


@pytest.mark.slow
def test_a_very_long_page_takes_little_room_and_still_shows_what_came():
    rows = each("<p>Row @", " ".join(map(str, range(100_000))))
    comparison = compared(rows, rows.replace("<p>Row 70000<", "<p>Edited<"))
    assert [block.quote for block in comparison.differences.own.came] == ["Edited"]
    assert len(comparison.snapshot.own.packed) == 1024


@cases(
    ("selector", "is_change"),
    {
        "a class": ("p.sky", False),
        "a list": ("b, DIV > [class^=s]", False),
        "all": ("body", False),
        "by its text": ("p:contains('sun'), p:contains('fog')", False),
        "none": ("i", True),
    },
)
def test_ignored_content(selector, is_change):
    before, now = (parsed(f"<main><p>a<div><p class=sky>{sky}<a href=/a>", ignore=[selector]) for sky in ("sun", "fog"))
    assert (before.passages != now.passages) is is_change
    assert list(now.links.followed) == ["/a"]


def test_the_title_can_be_ignored():
    assert parsed("<title>(3) Inbox</title><p>a", ignore=["title"]).passages.own.blocks == [b"a"]
    with_an_icon = "<title>(3) Inbox</title><nav><svg><title>Menu</title></svg></nav><p>a"
    assert parsed(with_an_icon, ignore=["head > title"]).passages.own.blocks == [b"a"]

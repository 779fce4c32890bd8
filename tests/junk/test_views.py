"""Other views of the same content, the real pages that look like them, and the nights that follow."""

import itertools
import json
import random
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from html import escape
from pathlib import Path

import pytest
from junk.portal import words
from sites import NOINDEX, Answer, canonical, moved
from tools import cases, cli, left_out, listed, rows, seeds, slow, urls_in

import crawler
from crawler.junk.sampler import Sampler


def page(title, body="", links=(), head=""):
    """A link is its target, or that with its text."""
    pairs = [link if isinstance(link, tuple) else (link, "mehr") for link in links]
    items = "".join(f'<li><a href="{escape(target)}">{text}</a>' for target, text in pairs)
    return Answer(f"<!doctype html><title>{title}</title>{head}<body><h1>{title}</h1>{body}<ul>{items}</ul>")


def article(name, links=(), more="", head=""):
    return page(words(name, 2), f"<p>{words(name, 20)}</p>{more}", links, head)


def articles(count, folder="/a"):
    return {f"{folder}/{number}": article(f"{folder}{number}") for number in range(count)}


def named(paths):
    return [(path, words(path, 2)) for path in paths]


def with_home(answers, *links):
    return {"/": article("home", links or named(answers)), **answers}


def sitemap():
    return Path("sitemap.xml").read_bytes()


def days_pass(days):
    with closing(sqlite3.connect("crawl.db")) as db, db:
        times = ("checked_at", "fetched_at", "changed_at")
        db.execute("UPDATE pages SET " + ", ".join(f"{name} = {name} - {days * 86_400}" for name in times))


def filtered_shop(request):
    """Each of its categories has the same filters, which can be added without end."""
    path, _, query = request.path.partition("?")
    if path == "/":
        return article("home", named(f"/{name}/" for name in ("hats", "socks", "belts")))
    if not path.endswith("/"):
        return article(path)
    products = [f"{path}{words((path, number), 1)}" for number in range(12)]
    shown = random.Random(query).sample(products, len(query) % 7 + 3) if query else products
    filters = [(f"{path}?{query}{'&' * bool(query)}f={name}", name) for name in ("red", "blue", "wool")]
    return page(path, f"<p>{len(shown)} products</p>", [*filters, *named(shown)])


def test_filters_are_learned_for_the_whole_site_and_the_next_night_costs_less(serve):
    site = serve({}, fallback=filtered_shop)
    said = cli("crawl", site.url).stderr
    assert len(urls_in()) == 40
    assert len(site.paths()) < 90
    assert "Self-feeding URLs **?f=*&*" in said
    reasons = left_out(site)
    assert (reasons["/hats/?f=red"], set(reasons.values())) == ("duplicate", {"duplicate", "trap"})
    first_night = sitemap()
    site.log.clear()
    listed(site)
    assert sitemap() == first_night
    assert len(site.paths()) < 70
    assert left_out(site).items() >= {(path, "duplicate") for path in reasons if reasons[path] == "duplicate"}
    assert "--keep" in cli("why", "/hats/?f=red").stdout


def test_a_filter_with_one_result_is_not_listed_for_its_count(serve):
    products = [f"/item/{letter}" for letter in "abcdefghijkl"]
    shown = {"/shop": products, "/shop?f=red": products[:6], "/shop?f=wool": products[:1]}
    site = serve({"/": article("home", ["/shop"])}, fallback=lambda request: article(request.path))
    for path, items in shown.items():
        filters = [("/shop?f=red", "red"), ("/shop?f=wool", "wool")] if len(items) > 1 else []
        site.answers[path] = page("Shop", f"<p>{len(items)} results</p>", [*filters, *named(items)])
    assert listed(site) == {"/", "/shop", *products}


def test_a_query_that_every_link_hands_on_ends(serve):
    def answer(request):
        path, mark, query = request.path.partition("?")
        files = [f"/file/{name}{mark}{query}" for name in "abcdefghij"]
        return article(path, [*files, *(f"/?at=v{number}" for number in range(20 * (request.path == "/")))])

    site = serve({}, fallback=answer)
    assert len(listed(site)) == 11
    assert len(site.paths()) < 60


def test_a_form_beneath_each_product_is_left_out_but_its_reviews_are_not(serve):
    answers = {}
    for path in articles(40):
        answers[path] = article(path, [f"{path}/write", f"{path}/reviews"])
        answers[f"{path}/write"] = page(words(path, 2), "<p>Tell us<form><label>Stars</label></form>", [path])
        answers[f"{path}/reviews"] = page(words(path, 2), f"<p>{words((path, 'review'))}", [path])
    site = serve(with_home(answers, *articles(40)))
    assert listed(site) == {"/", *(path for path in answers if "write" not in path)}


counted = itertools.count(1000)


@cases(
    "noise",
    {
        "a relative time": lambda: f"Written {next(counted) % 50 + 2} seconds ago",
        "a clock": lambda: time.strftime(f"It is now %H:%M:{next(counted) % 60:02}"),
        "a counter": lambda: f"Viewed {next(counted)} times",
        "a bare counter": lambda: f"Views<div>{next(counted)}</div>",
        "a hidden token": lambda: f"<span hidden>{words(next(counted))}</span>",
    },
)
def test_noise_makes_no_copy_a_page(serve, noise):
    sorted_copies = [f"/?by={name}" for name in ("name", "date", "size")]
    body = f"<p>{words('home', 40)}"
    site = serve({}, fallback=lambda _: page("Report", f"{body}<p>{noise()}", sorted_copies))
    assert listed(site) == {"/"}


def test_a_time_that_is_the_present_by_chance_is_no_clock(serve):
    seconds = [(time.gmtime().tm_min + later) % 60 for later in range(0, 30, 5)]
    laps = {f"/lap?id={100 + second}": page("Lap", f"<p>Best time 2:{second:02}") for second in seconds[::-1]}
    laps["/lap?id=99"] = page("Lap")  # the heading is then no other page's own
    assert listed(serve(with_home(laps))) == {"/", *laps}


def test_a_number_that_has_stopped_moving_is_no_counter_any_more(serve):
    lots = [f"/lot?id={number}" for number in range(3)]
    site = serve({"/": article("home", lots)}, fallback=lambda _: page("Lot", f"<p>Highest bid {next(counted)}"))
    assert len(listed(site)) == 2
    site.answers |= {path: page("Lot", f"<p>Highest bid {next(counted)}") for path in lots}
    listed(site)
    listed(site)
    assert listed(site) == {"/", *lots}


def test_parameters_in_another_order_make_one_page_whatever_it_shows(serve):
    site = serve(with_home({path: article(path) for path in ("/p?b=2&a=1", "/p?a=1&b=2", "/p?a=1&b=2&a=1")}))
    assert listed(site) == {"/", "/p?a=1&b=2"}


def test_of_two_pages_with_one_text_the_one_with_a_title_of_its_own_is_listed(serve):
    text = f"<p>{words('change', 30)}"
    answers = {"/d?id=1": page("Project", text), "/commit?id=1": page("Mend the gate", text)}
    assert listed(serve({"/": page("Project", "", answers), **answers})) == {"/", "/commit?id=1"}


def test_a_window_over_other_pages_text_is_left_out_for_its_sliver(serve):
    posts = articles(20)
    texts = [f"<p>{words(f'/a{number}', 20)}" for number in range(20)]
    windows = {f"/w?from=k{at}": page("Recent", "".join(texts[at : at + 5]) + f"<p>{words(at, 1)}") for at in range(15)}
    assert listed(serve(with_home(posts | windows))) & set(windows) == {"/w?from=k0"}


def test_a_link_to_one_post_is_no_later_page_of_its_thread(serve):
    second = page("Thread", f"<p>{words('reply', 30)}", ["/t"])
    answers = {"/t": page("Thread", f"<p>{words('question', 30)}", ["/t?page=2", "/t?post=1234"])}
    site = serve(with_home(answers) | {"/t?page=2": second, "/t?post=1234": second})
    assert listed(site) == {"/", "/t", "/t?page=2"}
    assert "the same as /t?page=2" in cli("why", "/t?post=1234").stdout


MENU = named(["/about", "/contact", "/help", "/rules"])


def numbers_beside_a_menu():
    pages = {f"/draw?no={no}": page("Draw", f"<p>{no * 7} {no * no}", [*MENU, f"/draw?no={no + 1}"]) for no in (11, 12)}
    return pages | {"/draw?no=13": page("Draw", "<p>91 169", MENU), "/draw": page("Draw", "<p>1 2", MENU)}


def balls_that_have_all_come_up_before():
    draws = itertools.combinations((41, 42, 43, 44), 3)
    return {f"/l?d={no}": page("Draw", "".join(f"<div>{ball}</div>" for ball in draw)) for no, draw in enumerate(draws)}


def posts_that_their_month_shows_in_full():
    posts = {f"/2020/05/{words(number, 1)}/": f"<p>{words(number, 30)}" for number in range(35)}
    month = page("May", "".join(f'<h2><a href="{path}">{path[9:-1]}</a></h2>{text}' for path, text in posts.items()))
    return {"/2020/05/": month}, {path: page(path[9:-1], text) for path, text in posts.items()}


def a_glossary_by_letter():
    terms = {letter: articles(2, f"/{letter}") for letter in "abc"}
    letters = {f"/terms?letter={letter}": page("Terms", "", named(found)) for letter, found in terms.items()}
    return {"/terms": page("Terms", "", letters)}, letters, *terms.values()


def one_text_for_two_countries():
    tags = '<link rel=alternate hreflang=en-US href="/o?in=us"><link rel=alternate hreflang=en-GB href="/o?in=gb">'
    return {"/o": article("o"), "/o?in=us": article("o", head=tags), "/o?in=gb": article("o", head=tags)}


def one_text_beneath_two_sections():
    return {f"/{land}/{number or ''}": article(number or land) for land in ("us", "gb") for number in range(40)}


def shells_with_the_sites_notice():
    notice = f"<script></script><div id=app></div><p>{words('cookies', 18)}"
    shells = {f"/app?id={number}": page("App", notice, ["/"]) for number in range(3)}
    return {"/": page("Home", notice, shells)}, shells


def long_pages_that_differ_in_one_line():
    lines = "".join(f"<p>{words(number, 2)}" for number in range(900))
    return {f"/law?as={name}": page("Law", f"{lines}<p>{words(name)}") for name in "abcde"}


def subcategories_in_a_menu():
    menu = named(f"/i?route=cat&path={number}" for number in range(4))
    return {"/i?route=cat": page("All", "", menu)}, {path: page(name, "", menu) for path, name in menu}


def shells_beneath_a_page():
    shell = Answer("<title>Shop</title><div id=root></div><script src=/app.js></script>")
    shells = {f"/products/{words(number, 1)}": shell for number in range(40)}
    return {"/products": page("Shop", "", shells)}, shells


def products_of_a_few_series():
    return {
        f"/p?no={number}": Answer(f"<title>Shop</title><h2>{words(number, 2)}</h2><p>{words(number % 3, 60)}")
        for number in range(15)
    }


def pages_named_by_pages_with_a_query():
    artists = {f"/artist?name={name}": page(name, "", ["/"]) for name in words("artists", 5).split()}
    return {"/browse?letter=a": page("Artists from A", "", artists)}, artists


def articles_that_their_list_shows_in_full_under_one_title(address="/news?id={}", count=5):
    texts = {address.format(number): f"<p>{words(number, 20)}" for number in range(count)}
    return {"/news/": page("Club", "".join(texts.values()), texts)}, {
        path: page("Club", text) for path, text in texts.items()
    }


def such_articles_beneath_their_list():
    return articles_that_their_list_shows_in_full_under_one_title("/news/{}.html", 35)


def readings_that_have_all_come_up_before():
    days = [f"/weather/2020/{month:02}/{day:02}/" for month in (5, 6) for day in range(1, 19)]
    readings = dict(zip(days, itertools.product(range(60, 66), repeat=2), strict=True))
    pages = {day: page("Weather", "<p>High {} F<p>Low {} F".format(*pair)) for day, pair in readings.items()}
    return {"/weather/?all": page("All weather", "", pages)}, pages


def sizes(links=()):
    pairs = enumerate(itertools.product(range(60, 66), repeat=2), 100)
    return {f"/size?id={no}": page("Size", "<p>Width {} cm<p>Height {} cm".format(*pair), links) for no, pair in pairs}


def sizes_beside_a_menu():
    return sizes(MENU)


def sizes_that_a_plain_page_has_too():
    offered = "".join(f"<p>{side} {length} cm" for side in ("Width", "Height") for length in range(60, 66))
    return {"/size": page("Size", offered, sizes())}, sizes()


def a_long_chain_of_sizes():
    pairs = list(itertools.product(range(500, 515), repeat=2))
    pairs.sort(key=lambda pair: pair[0] != pair[1])  # each figure comes up within the first 15 pages
    chain = {
        f"/size?id={no}": page("Size", "<p>Width {}<p>Height {}".format(*pair), [f"/size?id={min(no + 1, 224)}"])
        for no, pair in enumerate(pairs)
    }
    return {"/size?id=0": chain["/size?id=0"]}, chain


def a_page_whose_canonical_is_gone():
    return {f"/p?id={number}": article(number, head=canonical("/gone")) for number in range(120)}


@pytest.mark.parametrize(
    "build",
    [
        numbers_beside_a_menu,
        balls_that_have_all_come_up_before,
        posts_that_their_month_shows_in_full,
        a_glossary_by_letter,
        one_text_for_two_countries,
        one_text_beneath_two_sections,
        shells_with_the_sites_notice,
        long_pages_that_differ_in_one_line,
        subcategories_in_a_menu,
        shells_beneath_a_page,
        products_of_a_few_series,
        pages_named_by_pages_with_a_query,
        articles_that_their_list_shows_in_full_under_one_title,
        such_articles_beneath_their_list,
        readings_that_have_all_come_up_before,
        sizes,
        sizes_beside_a_menu,
        sizes_that_a_plain_page_has_too,
        slow(a_long_chain_of_sizes),
        a_page_whose_canonical_is_gone,
    ],
)
def test_real_pages_that_look_like_views_are_listed(serve, build):
    """The start page links to the first group of pages, and those to the others."""
    built = build()
    first, *deeper = built if isinstance(built, tuple) else [built]
    answers = with_home(first, *first) | {path: answer for group in deeper for path, answer in group.items()}
    site = serve(answers)
    assert listed(site) == listed(site) == set(answers)


def test_a_view_that_repeats_a_combination_of_figures_is_a_copy(serve):
    views = {f"{path}&print=yes": answer for path, answer in sizes().items()}
    assert listed(serve(with_home(sizes() | views))) == {"/", *sizes()}


def test_figures_that_only_repeat_the_url_make_no_combination(serve):
    text = "<p>From {} euros<p>Up to {} euros<p>Version 11<p>Build 12"
    bounds = itertools.product(range(10, 14), repeat=2)
    ranges = {f"/shop?min={low}&max={high}": page("Shop", text.format(low, high)) for low, high in bounds}
    site = serve(with_home({"/shop": page("Shop", text.format("", ""), ranges)}) | ranges)
    assert listed(site) == {"/", "/shop", "/shop?min=10&max=10"}  # the first has the words around the figures


def test_an_echo_of_the_url_makes_no_further_combinations(serve):
    def answer(request):
        number = int(request.path.partition("=")[2])
        online = 5000 + (number > 1)
        text = f"<p>Results from {number}<p>{online} guests<p>{online} members"
        return page("Search", text, [f"/s?from={min(number + 1, 300)}"])

    site = serve({"/": article("home", ["/s?from=1"])}, fallback=answer)
    assert listed(site) == {"/", "/s?from=1", "/s?from=2"}
    assert len(site.paths()) < 50


def test_fixed_figures_that_a_url_repeats_by_chance_make_no_combination(serve):
    text = "<p>The text of the file.<p>Version 1.2.3<p>Library 2.39.1"
    ids = {"ann": "a2b", "bob": "ccc", "cyd": "ddd"}
    views = {f"/file?id={ids[name]}&by={name}": page("File", f"{text}<p>{name}") for name in ids}
    assert listed(serve(with_home({"/file": page("File", text, views)}) | views)) == {"/", "/file"}


def test_one_figure_that_moves_slowly_makes_no_combination(serve):
    def topic(number, guests):
        return article(number, more=f"<p>Joined in 1998<p>{guests} guests are reading")

    topics = {f"/t?id={number}": topic(number, 20 + number) for number in range(5)}
    posts = {f"/t?post={number}0{at}": topic(number, 20 + at) for number in range(5) for at in range(5)}
    assert listed(serve(with_home(topics | posts))) == {"/", *topics}


def test_a_sort_order_is_no_page_for_repeating_its_paths_hreflang_tags(serve):
    def version(request):
        tags = (f'<link rel=alternate hreflang={tag} href="/{tag}{request.path[3:]}">' for tag in ("en", "de"))
        return article(request.path[:3], [f"{request.path[:3]}?by=name"], head="".join(tags))

    assert listed(serve({"/": article("home", ["/en"])}, fallback=version)) == {"/", "/en", "/de"}


def test_old_posts_behind_numbered_paths_that_show_known_ones(serve):
    posts = articles(60)
    archive = {
        f"/old/{number}/": page("Archive", "", [*named([path]), f"/old/{min(number + 1, 59)}/"], NOINDEX)
        for number, path in enumerate(posts)
    }
    assert listed(serve(with_home(posts | archive, "/old/0/", *list(posts)[:50]))) == {"/", *posts}


def tools(count):
    return {f"/tool?id={number}": page("Tool", head=NOINDEX) for number in range(count)}


def test_a_url_that_a_closed_kind_holds_is_fetched_if_an_open_kind_leads_to_it_too(serve):
    wanted = "/tool?id=999"
    answers = tools(300) | {wanted: article("wanted"), "/tool?id=news": article("news", [wanted])}
    site = serve(with_home(answers, ("/tool?id=news", "News"), *tools(300), wanted))
    assert wanted in listed(site)
    assert len(site.paths()) < 150


def test_a_new_page_in_a_closed_kind_is_listed_the_same_night(serve):
    site = serve(with_home(tools(400), *tools(400)))
    listed(site)
    site.answers |= with_home({"/tool?id=999": article("new")}, *tools(400), "/tool?id=999")
    assert listed(site) == {"/", "/tool?id=999"}


def test_a_page_that_has_moved_behind_a_barren_one_stays(serve):
    shelves = {f"/shelf?no={number}": page("Shelf", "", ["/book"] * (number == 2), NOINDEX) for number in range(300)}
    site = serve(with_home(shelves | {"/book": article("book")}, "/book", *shelves))
    listed(site)
    site.answers["/"] = article("home", shelves)
    assert listed(site) == {"/", "/book"}


def test_a_new_page_on_an_unindexable_pager_is_listed_the_same_night(serve):
    posts = articles(40)

    def pager(number, *more):
        return page("List", "", [*named([f"/a/{number}", *more]), f"/l?page={min(number + 1, 39)}"], NOINDEX)

    site = serve(with_home(posts | {f"/l?page={number}": pager(number) for number in range(40)}, "/l?page=0", *posts))
    listed(site)
    site.answers |= {"/l?page=33": pager(33, "/new"), "/new": article("new")}
    assert "/new" in listed(site)


def test_the_links_of_a_noindex_page_count_though_its_list_looked_barren_at_first(serve):
    """The second page of the list has nothing of its own until its items turn out to be pages."""
    answers = {
        "/list": page("List", "", [*named(["/a/0"]), "/list?page=2"]),
        "/list?page=2": page("List", "", named(["/a/1", "/item?id=7"])),
        "/item?id=7": page("Draft", "", ["/a/0"], NOINDEX),
    }
    site = serve(with_home(answers | articles(2), "/list"))
    assert "/list?page=2" in listed(site)
    assert rows(site)["/a/0"]["inbound"] == 2


def with_copies(count):
    pages = {path: article(path, [f"{path}?v=x"]) for path in articles(count)}
    return with_home(pages) | {f"{path}?v=x": answer for path, answer in pages.items()}


@pytest.mark.slow
def test_a_known_copy_is_asked_for_again_within_a_month(serve):
    site = serve(with_copies(60))
    listed(site)
    site.log.clear()
    listed(site)
    assert 0 < len([path for path in site.paths() if "?" in path]) <= 6
    site.answers["/a/33?v=x"] = article("a variant")
    days_pass(29)
    assert "/a/33?v=x" in listed(site)


@pytest.mark.slow
def test_pages_that_were_copies_on_a_bad_night_are_back_the_next(serve):
    pages = {f"/p?id={number}": article(number) for number in range(200)}
    site = serve(with_home(pages))
    listed(site)
    site.answers |= dict.fromkeys(list(pages)[::2], site.answers["/"])
    assert len(listed(site, force=True)) == 101
    site.answers |= {path: pages[path] for path in list(pages)[:40:20]}
    assert len(listed(site)) == 103


def test_pages_that_differ_in_the_download_that_they_offer(serve):
    pages = {f"/get?id={number}": page("Download", "", [(f"/{number}.zip", words(number, 2))]) for number in range(5)}
    assert listed(serve(with_home(pages))) == {"/", *pages}


def test_live_pages_are_found_behind_many_expired_links(serve):
    jobs = [f"/job?id={number}" for number in range(200)]
    site = serve(with_home({jobs[-1]: article("job")}, *jobs))
    assert listed(site) == {"/", jobs[-1]}


def test_an_empty_category_that_fills_is_seen_the_same_night(serve):
    full = {f"/c?id={number}": article(number) for number in range(40)}
    empty = {f"/c?id={number}": page("Category", "<p>Nothing yet") for number in range(40, 70)}
    site = serve(with_home(full | empty, *full, *empty))
    listed(site)
    site.answers |= {"/c?id=55": article("filled", ["/new"]), "/new": article("new")}
    assert listed(site) >= {"/c?id=55", "/new"}


@cases("answer", {"gone": Answer(status=404), "moved there": moved("/a/33?v=x")})
def test_a_known_copy_takes_the_place_of_its_original_the_same_night(serve, answer):
    copies = with_copies(60)
    site = serve(copies | {"/": article("home", [path for path in copies if path != "/"])})
    listed(site)
    site.answers["/a/33"] = answer
    assert "/a/33?v=x" in listed(site)


def test_so_does_a_known_copy_on_another_path(serve):
    pages = articles(60)
    copies = {f"/show?id={number}": original for number, original in enumerate(pages.values())}
    site = serve(with_home(pages | copies, *pages, *copies))
    assert listed(site) == {"/", *pages}
    site.answers |= {"/a/33": Answer(status=404), "/a/34": Answer(status=410), "/a/35": article("/a35", head=NOINDEX)}
    assert listed(site) >= {"/show?id=33", "/show?id=34", "/show?id=35"}


def test_a_source_lists_a_copy(serve):
    site = serve(with_copies(2))
    Path("urls.txt").write_text(f"{site.origin}/a/0?v=x\n")
    assert listed(site, from_sitemap="urls.txt") == {"/", "/a/0", "/a/1", "/a/0?v=x"}


def test_an_unfinished_crawl_publishes_no_copy(serve, monkeypatch):
    monkeypatch.setattr("crawler.crawling.scheduler._STALLED_SECONDS", 0.1)  # or held answers wait as long as the limit
    site = serve(with_copies(2))
    site.answers["/a/1?v=x"] = replace(site.answers["/a/1?v=x"], wait=5)
    cli("crawl", site.url, "--time-limit", "1s", code=3)
    cli("finalize")
    assert set(urls_in(origin=site.origin)) == {"/", "/a/0", "/a/1"}


def test_the_guard_says_what_to_do_when_old_junk_leaves(serve):
    site = serve(with_copies(30))
    listed(site, keep=["."])
    said = " ".join(cli("crawl", site.url, "--keep", "^$", code=4).stderr.split())
    assert "publish once with `crawler finalize --force`" in said
    cli("finalize", "--force")
    assert len(json.loads(cli("changes", "--json").stdout)["removed"]) == 30


@pytest.mark.slow
def test_the_remaining_time_counts_no_url_that_will_not_be_fetched(serve, monkeypatch):
    shares = []
    estimate = Sampler.share_to_fetch
    monkeypatch.setattr(Sampler, "share_to_fetch", lambda self: shares.append(estimate(self)) or shares[-1])
    slow = {path: replace(answer, wait=0.5) for path, answer in articles(20).items()}
    site = serve(with_home(slow | tools(180), *slow, *tools(180)))
    crawler.crawl(site.url)
    assert 0 < shares[0] <= 0.1


@seeds(6, quick=1)
def test_the_listing_does_not_depend_on_the_order_of_the_answers(serve, seed):
    dice = random.Random(seed)
    texts = [f"<p>{words(number, 20)}" for number in range(25)]
    forms = dice.choices(["/a?x={}", "/b?x={}", "/a?long={}", "/a?x={}&y=z"], k=40)
    paths = [form.format(words(dice.random(), 1)) for form in forms]
    answers = {path: page("Page", "".join(dice.sample(texts, 2))) for path in paths}
    site = serve({})
    results = []
    for _ in range(3):
        dice.shuffle(paths)
        site.answers = with_home({path: replace(answers[path], wait=dice.random() / 50) for path in paths}, *paths)
        results.append(listed(site, fresh=True, force=True))
    assert results[0] == results[1] == results[2]
    assert 5 < len(results[0]) < 30

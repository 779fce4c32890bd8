"""Whole sites, night after night."""

import itertools
import random
import time
from functools import cache
from pathlib import Path

import pytest
from sites import Answer, canonical, html, hub, sequence
from tools import cases, cli, listed, values

import crawler
from storage import listings
from storage.database import reading
from storage.listings import Change
from storage.state import load_crawl

POSTS = [f"/post-{letter}{other}" for letter in "abc" for other in "abcdefghij"]


def post(path, more="", **answer):
    """With no <main>, and a footer in a plain div."""
    text = f"<h1>On {path}</h1><p>{f'All about {path}. ' * 20}</p>{more}<div>Garden, since 1990</div>"
    return html(head=f"<title>On {path} | Garden</title>", text=text, **answer)


def blog(more=lambda path: "", posts=POSTS, **answer):
    return hub({path: (lambda _, path=path: post(path, more(path), **answer)) for path in posts})


def changed():
    with reading(Path("crawl.db"), print) as db:
        return set(listings.changed_paths(db, load_crawl(db).first_run, Change.CHANGED))


def night(site, answers=(), **options):
    site.answers |= answers
    site.log.clear()
    listed(site, **options)
    return changed()


def dated(site):
    return {path for path, date in values("lastmod", site).items() if date}


def correction(path):
    return "<p>Correction: twice a week.</p>" if path == POSTS[3] else ""


@cache
def minute_of(night_number):
    return time.strftime("%H:%M")


requests = itertools.count()
dice = random.Random()
NOISE = {
    "a banner": lambda path, number: f"<p>Offer {number}</p>",
    "a banner on a long page": lambda path, number: f"<p>Offer {number}" + "".join(f"<p>{path}{n}" for n in range(300)),
    "another host and version": lambda path, number: (
        f"<img src=//cdn{number}.test/cache/v{number}{path}.jpg?id={path}&amp;v={number}>"
    ),
    "a bare counter": lambda path, number: f"<dt>Views<dd>{next(requests)}<dt>Likes<dd>7",
    "a key in an address": lambda path, number: f"<img src={path}.jpg?key={dice.getrandbits(64):x}>",
    "a counter": lambda path, number: f"<p>{path} was seen {next(requests)} times</p>",
    "an age beside links": lambda path, number: (
        f"<p><a href=/>Ann</a> <a href={path}>wrote</a> {len(path) * number} {['min.', 'hours'][number % 2]}"
    ),
    "a stamp of few values": lambda path, number: f"<p>Built in {number}.{dice.randrange(8)} s</p>",
    "a clock": lambda path, number: f"<p>It is day {number}, {minute_of(number)}:0{POSTS.index(path) // 14}</p>",
    "one of a few sayings": lambda path, number: f"<p>Saying {dice.choice('abcdefgh')}</p>",
}


@cases("noise", NOISE, quick=3)
def test_noise_moves_no_date_and_hides_no_edit(serve, noise):
    dice.seed(1)
    site = serve(blog(lambda path: noise(path, 1)))
    night(site, workers=1)
    assert night(site, blog(lambda path: correction(path) + noise(path, 2)), workers=1) == {POSTS[3]}
    assert night(site, blog(lambda path: correction(path) + noise(path, 3)), workers=1) == set()
    assert night(site, blog(lambda path: noise(path, 4)), workers=1) == {POSTS[3]}
    assert dated(site) == {POSTS[3]}


@pytest.mark.parametrize(("name", "extra"), [("a counter", 0), ("a bare counter", 0), ("a banner", 10)])
def test_known_noise_costs_few_requests(serve, name, extra):
    site = serve({})
    for number in range(3):
        night(site, blog(lambda path, number=number: NOISE[name](path, number)), workers=1)
    assert sum(path in POSTS for path in site.paths()) == len(POSTS) + extra


def test_a_time_of_day_that_is_the_present_by_chance_is_an_edit(serve):
    site = serve(blog(lambda path: "<p>Doors open at 99:99"))
    night(site)
    assert night(site, blog(lambda path: f"<p>Doors open at 19:{POSTS.index(path):02}")) == set(POSTS)


def test_when_every_page_is_rewritten_every_date_moves(serve):
    site = serve(blog(lambda path: f"<p>Costs {POSTS.index(path)}"))
    night(site)
    assert night(site, blog(lambda path: f"<p>Costs {100 + POSTS.index(path)}")) == set(POSTS)


@cases(
    ("pages", "sold", "is_template"),
    {"half": (30, 15, False), "most": (30, 16, True), "few of few": (7, 3, False), "most of few": (7, 5, True)},
)
def test_how_many_pages_make_the_template(serve, pages, sold, is_template):
    site = serve(blog(posts=POSTS[:pages]))
    night(site)
    now = blog(lambda path: "<p>Sold out" * (path in POSTS[:sold]), POSTS[:pages])
    assert night(site, now) == (set() if is_template else set(POSTS[:sold]))


def test_a_phrase_that_was_the_templates_once_counts_on_one_page_later(serve):
    site = serve(blog(), etags=True)
    night(site)
    night(site, blog(lambda path: "<p>Sold out" * (path in POSTS[:20])))
    night(site)
    assert night(site, blog(lambda path: "<p>Sold out" * (path in POSTS[:21]))) == {POSTS[20]}


def test_a_page_that_meets_the_new_template_late_has_not_changed(serve):
    site = serve(blog())
    night(site)
    with_banner = blog(lambda path: "<p>Sale")
    night(site, with_banner | {POSTS[0]: post(POSTS[0]), POSTS[1]: Answer(status=500)}, retries=0)
    night(site, {POSTS[0]: with_banner[POSTS[0]]}, retries=0)
    night(site, with_banner)
    assert dated(site) == set()


def test_the_template_is_judged_among_the_pages_that_were_checked(serve):
    start = {"/": html("/all", *POSTS[:3]), "/all": html(*POSTS)}
    site = serve(blog() | start)
    night(site)
    assert night(site, blog(lambda path: "<p>Sale") | start, recheck_after="7d") == set()
    assert night(site) == set()


def test_the_space_of_pending_changes_is_given_back(serve):
    site = serve(blog(lambda path: "".join(f"<p>Row {n} of {path}" for n in range(200))))
    night(site)
    size = Path("crawl.db").stat().st_size
    assert len(night(site, blog(lambda path: "".join(f"<p>Line {n} of {path}" for n in range(200))))) == len(POSTS)
    assert Path("crawl.db").stat().st_size < 1.2 * size


def test_an_edit_counts_though_other_urls_and_many_lists_show_it(serve):
    def answers(text):
        article = f"<h2><a href=/a>Roses</a></h2><p>{text}</p>"
        other = "<article><h2><a href=/b>Ferns</a></h2><p>Shade</p></article>"
        variants = {f"/a?reply={n}": html(head=canonical("/a"), text=article) for n in range(12)}
        lists = {path: html(text=f"<h1>{path}</h1><article>{article}</article>{other}") for path in POSTS[:12]}
        return hub({"/a": html(text=article), **variants, **lists})

    site = serve(answers("Sun"))
    night(site)
    assert "/a" in night(site, answers("Full sun"))


def test_an_edit_counts_if_no_second_request_succeeds(serve):
    site = serve(blog(posts=POSTS[:5]))
    night(site)
    assert night(site, {POSTS[3]: sequence(post(POSTS[3], "<p>More"), Answer(status=500))}) == {POSTS[3]}
    assert len(site.asked(POSTS[3])) == 4


def test_the_start_page_is_confirmed_too(serve):
    site = serve({"/": lambda _: html("/a", text=f"Visitor {next(requests)}"), "/a": post("/a")})
    night(site)
    assert night(site) == set()


def test_a_bad_night_that_the_guard_refused_moves_no_date(serve):
    site = serve(blog())
    night(site)
    with pytest.raises(crawler.PublishRefused):
        night(site, {path: html(head="<meta name=robots content=noindex>", text="Back soon") for path in POSTS})
    assert night(site, blog(correction) | {POSTS[5]: Answer(status=500)}, retries=0) == {POSTS[3]}
    assert night(site, blog(correction)) == set()


@pytest.mark.slow
def test_kills_and_an_early_finalize_change_no_verdict(serve, spawn):
    site = serve(blog())
    night(site)
    site.answers |= blog(lambda path: f"{correction(path)}<p>Sale<p>Seen {next(requests)} times", wait=0.02)
    for _ in range(3):
        process = spawn("crawl", site.url, "--workers", "1")
        site.await_requests(len(site.log) + 13)
        process.kill()
        process.wait()
    cli("finalize")
    assert "decided once" in cli("why", POSTS[0]).stdout
    cli("resume")
    assert changed() == dated(site) == {POSTS[3]}


def test_ignored_content_moves_no_date_nor_does_naming_it(serve):
    site = serve({})

    def weather(number, **options):
        answers = blog(lambda path: f"<p class=sky>{'fog' * number} at {path}</p>" + correction(path) * (number > 2))
        return night(site, answers, **options)

    weather(1)
    assert weather(2, ignore_content=".sky") == set()
    assert weather(3, ignore_content=[".sky"]) == {POSTS[3]}
    assert weather(4) == set()


@cases("selector", {"broken": "p[", "empty": "", "a pseudo-element": "p::before", "a namespace": "p[svg|a]"})
def test_a_bad_selector_is_named(selector):
    with pytest.raises(ValueError, match="is not a CSS selector"):
        crawler.crawl("http://127.0.0.1:9/", ignore_content=selector)


def test_a_sitemaps_dates_serve_pages_that_state_none(serve):
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    site = serve(blog(posts=["/a", "/b"]), etags=True)
    night(site)
    dates = {"a": "2024-03-05", "b": now}
    entries = "".join(
        f"<url><loc>{site.url}{name}</loc><lastmod>{date}</lastmod></url>" for name, date in dates.items()
    )
    Path("old.xml").write_text(f"<urlset>{entries}</urlset>")
    assert night(site, from_sitemap="old.xml") == set()
    assert values("lastmod", site) == {"/": None, "/a": "2024-03-05", "/b": None}


def test_why_and_the_summary_give_the_evidence(serve):
    site = serve(blog(lambda path: "<p>Old advice</p>" * (path == POSTS[1])))
    night(site)
    edit = "<p>New\n \x1b[2J[b]advice " + "and more " * 20
    site.answers |= blog(lambda path: "<p>Sale on</p>" + edit * (path == POSTS[0]))
    assert '"Sale on" came on 30 pages' in cli("crawl", site.url).stderr
    first, second = (cli("why", path).stdout for path in POSTS[:2])
    assert '"New \ufffd[2J[b]advice and more' in first
    assert '"Sale on" came on 30 pages' in first
    assert "Text was removed" in second


NOTICES = {
    "alone": html(head="<title>Maintenance</title>", text="<h1>We will be back soon</h1>"),
    "under the menu": html("/", "/about", head="<title>Garden</title>", text="<main>We will be back soon</main>"),
    "with a script": html(head="<title>Maintenance</title><script src=/a.js></script>", text="Back soon"),
}


@cases("notice", NOTICES)
def test_a_notice_in_the_place_of_several_pages_moves_no_date_and_hides_no_edit(serve, notice):
    paths = [f"/p/{name}" for name in ("ash", "elm", "fir", "oak", "yew", "box")]
    products = {path: html("/", "/about", text=f"<main>All about {path[3:]}</main>") for path in paths}
    site = serve(hub(products | {"/about": post("/about")}))
    night(site)
    assert night(site, dict.fromkeys(products, notice)) == night(site) == set()
    edited = {"/p/oak": html("/", "/about", text="<main>All about oak and acorns</main>")}
    assert night(site, products | edited) == dated(site) == {"/p/oak"}


def test_one_edit_of_pages_that_always_read_the_same_dates_them_all(serve):
    countries = [f"/en-{country}/terms" for country in ("au", "ca", "gb", "ie", "nz", "us")]
    site = serve(hub({path: post(path) for path in POSTS} | dict.fromkeys(countries, post("terms", "<p>Pay in cash"))))
    night(site)
    assert night(site, dict.fromkeys(countries, post("terms", "<p>Pay by card"))) == set(countries)


def test_a_notice_in_the_place_of_lists_moves_no_date(serve):
    def shelf(posts):
        return html(text="<h1>Posts</h1>" + "".join(f"<p><a href={path}>All about {path}</a>" for path in posts))

    shelves = {f"/shelf/{name}": shelf(POSTS[at::6]) for at, name in enumerate("uvwxyz")}
    site = serve(hub({path: post(path) for path in POSTS} | shelves))
    night(site)
    assert night(site, dict.fromkeys(shelves, NOTICES["alone"])) == night(site, shelves) == set()


def test_new_pictures_on_pages_with_one_text_are_edits(serve):
    def photos(year):
        return {f"/photo/{name}": html("/", text=f"<h1>Photo</h1><img src=/{name}{year}.jpg>") for name in "uvwxyz"}

    site = serve(hub(photos(2020)))
    night(site)
    assert night(site, photos(2021)) == set(photos(2021))


def test_a_maintenance_page_for_every_url_of_a_folder_drops_no_page_and_moves_no_date(serve):
    products = {f"/p/item-{n}": html("/", "/about", text=f"<main>Product {'x' * n}</main>") for n in range(30)}
    site = serve(hub(products | {"/about": post("/about")}))
    everything = listed(site)
    before = Path("sitemap.xml").read_bytes()
    notice = NOTICES["alone"]
    site.answers |= dict.fromkeys(products, notice)
    site.fallback = lambda request: notice if request.path.startswith("/p/") else Answer(status=404)
    for _night in range(2):
        assert (listed(site), dated(site)) == (everything, set())
    site.fallback = None
    night(site, products)
    assert Path("sitemap.xml").read_bytes() == before

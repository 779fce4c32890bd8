"""A firewall, a waiting room or an ended session is never taken for the site."""

import itertools
import random
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from sites import NOINDEX, Answer, html, hub, moved, pages, plain, sequence, web
from tools import audited, cases, findings, left_out, listed, rows, seeds, urls_in, values
from urllib3 import HTTPHeaderDict

import crawler
from crawler.fetch import outage
from crawler.net.download import has_challenge_header, is_challenge_page

CHECKING = html(head="<title>One moment</title>", text="Checking your browser")
LOGIN = html("/", text="Log in")
WALLS = {
    "202": lambda _: Answer(status=202),
    "403": lambda _: Answer(status=403),
    "406": lambda _: Answer(status=406),
    "418": lambda _: Answer(status=418),
    "a redirect to log in": lambda request: moved(f"/login?next={request.path}", 302),
    "a redirect home": lambda _: moved("/", 302),
    "a waiting room elsewhere": lambda request: moved(f"https://queue.example/?to={request.path}", 302),
    "a page": lambda _: CHECKING,
    "a noindex page": lambda _: html(head=NOINDEX, text="Please wait"),
    "a page with a link": lambda _: html("/help", text="Please wait"),
    "a page with a support id": lambda r: html(text=f"{r.path} was rejected. Your ID: {random.getrandbits(64):020}"),
    "a script alone": lambda _: html(head="<script src=/solve.js></script>"),
    "plain text": lambda _: plain("Access denied"),
}
OLD = "<meta property=article:modified_time content=2020-01-01>"


@pytest.fixture(autouse=True)
def _little_patience(monkeypatch):
    monkeypatch.setattr(outage, "MAX_OUTAGE_SECONDS", 0.1)


class Gate:
    """Serves `answers`, but for the requests that meet its wall."""

    def __init__(self, answers):
        self.answers = answers
        self.lift()
        self._lock = threading.Lock()

    def put_up(self, wall, after=0, lasting=10**6):
        """After so many pages have been served."""
        self._wall, self._after, self._lasting = wall, after, lasting
        self._served = set()

    def lift(self):
        self.put_up(None, lasting=0)

    def __call__(self, request):
        with self._lock:
            if len(self._served) >= self._after and self._lasting and not request.path.startswith("/login"):
                self._lasting -= 1
                return self._wall(request)
            self._served.add(request.path)
        return LOGIN if request.path.startswith("/login") else self.answers.get(request.path, Answer(status=404))


def dated_site(size, dice):
    """Until its last two pages, there are always two or more that a crawl knows of and has not fetched."""
    paths = ["/", *(f"/page-{number}" for number in range(1, size))]
    return {
        path: html(
            *paths[6 * number + 1 : 6 * number + 7],
            *dice.sample(paths, 3),
            head=f"<title>Title {number}</title>{OLD}",
            text=f"Text {number}",
        )
        for number, path in enumerate(paths)
    }


@seeds(3 * len(WALLS), quick=len(WALLS))
def test_no_wall_is_ever_published_and_the_last_sitemap_is_a_fresh_crawls(serve, seed):
    dice = random.Random(seed)
    size = dice.choice([12, 30, 60])
    gate = Gate(dated_site(size, dice))
    site = serve({}, fallback=gate, etags=dice.random() < 0.5)
    # With several workers, the few answers of a brief wall can lie too far apart to be told from the site's.
    requests, nights, workers = dice.choice([(12, 1, 1), (10**6, 1, 3), (10**6, 1, 8), (10**6, 2, 8)])
    options = {"workers": workers, "retries": 0}
    listed(site, db="fresh.db", output="fresh.xml")
    is_refresh = dice.random() < 0.5
    if is_refresh:
        listed(site, **options)

    name, wall = list(WALLS.items())[seed % len(WALLS)]
    # A first crawl needs a witness, which a redirect's own target is not.
    earliest = 0 if is_refresh else 1 + (name == "a redirect home")
    after = dice.choice([earliest, size - 2, dice.randint(earliest, size - 2)])
    gate.put_up(wall, after, lasting=requests)
    for _night in range(nights):
        with suppress(crawler.CrawlPaused, crawler.CrawlFailed, crawler.PublishRefused):
            listed(site, **options)
        if Path("sitemap.xml").exists():
            assert Path("sitemap.xml").read_text() == Path("fresh.xml").read_text()

    gate.lift()
    listed(site, **options)
    assert Path("sitemap.xml").read_text() == Path("fresh.xml").read_text()


@cases("wall", WALLS, quick=4)
def test_a_lasting_wall_pauses_each_run_and_none_of_its_answers_is_stored(serve, wall):
    gate = Gate(web(60))
    site = serve({}, fallback=gate)
    gate.put_up(wall, after=20)
    for _night in range(2):
        with pytest.raises(crawler.CrawlPaused):
            listed(site, force=True)
    assert set(left_out(site).values()) == {"queued"}
    assert rows(site).keys() <= web(60).keys()
    assert sum(row["listed"] for row in rows(site).values()) <= 20


def test_the_pause_names_what_was_seen(serve):
    gate = Gate(web(40))
    gate.put_up(lambda _: CHECKING, after=15)
    with pytest.raises(
        crawler.CrawlPaused, match='10 URLs in a row gave a page titled "One moment", and now so does /14'
    ):
        listed(serve({}, fallback=gate), workers=1)


@cases("lasting", {"before a question is asked": 4, "just as it is asked": 10, "while the run waits": 14})
def test_a_wall_that_is_lifted_costs_no_page(serve, monkeypatch, lasting):
    monkeypatch.setattr(outage, "MAX_OUTAGE_SECONDS", 30)
    gate = Gate(web(60))
    gate.put_up(lambda _: CHECKING, after=15, lasting=lasting)
    site = serve({}, fallback=gate)
    assert listed(site, workers=1) == set(web(60))
    assert {row["title"] for row in rows(site).values()} == {None}


def test_a_wall_before_a_refresh_of_seeds_begins_dates_nothing(serve):
    gate = Gate(web(30))
    site = serve({}, fallback=gate)
    Path("seeds.txt").write_text("\n".join(site.origin + path for path in web(30)))
    listed(site, from_sitemap="seeds.txt")
    gate.put_up(lambda _: CHECKING)
    with pytest.raises(crawler.CrawlPaused):
        listed(site, from_sitemap="seeds.txt")
    gate.lift()
    listed(site, from_sitemap="seeds.txt")
    assert set(values("lastmod", site).values()) == {None}


@cases("wall", WALLS, quick=4)
def test_a_wall_before_a_refresh_changes_nothing_on_a_site_too_small_for_the_guard(serve, wall):
    gate = Gate(hub(pages("/a", "/b", "/c")))
    site = serve({}, fallback=gate)
    listed(site)
    before = Path("sitemap.xml").read_text()
    gate.put_up(wall)
    with pytest.raises((crawler.CrawlPaused, crawler.CrawlFailed)):  # a start page that is refused is an error
        listed(site)
    assert Path("sitemap.xml").read_text() == before
    gate.lift()
    listed(site)
    assert Path("sitemap.xml").read_text() == before


def test_a_start_page_that_has_really_lost_its_links_is_believed(serve):
    site = serve(hub(pages("/a", "/b", "/c")))
    listed(site)
    site.answers["/"] = html("/a", text="Only one is left")
    assert listed(site) == {"/", "/a"}


def test_it_is_believed_though_its_text_differs_on_each_request(serve):
    site = serve(hub(pages("/a", "/b", "/c")))
    listed(site)
    visits = itertools.count()
    site.answers["/"] = lambda _: html("/a", text=f"Visitor {next(visits)}")
    assert listed(site) == {"/", "/a"}


def test_a_start_page_that_has_really_moved_is_followed(serve):
    site = serve(hub(pages("/a", "/b", "/c")))
    listed(site)
    site.answers |= {"/": moved("/en/", 302), "/en/": html("/a", text="Welcome")}
    assert listed(site) == {"/en/", "/a"}
    assert values("priority", site)["/en/"] == "1.0"


def test_a_wall_in_one_of_a_changed_pages_two_answers_is_passed_over(serve):
    def page(*paragraphs):
        return html(head="<title>Tea</title>", text="".join(f"<p>{text}" for text in paragraphs))

    site = serve(hub({"/edited": page("Green"), "/same": page("Black")}))
    listed(site)
    site.answers |= {"/edited": sequence(page("Green", "New"), CHECKING), "/same": sequence(CHECKING, page("Black"))}
    listed(site)
    assert {path for path, date in values("lastmod", site).items() if date} == {"/edited"}


@cases("wall", {"a refusal": Answer(status=406), "a page": CHECKING})
def test_a_wall_before_robots_txt_does_not_lift_its_rules(serve, wall):
    site = serve(web(60, wait=0.05) | {"/robots.txt": plain("User-agent: *\nDisallow: /59")})
    with pytest.raises(crawler.CrawlPaused):
        listed(site, time_limit=0.4, workers=2)
    site.answers["/robots.txt"] = wall
    assert listed(site) == set(web(59))


def test_real_answers_that_are_alike_are_believed_for_few_requests(serve):
    members = {f"/members/{number}": moved("/login", 302) for number in range(400)}
    site = serve({"/": html("/a", *members), "/login": LOGIN, **pages("/a")} | members)
    assert listed(site, keep=".") == {"/", "/a", "/login"}
    assert len(site.paths()) <= 403 + 14


def test_the_target_of_a_redirect_is_no_witness(serve):
    answers = {"/": html("/a", "/login", *(f"/{n}" for n in range(20))), "/login": LOGIN}
    after_the_session = itertools.count()

    def members(request):
        return html(text="Members") if next(after_the_session) == 0 else moved("/login", 302)

    with pytest.raises(crawler.CrawlPaused, match="now so does /a"):
        listed(serve(answers, fallback=members), workers=1)


def test_a_page_that_meets_a_wall_every_time_is_blocked_and_the_crawl_ends(serve, monkeypatch):
    monkeypatch.setattr(outage, "MAX_OUTAGE_SECONDS", 30)
    gate = Gate(hub(pages(*(f"/{number}" for number in range(30)))))

    def trip(request):
        gate.put_up(lambda _: CHECKING, lasting=12)
        return CHECKING

    site = serve({"/5": trip}, fallback=gate)
    listed(site, workers=1)
    assert left_out(site)["/5"] == "blocked"
    assert "One moment" not in {row["title"] for row in rows(site).values()}


INCAPSULA = '<script src="/_Incapsula_Resource?SWJIYLWA=1"></script>'


@cases(
    ("body", "is_challenge"),
    {
        "Anubis": ('<script id="anubis_challenge" type="application/json">{}</script>', True),
        "an article on Anubis": ('<code>&lt;script id="anubis_challenge"&gt;</code>', False),
        "Fastly": ('<link href="/_fs-ch-1/s.css"><title>Client Challenge</title>', True),
        "Fastly's script on a page": ('<script src="/_fs-ch-1/s.js"></script><title>Shop</title>', False),
        "a title alone": ("<title>Client Challenge</title>", False),
        "Imperva": (f'<META NAME="ROBOTS" CONTENT="NOINDEX">{INCAPSULA}<iframe>Request unsuccessful</iframe>', True),
        "Imperva's script on a noindex page": (f"{NOINDEX}{INCAPSULA}<script>a()</script>Cart<script></script>", False),
        "Imperva's script on a shell": (f"{INCAPSULA}<div id=app></div>", False),
    },
)
def test_the_marks_in_a_body(body, is_challenge):
    assert is_challenge_page(body.encode()) is is_challenge


@cases(
    ("headers", "is_challenge"),
    {
        "SiteGround": ({"SG-Captcha": "challenge"}, True),
        "DataDome": ({"X-DD-B": "1"}, True),
        "Vercel": ({"x-vercel-mitigated": "deny"}, True),
        "AWS": ({"x-amzn-waf-action": "captcha"}, True),
        "ordinary pages behind them": (
            {"x-iinfo": "1", "x-datadome": "protected", "x-amzn-waf-action": "count"},
            False,
        ),
    },
)
def test_the_marks_in_headers(headers, is_challenge):
    assert has_challenge_header(HTTPHeaderDict(headers)) is is_challenge


MARKED = {
    "/header": Answer(status=202, headers={"SG-Captcha": "challenge"}),
    "/page": html(head='<script id="anubis_challenge"></script>'),
    "/denial": html(head=NOINDEX + INCAPSULA, status=403),
}


def test_a_single_marked_answer_is_blocked_and_keeps_an_earlier_one(serve):
    site = serve(hub(MARKED))
    listed(site)
    assert left_out(site) == dict.fromkeys(MARKED, "blocked")
    site.answers |= pages(*MARKED)
    listed(site)
    before = Path("sitemap.xml").read_text()
    site.answers |= MARKED
    listed(site)
    assert (Path("sitemap.xml").read_text(), len(urls_in())) == (before, 4)


def test_it_is_no_finding_of_an_audit(serve):
    site = serve(hub(MARKED))
    site.answers["/sitemap.xml"] = plain("\n".join(site.origin + path for path in hub(MARKED)))
    audited(site.url)
    assert findings(site, "audit.db") == {}

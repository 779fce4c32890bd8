"""The findings of any crawl, click depth, and the gate."""

import csv
import io
import json
import random
from pathlib import Path

from sites import NOINDEX, Answer, canonical, hreflang, html, hub, moved, pages, plain
from tools import cases, cli, findings, listed, rows, seeds, urls_by_kind


def seeded(site, *paths, **options):
    Path("seeds.txt").write_text("\n".join(site.origin + path for path in paths))
    return listed(site, from_sitemap="seeds.txt", **options)


@cases(
    ("answers", "expected"),
    {
        "a healthy site": (pages("/a", "/b"), {}),
        "broken links": ({"/a": Answer(status=404), "/b": Answer(status=500)}, {"broken-link": {"/a", "/b"}}),
        "a challenge is no broken link": ({"/a": Answer(status=403, headers={"cf-mitigated": "challenge"})}, {}),
        "one redirect": ({"/a": moved("/")}, {"link-to-redirect": {"/a"}}),
        "a chain, by its head alone": (
            {"/a": moved("/x")},
            {"link-to-redirect": {"/a"}, "redirect-chain": {"/a"}},
        ),
        "a chain that leaves the site": ({"/a": moved("/out")}, {"link-to-redirect": {"/a"}, "redirect-chain": {"/a"}}),
        "a redirect to nothing": ({"/a": moved("/gone")}, {"link-to-redirect": {"/a"}, "broken-link": {"/gone"}}),
        "a dead canonical is no link": ({"/a": html(head=canonical("/gone"))}, {"ignored-canonical": {"/a"}}),
        "a dead alternate is no link": ({"/a": html(head=hreflang(de="/gone"))}, {"dropped-hreflang": {"/a"}}),
        "duplicates": ({"/a": html(text="same"), "/b": html(text="same")}, {"duplicate-content": {"/a"}}),
        "a second spelling": ({"/a": html(text="same"), "/a/": html(text="same")}, {"duplicate-content": {"/a"}}),
        "a trap": (pages("/a/a/a/a"), {"trap": {"/a/a/a/a"}}),
    },
)
def test_each_kind(serve, answers, expected):
    unlinked = {"/x": moved("/y"), "/y": moved("/"), "/out": moved("https://example.com/")}
    site = serve(hub(answers) | unlinked)
    listed(site)
    assert urls_by_kind(site) == expected


def test_a_soft_404(serve):
    notice = html(head="<title>Page not found</title>", text="Page not found")
    site = serve(hub({"/lost": notice}), fallback=notice)
    listed(site)
    assert findings(site)["soft-404"]["/lost"].referrers == [site.url]


@cases(
    ("robots", "expected"),
    {
        "its own group": ("User-agent: Googlebot\nDisallow: /a", {"blocked-for-google": {"/a"}}),
        "all but us": (
            "User-agent: *\nDisallow: /b\nUser-agent: sitemap-crawl\nAllow: /",
            {"blocked-for-google": {"/b"}},
        ),
        "another of Google's robots": ("User-agent: Googlebot-Image\nDisallow: /", {}),
        "for everyone": ("User-agent: *\nDisallow: /a", {}),
    },
)
def test_pages_that_googlebot_may_not_fetch(serve, robots, expected):
    site = serve(hub(pages("/a", "/b")) | {"/robots.txt": plain(robots)})
    listed(site)
    assert urls_by_kind(site) == expected


def test_orphans_are_what_no_path_reaches(serve):
    site = serve(
        {
            "/": html("/hidden", "/old", "/copy", text='<a href="/unfollowed" rel="nofollow">x</a>'),
            "/hidden": html("/behind-noindex", head=NOINDEX),
            "/old": moved("/behind-redirect"),
            "/copy": html(head=canonical("/original")),
            "/island": html("/neighbour", "/", text="island"),
            "/neighbour": html("/island", text="neighbour"),
            **pages("/behind-noindex", "/behind-redirect", "/original", "/unfollowed"),
        }
    )
    seeded(site, "/behind-noindex", "/behind-redirect", "/original", "/unfollowed", "/island")
    assert urls_by_kind(site)["orphan"] == {"/unfollowed", "/island", "/neighbour"}
    assert (
        "1  /  (a start page)\n               2  /hidden\n               3  /behind-noindex"
        in cli("why", "/behind-noindex").stdout
    )
    assert "No path of links leads here from a start page" in cli("why", "/neighbour").stdout


def test_pages_behind_sampled_lists_are_no_orphans(serve):
    goods = [f"/item-{n}" for n in range(150)]
    lists = {f"/list?page={n}": html(item, head=NOINDEX) for n, item in enumerate(goods)}
    site = serve(hub(lists) | pages(*goods))
    seeded(site, *goods)
    assert urls_by_kind(site) == {}


def test_no_orphan_is_claimed_while_linked_pages_wait(serve):
    chain = {f"/{n}": html(f"/{n + 1}", text=f"page {n}") for n in range(40)}
    site = serve({"/": html("/0"), **chain})
    seeded(site, "/39", max_pages=3, workers=1)
    assert "stopped before it had followed every link" in cli("findings", "--fail-on", "orphan").stderr


@seeds(5, quick=2)
def test_click_depth_is_the_depth_of_a_crawl_without_seeds(serve, seed):
    dice = random.Random(seed)
    paths = [f"/{letter}" for letter in "abcdefghijklmnopqrstuvwxyz"]

    def answer(path):
        if dice.random() < 0.2:
            return moved(dice.choice(paths))
        return html(*dice.sample(paths, 2), text=f"all about {path[1:] * 3}")

    site = serve({"/": html(*paths[:2])} | {path: answer(path) for path in paths})
    listed(site)
    depths = {path: row["depth"] for path, row in rows(site).items()}
    seeds = dice.sample(paths, 10)
    seeded(site, *seeds, fresh=True, force=True)
    assert {path: row["click_depth"] for path, row in rows(site).items() if row["click_depth"]} == depths
    assert {path for path, row in rows(site).items() if row["in_sitemap"]} == set(seeds)


def test_long_lists_are_capped_or_continued(serve, monkeypatch):
    monkeypatch.setattr("crawler.audit.findings.MAX_LISTED", 4)
    site = serve(hub({f"/{letter}": html("/gone", text="same") for letter in "abcdefg"}))
    listed(site)
    found = findings(site)
    broken = found["broken-link"]["/gone"]
    assert (len(broken.referrers), broken.referrer_count) == (4, 7)
    assert found["duplicate-content"]["/a"].related == [site.url + "f", site.url + "g"]


def test_the_gate(serve):
    site = serve({"/": html("/a", "/gone"), "/a": html("/gone", text="a")})
    listed(site, public_url="https://example.com")
    passed = cli("findings", "--fail-on", "redirect-chain, orphan")
    assert "no --from-sitemap was given" in passed.stderr
    (row,) = csv.DictReader(io.StringIO(passed.stdout))
    assert list(row.values())[:4] == [
        "broken-link",
        "https://example.com/gone",
        "HTTP 404 Not Found",
        "https://example.com/ https://example.com/a",
    ]
    failed = cli("findings", "--fail-on", "trap", "--fail-on", "broken-link", "-o", "f.jsonl", code=1)
    assert "names: 1 broken-link" in failed.stderr
    assert json.loads(Path("f.jsonl").read_text())["referrer_count"] == 2
    assert "the nearest is broken-link" in cli("findings", "--fail-on", "broken-links", code=2).stderr
    cli("findings", "--fail-on", "", code=2)

"""A bad sitemap never replaces a good one, however small the site and whatever is at the output."""

import gzip
import random
from pathlib import Path

import pytest
from sites import html, hub, pages, web
from tools import cases, cli, listed, seeds, urls_in

import crawler
from crawler.publish.guard import shrinks_too_much

LIVE = "https://example.com"
START = '<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">'


@cases(
    ("lost", "total", "max_shrink", "is_refused"),
    {
        "four of five": (4, 5, 10, False),
        "five of nine": (5, 9, 10, True),
        "just half": (5, 10, 10, False),
        "twenty of a hundred": (20, 100, 10, False),
        "one more": (21, 100, 10, True),
        "a tenth": (100, 1000, 10, False),
        "most, as --max-shrink allows": (8, 10, 80, False),
    },
)
def test_how_much_may_vanish(lost, total, max_shrink, is_refused):
    assert shrinks_too_much(lost, total, max_shrink) is is_refused


@cases("leave", {"no file": Path.unlink, "an empty one": lambda path: path.write_text("")})
def test_without_an_old_sitemap_the_last_publication_there_counts(serve, leave):
    site = serve(web(12))
    listed(site)
    leave(Path("sitemap.xml"))
    site.answers["/"] = html()
    with pytest.raises(crawler.PublishRefused, match="11 of the 12 URLs in the last sitemap"):
        listed(site)
    assert listed(site, output="elsewhere.xml") == {"/"}


def test_so_it_does_on_standard_output(serve):
    site = serve(web(12))
    cli("crawl", site.url, "-o", "-")
    site.answers["/"] = html()
    assert cli("crawl", site.url, "-o", "-", code=4).stdout == ""


@cases(
    ("name", "content"),
    {
        "cut off": ("sitemap.xml", f"{START}<url><loc>{LIVE}/</loc></url><url><lo".encode()),
        "damaged gzip": ("sitemap.xml.gz", gzip.compress(f"{START}</urlset>".encode())[:-9]),
        "a part is missing": (
            "sitemap.xml",
            f"<sitemapindex><sitemap><loc>{LIVE}/a.xml</loc></sitemap></sitemapindex>",
        ),
    },
)
def test_an_old_sitemap_that_cannot_be_read_whole_stays_unless_forced(serve, name, content):
    content = content.encode() if isinstance(content, str) else content
    Path(name).write_bytes(content)
    site = serve(web(2))
    with pytest.raises(crawler.PublishRefused, match=r"cannot be read whole.*--force"):
        listed(site, output=name)
    assert Path(name).read_bytes() == content
    assert listed(site, output=name, force=True) == {"/", "/1"}


def test_build_has_the_guard_and_write_sitemap_has_none():
    urls = [f"{LIVE}/{number}" for number in range(30)]
    crawler.write_sitemap(urls, urls_per_file=10)
    Path("list.txt").write_text("\n".join(urls[:3]))
    assert f"27 of the 30 URLs in sitemap.xml would vanish, such as {LIVE}/3" in cli("build", "list.txt", code=4).stderr
    assert len(urls_in()) == 30
    for flags in (["--force"], ["--max-shrink", 95]):
        cli("build", "list.txt", *flags)
        assert len(urls_in()) == 3
        crawler.write_sitemap(urls)
    crawler.write_sitemap(urls[:1])
    assert len(urls_in()) == 1


def shop(products):
    """Newest first, five to a page."""
    lists = {
        f"/list/{at // 5}": html(*products[at : at + 5], f"/list/{at // 5 + 1}", text=f"list {at}")
        for at in range(0, len(products), 5)
    }
    return {"/": html("/list/0"), **lists, **pages(*products)}


@seeds(3, quick=1)
def test_recheck_after_drops_no_product_as_the_lists_shift(serve, days_later, seed):
    dice = random.Random(seed)
    products = [f"/product/{number}" for number in range(30)]
    site = serve(shop(products))
    before = listed(site)
    for night in range(6):
        days_later(1)
        products = [f"/product/{night}-{number}" for number in range(dice.randint(1, 4))] + products
        site.answers = shop(products)
        now = listed(site, recheck_after="4d")
        assert before <= now
        before = now


def test_an_orphan_stays_while_runs_skip_pages(serve):
    site = serve({"/": html("/a", "/orphan", "/excluded"), "/a": html("/b")}, fallback=html())
    listed(site)
    site.answers["/"] = html("/a")
    assert listed(site, recheck_after="7d", exclude="excluded") == {"/", "/a", "/b", "/orphan"}
    assert "kept, as the last run checked only some pages" in cli("why", "/orphan").stdout
    assert listed(site) == {"/", "/a", "/b"}


def test_resume_reads_a_source_that_it_is_given_again(serve):
    site = serve(hub({}) | pages("/a", "/b"))
    Path("new.txt").write_text(f"{site.origin}/a")
    listed(site, from_sitemap="new.txt")
    Path("new.txt").write_text(f"{site.origin}/b")
    cli("resume")
    assert set(urls_in(origin=site.origin)) == {"/", "/a"}
    cli("resume", "--from-sitemap", "new.txt")
    assert set(urls_in(origin=site.origin)) == {"/", "/b"}


def test_a_loss_that_is_too_small_to_refuse_gets_a_warning(serve):
    paths = [f"/{letter}{number}" for letter in "ab" for number in range(10)]
    site = serve(hub(pages(*paths)))
    cli("crawl", site.url)
    site.answers["/"] = html(*paths[6:])
    assert "6 of the 21 URLs in sitemap.xml have vanished" in cli("crawl", site.url, "-q").stderr
    site.answers["/"] = html(*paths[10:])
    assert cli("crawl", site.url, "-q").stderr == ""

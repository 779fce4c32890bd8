"""What is said of a crawl agrees with what is published."""

from pathlib import Path

from sites import NOINDEX, html, plain, web
from tools import cases, cli, listed, rows, status, urls_in

LIVE = "https://example.com"


def listed_by_export(site):
    return {url for url, row in rows(site).items() if row["listed"]}


@cases(
    ("flags", "count"),
    {
        "--include": (["--include", "/10?$"], 2),
        "--exclude": (["--exclude", "/10?$"], 9),
        "--ignore-noindex": (["--ignore-noindex"], 12),
        "--documents": (["--documents"], 12),
        "--public-url": (["--public-url", LIVE, "--force"], 11),
    },
)
def test_export_and_status_follow_the_flags_of_finalize_until_the_next_run(serve, flags, count):
    site = serve(web(13) | {"/11": html(head=NOINDEX), "/12": plain("%PDF-", "application/pdf")})
    crawled = listed(site)
    cli("finalize", *flags)
    published = set(urls_in(origin=site.origin))
    assert (listed_by_export(site), len(published), status()["listed"]) == (published, count, count)
    assert listed(site, force=True) == crawled == listed_by_export(site)


def test_why_and_the_report_follow_them_too(serve):
    site = serve(web(5))
    listed(site)
    cli("finalize", "--include", "/1$")
    said = cli("why", "/2").stdout
    assert [words in said for words in ("Not listed (excluded)", "no --include", "`crawler finalize`")] == [True] * 3
    assert ">1</b> listed" in cli("report", "-o", "-").stdout
    cli("resume")
    assert len(listed_by_export(site)) == len(urls_in()) == 5


def test_a_preview_or_a_finalize_that_fails_changes_no_answer(serve):
    site = serve(web(5))
    listed(site)
    before = Path("sitemap.xml").read_bytes()
    cli("finalize", "--include", "/1$", "-o", "preview.xml")
    cli("finalize", "--include", "nothing", code=1)
    assert (len(listed_by_export(site)), status()["listed"]) == (5, 5)
    assert Path("sitemap.xml").read_bytes() == before


def test_inbound_links_are_counted_past_a_byte(serve):
    pages = {f"/{number}": html("/hub") for number in range(300)}
    site = serve(pages | {"/": html(*pages), "/hub": html()})
    listed(site)
    assert rows(site)["/hub"]["inbound"] == 300


def test_the_guard_counts_an_edited_part_as_it_does_an_intact_one(serve):
    site = serve(web(60))
    cli("crawl", site.origin, "--urls-per-file", "25")
    before = cli("finalize", "--public-url", LIVE, code=4).stderr
    assert "60 of the 60 URLs" in before
    part = Path("sitemap-1.xml")
    part.write_text(part.read_text().replace("<url>", "<url> "))
    assert cli("finalize", "--public-url", LIVE, code=4).stderr == before

"""What a crawl costs the site."""

import json
import subprocess
import sys
from pathlib import Path

from environment import ROOT
from servers import HERE, generated, nginx
from stopwatch import measure, without_proxies

from suites.bench import BASELINE_VERSION, JAVA_DOCS, Bench, Rows, require_served

sys.path += [str(ROOT / "tests"), str(ROOT / "tests/junk")]

from portal import Portal
from sites import Site


def shop() -> Portal:
    """Twenty departments, each with a pager and five filters that combine."""
    portal = Portal()
    for _ in range(20):
        portal.shop(has_canonical=True)
    return portal


def wiki() -> Portal:
    portal = Portal()
    portal.articles(1000)
    portal.tool_links(actions=("edit", "history", "info", "print", "cite", "watch"))
    return portal


def calendar() -> Portal:
    """An event in each month of ten years, and a century of empty months on either side."""
    portal = Portal()
    portal.calendar(months_off=range(-96, 24))
    return portal


def requests(bench: Bench) -> Rows:
    for build in (shop, wiki, calendar):
        yield f"A {build.__name__}", _two_nights(bench, build(), bench.plain)
        yield f"A {build.__name__}, {BASELINE_VERSION}", _two_nights(bench, build(), bench.baseline)


def _two_nights(bench: Bench, portal: Portal, programs: Path) -> str:
    folder = bench.new_folder()
    site = Site({}, fallback=portal, etags=True)
    nights = []
    for night in ("first crawl", "refresh"):
        site.log.clear()
        measure(programs / "crawler", "crawl", site.url, cwd=folder)
        sitemap = (folder / "sitemap.xml").read_text()
        listed = sitemap.count("<loc>")
        lost = sum(f"<loc>{site.origin}{path}</loc>" not in sitemap for path in portal.real)
        bodies = sum(request.status == 200 for request in site.log)
        nights.append(
            f"{night} {len(site.log) / listed:.2f} requests a listed page "
            f"({len(site.log):,} requests, {bodies:,} bodies, {listed:,} listed, {lost} lost)"
        )
    site.vanish()
    return "; ".join(nights)


def refresh(bench: Bench) -> Rows:
    folder = bench.new_folder()
    with nginx(JAVA_DOCS, bench.work) as site:
        for night in ("first crawl", "refresh"):
            usage = bench.run("crawl", site.url, cwd=folder)
            answers = site.requests()
            bodies = sum(status == "200" and path.endswith((".html", "/")) for _, status, _, path in answers)
            sent = sum(int(size) for _, _, size, _ in answers)
            yield f"openjdk-17-doc, {night}", f"{usage}; {bodies:,} page bodies, {sent / 1e6:.1f} MB in all"


def junk(bench: Bench) -> Rows:
    with generated(10_000) as site:
        bench.crawl(site, 10_000)
        yield "10,000 pages without junk", f"{site.requests() + site.other_requests() - 10_000} extra requests"
    pages = bench.pages // 10
    with generated(pages, "--tools") as site:
        usage = bench.crawl(site, pages)
        yield f"{pages:,} pages with six tool links each", f"{usage}; {site.other_requests():,} tool pages fetched"


def lastmod(bench: Bench) -> Rows:
    pages = 10_000
    folder = bench.new_folder()
    with generated(pages) as site:
        for night in ("first crawl", "a new banner on each", "each rewritten"):
            before = site.requests()
            usage = bench.run("crawl", site.url, cwd=folder)
            require_served(site, pages)
            changes = json.loads(subprocess.check_output([bench.plain / "crawler", "changes", "--json"], cwd=folder))
            yield (
                f"{pages:,} pages, {night}",
                f"{usage}; {site.requests() - before:,} requests; {len(changes['changed']):,} changed; "
                f"state file {(folder / 'crawl.db').stat().st_size / pages:.0f} bytes a page",
            )
            site.next_edition()


def nights(bench: Bench) -> Rows:
    """Each site lives in a process of its own, with the crawler, so that one moved clock holds for both."""
    for kind in ("news", "shop", "forum", "wiki"):
        command = [bench.plain / "python", HERE / "nightly_crawls.py", kind]
        yield from json.loads(subprocess.check_output(command, cwd=bench.new_folder(), env=without_proxies()))

"""Time, memory and disk on big sites."""

import itertools
import shutil
import sys
import time
from contextlib import suppress
from pathlib import Path

from generated_state import (
    bytes_for_cards,
    enlarge,
    put_in_order,
    turn_into_an_audit,
    turn_into_unfinished,
    write_state,
)
from servers import Generated, generated, nginx
from stopwatch import Usage, measure

from suites.bench import Bench, Rows, require_served


def large(bench: Bench) -> Rows:
    folder = bench.new_folder()
    row = "<tr><td class=a>12</td><td><b>x</b></td></tr>\n"
    (folder / "table.html").write_text("<table>" + row * (10_000_000 // len(row)))
    (folder / "index.html").write_text("".join(f'<a href="table.html?{number}"></a>' for number in range(96)))
    with nginx(folder, bench.work) as site:
        result = bench.against_baseline(lambda programs: bench.crawl(site, 0, "--workers", 32, programs=programs), 1)
    yield "96 pages of 10 MB, 32 workers", result


def scale(bench: Bench) -> Rows:
    """With a kill -9 nine tenths of the way through."""
    pages = bench.pages
    folder = bench.new_folder()
    log_sizes = [0]
    polls = itertools.count()
    with generated(pages) as site:

        def is_time_to_kill() -> bool:
            with suppress(FileNotFoundError):
                log_sizes.append((folder / "crawl.db-wal").stat().st_size)
            return next(polls) % 10 == 0 and site.requests() > 0.9 * pages

        killed = measure(bench.plain / "crawler", "crawl", site.url, cwd=folder, watch=is_time_to_kill, exits=(-9,))
        resumed, first_request = _resume(bench, site, folder)
        require_served(site, pages)
        repeated = site.requests() - pages
    name = f"{pages:,} pages"
    yield f"{name}: to the kill", str(killed)
    yield f"{name}: resumed", f"{resumed}; first request after {first_request:.1f} s; {repeated} pages fetched twice"
    size = (folder / "crawl.db").stat().st_size
    yield f"{name}: state file", f"{size / pages:.0f} bytes a page; log at most {max(log_sizes) / 1e6:.0f} MB"


def _resume(bench: Bench, site: Generated, folder: Path, *, is_cut_short: bool = False) -> tuple[Usage, float]:
    """With the seconds until it asked for a page."""
    before = site.requests()
    began = time.monotonic()
    first_request = []

    def watch() -> bool:
        if not first_request and site.requests() > before:
            first_request.append(time.monotonic() - began)
        return is_cut_short and bool(first_request)

    usage = measure(bench.plain / "crawler", "resume", cwd=folder, watch=watch, exits=(-9 if is_cut_short else 0,))
    return usage, first_request[0]


def move(bench: Bench) -> Rows:
    """Each old URL redirects to a page of its own. With a kill -9 half way through."""
    urls = bench.pages // 10
    folder = bench.new_folder()
    (folder / "index.html").write_text("<title>A page</title>" + '<p>Some words, and <a href="/a">a link</a>.</p>' * 50)
    rules = "rewrite ^/old/(.*) /new/$1.html permanent; location /new/item- { try_files /index.html =404; }"
    with nginx(folder, bench.work, rules) as site:
        (folder / "old.txt").write_text("".join(f"https://example.com/old/item-{n}\n" for n in range(urls)))
        command = (bench.plain / "crawler", "redirects", "old.txt", "--on", site.url, "-o", "moves.csv")
        log = bench.work / "access.log"
        half_way = urls * len("GET 200 2371 /new/item-50000.html")
        killed = measure(*command, cwd=folder, watch=lambda: log.stat().st_size > half_way, exits=(-9,))
        continued = measure(*command, cwd=folder)
        repeated = len(site.requests()) - 2 * urls
    if (moved := (folder / "moves.csv").read_text().count(",moved,")) != urls:
        sys.exit(f"Only {moved:,} of {urls:,} URLs have moved.")
    yield f"redirects, {urls:,} old URLs", f"{killed} to the kill; then {continued}; {repeated} further requests"


def budget(bench: Bench) -> Rows:
    """An ordinary night, on a finished and published crawl."""
    folder = bench.new_folder()
    with generated(1000) as small_site:
        bench.run("crawl", small_site.url, cwd=folder)
    name = f"{bench.pages:,} pages"
    with generated(bench.pages) as site:
        enlarge(folder / "crawl.db", site.url, bench.pages)
        bench.run("finalize", "--force", cwd=folder)  # over the small site's sitemap
        finalize = bench.run("finalize", cwd=folder)
        began = time.monotonic()
        requests_at = []

        def watch() -> bool:
            if len(requests_at) < 2 and site.requests() > len(requests_at):
                requests_at.append(time.monotonic() - began)
            return False

        night = measure(bench.plain / "crawler", "crawl", site.url, "--budget", 1000, cwd=folder, watch=watch)
        require_served(site, 900)
    _require_listed(folder, bench.pages)
    start_page, first_check = requests_at
    yield f"{name}: crawl --budget 1000", f"{night}; finalize {finalize}; {night.seconds / finalize.seconds:.1f}× that"
    yield f"{name}: its first requests", f"the start page after {start_page:.1f} s, the next after {first_check:.1f} s"


def cards(bench: Bench) -> Rows:
    folder = bench.new_folder()
    with generated(10_000) as site:
        bench.run("crawl", site.url, cwd=folder)
    yield "10,000 pages: cards", f"{bytes_for_cards(folder / 'crawl.db') / 10_000:.0f} bytes a page"


def _require_listed(folder: Path, pages: int) -> None:
    parts = list(folder.glob("sitemap-*.xml")) or [folder / "sitemap.xml"]
    if (listed := sum(part.read_bytes().count(b"<loc>") for part in parts)) != pages:
        sys.exit(f"Only {listed:,} of {pages:,} pages were listed.")


def writing(bench: Bench) -> Rows:
    pages = bench.pages
    entries = (
        f"({{'url': f'https://example.com/catalog/item-{{n}}', 'modified': '2025-01-31'}} for n in range({pages}))"
    )
    program = f"import crawler; crawler.write_sitemap({entries}, 'sitemap.xml')"

    def write(programs: Path) -> Usage:
        return measure(programs / "python", "-c", program, cwd=bench.new_folder())

    yield f"write_sitemap, {pages:,} entries", bench.against_baseline(write, rounds=1)
    old_state = bench.new_folder() / "crawl.db"
    write_state(old_state, pages)

    def finalize(programs: Path) -> Usage:
        folder = bench.new_folder()
        shutil.copy(old_state, folder)
        measure(programs / "crawler", "status", cwd=folder)  # which upgrades the file
        return measure(programs / "crawler", "finalize", cwd=folder)

    yield f"finalize, {pages:,} pages", bench.against_baseline(finalize, rounds=1)


def status(bench: Bench) -> Rows:
    folders = {programs: bench.new_folder() for programs in (bench.plain, bench.baseline)}
    with generated(100) as site:
        for programs, folder in folders.items():
            measure(programs / "crawler", "crawl", site.url, cwd=folder)

    def run(programs: Path) -> Usage:
        return measure(programs / "crawler", "status", cwd=folders[programs])

    yield "status, 100 pages", bench.against_baseline(run, rounds=15)


def build(bench: Bench) -> Rows:
    folder = bench.new_folder()
    with (folder / "urls.csv").open("w") as file:
        file.write("url,lastmod\n")
        file.writelines(f"https://example.com/section-{n % 50}/item-{n},2025-01-31\n" for n in range(bench.pages))
    usage = bench.run("build", "urls.csv", "--split-by", "folder", cwd=folder)
    yield f"build, {bench.pages:,} rows of CSV in 50 sections", str(usage)


def reading(bench: Bench) -> Rows:
    folder = bench.new_folder()
    write_state(folder / "crawl.db", bench.pages)
    jobs = {
        "upgrade from format 1": ("status",),
        "finalize": ("finalize",),
        "status": ("status",),
        "why": ("why", "/catalog/section-05/item-0000005"),
        "report": ("report",),
        "export": ("export",),
        "findings": ("findings",),
        "check": ("check", "sitemap.xml"),
    }
    name = f"{bench.pages:,} pages"
    for job, command in jobs.items():
        yield f"{name}: {job}", str(bench.run(*command, cwd=folder))
    yield f"{name}: the report's file", f"{(folder / 'report.html').stat().st_size / 1e3:.0f} kB"
    turn_into_an_audit(folder / "crawl.db")
    for job in ("findings", "report"):
        yield f"{name}, as an audit: {job}", str(bench.run(job, cwd=folder))
    yield f"{name}, as an audit: the report's file", f"{(folder / 'report.html').stat().st_size / 1e3:.0f} kB"


def huge(bench: Bench) -> Rows:
    tenth = bench.new_folder()
    write_state(tenth / "crawl.db", bench.pages)
    bench.run("status", cwd=tenth)
    pages = 10 * bench.pages
    name = f"{pages:,} pages"
    folder = bench.new_folder()
    write_state(folder / "crawl.db", pages)
    yield f"{name}: upgrade from format 1", str(bench.run("status", cwd=folder))
    put_in_order(folder / "crawl.db")
    put_in_order(tenth / "crawl.db")
    of_a_tenth = bench.run("finalize", cwd=tenth)
    usage = bench.run("finalize", cwd=folder)
    yield f"{name}: finalize", f"{usage}; a tenth of them {of_a_tenth}; {usage.seconds / of_a_tenth.seconds:.1f}× that"
    yield f"{name}: status", str(bench.run("status", cwd=folder))
    with generated(pages) as site:
        turn_into_unfinished(folder / "crawl.db", site.url, queued=pages // 10)
        yield f"{name}, a tenth queued: status", str(bench.run("status", cwd=folder))
        usage, first_request = _resume(bench, site, folder, is_cut_short=True)
    yield f"{name}, a tenth queued: resume", f"first request after {first_request:.1f} s; {usage.megabytes:.0f} MB"
    _require_listed(folder, pages)
    parts = list(folder.glob("sitemap-*.xml"))
    yield f"{name}: check of {len(parts)} parts", f"{bench.run('check', 'sitemap.xml', cwd=folder)}; all valid"

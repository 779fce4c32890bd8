"""How fast a crawl is, beside an earlier version, its peers, and what the site could give."""

import subprocess
from contextlib import ExitStack
from pathlib import Path

from environment import programs_with
from servers import HERE, Generated, Nginx, await_port, free_port, generated, nginx, running, scripted
from stopwatch import Usage, measure

from suites.bench import BASELINE_VERSION, JAVA_DOCS, PYTHON_DOCS, Bench, Rows, median, require_served

JAVA_PAGES = 10_136
PYTHON_PAGES = 526

_SCRAPY_SETTINGS = (
    "--set=CONCURRENT_REQUESTS=8",
    "--set=CONCURRENT_REQUESTS_PER_DOMAIN=8",
    "--set=LOG_LEVEL=ERROR",
    "--set=TELNETCONSOLE_ENABLED=0",
)


def java(bench: Bench) -> Rows:
    with nginx(JAVA_DOCS, bench.work) as site:
        result = bench.against_baseline(lambda programs: bench.crawl(site, JAVA_PAGES, programs=programs), rounds=3)
    yield "openjdk-17-doc", result


def small(bench: Bench) -> Rows:
    with generated(10_000) as site:
        result = bench.against_baseline(lambda programs: bench.crawl(site, 10_000, programs=programs), rounds=3)
    yield "10,000 generated pages", result


def cores(bench: Bench) -> Rows:
    """The coordinator's time a page is what more cores cannot share."""
    with generated(10_000) as site:
        yield from _by_processes(bench, "10,000 generated pages", site, 10_000)
    with nginx(JAVA_DOCS, bench.work) as site:
        yield from _by_processes(bench, "openjdk-17-doc", site, JAVA_PAGES)


def _by_processes(bench: Bench, name: str, site: Generated | Nginx, pages: int) -> Rows:
    for processes in (0, 2):
        usage = bench.crawl(site, pages, "--processes", processes)
        yield f"{name}, --processes {processes}", f"{usage}; coordinator {usage.own_cpu / pages * 1000:.1f} ms a page"


def peers(bench: Bench) -> Rows:
    scrapy = programs_with("scrapy", name=".venv/scrapy") / "scrapy"
    ours = []
    spiders = []
    wgets = []
    with nginx(PYTHON_DOCS, bench.work) as site:
        spider = (scrapy, "runspider", HERE / "scrapy_spider.py", "-a", f"start={site.url}", *_SCRAPY_SETTINGS)
        wget = ("wget2", "--spider", "-r", "-l", "0", "-q", "--max-threads=8", site.url)
        for _ in range(3):
            ours.append(bench.crawl(site, PYTHON_PAGES))
            spiders.append(measure(*spider, cwd=bench.work))
            require_served(site, PYTHON_PAGES)
            wgets.append(measure(*wget, cwd=bench.work, exits=(0, 8)))  # 8 is a broken link
            require_served(site, PYTHON_PAGES - 3)  # its parser overlooks some
    ratio = median(spiders).seconds / median(ours).seconds
    yield "python3.11-doc", f"{median(ours)}; Scrapy {median(spiders)}; {ratio:.1f}× as fast; wget2 {median(wgets)}"


def latency(bench: Bench) -> Rows:
    pages = 6000
    workers = 32
    seconds = 0.1
    with generated(pages, latency=seconds) as site:
        usage = median([bench.crawl(site, pages, "--workers", workers) for _ in range(3)])
    share = (pages / usage.seconds) / (workers / seconds)
    yield "6,000 pages, 100 ms latency, 32 workers", f"{usage}; {share:.1%} of workers ÷ latency"


def pace(bench: Bench) -> Rows:
    """The best pace is what the site could give a crawler that knew its fault beforehand."""
    troubles = {
        "One request in eight refused": (6000, 0.05, ("--refuse", 1 / 8), 160 * 7 / 8),
        "One request in four refused": (6000, 0.05, ("--refuse", 1 / 4), 160 * 3 / 4),
        "A limit of 20 requests a second": (1000, 0.05, ("--limit", 20), 20),
        "An origin that chokes": (1000, 0.04, ("--choke",), 25),
    }
    for name, (pages, seconds, flags, best) in troubles.items():
        with generated(pages, *flags, latency=seconds) as site:
            usage = bench.crawl(site, pages * 99 // 100, "--timeout", 2)  # a few are refused on every try
            served = min(site.requests(), pages)
            refused = site.refusals() / (site.refusals() + site.requests())
        share = served / usage.seconds / best
        yield f"{name}, {pages:,} pages", f"{usage}; {share:.0%} of the best pace; {refused:.0%} refused"


def render(bench: Bench) -> Rows:
    pages = 60
    script_requests = {}
    with scripted(pages) as site:

        def run(programs: Path) -> Usage:
            before = site.script_requests()
            usage = bench.crawl(site, pages, "--render", programs=programs)
            script_requests[programs] = site.script_requests() - before
            return usage

        yield "--render, 60 pages", bench.against_baseline(run, rounds=3, programs=bench.with_extras)
    ours = script_requests[bench.with_extras]
    yield "--render, requests for the script", f"{ours}; {BASELINE_VERSION} {script_requests[bench.baseline]}"


def cluster(bench: Bench) -> Rows:
    programs = bench.with_extras
    pages = 3000
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    scheduler = (programs / "dask", "scheduler", "--port", port, *local)
    worker = (programs / "dask", "worker", address, "--nthreads", 8, "--no-nanny", *local)
    with generated(pages) as site, ExitStack() as stack:
        stack.enter_context(running(*scheduler, stderr=subprocess.DEVNULL))
        await_port(port)
        stack.enter_context(running(*worker, stderr=subprocess.DEVNULL))
        wait = f"import distributed; distributed.Client({address!r}).wait_for_workers(1, 60)"
        measure(programs / "python", "-c", wait, cwd=bench.work)
        usage = bench.crawl(site, pages, "--cluster", address, "--workers", 16, programs=programs)
    yield "--cluster, 3,000 pages", f"{usage}; coordinator {usage.own_cpu / pages * 1000:.1f} ms a page"

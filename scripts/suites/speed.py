"""How fast a crawl is, beside an earlier version, its peers, and what the site could give."""

import subprocess
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from environment import programs_with
from servers import HERE, Generated, Nginx, await_port, free_port, generated, nginx, running, scripted
from stopwatch import Usage, measure

from suites.bench import BASELINE_VERSION, JAVA_DOCS, PYTHON_DOCS, Bench, Rows, compared, median, require_served

JAVA_PAGES = 10_136
PYTHON_PAGES = 526

_SCRAPY_SETTINGS = (
    "--set=CONCURRENT_REQUESTS=8",
    "--set=CONCURRENT_REQUESTS_PER_DOMAIN=8",
    "--set=LOG_LEVEL=ERROR",
    "--set=TELNETCONSOLE_ENABLED=0",
)


def python(bench: Bench) -> Rows:
    with nginx(PYTHON_DOCS, bench.work) as site:
        yield "python3.11-doc", bench.against_baseline(_crawl_of(bench, site, PYTHON_PAGES), rounds=5)


def java(bench: Bench) -> Rows:
    with nginx(JAVA_DOCS, bench.work) as site:
        yield "openjdk-17-doc", bench.against_baseline(_crawl_of(bench, site, JAVA_PAGES), rounds=3)


def small(bench: Bench) -> Rows:
    with generated(10_000) as site:
        yield "10,000 generated pages", bench.against_baseline(_crawl_of(bench, site, 10_000), rounds=3)


def cores(bench: Bench) -> Rows:
    """The coordinator's time a page is what more cores cannot share."""
    with generated(10_000) as site:
        for processes, rounds in ((0, 1), (2, 3)):
            usages = bench.side_by_side(_crawl_of(bench, site, 10_000, "--processes", processes), rounds)
            yield f"10,000 generated pages, --processes {processes}", _coordinator(*usages, pages=10_000)


def _crawl_of(bench: Bench, site: Generated | Nginx, pages: int, *flags: object) -> Callable[[Path], Usage]:
    return lambda programs: bench.crawl(site, pages, *flags, programs=programs)


def _coordinator(now: Usage, before: Usage, pages: int) -> str:
    ours, theirs = (usage.own_cpu / pages * 1000 for usage in (now, before))
    return (
        f"{compared(now, before)}; coordinator {ours:.2f} ms a page against {theirs:.2f}, or {ours / theirs:.2f} of it"
    )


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
        now, before = bench.side_by_side(_crawl_of(bench, site, pages, "--workers", workers), rounds=3)
    share = (pages / now.seconds) / (workers / seconds)
    yield "6,000 pages, 100 ms latency, 32 workers", f"{compared(now, before)}; {share:.1%} of workers ÷ latency"


def pace(bench: Bench) -> Rows:
    """The best pace is what the site could give a crawler that knew its fault beforehand."""
    troubles = {
        "One request in eight refused": (6000, 0.05, ("--refuse", 1 / 8), 160 * 7 / 8),
        "One request in four refused": (6000, 0.05, ("--refuse", 1 / 4), 160 * 3 / 4),
        "A limit of 20 requests a second": (1000, 0.05, ("--limit", 20), 20),
        "An origin that chokes": (1000, 0.04, ("--choke",), 25),
    }

    def run(pages: int, seconds: float, flags: tuple[object, ...], best: float, programs: Path) -> tuple[float, float]:
        with generated(pages, *flags, latency=seconds) as site:
            usage = bench.crawl(site, pages * 99 // 100, "--timeout", 2, programs=programs)  # a few fail on every try
            served = min(site.requests(), pages)
            return served / usage.seconds / best, site.refusals() / (site.refusals() + site.requests())

    for name, trouble in troubles.items():
        results = bench.side_by_side(partial(run, *trouble), rounds=1)
        now, before = (f"{share:.0%} of the best pace, {refused:.0%} refused" for share, refused in results)
        yield f"{name}, {trouble[0]:,} pages", f"{now}; {BASELINE_VERSION} {before}"


def pause(bench: Bench) -> Rows:
    """One request in the middle of the crawl gets a 429 with Retry-After. The site goes on answering the others."""

    def run(flags: tuple[object, ...], programs: Path) -> int:
        with generated(2000, "--pause", 1500) as site:
            bench.crawl(site, 2000, *flags, programs=programs)
            return site.early_requests()

    with _dask_cluster(bench, bench.with_extras, workers=2) as address:
        on_dask = max(run(("--cluster", address), bench.with_extras) for _ in range(3))
    for flags in (("--processes", 0), ("--processes", 2)):
        now, before = (max(run(flags, programs) for _ in range(3)) for programs in (bench.plain, bench.baseline))
        yield (
            f"Requests during a Retry-After, of 8 at once, --processes {flags[1]}",
            f"{now}; {BASELINE_VERSION} {before}",
        )
    yield "Requests during a Retry-After, of 8 at once, --cluster", str(on_dask)


def render(bench: Bench) -> Rows:
    pages = 60
    script_requests = {}
    with scripted(pages) as site:

        def run(programs: Path) -> Usage:
            before = site.script_requests()
            usage = bench.crawl(site, pages, "--render", programs=programs)
            script_requests[programs] = site.script_requests() - before
            return usage

        yield "--render, 60 pages", bench.against_baseline(run, rounds=3, extras=True)
    ours = script_requests[bench.with_extras]
    yield (
        "--render, requests for the script",
        f"{ours}; {BASELINE_VERSION} {script_requests[bench.baseline_with_extras]}",
    )


def cluster(bench: Bench) -> Rows:
    pages = 10_000

    def run(programs: Path) -> Usage:
        with generated(pages) as site, _dask_cluster(bench, programs, workers=1) as address:
            return bench.crawl(site, pages, "--cluster", address, "--workers", 16, programs=programs)

    yield "--cluster, 10,000 pages, 16 workers", _coordinator(*bench.side_by_side(run, 1, extras=True), pages=pages)


@contextmanager
def _dask_cluster(bench: Bench, programs: Path, workers: int) -> Iterator[str]:
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    local = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    scheduler = (programs / "dask", "scheduler", "--port", port, *local)
    worker = (programs / "dask", "worker", address, "--nthreads", 8, "--no-nanny", *local)
    with ExitStack() as stack:
        stack.enter_context(running(*scheduler, stderr=subprocess.DEVNULL, cwd=bench.work))
        await_port(port)
        for _ in range(workers):
            stack.enter_context(running(*worker, stderr=subprocess.DEVNULL, cwd=bench.work))
        wait = f"import distributed; distributed.Client({address!r}).wait_for_workers({workers}, 60)"
        measure(programs / "python", "-c", wait, cwd=bench.work)
        yield address

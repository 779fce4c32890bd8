import os
import random
import re
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from seam import CHECKS
from sites import Answer, html, hub, pages, until, web
from tools import cli, left_out, listed, rows, seeds, urls_in

import crawler
from crawler.fetch import workers
from crawler.fetch.workers import ParsingLoad, automatic_processes


def workers_of(process):
    found = []
    for child in psutil.Process(process.pid).children():
        with suppress(psutil.Error):
            if "crawler.fetch.workers" in " ".join(child.cmdline()):
                found.append(child)
    return found


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def is_ever_heavy(*, parsing, waiting, count, queued=0):
    load = ParsingLoad(0)
    return any(load.is_heavy(page * parsing, queued, now=page * (parsing + waiting)) for page in range(1, count + 1))


def test_processes_are_wanted_only_by_a_crawl_that_is_both_big_and_fast():
    assert is_ever_heavy(parsing=0.002, waiting=0.002, count=300)
    assert not is_ever_heavy(parsing=0.002, waiting=0.002, count=100)
    assert not is_ever_heavy(parsing=0.002, waiting=0.05, count=100_000)


def test_a_slow_start_does_not_count_against_a_crawl_for_ever():
    load = ParsingLoad(0)
    assert not load.is_heavy(0.5, queued=0, now=200)
    assert load.is_heavy(1, queued=0, now=201)


def test_a_long_queue_shortens_the_first_trial_and_no_other():
    assert is_ever_heavy(parsing=0.002, waiting=0.002, count=30, queued=500)
    assert not is_ever_heavy(parsing=0.002, waiting=0.05, count=100_000, queued=500)
    load = ParsingLoad(0)
    assert not load.is_heavy(0.1, queued=500, now=10)
    assert not load.is_heavy(0.2, queued=500, now=10.1)


def test_one_core_gets_no_processes_and_many_get_four():
    assert [automatic_processes(cores) for cores in (1, 2, 4, 64)] == [0, 2, 4, 4]


def test_processes_change_no_byte_of_the_output(serve):
    odd = {
        "/binary": Answer(bytes(range(256)) * 8),
        "/latin": Answer(b'<meta charset="iso-8859-1"><img src="/caf\xe9.png"><a href="/3">Caf\xe9</a>'),
        "/dated": html(text="dated", head='<meta property="article:modified_time" content="2024-03-01T10:00:00Z">'),
        "/large": html(text="<p>long</p>" * 100_000),
        "/huge": html("/behind", text=f"<!--{' ' * 5_000_000}-->huge"),
    }
    site = serve(web(60) | odd | {"/59": html(*odd)} | pages("/behind"))
    reasons = []
    for count in (0, 2):
        Path("crawl.db").unlink(missing_ok=True)
        cli("crawl", site.url, "--images", "--retries", 0, "--processes", count, "-o", f"{count}.xml")
        reasons.append(left_out(site))
    assert Path("0.xml").read_bytes() == Path("2.xml").read_bytes()
    assert len(urls_in("2.xml")) == 65
    assert reasons[0] == reasons[1] != {}


@pytest.mark.parametrize("processes", [0, 2])
@pytest.mark.parametrize("check", CHECKS)
def test_threads_and_processes_keep_the_same_promises(serve, check, processes):
    check(serve, processes=processes)


@pytest.mark.slow
@seeds(4, quick=1)
def test_killing_workers_and_the_crawler_at_random_moments_changes_no_byte(serve, spawn, seed):
    dice, site = random.Random(seed), serve(web(400, wait=0.02))
    listed(site, db="whole.db", output="whole.xml", workers=16)
    site.log.clear()
    crawl = spawn("crawl", site.url, "--processes", 2)
    for moment in sorted(dice.sample(range(5, 330), 5)):
        site.await_requests(moment)
        time.sleep(dice.random() / 50)
        victim = dice.choice([crawl, *workers_of(crawl)])
        with suppress(psutil.NoSuchProcess):
            victim.kill()
        if victim is crawl:
            crawl.wait()
            crawl = spawn("resume")
    assert crawl.wait(60) == 0
    assert Path("sitemap.xml").read_bytes() == Path("whole.xml").read_bytes()


def test_the_threads_do_the_work_if_no_process_can_start(serve, monkeypatch):
    monkeypatch.setattr(workers, "_COMMAND", [sys.executable, "-c", "print('no pickle')"])
    assert len(listed(serve(web(10)), processes=2)) == 10


LACKS_THREADS = """
from crawler.fetch import visit, workers

def fail(*_):
    raise RuntimeError("can't start new thread")

visit.Visitor.{method} = fail
workers.serve()
"""


@pytest.mark.parametrize("method", ["send", "read_later"])
def test_the_threads_take_over_from_processes_that_cannot_start_their_own(serve, monkeypatch, method):
    monkeypatch.setattr(workers, "_COMMAND", [sys.executable, "-c", LACKS_THREADS.format(method=method)])
    assert len(listed(serve(web(10)), processes=1)) == 10


def test_a_script_without_a_main_guard_runs_once_and_lends_the_workers_no_module(serve, spawn):
    site = serve(web(40, wait=0.02))
    Path("lxml.py").write_text("raise SystemExit('imported from the working folder')")
    Path("job").mkdir()
    Path("job/nightly.py").write_text(
        f"import crawler\nprint('started')\nprint(crawler.crawl({site.url!r}, processes=1, workers=1).listed)"
    )
    script = spawn("job/nightly.py", command=[sys.executable])
    until(lambda: workers_of(script))
    assert script.communicate() == ("started\n40\n", "")


@pytest.mark.slow
def test_workers_that_keep_dying_cost_no_page(serve, spawn):
    site = serve(web(150, wait=0.03))
    crawl = spawn("crawl", site.url, "-q", "--processes", 2, "--workers", 3)
    site.await_requests(20)
    killed = set()
    while crawl.poll() is None:
        with suppress(psutil.Error):
            for worker in workers_of(crawl):
                worker.kill()
                killed.add(worker.pid)
        time.sleep(0.1)
    assert (crawl.returncode, crawl.stderr.read()) == (0, "")
    assert len(killed) > 2
    assert len(urls_in()) == 150
    assert len(site.paths()) <= 150 + 3 * len(killed)


DIES_ON_A_WORD = """
import os
from crawler.fetch import visit, workers

parse_page = visit.parse_page
visit.parse_page = lambda url, *more: os._exit(9) if "fatal" in url else parse_page(url, *more)
workers.serve()
"""


@pytest.mark.slow
def test_a_page_that_kills_its_worker_fails_alone_within_three_requests(serve, monkeypatch):
    monkeypatch.setattr(workers, "_COMMAND", [sys.executable, "-c", DIES_ON_A_WORD])
    good = [f"/{number}" for number in range(12)]
    site = serve(hub(pages("/fatal-1", *good, "/fatal-2")))
    assert listed(site, processes=1) == {"/", *good}
    for path in ("/fatal-1", "/fatal-2"):  # one may kill the worker before the other's request has left
        assert 1 <= len(site.asked(path)) <= 3
    assert rows(site)["/fatal-1"]["detail"] == "each worker that tried it died"


def freezing_site(serve, paths):
    """The worker process that asks for the first path is stopped."""

    def freeze(_):
        for worker in workers_of(psutil.Process()):
            worker.suspend()
        site.answers[paths[0]] = html(text="thawed")
        return html()

    site = serve(hub(pages(*paths) | {paths[0]: freeze}))
    return site


@pytest.mark.slow
def test_a_frozen_worker_is_replaced(serve, monkeypatch):
    monkeypatch.setattr(workers, "_FROZEN_SECONDS", 5)
    assert listed(freezing_site(serve, ["/a", "/b"]), processes=1) == {"/", "/a", "/b"}


@pytest.mark.slow
def test_the_time_limit_holds_though_a_frozen_workers_pipe_is_full(serve):
    """Under --rate, the worker has stopped before most requests are written."""
    site = freezing_site(serve, [f"/{number}-{'x' * 1900}" for number in range(100)])
    with pytest.raises(crawler.CrawlPaused, match="time limit"):
        listed(site, processes=1, workers=100, rate=100, time_limit=5)


@pytest.mark.slow
@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda how: how.name)
def test_no_process_outlives_the_crawler_or_says_a_word(serve, spawn, how):
    site = serve(web(5000, wait=0.02))
    crawl = spawn("crawl", site.url, "-q", "--processes", 2, start_new_session=True)
    site.await_requests(30)
    until(lambda: len(workers_of(crawl)) == 2)
    family = psutil.Process(crawl.pid).children(recursive=True)
    crawl.send_signal(how)
    if how is signal.SIGINT:  # a terminal sends it to them all
        for child in family:
            child.send_signal(how)
    _, errors = crawl.communicate(timeout=20)
    until(lambda: not any(map(is_alive, family)))
    stopped = r"Stopped\. (\d+ fetched, \d+ queued\. )?The state is saved\. To continue:\n  crawler resume\n"
    assert re.fullmatch("" if how is signal.SIGKILL else stopped, errors)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has these policies")
def test_the_command_runs_as_batch_work(serve, spawn):
    site = serve({"/": html(wait=30)})
    crawl = spawn("crawl", site.url, preexec_fn=lambda: os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0)))
    site.await_requests(1)
    assert os.sched_getscheduler(crawl.pid) == os.SCHED_BATCH


def test_a_small_crawl_starts_no_process(serve):
    before = set(psutil.Process().children())
    during = set()

    def watching(_):
        during.update(psutil.Process().children())
        return html(text="last")

    site = serve(hub(pages("/a", "/b", "/c") | {"/z": watching}))
    assert len(listed(site, workers=1)) == 5
    assert during <= before

"""What a monitor can learn of the last run, however that ended."""

import signal
import threading
from pathlib import Path

import pytest
from sites import NOINDEX, Answer, html, sequence, until, web
from tools import cases, cli, listed, status

import crawler
from crawler.crawling import recorder


def test_a_publication_a_refusal_and_an_outage_are_each_on_record(serve):
    site = serve(web(60))
    site.answers["/7"] = sequence(Answer(status=500), site.answers["/7"])
    said = cli("crawl", site.url).stderr
    run = status()["last_run"]
    assert (run["command"], run["exit"], run["message"]) == ("crawl", 0, "Published 60 URLs.")
    assert run["started_at"] <= run["ended_at"]
    assert run["requests"] == len(site.log) == 62
    assert "62 sent" in said

    site.answers |= {f"/{number}": html(head=NOINDEX) for number in range(30, 60)}
    with pytest.raises(crawler.PublishRefused):
        listed(site)
    cli("finalize", "-o", "preview.xml")
    run = status()["last_run"]
    assert (run["command"], run["exit"], "30 noindex" in run["message"]) == ("crawl", 4, True)

    site.answers["/robots.txt"] = Answer(status=503)
    with pytest.raises(crawler.CrawlFailed):
        listed(site, retries=0)
    assert "1 request, exit 1. Cannot read" in cli("status").stdout


@cases(("number", "code", "words"), {"SIGTERM": (signal.SIGTERM, 143, "Stopped"), "kill": (9, None, "killed")})
def test_a_run_that_is_cut_short(serve, spawn, number, code, words):
    site = serve(web(10) | {"/9": Answer(wait=30)})
    process = spawn("crawl", site.url)
    site.await_requests(11)
    until(lambda: status()["last_run"]["requests"] == 11)
    assert status()["last_run"]["exit"] is None
    process.send_signal(number)
    process.wait()
    assert status()["last_run"]["exit"] == code
    assert words in cli("status").stdout


@cases(("days", "max_age", "code"), {"recent": (-1, "2d", 0), "old": (-3, "2d", 1), "future": (9, "2d", 1)})
def test_max_age_asks_when_a_run_last_published(serve, days_later, days, max_age, code):
    days_later(days)
    listed(serve(web(2)))
    days_later(-days)
    assert cli("status", "--json", "--max-age", max_age, code=code).stdout.startswith("{")


def test_a_paused_fresh_crawl_leaves_the_sitemap_as_young_as_it_was(serve):
    site = serve(web(5))
    listed(site)
    site.answers["/1"] = Answer(wait=30)
    with pytest.raises(crawler.CrawlPaused):
        listed(site, fresh=True, time_limit=0.5)
    assert "exit 3" in cli("status", "--max-age", "1h").stdout


def test_an_output_that_cannot_be_written_is_on_record(serve):
    site = serve(web(2))
    listed(site)
    Path("sitemap.xml").unlink()
    Path("sitemap.xml").mkdir()
    with pytest.raises(ValueError, match="it is a folder"):
        listed(site)
    assert status()["last_run"]["exit"] == 2


def test_max_age_fails_before_the_first_publication_and_names_a_bad_time(serve):
    with pytest.raises(crawler.CrawlFailed):
        listed(serve({"/": html(head=NOINDEX)}))
    assert "No sitemap was published within 2d" in cli("status", "--max-age", "2d", code=1).stderr
    assert "--max-age" in cli("status", "--max-age", "soon", code=2).stderr


@pytest.mark.parametrize("path", ["/robots.txt", "/"])
def test_a_503_at_the_start_is_called_maintenance(serve, path):
    site = serve(web(2) | {path: Answer(status=503)})
    with pytest.raises(crawler.CrawlFailed, match="maintenance") as raised:
        listed(site, retries=0)
    assert "--ignore-robots" not in str(raised.value)


@cases(
    ("owner", "name", "error", "words"),
    {
        "memory": (recorder.Recorder, "record", MemoryError(), "Out of memory"),
        "threads": (threading.Thread, "start", RuntimeError("can't start new thread"), "Out of threads"),
    },
)
def test_a_shortage_is_one_sentence_and_a_state_that_resumes(serve, owner, name, error, words):
    site = serve(web(30))
    original = getattr(owner, name)

    def run_short(*arguments):
        if len(site.log) > 1 and threading.current_thread() is threading.main_thread():
            raise error
        return original(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(owner, name, run_short)
        with pytest.raises(crawler.CrawlFailed, match=f"^{words}.*`crawler resume` with fewer --workers.$"):
            listed(site)
    assert not Path("sitemap.xml").exists()
    assert "Wrote 30 URLs" in cli("resume").stderr

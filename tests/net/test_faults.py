"""Slow, broken, hostile and absent servers; and politeness towards them."""

import gzip
import itertools
import statistics
import subprocess
import sys
import threading
import time
import zlib
from pathlib import Path

import pytest
from sites import Answer, drip, html, hub, moved, pages, plain, sequence, web
from tools import cases, cli, cli_process, left_out, listed, rows, urls_in

import crawler
from crawler.crawling import scheduler
from crawler.events import Observer
from crawler.fetch import outage, visit

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
LINKED = html("/behind")


@cases(
    "fault",
    {
        "408": Answer(status=408),
        "429": Answer(status=429),
        "500": Answer(status=500),
        "503": Answer(status=503),
        "no answer": Answer(wire=[]),
        "not HTTP": Answer(wire=[b"not http\r\n\r\n"]),
        "a short body": Answer(wire=[HEAD + b"Content-Length: 500\r\n\r\n<html>"]),
        "no last chunk": Answer(wire=[HEAD + b"Transfer-Encoding: chunked\r\n\r\n6\r\n<html>\r\n"]),
        "cut-off gzip": Answer(gzip.compress(b"<html>" * 999)[:-12], headers={"Content-Encoding": "gzip"}),
    },
)
def test_temporary_faults_are_retried(serve, fault):
    site = serve(hub({"/flaky": sequence(fault, fault, LINKED), "/dead": fault}) | pages("/behind"))
    assert listed(site, retries=2) == {"/", "/flaky", "/behind"}
    assert len(site.asked("/dead")) == 3


def test_early_hints_and_untidy_headers_are_read_past(serve):
    hints = b"HTTP/1.1 103 Early Hints\r\nLink: </s.css>; rel=preload\r\n\r\n"
    untidy = b"P3P CP=x\r\nX-Frame-Options : DENY\r\n" + b"Set-Cookie: a=b\r\n" * 150 + b"X-Robots-Tag:\r\n noindex\r\n"
    answers = {"/hints": Answer(wire=[hints, HEAD + b"\r\n<p>"]), "/untidy": Answer(wire=[HEAD + untidy + b"\r\n<p>"])}
    site = serve(hub(answers))
    assert listed(site, retries=0) == {"/", "/hints"}
    assert left_out(site) == {"/untidy": "noindex"}


def test_a_cached_start_page_does_not_hide_an_outage(serve, monkeypatch):
    monkeypatch.setattr(outage, "MAX_OUTAGE_SECONDS", 0.3)
    paths = [f"/{n}" for n in range(60)]
    site = serve({"/": html(*paths)}, fallback=lambda _: Answer(status=403) if len(site.log) > 20 else html())
    with pytest.raises(crawler.CrawlPaused):
        listed(site, workers=1)
    assert list(left_out(site).values()).count("queued") >= 38


def test_lasting_errors_are_not_retried(serve):
    site = serve(hub({f"/{status}": Answer(status=status) for status in (304, 400, 403, 404, 410)}))
    assert crawler.crawl(site.url).failed == 5
    assert [len(site.asked(f"/{status}")) for status in (304, 400, 403, 404, 410)] == [1] * 5


def test_each_coding_that_is_asked_for_is_read(serve):
    body = LINKED.body.encode()
    codings = [
        ("gzip", gzip.compress(body[:40]) + gzip.compress(body[40:])),
        ("deflate", zlib.compress(body)),
        ("deflate", zlib.compress(body)[2:-4]),
    ]
    site = serve(
        hub({f"/{n}": Answer(data, headers={"Content-Encoding": name}) for n, (name, data) in enumerate(codings)})
    )
    listed(site)
    assert rows(site)["/behind"]["inbound"] == 3


def test_the_deadline_covers_the_whole_request(serve):
    answers = {
        "/head": lambda _: Answer(wire=drip(HEAD + b"X-Slow: ")),
        "/body": lambda _: Answer(wire=drip(HEAD + b"\r\n<html>")),
        "/stream": lambda _: Answer(wire=drip(b"HTTP/1.1 200 OK\r\nContent-Type: audio/mpeg\r\n\r\n")),
    }
    site = serve(hub(answers))
    assert listed(site, timeout=1, retries=0) == {"/"}
    assert left_out(site) == {"/head": "network-error", "/body": "network-error", "/stream": "not-html"}
    assert rows(site)["/body"]["detail"] == "no complete answer within 1 s"


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on a process's data")
@pytest.mark.slow
def test_monsters_are_survived_under_a_memory_cap(serve):
    import resource

    packer = zlib.compressobj(1, wbits=31)
    bomb = b"".join([*(packer.compress(b" " * 10_000_000) for _ in range(60)), packer.flush()])
    answers = {
        "/endless": lambda _: Answer(wire=itertools.chain([HEAD + b"\r\n"], itertools.repeat(b"<p>" * 100_000, 5000))),
        "/bomb": Answer(bomb, headers={"Content-Encoding": "gzip"}),
        "/links": html(*(f"/far/{n}" for n in range(200_000))),
    }
    site = serve(hub(answers | pages("/after")))
    cap = 500 << 20
    said = cli_process(
        "crawl", site.url, "-d", 2, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    ).stderr
    assert set(urls_in(origin=site.origin)) == {"/", "/links", "/after"}
    assert "200,000 depth, 2 too-large" in said


def test_a_server_that_vanishes_and_returns_costs_no_page(serve):
    site = serve(web(150, wait=0.01))

    def restart():
        site.await_requests(40)
        site.vanish()
        time.sleep(1)
        serve(web(150), port=site.server_port)

    threading.Thread(target=restart).start()
    assert listed(site, retries=0) == set(web(150))


@cases(
    "trouble",
    {
        "no answer": Answer(wire=[]),
        "a bad gateway": Answer(status=502),
        "a ban": Answer(status=403),
    },
)
def test_a_lasting_outage_pauses_and_records_no_failure(serve, monkeypatch, trouble):
    monkeypatch.setattr(outage, "MAX_OUTAGE_SECONDS", 0.3)
    answers = web(80)
    site = serve({}, fallback=lambda request: trouble if len(site.log) > 30 else answers[request.path])
    with pytest.raises(crawler.CrawlPaused, match="down"):
        listed(site)
    assert set(left_out(site).values()) == {"queued"}
    assert not Path("sitemap.xml").exists()
    site.answers = answers
    assert listed(site) == set(answers)


def test_resume_stays_paused_while_the_site_is_down(serve):
    site = serve(web(100, wait=0.1))
    with pytest.raises(crawler.CrawlPaused):
        listed(site, time_limit=0.5, retries=0)
    site.vanish()
    assert "refused" in cli("resume", code=3).stderr


@pytest.mark.parametrize("status", [429, 530])
def test_retry_after_holds_every_worker(serve, status):
    site = serve(web(60, wait=0.02))
    site.answers["/5"] = sequence(Answer(status=status, headers={"Retry-After": "1.5"}), site.answers["/5"])
    assert listed(site) == set(web(60))
    refused = site.asked("/5")[0].at
    assert [request.path for request in site.log if 0.7 < request.at - refused < 1.5] == []


def test_a_very_long_wait_fails_the_page_or_pauses_the_crawl(serve):
    later = Answer(status=503, headers={"Retry-After": "3600"})
    site = serve(hub({"/later": later}))
    assert listed(site) == {"/"}
    site.answers["/"] = sequence(site.answers["/"], later)
    with pytest.raises(crawler.CrawlPaused, match="60 minutes"):
        listed(site)


@cases(
    ("robots", "options"),
    {
        "Crawl-delay": ("Crawl-delay: 0.1", {}),
        "--rate": ("", {"rate": 10}),
    },
)
def test_the_pace_holds_for_all_workers_and_their_retries(serve, robots, options):
    site = serve(web(6) | {"/5": Answer(status=500), "/robots.txt": plain(f"User-agent: *\n{robots}")})
    began = time.monotonic()
    listed(site, **options)
    assert len(site.log) >= 10
    assert site.log[-1].at - began >= 0.1 * (len(site.log) - 1)


@cases(
    ("answer", "advice"),
    {
        "a timeout": (Answer(status=408), "--ignore-robots"),
        "a refusal": (Answer(status=429), "later"),
        "an error": (Answer(status=500), "--ignore-robots"),
        "Cloudflare without its origin": (Answer(status=522), "has an outage"),
        "a challenge": (Answer(status=403, headers={"cf-mitigated": "challenge"}), "through the firewall"),
        "one with a 2xx": (Answer(status=202, headers={"x-amzn-waf-action": "challenge"}), "through the firewall"),
    },
)
def test_robots_txt_that_fails_stops_the_run(serve, answer, advice):
    site = serve(web(3) | {"/robots.txt": answer})
    with pytest.raises(crawler.CrawlFailed, match=rf"robots\.txt.*{advice}"):
        listed(site, retries=1)
    assert site.paths() == []


def test_robots_txt_that_is_too_large_before_it_is_unpacked_is_read_as_far_as_it_goes(serve):
    body = gzip.compress(b"User-agent: *\nDisallow: /1\n") + gzip.compress(b"") * 60_000
    site = serve(web(3) | {"/robots.txt": Answer(body, headers={"Content-Encoding": "gzip"})})
    assert listed(site) == {"/", "/2"}


def test_robots_txt_is_followed_elsewhere_without_credentials(serve):
    other = serve({"/rules": plain("User-agent: mybot\nDisallow: /1")})
    site = serve(web(4) | {"/robots.txt": moved(other.url + "rules")})
    assert listed(site, auth="a:b", user_agent="MyBot/2", allow_host="127.0.0.1") == {"/", "/2", "/3"}
    assert (other.log[0].headers["Authorization"], other.log[0].headers["User-Agent"]) == (None, "MyBot/2")


@pytest.mark.slow
def test_robots_txt_is_read_again_during_a_long_crawl(serve, monkeypatch):
    monkeypatch.setattr(scheduler, "ROBOTS_SECONDS", 1.5)
    site = serve(web(12, wait=0.2) | {"/robots.txt": sequence(plain(""), plain("User-agent: *\nDisallow: /1$"))})
    assert listed(site, workers=1) == set(web(12)) - {"/1", "/4", "/5", "/6"}
    assert len(site.paths()) == len(set(site.paths()))


def test_stacked_codings_are_undone(serve):
    body = gzip.compress(zlib.compress(LINKED.body.encode()))
    site = serve({"/": Answer(body, headers={"Content-Encoding": "deflate, gzip"}), **pages("/behind")})
    assert listed(site) == {"/", "/behind"}


@cases(
    "answer",
    {
        "a coding that is not known": Answer(b"\x01\x02", headers={"Content-Encoding": "compress"}),
        "gzip that no header names": Answer(gzip.compress(LINKED.body.encode())),
    },
)
def test_a_page_that_cannot_be_read_has_failed_and_keeps_its_links(serve, answer):
    site = serve(hub({"/old": LINKED}) | pages("/behind"))
    listed(site)
    site.answers |= hub({"/old": answer, "/new": answer})
    assert listed(site) == {"/", "/old", "/behind"}
    assert left_out(site) == {"/new": "network-error"}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on a process's data")
def test_a_page_too_big_for_the_memory_is_not_read_in_part():
    # Outside a crawl, where any of its threads could be the one to run out.
    program = """
import resource
from crawler.parse.tree import parse_tree

resource.setrlimit(resource.RLIMIT_DATA, (300 << 20, 300 << 20))
try:
    parse_tree(b"<p a b c d>" * 1_500_000)
except MemoryError:
    print("refused")
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "refused\n"


def test_a_page_too_big_for_the_memory_fails_alone(serve, monkeypatch):
    site = serve(hub(pages("/big", "/after")))
    parse_page = visit.parse_page

    def run_short(url, *arguments):
        if url.endswith("/big"):
            raise MemoryError
        return parse_page(url, *arguments)

    warnings = []
    monkeypatch.setattr(visit, "parse_page", run_short)
    monkeypatch.setattr(Observer, "warn", warnings.append)
    assert listed(site) == {"/", "/after"}
    assert "Out of memory for some pages" in warnings[0]
    assert rows(site)["/big"]["detail"] == "the page could not be read: out of memory"


@pytest.mark.slow
def test_an_origin_that_chokes_gets_fewer_requests_at_once_and_the_summary_says_so(serve):
    answers, busy, loads = web(70), [], []

    def choke(request):
        busy.append(request)
        loads.append(len(busy))
        time.sleep(0.02 * len(busy) ** 2)
        busy.pop()
        return answers[request.path]

    said = cli("crawl", serve({}, fallback=choke).url).stderr
    assert "Wrote 70 URLs" in said
    assert "through slow answers" in said
    assert statistics.median(loads[-30:]) <= 3


def test_the_size_limit_holds_between_stacked_codings(serve):
    empty_members = gzip.compress(gzip.compress(b"") * 100_000)
    site = serve(hub({"/bomb": Answer(empty_members, headers={"Content-Encoding": "gzip, gzip"})}))
    listed(site, max_page_size=1)
    assert left_out(site) == {"/bomb": "too-large"}

"""URLs that always fail hold up neither the other pages nor the sitemap."""

from contextlib import suppress

import pytest
from sites import Answer, html, hub, pages, web
from tools import cli, left_out, listed, status, urls_in

import crawler

BROKEN = {f"/broken/{number}": Answer(status=500) for number in range(21)}
GOOD = pages(*(f"/{number}" for number in range(40)))


def test_earlier_failures_are_retried_after_all_else(serve):
    site = serve(web(40) | {"/1": Answer(status=500)})
    listed(site, retries=0)
    site.answers = web(40)
    site.log.clear()
    assert listed(site, workers=1) == set(web(40))
    assert site.paths().index("/1") == len(site.paths()) - 1


@pytest.mark.slow
def test_a_crawl_with_only_retries_left_publishes_at_the_time_limit(serve):
    site = serve(hub({"/hangs": Answer(status=500)} | GOOD))
    listed(site, retries=0)
    site.answers |= {"/hangs": Answer(wait=30), "/39": html("/new"), **pages("/new")}
    assert listed(site, time_limit=3) == {"/", "/new", *GOOD}
    assert status()["state"] == "finished"


def test_urls_that_hang_do_not_use_up_every_night(serve):
    hanging = {f"/hangs/{number}": Answer(wait=30) for number in range(4)}
    site = serve(hub(hanging | GOOD))
    for _night in range(8):
        with suppress(crawler.CrawlPaused):
            crawler.crawl(site.url, workers=2, timeout=0.3, retries=20, time_limit=1.5)
            break
    assert set(urls_in(origin=site.origin)) == {"/", *GOOD}


@pytest.mark.slow
def test_a_time_limit_shorter_than_the_timeout_still_gets_to_the_end(serve):
    hanging = {f"/hangs/{number}": Answer(wait=30) for number in range(2)}
    site = serve(hub(hanging | GOOD))
    with pytest.raises(crawler.CrawlPaused):
        listed(site, workers=2, time_limit=1)
    for _night in range(3):
        with suppress(crawler.CrawlPaused):
            listed(site, workers=2, time_limit=1.5)
            break
    assert left_out(site) == dict.fromkeys(hanging, "network-error")


@pytest.mark.slow
def test_retries_that_hang_take_turns_behind_the_others_and_stop_counting(serve):
    silent = dict.fromkeys(BROKEN, Answer(wire=[]))
    site = serve(hub(silent | {"/new": Answer(status=500)}))
    listed(site, retries=0, force=True)
    site.answers |= dict.fromkeys(BROKEN, Answer(wait=30)) | pages("/new")
    turns = []
    for _night in range(2):
        site.log.clear()
        assert listed(site, workers=2, time_limit=1) == {"/", "/new"}
        turns += [path for path in site.paths() if path in BROKEN]
    assert len(turns) == len(set(turns)) == 4


def test_pages_that_cannot_be_read_never_become_broken_links(serve):
    site = serve(hub(dict.fromkeys(BROKEN, Answer("?", headers={"Content-Encoding": "compress"})) | GOOD))
    for _night in range(2):
        with pytest.raises(crawler.PublishRefused, match="21 of 62 pages failed"):
            listed(site)


def test_max_pages_does_not_keep_a_failed_page_from_its_retry(serve):
    site = serve(web(40) | {"/1": Answer(status=500)})
    assert "/1" not in listed(site, max_pages=5, retries=0)
    site.answers = web(40)
    assert "/1" in listed(site, max_pages=5)


def test_urls_that_never_worked_are_broken_links_from_the_second_crawl(serve):
    site = serve(hub(BROKEN | GOOD))
    assert "--max-failing" in cli("crawl", site.url, "--retries", 0, code=4).stderr
    assert "21 of 62 URLs have never worked" in cli("crawl", site.url, "--retries", 0, "-q").stderr
    assert left_out(site) == dict.fromkeys(BROKEN, "http-error")
    assert "broken link" in cli("why", "/broken/1").stdout
    site.answers |= pages(*BROKEN)
    assert len(listed(site)) == 62


def test_pages_that_once_worked_keep_counting_until_max_failing_allows_them(serve):
    site = serve(hub(pages(*BROKEN) | GOOD))
    listed(site)
    site.answers |= BROKEN
    for _night in range(2):
        with pytest.raises(crawler.PublishRefused, match="21 of 62 pages failed"):
            listed(site, retries=0)
    assert len(listed(site, retries=0, max_failing=34)) == 62


@pytest.mark.parametrize(("flag", "pattern"), [("--exclude", r"/\d+$"), ("--include", "/1$")])
def test_a_pattern_that_takes_away_much_of_the_sitemap_earns_one_warning(serve, flag, pattern):
    site = serve(hub(GOOD))
    listed(site)
    assert f"are now ruled out (40 by {flag})" in cli("crawl", site.url, flag, pattern, "-q").stderr
    assert cli("crawl", site.url, flag, pattern, "-q").stderr == ""


def test_the_time_limit_pauses_a_crawl_that_has_its_pages_but_is_not_checked_yet(serve):
    site = serve(hub(pages("/a", "/b") | {"/slow": html(wait=30)}))
    with pytest.raises(crawler.CrawlPaused):
        listed(site, max_pages=3, time_limit=1)

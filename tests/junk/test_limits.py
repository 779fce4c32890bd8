import re
import shlex

from sites import html, moved, pages
from tools import cli, left_out, listed, urls_in

from crawler.junk import limits


def pasted_flags(said):
    return [word for line in re.findall(r"--exclude .*", said) for word in shlex.split(line)]


def answer_with_more(request):
    return html("more/", text=request.path[1:])


def test_a_repeating_path_ends_and_its_line_can_be_pasted(serve):
    site = serve({"/": html("/e/")}, fallback=answer_with_more)
    said = cli("crawl", site.url).stderr
    assert len(urls_in()) == 5
    assert "Trap" not in cli("crawl", site.url, *pasted_flags(said)).stderr
    assert set(urls_in(origin=site.origin)) == {"/", "/e/", "/e/more/"}


def test_no_line_is_offered_for_a_trap_that_is_the_only_way_to_a_page(serve):
    site = serve({"/": html("/e/"), "/e/more/more/": html("more/", "/a"), **pages("/a")}, fallback=answer_with_more)
    said = cli("crawl", site.url).stderr
    assert "do not exclude it" in " ".join(said.split())
    assert pasted_flags(said) == []


def test_a_catch_all_page_is_not_followed_down(serve):
    same = html("/d/", "x")
    site = serve(
        {"/": html("/e/", "/d"), "/d": same, "/d/": same, **pages("/x", "/d/x")}, fallback=html("a/", "b/", "/e/rooted")
    )
    assert listed(site) == {"/", "/d", "/d/", "/x", "/d/x", "/e/", "/e/a/", "/e/b/", "/e/rooted"}
    assert set(left_out(site).values()) == {"trap"}


def test_an_endless_calendar_ends_unless_depth_allows_it(serve, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LEVELS", 30)
    site = serve({"/": html("/m/1")}, fallback=lambda request: html(f"/m/{int(request.path[3:]) + 1}"))
    assert len(listed(site)) == 30
    assert left_out(site) == {"/m/30": "trap"}
    assert len(listed(site, depth=40)) == 40


def test_an_endless_redirect_chain_ends(serve):
    site = serve({"/": html("/r0")}, fallback=lambda request: moved(f"/r{int(request.path[2:]) + 1}"))
    assert listed(site) == {"/"}
    assert left_out(site)["/r21"] == "trap"

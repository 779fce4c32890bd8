"""A site cannot send the crawler to another service of the machine. Every server here is the test's own."""

import socket

import pytest
from sites import Answer, html, hub, moved, pages, plain, web
from tools import cases, cli, findings, listed

import crawler
from crawler.net import internals
from crawler.urls.hosts import is_private

SECRET = plain("PASSWORD=hunter2\nhttp://hunter2 .test/")


def index_of(*urls):
    parts = "".join(f"<sitemap><loc>{url}</loc></sitemap>" for url in urls)
    return plain(f'<sitemapindex xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{parts}</sitemapindex>')


@cases("host", {"an address": "127.0.0.1", "a name": "localhost"})
def test_robots_txt_is_not_followed_there_until_that_is_allowed(serve, host):
    inside = serve({"/rules": plain("User-agent: *\nDisallow: /1")})
    place = f"{host}:{inside.server_port}"
    site = serve(web(3) | {"/robots.txt": moved(f"http://{place}/rules")})
    with pytest.raises(crawler.CrawlFailed, match=f"--allow-host {place}"):
        listed(site)
    assert inside.connections == []
    assert listed(site, allow_host=place) == {"/", "/2"}


def test_a_name_is_judged_by_the_address_that_it_is_connected_to(serve, monkeypatch):
    """127.0.0.1 stands for a public address here. Any later lookup of the name would give another."""
    inside = serve({"/rules": plain("User-agent: *\nDisallow: /1")})
    answers = iter([["127.0.0.2", "127.0.0.1"]])
    look_up = socket.getaddrinfo

    def getaddrinfo(host, *more, **keywords):
        addresses = next(answers, ["127.0.0.2"]) if host == "cdn.test" else [host]
        return [found for address in addresses for found in look_up(address, *more, **keywords)]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    monkeypatch.setattr(internals, "is_private", lambda host: host != "127.0.0.1" and is_private(host))
    site = serve(web(3) | {"/robots.txt": moved(f"http://cdn.test:{inside.server_port}/rules")})
    assert listed(site) == {"/", "/2"}
    assert inside.log[0].headers["Host"] == f"cdn.test:{inside.server_port}"
    with pytest.raises(crawler.CrawlFailed, match=r"--allow-host cdn\.test"):
        listed(site)


def test_nor_is_a_sitemap_line_a_part_or_a_sources_redirect(serve):
    inside = serve({}, fallback=SECRET)
    answers = {"/robots.txt": plain(f"Sitemap: {inside.url}a\nSitemap: /index.xml"), "/moved": moved(inside.url)}
    site = serve(web(2) | answers | {"/index.xml": index_of(inside.url + "part")})
    assert "--allow-host" in cli("audit", site.url, code=1).stdout
    assert "--allow-host" in cli("check", site.url + "index.xml", code=1).stdout
    for source in ("moved", "index.xml"):
        with pytest.raises(ValueError, match="--allow-host"):
            listed(site, from_sitemap=site.url + source)
    assert inside.connections == []


def test_a_source_that_the_user_names_may_be_anywhere(serve):
    site = serve(web(2) | pages("/unlinked"))
    lists = serve({"/urls.csv": plain(f"url,note\n{site.origin}/unlinked,x")})
    assert listed(site, from_sitemap=lists.url + "urls.csv") == {"/", "/1", "/unlinked"}


def test_behind_a_proxy_only_what_is_plainly_private_is_refused(serve):
    inside = serve({})
    proxy = serve({"http://site.test/": html(), "http://site.test/robots.txt": moved("http://cdn.test/rules")})
    assert crawler.crawl("http://site.test/", proxy=proxy.origin).listed == 1
    proxy.answers["http://site.test/robots.txt"] = moved(inside.url)
    with pytest.raises(crawler.CrawlFailed, match="--allow-host"):
        crawler.crawl("http://site.test/", proxy=proxy.origin)
    assert (len(proxy.asked("http://cdn.test/rules")), proxy.asked(inside.url)) == (1, [])


def test_what_another_origin_answers_is_quoted_only_if_it_is_a_sitemap(serve):
    answers = {"/env": SECRET, "/xml": plain("<hunter2><a></hunter2>"), "/away": moved("hunter2:x")}
    other = serve(answers | {"/csv": plain("a;b\nhunter2;2"), "/map": plain("http://site.test/a\nquoted")})
    urls = [other.origin + path for path in other.answers]
    site = serve(web(2) | {"/sitemap.xml": index_of(*urls), "/list": moved(other.url + "csv")})
    allowed = ("--allow-host", "127.0.0.1")
    said = cli("audit", site.url, *allowed, code=1).stdout + str(findings(site, "audit.db"))
    said += cli("check", site.url + "sitemap.xml", "--all", *allowed, code=1).stdout
    said += cli("crawl", site.url, "--from-sitemap", site.url + "list", *allowed, code=2).stderr
    assert ("hunter2" in said, "'quoted'" in said) == (False, True)


@pytest.mark.slow
def test_a_rendered_page_cannot_reach_it_either_and_a_warning_says_so(serve, chromium):
    inside = serve({}, fallback=Answer())
    code = f"""fetch("{inside.url}", {{method: "POST", mode: "no-cors"}}); new WebSocket("ws{inside.url[4:]}");
        navigator.sendBeacon("{inside.url}"); window.open("{inside.url}")"""
    markup = f"<script src={inside.url}a.js></script><iframe src={inside.url}></iframe><script>{code}</script>"
    site = serve(hub({"/a": html(text=markup)}))
    said = cli("crawl", site.url, "--render").stderr
    assert (inside.connections, f"--allow-host 127.0.0.1:{inside.server_port}" in said) == ([], True)


@pytest.mark.slow
def test_what_a_rendered_page_asks_of_the_site_counts_toward_the_rate(serve, chromium):
    script = "<script>for (const n of [1, 2, 3, 4, 5]) fetch('/data?' + n)</script>"
    site = serve(hub({f"/{name}": html(text=name + script) for name in ("roses", "tulips")}), fallback=plain(""))
    listed(site, render=True, rate=10)
    times = [request.at for request in site.log if request.path.startswith("/data")]
    assert len(times) == 10
    assert times[-1] - times[0] > 0.7


def test_chromium_has_its_sandbox_unless_it_cannot_or_is_told_not_to(monkeypatch):
    from crawler.browser import chromium

    monkeypatch.setattr("os.geteuid", lambda: 1000)
    monkeypatch.delenv("CRAWLER_SANDBOX", raising=False)
    assert chromium.uses_sandbox()
    assert "CRAWLER_SANDBOX=off" in chromium.why_not_started("Target closed\nNo usable sandbox!")
    assert "Install it" in chromium.why_not_started("Target closed\nchromium --enable-sandbox-logging")
    monkeypatch.setenv("CRAWLER_SANDBOX", "off")
    assert not chromium.uses_sandbox()
    monkeypatch.delenv("CRAWLER_SANDBOX")
    monkeypatch.setattr("os.geteuid", lambda: 0)
    assert not chromium.uses_sandbox()

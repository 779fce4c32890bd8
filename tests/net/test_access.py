"""Finding the site, TLS, proxies and credentials."""

import base64
import shutil
import ssl
import subprocess
from pathlib import Path

import pytest
import trustme
from sites import Answer, drip, html, moved, pages, web
from tools import cases, cli, listed, urls_in

import crawler


@pytest.fixture
def secure(serve):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path("ca.pem")
    site = serve(web(5), tls=context)
    site.https = site.origin.replace("http:", "https:")
    return site


@cases(
    "scheme",
    {
        "https": "https://",
        "no scheme": "",
    },
)
def test_an_untrusted_certificate_is_said_plainly_and_not_retried(secure, scheme):
    said = cli("crawl", scheme + secure.https.removeprefix("https://"), code=1).stderr
    assert "certificate is not trusted" in said
    assert "--ca-bundle" in said
    assert secure.log == []
    assert len(secure.connections) == (1 if scheme else 2)


@cases(
    "flags",
    {
        "by its bundle": ["--ca-bundle", "ca.pem"],
        "unchecked": ["-k"],
        "by the environment": [],
    },
)
def test_a_private_authority_can_be_trusted(secure, flags, monkeypatch):
    if not flags:
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", "ca.pem")
    assert cli("crawl", secure.https, "-q", *flags).stderr == ""
    assert set(urls_in(origin=secure.https)) == set(web(5))


def test_http_that_redirects_to_https_makes_that_the_site(secure):
    home = html(secure.origin + "/1", "/slow")
    secure.answers["/"] = lambda request: home if request.secure else moved(secure.https)
    secure.answers["/slow"] = lambda _: Answer(wire=drip(b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n\r\n"))
    assert crawler.crawl(secure.url, ca_bundle="ca.pem", timeout=1, retries=0).site == secure.https
    assert set(urls_in(origin=secure.https)) == {"/", "/1", "/4"}


def test_a_site_that_was_https_never_falls_back_to_http(secure):
    typed = secure.https.removeprefix("https://")
    crawler.crawl(typed, ca_bundle="ca.pem")
    secure.tls = None
    secure.log.clear()
    with pytest.raises(crawler.CrawlFailed):
        crawler.crawl(typed, ca_bundle="ca.pem", auth="ann:pw", retries=0, timeout=2)
    assert secure.log == []


def test_a_url_without_a_scheme_falls_back_to_http(serve):
    site = serve(web(3))
    assert crawler.crawl(site.origin.removeprefix("http://")).site == site.origin


def test_a_start_redirect_may_lead_to_a_subdomain_but_not_away(serve):
    proxy = serve({"http://a.test/": moved("http://en.a.test/"), "http://b.test/": moved("http://c.test/x")})
    proxy.answers |= {
        "http://en.a.test/": html("https://www.en.a.test/x", "http://a.test/y"),
        **pages("http://en.a.test/x"),
    }
    with pytest.raises(crawler.CrawlFailed, match=r"another site, http://c\.test/x"):
        crawler.crawl("http://b.test", proxy=proxy.origin)
    for _night in range(2):
        crawler.crawl("http://a.test", proxy=proxy.origin.replace("//", "//ann:pw@"))
    assert set(urls_in()) == {"http://en.a.test/", "http://en.a.test/x"}
    assert proxy.log[-1].headers["Proxy-Authorization"] == "Basic YW5uOnB3"
    assert b"ann:pw" not in Path("crawl.db").read_bytes()


def test_several_start_urls_must_share_a_site(serve):
    site = serve(pages("/", "/island"))
    assert crawler.crawl([site.url, site.url + "island", site.url + "gone"]).listed == 2
    with pytest.raises(ValueError, match="different sites"):
        crawler.crawl(site.url, "http://127.0.0.1:9/")


@pytest.mark.parametrize("way", ["flag", "url", "variable", "file"])
def test_credentials_reach_the_site_and_nothing_else(serve, monkeypatch, way):
    token, answers = base64.b64encode(b"ann:s3cr@t").decode(), web(30, wait=0.1)
    site = serve(
        {}, fallback=lambda r: answers[r.path] if r.headers["Authorization"] == f"Basic {token}" else Answer(status=401)
    )
    Path("headers").write_text(f"authorization: Basic {token}\nAccept-Language: nl\n")
    flags = {"flag": ["--auth", "ann:s3cr@t"], "file": ["-H", "@headers"]}.get(way, [])
    if way == "variable":
        monkeypatch.setenv("CRAWLER_AUTH", "ann:s3cr@t")
    url = site.url.replace("//", "//ann:s3cr%40t@") if way == "url" else site.url
    said = cli("crawl", url, "-v", "-w", 1, "--time-limit", 1, *flags, code=3).stderr
    kept = said.encode() + b"".join(path.read_bytes() for path in Path().glob("crawl.db*"))
    assert b"s3cr" not in kept
    assert token.encode() not in kept
    monkeypatch.delenv("CRAWLER_AUTH", raising=False)
    assert ("--header Authorization" if way == "file" else "--auth") in cli("resume", code=2).stderr
    cli("resume", "-w", 8, *(flags or ["--auth", "ann:s3cr@t"]))
    assert len(urls_in()) == 30


def test_the_user_agent_is_honest(serve):
    site = serve(web(2))
    listed(site)
    assert {request.headers["User-Agent"].split()[0] for request in site.log} == {
        f"sitemap-crawl/{crawler.__version__}"
    }


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_an_authority_as_openssl_makes_it_is_trusted_on_every_python(serve):
    """It has no keyUsage, which Python 3.13 asks for by default."""
    new_key = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    subprocess.run(f"{new_key} -subj /CN=Authority -keyout ca.key -out ca.pem".split(), check=True)
    names = "-subj /CN=site -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(f"{new_key} {names} -CA ca.pem -CAkey ca.key -keyout site.key -out site.pem".split(), check=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain("site.pem", "site.key")
    url = serve(web(3), tls=context).url.replace("http:", "https:")
    assert crawler.crawl(url, ca_bundle="ca.pem").listed == 3

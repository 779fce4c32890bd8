"""Publishing to a real S3 server."""

import gzip
import itertools
import sys
import tempfile
from pathlib import Path

import pytest
from buckets import SECRET
from sitemaps.samples import S, save
from sites import NOINDEX, Answer, html, hub, pages
from tools import cases, cli, status

from crawler import CrawlFailed, crawl, write_sitemap
from crawler.publish.bucket import describe

PATHS = [f"/page-{number:02}" for number in range(0, 22, 2)]


def urls_of(site):
    return {site.origin + path for path in site.answers}


def test_parts_go_first_with_their_type_and_only_if_they_changed(serve, bucket):
    site = serve(hub(pages(*PATHS)))
    output = f"{bucket.url}maps/sitemap.xml"
    flags = ["-o", output, "--urls-per-file", 4, "--no-priority"]
    parts = [f"maps/sitemap-{number}.xml" for number in (1, 2, 3)]
    assert f"Wrote 12 URLs to {output}" in cli("crawl", site.url, *flags).stderr
    assert bucket.take_uploads() == ["maps/sitemap.xml.pending", *parts, "maps/sitemap.xml"]
    assert {bucket.content_type(key) for key in bucket.names()} == {"application/xml"}
    assert "Nothing to rewrite" in cli("crawl", site.url, *flags).stderr
    assert bucket.take_uploads() == []
    site.answers = hub(pages(*PATHS[:-1]))
    cli("crawl", site.url, *flags)
    assert bucket.take_uploads() == [parts[2], "maps/sitemap.xml"]
    site.answers = hub(pages(*PATHS[:7]))
    cli("crawl", site.url, *flags)
    assert bucket.log[-3:] == [
        ("PUT", "maps/sitemap.xml"),
        ("DELETE", parts[2]),
        ("DELETE", "maps/sitemap.xml.pending"),
    ]
    assert (bucket.names(), bucket.served("maps/sitemap.xml")) == ([*parts[:2], "maps/sitemap.xml"], urls_of(site))
    assert SECRET.encode() not in Path("crawl.db").read_bytes()


def test_gzip_and_text_have_their_types(bucket):
    assert write_sitemap([S], f"{bucket.url}a.xml", gzip=True) == [f"{bucket.url}a.xml.gz"]
    write_sitemap([S], f"{bucket.url}b.txt")
    assert S.encode() in gzip.decompress(bucket.get("a.xml.gz"))
    assert list(map(bucket.content_type, bucket.names())) == ["application/gzip", "text/plain; charset=utf-8"]


def test_the_guard_reads_another_tools_sitemap_there(serve, bucket):
    site = serve(hub(pages(*PATHS)))
    bucket.put("parts/a.txt", "\n".join(urls_of(site)).encode())
    index = f'<sitemapindex xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"><sitemap><loc>{site.url}parts/a.txt'
    bucket.put("sitemap.xml", f"{index}</loc></sitemap></sitemapindex>".encode())
    site.answers |= dict.fromkeys(PATHS, html(head=NOINDEX))
    refusal = cli("crawl", site.url, "-o", f"{bucket.url}sitemap.xml", code=4).stderr
    assert f"11 of the 12 URLs in {bucket.url}sitemap.xml" in refusal
    assert bucket.take_uploads() == []
    cli("finalize", "--force")
    assert (bucket.served(), status()["listed"]) == ({site.url}, 1)


def test_build_has_the_guard_there(bucket):
    write_sitemap([S + path for path in PATHS], f"{bucket.url}sitemap.xml")
    save("list.txt", f"{S}/only")
    cli("build", "list.txt", "-o", f"{bucket.url}sitemap.xml", code=4)
    assert len(bucket.served()) == len(PATHS)


def test_an_old_sitemap_that_may_not_be_read_is_not_taken_for_none(serve, bucket):
    site = serve(hub(pages(*PATHS)))
    crawl(site.url, output=f"{bucket.url}sitemap.xml", urls_per_file=4)
    bucket.denies = lambda method, key: method == "GET" and key == "sitemap-2.xml"
    bucket.take_uploads()
    with pytest.raises(CrawlFailed, match="Access Denied"):
        crawl(site.url, output=f"{bucket.url}sitemap.xml")
    assert bucket.take_uploads() == []


@cases(
    ("spoil", "key", "message"),
    {
        "no right to write": (lambda method, key: method == "PUT", "sitemap.xml", "Access Denied"),
        "no right to delete": (lambda method, key: method == "DELETE", "sitemap.xml", "Access Denied"),
        "no right to read": (lambda method, key: method == "GET", "robots.txt", "Access Denied"),
        "another kind of file": (lambda method, key: False, "robots.txt", "robots.txt is no sitemap"),
        "a folder": (lambda method, key: False, "images", "it is a folder"),
        "the bucket itself": (lambda method, key: False, "", "it is a folder"),
    },
)
def test_it_is_checked_before_any_request(serve, bucket, spoil, key, message):
    site = serve(hub({}))
    bucket.put("robots.txt", b"User-agent: *")
    bucket.put("images/a.png", b"x")
    bucket.denies = spoil
    assert message in cli("crawl", site.url, "-o", bucket.url + key, code=2).stderr
    assert (site.log, bucket.get("robots.txt")) == ([], b"User-agent: *")


def test_a_killed_runs_scratch_folder_is_removed_by_the_next(bucket, spawn, monkeypatch):
    scratch = Path("scratch").absolute()
    scratch.mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    save("list.txt", S)
    command = ["build", "list.txt", "-o", f"{bucket.url}sitemap.xml"]
    process = spawn(*command)
    bucket.before_write = lambda key: key == "sitemap.xml" and (process.kill() or True)
    process.wait(60)
    assert any(path.is_dir() for path in scratch.iterdir())
    bucket.mend()
    cli(*command)
    assert list(scratch.iterdir()) == []


def test_a_missing_bucket_is_not_made(serve, bucket):
    site = serve(hub({}))
    assert "does not exist" in cli("crawl", site.url, "-o", "s3://mistyped/sitemap.xml", code=2).stderr
    assert (site.log, bucket.ask("HEAD", "/mistyped").status) == ([], 404)


@cases("flag", {"the output": "--output", "the state": "--keep-state"})
@cases(("scheme", "package"), {"S3": ("s3", "s3fs"), "Google": ("gs", "gcsfs"), "Azure": ("az", "adlfs")})
def test_without_the_extra_it_says_what_to_install(serve, monkeypatch, flag, scheme, package):
    monkeypatch.setitem(sys.modules, package, None)
    site = serve(hub({}))
    said = cli("crawl", site.url, flag, f"{scheme}://bucket/file", code=2).stderr
    assert "'.[bucket]'" in said and package in said
    assert (site.log, list(Path().iterdir())) == ([], [])


@cases("url", {"a key": "s3://id:hid/den@bucket/a.xml", "a signature": "az://box/a.xml?sig=hidden"})
def test_credentials_in_a_url_are_refused_and_not_shown(url):
    assert "hid" not in cli("crawl", "http://127.0.0.1:9/", "-o", url, code=2).stderr


def test_a_librarys_message_loses_its_credentials():
    error = ConnectionError('Cannot reach "https://ann:pw@store.test/a?sig=hidden&b=1".\nTry again.')
    assert describe(error) == 'Cannot reach "https://store.test/a". Try again'
    assert describe(ValueError("Invalid endpoint: ann:pw@store.test")) == "Invalid endpoint: store.test"


def test_a_page_that_changes_its_language_is_served_at_every_write(serve, bucket):
    def in_language(language, name):
        return Answer(f'<html lang="{language}"><title>{name}</title><p>All about {name}</p></html>')

    site = serve(hub({"/a": in_language("de", "a"), "/b": in_language("de", "b"), "/c": in_language("fr", "c")}))
    options = {"output": f"{bucket.url}sitemap.xml", "split_by": "language"}
    crawl(site.url, **options)
    site.answers["/b"] = in_language("fr", "b")
    served = []
    bucket.before_write = lambda key: served.append(bucket.served())
    crawl(site.url, **options)
    assert bucket.served("sitemap-fr-1.xml") == {f"{site.url}b", f"{site.url}c"}
    assert served == [urls_of(site)] * len(served) != []


@cases("flags", {"a part splits": [], "the parts are divided anew": ["--fresh"]}, quick=0)
def test_a_connection_that_is_lost_at_any_write_leaves_a_whole_sitemap(serve, bucket, flags):
    old, new = hub(pages(*PATHS)), hub(pages(*PATHS[:7], "/page-01", "/page-03", "/page-11"))
    site = serve(old)
    staying = {site.origin + path for path in old.keys() & new.keys()}
    for writes in itertools.count():
        key = f"{writes}/sitemap.xml"
        options = {"db": f"{writes}.db", "output": bucket.url + key, "urls_per_file": 4}
        site.answers = old
        crawl(site.url, **options)
        site.answers = new
        counter = itertools.count()
        bucket.before_write = lambda key, counter=counter, last=writes: "probe" not in key and next(counter) == last
        try:
            crawl(site.url, fresh=bool(flags), **options)
        except CrawlFailed as failure:
            assert "`crawler finalize`" in str(failure)
        else:
            break
        finally:
            bucket.mend()
        assert staying <= bucket.served(key)
        names = crawl(site.url, **options | {"db": f"{writes}-lost.db"} if writes % 2 else options).paths
        assert bucket.served(key) == urls_of(site)
        assert {bucket.url + name for name in bucket.names() if name.startswith(f"{writes}/")} == set(names)
    assert writes >= 7

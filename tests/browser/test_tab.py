"""Pages one after another in a real Chromium: what each leaves for the next, and when it is known to have finished."""

import json
import math
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import quote

import pytest
from lxml import html as lxml_html
from sites import Answer, plain, until
from tools import cases

from crawler.browser import settling
from crawler.browser.subresources import FetchedPage
from crawler.config.options import Options
from crawler.net.client import HttpClient
from crawler.net.failures import FetchError
from crawler.net.settings import http_settings

SCRIPT = {"Content-Type": "text/javascript"}
HOUR = {"Cache-Control": "max-age=3600"}

# The timer keeps a page pending until its code has finished, however slow the machine.
PAGE = """<!doctype html><body>{markup}<script>(async () => {{
    let timer;
    (function hold() {{ timer = setTimeout(hold, 50) }})();
    const done = request => new Promise(resolve => {{ request.onsuccess = resolve }});
    const result = await (async () => {{ {code} }})();
    document.title = JSON.stringify([result]);
    clearTimeout(timer);
}})()</script>"""

LOOK = """return {
    cookie: document.cookie,
    local: localStorage.length,
    session: sessionStorage.length,
    name: window.name,
    history: [history.length - 2, history.state, document.referrer].find(each => each),
    opener: Boolean(window.opener),
    databases: (await indexedDB.databases()).length,
    caches: (await caches.keys()).length,
    files: (await Array.fromAsync((await navigator.storage.getDirectory()).keys())).length,
    buckets: (await navigator.storageBuckets.keys()).length,
    locks: (await navigator.locks.query()).held.length,
}"""

WRITE = "document.cookie = 'a=1'; localStorage.a = sessionStorage.a = window.name = 1; indexedDB.open('a');"
KEEP_WRITING = "setInterval(() => indexedDB.open(String(Math.random())), 20);"


class Reader:
    def __init__(self):
        from crawler.browser.chromium import Browser

        self.client = HttpClient(http_settings(Options(timeout=120, allow_host=("127.0.0.1", "localhost"))))
        self.browser = Browser(self.client, lambda: 0)

    def render(self, site, markup, seconds=90, cookies=()):
        document = FetchedPage(site.url + "page", markup.encode(), None, cookies)
        return lxml_html.fromstring(self.browser.render(document, 10**7, seconds).html.decode())

    def run(self, site, code="", markup="", **options):
        page = self.render(site, PAGE.format(markup=markup, code=code), **options)
        return json.loads(page.findtext(".//title"))[0]

    def leftovers(self, site):
        return {name: value for name, value in self.run(site, LOOK).items() if value}


@pytest.fixture(scope="module")
def reader(chromium):
    reader = Reader()
    yield reader
    reader.browser.close()
    reader.client.close()


@pytest.fixture
def opened(reader, monkeypatch):
    """The tabs that pages were loaded in, in order."""
    from crawler.browser import tab

    tabs, visit = [], tab.Tab.visit

    async def note(self, *arguments):
        tabs.append(self)
        return await visit(self, *arguments)

    monkeypatch.setattr(tab.Tab, "visit", note)
    monkeypatch.setattr(tab, "RESET_SECONDS", 60)
    return tabs


@pytest.mark.slow
@cases(
    "code",
    {
        "cookies and web storage": WRITE,
        "IndexedDB": "await done(indexedDB.open('a'))",
        "Cache Storage": "await (await caches.open('a')).put('/a', new Response('a'))",
        "files": "await (await navigator.storage.getDirectory()).getFileHandle('a', {create: true})",
        "buckets": "await (await navigator.storageBuckets.open('a')).caches.open('a')",
        "a lock": "navigator.locks.request('a', () => new Promise(() => {}))",
        "history": "history.pushState(1, '', '/a'); history.pushState(2, '', '/page')",
        "on leaving": f"""for (const type of ['beforeunload', 'pagehide', 'unload', 'visibilitychange'])
            addEventListener(type, () => {{ {WRITE} }})""",
        "a frame, on leaving": f"""const frame = document.body.appendChild(document.createElement('iframe'));
            frame.contentWindow.onpagehide = () => {{ {WRITE} }}""",
        "all the time": f"setInterval(() => {{ {WRITE} }}, 10)",
    },
)
def test_a_reused_tab_keeps_nothing(reader, opened, serve, code):
    site = serve({})
    reader.run(site, code, cookies=("own=1",))
    assert reader.leftovers(site) == {}
    assert opened[0] is opened[1]


def test_a_tab_is_cleared_again_if_the_browser_was_not_ready(reader, opened, serve, monkeypatch):
    """On a busy machine, about one reset in a hundred comes before the browser knows that the page was left."""
    from playwright.async_api import CDPSession

    too_early, send = ["Page.resetNavigationHistory"], CDPSession.send

    async def lose_first_reset(self, method, *arguments):
        if method in too_early:
            too_early.clear()
            return {}
        return await send(self, method, *arguments)

    monkeypatch.setattr(CDPSession, "send", lose_first_reset)
    site = serve({})
    reader.run(site, WRITE)
    assert reader.leftovers(site) == {}
    assert opened[0] is opened[1]
    assert not too_early


@pytest.mark.slow
@cases(
    "code",
    {
        "a worker": "await new Promise(resolve => { new Worker('/worker.js').onmessage = resolve })",
        "a shared worker": f"""const code = "{KEEP_WRITING} onconnect = event => event.ports[0].postMessage(0)";
            const worker = new SharedWorker(URL.createObjectURL(new Blob([code])), {{extendedLifetime: true}});
            await new Promise(resolve => {{ worker.port.onmessage = resolve }})""",
        "a popup": f"""open().eval("{WRITE} {KEEP_WRITING}")""",
    },
)
def test_a_tab_is_closed_if_something_may_outlast_its_page(reader, opened, serve, code):
    site = serve({"/worker.js": Answer(f"{KEEP_WRITING} postMessage(0)", headers=SCRIPT)})
    reader.run(site, code)
    assert reader.leftovers(site) == {}
    assert opened[0] is not opened[1]


def test_storage_does_not_wait_for_its_origins_return(reader, serve):
    site, other = serve({}), serve({})
    reader.run(site, WRITE)
    assert reader.leftovers(other) == {}
    assert reader.leftovers(site) == {}


def test_no_cookie_of_another_host_is_kept(reader, serve):
    cookies = ["a=1; SameSite=None; Secure; HttpOnly", "b=1; SameSite=None; Secure; Partitioned"]
    other = serve({"/set": Answer(headers={"Set-Cookie": cookies})})
    ask = f"await fetch('http://localhost:{other.server_port}/%s', {{mode: 'no-cors', credentials: 'include'}});"
    site = serve({})
    reader.run(site, ask % "set" + ask % "same")
    reader.run(site, ask % "next")
    assert other.asked("/same")[0].headers["Cookie"]
    assert not other.asked("/next")[0].headers["Cookie"]


@pytest.mark.slow
def test_a_late_answer_sets_no_cookie(reader, serve):
    next_page = threading.Event()

    def late(_):
        next_page.wait(60)
        return Answer(headers={"Set-Cookie": "late=1"})

    def release(_):
        next_page.set()
        until(lambda: other.asked("/late")[0].status)
        return plain("", wait=0.3)

    other = serve({"/late": late})  # cookies are a host's, whatever the port
    site = serve({"/release": release})
    reader.run(site, f"fetch('{other.url}late', {{keepalive: true, mode: 'no-cors', credentials: 'include'}})")
    assert reader.run(site, "await fetch('/release'); return document.cookie") == ""


def as_sent(text):
    return text.encode().decode("latin-1")


@pytest.mark.parametrize("value", ["café", "voilà!", "Москва"])
def test_cookies_and_redirects_keep_their_bytes(reader, serve, value):
    headers = {"Set-Cookie": as_sent(f"a={value}"), "Location": as_sent(f"/{value}")}
    site = serve({"/first": Answer(status=302, headers=headers)})
    assert reader.run(site, "await fetch('/first'); return document.cookie") == f"a={value}"
    assert site.log[-1].path == quote(f"/{value}", safe="/!")
    assert site.log[-1].headers["Cookie"] == as_sent(f"a={value}")


@pytest.mark.parametrize("markup", ["", "<link rel=icon href=/icon.png>", "<link rel=prefetch href=/next>"])
def test_neither_a_pages_icon_nor_what_it_prefetches_is_fetched(reader, serve, markup):
    site = serve({"/data": plain("", wait=0.5)})
    reader.render(site, f"{markup}<script>onload = () => fetch('/data')</script>")
    assert [request.path for request in site.log] == ["/data"]


def test_a_page_fails_if_its_own_script_is_too_large(reader, serve):
    """Or it would pass for a page without links."""
    site = serve({"/app.js": Answer(" " * 2000, headers=SCRIPT)})
    page = FetchedPage(site.url, b"<script src=/app.js></script>", None, ())
    with pytest.raises(FetchError, match=r"app\.js: it is past --max-page-size"):
        reader.browser.render(page, 1000, 90)


@pytest.mark.slow
def test_a_tab_that_hung_is_not_reused(reader, opened, serve):
    site = serve({})
    with pytest.raises(FetchError, match="did not render"):
        reader.run(site, "for (;;);", seconds=1)
    assert reader.run(site, "return 1") == 1
    assert opened[0] is not opened[1]


def test_a_tab_that_crashed_is_not_reused(reader, opened, serve):
    psutil = pytest.importorskip("psutil", reason="needs the cluster extra, which brings psutil")

    def crash(_):
        site.answers["/crash"] = plain("")
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error):
                if "--type=renderer" in " ".join(child.cmdline()):
                    child.kill()
        return plain("")

    site = serve({"/crash": crash})
    assert reader.run(site, "await fetch('/crash'); return 1") == 1
    assert opened[0] is not opened[1]


def test_only_what_may_be_shared_is_fetched_once(reader, serve):
    once = {
        "/fresh.js": Answer(headers=SCRIPT | HOUR),
        "/old.js": Answer(headers=SCRIPT | {"Last-Modified": "Mon, 01 Jan 2001 00:00:00 GMT"}),
        "/style.css": Answer(headers={"Content-Type": "text/css"} | HOUR),
    }
    each_time = {
        "/private.js": Answer(headers=SCRIPT | {"Cache-Control": "private, max-age=3600"}),
        "/varies.js": Answer(headers=SCRIPT | HOUR | {"Vary": "Cookie"}),
        "/cookie.js": Answer(headers=SCRIPT | HOUR | {"Set-Cookie": "script=1"}),
        "/missing.js": Answer(status=404, headers=SCRIPT | HOUR),
        "/data": Answer(headers=HOUR),
    }
    site = serve(once | each_time)
    markup = "".join(f"<script src={path}></script>" for path in site.answers if path.endswith(".js"))
    markup += "<link rel=stylesheet href=/style.css>"
    for number in range(2):
        reader.run(site, "await fetch('/data')", markup, cookies=(f"page={number}",))
    assert {path: len(site.asked(path)) for path in site.answers} == dict.fromkeys(once, 1) | dict.fromkeys(
        each_time, 2
    )


def test_tabs_that_ask_at_once_share_one_download(reader, serve):
    site = serve({"/app.js": Answer("window.ran = true", headers=SCRIPT | HOUR, wait=1)})
    with ThreadPoolExecutor(4) as pool:
        pages = [pool.submit(reader.run, site, "return window.ran", "<script src=/app.js></script>") for _ in range(4)]
    assert all(page.result() for page in pages)
    assert len(site.asked("/app.js")) == 1


LINK = "const link = () => document.body.append(Object.assign(document.createElement('a'), {href: '/late'}));"


@pytest.fixture
def no_waiting_out(monkeypatch):
    """A page can then settle only by being known to have finished."""
    monkeypatch.setattr(settling, "QUIET_SECONDS", math.inf)
    monkeypatch.setattr(settling, "RESTLESS_SECONDS", math.inf)


@pytest.fixture
def verdicts(no_waiting_out, monkeypatch):
    """Whether a page passed for settled, at each report until it had a link. It is read only then."""
    verdicts, has_settled = [], settling.Settling.has_settled

    def judge(self, activity):
        verdicts.append(has_settled(self, activity) and not activity.has_links)
        return activity.has_links

    monkeypatch.setattr(settling.Settling, "has_settled", judge)
    return verdicts


def test_a_finished_page_is_read_without_a_quiet_spell(reader, no_waiting_out, serve, monkeypatch):
    monkeypatch.setattr(settling.Settling, "unfinished", lambda *_: "a quiet spell")
    code = f"{LINK} (async () => {{ await (await fetch('/data')).text(); setTimeout(link, 50) }})()"
    site = serve({"/app.js": Answer(code, headers=SCRIPT | HOUR), "/data": plain("")})
    markup = "<link rel=stylesheet href=/a.css><body><img src=/a.png><script async src=/app.js></script>"
    for _ in range(2):
        assert reader.render(site, markup).xpath("//a/@href") == ["/late"]


@pytest.mark.slow
@cases(
    "code",
    {
        "a later tick": "let ticks = 0; setInterval(() => ++ticks == 3 && link(), 120)",
        "a promise of the browser's": """(async () => {
            const memory = new WebAssembly.Memory({initial: 1, maximum: 1, shared: true});
            await Atomics.waitAsync(new Int32Array(memory.buffer), 0, 0, 300).value;
            link();
        })()""",
        "a posted task": "scheduler.postTask(link, {delay: 300})",
        "a signal": "(window.signal = AbortSignal.timeout(300)).onabort = link",
        "an animation": "document.body.animate({opacity: 0}, 300).onfinish = link",
        "a database": """indexedDB.open('a').onupgradeneeded = event => {
            const store = event.target.result.createObjectStore('a'), end = Date.now() + 300;
            (function next() { store.get(1).onsuccess = Date.now() < end ? next : link })();
        }""",
        "a worker's second answer": "new Worker('/worker.js').onmessage = event => event.data && link()",
        "a frame": "document.body.append(document.createElement('iframe')); frames[0].setTimeout(link, 300)",
        "visibility": """(function look(times) {
            const watch = new IntersectionObserver(() => { watch.disconnect(); times ? look(times - 1) : link() });
            watch.observe(document.body);
        })(20)""",
        "a stylesheet": "document.head.append(Object.assign(document.createElement('link'), "
        "{rel: 'stylesheet', href: '/slow.css', onload: link}))",
        "an import": "import('/link.js')",
    },
)
def test_work_that_is_not_counted_does_not_pass_for_finished(reader, verdicts, serve, code):
    answers = {
        "/worker.js": Answer("postMessage(false); setTimeout(() => postMessage(true), 300)", headers=SCRIPT),
        "/slow.css": plain("", "text/css", wait=0.3),
        "/link.js": Answer("link()", headers=SCRIPT, wait=0.3),
    }
    assert reader.render(serve(answers), f"<body><script>{LINK}{code}</script>").xpath("//a")
    assert not any(verdicts)


def test_watched_promises_behave_as_before(reader, serve):
    code = """class Later extends Promise {}
        const plain = Promise.resolve(1), changed = Promise.resolve(2);
        changed.constructor = Later;
        return [plain.constructor === Promise, Promise.prototype.constructor === Promise,
            Promise.resolve(plain) === plain, changed.then() instanceof Later,
            Later.resolve().then() instanceof Later, await plain === 1]"""
    assert all(reader.run(serve({}), code))

"""--render, with a real Chromium."""

import asyncio
import signal
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
from sites import Answer, html, hub, moved, pages, plain, sequence, until, web
from tools import cli, left_out, listed, rows, slow, urls_in

pytestmark = pytest.mark.usefixtures("chromium")

APP = """
const add = (parent, tag, fields) => parent.appendChild(Object.assign(document.createElement(tag), fields));
async function route() {
    const view = await (await fetch("/api", {method: "POST", body: location.pathname})).json();
    for (const href of view.links ?? []) {
        add(document.body, "a", {href, onclick: () => { history.pushState({}, "", href); route(); return false }});
    }
    if (view.hidden) add(document.head, "meta", {name: "robots", content: "noindex"});
    if (view.canonical) add(document.head, "link", {rel: "canonical", href: view.canonical});
    if (view.leave) location.href = view.leave;
    if (view.shadow) add(add(document.body, "div", {}).attachShadow({mode: "open"}), "a", {href: view.shadow});
    if (localStorage.seen || document.cookie) add(document.body, "a", {href: "/leaked"});
    localStorage.seen = document.cookie = "seen=1";
}
route();
"""


@pytest.mark.slow
def test_a_single_page_app_with_history_routing(serve):
    views = {
        "/": '{"links": ["/shop/", "/hidden", "/copy", "/leave", "/gone", "/old"]}',
        "/shop/": '{"links": ["item"], "shadow": "/shadow"}',
        "/hidden": '{"hidden": true}',
        "/copy": '{"canonical": "/"}',
        "/leave": '{"leave": "/arrived"}',
    }
    other = serve({"/lib.js": plain("", "text/javascript")})
    shell = html(text='<img src="/big.png"><script src="/lib.js"></script><script src="/app.js"></script>')
    answers = {"/app.js": plain(APP, "text/javascript"), "/lib.js": moved(other.url + "lib.js"), "/old": moved("/")}
    answers |= {"/gone": Answer(status=404), "/api": lambda r: plain(views.get(r.body.decode(), "{}"), wait=0.2)}
    site = serve(answers, fallback=shell, etags=True)
    assert "--render" in cli("crawl", site.url, "--db", "plain.db").stderr
    site.log.clear()
    options = {"render": True, "auth": "ann:pw", "allow_host": "127.0.0.1"}
    assert listed(site, **options) == {"/", "/shop/", "/shop/item", "/shadow", "/arrived"}
    assert left_out(site) == {
        "/hidden": "noindex",
        "/copy": "canonical",
        "/leave": "redirect",
        "/gone": "http-error",
        "/old": "redirect",
    }
    assert not site.asked("/big.png")
    assert {request.headers["Authorization"] for request in site.log} == {"Basic YW5uOnB3"}
    assert {request.headers["Authorization"] for request in other.log} == {None}
    views["/"] = '{"links": ["/new"]}'
    assert listed(site, **options) == {"/", "/new"}


HELPERS = """
const link = () => document.body.append(Object.assign(document.createElement("a"), {href: location.pathname + ".pdf"}));
const sleep = ms => new Promise(resolve => setTimeout(resolve, ms));
const spin = ms => { for (const end = performance.now() + ms; performance.now() < end;); };
const repeat = (times, schedule) => times ? schedule(() => repeat(times - 1, schedule)) : link();
"""

LATE_LINKS = {
    "/endless": "link(); repeat(Infinity, setTimeout); setInterval(() => fetch('/data'), 50); setTimeout(link, 9e5)",
    "/timer": "setTimeout(link, 2000)",
    "/chain": """sleep(700).then(() => fetch("/data")).then(response => response.text()).then(() => {
        const xhr = new XMLHttpRequest();
        xhr.open("GET", "/data");
        xhr.onload = () => setTimeout("link()", 700);
        xhr.send();
    })""",
    "/import": "setTimeout(() => { spin(700); import('/late.js') }, 100)",
    "/worker": "new Worker('/worker.js').onmessage = link",
    "/frames": "repeat(60, requestAnimationFrame)",
    "/idle": "repeat(20, next => requestIdleCallback(next, {timeout: 100}))",
    "/messages": """const {port1, port2} = new MessageChannel();
        repeat(100, next => { spin(10); port1.onmessage = next; port2.postMessage(0) })""",
}

AS_THE_ORIGINALS = """(async () => {
    const calls = [];
    clearInterval(String(setTimeout(() => calls.push("cleared"))));
    cancelAnimationFrame(requestAnimationFrame(() => calls.push("cancelled")));
    setTimeout(function (a, b) { calls.push(this === window, a + b) }, 0, 1, 2);
    await sleep(50);
    calls.push(setTimeout.name, fetch.length, /native code/.test(fetch));
    calls.push(await fetch("http://[").catch(error => error.name));
    try { new XMLHttpRequest().send() } catch (error) { calls.push(error.name) }
    fetch("/data", {signal: AbortSignal.abort()});
    calls.push(await new Promise(resolve => { onunhandledrejection = event => resolve(event.reason.name) }));
    fetch("/calls", {method: "POST", body: calls.join(" ")});
})()"""


def scripted(code):
    return html(text=f"<script>{HELPERS}{code}</script>")


@pytest.mark.slow
def test_a_page_is_read_once_its_pending_work_is_done(serve):
    answers = {path: scripted(code) for path, code in LATE_LINKS.items()}
    loaded = {"/data": plain("", wait=0.1), "/late.js": plain("setTimeout(link, 600)", "text/javascript")}
    loaded["/worker.js"] = plain("setTimeout(() => postMessage(0), 1500)", "text/javascript")
    site = serve(answers | loaded | {"/": html(*answers, text=f"<script>{HELPERS}{AS_THE_ORIGINALS}</script>")})
    began = time.monotonic()
    assert listed(site, render=True, timeout=120, retries=0) == {"/", *LATE_LINKS}
    assert time.monotonic() - began < 100  # so no page was held until its timeout
    assert set(left_out(site)) == {path + ".pdf" for path in LATE_LINKS}
    assert site.asked("/calls")[0].body == b"true 3 setTimeout 1 true TypeError InvalidStateError AbortError"


@pytest.mark.slow
def test_pages_that_never_settle(serve):
    answers = {
        "/restless": scripted("setInterval(() => { fetch('/ping'); document.body.append('.') }, 50)"),
        "/long-poll": html("/", text="<script>fetch('/events')</script>"),
        "/stuck": scripted("for (;;);"),
        "/starved": html(text="<script src=/500.js></script>"),
        "/no-data": scripted("fetch('/data').then(link)"),
        "/no-script": html(text="<script type=module src=/stream.js></script>"),
    }
    unanswered = dict.fromkeys(["/events", "/data", "/stream.js"], plain("", wait=60))
    site = serve(hub(answers) | unanswered | {"/500.js": Answer(status=500)})
    assert listed(site, render=True, timeout=9, retries=0) == {"/", "/restless", "/long-poll"}
    assert left_out(site) == dict.fromkeys(["/stuck", "/starved", "/no-data", "/no-script"], "network-error")
    assert "did not render within --timeout" in rows(site)["/no-data"]["detail"]


def browsers_of(process):
    """Chromium's processes, without the shell script that may have started them."""
    browsers = []
    for child in psutil.Process(process.pid).children(recursive=True):
        with suppress(psutil.Error):
            if "chrom" in Path(child.exe()).name and is_alive(child):
                browsers.append(child)
    return browsers


@pytest.mark.parametrize("victim", ["browser", "driver"])
@pytest.mark.slow
def test_a_crashed_browser_is_restarted(serve, spawn, victim):
    site = serve(
        web(6)
        | {"/2": html(text="<script src=/slow.js></script>"), "/slow.js": sequence(plain("", wait=60), plain(""))}
    )
    process = spawn("crawl", site.url, "--render", "--retries", 0)
    until(lambda: site.asked("/slow.js"))
    browser = browsers_of(process)[0]
    driver = next(parent for parent in browser.parents() if parent.ppid() == process.pid)
    (browser if victim == "browser" else driver).kill()
    assert process.wait(60) == 0
    assert len(urls_in()) == 6


@pytest.mark.slow
def test_a_crash_while_a_tab_opens_does_not_hang_the_crawl(serve, monkeypatch):
    from playwright.async_api import BrowserContext

    new_page, crashed = BrowserContext.new_page, []

    async def crash_meanwhile(context):
        """Playwright's call goes unanswered after only some crashes, so this one makes sure."""
        if not crashed:
            crashed.extend(browsers_of(psutil.Process()))  # with those of an earlier test that have yet to end
            for browser in crashed:
                with suppress(psutil.NoSuchProcess):
                    browser.kill()
            await asyncio.Event().wait()
        return await new_page(context)

    monkeypatch.setattr(BrowserContext, "new_page", crash_meanwhile)
    assert listed(serve(pages("/")), render=True, retries=0) == {"/"}
    assert crashed


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, slow(signal.SIGKILL)])
def test_no_browser_outlives_the_crawler(serve, spawn, number):
    site = serve({"/": html(text="<script src=/slow.js></script>"), "/slow.js": plain("", wait=60)})
    process = spawn("crawl", site.url, "--render")
    until(lambda: site.asked("/slow.js"))
    browsers = browsers_of(process)
    process.send_signal(number)
    assert browsers
    until(lambda: not any(map(is_alive, browsers)))


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.slow
def test_the_time_limit_cuts_a_render(serve):
    site = serve({"/": html(text="<script src=/slow.js></script>"), "/slow.js": plain("", wait=60)})
    assert "time limit" in cli("crawl", site.url, "--render", "--time-limit", 4, code=3).stderr


def test_a_missing_browser_is_a_clear_error(serve, monkeypatch):
    monkeypatch.setenv("CRAWLER_CHROMIUM", "/no/such/browser")
    assert "Chromium did not start" in cli("crawl", serve(pages("/")).url, "--render", code=1).stderr


def test_a_browser_may_be_named_as_a_command_and_a_headless_shell_is_preferred(monkeypatch, tmp_path):
    from crawler.browser.chromium import find_chromium

    for name in ("chromium", "chromium-headless-shell"):
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CRAWLER_CHROMIUM", raising=False)
    assert find_chromium() == str(tmp_path / "chromium-headless-shell")
    monkeypatch.setenv("CRAWLER_CHROMIUM", "chromium")
    assert find_chromium() == str(tmp_path / "chromium")


def linking(path):
    return f"document.body.append(Object.assign(document.createElement('a'), {{href: {path}}}))"


def test_a_page_has_its_own_cookies_beside_the_users(serve):
    def echo(request):
        return plain(request.headers["Cookie"] or "")

    script = (
        f"<script>fetch('/login').then(() => fetch('/echo')).then(() => {linking('`/${document.cookie}`')})</script>"
    )
    answers = {
        "/": Answer(f"<body><a href=/other></a>{script}", headers={"Set-Cookie": "page=1"}),
        "/login": Answer(status=302, headers={"Location": "/echo?login", "Set-Cookie": "user=new; HttpOnly"}),
        "/other": html(text="<script>fetch('/echo?other')</script>"),
    }
    site = serve(answers | dict.fromkeys(["/echo", "/echo?login", "/echo?other"], echo) | pages("/page=1"))
    assert listed(site, render=True, header="Cookie: user=old; staff=1") == {"/", "/other", "/page=1"}
    sent = {path: site.asked(path)[0].headers["Cookie"] for path in ("/echo", "/echo?login", "/echo?other")}
    assert sent["/echo"] == sent["/echo?login"] == "user=new; staff=1; page=1"
    assert sent["/echo?other"] == "user=old; staff=1"


@pytest.mark.slow
def test_the_browser_sees_redirects_and_other_origins_as_they_are(serve):
    cors = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*"}
    api = serve({"/data": Answer("/from-api", headers=cors), "/broken.js": Answer(status=500)})
    ask_api = f"fetch('{api.url}data', {{headers: {{'X-Key': 1}}}})"
    answers = {
        "/module": html(text="<script type=module src=/latest.js></script>"),
        "/api": html(text=f"<script>{ask_api}.then(r => r.text()).then(path => {linking('path')})</script>"),
        "/worker": html(text=f"<script>new Worker('/work.js').onmessage = event => {linking('event.data')}</script>"),
        "/loop": html(text="<script src=/loop.js></script>"),
        "/moved-and-broken": html(text="<script src=/broken.js></script>"),
    }
    scripts = {
        "/latest.js": moved("/v2/main.js", 302),
        "/v2/main.js": plain("import './part.js'", "text/javascript"),
        "/v2/part.js": plain(linking("'/from-module'"), "text/javascript"),
        "/work.js": plain("fetch('/work').then(r => r.text()).then(postMessage)", "text/javascript"),
        "/work": plain("/from-worker"),
        "/loop.js": moved("/loop.js"),
        "/broken.js": moved(api.url + "broken.js"),
    }
    found = pages("/from-module", "/from-api", "/from-worker")
    site = serve(hub(answers) | scripts | found)
    assert listed(site, render=True, retries=0, allow_host="127.0.0.1") == {"/", "/module", "/api", "/worker", *found}
    assert left_out(site) == dict.fromkeys(["/loop", "/moved-and-broken"], "network-error")

"""Serves the benchmark's site on loopback and prints its port.

/count gives the distinct pages served since it was last asked; /requests gives all requests for pages so far,
/refusals those that got a 503, /early those that came during a Retry-After, and /others those for tools and for
URLs that do not exist.
/edition moves on a night: first each page gains the same banner, and then each is rewritten.
Each page is about 12 KB, with 20 navigation links, 10 children and 20 scattered links.
"""

import argparse
import asyncio
import random
import time

BURST = 5  # requests that a rate limit lets through at once
TOOLS = ("edit", "history", "info", "print", "cite", "watch")

WORDS = [
    "the",
    "quick",
    "survey",
    "of",
    "a",
    "river",
    "valley",
    "found",
    "stone",
    "bridges",
    "old",
    "mills",
    "and",
    "long",
    "walks",
    "between",
    "market",
    "towns",
]


def path_of(number: int) -> str:
    return f"/catalog/section-{number % 97:02}/item-{number:07}" if number else "/"


def link_to(number: int) -> str:
    return f'<li><a class="item" href="{path_of(number)}">Item {number}</a></li>\n'


def children_of(number: int, pages: int) -> range:
    return range(10 * number + 1, min(10 * number + 11, pages))


def scattered_from(number: int, pages: int) -> list[int]:
    """A page without children links to ten more others, so that every page has 50 links."""
    steps = range(1, 21 if children_of(number, pages) else 31)
    return [(number * 7919 + step * 104_729) * 2_654_435_761 % 4_294_967_291 % pages for step in steps]


class Trouble:
    """How slowly the site answers, and what it refuses."""

    def __init__(self, latency: float, refuse: float, limit: float | None, choke: bool) -> None:
        self.latency, self.refuse, self.limit, self.choke = latency, refuse, limit, choke
        self.in_progress = 0
        self.refusals = 0
        self._dice = random.Random(2)
        self._tokens = 0.0
        self._filled_at = 0.0

    def delay(self) -> float:
        return min(self.latency * self.in_progress**2, 5) if self.choke else self.latency

    def refuses(self) -> bool:
        is_refused = self._dice.random() < self.refuse or not self._take_token()
        self.refusals += is_refused
        return is_refused

    def _take_token(self) -> bool:
        if self.limit is None:
            return True
        now = time.monotonic()
        self._tokens = min(self._tokens + (now - self._filled_at) * self.limit, BURST)
        self._filled_at = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True


class Site:
    def __init__(self, pages: int, trouble: Trouble, tools: tuple[str, ...], pause_after: int | None) -> None:
        self.pages, self.trouble, self.tools, self.pause_after = pages, trouble, tools, pause_after
        self.paused_until = 0.0
        self.early = 0
        self.served = bytearray(pages)
        self.requests = 0
        self.others = 0
        self.edition = 1
        self.navigation = "".join(link_to(number % pages) for number in range(20))
        words = random.Random(1)
        self.text = "".join(f"<p>{' '.join(words.choices(WORDS, k=73))}</p>\n" for _ in range(20))

    def page(self, number: int) -> bytes:
        children = "".join(map(link_to, children_of(number, self.pages)))
        scattered = "".join(map(link_to, scattered_from(number, self.pages)))
        tools = "".join(f'<a href="/tool?action={tool}&amp;item={number:07}">{tool}</a>' for tool in self.tools)
        return (
            f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>Item {number}</title></head><body>\n'
            f"<nav><ul>{self.navigation}</ul></nav>\n<main><h1>Item {number}</h1>\n"
            f"{self.text_of(number)}<ul>{children}</ul></main>\n"
            f"<aside><ul>{scattered}</ul>{tools}</aside></body></html>\n"
        ).encode()

    def text_of(self, number: int) -> str:
        if self.edition == 1:
            return self.text
        if self.edition == 2:
            return f"<p>Free delivery this week</p>{self.text}"
        return self.text.replace("<p>", f"<p>On item {number}: ")

    def tool_page(self, number: int) -> bytes:
        head = f'<title>Tools for item {number}</title><meta name="robots" content="noindex">'
        return f"<!doctype html>{head}<nav>{self.navigation}</nav><main>{link_to(number)}</main>".encode()

    def count(self, path: str) -> int | None:
        if path == "/count":
            served, self.served = self.served.count(1), bytearray(self.pages)
            return served
        self.edition += path == "/edition"
        counts = {"/requests": self.requests, "/refusals": self.trouble.refusals, "/early": self.early}
        return (counts | {"/others": self.others, "/edition": self.edition}).get(path)

    def answer(self, request: bytes) -> bytes:
        method, path, _ = request.decode("latin-1").split(" ", 2)
        number = int(path[-7:]) if path[-7:].isdigit() else 0
        status, headers, body = "404 Not Found", "", b""
        if (count := self.count(path)) is not None:
            status, body = "200 OK", str(count).encode()
        elif self.requests == self.pause_after and not self.paused_until:
            status, headers = "429 Too Many Requests", "Retry-After: 1\r\n"
            self.paused_until = time.monotonic() + 1
        elif path != "/robots.txt" and self.trouble.refuses():
            status = "503 Service Unavailable"
        elif number < self.pages and path == path_of(number):
            self.requests += 1
            self.early += time.monotonic() < self.paused_until
            self.served[number] |= method == "GET"
            headers = f'Content-Type: text/html; charset=utf-8\r\nETag: "v{self.edition}-{number:x}"\r\n'
            is_unchanged = b'"v%d-' % self.edition in request
            status, body = ("304 Not Modified", b"") if is_unchanged else ("200 OK", self.page(number))
        elif path != "/robots.txt":
            self.others += 1
            if self.tools and path.startswith("/tool?"):
                status, headers, body = "200 OK", "Content-Type: text/html\r\n", self.tool_page(number)
        head = f"HTTP/1.1 {status}\r\n{headers}Content-Length: {len(body)}\r\n\r\n".encode()
        return head if method == "HEAD" else head + body


class Connection(asyncio.Protocol):
    def __init__(self, site: Site) -> None:
        self.site, self.received = site, b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = transport

    def data_received(self, data: bytes) -> None:
        *requests, self.received = (self.received + data).split(b"\r\n\r\n")
        loop = asyncio.get_running_loop()
        for request in requests:
            self.site.trouble.in_progress += 1
            due = loop.time() + self.site.trouble.delay()
            answer = self.site.answer(request)
            if self.site.trouble.latency:
                loop.call_at(due, self.send, answer)
            else:
                self.send(answer)

    def send(self, answer: bytes) -> None:
        self.site.trouble.in_progress -= 1
        self.transport.write(answer)


async def serve(site: Site) -> None:
    server = await asyncio.get_running_loop().create_server(lambda: Connection(site), "127.0.0.1", 0, backlog=512)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=int)
    parser.add_argument("--latency", type=float, default=0, help="seconds before each answer")
    parser.add_argument("--refuse", type=float, default=0, help="the share of requests that get a 503, at any pace")
    parser.add_argument("--limit", type=float, help="requests a second, past which they get a 503")
    parser.add_argument("--choke", action="store_true", help="n requests at once each take n² times the latency")
    parser.add_argument("--pause", type=int, metavar="N", help="the request after N pages gets a 429 with Retry-After")
    parser.add_argument("--tools", action="store_true", help="each page links to six noindex pages of its own")
    arguments = parser.parse_args()
    trouble = Trouble(arguments.latency, arguments.refuse, arguments.limit, arguments.choke)
    asyncio.run(serve(Site(arguments.pages, trouble, TOOLS if arguments.tools else (), arguments.pause)))

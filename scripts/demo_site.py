"""A garden shop of about 300 pages, with a few faults of the usual kinds, in its pages and in its own sitemap."""

import random
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SHELVES = {"seeds": 110, "tools": 70, "pots": 45}
POSTS = 60
REDIRECTS = {"/old-prices": "/prices", "/prices": "/shop/", "/offers": "/sale", "/sale": "/offers"}


def html(title: str, links: list[str], head: str = "") -> str:
    menu = "".join(f'<a href="{path}">{path}</a>' for path in ("/", "/shop/", "/blog/", "/about", "/cart"))
    body = "".join(f'<a href="{path}"></a>' for path in links)
    return f"<!doctype html><head><title>{title}</title>{head}</head><nav>{menu}</nav><main>{title}{body}</main>"


def alternates(**paths: str) -> str:
    return "".join(f'<link rel="alternate" hreflang="{tag}" href="{path}">' for tag, path in paths.items())


def make_pages() -> dict[str, str]:
    dice = random.Random(7)
    goods = {shelf: [f"/shop/{shelf}/item-{n}" for n in range(1, count + 1)] for shelf, count in SHELVES.items()}
    pages = {
        "/": html("Garden shop", ["/offers", "/account/", "/delivery", "/shipping"]),
        "/about": html("About us", ["/team", "/old-prices"], alternates(en="/about", nl="/nl/over", de="/de/uber")),
        "/nl/over": html("Over ons", [], alternates(en="/about", nl="/nl/over")),
        "/cart": html("Your cart", [], '<meta name="robots" content="noindex">'),
        "/delivery": html("We deliver within three days", []),
        "/shipping": html("We deliver within three days", [], '<link rel="canonical" href="/shipping-rates">'),
        "/spring-fair": html("The spring fair", []),
        "/shop/": html("Shop", [f"/shop/{shelf}/" for shelf in SHELVES]),
        "/blog/": html("Blog", [f"/blog/post-{n}" for n in range(1, POSTS, 5)]),
    }
    for shelf, items in goods.items():
        pages[f"/shop/{shelf}/"] = html(shelf.title(), [*items, f"/shop/{shelf}/?sort=price"])
        pages[f"/shop/{shelf}/?sort=price"] = html(
            shelf.title(), items, f'<link rel="canonical" href="/shop/{shelf}/">'
        )
        for item in items:
            pages[item] = html(f"All about {item}", [f"/shop/{shelf}/", *dice.sample(items[:30], 3)])
    for n in range(1, POSTS + 1):
        links = [f"/blog/post-{min(n + 1, POSTS)}", dice.choice(goods["seeds"])]
        links += ["/shop/tools/old-spade"] * (n % 7 == 0) + ["/events/"] * (n == 3)
        date = f'<meta property="article:modified_time" content="2025-{n % 12 + 1:02}-{n % 28 + 1:02}">'
        pages[f"/blog/post-{n}"] = html(f"Garden notes, part {n}", links, date)
    return pages


PAGES = make_pages()


def own_sitemap(origin: str) -> str:
    """As a shop system might keep it: with goods that are sold out, and without the newest shelf."""
    kept = [path for path in PAGES if "?" not in path and not path.startswith("/shop/pots/item")]
    sold_out = [f"/shop/seeds/item-{n}" for n in range(201, 219)]
    stale_dates = {f"/blog/post-{n}": "<lastmod>2024-03-01</lastmod>" for n in (4, 9, 16)}
    paths = [*kept, *sold_out, "/old-prices", "/prices", "/shop/tools/?sort=price", "/account/"]
    entries = "".join(f"<url><loc>{origin}{path}</loc>{stale_dates.get(path, '')}</url>\n" for path in paths)
    return f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n{entries}</urlset>'


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        time.sleep(min(random.Random(self.path).lognormvariate(-2.6, 0.7), 0.6))  # a real site takes its time
        if self.path in REDIRECTS:
            self.answer(301, "", Location=REDIRECTS[self.path])
        elif self.path == "/robots.txt":
            self.answer(200, "User-agent: *\nDisallow: /account/\n", "text/plain")
        elif self.path == "/sitemap.xml":
            self.answer(200, own_sitemap(f"http://{self.headers['Host']}"), "text/xml")
        elif self.path.startswith("/events/"):
            self.answer(200, html(f"Events under {self.path}", ["more/"]))
        else:
            self.answer(200 if self.path in PAGES else 404, PAGES.get(self.path, "Not found"))

    def answer(self, status: int, body: str, kind: str = "text/html", **headers: str) -> None:
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(body.encode()), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *arguments: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *arguments: object) -> None:
        pass  # a crawler that is stopped leaves connections broken


@contextmanager
def serving() -> Iterator[str]:
    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()

"""Serves the rendering benchmark's site on loopback and prints its port.

/count gives the distinct pages served since it was last asked, and /scripts all requests for the script so far.
Each page is an empty shell. A cacheable script of 500 KB runs each of its components, then builds the text and links.
"""

import argparse
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SCRIPT_BYTES = 500_000

# Every copy has its own names and numbers, and is called, so the browser has to compile them all.
COMPONENT = """
components.push(class Card$N {
    constructor(page) {
        this.state = {id: "card-$N", price: (page * $N) % 997, tags: ["new", "sale", "tag-$N"]};
    }
    label() {
        const {id, price, tags} = this.state;
        const shown = tags.filter(tag => tag.length > $N % 4).map(tag => tag.toUpperCase());
        return price > 500 ? `${id} costs ${price}` : `${id} is ${shown.join(" and ")}`;
    }
});
"""

MAIN = """
const page = Number(location.pathname.split("/")[2] ?? 0);
const labels = components.map(Component => new Component(page).label());
const add = (tag, fields) => document.body.append(Object.assign(document.createElement(tag), fields));
add("h1", {textContent: `Item ${page}`});
for (const label of labels.slice(page % 100, page % 100 + 40)) {
    add("p", {textContent: label});
}
add("a", {href: "/", textContent: "Home"});
for (let child = 10 * page + 1; child <= 10 * page + 10 && child < $PAGES; child++) {
    add("a", {href: `/item/${child}`, textContent: `Item ${child}`});
}
"""


def script_for(pages: int) -> str:
    script = "const components = [];"
    number = 0
    while len(script) < SCRIPT_BYTES:
        number += 1
        script += COMPONENT.replace("$N", str(number))
    return script + MAIN.replace("$PAGES", str(pages))


class Site(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, pages: int) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.paths = {"/", *(f"/item/{number}" for number in range(1, pages))}
        self.script = script_for(pages)
        self.served: set[str] = set()
        self.script_requests = 0


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Site

    def do_GET(self) -> None:
        site = self.server
        if self.path == "/count":
            self.answer(str(len(site.served)))
            site.served = set()
        elif self.path == "/scripts":
            self.answer(str(site.script_requests))
        elif self.path == "/app.js":
            site.script_requests += 1
            self.answer(site.script, "text/javascript", "max-age=3600")
        elif self.path in site.paths:
            site.served.add(self.path)
            self.answer(f'<!doctype html><title>{self.path}</title><body><script src="/app.js"></script>', "text/html")
        else:
            self.answer("", status=HTTPStatus.NOT_FOUND)

    def answer(
        self, text: str, media_type: str = "text/plain", caching: str = "no-cache", status: HTTPStatus = HTTPStatus.OK
    ) -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", caching)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", type=int)
    site = Site(parser.parse_args().pages)
    print(site.server_port, flush=True)
    site.serve_forever()

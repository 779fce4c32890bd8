"""A site of paged lists and their items, which a test changes between nights."""

import random
import time
from dataclasses import dataclass, replace

from sites import NOINDEX, Answer, html, moved, plain
from tools import listed

from crawler.dates import format_time

SOURCE = "/source.xml"
DEPLOYS = {
    "noindex": lambda page: replace(page, body=page.body.replace("<head>", "<head>" + NOINDEX)),
    "404": lambda _: Answer(status=404),
    "500": lambda _: Answer(status=500),
    "maintenance": lambda _: html(head="<title>Maintenance</title>", text="<main>Back soon</main>"),
}


def words(seed, count):
    dice = random.Random(seed)
    return " ".join("".join(dice.choices("bdfgklmnprstaeiou", k=7)) for _ in range(count))


@dataclass
class Item:
    title: str
    text: str
    date: str
    note: str = "In stock"  # on the page and on its card
    views: int | None = None  # on its card alone
    related: tuple = ()


class Shop:
    """The start page links to each list. `others` holds what a path answers in place of its page."""

    def __init__(self, serve, sizes, per_page=10, has_query_pagers=False, has_query_items=False, etags=False):
        self.per_page, self.has_query_pagers, self.has_query_items = per_page, has_query_pagers, has_query_items
        self.items = {}
        self.lists = {name: [] for name in sizes}
        self.others = {}
        self.banner = ""
        self.mend()
        self._made = 0
        for name, size in sizes.items():
            for _ in range(size):
                self.add(name, days_old=50)
        self.site = serve({SOURCE: self._source}, fallback=self._answer, etags=etags)
        self.source = self.site.origin + SOURCE

    def night(self, **options):
        """The paths that the sitemap then holds. With one worker, the log is in the crawler's order."""
        self.site.log.clear()
        return listed(self.site, **{"workers": 1, "retries": 0} | options)

    def break_items(self, fault):
        self.deploy = lambda path, page: DEPLOYS[fault](page) if path in self.items else page

    def mend(self):
        self.deploy = lambda path, page: page

    def add(self, name=None, days_old=0):
        """A new item, at the top of that list or in none."""
        self._made += 1
        title = words(self._made, 3)
        path = f"/item?id={self._made}" if self.has_query_items else f"/item/{title.split()[0]}"
        self.items[path] = Item(title, words(title, 40), format_time(time.time() - days_old * 86_400 - 3600))
        if name:
            self.lists[name].insert(0, path)
        return path

    def edit(self, path, **changes):
        item = self.items[path]
        changes = changes or {"text": words(item.text, 40)}
        self.items[path] = replace(item, date=format_time(time.time() - 3600), **changes)

    def unlink(self, path):
        self.lists = {name: [other for other in paths if other != path] for name, paths in self.lists.items()}

    def delete(self, path):
        self.unlink(path)
        del self.items[path]

    def move(self, path, to):
        self.delete(path)
        self.others[path] = moved(to)

    def list_path(self, name, number=1):
        if number == 1:
            return f"/{name}/"
        return f"/{name}/?page={number}" if self.has_query_pagers else f"/{name}/page/{number}/"

    def list_pages(self):
        return {
            self.list_path(name, number): (name, number)
            for name in self.lists
            for number in range(1, self._last_page(name) + 1)
        }

    def real_pages(self):
        return {"/", *self.list_pages(), *self.items} - self.others.keys()

    def _last_page(self, name):
        return max(1, -(-len(self.lists[name]) // self.per_page))

    def _answer(self, request):
        path = request.path
        if path in self.others:
            return self.others[path]
        if path == "/":
            links = " or ".join(f'<a href="/{name}/">our {name}</a>' for name in self.lists)
            page = self._page("The shop", f"<p>{words('home', 40)}. See {links}.</p>")
        elif path in self.items:
            page = self._item(self.items[path])
        elif place := self.list_pages().get(path):
            page = self._list(*place)
        else:
            return Answer(status=404)
        return self.deploy(path, page)

    def _page(self, title, main):
        text = f'<nav><a href="/">Home</a></nav><main><h1>{title}</h1>{self.banner}{main}</main>'
        return html(head=f"<title>{title}</title>", text=text)

    def _item(self, item):
        related = "".join(f' See <a href="{path}">this</a>.' for path in item.related)
        return self._page(item.title, f"<p>{item.text}.{related}</p><p>{item.note}</p>")

    def _list(self, name, number):
        paths = self.lists[name][(number - 1) * self.per_page : number * self.per_page]
        cards = "".join(self._card(path, self.items[path]) for path in paths)
        beside = [other for other in (number - 1, number + 1) if 1 <= other <= self._last_page(name)]
        pager = " ".join(f'<a href="{self.list_path(name, other)}">{other}</a>' for other in beside)
        return self._page(f"All {name}", f'<ul>{cards}</ul><div class="pager">{pager}</div>')

    def _card(self, path, item):
        views = "" if item.views is None else f" <span>{item.views} views</span>"
        return f'<li><a href="{path}">{item.title}</a> <span>{item.note}</span>{views}</li>'

    def _source(self, _):
        entries = "".join(
            f"<url><loc>{self.site.origin}{path}</loc><lastmod>{item.date}</lastmod></url>"
            for path, item in self.items.items()
        )
        return plain(f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>', "text/xml")

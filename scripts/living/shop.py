"""A shop: tiles with price and stock, related products, and links that filter and sort."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product as combinations
from urllib.parse import urlencode

from living.model import LivingSite, Page, Pages, as_list, link, paged, slug

BRANDS = ("acme", "borel", "corvo", "dunmore")
ORDERS = ("price", "newest")


@dataclass
class Product:
    number: int
    name: str
    category: str
    brand: str
    description: str
    cents: int
    is_in_stock: bool = True

    @property
    def path(self) -> str:
        return f"/product/{slug(self.name)}-{self.number}"

    @property
    def offer(self) -> str:
        stock = "In stock" if self.is_in_stock else "Sold out"
        return f'<div class="price">${self.cents / 100:.2f}</div><div class="stock">{stock}</div>'


class Shop(LivingSite):
    """Categories are in order of name, so a new product may be on any page. Any product is as likely to change."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.categories = [self.phrase(1, 2) for _ in range(14)]
        self.products = [self._product() for _ in range(1900)]

    def _product(self) -> Product:
        category = self.dice.choice(self.categories)
        brand = self.dice.choice(BRANDS)
        cents = self.dice.randrange(500, 20_000)
        return Product(next(self.numbers), self.phrase(2, 4), category, brand, self.paragraph(), cents)

    def live_a_day(self) -> None:
        self.products = [product for product in self.products if not self.happens(0.001)]
        on_sale = self.dice.choice(self.categories) if self.day % 5 == 0 else None
        for product in self.products:
            if self.happens(0.3 if product.category == on_sale else 0.006):
                product.cents = round(product.cents * self.dice.uniform(0.8, 0.97))
            if self.happens(0.003 if product.is_in_stock else 0.05):
                product.is_in_stock = not product.is_in_stock
            if self.happens(0.001):
                product.description = self.paragraph()
        self.products += [self._product() for _ in range(self.dice.randint(2, 10))]

    def pages(self) -> Pages:
        featured = _grid(self.products[:8])
        yield "/", Page("The Emporium", f"<h1>Our picks</h1>{featured}", borrowed=featured)
        for category in self.categories:
            products = [product for product in self.products if product.category == category]
            for brand, order in combinations(("", *BRANDS), ("", *ORDERS)):
                yield from _category(category, products, brand, order)
            for place, product in enumerate(products):
                related = _grid([products[place - step] for step in range(1, 5)])
                yield product.path, _product_page(product, related)

    def around(self, main: str) -> str:
        menu = as_list([link(_address(category), category) for category in self.categories])
        return f"<header>{link('/', 'The Emporium')}<nav>{menu}</nav></header><main>{main}</main>"


def _product_page(product: Product, related: str) -> Page:
    form = '<form method="post" action="/cart"><input name="quantity" value="1"><button>Add to cart</button></form>'
    own = f'<div class="summary"><h1>{product.name}</h1>{product.offer}{form}<p>{product.description}</p></div>'
    main = f'{own}<section class="related"><h2>Related products</h2>{related}</section>'
    return Page(product.name, main, own, related)


def _category(category: str, products: list[Product], brand: str, order: str) -> Pages:
    def place(product: Product) -> tuple[int, str]:
        return {"price": product.cents, "newest": -product.number}.get(order, 0), product.name

    chosen = sorted((product for product in products if brand in ("", product.brand)), key=place)
    filters = as_list([link(_address(category, other, order), other.title()) for other in BRANDS])
    orders = " ".join(link(_address(category, brand, other), other.title()) for other in ORDERS)
    tools = f'<div class="filters">{filters}</div><div class="toolbar">{len(chosen)} products. Sort by {orders}</div>'
    for path, shown, pager in paged(chosen, 24, lambda number: _address(category, brand, order, number)):
        main = f"<h1>{category}</h1>{tools}{_grid(shown)}{pager}"
        yield path, Page(category, main, borrowed=main, is_real=not brand and not order)


def _address(category: str, brand: str = "", order: str = "", number: int = 1) -> str:
    parameters = {"brand": brand, "sort": order, "page": number if number > 1 else ""}
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"/c/{slug(category)}?{query}".rstrip("?")


def _grid(products: Sequence[Product]) -> str:
    return f'<div class="grid">{"".join(map(_tile, products))}</div>'


def _tile(product: Product) -> str:
    picture = link(product.path, f'<img src="/media/{product.number}.jpg" alt="{product.name}">')
    return f'<div class="tile">{picture}<div class="name">{link(product.path, product.name)}</div>{product.offer}</div>'

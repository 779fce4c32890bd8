"""A news site in the manner of WordPress: dated URLs, teasers with excerpts, and a box of the most read."""

from dataclasses import dataclass

from living.model import LivingSite, Page, Pages, as_list, link, paged, slug, written

SECTIONS = ("world", "politics", "business", "science", "culture", "sport")


@dataclass
class Article:
    title: str
    section: str
    paragraphs: list[str]
    published: float
    modified: float
    day: int

    @property
    def path(self) -> str:
        return f"/{written(self.published, '%Y/%m/%d')}/{slug(self.title)}/"


class News(LivingSite):
    """Most corrections come in an article's first days, and a teaser shows only those to its first paragraph."""

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.articles = [self._article(moment, -30) for moment in self.moments(1850, days=130)]
        self._most_read = self._pick_most_read()

    def _article(self, moment: float, day: int) -> Article:
        (section,) = self.dice.choices(SECTIONS, weights=(6, 5, 4, 2, 2, 1))
        return Article(self.phrase(4, 8), section, [self.paragraph() for _ in range(5)], moment, moment, day)

    def _pick_most_read(self) -> str:
        return as_list([link(article.path, article.title) for article in self.dice.sample(self.articles[-60:], 5)])

    def live_a_day(self) -> None:
        self.articles = [article for article in self.articles if not self.happens(0.0003)]
        for article in self.articles:
            if self.happens(0.2 if self.day - article.day <= 3 else 0.001):
                article.paragraphs[self.dice.randrange(5)] = self.paragraph()
                (article.modified,) = self.moments(1)
        self.articles += [self._article(moment, self.day) for moment in self.moments(self.dice.randint(8, 24))]
        self._most_read = self._pick_most_read()

    def pages(self) -> Pages:
        newest_first = self.articles[::-1]
        teasers = "".join(map(_teaser, newest_first[:10]))
        yield "/", Page("The Courier", f"<h1>Latest news</h1>{teasers}", borrowed=teasers)
        for section in SECTIONS:
            yield from _section(section, [article for article in newest_first if article.section == section])
        for article in self.articles:
            text = "".join(f"<p>{paragraph}</p>" for paragraph in article.paragraphs)
            header = f"<header><h1>{article.title}</h1>{_time(article)}</header>"
            main = f'<article class="post">{header}<div class="entry-content">{text}</div></article>'
            head = f'<meta property="article:modified_time" content="{written(article.modified)}">'
            yield article.path, Page(article.title, main, own=text, head=head)

    def around(self, main: str) -> str:
        menu = as_list([link(f"/category/{section}/", section.title()) for section in SECTIONS])
        box = f'<div class="widget most-read"><h2>Most read</h2>{self._most_read}</div>'
        return f"<header>{link('/', 'The Courier')}<nav>{menu}</nav></header><main>{main}{box}</main>"


def _section(section: str, articles: list[Article]) -> Pages:
    def path_of(number: int) -> str:
        return f"/category/{section}/" + (f"page/{number}/" if number > 1 else "")

    for path, shown, pager in paged(articles, 12, path_of):
        entries = "".join(map(_teaser, shown)) + pager
        yield path, Page(section.title(), f"<h1>{section.title()}</h1>{entries}", borrowed=entries)


def _teaser(article: Article) -> str:
    excerpt = " ".join(article.paragraphs[0].split()[:25])
    return (
        f'<article class="post"><header><h2>{link(article.path, article.title)}</h2>{_time(article)}</header>'
        f'<div class="entry-summary"><p>{excerpt} … {link(article.path, "Read more")}</p></div></article>'
    )


def _time(article: Article) -> str:
    return f'<time datetime="{written(article.published)}">{written(article.published, "%B %d, %Y")}</time>'

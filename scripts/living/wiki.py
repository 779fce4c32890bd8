"""A wiki in the manner of MediaWiki: links within the text, and no list but that of the recent changes."""

from dataclasses import dataclass

from living.model import LivingSite, Page, Pages, as_list, link, written

RECENT_CHANGES = "/wiki/Special:RecentChanges"


@dataclass
class Article:
    title: str
    paragraphs: list[str]
    appeal: float  # how often it is edited, beside the others

    @property
    def path(self) -> str:
        return f"/wiki/{self.title.replace(' ', '_')}"


class Wiki(LivingSite):
    """A few articles take many of the edits. A new one is linked from the text of an older one."""

    robots = "User-agent: *\nDisallow: /w/\n"

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.editors = [self.phrase(1, 1) for _ in range(30)]
        self.articles = [Article("Main Page", [self.paragraph()], 1)]
        self._changes: list[str] = []
        for moment in self.moments(2000, days=400):
            self._add_article(moment)

    def _add_article(self, moment: float) -> None:
        paragraphs = [self._mention(self.dice.choice(self.articles)) for _ in range(4)]
        article = Article(self.phrase(2, 4), paragraphs, self.dice.paretovariate(1.2))
        older = self.dice.choice(self.articles)
        older.paragraphs.append(self._mention(article))
        self.articles.append(article)
        self._note_change(article, moment)
        self._note_change(older, moment)

    def _mention(self, article: Article) -> str:
        return f"{self.phrase(3, 20)} {link(article.path, article.title.lower())}. {self.paragraph()}"

    def _note_change(self, article: Article, moment: float) -> None:
        script = f"/w/index.php?title={article.path.removeprefix('/wiki/')}"
        tools = f"({link(f'{script}&diff={next(self.numbers)}', 'diff')} | {link(f'{script}&action=history', 'hist')})"
        editor = self.dice.choice(self.editors)
        author = link(f"/w/index.php?title=User:{editor}", editor)
        facts = f"{written(moment, '%H:%M, %d %B %Y')} . . (+{self.dice.randrange(900)}) . . {author}"
        self._changes.append(f"{tools} . . {link(article.path, article.title)}; {facts} ({self.phrase(1, 5)})")

    def live_a_day(self) -> None:
        for moment in self.moments(self.dice.randint(20, 45)):
            if self.happens(0.15):
                self._add_article(moment)
                continue
            (article,) = self.dice.choices(self.articles, [article.appeal for article in self.articles])
            article.paragraphs[self.dice.randrange(len(article.paragraphs))] += f" {self.phrase(6, 14)}."
            self._note_change(article, moment)

    def pages(self) -> Pages:
        for article in self.articles:
            text = "".join(f"<p>{paragraph}</p>" for paragraph in article.paragraphs)
            page = Page(article.title, f'<h1>{article.title}</h1><div class="mw-parser-output">{text}</div>', text)
            yield article.path, page
            if article is self.articles[0]:
                yield "/", page._replace(head=f'<link rel="canonical" href="{article.path}">', is_real=False)
        changes = f"<h1>Recent changes</h1>{as_list(self._changes[:-51:-1])}"
        noindex = '<meta name="robots" content="noindex">'
        yield RECENT_CHANGES, Page("Recent changes", changes, borrowed=changes, head=noindex, is_real=False)

    def around(self, main: str) -> str:
        menu = as_list([link(self.articles[0].path, "Main page"), link(RECENT_CHANGES, "Recent changes")])
        return f'<nav id="p-navigation">{menu}</nav><main id="content">{main}</main>'

"""Says in words where a page's lastmod is from, what last moved it, and what did not."""

from collections.abc import Iterator

from crawler.text import plural
from storage import changes
from storage.changes import SeenAs, TemplateChange
from storage.database import Database
from storage.lastmod import DateSource
from storage.records import Page

_SOURCES = {
    DateSource.JSON_LD: "as the page declares (JSON-LD dateModified)",
    DateSource.ARTICLE_META: "as the page declares (article:modified_time)",
    DateSource.OPEN_GRAPH: "as the page declares (og:updated_time)",
    DateSource.MICRODATA: "as the page declares (itemprop=dateModified)",
    DateSource.HATOM: "as the page declares (class=updated)",
    DateSource.DECLARED: "as the page declares (JSON-LD dateModified or article:modified_time)",
    DateSource.SITEMAP: "from its entry in --from-sitemap",
    DateSource.HEADER: "from the Last-Modified header",
    DateSource.OBSERVED: "when a crawl saw that its main content had changed",
}


def explain_lastmod(db: Database, url_id: int, page: Page) -> Iterator[str]:
    lastmod = page.lastmod
    if lastmod.source is None:
        yield "None: neither the page nor its server gives a date to trust, and no change has been seen."
    else:
        yield f"{lastmod.date}, {_SOURCES[lastmod.source]}"
    if lastmod.evidence:
        yield f"The last change: {lastmod.evidence}"
    if lastmod.doubted:
        yield f"It declares {lastmod.doubted}, the time of the request. That counts if it stays."
    if snapshot := page.snapshot:
        if snapshot.template_block and (change := changes.template_change(db, snapshot.template_block, SeenAs.OWN)):
            yield describe_template_change(change)
        if unsteady := snapshot.own.unsteady + snapshot.listed.unsteady:
            yield f"Left out for differing on every request: {plural(unsteady, 'block')}."
        if snapshot.listed.size and snapshot.is_list:
            yield "It is mostly a list of links, so a change in that list counts."
        elif snapshot.listed.size:
            yield "Its own text outweighs its lists of links, so a change in those does not count."
    if changes.pending_at(db, url_id):
        yield "Its last answer differs. Whether that is a change is decided once enough pages of its kind are checked."


def describe_template_change(change: TemplateChange) -> str:
    what = f'"{change.quote}" came' if change.quote else "Text changed"
    return f"{what} on {plural(change.pages, 'page')} at once, so that moved no lastmod."

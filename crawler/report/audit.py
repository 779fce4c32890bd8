"""What an audit comes to."""

from dataclasses import dataclass

from crawler.report.entry_verdicts import EntryVerdict
from crawler.report.site import JudgedCrawl
from crawler.text import plural
from storage import audits


@dataclass(frozen=True)
class SitemapVerdict:
    files: list[str]
    entries: dict[EntryVerdict, int]
    missing: int | None  # None if no link was followed
    unfetched: int
    has_unread_file: bool

    @property
    def total(self) -> int:
        return sum(self.entries.values())

    @property
    def right(self) -> int:
        return self.entries[EntryVerdict.RIGHT]

    @property
    def wrong(self) -> int:
        return sum(count for verdict, count in self.entries.items() if verdict.is_wrong)

    @property
    def not_checked(self) -> int:
        return self.entries[EntryVerdict.NOT_CHECKED]

    @property
    def sentence(self) -> str:
        if not self.total:
            return "The sitemap has no usable entry." if self.files else "No sitemap could be read."
        return f"{self._of_entries} {self._of_missing}".strip()

    @property
    def _of_missing(self) -> str:
        if self.missing is None:
            return ""
        found = f"{plural(self.missing, 'page')} {_be(self.missing)} missing" if self.missing else "No page is missing"
        if self.missing and self.has_unread_file:
            found += ", or in a file that could not be read"
        if self.unfetched:
            found += f", of those that were fetched; {plural(self.unfetched, 'URL')} {_be(self.unfetched)} left"
        return f"{found}."

    @property
    def _of_entries(self) -> str:
        entries = f"{self.total:,} {'entry' if self.total == 1 else 'entries'}"
        unchecked = f" {self.not_checked:,} could not be checked." if self.not_checked else ""
        if self.wrong:
            return f"{self.wrong:,} of {entries} {_be(self.wrong)} wrong.{unchecked}"
        return f"{self.right:,} of {entries} {_be(self.right)} right.{unchecked}"


def _be(count: int) -> str:
    return "is" if count == 1 else "are"


def verdict_on_sitemap(site: JudgedCrawl) -> SitemapVerdict:
    counts = {verdict: site.entries.count(verdict) for verdict in EntryVerdict}
    missing = None if site.options.entries_only else sum(1 for _ in site.missing_ids())
    return SitemapVerdict(audits.files(site.db), counts, missing, site.unfetched, site.crawl.has_unread_sitemap)

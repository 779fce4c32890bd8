"""How much of each section and language the sitemap covers."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from crawler.audit.grades import Grade
from crawler.audit.site import JudgedCrawl
from crawler.config.sections import SectionPatterns
from crawler.listing import rules
from crawler.report.charts import TOP, Tone
from crawler.urls.forms import section_of, shared_folder
from storage import queries

_MAX_GROUPS = 100_000
_REST = "All others"
_OF_A_CRAWL = {Tone.GOOD: "listed", Tone.BAD: "failed", Tone.PLAIN: "left out"}
_OF_AN_AUDIT = {Tone.GOOD: "right", Tone.BAD: "wrong", Tone.WARN: "missing", Tone.PLAIN: "not checked"}


@dataclass(frozen=True)
class Coverage:
    title: str
    caption: str
    legend: dict[Tone, str]
    shares: dict[str, Counter[Tone]]  # by the name of the section or language


class _Shares:
    def __init__(self) -> None:
        self._counts: dict[str, Counter[Tone]] = defaultdict(Counter)

    def add(self, name: str, tone: Tone) -> None:
        self._counts[name][tone] += 1
        if len(self._counts) > _MAX_GROUPS:  # a folder a page: only the largest can matter
            self._counts = defaultdict(Counter, self.largest(1000))

    def largest(self, limit: int) -> dict[str, Counter[Tone]]:
        """The largest groups, and then all the others as one."""
        counts = self._counts
        names = [name for name in counts if name != _REST]
        names.sort(key=lambda name: (counts[name][Tone.PLAIN] - counts[name].total(), -counts[name].total()))
        if len(names) > limit:  # then a lone page, whose URL happens to end in a slash, is not worth a row
            names = [name for name in names[:limit] if counts[name].total() > 1]
        shown = {name: counts[name] for name in names}
        rest: Counter[Tone] = Counter()
        for name in counts.keys() - shown.keys():
            rest.update(counts[name])
        return shown | {_REST: rest} if rest else shown


def coverage_of(site: JudgedCrawl) -> list[Coverage]:
    section_for = _sectioning(site)
    tone_for = _tone_in_an_audit if site.crawl.is_audit else _tone_in_a_crawl
    sections = _Shares()
    languages = _Shares()
    for url_id, path, language in queries.overviews(site.db):
        if tone := tone_for(site, url_id):
            sections.add(section_for(path), tone)
            if language:
                languages.add(language, tone)
    legend = _OF_AN_AUDIT if site.crawl.is_audit else _OF_A_CRAWL
    caption = "URLs by the sitemap's sections" if site.options.section else "URLs by folder"
    by_section = Coverage("Coverage by section", caption, legend, sections.largest(TOP))
    by_language = Coverage("Coverage by language", "Pages by the language they state", legend, languages.largest(TOP))
    return [by_section, by_language] if len(by_language.shares) > 1 else [by_section]


def _tone_in_a_crawl(site: JudgedCrawl, url_id: int) -> Tone | None:
    rule = site.verdicts.rule_against(url_id)
    if rule is None:
        return Tone.GOOD
    if isinstance(rule, rules.Unlinked):
        return None
    return Tone.BAD if isinstance(rule, rules.Failed) else Tone.PLAIN


def _tone_in_an_audit(site: JudgedCrawl, url_id: int) -> Tone | None:
    grade = site.grades.worst_for(url_id)
    if grade is None:
        return Tone.WARN if site.is_missing(url_id) else None
    if grade is Grade.RIGHT:
        return Tone.GOOD
    return Tone.BAD if grade.is_wrong else Tone.PLAIN


def _sectioning(site: JudgedCrawl) -> Callable[[str], str]:
    """From a path to the name of its section."""
    if site.options.section:
        patterns = SectionPatterns(site.options.section)
        return lambda path: patterns.first_match(site.root + path) or _REST
    root = shared_folder(url.path for url in queries.answered_urls(site.db) if site.verdicts.is_listed(url.id))
    return lambda path: section_of(path, root if path.startswith(root) else "/")

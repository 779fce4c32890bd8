"""How much of each section and language the sitemap covers."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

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
_TONE_OF_A_GRADE: dict[int, Tone] = {Grade.RIGHT: Tone.GOOD, Grade.NOT_CHECKED: Tone.PLAIN}


@dataclass
class Coverage:
    title: str
    caption: str
    legend: dict[Tone, str]
    shares: dict[str, Counter[Tone]] = field(default_factory=lambda: defaultdict(Counter))  # by section or language

    def add(self, name: str, tone: Tone) -> None:
        self.shares[name][tone] += 1
        if len(self.shares) > _MAX_GROUPS:  # a folder a page: only the largest can matter
            self.keep_largest(1000)

    def keep_largest(self, limit: int) -> None:
        """The largest groups come first, and then all the others as one."""
        rest = self.shares.pop(_REST, Counter())
        sizes = {name: (counts.total() - counts[Tone.PLAIN], counts.total()) for name, counts in self.shares.items()}
        for place, name in enumerate(sorted(sizes, key=sizes.__getitem__, reverse=True)):
            counts = self.shares.pop(name)
            # Among many groups, a lone page whose URL happens to end in a slash is not worth a row.
            if len(sizes) <= limit or (place < limit and counts.total() > 1):
                self.shares[name] = counts
            else:
                rest.update(counts)
        if rest:
            self.shares[_REST] = rest


def coverage_of(site: JudgedCrawl) -> list[Coverage]:
    legend = _OF_AN_AUDIT if site.crawl.is_audit else _OF_A_CRAWL
    caption = "URLs by the sitemap's sections" if site.options.section else "URLs by folder"
    sections = Coverage("Coverage by section", caption, legend)
    languages = Coverage("Coverage by language", "Pages by the language they state", legend)
    section_for = _sectioning(site)
    for url_id, path, language in queries.overviews(site.db):
        if tone := _tone_of(site, url_id):
            sections.add(section_for(path), tone)
            if language:
                languages.add(language, tone)
    sections.keep_largest(TOP)
    languages.keep_largest(TOP)
    return [sections, languages] if len(languages.shares) > 1 else [sections]


def _tone_of(site: JudgedCrawl, url_id: int) -> Tone | None:
    if site.crawl.is_audit:
        if grade := site.grades.worst[url_id]:
            return _TONE_OF_A_GRADE.get(grade, Tone.BAD)
        return Tone.WARN if site.is_missing(url_id) else None
    rule = site.verdicts.rule_against(url_id)
    if isinstance(rule, rules.Failed):
        return Tone.BAD
    if isinstance(rule, rules.Unlinked):
        return None
    return Tone.PLAIN if rule else Tone.GOOD


def _sectioning(site: JudgedCrawl) -> Callable[[str], str]:
    """From a path to the name of its section."""
    if site.options.section:
        patterns = SectionPatterns(site.options.section)
        return lambda path: patterns.first_match(site.root + path) or _REST
    root = shared_folder(url.path for url in queries.answered_urls(site.db) if site.verdicts.is_listed(url.id))
    return lambda path: section_of(path, root if path.startswith(root) else "/")

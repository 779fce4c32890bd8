"""The listing rules, one URL at a time."""

from tools import cases

from crawler.config.options import Options
from crawler.listing import junk_rules, rules
from crawler.listing.graph import priority_for
from crawler.listing.junk_rules import have_same_content
from crawler.listing.rule import AnswerRule, PageRule, SiteRule
from crawler.publish.guard import is_too_many
from storage.records import VISITED, Answer, Check, Content, Crawl, Facts, Links, Outcome, Page, UrlState
from storage.summaries import Standing, UrlSummary

CRAWL = Crawl("https://example.com", [], {})
NOINDEX = Facts(noindex="X-Robots-Tag: noindex")


def summary(path="/a", state=UrlState.LISTABLE, is_linked=True, outcome=Outcome.PAGE, has_target=False, facts=None):
    return UrlSummary(1, path, Standing(state, is_linked, outcome), has_target, facts or Facts())


def reason(url, **options):
    rule = rules.ListingRules(CRAWL, Options(**options)).first_against(url)
    return rule.reason if rule else None


@cases(
    ("fields", "options", "expected"),
    {
        "a plain page": ({}, {}, None),
        "not fetched yet": ({"state": UrlState.QUEUED, "outcome": None}, {}, "queued"),
        "queued again, with its last answer": ({"state": UrlState.QUEUED}, {}, None),
        "unlinked before forbidden": ({"is_linked": False, "state": UrlState.ROBOTS, "outcome": None}, {}, "unlinked"),
        "a document": ({"outcome": Outcome.DOCUMENT}, {}, "not-html"),
        "a wanted document": ({"outcome": Outcome.DOCUMENT}, {"documents": True}, None),
        "a redirect before its noindex": ({"outcome": Outcome.REDIRECT, "facts": NOINDEX}, {}, "redirect"),
        "noindex before canonical": ({"facts": NOINDEX, "has_target": True}, {}, "noindex"),
        "ignored noindex": ({"facts": NOINDEX, "has_target": True}, {"ignore_noindex": True}, "canonical"),
        "canonical before --include": ({"has_target": True}, {"include": ("/b",)}, "canonical"),
        "not included": ({}, {"include": ("/b",)}, "excluded"),
        "--exclude over --include": ({}, {"include": ("/a",), "exclude": ("/a",)}, "excluded"),
        "the longest URL": ({"path": "/" + "x" * 2027}, {}, None),
        "too long as published": ({"path": "/" + "x" * 2027}, {"public_url": "https://example.com/a"}, "url-length"),
        "too short as published": ({"path": "/"}, {"public_url": "http://a.b"}, "url-length"),
    },
)
def test_the_first_rule_that_applies_gives_the_reason(fields, options, expected):
    assert reason(summary(**fields), **options) == expected


def test_every_state_and_outcome_that_is_no_page_has_a_rule_of_its_own():
    for state in set(UrlState) - VISITED - {UrlState.QUEUED, UrlState.HELD}:
        assert reason(summary(state=state, outcome=None)) not in (None, "queued"), state
    for outcome in set(Outcome) - {Outcome.PAGE, Outcome.DOCUMENT, Outcome.NOT_MODIFIED}:
        assert reason(summary(outcome=outcome)) == outcome


def test_every_rule_is_in_the_list_and_the_list_is_in_the_order_applied():
    kinds = (AnswerRule, PageRule, SiteRule)
    names = vars(rules) | vars(junk_rules)
    defined = {rule for rule in names.values() if isinstance(rule, type) and issubclass(rule, kinds)}
    assert {rule for rule in defined if hasattr(rule, "reason")} == set(rules.RULES)
    assert list(rules.RULES) == [rule for kind in kinds for rule in rules.RULES if issubclass(rule, kind)]


def page(fingerprint=1, digest=1, title="a", links=b""):
    content = Content(1, False, fingerprint, digest)
    return Page(Answer(Outcome.PAGE, 200), Check(1, 1, 1, 1), content=content, facts=Facts(title), links=Links(links))


@cases(
    ("one", "other", "expected"),
    {
        "the same bytes": (page(fingerprint=0), page(fingerprint=0), True),
        "the same text": (page(), page(digest=2), True),
        "no text": (page(fingerprint=0), page(fingerprint=0, digest=2), False),
        "another title": (page(), page(digest=2, title="b"), False),
        "other links": (page(), page(digest=2, links=b"1234"), False),
        "documents": (page(0, None), page(0, None), False),
    },
)
def test_same_content(one, other, expected):
    assert have_same_content(one, other) is expected


@cases(
    ("inbound", "most", "expected"),
    {"no links at all": (0, 0, 0.1), "none": (0, 99, 0.1), "the most": (99, 99, 1.0), "some": (2, 8, 0.6)},
)
def test_priority(inbound, most, expected):
    assert priority_for(inbound, most) == expected


@cases(
    ("count", "total", "expected"),
    {"a small site": (20, 20, False), "just too many": (21, 209, True), "just few enough": (21, 210, False)},
)
def test_the_guards_threshold(count, total, expected):
    assert is_too_many(count, total, 10) is expected

"""When a family's URLs wait, and when it is given up."""

from tools import cases

from crawler.junk.family import Doubt, Family, Link, Step, doubt_about, month_of, next_step
from crawler.junk.novelty import Brought, Memory, NoveltyJudge, outside_links
from crawler.urls.forms import Form
from storage.families import Assessment, Novelty

SAMPLED = {"waiting": 500, "sampled_from": 500, "samples": list(range(30))}
BARREN = {"unlisted": 30}
STALE = {"has_fruit": True, "stale_pages": 60}


def family(**fields):
    return Family(1, Form("/c", "d=*"), **fields)


def fetched(novelty=Novelty.NOTHING, is_listable=True):
    return Assessment(novelty, is_listable, is_wide=False, was_sample=False)


@cases(
    ("fields", "expected"),
    {
        "barren after 30 samples": (BARREN | SAMPLED, Step.LEAVE),
        "barren after 29": (BARREN | SAMPLED | {"samples": list(range(29))}, Step.SAMPLE),
        "too few to be worth leaving": (BARREN | SAMPLED | {"waiting": 29}, Step.SAMPLE),
        "it has grown since the sample": (BARREN | SAMPLED | {"waiting": 1001}, Step.SAMPLE_ANEW),
        "reopened": (BARREN | SAMPLED | {"is_reopened": True}, Step.RELEASE_ALL),
        "it brings something again": (SAMPLED | {"has_fruit": True}, Step.RELEASE_SOME),
        "stale, and so are its samples": (STALE | SAMPLED | {"stale_samples": 30, "is_self_fed": True}, Step.END),
        "a sample was not stale": (STALE | SAMPLED | {"stale_samples": 29, "is_self_fed": True}, Step.SAMPLE),
        "a chain of known things": (STALE | SAMPLED | {"waiting": 1, "is_self_fed": True}, Step.SAMPLE),
        "a chain of one thing": (STALE | SAMPLED | {"waiting": 1, "is_self_fed": True, "repeats": 30}, Step.END),
    },
)
def test_the_next_step(fields, expected):
    assert next_step(family(**fields)) is expected


MAY_2030 = {"months": {month_of("/2030-05")}}


@cases(
    ("link", "fields", "expected"),
    {
        "nothing is known": (Link("/c?d=a", "/", None), {}, Doubt.NONE),
        "barren": (Link("/c?d=a", "/", None), BARREN, Doubt.FRUITLESS),
        "barren last night": (Link("/c?d=a", "/", None), {"was_fruitless": True}, Doubt.FRUITLESS),
        "a list's next page": (Link("/c?d=2", "/c?d=1", fetched(Novelty.NEW_TO_SERIES, False)), BARREN, Doubt.NONE),
        "stale, from its own kind": (Link("/c?d=a", "/c?d=b", fetched()), STALE, Doubt.SELF_FEEDING),
        "stale, from an ordinary page": (Link("/c?d=a", "/", None), STALE, Doubt.NONE),
        "after two empty years": (Link("/c?d=2032-06", "/c?d=2032-05", fetched()), STALE | MAY_2030, Doubt.NONE),
        "and a month": (Link("/c?d=2032-07", "/c?d=2032-06", fetched()), STALE | MAY_2030, Doubt.SELF_FEEDING),
    },
)
def test_doubt(link, fields, expected):
    assert doubt_about(link, family(**fields)) is expected


def test_one_listable_page_reopens_a_family():
    left = family(**BARREN, **SAMPLED)
    left.note_answer(1, "/c?d=a", fetched(is_listable=True))
    assert next_step(left) is Step.RELEASE_ALL


def test_novelty_is_judged_within_a_series_and_then_a_path():
    judge = NoveltyJudge()

    def novelty(path, *blocks):
        return judge.judge(path, Brought(frozenset(blocks), frozenset()))

    assert novelty("/s?page=1", 1, 2) is Novelty.NEW_TO_POOL
    assert novelty("/s?colour=red", 1, 2) is Novelty.NEW_TO_SERIES
    assert novelty("/s?colour=blue", 2) is Novelty.NOTHING
    assert novelty("/s?colour=teal", 2) is Novelty.REPEAT
    assert novelty("/other?colour=teal", 2) is Novelty.NEW_TO_POOL


def test_links_that_vary_the_url_or_only_its_date_bring_nothing():
    links = ["/s?a=2", "/day/2030-01-01", "/day/2030-01-02", "/item"]
    assert outside_links("/s?a=1", links) == {"/day/#", "/item"}


def test_memory_forgets_only_what_has_not_come_up_for_long():
    memory = Memory(limit=10)
    for number in range(100):
        assert memory.add([number, "always"])
    assert not memory.add(["always", 99])
    assert 0 not in memory

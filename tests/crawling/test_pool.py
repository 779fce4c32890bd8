import threading
from contextlib import closing

from tools import cases

from crawler.crawling.pool import FetchPool
from crawler.crawling.retries import FetchTask
from storage.records import Url, UrlState


@cases(
    ("parsing", "line"),
    {"no processes": (0, 24), "some pages with them": (20, 44), "more than it has threads for": (500, 72)},
)
def test_pages_that_are_with_worker_processes_make_room_for_others_up_to_a_limit(parsing, line):
    release = threading.Event()
    with closing(FetchPool(lambda task: release.wait(), 8, lambda: parsing)) as pool:
        while room := pool.room:
            for _ in range(room):
                pool.submit(FetchTask(Url(len(pool.tasks) + 1, "/", 1, 0, None, UrlState.QUEUED), None, None))
        release.set()
    assert len(pool.tasks) == line

"""All that one run keeps open: its connections, its processes, browser or cluster, and its time limit."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from crawler.config.options import Options
from crawler.crawling.loader import FetchRequest, FetchResult, PageLoader
from crawler.errors import CrawlPaused
from crawler.events import Observer
from crawler.net.rate import Stopped
from crawler.net.sender import RequestSender, Send
from crawler.net.traffic import Traffic
from crawler.urls.scope import start_url


@dataclass(frozen=True)
class Session:
    sender: RequestSender
    load: Callable[[FetchRequest, Send], FetchResult]  # on this machine, or on a cluster
    count_parsing: Callable[[], int]  # the pages that are with worker processes


@contextmanager
def open_session(
    options: Options, start_urls: Sequence[str], traffic: Traffic, observer: Observer, *, requires_cluster: bool
) -> Iterator[Session]:
    """Raises CrawlPaused when the time limit comes."""
    sender = RequestSender(options, map(start_url, start_urls), traffic)
    loader = PageLoader(sender.client, options.processes, sender.limiter.reserve)

    def close() -> None:
        sender.close()
        loader.close()

    with ExitStack() as stack:
        stack.callback(close)
        if options.time_limit is not None:
            timer = threading.Timer(options.time_limit, close)
            timer.daemon = True
            timer.start()
            stack.callback(timer.cancel)
        load = loader.load
        if options.cluster:
            from crawler.crawling.cluster import Unreachable, connect  # an optional extra

            try:
                load = stack.enter_context(connect(options.cluster, sender)).load
            except Unreachable:
                if requires_cluster:
                    raise
                observer.warn(f"The cluster at {options.cluster} is gone, so this run goes on without it.")
        try:
            yield Session(sender, load, loader.parser.count_in_processes)
        except Stopped:
            raise CrawlPaused("The time limit has come.") from None

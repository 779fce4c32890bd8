"""What has to hold whatever the workers are. Each check crawls a site with the options that choose them."""

import threading
import time

from sites import Answer, html, hub, moved, sequence, web
from tools import listed


def a_refusal_stops_every_worker(serve, **options):
    site = serve(web(200))
    site.answers["/60"] = sequence(Answer(status=429, headers={"Retry-After": "1"}), site.answers["/60"])
    slow_enough = {path: lambda _, answer=answer: time.sleep(0.3) or answer for path, answer in web(200).items()}
    site.answers |= {path: slow_enough[path] for path in map("/{}".format, range(40, 80)) if path != "/60"}
    assert len(listed(site, workers=8, **options)) == 200
    refused_at = site.asked("/60")[0].at
    assert sum(refused_at < request.at < refused_at + 1 for request in site.log) < 8


def every_request_of_a_url_waits_for_its_turn(serve, **options):
    """Each of these pages takes two requests."""
    site = serve(hub({f"/{number}-%D7": moved(f"/{number}-%d7") for number in range(15)}), fallback=html())
    began = time.monotonic()
    assert len(listed(site, rate=25, **options)) == 16
    assert len(site.log) >= 32
    assert all(request.at - began >= number / 25 for number, request in enumerate(site.log))


def a_hanging_url_holds_up_no_other(serve, **options):
    """The last page is found only through pages that were sent together with the one that hangs."""
    reached = threading.Event()
    site = serve(web(60))
    site.answers["/1"] = lambda _: html("/4", "/5", "/6") if reached.wait(20) else Answer(status=404)
    site.answers["/39"] = lambda _: reached.set() or html(text="last")
    assert len(listed(site, **options)) == 60


CHECKS = (a_refusal_stops_every_worker, every_request_of_a_url_waits_for_its_turn, a_hanging_url_holds_up_no_other)

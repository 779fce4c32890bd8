"""One site's part in a job, step by step. A step that fails is put on record, and ends only this site's part."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVarTuple

from crawler.api.kept import kept_state
from crawler.api.state import Status, check_purpose, open_for_writing, state_errors, status_of
from crawler.audit.conclusion import Audit, conclude_audit
from crawler.config.given import Given
from crawler.config.job import Command, JobSite
from crawler.config.options import AUDIT_OPTIONS, CRAWL_OPTIONS, OPTIONS, Options
from crawler.config.stored import credential_names, to_stored
from crawler.config.values import is_file
from crawler.crawling.audit_entries import require_readable, site_of_file
from crawler.crawling.plan import Mode, RunPlan, plan_crawl, plan_resume
from crawler.crawling.run import AlternatePaths, carry_out, lacks_alternates
from crawler.dates import format_time
from crawler.errors import (
    CrawlError,
    CrawlFailed,
    CrawlPaused,
    UsageError,
    exit_code_of,
    require_extra,
    shortages_explained,
)
from crawler.events import Finds, Observer
from crawler.listing.alternates import SiteState
from crawler.net.budget import Budget
from crawler.net.pace import Traffic
from crawler.net.settings import http_settings
from crawler.publish import bucket
from crawler.publish.destination import check_output
from crawler.publish.parts import Format
from crawler.publish.publication import NewSitemap, Publication, approved_sitemap, last_layout
from crawler.text import printable
from crawler.urls.normalise import origin_of, without_credentials
from crawler.urls.scope import check_one_site, start_url
from storage import runs
from storage.database import writing
from storage.errors import StateError, explained
from storage.records import Crawl, Layout
from storage.state import State

_MOST_OF_A_BUDGET = 0.8  # as a run that is cut short keeps some back
_AFTER_SHORTAGE = "the state is saved, so raise the limit, or run `crawler resume` with fewer --workers"

Arguments = TypeVarTuple("Arguments")


@dataclass(frozen=True)
class SiteResult:
    status: Status
    conclusion: Publication | Audit
    traffic: Traffic
    finds: Finds | None  # if it was a partial crawl
    seconds: float


class SiteRun:
    def __init__(self, command: Command, site: JobSite, observer: Observer) -> None:
        self.name = site.name
        self.options = site.given.options()
        self.traffic = Traffic()
        self.size = 0  # in URLs, as far as they are known
        self.was_cut_short = False  # by its share of the budget
        self.result: SiteResult | None = None
        self.error: Exception | None = None
        self._command = command
        self._given = site.given
        self._observer = observer
        self._finds = Finds()
        self._seconds = 0.0
        self._kept = kept_state(self.options, observer)
        self._state: State | None = None
        self._is_on_record = False  # a preview is not
        self._was_stopped = False  # the run before, by a signal or a kill
        self._sitemap: NewSitemap | None = None
        self._state_held = ExitStack()
        self._output_held = ExitStack()

    @property
    def state(self) -> State:
        assert self._state
        return self._state

    @property
    def is_open(self) -> bool:
        return self._state is not None

    def as_seen_by_others(self) -> SiteState | None:
        has_a_bad_state = self.error and isinstance(self.error.__cause__, StateError)
        if not self._state or not self._state.stored or has_a_bad_state:
            return None
        approved = self._sitemap.verdicts if self._sitemap and not self.error else None
        return SiteState(self._state.db, self._state.stored, self.options, approved)

    def attempt(self, step: Callable[[*Arguments], None], *arguments: *Arguments) -> Exception | None:
        """Returns the step's error."""
        began = time.monotonic()
        self._observer.turn_to(self.name)
        try:
            with shortages_explained(_AFTER_SHORTAGE), state_errors(), explained(self.options.state_path, files=False):
                step(*arguments)
        except Exception as error:
            self.error = error
            is_explained = isinstance(error, CrawlError | UsageError)
            self.end_record(exit_code_of(error), str(error) if is_explained else repr(error))
            return error
        finally:
            self._seconds += time.monotonic() - began
        return None

    def end_record(self, exit_code: int, message: str) -> None:
        if self._is_on_record:
            now = format_time(time.time())
            traffic = self.traffic
            runs.end_run(self.state.db, exit_code, printable(message), now, traffic.requests, traffic.refused_requests)

    def open(self, earlier: Sequence["SiteRun"]) -> None:
        """Locks the state file, and finds what can be found wrong before any request to the site."""
        if self._kept:
            self._kept.fetch()
            bucket.check_writable(self._kept.url)
        if self._command in (Command.RESUME, Command.FINALIZE):
            self._open_stored_crawl(earlier)
        else:
            self._open_for_a_start(is_audit=self._command is Command.AUDIT)
        if self.name and self.state.stored:
            status = status_of(self.state.db, self.state.stored)
            self.size = max(status.listed, status.fetched + status.queued)

    def _open_for_a_start(self, *, is_audit: bool) -> None:
        for file in self.options.sitemap_file:
            require_readable(file)
        if not self._given.urls and (site := next(filter(None, map(site_of_file, self.options.sitemap_file)), None)):
            self._given = replace(self._given, urls=[site])
        urls = self._given.urls
        if not urls:
            raise UsageError("Give a URL to start from, or put one in crawler.toml as url.")
        self.options = self._given.for_site(origin_of(start_url(urls[0]))).options()
        if not is_audit:
            check_one_site(urls)
            _check_paths_differ(self.options)
        is_new = not self.options.state_path.exists()
        if is_new:  # or else it is checked later, so that an error is on record
            self._check_options(Layout(), is_audit=is_audit)
        db = self._state_held.enter_context(writing(self.options.state_path, self._observer.upgrading, create=True))
        state = State(db)
        if state.stored:
            check_purpose(state.stored, self.options, is_audit=is_audit)
        self._begin_record(state)
        if not is_new:
            self._check_options(last_layout(db, self.options), is_audit=is_audit)

    def _open_stored_crawl(self, earlier: Sequence["SiteRun"]) -> None:
        state, stored = self._state_held.enter_context(open_for_writing(self.options.state_path, self._observer))
        crawl = state.crawl
        self.options = self._given.for_site(crawl.site).options(stored)
        if self._command is Command.RESUME:
            _check_flags_fit(self._given, crawl)
            self._begin_record(state)
            _check_credentials(crawl, self.options)
        else:
            check_purpose(crawl, stored, is_audit=False)
            if output_key(self.options) == output_key(stored):
                self._begin_record(state)
            else:  # a sitemap at another place must not pass for what the site serves
                self._state = state
                self.options = self._given.options(_less_what_a_preview_cannot_hold(stored, self.options))
        self._check_options(last_layout(state.db, self.options), is_audit=crawl.is_audit)
        if not crawl.is_audit:
            _check_paths_differ(self.options)
            for other in earlier:
                if output_key(other.options) == output_key(self.options):
                    raise UsageError(f"{other.name} has the output {self.options.output} too. Run `crawler crawl`.")

    def _check_options(self, layout: Layout, *, is_audit: bool) -> None:
        options = self.options
        will_crawl = self._command is not Command.FINALIZE
        if not is_audit:
            check_output(options, has_news=bool(options.news), layout=layout if will_crawl else None)
        if will_crawl:
            http_settings(options)
            if options.cluster:  # whose workers do any rendering
                require_extra("cluster", "distributed", needed_by="--cluster")
            elif options.render:
                require_extra("render", "playwright", needed_by="--render")

    def _begin_record(self, state: State) -> None:
        self._state = state
        before = runs.last_run(state.db)
        self._was_stopped = before is not None and (before.exit is None or before.exit > 128)
        runs.begin_run(state.db, self._command, format_time(time.time()))
        self._is_on_record = True

    def crawl(self, limits: Given, named: AlternatePaths, *, job_is_half_done: bool) -> None:
        """`limits` has its share of the job's budget and time limit."""
        self.options = limits.options(self.options)
        plan = self._plan()
        has_had_its_turn = job_is_half_done and self._was_stopped and plan.before.run > plan.before.published_run
        if has_had_its_turn and plan.mode is Mode.REFRESH and not self.options.budget:
            plan = replace(plan, mode=Mode.CONTINUE)  # or a job that is stopped each night would never publish
        if changes := plan.describe_changes():
            self._observer.note(changes)
        budget = Budget(self.options.budget, self.traffic)
        carry_out(self.state, plan, named, budget, self._finds, self._observer)
        self.was_cut_short = budget.share_used > _MOST_OF_A_BUDGET and self.state.crawl.is_partial

    def crawl_on(self, limits: Given, named: AlternatePaths) -> None:
        """A second turn, if there is more to do. The first turn's work stands if this one cannot begin."""
        if not (self.was_cut_short or lacks_alternates(self.state, self.options, named)):
            return
        options = limits.options(self.options)
        plan = replace(plan_resume(self.state.crawl, options, ()), has_more_to_fetch=True)
        try:
            carry_out(self.state, plan, named, Budget(options.budget, self.traffic), self._finds, self._observer)
        except (CrawlPaused, CrawlFailed):
            if not self.state.crawl.finished:
                raise

    def _plan(self) -> RunPlan:
        if self._command is Command.RESUME:
            return plan_resume(self.state.crawl, self.options, self._given.values)
        start_urls = [without_credentials(url.strip()) for url in self._given.urls]
        return plan_crawl(self.state.stored, start_urls, self.options, is_audit=self._command is Command.AUDIT)

    def ask_the_guard(self) -> None:
        if not self.state.crawl.is_audit:
            is_preview = not self._is_on_record
            sitemap = approved_sitemap(self.state, self.options, self._command, self._observer, is_preview=is_preview)
            self._sitemap = self._output_held.enter_context(sitemap)

    def conclude(self, sites: Sequence[SiteState]) -> None:
        conclusion: Publication | Audit
        began = time.monotonic()
        with self._output_held:
            if self._sitemap is None:
                conclusion = conclude_audit(self.state, self.options, sites, self._observer)
            else:
                self._finds.keep_new(self._sitemap.verdicts.is_listed)
                conclusion = self._sitemap.publish(sites) if self._is_on_record else self._sitemap.write(sites)
        self.end_record(conclusion.exit_code, conclusion.message)
        finds = self._finds if self.state.crawl.is_partial and self.traffic.requests else None
        status = status_of(self.state.db, self.state.crawl)
        self.result = SiteResult(status, conclusion, self.traffic, finds, self._seconds + time.monotonic() - began)

    def store(self) -> None:
        """Uploads the state for --keep-state, however the run ended. A call after a signal does what is left."""
        if not (self._kept and self._is_on_record and self.state.stored):
            return
        try:
            self._kept.store(self.state.db)
        except CrawlFailed as failure:
            before = self.error or (self.result and self.result.conclusion.message) or ""
            raise CrawlFailed(f"{before} {failure}".strip()) from None
        self._kept = None

    def close(self) -> None:
        with self._state_held:
            self._output_held.close()


def output_key(options: Options) -> str:
    """Equal for two options that name one output, however they spell it, and with or without --gzip."""
    place = str(Path(options.place).resolve()) if is_file(options.place) else options.place
    return place.removesuffix(".gz")


def _less_what_a_preview_cannot_hold(stored: Options, preview: Options) -> Options:
    if preview.output == "-":
        return replace(stored, section=(), split_by=None, add_sitemap=(), news=None)
    return replace(stored, news=None) if Format(preview).is_text else stored


def _check_credentials(stored: Crawl, options: Options) -> None:
    given = credential_names(to_stored(options))
    if missing := [name for name in credential_names(stored.options) if name not in given]:
        raise UsageError(
            f"This {stored.noun} used credentials, which are never stored. Pass again: {', '.join(missing)}."
        )


def _check_flags_fit(given: Given, stored: Crawl) -> None:
    """`resume` takes the flags of both a crawl and an audit."""
    for name in given.values:
        if name not in (AUDIT_OPTIONS if stored.is_audit else CRAWL_OPTIONS):
            job = "an audit, which writes no sitemap" if stored.is_audit else "a crawl"
            raise UsageError(f"{OPTIONS[name].flag} has no meaning for {job}. Leave it out.")


def _check_paths_differ(options: Options) -> None:
    if options.output != "-" and Path(options.place).resolve() == options.state_path.resolve():
        raise UsageError(f"--output and --db both name {options.place}. Give each its own file.")

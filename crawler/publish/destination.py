"""Where an output's files are served from, and which of the files there may be replaced."""

import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from itertools import takewhile
from pathlib import Path

from crawler.config.options import MAX_URLS, OutputOptions
from crawler.config.sections import SectionPatterns
from crawler.config.values import is_bucket
from crawler.errors import UsageError
from crawler.publish.bucket import Bucket, held_bucket
from crawler.publish.files import Folder, held_folder, holds_another_kind
from crawler.publish.names import name_of_part, split_name
from crawler.publish.parts import Format
from crawler.publish.sections import REST
from crawler.sitemaps.document import Document, SitemapError
from crawler.sitemaps.reader import is_sitemap, open_file, part_name
from storage.records import Layout

Destination = Folder | Bucket  # both have the same methods

_JOURNAL_START = b"# sitemap-crawl is adding or removing these files.\n"


def held_destination(output: OutputOptions) -> AbstractContextManager[Destination | None]:
    """With its lock, so that what the guard has compared with is what is replaced. None is standard output."""
    if output.place == "-":
        return nullcontext()
    return held_bucket(output.place) if is_bucket(output.place) else held_folder(Path(output.place))


def check_output(output: OutputOptions, *, has_news: bool = False, layout: Layout | None = None) -> None:
    """Raises UsageError now rather than after hours of work. With a crawl's `layout`, it checks the first parts too."""
    place = output.place
    is_text = Format(output).is_text
    if output.output.endswith("/"):
        raise UsageError(
            f"Cannot write {output.output}: it is a folder. Name a file, such as {output.output}sitemap.xml."
        )
    if has_news and is_text:
        raise UsageError("A text sitemap cannot hold --news. Name an --output that ends in .xml.")
    if place == "-":
        if has_news or output.asks_for_an_index:
            raise UsageError(
                "Standard output is one file, and --section, --split-by, --add-sitemap and --news make several. "
                "Name a file with --output."
            )
        return
    is_our_kind = partial(is_sitemap, may_be_text=is_text)
    try:
        with held_bucket(place) if is_bucket(place) else nullcontext(Folder(Path(place))) as destination:
            destination.check_writable()
            if not output.force and holds_another_kind(destination.on_disk(destination.name), is_our_kind):
                raise UsageError(
                    f"{place} is no sitemap, and was left as it is. Name another --output, or replace it with --force."
                )
            if layout and (output.asks_for_an_index or output.urls_per_file < MAX_URLS):
                sections = (REST, *SectionPatterns(output.section).names)
                first_parts = [name_of_part(destination.name, section, 1) for section in sections]
                OldParts(destination, output, layout).check_names_are_free(first_parts)
    except OSError as error:
        raise UsageError(f"Cannot read {output.output}, to see whether it may be replaced: {error.strerror}.") from None


class OldParts:
    """The parts that earlier publications have left beside the output, by the index, the journal and the layout."""

    def __init__(self, destination: Destination, output: OutputOptions, layout: Layout) -> None:
        self._destination = destination
        self._output = output
        self._journal = f"{destination.name}.pending"
        self.ever_added = tuple(dict.fromkeys(layout.added + output.add_sitemap))  # other tools' files, never ours
        self.served = {part_name(url) for url in self._parts_in_the_index() if url not in self.ever_added}
        self.pending = self._names_in_the_journal()  # which an unfinished publication may have left
        self._replaceable = layout.names | self.served | self.pending

    def check_names_are_free(self, names: Iterable[str]) -> None:
        for name in () if self._output.force else names:
            if name not in self._replaceable and holds_another_kind(self._destination.on_disk(name), lambda _: False):
                raise UsageError(
                    f"This would replace {self._destination.place_of(name)}, which is no part of "
                    f"{self._output.output}. Nothing was written. "
                    "Move it, name another --output, or replace it with --force."
                )

    @contextmanager
    def journal(self, names: set[str]) -> Iterator[None]:
        """While a publication adds or removes parts, a file names them, as the state may be lost with the machine.

        It stays if the publication fails, so that the next one knows these files for its own.
        """
        names = names | self.pending
        if names:
            with self._destination.draft(self._journal) as file:
                file.write(_JOURNAL_START + "\n".join(sorted(names)).encode())
            self._destination.put([self._journal])
        yield
        if names:
            self._destination.remove(self._journal)

    def _parts_in_the_index(self) -> list[str]:
        index = self._destination.on_disk(self._destination.name)
        urls: list[str] = []
        with suppress(SitemapError), open_file(index) as file:
            for item in takewhile(lambda item: item.is_part, Document(file, tolerant=True)):
                urls.append(item.loc)  # one by one, so that those above a syntax error count
        return urls[: len(urls) - Format(self._output).count_added(index)] if urls else []

    def _names_in_the_journal(self) -> set[str]:
        path = self._destination.on_disk(self._journal)
        if holds_another_kind(path, lambda file: file.read(len(_JOURNAL_START)) == _JOURNAL_START):
            place = self._destination.place_of(self._journal)
            raise UsageError(f"Publishing needs the name {place}. Move the file that has it.")
        stem, extension = split_name(self._destination.name)
        is_a_part = re.compile(rf"{re.escape(stem)}-[\w.-]+{re.escape(extension)}").fullmatch
        return set(filter(is_a_part, path.read_text("utf-8", "replace").splitlines())) if path.exists() else set()

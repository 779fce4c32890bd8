"""The names of a sitemap's files, which all follow from the output's, and whether they may be written."""

import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path

from crawler.config.options import MAX_URLS, OutputOptions
from crawler.config.sections import SectionPatterns
from crawler.config.values import is_bucket
from crawler.errors import UsageError
from crawler.publish.bucket import Bucket
from crawler.publish.destination import Destination
from crawler.publish.files import Folder, holds_another_kind
from crawler.publish.parts import Format
from crawler.publish.sections import REST
from crawler.sitemaps.document import Document, SitemapError
from crawler.sitemaps.reader import is_sitemap, open_file, part_name
from crawler.urls.hosts import are_twins
from crawler.urls.normalise import folder_of, split
from storage.records import Layout

JOURNAL_START = "# sitemap-crawl is adding or removing these files.\n"

_EXTENSION = re.compile(r"(?<=.)(\.[^.]+)?(\.gz)?$", re.I)


def output_place(output: OutputOptions) -> str:
    """Its path or URL, or - for standard output."""
    if output.gzip and output.output != "-" and not output.output.lower().endswith(".gz"):
        return output.output + ".gz"
    return output.output


def _opened(output: OutputOptions) -> AbstractContextManager[Destination | None]:
    """None stands for standard output."""
    place = output_place(output)
    if place == "-":
        return nullcontext()
    return closing(Bucket(place) if is_bucket(place) else Folder(Path(place)))


@contextmanager
def held_destination(output: OutputOptions) -> Iterator[Destination | None]:
    """With its lock, so that what the guard has compared with is what is replaced."""
    with _opened(output) as destination, destination.locked() if destination else nullcontext():
        yield destination


@contextmanager
def _for_checking(output: OutputOptions) -> Iterator[Destination | None]:
    try:
        with _opened(output) as destination:
            yield destination
    except OSError as error:
        raise UsageError(f"Cannot read {output.output}, to see whether it may be replaced: {error.strerror}.") from None


def check_output(output: OutputOptions, *, has_news: bool = False) -> None:
    if output.output.endswith("/"):
        raise UsageError(
            f"Cannot write {output.output}: it is a folder. Name a file, such as {output.output}sitemap.xml."
        )
    if has_news and Format(output).is_text:
        raise UsageError("A text sitemap cannot hold --news. Name an --output that ends in .xml.")
    with _for_checking(output) as destination:
        if destination:
            destination.check_writable()
            is_our_kind = partial(is_sitemap, may_be_text=Format(output).is_text)
            if not output.force and holds_another_kind(destination.on_disk(destination.name), is_our_kind):
                raise UsageError(
                    f"{output_place(output)} is no sitemap, and was left as it is. "
                    "Name another --output, or replace it with --force."
                )
        elif has_news or output.asks_for_an_index:
            raise UsageError(
                "Standard output is one file, and --section, --split-by, --add-sitemap and --news make several. "
                "Name a file with --output."
            )


def check_first_parts(output: OutputOptions, layout: Layout) -> None:
    """Where the flags foretell parts, a crawl need not end before it finds that their names are taken."""
    if not (output.asks_for_an_index or output.urls_per_file < MAX_URLS):
        return
    with _for_checking(output) as destination:
        if destination:
            ours = {*layout.names, *map(part_name, part_urls(destination)), *pending_names(destination)}
            sections = (REST, *SectionPatterns(output.section).names)
            names = [name_of_part(destination.name, section, 1) for section in sections]
            check_names_are_free([name for name in names if name not in ours], destination, output)


def check_names_are_free(names: list[str], destination: Destination, output: OutputOptions) -> None:
    for name in names:
        if not output.force and holds_another_kind(destination.on_disk(name), lambda file: False):
            raise UsageError(
                f"This would replace {destination.place_of(name)}, which is no part of {output.output}. "
                "Nothing was written. Move it, name another --output, or replace it with --force."
            )


def name_of_part(output: str, section: str, number: int) -> str:
    stem, extension = _split_name(output)
    return f"{stem}-{section}-{number}{extension}" if section else f"{stem}-{number}{extension}"


def name_of_stand_in(part: str, token: str) -> str:
    stem, extension = _split_name(part)
    return f"{stem}.{token}{extension}"


def section_of(output: str, name: str) -> str | None:
    """None unless a part of the output could have this name."""
    stem, extension = _split_name(output)
    match = re.fullmatch(f"{re.escape(stem)}(?:-(.+))?-[0-9]+{re.escape(extension)}", name)
    return (match[1] or REST) if match else None


def name_of_journal(output: str) -> str:
    """While a publication adds or removes parts, this file names them. The state may be lost with the machine."""
    return f"{output}.pending"


def pending_names(destination: Destination) -> set[str]:
    """The parts that an unfinished publication may have left."""
    name = name_of_journal(destination.name)
    journal = destination.on_disk(name)
    if holds_another_kind(journal, lambda file: file.read(len(JOURNAL_START)) == JOURNAL_START.encode()):
        raise UsageError(f"Publishing needs the name {destination.place_of(name)}. Move the file that has it.")
    stem, extension = _split_name(destination.name)
    is_a_part = re.compile(rf"{re.escape(stem)}-[\w.-]+{re.escape(extension)}").fullmatch
    return set(filter(is_a_part, journal.read_text("utf-8", "replace").splitlines())) if journal.exists() else set()


def names_under(base_url: str, urls: Iterable[str]) -> set[str]:
    """The file names of those URLs that are served from `base_url`, or from a twin of that."""
    base_origin, folder = split(base_url + "/")
    return {
        part_name(target)
        for origin, target in map(split, urls)
        if are_twins(origin, base_origin) and folder_of(target) == folder
    }


def part_urls(destination: Destination) -> Iterator[str]:
    """The URLs of the parts that the output now names, if it is an index."""
    with suppress(SitemapError), open_file(destination.on_disk(destination.name)) as file:
        for item in Document(file, tolerant=True):
            if not item.is_part:
                return
            yield item.loc


def _split_name(name: str) -> tuple[str, str]:
    """sitemap.xml.gz gives sitemap and .xml.gz."""
    extension = _EXTENSION.search(name)
    cut = extension.start() if extension else len(name)
    return name[:cut], name[cut:]

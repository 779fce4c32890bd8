"""The names of a sitemap's files, which all follow from the output's, and whether they may be written."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from crawler.config.options import MAX_URLS, OutputOptions
from crawler.config.sections import SectionPatterns
from crawler.errors import UsageError
from crawler.publish.files import check_writable, holds_another_kind
from crawler.publish.parts import Format
from crawler.publish.sections import REST
from crawler.sitemaps.document import Document, SitemapError
from crawler.sitemaps.reader import is_sitemap, open_file, part_name
from crawler.urls.hosts import are_twins
from crawler.urls.normalise import folder_of, split
from storage.records import Layout

_EXTENSION = re.compile(r"(?<=.)(\.[^.]+)?(\.gz)?$", re.I)


def output_path(output: OutputOptions) -> Path | None:
    """None stands for standard output."""
    if output.output == "-":
        return None
    if output.gzip and not output.output.lower().endswith(".gz"):
        return Path(output.output + ".gz")
    return Path(output.output)


def check_output(output: OutputOptions, *, has_news: bool = False) -> None:
    if output.output.endswith("/"):
        raise UsageError(
            f"Cannot write {output.output}: it is a folder. Name a file, such as {output.output}sitemap.xml."
        )
    path = output_path(output)
    if has_news and Format(output, path).is_text:
        raise UsageError("A text sitemap cannot hold --news. Name an --output that ends in .xml.")
    if path:
        check_writable(path)
        is_our_kind = partial(is_sitemap, may_be_text=Format(output, path).is_text)
        if not output.force and holds_another_kind(path, is_our_kind):
            raise UsageError(
                f"{path} is no sitemap, and was left as it is. Name another --output, or replace it with --force."
            )
    elif has_news or output.asks_for_an_index:
        raise UsageError(
            "Standard output is one file, and --section, --split-by, --add-sitemap and --news make several. "
            "Name a file with --output."
        )


def check_first_parts(output: OutputOptions, layout: Layout) -> None:
    """Where the flags foretell parts, a crawl need not end before it finds that their names are taken."""
    path = output_path(output)
    if path is None or not (output.asks_for_an_index or output.urls_per_file < MAX_URLS):
        return
    ours = {*layout.written, *map(part_name, part_urls(path))}
    names = [name_of_part(path, section, 1) for section in (REST, *SectionPatterns(output.section).names)]
    check_names_are_free([path.with_name(name) for name in names if name not in ours], output)


def check_names_are_free(paths: list[Path], output: OutputOptions) -> None:
    for path in paths:
        if not output.force and holds_another_kind(path, lambda file: False):
            raise UsageError(
                f"This would replace {path}, which is no part of {output.output}. Nothing was written. "
                "Move it, name another --output, or replace it with --force."
            )


def name_of_part(output: Path, section: str, number: int) -> str:
    stem, extension = _split_name(output)
    return f"{stem}-{section}-{number}{extension}" if section else f"{stem}-{number}{extension}"


def is_part_of(output: Path, section: str, name: str) -> bool:
    stem, extension = _split_name(output)
    start = f"{stem}-{section}" if section else stem
    return bool(re.fullmatch(f"{re.escape(start)}-[0-9]+{re.escape(extension)}", name))


def names_under(base_url: str, urls: Iterable[str]) -> set[str]:
    """The file names of those URLs that are served from `base_url`, or from a twin of that."""
    base_origin, folder = split(base_url + "/")
    return {
        part_name(target)
        for origin, target in map(split, urls)
        if are_twins(origin, base_origin) and folder_of(target) == folder
    }


def part_urls(output: Path) -> Iterator[str]:
    """The URLs of the parts that the file now at `output` names, if it is an index."""
    with suppress(SitemapError), open_file(output) as file:
        for item in Document(file, tolerant=True):
            if not item.is_part:
                return
            yield item.loc


def _split_name(path: Path) -> tuple[str, str]:
    """sitemap.xml.gz gives sitemap and .xml.gz."""
    extension = _EXTENSION.search(path.name)
    cut = extension.start() if extension else len(path.name)
    return path.name[:cut], path.name[cut:]

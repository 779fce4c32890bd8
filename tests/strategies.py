"""Random inputs for the property tests."""

from datetime import date, datetime

from hypothesis import strategies as st

from crawler import Entry, News, Video
from crawler.urls.normalise import resolve

PIECES = [*"/.?#%&=;:@[]|\\ \t'\"<>^`{}é書\0aZ09~", "..", "%2e", "%2F", "%7e", "%zz", "//", ";jsessionid=1", "http:"]
references = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=10).map("".join)
urls = references.map(lambda reference: resolve(f"https://example.com/{reference}")).filter(bool)
urls_elsewhere = urls.map(lambda url: url.replace("example.com", "cdn.example.com", 1))  # never the page itself
texts = st.text(max_size=20).map("x{}x".format)
moments = st.dates(date(1990, 1, 1), date(2024, 1, 1)) | st.datetimes(datetime(1990, 1, 1), datetime(2024, 1, 1))
videos = st.builds(
    Video,
    thumbnail_loc=urls_elsewhere,
    title=texts,
    description=texts,
    content_loc=urls_elsewhere,
    rating=st.none() | st.floats(0, 5),
    tags=st.lists(texts, max_size=2),
    live=st.none() | st.booleans(),
)
entries = st.builds(
    Entry,
    urls,
    modified=st.none() | moments,
    priority=st.none() | st.floats(0, 1),
    changefreq=st.sampled_from([None, "daily"]),
    images=st.lists(urls, max_size=2),
    videos=st.lists(videos, max_size=1),
    news=st.none() | st.builds(News, name=texts, language=st.just("nl"), publication_date=moments, title=texts),
)

import pytest

from crawler.dates import format_time, normalise_date, to_seconds

DATES = {
    "ISO with an offset": ("2020-01-31T23:30:00.5-02:00", "2020-02-01T01:30:00Z"),
    "ISO with a space": ("2020-01-31 09:05", "2020-01-31T09:05:00Z"),
    "RFC 850": ("Sunday, 06-Nov-94 08:49:37 GMT", "1994-11-06T08:49:37Z"),
    "asctime": ("Sun Nov  6 08:49:37 1994", "1994-11-06T08:49:37Z"),
    "month in full": ("05 October 2011 14:48 UTC", "2011-10-05T14:48:00Z"),
    "JavaScript": ("Wed Oct 05 2011 16:48:00 GMT+0200 (CEST)", "2011-10-05T14:48:00Z"),
    "after midnight": ("1/31/2020 12:05 AM", "2020-01-31T00:05:00Z"),
    "afternoon in a named zone": ("1/31/2020 1:05 p.m. EST", "2020-01-31T18:05:00Z"),
    "zone in brackets": ("31 Jan 2020 10:00 (CET)", "2020-01-31T09:00:00Z"),
    "offset in hours": ("31 Jan 2020 10:00 -3", "2020-01-31T13:00:00Z"),
    "year first": ("2020/1/31", "2020-01-31"),
    "dots": ("31.01.2020", "2020-01-31"),
    "day first": ("31/01/2020", "2020-01-31"),
    "the same either way": ("02/02/2020", "2020-02-02"),
    "ordinal": ("Jan 31st, 2020", "2020-01-31"),
    "short year": ("31-Jan-20", "2020-01-31"),
    "digits alone": ("20200131", "2020-01-31"),
}


@pytest.mark.parametrize(("text", "expected"), DATES.values(), ids=DATES)
def test_dates(text, expected):
    assert normalise_date(text) == expected


DOUBTFUL = {
    "day or month first": "01/02/2020",
    "year or day first": "20/01/31",
    "year or day first, with dots": "20.01.31",
    "time with a dot": "2020-01-31 10.30",
    "no such day": "2020-02-30",
    "year alone": "2020",
    "spreadsheet's day number": "43861",
    "a word": "soon",
    "unknown zone": "1 May 2020 9:00 XYZ",
}


@pytest.mark.parametrize("text", DOUBTFUL.values(), ids=DOUBTFUL)
def test_doubtful_dates_are_refused(text):
    with pytest.raises(ValueError, match="YYYY-MM-DD"):
        normalise_date(text)


def test_seconds_and_back():
    assert format_time(86_401.5) == "1970-01-02T00:00:01Z"
    assert to_seconds("1970-01-02") == 86_400

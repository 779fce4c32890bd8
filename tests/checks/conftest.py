from pathlib import Path

import pytest
from checks.shop import Shop

from storage.database import writing


@pytest.fixture
def db():
    with writing(Path("crawl.db"), lambda *_: None, create=True) as db:
        yield db


@pytest.fixture
def new_shop(serve):
    """67 pages: the start page, two lists of three pages, and 60 items."""
    return Shop(serve, {"tools": 30, "seeds": 30})


@pytest.fixture
def shop(new_shop, days_later):
    """A day after its whole first crawl."""
    assert new_shop.night() == new_shop.real_pages()
    days_later(1)
    return new_shop

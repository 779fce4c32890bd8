"""CSS selectors, as the user gives them."""

import re
from functools import cache

_QUOTED = re.compile(r"""(["']).*?\1""")
_NAMESPACE = re.compile(r"\|(?!=)")


@cache
def xpath_for(selector: str) -> str:
    """Raises ValueError."""
    from cssselect import HTMLTranslator, SelectorError  # slow to load, and every command reads its options
    from lxml import etree

    if _NAMESPACE.search(_QUOTED.sub("", selector)):  # it would fail only on a page that matches the rest
        raise ValueError("HTML has no namespaces")
    try:
        return etree.XPath(HTMLTranslator().css_to_xpath(selector)).path
    except (SelectorError, etree.XPathError, RecursionError) as error:
        raise ValueError(str(error).rstrip(".")) from None

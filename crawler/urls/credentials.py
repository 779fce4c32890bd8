"""The user and password in text that was meant as a URL."""

import re
from urllib.parse import unquote


def without_credentials(text: str) -> str:
    """The text, made safe to store or print."""
    return re.sub(r"^(\s*(?:[A-Za-z][\w+.-]*:/+)?)[^/?#]*@", r"\1", text)


def credentials_of(url: str) -> str | None:
    """`user:password`, if the URL has them."""
    found = re.match(r"\s*(?:[A-Za-z][\w+.-]*:/+)?([^/?#]*)@", url)
    if not found:
        return None
    user, _, password = found[1].partition(":")
    return f"{unquote(user)}:{unquote(password)}"

"""Links that end the session that the crawl's credentials stand for. To try one would be too late."""

import re
from urllib.parse import unquote

_WORDS = (
    r"(?:log|sign)[-_]?(?:out|off)|abmelden|ausloggen|uitloggen|afmelden|d[eé]connexion|d[eé]connecter"
    r"|cerrar[-_]?sesi[oó]n|desconectar|disconnetti|wyloguj|logga[-_]?ut|logg?[-_]?u[td]|kirjaudu[-_]?ulos"
)
# A whole segment, name or value, but for one word such as "user" and a file type.
_LOGOUT = re.compile(rf"(?<=[/?&=:])(?:[a-z]+[-_.]?)?(?:{_WORDS})(?:\.\w+)?(?=[/?&=;]|$)", re.I)
_WORD = re.compile(_WORDS, re.I)


def logs_out(site: str, target: str, keep: tuple[str, ...]) -> bool:
    """A --keep pattern has to spell out the word, so that a broad one does not end the session."""
    if not _LOGOUT.search(unquote(target)):
        return False
    return not any(re.search(pattern, site + target) for pattern in keep if _WORD.search(pattern))

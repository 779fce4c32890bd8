"""A response's status and headers, read as browsers read them.

http.client takes `103 Early Hints` for the answer, which leaves the real one for the connection's next request. It also
drops every header after a malformed one, and refuses more than 100.
"""

import http.client
from typing import Any

_MAX_LINE = 1 << 16
_MAX_HEAD = 1 << 20


class TolerantResponse(http.client.HTTPResponse):
    def begin(self: Any) -> None:
        status = 100
        while status < 200 and status != 101:
            version, status, reason = self._read_status()
            headers = _read_headers(self.fp)
        self.code = self.status = status
        self.reason, self.version = reason.strip(), 10 if version in ("HTTP/1.0", "HTTP/0.9") else 11
        self.headers = self.msg = headers
        self.chunked, self.chunk_left = "chunked" in headers.get("transfer-encoding", "").lower(), None
        length = headers.get("content-length", "").partition(",")[0].strip()
        self.length = int(length) if length.isdecimal() and not self.chunked else None
        if status in (101, 204, 304) or self._method == "HEAD":
            self.chunked, self.length = False, 0
        self.will_close = self._check_close() or (self.length is None and not self.chunked)


def _read_headers(file: Any) -> http.client.HTTPMessage:
    pairs: list[list[str]] = []
    size = 0
    while (raw := file.readline(_MAX_LINE)) not in (b"\r\n", b"\n"):
        size += len(raw)
        if not raw:
            raise http.client.IncompleteRead(b"")
        if size > _MAX_HEAD or len(raw) == _MAX_LINE:
            raise http.client.LineTooLong("the headers")
        name, colon, value = raw.partition(b":")
        if raw.startswith((b" ", b"\t")) and pairs:
            pairs[-1][1] += " " + raw.strip().decode("latin-1")
        elif colon:
            pairs.append([name.strip().decode("latin-1"), value.strip().decode("latin-1")])
    headers = http.client.HTTPMessage()
    for pair in pairs:
        headers.set_raw(*pair)
    return headers

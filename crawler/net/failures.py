"""The ways a request can fail that say nothing lasting about its URL, in words for the user."""

import http.client
import socket
import ssl
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

import requests
import urllib3

MAX_RETRY_AFTER = 300

_MESSAGES: list[tuple[type[Exception] | tuple[type[Exception], ...], str]] = [
    (socket.gaierror, "the host name was not found"),
    (ConnectionRefusedError, "the connection was refused"),
    (http.client.IncompleteRead, "the body was cut off"),
    ((ConnectionResetError, BrokenPipeError), "the server closed the connection"),
    (ssl.SSLError, "the TLS connection failed"),
    (http.client.BadStatusLine, "the answer was not HTTP"),
    (requests.exceptions.InvalidProxyURL, "the proxy's address is not valid"),
    (urllib3.exceptions.LocationParseError, "the address of the host or the proxy is not valid"),
]


class FailureKind(Enum):
    NO_ANSWER = auto()
    TIMED_OUT = auto()
    UNREADABLE = auto()  # and it would be again
    OUT_OF_MEMORY = auto()
    WORKERS_DIED = auto()
    UNTRUSTED_CERTIFICATE = auto()
    ERROR_STATUS = auto()  # 408, 429 or 5xx
    FIREWALL_CHALLENGE = auto()
    PRIVATE_HOST = auto()  # that the user did not name, so nothing was sent


@dataclass(frozen=True)
class TemporaryFailure:
    kind: FailureKind
    retry_after: float | None = None

    @property
    def asks_too_long_a_wait(self) -> bool:
        return self.retry_after is not None and self.retry_after > MAX_RETRY_AFTER

    @property
    def is_of_the_body(self) -> bool:
        """The site answered 200, but the page could not be read."""
        return self.kind in (FailureKind.UNREADABLE, FailureKind.OUT_OF_MEMORY)

    @property
    def is_worth_retrying(self) -> bool:
        may_pass = self.kind in (FailureKind.NO_ANSWER, FailureKind.TIMED_OUT, FailureKind.ERROR_STATUS)
        return may_pass and not self.asks_too_long_a_wait


class FetchError(Exception):
    """No usable answer came."""

    def __init__(self, message: str, kind: FailureKind = FailureKind.NO_ANSWER) -> None:
        super().__init__(message)
        self.failure = TemporaryFailure(kind)


class TooLarge(Exception):
    """A body passed its limit."""


def explain(error: BaseException, timeout: float, *, expired: bool) -> FetchError:
    """From whatever requests, urllib3 or the system raised."""
    prefix = "the proxy failed: " if isinstance(error, requests.exceptions.ProxyError) else ""
    causes = list(_causes(error))
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            why = getattr(cause, "verify_message", cause)
            return FetchError(f"{prefix}the TLS certificate is not trusted ({why})", FailureKind.UNTRUSTED_CERTIFICATE)
    if expired or any(isinstance(cause, TimeoutError) for cause in causes):
        return FetchError(f"{prefix}no complete answer within {timeout:g} s", FailureKind.TIMED_OUT)
    for kinds, message in _MESSAGES:
        if any(isinstance(cause, kinds) for cause in causes):
            return FetchError(prefix + message)
    first_cause = getattr(causes[-1], "strerror", None) or causes[-1]
    return FetchError(prefix + str(first_cause)[:200])


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is None:
            return
        yield error
        wrapped = next((argument for argument in error.args if isinstance(argument, BaseException)), None)
        error = error.__cause__ or wrapped or error.__context__

"""The addresses of images and other media, in parts. A host, folder or version on many pages is then the template's."""

import re

_SEPARATORS = re.compile(rb"[/?&]")
_SIGNATURE = re.compile(rb"(?:x-amz-[\w-]+|x-goog-[\w-]+|expires|signature|sig|policy|token)=", re.I)


def parts_of(address: bytes) -> list[bytes]:
    """Less any signature, which says who may fetch the file and not which file it is."""
    return [part for part in _SEPARATORS.split(address) if part and not _SIGNATURE.match(part)]

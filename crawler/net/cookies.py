def merge_cookies(earlier: str, later: str) -> str:
    """Two Cookie headers as one, in which a name has its later value."""
    pairs = filter(None, map(str.strip, f"{earlier};{later}".split(";")))
    return "; ".join({pair.partition("=")[0]: pair for pair in pairs}.values())

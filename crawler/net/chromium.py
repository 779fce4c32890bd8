"""Which Chromium to start, and with what flags."""

import os
import re
import shutil

# A headless shell has no windows or toolbars to build, so it starts sooner and takes less for each page.
_NAMES = (
    "chromium-headless-shell",
    "chrome-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
)

_DISABLED_FEATURES = (
    # With these, each page gets a new frame or process, and each tab a toolbar that is itself a web page.
    "BackForwardCache",
    "ProactivelySwapBrowsingInstance",
    "RenderDocument",
    "SpareRendererForSitePerProcess",
    "WebUIOmniboxAimPopup",
    "WebUIOmniboxFullPopup",
    "WebUIOmniboxPopup",
    # This list replaces Playwright's, so it repeats those that bear on loading a page.
    "AvoidCorsURLLoaderRestartOnRedirect",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    "LensOverlay",
    "MediaRouter",
    "OptimizationHints",
    "PaintHolding",
    "Translate",
)

FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-gpu-compositing",  # which is slow on an emulated GPU; WebGL still works
    f"--disable-features={','.join(_DISABLED_FEATURES)}",
]


def uses_sandbox() -> bool:
    """Chromium cannot have one as root."""
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    return not is_root and os.environ.get("CRAWLER_SANDBOX") != "off"


def why_not_started(error: str) -> str:
    """From Playwright's error, which quotes Chromium's command line too."""
    if uses_sandbox() and re.search(r"(?<![-\w])sandbox", error, re.I):
        return (
            "Chromium's sandbox did not start, as the system does not allow it. Allow user namespaces, or install "
            "the chromium-sandbox package. To render a site that you trust without it, set CRAWLER_SANDBOX=off."
        )
    return (
        f"Chromium did not start ({error.splitlines()[0]}). Install it, name it in CRAWLER_CHROMIUM, or run "
        "`playwright install chromium`."
    )


def find_chromium() -> str | None:
    """None leaves the choice to Playwright, which uses its own headless shell."""
    if named := os.environ.get("CRAWLER_CHROMIUM"):
        return shutil.which(named) or named
    return next(filter(None, map(shutil.which, _NAMES)), None)

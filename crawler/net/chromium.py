"""Which Chromium to start, and with what flags."""

import os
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


def find_chromium() -> str | None:
    """None leaves the choice to Playwright, which uses its own headless shell."""
    if named := os.environ.get("CRAWLER_CHROMIUM"):
        return shutil.which(named) or named
    return next(filter(None, map(shutil.which, _NAMES)), None)

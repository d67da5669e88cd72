"""Chromium's command line, beyond what Playwright gives it."""

# Each page has a window of its own, for which Chromium would start two more renderers that nothing uses.
_UNUSED_FEATURES = ("SpareRendererForSitePerProcess", "WebUIOmniboxAimPopup", "WebUIOmniboxPopup")

# Chromium heeds only the last --disable-features, so ours repeats Playwright's. A test compares the two.
_PLAYWRIGHTS_FEATURES = (
    "AimEnabled",
    "AvoidCorsURLLoaderRestartOnRedirect",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PaintHolding",
    "PreconnectToSearch",
    "SuppressFullscreenFromUnfocusedView",
    "TcpPortRandomizationWin",
    "ThirdPartyStoragePartitioning",
    "msEdgeUpdateLaunchServicesPreferredVersion",
    "msForceBrowserSignIn",
)

DISABLE_FEATURES = "--disable-features=" + ",".join(_UNUSED_FEATURES + _PLAYWRIGHTS_FEATURES)

FLAGS = (
    # What cannot be intercepted, such as a WebSocket, must have nowhere to go.
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    # These save time and memory.
    "--disable-gpu",
    "--js-flags=--max-old-space-size=1024",
    "--blink-settings=imagesEnabled=false",
    DISABLE_FEATURES,
)

"""The crawler itself: runs, the frontier, the downloader and the parser. It imports no feature."""

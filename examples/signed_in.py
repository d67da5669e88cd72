"""Crawl behind a sign-in form: SITE_USER=... SITE_PASSWORD=... python signed_in.py URL"""

import os
import sys

import requests

import crawler


def sign_in(origin: str) -> requests.Session:
    """Called before the first request, and again whenever the session lapses."""
    session = requests.Session()
    form = {"user": os.environ["SITE_USER"], "password": os.environ["SITE_PASSWORD"]}
    session.post(f"{origin}/login", data=form, timeout=30).raise_for_status()
    return session


if __name__ == "__main__":
    status = crawler.crawl(sys.argv[1], login_hook=sign_in)
    print(status["state"], status["note"] or "", status["statuses"])

from datetime import datetime

import pytest
import trustme

from tests.support.site import page
from tests.support.web import hub, leaves, raw, tls_for


@pytest.fixture
def sites(web, authority):
    # Python's server ends TLS with no close_notify, as many real ones do.
    unmeasured = {"/unmeasured": raw("Content-Type: text/html", body=page(text="whole").encode())}
    cut = {"/cut": raw("Content-Type: text/html", "Content-Length: 999", body=b"<p>half")}
    web.add("good", hub(unmeasured | cut), tls=tls_for(authority))
    web.add("misnamed", leaves("/"), tls=tls_for(authority, "other.test"))
    web.add("expired", leaves("/"), tls=tls_for(authority, not_after=datetime(2001, 1, 1)))
    web.add("stranger", leaves("/"), tls=tls_for(trustme.CA()))
    return web


def reached(web):
    return {name for name, site in web.sites.items() if site.hits}


def test_certificates_are_checked_until_the_user_says_otherwise(sites, ca_file):
    sites.crawl("--retries", 0, status=1)
    assert (sites.status["state"], reached(sites)) == ("blocked", set())
    assert "--ca-file" in sites.status["blocked_sites"][sites["good"].origin]

    sites.crawl("--ca-file", ca_file, status=1)
    assert reached(sites) == {"good"}
    assert sites.records("good")["/unmeasured"]["text"] == "whole"
    assert sites.records("good")["/cut"]["state"] == "failed"

    sites.crawl("--no-verify-tls")
    assert (sites.status["state"], reached(sites)) == ("complete", set(sites.sites))

from contextlib import closing

import pytest
import trustme

from tests.support.deployment import Deployment
from tests.support.web import Web


@pytest.fixture
def web(laptop):
    with Web(laptop) as web:
        yield web


@pytest.fixture(scope="module")
def module_web(tmp_path_factory):
    with closing(Deployment(tmp_path_factory.mktemp("laptop"))) as laptop, Web(laptop) as web:
        yield web


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def ca_file(authority, tmp_path_factory):
    authority.cert_pem.write_to_path(path := tmp_path_factory.mktemp("authority") / "ca.pem")
    return path

import pytest

from tests.chaos.checks import differences
from tests.chaos.one_machine import Plan, crawl

pytestmark = pytest.mark.no_tables


@pytest.mark.timeout(400)
def test_a_crawl_through_every_fault_equals_a_calm_one():
    calm, hurt = crawl(Plan(4, 250, rate=500), None), crawl(Plan(4, 250, rate=15), seed=1)

    assert len(calm.records) == 4 * (250 + 4)
    assert differences(calm, hurt) == []

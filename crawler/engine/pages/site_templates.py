"""Learn a site's template from its stored pages."""

from crawler.models import pages
from crawler.models.session import Session
from crawler.rules.site_templates import SiteTemplate, learn

_SAMPLE_SIZE = 200


def template_of(db: Session, site_id: int) -> SiteTemplate:
    """It depends only on the pages that the site has now, and not on the order in which they came."""
    return learn([page.read_text() for page in pages.sample(db, site_id, _SAMPLE_SIZE)])

"""The kinds of report. Each is one SQL query of the tables in `schema`.

To add one, add an entry to one of the lists here. The command with its help and `--fail-on`, the Python functions, the
routes and every format follow from them. Then give it a row in docs/reference/audits.md, and pin its name with
`python -m tests.released.surface`.

Every command imports this package, for the help, so it must import nothing slow.
"""

from crawler.features.audit.kinds.inventories import INVENTORY_KINDS
from crawler.features.audit.kinds.links import LINK_KINDS
from crawler.features.audit.kinds.migration import MIGRATION
from crawler.features.audit.kinds.pages import PAGE_KINDS

REPORT_KINDS = (*LINK_KINDS, *PAGE_KINDS, MIGRATION, *INVENTORY_KINDS)
KINDS_BY_NAME = {kind.name: kind for kind in REPORT_KINDS}
ALL = tuple(kind.name for kind in REPORT_KINDS if not kind.needs_url)  # What `crawler report all` stands for.

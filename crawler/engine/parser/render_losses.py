"""When a page's new rendering must not take the place of its last one."""

from crawler.core.options import Options
from crawler.engine.pages.dom import RenderOutcome
from crawler.models.pages import PageVersion
from crawler.net.troubles import tells_of_cut
from crawler.rules import browser_steps, thin_pages


def loss_of(last: PageVersion, outcome: RenderOutcome, options: Options) -> str | None:
    """Why the last rendering is to be kept, if there is a reason."""
    last_text = last.read_page_text()
    last_meta = last.read_meta()
    shell = outcome.shell
    if not shell:
        return None
    may_differ = shell.has_scripts and outcome.text != last_text
    if not may_differ and not tells_of_cut(outcome.failed_requests):
        return None

    may_have_been_part = tells_of_cut(last_meta.render_error) or browser_steps.has_other_steps(options, last_meta)
    if may_have_been_part and len(outcome.text) >= len(last_text):
        return None

    if outcome.failed_requests:
        # A request that failed last time too is simply how the page is.
        last_trouble = last_meta.render_error or ""
        has_new_trouble = any(trouble not in last_trouble for trouble in outcome.failed_requests.split("; "))
        if has_new_trouble:
            return outcome.failed_requests

    # A list that came with its first rows may simply have become too short for a button.
    needs_scripts = shell.meta.thin or not browser_steps.has_steps(options)
    if needs_scripts and not outcome.has_helped and thin_pages.is_emptied(last_text, shell.content.text, options):
        return outcome.failed_requests or "its scripts gave nothing this time"
    return None

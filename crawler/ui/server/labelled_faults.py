"""Word a fault for a form, whose fields have labels where a command has flags."""

import re
from collections.abc import Mapping

# What is quoted is the user's own text, or a command, and stays as it is.
_QUOTED_OR_FLAG = re.compile(r"""(?<!\w)(['"`]).*?\1|--(?:no-)?(?P<option>[a-z][a-z-]*)""")


def fault_by_field(message: str, labels: Mapping[str, str], *, otherwise: str) -> dict[str, str]:
    """The message with labels for flags, under the first field that it names, or else under `otherwise`."""
    named = []

    def labelled(match: re.Match[str]) -> str:
        field = (match["option"] or "").replace("-", "_")
        if field not in labels:
            return match[0]
        named.append(field)
        return f"“{labels[field]}”"

    worded = _QUOTED_OR_FLAG.sub(labelled, message)
    return {named[0] if named else otherwise: worded}

"""Generated pages. Each has text of its own, a menu, and links that make every page reachable from the first."""

import random
from functools import cache
from itertools import accumulate
from pathlib import Path

FAN = 10


@cache
def _vocabulary() -> tuple[list[str], list[float]]:
    rng = random.Random(1)
    words = ["".join(rng.choices("abcdefghiklmnoprstu", k=rng.randint(2, 10))) for _ in range(30_000)]
    return words, list(accumulate(1 / rank for rank in range(1, len(words) + 1)))


@cache
def _phrases() -> list[str]:
    """Drawing whole phrases makes a page ten times quicker to write."""
    rng, (words, weights) = random.Random(2), _vocabulary()
    return [" ".join(rng.choices(words, cum_weights=weights, k=6)) for _ in range(100_000)]


def path_of(number: int) -> str:
    return f"/part-{number % 50}/{number}.html" if number else "/"


def page(number: int, total: int, *, seed: int = 0, blocks: int = 40, menu: int = 40) -> str:
    """By default about 25 KB, with 80 links. Each block has one link and about 400 bytes."""
    rng, phrases = random.Random(seed * 10**9 + number), _phrases()
    children = range(number * FAN + 1, min(number * FAN + FAN + 1, total))
    targets = [*children, *rng.choices(range(total), k=blocks - len(children))]
    said = iter(rng.choices(phrases, k=7 * len(targets) + 1))
    body = "".join(
        f'<div class="row"><h2 id="s{at}">{next(said)}</h2><p class="text">{next(said)} {next(said)} {next(said)} '
        f'<b>{next(said)}</b> <a class="more" href="{path_of(target)}">{next(said)[:20]}</a> {next(said)}.</p></div>'
        for at, target in enumerate(targets)
    )
    return f'<!doctype html><html lang="en"><title>{next(said)}</title>{_furniture(menu, total)}<main>{body}</main>'


@cache
def _furniture(menu: int, total: int) -> str:
    phrases = _phrases()
    items = (f'<li class="menu-item"><a href="{path_of(n % total)}">{phrases[n][:14]}</a></li>' for n in range(menu))
    script = "".join(f"settings.push({{name: '{phrases[n]}', on: true}});" for n in range(2 * menu))
    return f"<script>{script}</script><nav><ul>{''.join(items)}</ul></nav>"


def write_site(folder: Path, total: int, **shape: int) -> Path:
    for number in range(total):
        path = folder / (path_of(number).lstrip("/") or "index.html")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page(number, total, **shape))
    return folder

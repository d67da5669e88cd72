"""Searches that wait for the event loop are taken in batches."""

import asyncio
from functools import partial

from crawler.features.search import loop_turns
from crawler.features.search.loop_turns import LoopTurns


def test_a_batch_takes_each_step_together_and_is_answered_before_the_next_begins(monkeypatch):
    monkeypatch.setattr(loop_turns, "_MOST_IN_BATCH", 2)
    turns = LoopTurns()
    steps = []

    def note(step, name):
        steps.append(f"{step} {name}")
        return name

    async def ask(name):
        note("answer", await turns.run(partial(note, "find", name), partial(note, "describe")))

    async def ask_all():
        await asyncio.gather(*map(ask, "abc"))

    asyncio.run(ask_all())
    assert steps[:6] == ["find a", "find b", "describe a", "describe b", "answer a", "answer b"]
    assert steps[6:] == ["find c", "describe c", "answer c"]


def test_a_search_that_fails_or_is_cancelled_holds_up_no_other():
    turns = LoopTurns()

    async def ask_all():
        asked = [asyncio.create_task(turns.run(partial(int, text), str)) for text in ("1", "x", "3")]
        await asyncio.sleep(0)
        asked[0].cancel()
        return await asyncio.wait_for(asyncio.gather(*asked, return_exceptions=True), 30)

    cancelled, failed, answered = asyncio.run(ask_all())
    assert isinstance(cancelled, asyncio.CancelledError)
    assert isinstance(failed, ValueError)
    assert answered == "3"

"""The trained model."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import msgspec

from crawler.extract.content.classifier.cues import Cues, weigher_of
from crawler.extract.content.classifier.features import Features, chance_of
from crawler.extract.content.classifier.forest import Forest, Tree

MODEL_PATH = Path(__file__).with_name("model.json")
LEAF_UNIT = 1 / 128  # The logit that a leaf's value of 1 stands for.


class Model:
    """The weights of cues, which give a first guess, and the trees that improve on it."""

    def __init__(self, weights: dict[str, float], trees: Iterable[Tree]) -> None:
        self._weigh = weigher_of(weights)
        self._forest = Forest(trees)

    def chances(self, cues: Cues, features: Features) -> list[float]:
        """How likely each passage is to be main content."""
        groups = features.groups(cues.guess(self._weigh))
        return [chance_of(total * LEAF_UNIT) for total in self._forest.predict(groups)]


@cache
def shipped_model() -> Model:
    stored = msgspec.json.decode(MODEL_PATH.read_bytes())
    return Model(stored["weights"], stored["trees"])

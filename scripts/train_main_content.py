"""Train the model of `--content main`, and write it into the package.

It reads a JSON lines file, which may be packed with xz. Each line has `url`, `type`, `html` and `main_content`.
The hosts that `benchmarks.content` holds out are not learnt from, so that benchmark can judge the result. When it has,
train the model that is to be shipped with --with-held-out.

    pip install -e '.[train]'
    python -m scripts.train_main_content wcxb-pages.jsonl.xz
"""

import argparse
import json
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, compress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import lightgbm
import numpy as np
from scipy import optimize, sparse, special

from benchmarks.content import Page, Result, is_held_out, read_pages, report, word_scores
from crawler.extract.content.class_names import ClassNames
from crawler.extract.content.classifier.boxes import Layout
from crawler.extract.content.classifier.choice import choose
from crawler.extract.content.classifier.cues import Cues, cues_in, weigher_of
from crawler.extract.content.classifier.features import Features
from crawler.extract.content.classifier.forest import Group, Tree
from crawler.extract.content.classifier.model import LEAF_UNIT, MODEL_PATH, Model
from crawler.extract.content.classifier.subject import Subject
from crawler.extract.content.furniture import remove_furniture
from crawler.extract.content.unseen import remove_unseen
from crawler.extract.html import parse
from scripts.main_content_labels import labels_of, words_in

CREDIT = (
    "Trained on WCXB (Murrough-Foley/web-content-extraction-benchmark), by Murrough Foley, who labelled it. "
    "The data is under CC-BY-4.0."
)
_FOLDS = 5
_MIN_TRAINING_HOSTS = 50
_MIN_HOSTS = 6  # That must use a cue, so that the model learns nothing about a single site.
_MIN_WEIGHT = 0.01  # Of a cue that is stored.
_CUE_PENALTY = 0.8
_TREES = 150
_BOOSTING = {
    "objective": "cross_entropy",
    "learning_rate": 0.07,
    "num_leaves": 16,
    "min_data_in_leaf": 100,
    "feature_fraction": 0.3,
    "lambda_l2": 0.3,
    "max_bin": 20,
    "use_missing": False,
    "seed": 0,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbose": -1,
}


class Example(NamedTuple):
    """A page as `keep_main_content` gets it, with a label and an importance for each passage."""

    page: Page
    host: str
    layout: Layout
    cues: Cues
    features: Features
    title: int
    words: list[list[str]]
    labels: list[float]
    importances: list[float]


def example_of(page: Page) -> Example | None:
    body = parse(page.html.encode("utf-8", "replace"), "utf-8").select_one("body")
    if not body:
        return None
    remove_unseen(body)
    remove_furniture(body, ClassNames(body))
    layout = Layout(body)
    if len(layout.passages) < 2:
        return None

    subject = Subject(layout, body)
    words = [words_in(" ".join(node.to_text() for node in passage.nodes)) for passage in layout.passages]
    wanted = words_in(page.main_content)
    # Each page's F1 counts alike, so a word matters less the more words there are.
    scale = 0.75 * max(len(wanted), 50) + 0.25 * sum(map(len, words))
    return Example(
        page=page,
        host=(urlsplit(page.url).hostname or "").removeprefix("www."),
        layout=layout,
        cues=Cues(layout),
        features=Features(layout, subject),
        title=subject.title,
        words=words,
        labels=labels_of(words, wanted),
        importances=[min((len(passage) + 1) / scale, 0.15) for passage in words],
    )


def folds_of(examples: Iterable[Example], salt: str) -> list[int]:
    return [zlib.crc32(f"{salt}{example.host}".encode()) % _FOLDS for example in examples]


def common_cues(examples: Iterable[Example]) -> list[str]:
    sources = {(source, each.host) for each in examples for source in chain.from_iterable(each.cues.sources)}
    uses = {(cue, host) for source, host in sources for cue in cues_in(source)}
    return sorted(cue for cue, hosts in Counter(cue for cue, _ in uses).items() if hosts >= _MIN_HOSTS)


def cue_matrix(example: Example, columns: dict[str, int]) -> sparse.csr_array:
    """How much each cue counts for each passage, so that its product with the weights is `Guess.total`."""
    layout = example.layout
    cells = []
    for number, sources in enumerate(example.cues.sources):
        cues = chain.from_iterable(map(cues_in, sources))
        cells += [(number, columns[cue]) for cue in cues if cue in columns]
    of_boxes = _matrix(cells, (len(layout.boxes), len(columns)))
    cells = [(passage, n) for n, box in enumerate(layout.boxes) for passage in range(box.start, box.end)]
    ancestry = _matrix(cells, (len(layout.passages), len(layout.boxes)))
    return ancestry @ sparse.diags_array(example.cues.strengths) @ of_boxes


def _matrix(cells: list[tuple[int, int]], shape: tuple[int, int]) -> sparse.csr_array:
    rows, columns = np.array(cells, dtype=int).reshape(-1, 2).T
    return sparse.csr_array((np.ones(len(cells)), (rows, columns)), shape=shape)


def fit_cues(examples: Sequence[Example], matrices: Sequence[sparse.csr_array], cues: list[str]) -> dict[str, float]:
    """Logistic regression."""
    matrix = sparse.vstack(matrices, format="csr")
    labels = np.concatenate([example.labels for example in examples])
    importances = np.concatenate([example.importances for example in examples])

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits = matrix @ weights
        loss = importances @ (np.logaddexp(0, logits) - labels * logits) + _CUE_PENALTY * (weights @ weights) / 2
        return loss, (importances * (special.expit(logits) - labels)) @ matrix + _CUE_PENALTY * weights

    fit = optimize.minimize(loss_and_gradient, np.zeros(len(cues)), jac=True, method="L-BFGS-B", tol=1e-5)
    return {
        cue: round(weight, 3) for cue, weight in zip(cues, fit.x.tolist(), strict=True) if abs(weight) >= _MIN_WEIGHT
    }


def columns_of(groups: dict[str, Group]) -> dict[str, list[float]]:
    """Each feature's value for each passage."""
    return {
        f"{group_name}.{name}": [column[key] for key in group.keys]
        for group_name, group in groups.items()
        for name, column in group.columns.items()
    }


def tree_of(node: dict[str, Any], names: list[str]) -> Tree:
    if "leaf_value" in node:
        return round(node["leaf_value"] / LEAF_UNIT)
    threshold = float(f"{node['threshold']:.5g}")
    lower = tree_of(node["left_child"], names)
    higher = tree_of(node["right_child"], names)
    return [names[node["split_feature"]], threshold, lower, higher]


def train(examples: Sequence[Example]) -> tuple[dict[str, float], list[Tree]]:
    cues = common_cues(examples)
    cue_columns = {cue: number for number, cue in enumerate(cues)}
    matrices = [cue_matrix(example, cue_columns) for example in examples]

    # The trees must learn how far to trust a first guess on a new site, so each is made without that site's pages.
    folds = folds_of(examples, "cues")
    weighers = []
    for fold in range(_FOLDS):
        others = [each != fold for each in folds]
        weights = fit_cues(list(compress(examples, others)), list(compress(matrices, others)), cues)
        weighers.append(weigher_of(weights))
    tables = []
    for example, fold in zip(examples, folds, strict=True):
        columns = columns_of(example.features.groups(example.cues.guess(weighers[fold])))
        tables.append(np.array(list(columns.values()), dtype=np.float32).T)
    names = list(columns)

    data = lightgbm.Dataset(
        np.vstack(tables),
        label=np.concatenate([example.labels for example in examples]),
        weight=np.concatenate([example.importances for example in examples]),
    )
    booster = lightgbm.train(_BOOSTING, data, _TREES)
    trees = [tree_of(tree["tree_structure"], names) for tree in booster.dump_model()["tree_info"]]
    return fit_cues(examples, matrices, cues), trees


def cross_validate(examples: Sequence[Example]) -> None:
    """Score each page with a model that has seen none of its host's."""
    folds = folds_of(examples, "validation")
    results = []
    for fold in range(_FOLDS):
        model = Model(*train([example for example, each in zip(examples, folds, strict=True) if each != fold]))
        for example in compress(examples, [each == fold for each in folds]):
            kept = choose(example.layout, model.chances(example.cues, example.features), example.title)
            text = " ".join(chain.from_iterable(compress(example.words, kept)))
            results.append(Result(example.page, word_scores(text, example.page.main_content), seconds=0))
    report("cross-validated", results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("file", type=Path, help="the labelled pages")
    parser.add_argument("--cross-validate", action="store_true", help="only score the method, and write no model")
    parser.add_argument("--with-held-out", action="store_true", help="learn from all the pages")
    arguments = parser.parse_args()

    pages = (page for page in read_pages(arguments.file) if arguments.with_held_out or not is_held_out(page.url))
    try:
        examples = [example for example in map(example_of, pages) if example]
    except OSError as error:
        parser.error(f"cannot read {arguments.file}: {error.strerror}")
    if len({example.host for example in examples}) < _MIN_TRAINING_HOSTS:
        parser.error(f"{arguments.file} has too few pages: give some from at least {_MIN_TRAINING_HOSTS} hosts")
    if arguments.cross_validate:
        cross_validate(examples)
        return
    weights, trees = train(examples)
    model = {"credit": CREDIT, "weights": weights, "trees": trees}
    MODEL_PATH.write_text(json.dumps(model, separators=(",", ":")) + "\n")
    print(f"Wrote {MODEL_PATH}: {len(weights):,} cues and {len(trees)} trees, from {len(examples):,} pages")


if __name__ == "__main__":
    main()

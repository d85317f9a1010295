"""Learns, for each type of link between two labels, what a wrong one looks like.

Some links get another link's node at one end. A logistic regression tells those from real links by
their evidence. It is fitted to all the types together first, and each type then moves away from
that as far as its own examples warrant.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cliquescope.core.arrays import Floats, Int64s, offsets_of, spread
from cliquescope.core.graph.derived import derived
from cliquescope.core.graph.nodes import NodeSet
from cliquescope.core.graph.sampling import Sampler
from cliquescope.core.graph.snapshot import Snapshot, Types
from cliquescope.core.runtime.limits import check_time
from cliquescope.outliers.counts import Side
from cliquescope.outliers.label_pair import LabelPair
from cliquescope.outliers.links.associated import EndValues
from cliquescope.outliers.links.evidence import Evidence, Examples, weighted_sums
from cliquescope.outliers.links.gathering import SHARED_KINDS, Gatherer
from cliquescope.outliers.links.typed import Trials, TypedLinks, typed_links
from cliquescope.outliers.negatives import real_sample, rewired
from cliquescope.outliers.options import ScoreOptions
from cliquescope.outliers.regression import Features, regress
from cliquescope.outliers.tuning import Tuning


class Judgement(NamedTuple):
    """What a model makes of each of its links."""

    log_odds: Floats
    """That it is wrong, if wrong and real links were equally common."""
    surprise: Floats
    """The mean of its positive surprises."""


class TypeModel:
    """The evidence about the links of one type, and its weights."""

    def __init__(
        self,
        typed: TypedLinks,
        evidence: list[Evidence],
        examples: Examples,
        unused: tuple[str, ...],
    ) -> None:
        self.typed, self.evidence, self.examples = typed, evidence, examples
        end_values = evidence[0]
        assert isinstance(end_values, EndValues)
        self.end_values = end_values
        self.starts = offsets_of(np.array([kind.width for kind in evidence]))
        """Where the features of each kind of evidence start."""
        widths = np.diff(self.starts)
        self.is_unused = np.repeat([type(kind).__name__ in unused for kind in evidence], widths)
        self.intercept, self.weights = 0.0, np.zeros(self.starts[-1])
        self.usual = np.zeros(self.starts[-1])
        """The median of each feature among real links."""
        self.wrong_log_odds = np.zeros(0)
        """Of the wrong examples."""

    def features(self, trials: Trials) -> Features:
        features = np.hstack([kind.features(trials) for kind in self.evidence])
        features[:, self.is_unused] = 0
        return features

    def log_odds(self, features: Features) -> Floats:
        return self.intercept + weighted_sums(features, self.weights)

    def judge(self) -> Judgement:
        """Judge every link. Of parallel relationships, the worst counts."""
        typed, end_values = self.typed, self.end_values
        of_values, *of_kinds = np.split(self.weights, self.starts[1:-1])
        positive, of_links = end_values.sums(typed.ends, of_values).T
        firsts, _ = typed.relationships_of(np.arange(len(typed)))
        links, relationships = typed.trials(firsts), typed.trials(np.arange(len(typed.link_of)))
        of_relationships = np.zeros(len(typed.link_of))
        for kind, weights in zip(self.evidence[1:], of_kinds, strict=True):
            check_time()
            if weights.any() and kind.reads_properties:
                of_relationships += kind.weighted(relationships, weights)
            elif weights.any():
                of_links += kind.weighted(links, weights)
        log_odds = self.intercept + of_links + np.maximum.reduceat(of_relationships, firsts)
        return Judgement(log_odds, positive / max(end_values.width, 1))

    def worst_relationships(self, links: Int64s) -> Trials:
        """Put on trial the relationship of each link that `judge` went by."""
        firsts, counts = self.typed.relationships_of(links)
        if (counts == 1).all():
            return self.typed.trials(firsts)
        owners, relationships = spread(firsts, counts)
        trials, scores = self.typed.trials(relationships), np.zeros(len(owners))
        of_kinds = np.split(self.weights, self.starts[1:-1])
        for kind, weights in zip(self.evidence, of_kinds, strict=True):
            if kind.reads_properties:
                scores += kind.weighted(trials, weights)
        worst = np.lexsort((-scores, owners))[offsets_of(counts)[:-1]]
        return self.typed.trials(relationships[worst])


def link_models(pair: LabelPair) -> list[TypeModel]:
    """Give a fitted model for each type and direction of the links between two labels."""
    if pair.matched:
        return _fitted(pair)
    return _network_models(pair.snapshot, pair.first, pair.second, pair.via, pair.options)


def compared_side(pair: LabelPair, nodes: NodeSet) -> Side:
    """Give the attributes that the models compare at one end of a pair, which must have links."""
    return link_models(pair)[0].end_values.sides[nodes is not pair.first]


@derived("link models")
def _network_models(
    snapshot: Snapshot, first: NodeSet, second: NodeSet, via: Types, options: ScoreOptions
) -> list[TypeModel]:
    return _fitted(LabelPair(snapshot, first, second, via, options))


def _fitted(pair: LabelPair) -> list[TypeModel]:
    types, tuning = list(typed_links(pair)), pair.tuning
    if not types:
        return []
    gatherer = Gatherer(pair, types)
    models = []
    for typed in types:
        check_time()
        examples = _examples(typed, gatherer.term_count(typed), pair.options)
        models.append(
            TypeModel(typed, gatherer.evidence(typed, examples), examples, tuning.unused_evidence)
        )
    prior = _plain_weights(models[0], tuning)[: 1 + models[0].starts[SHARED_KINDS]]
    measured = ([model.features(trials) for trials in model.examples] for model in models)
    if len(models) > 1:
        prior = _fit_together(models, len(prior) - 1, prior, tuning)
    for model, (wrong, real) in zip(models, measured, strict=True):
        check_time()
        solution = _plain_weights(model, tuning)
        solution[: len(prior)] = prior
        if len(wrong):
            penalty = tuning.link_penalty + tuning.borrowed_examples / min(
                len(wrong), len(model.typed)
            )
            solution = regress(wrong, real, penalty, solution)
        model.intercept, model.weights = solution[0], solution[1:]
        model.usual[model.starts[1] :] = np.median(real[:, model.starts[1] :], axis=0)
        model.wrong_log_odds = model.log_odds(wrong)
    return models


def _examples(typed: TypedLinks, term_count: int, options: ScoreOptions) -> Examples:
    tuning, sampler = options.tuning, Sampler(typed.hashes, options.seed)
    affordable = max(tuning.negatives // 10, tuning.negative_terms // max(term_count, 1))
    count = min(tuning.negatives, affordable, tuning.negatives_per_link * len(typed))

    def trials(links: Int64s) -> Trials:
        firsts, counts = typed.relationships_of(links)
        return typed.trials(firsts + np.arange(len(links)) % counts)

    negatives = rewired(typed.links, typed.is_one_label, count, sampler)
    wrong = trials(negatives.origins)._replace(
        first=negatives.pairs.first,
        second=negatives.pairs.second,
        is_moved=negatives.is_moved,
        is_accompanied=negatives.is_accompanied,
    )
    return Examples(wrong, trials(real_sample(count, sampler)))


def _plain_weights(model: TypeModel, tuning: Tuning) -> Floats:
    """Give the intercept and weights that hold before any example: a plain mean of each kind."""
    widths = np.diff(model.starts)
    weights = np.repeat(tuning.plain_weight / np.maximum(widths, 1), widths)
    return np.append(0, weights * ~model.is_unused)


def _fit_together(models: list[TypeModel], width: int, prior: Floats, tuning: Tuning) -> Floats:
    """Fit the evidence that all types have, on an even share of each one's examples."""
    most = max(tuning.negatives // len(models), tuning.fewest_negatives)

    def rows(examples: Iterator[tuple[TypeModel, Trials]]) -> Features:
        return np.vstack(
            [model.features(trials.at(slice(most)))[:, :width] for model, trials in examples]
        )

    wrong = rows((model, model.examples.wrong) for model in models)
    real = rows((model, model.examples.real) for model in models)
    if not len(wrong):
        return prior
    return regress(wrong, real, tuning.link_penalty + tuning.borrowed_examples / len(wrong), prior)

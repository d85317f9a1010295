"""The default method, which scores a link by the model of its type in `outliers.links`.

    score = ln(1 + exp(log odds that it is wrong)) + rarity_weight * mean(max(surprise, 0))²

Where several types or both directions join two nodes, the highest score counts.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from cliquescope.core.arrays import Floats, Int32s
from cliquescope.outliers.counts import SURPRISE, Formula, Pairs
from cliquescope.outliers.links.evidence import Remark
from cliquescope.outliers.links.explaining import Verdicts
from cliquescope.outliers.links.gathering import DEGREE_KINDS, KIND_COUNT, SHARED_KINDS
from cliquescope.outliers.links.model import TypeModel, link_models
from cliquescope.outliers.methods.model import Explanation, Model, Remarks, Terms
from cliquescope.outliers.regression import shares
from cliquescope.outliers.wording import Wording


class Learned(Model):
    adds_record_scores = True

    @cached_property
    def _models(self) -> list[TypeModel]:
        return link_models(self.pair)

    def _both_ways(self, pairs: Pairs) -> Iterator[tuple[bool, Pairs]]:
        yield False, pairs
        if self.pair.is_one_label:
            yield True, pairs.flipped

    def _fitted_part(self, log_odds: Floats) -> Floats:
        part: Floats = np.logaddexp(0, log_odds + self.pair.tuning.wrong_link_log_odds)
        return part

    def _rarity_part(self, mean_surprise: Floats) -> Floats:
        return self.pair.tuning.rarity_weight * mean_surprise**2

    def score(self) -> Floats:
        links = self.pair.links
        scores = np.zeros(len(links.neighbors))
        for model in self._models:
            log_odds, surprise = model.judge()
            own = self._fitted_part(log_odds) + self._rarity_part(surprise)
            for _, ends in self._both_ways(model.typed.ends):
                places = links.find(*ends)
                scores[places] = np.maximum(scores[places], own)
        return scores

    def explain(self, near: Int32s, far: Int32s) -> Explanation:
        if not self._models:
            return Explanation(
                [], [], Terms(*np.zeros((3, len(near), 0, 0))), lambda _: self.pair.ends
            )
        associations = self._models[0].end_values.associations
        terms = np.zeros((3, len(near), *associations.shape))
        added, highest = np.zeros((len(near), KIND_COUNT)), np.full(len(near), -1.0)
        sources: dict[int, tuple[Verdicts, int, bool]] = {}
        for model in self._models:
            for is_flipped, ends in self._both_ways(Pairs(near, far)):
                links = model.typed.links.find(*ends)
                if not len(rows := np.flatnonzero(links >= 0)):
                    continue
                verdicts = Verdicts(model, links[rows])
                scores, own_terms, own_added = self._parts(verdicts)
                if is_flipped:
                    own_terms = own_terms.swapaxes(2, 3)
                    own_added[:, DEGREE_KINDS] = own_added[:, DEGREE_KINDS[::-1]]
                places = np.flatnonzero(scores > highest[rows])
                rows = rows[places]
                highest[rows], added[rows] = scores[places], own_added[places]
                terms[:, rows] = own_terms[:, places]
                for row, place in zip(rows.tolist(), places.tolist(), strict=True):
                    sources[row] = verdicts, place, is_flipped

        def counted_among(row: int) -> Pairs:
            verdicts, _, is_flipped = sources[row]
            ends = verdicts.model.typed.ends
            return ends.flipped if is_flipped else ends

        def remark(row: int, kind: int, wording: Wording) -> Remark:
            verdicts, place, is_flipped = sources[row]
            if is_flipped and kind in DEGREE_KINDS:
                kind = sum(DEGREE_KINDS) - kind
            return verdicts.remark(place, kind, wording)

        counted_ends = {kind: end for end, kind in enumerate(DEGREE_KINDS)}
        repeatable = [*DEGREE_KINDS, *range(SHARED_KINDS, KIND_COUNT)]
        remarks = Remarks(added, counted_ends, repeatable, remark)
        return Explanation(
            associations.first, associations.second, Terms(*terms), counted_among, remarks
        )

    def _parts(self, verdicts: Verdicts) -> tuple[Floats, Floats, Floats]:
        """Give some links' scores, their `Terms`, and what each other kind of evidence adds."""
        model = verdicts.model
        terms = model.end_values.associations.terms(verdicts.trials.pairs, Formula(SURPRISE))
        positive = np.maximum(terms[0], 0)
        rarity = self._rarity_part(positive.sum(axis=(1, 2)) / max(model.end_values.width, 1))
        rarities = rarity[:, None, None] * shares(positive, axis=(1, 2))
        fitted = self._fitted_part(verdicts.log_odds)
        parts = fitted[:, None] * shares(verdicts.raising, axis=1)
        of_values, *of_kinds = np.split(parts, model.starts[1:-1], axis=1)
        terms[0] = rarities + of_values.reshape(rarities.shape)
        added = np.zeros((len(fitted), KIND_COUNT))
        for kind, of_kind in enumerate(of_kinds, 1):
            added[:, kind] = of_kind.sum(axis=1)
        return fitted + rarity, terms, added

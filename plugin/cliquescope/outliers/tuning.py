"""The weights and budgets behind a ranking, with where each came from.

A constant that is *tuned* was chosen for the highest mean average precision on planted errors,
with the seeds of `python -m benchmarks.quality.outliers planted --tuning`, or on the known
errors of `benchmarks.quality.links`. A *budget* bounds time or memory. A *judgement* is a round
number that no benchmark searches. To try another value:

    with tuned(Tuning(record_weight=1.0)):
        db.query("MATCH CLIQUE c = (:A), (:B) RETURN outlierness(c)")
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple


class Tuning(NamedTuple):
    # Attributes and their bins
    unique_text_share: float = 0.9
    """Text with more distinct values, such as a name, only repeats the key. A judgement."""
    linked_members: int = 50
    """How many of a set's members count as occurring together. A budget."""
    kmeans_rounds: int = 50
    """A budget."""
    few_bins: int = 400
    """An attribute with more, such as a key, has its counts made anew when needed. A budget."""
    linked_attributes: int = 16
    """How many attributes of each end the default method pairs up. A budget."""
    record_attributes: int = 32
    """How many attributes of a node its record score compares. A budget."""

    # Parts of a link's score
    surprise_weight: float = 2.0
    """What the mean surprise weighs beside a fitted score in `blend`. Tuned."""
    rarity_weight: float = 1.0
    """What its square weighs in the default method. Tuned."""
    record_weight: float = 0.35
    """What the record score of each end weighs in the default method. Tuned."""
    wrong_link_log_odds: float = -2.0
    """Wrong links are rarer than real ones, whereas the fit weighs both the same. Tuned."""
    community_smoothing: float = 1e-9
    """Keeps the `community` method's divergences finite. A judgement."""

    # Negative sampling for links
    negatives: int = 6000
    """How many wrong links the default method learns from. A budget."""
    negative_terms: int = 600_000
    """With many attribute pairs, it takes fewer, for this many terms. A budget."""
    negatives_per_link: int = 2
    """A small type has few distinct wrong links to give. A budget."""
    link_penalty: float = 0.02
    """On how far a type's weights move from those that it starts with, squared. Tuned."""
    borrowed_examples: float = 10.0
    """Divided by a type's examples, it is added to the penalty. Tuned."""
    plain_weight: float = 0.3
    """What each kind of evidence weighs before any example. A judgement."""
    fewest_negatives: int = 100
    """With fewer distinct ones a fit would follow noise, so none is made. A judgement."""
    calibrated_sample: int = 20_000
    """How many wrong links, and how many real ones, `calibrated` learns from. A budget."""
    calibrated_penalty: float = 0.001
    """A judgement."""
    unused_evidence: tuple[str, ...] = ()
    """Kinds of evidence to do without, by their classes' names, to measure what they add."""

    # The probability of a wrong link
    look_alikes: float = 2.0
    """One in this many of the links that look wrong is taken to be so. Tuned."""
    rare_end_weight: float = 0.5
    """What a seldom linked end adds to the log odds, and a popular one takes off. Tuned."""
    least_wrong_share: float = 0.002
    most_wrong_share: float = 0.2
    """The bounds on the share of a type's links that are wrong. Judgements."""

    # Predicting a link from the other links of one end
    predicted_ends: int = 300
    """How many of a type's commonest far ends are predicted. A budget."""
    predictors: int = 400
    """From how many other neighbors. A budget."""
    prediction_penalty: float = 20.0
    """Of the ridge regression. Tuned."""

    # Negative sampling for records
    penalty: float = 0.01
    """On the squared weights. Tuned."""
    most_rounds: int = 12
    """The most copies of a label to corrupt. A budget."""
    record_negatives: int = 500
    """How many wrong values each attribute's model learns from. A budget."""
    fewest_record_negatives: int = 20
    """A judgement."""
    fewest_records: int = 50
    """A label with fewer nodes has no record scores. A judgement."""
    corrupted_record_share: float = 0.2
    """The most nodes to corrupt in one copy of a label. Tuned."""
    wrong_value_odds: float = 0.1
    """The odds of a wrong value, before the evidence. Tuned."""

    # Ranking nodes
    leave_node_out_weight: float = 4.0
    """What a node's leave-node-out surprise weighs beside its links. A judgement."""
    node_record_weight: float = 3.0
    """What its record score weighs. A judgement."""
    link_correlation: float = 0.03
    """Between the scores of one node's links. It bounds what a hub gains. A judgement."""

    # Naming the suspect
    lesser_end_blame: float = 0.1
    """The end with fewer links that fit takes this much more blame. A judgement."""
    vouching_links: int = 2
    """A node with this many links, half of which fit, is not blamed for a value. A judgement."""
    odd_link_share: float = 0.1
    """All but this share of the links count as fitting. A judgement."""
    sure_value_odds: float = 2.0
    """At these odds a node's other values clear a value, or overrule its links. A judgement."""
    outweighed_below: float = 0.5
    """A value is not blamed below this share of a reason against the link. A judgement."""
    usual_share: float = 0.4
    """A value that fewer links have is not called usual. A judgement."""
    own_values_weight: float = 0.1
    """A record's score falls on few pairs, which therefore look too strong. A judgement."""
    contributions_tried: int = 20
    """How many of the largest contributions may name the usual value. A budget."""
    node_value_weight: float = 6.0
    """Makes a value that is 90% surely wrong rank with the worst misfits. A judgement."""
    few_links_exponent: float = 0.25
    """A node is explained by a label to which it has few links, by this much. A judgement."""


_in_force = ContextVar("tuning", default=Tuning())  # noqa: B039 (It cannot be changed.)


def current_tuning() -> Tuning:
    return _in_force.get()


@contextmanager
def tuned(tuning: Tuning) -> Iterator[None]:
    """Score with other constants inside the block. Results are cached under them."""
    token = _in_force.set(tuning)
    try:
        yield
    finally:
        _in_force.reset(token)

"""Walks from given nodes: every trail, the shortest ones, or only the nodes that they reach.

A trail takes steps, and uses no relationship twice. Each kernel does a bounded piece of work, and
keeps in its workspace the place to go on from.
"""

from typing import NamedTuple

import numpy as np

from cliquescope.core.arrays import Bools, Int32s, Int64s, inlined, kernel

EVERY_TRAIL, ONE_SHORTEST, ALL_SHORTEST = range(3)
_EFFORT_PER_CALL = 20_000_000

# What `Workspace.state` holds.
ROW, WAS_CUT, _DEPTH, _BOUND, _LABELLED_FROM, _LABEL_COUNT, _LABELS_GO_ON = range(7)


class StepGraph(NamedTuple):
    """The steps that lead on from each node."""

    offsets: Int64s
    targets: Int32s
    marks: Int32s
    """A row per step, with a small number for each relationship that it uses."""
    mark_count: int


class Goal(NamedTuple):
    """Which trails to list."""

    fewest: int
    most: int
    selection: int
    keeps_steps: bool


class Workspace(NamedTuple):
    """What a search for trails keeps between calls."""

    state: Int64s
    cursors: Int64s
    """For each node of the trail so far, its next step to try."""
    stops: Int64s
    used: Bools
    to_go: Int32s
    """Each node's distance to the target, plus 1. It is 0 where that is not known."""
    labelled: Int32s
    come: Int32s
    """The same from the source, while a search from both ends runs."""
    visited: Int32s

    @classmethod
    def of(cls, graph: StepGraph) -> Workspace:
        nodes = len(graph.offsets) - 1
        return cls(
            state=np.zeros(7, np.int64),
            cursors=np.empty(0, np.int64),
            stops=np.empty(0, np.int64),
            used=np.zeros(graph.mark_count, np.bool_),
            to_go=np.zeros(nodes, np.int32),
            labelled=np.empty(nodes, np.int32),
            come=np.zeros(nodes, np.int32),
            visited=np.empty(nodes, np.int32),
        )

    def restarted(self, longest: int) -> Workspace:
        """Get a new workspace, or one whose search has ended, ready for trails of some length."""
        self.state[ROW] = self.state[WAS_CUT] = self.state[_LABELS_GO_ON] = 0
        self.state[_DEPTH] = self.state[_LABELLED_FROM] = -1
        cursors, stops = np.empty((2, longest + 2), np.int64)
        return self._replace(cursors=cursors, stops=stops)


class Listed(NamedTuple):
    """Some trails, with the steps of all of them end to end."""

    rows: Int64s
    ends: Int32s
    sizes: Int64s
    steps: Int64s


@inlined
def _spread_level(graph: StepGraph, labels: Int32s, queue: Int32s, first: int, count: int) -> int:
    """Label the unlabelled neighbors of the queue's last level, and give its new length."""
    for place in range(first, count):
        node = queue[place]
        for step in range(graph.offsets[node], graph.offsets[node + 1]):
            neighbor = graph.targets[np.uint64(step)]
            if not labels[np.uint32(neighbor)]:
                labels[neighbor], queue[count] = labels[node] + 1, neighbor
                count += 1
    return count


@inlined
def _label_around(back: StepGraph, target: int, radius: int, work: Workspace) -> tuple[int, bool]:
    """Label the nodes within `radius` of a target. Give their number, and if more lie beyond."""
    work.to_go[target], work.labelled[0] = 1, target
    first, count, distance = 0, 1, 0
    while first < count and distance < radius:
        first, count = count, _spread_level(back, work.to_go, work.labelled, first, count)
        distance += 1
    return count, first < count


@inlined
def _any_labelled(labels: Int32s, queue: Int32s, first: int, count: int) -> bool:
    found = False
    for place in range(first, count):
        found |= labels[queue[place]] > 0
    return found


@inlined
def _steps_from(graph: StepGraph, queue: Int32s, first: int, count: int) -> int:
    total = 0
    for place in range(first, count):
        total += graph.offsets[queue[place] + 1] - graph.offsets[queue[place]]
    return total


@inlined
def _label_between(
    graph: StepGraph, back: StepGraph, source: int, target: int, most: int, work: Workspace
) -> int:
    """Label at least the nodes on shortest paths, by searching from both ends until they meet."""
    to_go, labelled, come, visited = work.to_go, work.labelled, work.come, work.visited
    to_go[target], labelled[0], come[source], visited[0] = 1, target, 1, source
    far_first, far_count, near_first, near_count, length = 0, 1, 0, 1, 0
    near_steps, far_steps = _steps_from(graph, visited, 0, 1), _steps_from(back, labelled, 0, 1)
    have_met = source == target
    while not have_met and length < most and near_steps and far_steps:
        length += 1
        if near_steps <= far_steps:
            count = _spread_level(graph, come, visited, near_first, near_count)
            near_first, near_count = near_count, count
            have_met = _any_labelled(to_go, visited, near_first, near_count)
            near_steps = 0 if have_met else _steps_from(graph, visited, near_first, near_count)
        else:
            count = _spread_level(back, to_go, labelled, far_first, far_count)
            far_first, far_count = far_count, count
            have_met = _any_labelled(come, labelled, far_first, far_count)
            far_steps = 0 if have_met else _steps_from(back, labelled, far_first, far_count)
    # From where they met, go back to the source along the nodes that are one step nearer to it.
    place = far_first if have_met else far_count
    while place < far_count:
        node = labelled[place]
        place += 1
        for step in range(back.offsets[node], back.offsets[node + 1] if come[node] > 1 else 0):
            nearer = back.targets[step]
            if come[nearer] == come[node] - 1 and not to_go[nearer]:
                to_go[nearer], labelled[far_count] = to_go[node] + 1, nearer
                far_count += 1
    for place in range(near_count):
        come[visited[place]] = 0
    return far_count


@inlined
def _label_for(
    graph: StepGraph, back: StepGraph, sources: Int32s, targets: Int32s, goal: Goal, work: Workspace
) -> int:
    """Label nodes with their distance to the current row's target. Give the effort that took."""
    state = work.state
    row = state[ROW]
    target = targets[row]
    if state[_LABELLED_FROM] == target:
        return 1
    for place in range(state[_LABEL_COUNT]):
        work.to_go[work.labelled[place]] = 0
    is_shared = row + 1 < len(targets) and targets[row + 1] == target
    if goal.selection == EVERY_TRAIL or is_shared:
        radius = goal.most - (goal.selection == EVERY_TRAIL)
        count, goes_on = _label_around(back, target, radius, work)
        state[_LABELLED_FROM], state[_LABELS_GO_ON] = target, goes_on
    else:
        count = _label_between(graph, back, sources[row], target, goal.most, work)
        state[_LABELLED_FROM] = -1
    state[_LABEL_COUNT] = count
    return 1 + count * (1 + len(graph.targets) // len(graph.offsets))


@inlined
def _is_used(graph: StepGraph, used: Bools, step: int) -> bool:
    found = False
    for hop in range(graph.marks.shape[1]):
        found |= used[graph.marks[step, hop]]
    return found


@inlined
def _set_used(graph: StepGraph, used: Bools, step: int, value: bool) -> None:
    for hop in range(graph.marks.shape[1]):
        used[graph.marks[step, hop]] = value


@kernel
def list_trails(
    graph: StepGraph,
    back: StepGraph,
    sources: Int32s,
    targets: Int32s,
    goal: Goal,
    work: Workspace,
    found: Listed,
) -> tuple[int, int]:
    """Fill `found` with the next trails from each source, depth first. Count them and their steps.

    Unless `targets` is empty, each row's trails end at its target, and `back` is the reverse of
    `graph`. `found.steps` must have room for more than the longest trail.
    """
    state, cursors, stops, to_go = work.state, work.cursors, work.stops, work.to_go
    has_targets, depth = len(targets) > 0, state[_DEPTH]
    count = stored = effort = 0
    while state[ROW] < len(sources) and effort < _EFFORT_PER_CALL:
        if count == len(found.rows) or stored + depth + 1 > len(found.steps):
            break
        row = state[ROW]
        effort += 1
        if depth < 0:  # Start a row.
            node, state[_BOUND] = sources[row], goal.most
            if has_targets:
                effort += _label_for(graph, back, sources, targets, goal, work)
            if goal.selection != EVERY_TRAIL:
                state[_BOUND] = max(0, to_go[node] - 1)
        elif cursors[depth] == stops[depth]:  # Go back.
            depth -= 1
            if depth < 0:
                state[ROW] += 1
            else:
                _set_used(graph, work.used, cursors[depth] - 1, False)
            continue
        else:
            step = cursors[depth]
            cursors[depth] += 1
            node = graph.targets[step]
            is_too_far = has_targets and not 0 < to_go[node] <= state[_BOUND] - depth
            if (is_too_far and state[WAS_CUT]) or _is_used(graph, work.used, step):
                continue
            if is_too_far:
                state[WAS_CUT] = to_go[node] > 0 or state[_LABELS_GO_ON] > 0
                continue
            _set_used(graph, work.used, step, True)
        depth += 1
        cursors[depth] = stops[depth] = 0
        if depth < state[_BOUND]:
            cursors[depth], stops[depth] = graph.offsets[node], graph.offsets[node + 1]
        else:
            state[WAS_CUT] = True
        if depth < goal.fewest or (has_targets and node != targets[row]):
            continue
        found.rows[count], found.ends[count], found.sizes[count] = row, node, depth
        count += 1
        for level in range(depth if goal.keeps_steps else 0):
            found.steps[stored] = cursors[level] - 1
            stored += 1
        if goal.selection == ONE_SHORTEST:
            for level in range(depth):
                stops[level] = cursors[level]
    state[_DEPTH] = depth
    return count, stored


class Frontier(NamedTuple):
    """What a search for reachable nodes keeps between calls."""

    state: Int64s
    seen: Bools
    arrivals: Int32s
    """For each node: its distance, the mark that led to it, and the first mark on its way."""

    @classmethod
    def of(cls, graph: StepGraph) -> Frontier:
        nodes = len(graph.offsets) - 1
        return cls(np.zeros(1, np.int64), np.zeros(nodes, np.bool_), np.empty((nodes, 3), np.int32))


@inlined
def _closes_cycle(arrivals: Int32s, node: int, neighbor: int, mark: int, most: int) -> bool:
    """Say whether an undirected link joins two ways from the source that share no relationship."""
    is_loop_at_source = node == neighbor and arrivals[node, 0] == 0
    are_apart = mark != arrivals[node, 1] and arrivals[node, 2] != arrivals[neighbor, 2]
    length = arrivals[node, 0] + arrivals[neighbor, 0] + 1
    return bool((is_loop_at_source or are_apart) and length <= most)


@kernel
def list_reached(
    graph: StepGraph,
    is_undirected: bool,
    sources: Int32s,
    goal: Goal,
    work: Frontier,
    rows: Int64s,
    ends: Int32s,
) -> int:
    """List each node once that the next sources reach in `fewest` (0 or 1) to `most` steps.

    `ends` must have room for more than all nodes. A source reaches itself only by a cycle.
    """
    seen, arrivals = work.seen, work.arrivals
    row, count, effort = work.state[ROW], 0, 0
    while row < len(sources) and count + len(seen) < len(ends) and effort < _EFFORT_PER_CALL:
        source, begin = sources[row], count
        seen[source], ends[count] = True, source
        arrivals[source, 0], arrivals[source, 1], arrivals[source, 2] = 0, -1, -1
        first, count, distance, returns = count, count + 1, 0, goal.fewest == 0
        while first < count and distance < goal.most:
            distance, last = distance + 1, count
            for place in range(first, last):
                node = ends[place]
                effort += graph.offsets[node + 1] - graph.offsets[node]
                for step in range(graph.offsets[node], graph.offsets[node + 1]):
                    neighbor = graph.targets[np.uint64(step)]
                    if not seen[np.uint32(neighbor)]:
                        seen[neighbor], ends[count] = True, neighbor
                        count += 1
                        if is_undirected and not returns:
                            mark = graph.marks[step, 0]
                            arrivals[neighbor, 0], arrivals[neighbor, 1] = distance, mark
                            arrivals[neighbor, 2] = mark if node == source else arrivals[node, 2]
                    elif not returns and is_undirected:
                        mark = graph.marks[step, 0]
                        returns = _closes_cycle(arrivals, node, neighbor, mark, goal.most)
                    elif neighbor == source:
                        returns = True
            first = last
        for place in range(begin, count):
            seen[ends[place]] = False
        if not returns:
            count -= 1
            ends[begin] = ends[count]
        rows[begin:count] = row
        row += 1
    work.state[ROW] = row
    return count

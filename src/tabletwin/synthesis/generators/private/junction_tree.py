"""Exact inference in a graphical model over marginals, by variable elimination."""

from collections.abc import Iterable, Sequence
from itertools import combinations, pairwise

import numpy as np

from tabletwin.privacy.differential.marginals import Clique, Variables
from tabletwin.synthesis.generators.private.kernels import propagate
from tabletwin.synthesis.generators.private.network import BayesianNetwork, Conditional


class Triangulation:
    """The cliques of a junction tree, parents first, found by greedy elimination.

    A clique has cells only for each column's finest variable in it, which implies the others. So
    a marginal of coarse variables adds little to the tree.
    """

    def __init__(self, variables: Variables, marginals: Iterable[Clique]) -> None:
        self.variables = variables
        # Each variable with its neighbours when it was eliminated, the last one first.
        self.order = self._eliminate(self._graph(marginals))[::-1]
        self.cliques: list[set[int]] = []
        self.separators: list[set[int]] = []
        self.parents: list[int] = []
        self.homes: dict[int, int] = {}
        turns = {variable: turn for turn, (variable, _) in enumerate(self.order)}
        for variable, neighbours in self.order:
            home = self.homes[max(neighbours, key=turns.__getitem__)] if neighbours else 0
            if not neighbours or neighbours != self.cliques[home]:
                self.parents.append(home)
                self.separators.append(neighbours)
                self.cliques.append(set(neighbours))
                home = len(self.cliques) - 1
            self.cliques[home].add(variable)
            self.homes[variable] = home

    @property
    def cells(self) -> int:
        return sum(map(self.cells_of, self.cliques))

    def cells_of(self, members: Iterable[int]) -> int:
        return self.variables.cells(self.finest(members))

    def finest(self, members: Iterable[int]) -> Clique:
        columns = self.variables.columns
        return tuple({columns[v]: v for v in sorted(members, reverse=True)}.values())[::-1]

    def _graph(self, marginals: Iterable[Clique]) -> dict[int, set[int]]:
        edges = [edge for clique in marginals for edge in combinations(clique, 2)]
        used = {v for edge in edges for v in edge} | {own[0] for own in self.variables.of_column}
        for own in self.variables.of_column:
            edges += pairwise(variable for variable in own if variable in used)
        graph: dict[int, set[int]] = {variable: set() for variable in sorted(used)}
        for one, other in edges:
            graph[one].add(other)
            graph[other].add(one)
        return graph

    def _eliminate(self, graph: dict[int, set[int]]) -> list[tuple[int, set[int]]]:
        costs = {variable: self.cells_of({variable, *near}) for variable, near in graph.items()}
        order = []
        while costs:
            variable = min(costs, key=costs.__getitem__)
            del costs[variable]
            order.append((variable, near := graph.pop(variable)))
            for other in near:
                graph[other] = (graph[other] | near) - {variable, other}
                costs[other] = self.cells_of({other, *graph[other]})
        return order


class JunctionTree:
    """The distribution whose logarithm is the sum of one table of weights for each marginal."""

    def __init__(self, variables: Variables, marginals: Sequence[Clique]) -> None:
        self.variables, self._tree = variables, (tree := Triangulation(variables, marginals))
        self._starts = np.cumsum([0, *map(variables.cells, marginals)])
        sizes = list(map(tree.cells_of, tree.cliques))
        runs: list[list[np.ndarray]] = [[] for _ in sizes]
        end = int(self._starts[-1])
        for clique in reversed(range(len(sizes))):
            separator = tree.finest(tree.separators[clique])
            runs[clique].insert(0, end + self._indices(clique, separator))
            if clique:
                parent = tree.parents[clique]
                runs[parent].append(end + self._indices(parent, separator))
            end += variables.cells(separator)
        by_size = sorted(range(len(sizes)), key=sizes.__getitem__)
        for marginal, start in zip(marginals, self._starts, strict=False):
            home = next(clique for clique in by_size if tree.cliques[clique].issuperset(marginal))
            runs[home].append(start + self._indices(home, marginal))
        self._slots = np.concatenate([run for own in runs for run in own]).astype(np.uint32)
        self._slot_starts = np.cumsum([0, *(sum(map(len, own)) for own in runs)])
        self._cell_starts = np.cumsum([0, *sizes])
        self._beliefs, self._table_size = np.empty(sum(sizes)), end

    def infer(self, weights: np.ndarray) -> tuple[float, np.ndarray]:
        """Return log Z, and the probability of each marginal's cells."""
        peaks = np.maximum.reduceat(weights, self._starts[:-1])
        tables, shares = np.zeros((2, self._table_size))
        tables[: len(weights)] = np.exp(weights - np.repeat(peaks, np.diff(self._starts)))
        layout = self._slots, self._slot_starts, self._cell_starts
        log_total = propagate(tables, *layout, self._beliefs, shares)
        return log_total + peaks.sum(), shares[: len(weights)]

    def network(self, weights: np.ndarray) -> BayesianNetwork:
        """Return the same distribution as each variable's chances given earlier ones."""
        self.infer(weights)
        beliefs, conditionals = np.split(self._beliefs, self._cell_starts[1:-1]), []
        finest: dict[int, int] = {}
        for variable, neighbours in self._tree.order:
            column = self.variables.columns[variable]
            if finest.get(column, variable) < variable:
                continue
            finest[column] = variable
            home, parents = self._tree.homes[variable], self._tree.finest(neighbours)
            family = (*parents, variable)
            joint = np.bincount(
                self._indices(home, family), beliefs[home], self.variables.cells(family)
            ).reshape(-1, self.variables.sizes[variable])
            chances = joint / np.maximum(joint.sum(axis=1, keepdims=True), 1e-300)
            conditionals.append(Conditional(variable, parents, chances.astype(np.float32)))
        return BayesianNetwork(self.variables, tuple(conditionals))

    def _indices(self, clique: int, members: Clique) -> np.ndarray:
        """For each cell of a clique, its cell in the table of some of its variables."""
        return self.variables.cells_in(self._tree.finest(self._tree.cliques[clique]), members)

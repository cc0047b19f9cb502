"""One GPU's operations in a training step: Megatron's layout, and the one-forward-one-backward schedule."""

from collections.abc import Iterator
from typing import NamedTuple

from mrclab.workloads.graph import AllGather, AllToAll, Graph, Operation, ReduceScatter, RingAllReduce
from mrclab.workloads.graph.exchange import Exchange
from mrclab.workloads.llm.shape import Shape

VALUE_BYTES = 2  # of an activation or a gradient
BACKWARD_COST = 2  # a backward pass computes twice as much as a forward one


class Layout(NamedTuple):
    """A rank is (stage * dp + replica) * tp + shard, so a tensor group is neighbours. Experts share out replicas."""

    dp: int
    tp: int
    pp: int
    ep: int


class Recipe(NamedTuple):
    shape: Shape
    layout: Layout
    sequence: int  # tokens
    microbatch: int  # sequences
    microbatches: int  # for each replica
    flops: float  # that one GPU sustains in a second
    overlap: bool  # whether a layer's gradients are summed while the backward pass goes on
    scale: float  # of every size and every time

    def most_operations(self, ranks: int) -> int:
        per_pass = 2 + 4 * (self.layout.tp > 1) + 2 * (self.layout.ep > 1)
        return ranks * self.microbatches * 2 * (per_pass * -(-self.shape.layers // self.layout.pp) + 3)


class Gpu:
    """Its operations form one chain, from which sends and the sums of gradients branch off."""

    def __init__(self, graph: Graph, recipe: Recipe, rank: int) -> None:
        self._graph, self._recipe, self._rank = graph, recipe, rank
        dp, tp, pp, ep = recipe.layout
        self._stage_ranks = dp * tp
        self._stage, replica, shard = rank // (dp * tp), rank // tp % dp, rank % tp
        self._is_first, self._is_last = self._stage == 0, self._stage == pp - 1
        self._layers = recipe.shape.layers // pp + (self._stage < recipe.shape.layers % pp)
        self._tokens = recipe.microbatch * recipe.sequence
        self._activation_values = self._tokens * recipe.shape.hidden

        self._shards = tuple(range(rank - shard, rank - shard + tp))
        self._replicas = tuple(range(rank - replica * tp, rank + (dp - replica) * tp, tp))
        self._other_experts = self._replicas[replica - replica % ep :][:ep]
        self._same_experts = self._replicas[replica % ep :: ep]

        self._last: Operation | None = None
        self._gradients: list[tuple[Exchange, Operation | None]] = []  # each with what makes it ready

    def add_step(self) -> None:
        for microbatch, is_forward in self._passes():
            if is_forward:
                self._forward(microbatch)
            else:
                self._backward(microbatch, completes_gradients=microbatch + 1 == self._recipe.microbatches)
        summed = None
        for exchange, ready in self._gradients:
            after = [summed, ready if self._recipe.overlap else self._last]
            summed = self._graph.join(self._rank, exchange, after, tag="data", kind="data")

    def _passes(self) -> Iterator[tuple[int, bool]]:
        """A stage runs ahead by one microbatch for each stage after it. Then it takes turns."""
        count, ahead = self._recipe.microbatches, self._recipe.layout.pp - 1 - self._stage
        for index in range(count + ahead):
            if index < count:
                yield index, True
            if index >= ahead:
                yield index - ahead, False

    def _forward(self, microbatch: int) -> None:
        if not self._is_first:
            self._receive(self._rank - self._stage_ranks, microbatch)
        for _ in range(self._layers):
            self._attention(1)
            self._feed_forward(1)
        if self._is_last:
            self._compute(self._recipe.shape.output_flops)
        else:
            self._send(self._rank + self._stage_ranks, microbatch)

    def _backward(self, microbatch: int, completes_gradients: bool) -> None:
        shape, ep = self._recipe.shape, self._recipe.layout.ep

        def ready(group: tuple[int, ...], weights: int) -> None:
            if completes_gradients and len(group) > 1:
                size = self._bytes(weights / len(self._shards))
                self._gradients.append((RingAllReduce(group, size), self._last))

        if self._is_last:
            self._compute(BACKWARD_COST * shape.output_flops)
            ready(self._replicas, shape.embedding_weights)
        else:
            self._receive(self._rank + self._stage_ranks, microbatch)
        for _ in range(self._layers):
            self._feed_forward(BACKWARD_COST)
            ready(self._same_experts, shape.experts // ep * shape.ffn_weights)
            self._attention(BACKWARD_COST)
            ready(self._replicas, shape.attention_weights)
        if self._is_first:
            ready(self._replicas, shape.embedding_weights)
        else:
            self._send(self._rank - self._stage_ranks, microbatch)

    def _attention(self, cost: int) -> None:
        self._sharded(
            cost * self._recipe.shape.attention_flops(self._recipe.sequence), self._activation_values
        )

    def _feed_forward(self, cost: int) -> None:
        """Each token goes to its experts, and comes back. The router is taken to spread them evenly."""
        values = self._recipe.shape.top_k * self._activation_values
        exchange = AllToAll(self._other_experts, self._bytes(values / len(self._shards)))
        self._join(exchange, "expert")
        self._sharded(cost * self._recipe.shape.ffn_flops, values)
        self._join(exchange, "expert")

    def _sharded(self, flops_per_token: int, values: int) -> None:
        """Between blocks, each shard holds a part of the sequence. Within one, it needs all of it."""
        self._join(AllGather(self._shards, self._bytes(values)), "tensor")
        self._compute(flops_per_token)
        self._join(ReduceScatter(self._shards, self._bytes(values)), "tensor")

    def _compute(self, flops_per_token: int) -> None:
        seconds = self._tokens * flops_per_token / len(self._shards) / self._recipe.flops
        self._last = self._graph.compute(self._rank, seconds * self._recipe.scale, self._last)

    def _join(self, exchange: Exchange, kind: str) -> None:
        if len(exchange.group) > 1:
            self._last = self._graph.join(self._rank, exchange, self._last, tag=kind, kind=kind)

    def _send(self, target: int, microbatch: int) -> None:
        size = self._bytes(self._activation_values / len(self._shards))
        self._graph.send(self._rank, target, size, self._last, tag=microbatch, kind="pipeline")

    def _receive(self, source: int, microbatch: int) -> None:
        self._last = self._graph.receive(self._rank, source, self._last, tag=microbatch)

    def _bytes(self, values: float) -> int:
        return max(round(values * VALUE_BYTES * self._recipe.scale), 1)

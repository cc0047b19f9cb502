"""`pattern: llm`: its keys, and how they must fit together."""

from collections.abc import Iterator
from random import Random
from typing import Annotated

from pydantic import Field

from mrclab.fabric.graph import Fabric
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import Whole, Word, one_of
from mrclab.inputs.units import Fraction
from mrclab.workloads.graph.operations import MAX_OPERATIONS, Graph
from mrclab.workloads.job import JobTraffic
from mrclab.workloads.llm.shape import PRESETS, Shape
from mrclab.workloads.llm.step import Gpu, Layout, Recipe

Count = Annotated[Whole, Field(ge=1, le=10**7)]

SEQUENCE = 4096
MICROBATCHES = 4
TFLOPS = 400.0


class Llm(JobTraffic):
    model: Word | None = None  # a preset, which the keys of a Shape below override
    layers: Count | None = None
    hidden: Count | None = None
    ffn: Count | None = None
    heads: Count | None = None
    kv_heads: Count | None = None
    vocabulary: Count | None = None
    gated: bool | None = None
    experts: Count | None = None
    top_k: Count | None = None

    dp: Count | None = None  # by default, as many replicas as the hosts hold
    tp: Count = 1
    pp: Count = 1
    ep: Count = 1

    sequence: Count = SEQUENCE
    microbatch: Count = 1
    microbatches: Count = MICROBATCHES
    tflops: float = Field(TFLOPS, ge=1e-3, le=1e9)
    overlap: bool = True
    scale: Fraction = 1.0

    def check_values(self) -> None:
        shape = self.shape()
        if not self.scale:
            raise PlacedError(("scale",), "it must be more than zero.")
        if self.pp > shape.layers:
            raise PlacedError(("pp",), f"each stage needs a layer, and there are {shape.layers}. Lower it.")
        if shape.top_k > shape.experts:
            raise PlacedError(("top_k",), f"it is more than `experts`, which is {shape.experts}. Lower it.")
        _require_divisor("kv_heads", shape.kv_heads, shape.heads, "`heads`")
        _require_divisor("tp", self.tp, shape.heads, "`heads`")
        _require_divisor("ep", self.ep, shape.experts, "`experts`")

    def shape(self) -> Shape:
        given = {key: value for key in Shape._fields if (value := getattr(self, key)) is not None}
        if self.model is not None:
            one_of(self.model, PRESETS, "model", ("model",))
            return PRESETS[self.model]._replace(**given)
        given.setdefault("kv_heads", self.heads)
        for key in Shape._fields:
            if key not in given and key not in Shape._field_defaults:
                raise PlacedError((key,), f"give the model's `{key}`, or start from model: dense or experts.")
        return Shape(**given)

    def rank_count(self) -> int | None:
        return self.dp and self.dp * self.tp * self.pp

    def recipe(self, ranks: int) -> Recipe:
        dp, rest = divmod(ranks, self.tp * self.pp)
        if rest:
            raise PlacedError(
                ("pp" if self.pp > 1 else "tp",),
                f"a replica takes tp x pp = {self.tp * self.pp} GPUs, which does not divide the {ranks} hosts. "
                "Change those, or give `dp`.",
            )
        _require_divisor("ep", self.ep, dp, "the number of replicas")
        return Recipe(
            self.shape(),
            Layout(dp, self.tp, self.pp, self.ep),
            self.sequence,
            self.microbatch,
            self.microbatches,
            self.tflops * 1e12,
            self.overlap,
            self.scale,
        )

    def build(self, graph: Graph, rng: Random) -> None:
        ranks = len(graph.ranks)
        recipe = self.recipe(ranks)
        if (count := recipe.most_operations(len(graph.leaders))) > MAX_OPERATIONS:
            raise PlacedError(
                ("microbatches",),
                f"a step would have about {count:,} operations, and the limit is {MAX_OPERATIONS:,}. "
                "Use fewer microbatches or layers.",
            )
        for rank in graph.leaders:
            Gpu(graph, recipe, rank).add_step()

    def alike(self, ranks: int) -> int:
        return ranks // self.recipe(ranks).layout.pp

    def notes(self, fabric: Fabric) -> Iterator[str]:
        if self.scale < 1:
            yield (
                f"sizes and computing are scaled to {100 * self.scale:g}%, and latencies are not. "
                "So more of a step is exposed than at full size."
            )


def _require_divisor(key: str, part: int, whole: int, what: str) -> None:
    if whole % part:
        raise PlacedError(
            (key,), f"{part} does not divide {what}, which is {whole}. Choose a number that does."
        )

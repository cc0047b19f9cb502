"""A transformer's shape, and the weights and arithmetic that follow from it."""

from typing import NamedTuple


class Shape(NamedTuple):
    layers: int
    hidden: int
    ffn: int  # the width inside the feed-forward block, or inside one expert
    heads: int
    kv_heads: int
    vocabulary: int
    gated: bool = True  # whether the feed-forward block has three matrices, and not two
    experts: int = 1
    top_k: int = 1  # the experts that each token visits

    @property
    def attention_weights(self) -> int:
        """Query and output, and the narrower key and value."""
        return 2 * self.hidden**2 + 2 * self.hidden**2 * self.kv_heads // self.heads

    @property
    def ffn_weights(self) -> int:
        """Of one expert, if there are several."""
        return (3 if self.gated else 2) * self.hidden * self.ffn

    @property
    def embedding_weights(self) -> int:
        """The output layer has as many again."""
        return self.vocabulary * self.hidden

    @property
    def weights(self) -> int:
        per_layer = self.attention_weights + self.experts * self.ffn_weights
        return self.layers * per_layer + 2 * self.embedding_weights

    # Floating-point operations for one token, forward. A weight costs a multiplication and an addition.

    def attention_flops(self, sequence: int) -> int:
        return 2 * self.attention_weights + 4 * sequence * self.hidden

    @property
    def ffn_flops(self) -> int:
        return 2 * self.top_k * self.ffn_weights

    @property
    def output_flops(self) -> int:
        return 2 * self.embedding_weights


PRESETS = {
    "dense": Shape(80, 8192, 28672, heads=64, kv_heads=8, vocabulary=128256),  # Llama 3 70B
    "experts": Shape(
        32, 4096, 14336, heads=32, kv_heads=8, vocabulary=32000, experts=8, top_k=2
    ),  # Mixtral 8x7B
}

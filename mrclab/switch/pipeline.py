"""A BMv2 JSON program, checked and compiled once for all the switches that run it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mrclab.switch import runtime
from mrclab.switch.document import Node
from mrclab.switch.generator.layout import Layout
from mrclab.switch.replication import Outcome, Output, Slots
from mrclab.switch.schema import Schema
from mrclab.switch.translation import Translation, translate

Process = Callable[[bytes, int, int], Sequence[Output]]
Receive = Callable[[bytes, int, int], Sequence[Outcome]]

CACHED_PIPELINES = 16

_SECTIONS = {
    *("__meta__", "program", "force_arith", "errors", "enums", "field_aliases", "field_lists"),
    *("header_types", "headers", "header_stacks"),
    *("header_union_types", "header_unions", "header_union_stacks"),
    *("parsers", "parse_vsets", "deparsers", "actions", "pipelines", "calculations", "checksums"),
    *("counter_arrays", "meter_arrays", "register_arrays", "learn_lists"),
}
_MISSING_FEATURES = {
    "extern_instances": "externs from outside v1model",
}


@dataclass(frozen=True, eq=False)
class Pipeline:
    schema: Schema
    translation: Translation

    @property
    def source(self) -> str:
        """The generated Python."""
        return self.translation.python

    @property
    def slots(self) -> Slots:
        return self.translation.slots

    @property
    def needs_all_queued(self) -> bool:
        """Whether a port must hold every packet, and not only those with work left in egress."""
        return self.translation.needs_all_queued

    @cached_property
    def build(self) -> Callable[[Any], Receive]:
        """Takes the state of one switch."""
        return runtime.load(self.source, self.translation.messages)


_cache: dict[bytes, Pipeline] = {}


def load_pipeline(json_text: str | bytes, name: str = "pipeline") -> Pipeline:
    """Raises InputError, under `name`, if the JSON is malformed or needs what this switch lacks."""
    content = json_text.encode(errors="surrogatepass") if isinstance(json_text, str) else json_text
    if (pipeline := _cache.get(content)) is None:
        pipeline = _compile(Node.parse(content, name), name.encode(errors="replace") + content)
        if len(_cache) >= CACHED_PIPELINES:
            del _cache[next(iter(_cache))]
        _cache[content] = pipeline
    return pipeline


def _compile(root: Node, key: bytes) -> Pipeline:
    if root["__meta__"].present and (major := root["__meta__"]["version"][0].integer()) != 2:
        raise root.unsupported(f"version {major} of the JSON format")
    for section, content in root.members().items():
        if content and section not in _SECTIONS:
            raise root[section].unsupported(_MISSING_FEATURES.get(section, f"the section '{section}'"))
    try:
        layout = Layout(root)
        schema = Schema(root, layout)
        pipeline = Pipeline(schema, translate(root, layout, schema, key))
        if pipeline.translation.in_c is None:
            _ = pipeline.build
    except (RecursionError, MemoryError, SyntaxError) as error:
        # These are how Python, and its parser, report their limits on nesting.
        if isinstance(error, SyntaxError) and "too many" not in error.msg:
            raise
        raise root.unsupported("a program that is nested this deeply") from None
    return pipeline

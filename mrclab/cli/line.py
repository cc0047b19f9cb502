"""A line typed at the prompt, taken apart. Names may be written in any way that mrclab prints them."""

import re
from typing import NamedTuple

from mrclab.errors import InputError
from mrclab.fabric.graph import Fabric
from mrclab.inputs.schema import has_arrow, split_nodes

_PASTED_PROMPT = re.compile(r"^(?:mininet|mrclab)> *")
_COMMENT_OUTSIDE_QUOTES = re.compile(r"""( "[^"]*"| '[^']*')|\s#.*""")
_SPACE_BEFORE_UNIT = re.compile(r"(?<!\w)([\d.]+) +(?=(?:[kmgt]?i?b(?:ps|/s)?|[munµ]?s|min|%)(?!\w))")
_TWO_INTERFACES = re.compile(r"(\w+)-eth\d+(?:<->|:)(\w+)-eth\d+")
_INTERFACE = re.compile(r"(\w+)-eth(\d+)(?!\S)")
# Every node's name starts like h1 or p1. After a slash, it is part of a flow's name: incast/h2-h1.
_JOINED_NODES = re.compile(r"(?<![\w/-])[hp]\d\w*(?: *(?:<->|->|[->]) *[a-z]\w*)+")
_LINK_SETS = re.compile(r"\ball (?:links|(uplinks))\b")


class Line(NamedTuple):
    command: str  # in lower case; empty for a blank line or a comment
    rest: str  # as it was typed, for a shell

    @classmethod
    def parse(cls, text: str) -> "Line":
        text = _PASTED_PROMPT.sub("", text.replace("\N{NO-BREAK SPACE}", " ").strip())
        found = re.match(r"(\?|[^\s#&]*)(.*)", text, re.S)
        assert found
        return cls(found[1].lower(), found[2].strip())

    @property
    def _uncommented(self) -> str:
        return _COMMENT_OUTSIDE_QUOTES.sub(r"\1", f" {self.rest}").strip()

    @property
    def background(self) -> bool:
        return self._uncommented.endswith("&")

    @property
    def arguments(self) -> str:
        return self._uncommented.rstrip("&").strip()

    @property
    def directed(self) -> bool:
        """Whether its nodes are joined by an arrow."""
        return has_arrow(self.arguments)

    def words(self, fabric: Fabric) -> list[str]:
        """In lower case. Each node is a word, and so is an amount like `16 MiB`."""

        def link_of(interface: re.Match[str]) -> str:
            for wire in fabric.wires.get(interface[1], {}).values():
                if str(wire.port) == interface[2]:
                    return f"{wire.node} {wire.peer}"
            raise InputError(f"there is no interface '{interface[0]}'. `links` lists them.")

        text = _SPACE_BEFORE_UNIT.sub(r"\1", self.arguments.lower())
        text = _INTERFACE.sub(link_of, _TWO_INTERFACES.sub(r"\1 \2", text))
        text = _JOINED_NODES.sub(lambda nodes: " ".join(split_nodes(nodes[0])), text)
        text = _LINK_SETS.sub(lambda links: links[1] or "all", text)
        return [bare for word in text.split() if (bare := re.sub(r"^\[|[\],]$", "", word))]

    def split_after_link(self, fabric: Fabric) -> tuple[list[str], str]:
        """The ends of the link that it starts with, and what follows, as it was typed."""
        for word in re.finditer(r"\S+", self.arguments):
            ends = self._replace(rest=self.arguments[: word.end()]).words(fabric)
            if len(ends) >= 2 and ends[-1][0].isalnum():
                return ends, self.arguments[word.end() :].strip()
        return self.words(fabric), ""

"""For the Python back end: turns reads of the frame into one `unpack` per header, and each join into one `pack`.

The functions are called `pack_FORMAT` and `unpack_FORMAT`; `render` defines those that it meets.
"""

from collections.abc import Iterator
from functools import partial
from itertools import groupby, pairwise

from mrclab.switch.generator.algebra import binary, bits, concatenation, is_wiring, load, ones, rebuilt
from mrclab.switch.generator.calls import as_python
from mrclab.switch.generator.ir import (
    ZERO,
    Block,
    Do,
    Expr,
    Window,
    code,
    const,
    rewritten,
    slots,
    statements,
    var,
)

_FORMATS = {8: "Q", 4: "I", 2: "H", 1: "B"}
_MAX_UNPACKED_BITS = 64

Field = tuple[Expr, int]  # a value and its width in bits
Words = dict[int, tuple[Expr, int]]  # byte offset -> the variable that holds bytes from there, and how many


def lower_frame_access(block: Block) -> Block:
    return _fetch(_pack_block(block), {})


def _pack_block(block: Block) -> Block:
    return [rewritten(statement, as_code(statement.value), _pack_block) for statement in block]


def as_code(e: Expr) -> Expr:
    """With every call and all bytes as Python's templates."""
    if e.op == "call":
        e = as_python(e)
    if e.op == "join":
        return _join(e.args)
    if e.op == "tail":
        return code("frame[{}:]", *e.args)
    return e._replace(args=tuple(map(as_code, e.args))) if e.args else e


def _join(parts: tuple[Expr, ...]) -> Expr:
    if len(parts) > 1 and parts[-1].op == "tail" and parts[-1].args[0].is_const:
        head = parts[:-1]
        if all(part.op == "piece" and part.args[1].is_const for part in head):
            return _new_head(merged(head), parts[-1].args[0].low)
    chunks: list[Expr] = []
    for are_pieces, group in groupby(parts, lambda part: part.op == "piece"):
        run = tuple(group)
        if not are_pieces:
            chunks += map(as_code, run)
        elif all(part.args[1].is_const for part in run):
            chunks.append(_packed(merged(run)))
        else:
            operands = [as_code(operand) for part in run for operand in part.args]
            chunks.append(code(f"pack_varying({slots(len(operands))})", *operands))
    if len(chunks) < 2:
        return chunks[0] if chunks else code('b""')
    return code(f'b"".join(({slots(len(chunks))}))', *chunks)


def _new_head(fields: list[Field], replaced: int) -> Expr:
    """The frame with `fields` in place of its first `replaced` bytes."""
    if fields and (span := span_of(*fields[-1])) and span[1] == 8 * replaced:
        start = span[0] + -span[0] % 8
        replaced = start // 8
        fields = [*fields[:-1], (load(ZERO, span[0], start - span[0]), start - span[0])]
    fields = [field for field in fields if field[1]]
    if not fields:
        return code("frame[{}:]", const(replaced)) if replaced else code("frame")
    # This copies the payload once, where slicing and adding would copy it twice.
    return code("frame.replace(frame[:{}], {}, 1)", const(replaced), _packed(fields))


def span_of(value: Expr, width: int) -> tuple[int, int] | None:
    """The bits of the frame that a field repeats, if it does and their place is fixed."""
    if value.op == "load" and value.args[0] == ZERO and value.args[2].low == width:
        return value.args[1].low, value.args[1].low + width
    return None


def merged(pieces: tuple[Expr, ...]) -> list[Field]:
    """The pieces, cut and merged so that each run of the frame's own bits is one field."""
    fields: list[Field] = []
    for value, width in (part.args for part in pieces):
        value = bits(value, 0, width.low)
        seams = {seam for seam in _seams(value) if seam < width.low} if is_wiring(value) else set()
        for high, low in pairwise(sorted({0, width.low, *seams}, reverse=True)):
            field = bits(value, low, high - low), high - low
            before, span = fields and span_of(*fields[-1]), span_of(*field)
            if before and span and before[1] == span[0]:
                fields[-1] = load(ZERO, before[0], span[1] - before[0]), span[1] - before[0]
            else:
                fields.append(field)
    return fields


def _seams(wiring: Expr) -> Iterator[int]:
    if wiring.op == "load":
        yield from (0, wiring.args[2].low)
    elif wiring.op == "<<":
        yield from (seam + wiring.args[1].low for seam in _seams(wiring.args[0]))
    elif wiring.op == "|":
        yield from (seam for arg in wiring.args for seam in _seams(arg))


def whole_bytes(fields: list[Field]) -> Iterator[Field]:
    """Regroups the fields so that each is a whole number of bytes. The last is padded with zeros."""
    pending: list[Field] = []
    filled = 0
    for value, width in fields:
        cuts = {0, width}
        if span_of(value, width):
            cuts |= {cut for cut in (width - -filled % 8, (filled + width) % 8) if 0 < cut < width}
        for high, low in pairwise(sorted(cuts, reverse=True)):
            pending.append((bits(value, low, high - low), high - low))
            filled += high - low
            if filled % 8 == 0:
                yield concatenation(pending), filled
                pending, filled = [], 0
    if pending:
        yield concatenation([*pending, (ZERO, -filled % 8)]), filled + -filled % 8


def _packed(fields: list[Field]) -> Expr:
    layout = ""
    values = []
    for bare, width in whole_bytes(fields):
        value = as_code(bare)
        size, span = width // 8, span_of(value, width)
        if value == ZERO:
            layout += f"{size}x"
        elif span and span[0] % 8 == 0 and size > 1:
            layout += f"{size}s"
            # The format cuts a longer string short, which saves slicing the start of the frame.
            values.append(code(f"frame[{span[0] // 8}:{span[1] // 8}]" if span[0] else "frame"))
        elif size in _FORMATS:
            layout += _FORMATS[size]
            values.append(value)
        else:
            layout += f"{size}s"
            values.append(code(f"to_bytes({{}}, {size})", value))
    return code(f"pack_{layout}({slots(len(values))})", *values)


def _fetch(block: Block, words: Words) -> Block:
    output: Block = []
    for position, statement in enumerate(block):
        if not isinstance(statement, Window):
            value = _from_words(statement.value, words)
            output.append(rewritten(statement, value, partial(_fetch, words=words)))
        elif fetched := _words_to_fetch(statement, block[position + 1 :]):
            output.append(_unpack(fetched))
            words = words | fetched
    return output


def _words_to_fetch(window: Window, rest: Block) -> Words:
    start, end = 8 * window.value.low, 8 * (window.value.low + window.size)
    loads = {e for statement in statements(rest) for e in statement.value.walk() if e.op == "load"}
    spans = [
        (span[0] // 8, (span[1] + 7) // 8)
        for e in loads
        if (span := span_of(e, e.args[2].low)) and start <= span[0] < span[1] <= end
        if e.args[2].low <= _MAX_UNPACKED_BITS
    ]
    # A short field across two bytes is cheaper to take from one word than to piece together.
    cuts = {cut for span in spans for cut in span} - {low + 1 for low, high in spans if high - low == 2}
    words: Words = {}
    for offset, stop in pairwise(sorted(cuts)):
        if any(low < stop and offset < high for low, high in spans):
            while offset < stop:
                size = next(size for size in _FORMATS if size <= stop - offset)
                words[offset] = var(f"at{offset}x{size}", 0, ones(8 * size)), size
                offset += size
    return words


def _unpack(words: Words) -> Do:
    layout, position = "", 0
    for offset, (_, size) in words.items():
        layout += (f"{offset - position}x" if offset > position else "") + _FORMATS[size]
        position = offset + size
    names = ", ".join(word.text for word, _ in words.values())
    return Do(code(f"[{names}] = unpack_{layout}(frame)"))


def _from_words(e: Expr, words: Words) -> Expr:
    if e.op != "load":
        return rebuilt(e, tuple([_from_words(arg, words) for arg in e.args])) if e.args else e
    base, start, width = e.args[0], e.args[1].low, e.args[2].low
    end = start + width
    if base == ZERO and width <= _MAX_UNPACKED_BITS:
        fields, position = [], start
        for offset, (word, size) in sorted(words.items()):
            word_end = 8 * (offset + size)
            if 8 * offset <= position < min(end, word_end):
                taken = min(end, word_end) - position
                fields.append((bits(word, word_end - position - taken, taken), taken))
                position += taken
        if position == end:
            return concatenation(fields)
    size = (end + 7) // 8 - start // 8
    first = binary("+", _from_words(base, words), const(start // 8))
    if size == 1:
        whole = code("frame[{}]", first, low=0, high=255)
    else:
        last = binary("+", first, const(size))
        whole = code("from_bytes(frame[{}:{}])", first, last, low=0, high=ones(8 * size))
    return bits(whole, -end % 8, width)

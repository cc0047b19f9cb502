"""Operands and primitives in BMv2's JSON, which keeps truth values apart from numbers."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mrclab.compiler.folding import COMPARISONS
from mrclab.compiler.lower import ir
from mrclab.compiler.places import Place

Json = dict[str, Any]

_LOGIC = {"&&": "and", "||": "or", "!": "not"}


def hexadecimal(value: int, width: int = 8) -> str:
    return f"{'-' if value < 0 else ''}0x{abs(value):0{(width + 7) // 8 * 2}x}"


def typed(kind: str, value: Any) -> Json:
    return {"type": kind, "value": value}


def _operation(operator: str, left: Json | None, right: Json, **more: Json) -> Json:
    return typed("expression", {"op": operator, "left": left, "right": right, **more})


def _is_test(expr: ir.Expr) -> bool:
    return isinstance(expr, ir.Op) and (expr.operator in _LOGIC or expr.operator in COMPARISONS)


def test(expr: ir.Expr) -> Json:
    if isinstance(expr, ir.Num):
        return typed("bool", bool(expr.value))
    if not (isinstance(expr, ir.Op) and _is_test(expr)):
        return _operation("d2b", None, number(expr))
    *left, right = map(test if expr.operator in _LOGIC else number, expr.operands)
    return _operation(_LOGIC.get(expr.operator, expr.operator), left[0] if left else None, right)


def number(expr: ir.Expr) -> Json:
    match expr:
        case ir.Num():
            return typed("hexstr", hexadecimal(expr.value))
        case ir.Field():
            return typed("field", [expr.header, expr.name])
        case ir.Parameter():
            return typed("local", expr.number)
        case ir.Named():
            return typed(expr.kind, expr.name)
        case ir.Op("?", (condition, then, otherwise)):
            return _operation("?", number(then), number(otherwise), cond=test(condition))
    if _is_test(expr):
        return _operation("b2d", None, test(expr))
    *left, right = map(number, expr.operands)
    return _operation(expr.operator, left[0] if left else None, right)


@dataclass
class Operands:
    """Also collects the calculations and field lists that operands refer to."""

    folder: Path  # of the program; files are named from there
    calculations: dict[ir.Calculation, str] = field(default_factory=dict)
    field_lists: dict[ir.FieldList, int] = field(default_factory=dict)

    def source(self, place: Place) -> Json:
        name = (
            place.file.name
            if place.is_built_in
            else Path(os.path.relpath(place.file, self.folder)).as_posix()
        )
        info = {
            "filename": name,
            "line": place.line,
            "column": place.column,
            "source_fragment": place.fragment,
        }
        return {"source_info": info}

    def calculation(self, calculation: ir.Calculation) -> str:
        return self.calculations.setdefault(calculation, f"calc_{len(self.calculations)}")

    def operand(self, operand: ir.Operand) -> Json:
        match operand:
            case ir.Parameter():
                return typed("runtime_data", operand.number)
            case ir.Op():
                return typed("expression", number(operand))
            case ir.Lookahead():
                return typed("lookahead", [0, operand.width])
            case ir.Calculation():
                return typed("calculation", self.calculation(operand))
            case ir.FieldList():
                return number(ir.Num(self.field_lists.setdefault(operand, len(self.field_lists) + 1)))
            case list():
                return typed("parameters_vector", [self.operand(item) for item in operand])
        return number(operand)

    def primitive(self, step: ir.Primitive) -> Json:
        return {
            "op": step.name,
            "parameters": list(map(self.operand, step.operands)),
            **self.source(step.place),
        }

    def primitives(self, block: ir.Block, start: int = 0) -> list[Json]:
        """An action's body, in which branches and loops are jumps."""
        steps: list[Json] = []
        for step in block:
            if isinstance(step, ir.Primitive):
                steps.append(self.primitive(step))
                continue
            if isinstance(step, ir.Loop):
                top = start + len(steps)
                body = self.primitives(step.body, top + 1)
                leave = ir.Primitive(step.place, "_jump_if_zero", (step.test, ir.Num(top + len(body) + 2)))
                again = ir.Primitive(step.place, "_jump", (ir.Num(top),))
                steps += [self.primitive(leave), *body, self.primitive(again)]
                continue
            if not isinstance(step, ir.If):
                raise step.place.error(
                    "a table cannot be applied in an action's argument, or in a loop. Apply it first."
                )
            then = self.primitives(step.then, start + len(steps) + 1)
            otherwise_at = start + len(steps) + 1 + len(then) + bool(step.otherwise)
            otherwise = self.primitives(step.otherwise, otherwise_at)
            steps += [
                self.primitive(ir.Primitive(step.place, "_jump_if_zero", (step.test, ir.Num(otherwise_at)))),
                *then,
            ]
            if step.otherwise:
                end = ir.Num(otherwise_at + len(otherwise))
                steps += [self.primitive(ir.Primitive(step.place, "_jump", (end,))), *otherwise]
        return steps

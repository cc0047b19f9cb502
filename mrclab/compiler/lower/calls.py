"""Calls and instances. Actions, functions, controls and parsers are inlined, with copy-in and copy-out."""

from abc import abstractmethod
from collections import ChainMap
from dataclasses import dataclass

from mrclab.compiler.check import tree
from mrclab.compiler.check import types as t
from mrclab.compiler.lower import ir
from mrclab.compiler.lower.arithmetic import FALSE
from mrclab.compiler.lower.expressions import Expressions
from mrclab.compiler.lower.externs import Argument, Externs
from mrclab.compiler.lower.storage import Storage
from mrclab.compiler.lower.values import Instance, Value, fields_in, validity
from mrclab.compiler.parse.tokens import Annotations

Given = dict[tree.Variable, Value]


@dataclass
class Activation:
    """The call whose body is being lowered."""

    result: Value = FALSE
    returned: ir.Field | None = None


def qualified(prefix: str, name: str, annotations: Annotations) -> str:
    """The name by which a controller knows something. @name replaces its last part, or with a dot first, all."""
    name = "".join(annotations.get("name", [])) or name
    return name[1:] if name.startswith(".") else f"{prefix}.{name}" if prefix else name


class Calls(Expressions):
    def __init__(self, storage: Storage) -> None:
        super().__init__(storage)
        self.externs = Externs(storage)
        self.owner = Instance(t.VOID, "", storage.place)  # the parser or control at hand
        self.activation = Activation()
        self.tables: dict[tree.Table, ir.Table] = {}  # those that this run of `owner` has applied

    @abstractmethod
    def statements(self, body: list[tree.Statement]) -> None: ...

    def instantiate(self, new: tree.New, variable: tree.Variable | None = None) -> Instance:
        """Once for each instance of the owner, however often that is applied."""
        key = variable or new.place
        if key not in self.owner.members:
            # One of main's blocks is known by its declaration's name.
            declared = new.routine.annotations if new.routine and not self.owner.name else {}
            annotations = variable.annotations if variable else declared
            name = qualified(self.owner.name, variable.name if variable else new.type.name, annotations)
            arguments = {parameter: self.value(value) for parameter, value in new.arguments.items() if value}
            instance = self.owner.members[key] = Instance(new.type, name, new.place, new.routine, arguments)
            if isinstance(new.type, tree.Extern):
                self.externs.construct(instance, annotations)
        return self.owner.members[key]

    def call(self, call: tree.Call) -> Value:
        routine = call.routine
        if routine.kind == "method":
            return self._method(call)
        receiver = call.receiver and self.value(call.receiver)
        assert isinstance(receiver, Instance | None)
        if routine.kind == "extern":
            given = self._extern_arguments(call)
            arguments = [Argument(given[p], p.type) for p in routine.parameters if p in given]
            return self.externs.call(call, receiver, arguments)
        given = self.arguments(call.arguments)
        if receiver:
            self.apply(receiver, [given[parameter] for parameter in routine.parameters])
            return FALSE
        return self.inline(routine, given)

    def arguments(self, arguments: tree.Arguments) -> Given:
        exprs = {parameter: expr for parameter, expr in arguments.items() if expr}
        values = self.in_order(list(exprs.values()), [parameter.is_written for parameter in exprs])
        unused = {
            parameter: self.out.allocate(parameter.type) for parameter in arguments if parameter not in exprs
        }
        return dict(zip(exprs, values, strict=True)) | unused

    def _extern_arguments(self, call: tree.Call) -> Given:
        arguments, given = dict(call.arguments), Given()
        for parameter, expr in call.arguments.items():
            is_next = (
                isinstance(expr, tree.Member) and expr.name == "next" and isinstance(expr.base.type, t.Stack)
            )
            if is_next and isinstance(expr, tree.Member) and call.routine.name == "extract":
                given[parameter] = ir.Named("stack", self.stack_name(expr.base))
                del arguments[parameter]
        return given | self.arguments(arguments)

    def _method(self, call: tree.Call) -> Value:
        name, receiver = call.routine.name, call.receiver
        assert receiver is not None
        if name == "isValid":
            return validity(self.value(receiver), receiver.type)
        if isinstance(receiver.type, t.Stack):
            (count,) = (self.constant(value) for value in call.arguments.values() if value)
            stack = ir.Named("header_stack", self.stack_name(receiver))
            self.out.emit(name.removesuffix("_front"), stack, ir.Num(min(count, receiver.type.size)))
        else:
            self.out.set_valid(self.value(receiver), name == "setValid")
        return FALSE

    def apply(self, instance: Instance, values: list[Value], is_fresh: bool = False) -> None:
        assert instance.routine is not None
        outer = self.owner, self.variables, self.tables
        self.owner, self.tables = instance, {}
        self.variables = dict(ChainMap(instance.arguments, self.variables))
        self.inline(instance.routine, dict(zip(instance.routine.parameters, values, strict=False)), is_fresh)
        self.owner, self.variables, self.tables = outer

    def inline(self, routine: tree.Routine, given: Given, is_fresh: bool = False) -> Value:
        out, place = self.out, self.out.place
        out.spend()
        copied = self._copy_in(routine, given, is_fresh)
        outer, self.activation = self.activation, Activation()
        if routine.returns != t.VOID:
            self.activation.result = out.allocate(routine.returns)
        with out.capture() as body:
            self.statements(routine.body)
        activation, self.activation, out.place = self.activation, outer, place
        if body and isinstance(body[-1], ir.Leave) and body[-1].flag == activation.returned:
            body.pop()
        with out.capture() as copy_out:
            for parameter in given:
                if parameter in copied and parameter.is_written:
                    out.assign(given[parameter], copied[parameter], parameter.type)
        if body or copy_out:
            out.block.append(ir.Frame(place, body, activation.returned, copy_out))
        return activation.result

    def _copy_in(self, routine: tree.Routine, given: Given, is_fresh: bool) -> Given:
        """A parameter is the argument itself, unless the body could tell: then it is a copy."""
        fields = {parameter: fields_in(value) for parameter, value in given.items()}
        copied = {}
        for parameter, value in given.items():
            # A control's action also sees the control's variables, under their own names.
            is_shared = (routine.kind == "action" and not routine.is_global) or any(
                fields[parameter] & fields[other]
                for other in given
                if other is not parameter and (other.is_written or parameter.is_written)
            )
            if fields[parameter] and (is_shared or isinstance(value, ir.Op)):
                if parameter.is_written:
                    copied[parameter] = self.out.allocate(parameter.type, parameter.name)
                    if parameter.direction == "inout":
                        self.out.assign(copied[parameter], value, parameter.type)
                else:
                    copied[parameter] = self.out.snapshot(value, parameter.type)
        for parameter, value in (given | copied).items():
            self.variables[parameter] = value
            if parameter.direction == "out" and not is_fresh:
                self.out.invalidate(value, parameter.type)
        return copied

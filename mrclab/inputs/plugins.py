"""Users' own Python, named as `file.py:Name`."""

import hashlib
import inspect
import sys
import traceback
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from types import ModuleType
from typing import Annotated, Any, TypeVar, cast

from pydantic import AfterValidator

from mrclab.errors import InputError, suggest
from mrclab.inputs.document import read_text, user_path

T = TypeVar("T")


def is_plugin(name: str) -> bool:
    return ".py:" in name


ClassName = Annotated[str, AfterValidator(lambda name: name if is_plugin(name) else name.strip().lower())]


def plugin_path(name: str) -> Path:
    return Path(name.rpartition(":")[0])


def anchored(name: str, folder: Path) -> str:
    """The same plug-in, whatever the working directory."""
    if not is_plugin(name):
        return name
    return f"{(folder / user_path(plugin_path(name))).resolve()}:{name.rpartition(':')[2]}"


def short_name(name: str) -> str:
    """A class's name to show: a plug-in's has no folders."""
    return f"{plugin_path(name).name}:{name.rpartition(':')[2]}" if is_plugin(name) else name


def plugin_hash(name: str) -> str:
    return hashlib.sha256(read_text(plugin_path(name)).encode()).hexdigest()


def plugin_hashes(names: Iterable[str]) -> dict[str, str]:
    """By file name, with as many of its folders as tell it from the others."""
    files = {plugin_path(name).parts: plugin_hash(name) for name in names}

    def label(parts: tuple[str, ...]) -> str:
        depth = 1
        while sum(other[-depth:] == parts[-depth:] for other in files) > 1:
            depth += 1
        return Path(*parts[-depth:]).as_posix()

    return {label(parts): digest for parts, digest in files.items()}


def describe_failure(error: BaseException, path: Path | None = None) -> str | None:
    """`file:line: what` for an exception that passed through a user's file, else None."""
    files = (
        {str(path)}
        if path
        else {m.__file__ for n, m in list(sys.modules.items()) if n.startswith("_plugin_")}
    )
    if isinstance(error, SyntaxError) and error.filename in files:
        return f"{error.filename}:{error.lineno}: {error.msg}"
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in files]
    return f"{frames[-1].filename}:{frames[-1].lineno}: {type(error).__name__}: {error}" if frames else None


def load_module(path: Path) -> ModuleType:
    source = read_text(path)
    module_name = "_plugin_" + hashlib.sha256(f"{path.resolve()}\0{source}".encode()).hexdigest()[:16]
    if module_name not in sys.modules:
        module = sys.modules[module_name] = ModuleType(module_name)
        module.__file__ = str(path)
        try:
            exec(compile(source, str(path), "exec"), module.__dict__)
        except (Exception, SystemExit) as error:
            del sys.modules[module_name]
            raise InputError(describe_failure(error, path) or f"{path}: {error}") from None
    return sys.modules[module_name]


def load_object(name: str) -> Any:
    path, attribute = plugin_path(name), name.rpartition(":")[2]
    module = load_module(path)
    names = vars(module)
    if attribute not in names:
        own = [key for key, value in names.items() if getattr(value, "__module__", None) == module.__name__]
        raise InputError(f"{path} defines no '{attribute}'. {suggest(attribute, own)}")
    return names[attribute]


@cache
def abstract_methods(cls: type) -> list[str]:
    """Those that it has yet to define. A compiled class cannot be an ABC, which would know."""
    members = {name: member for base in reversed(cls.__mro__) for name, member in vars(base).items()}
    return sorted(name for name, member in members.items() if getattr(member, "__isabstractmethod__", False))


def load_class(name: str, built_in: Mapping[str, type[T] | str], base: Any) -> type[T]:
    """A built-in class by name, or the user's subclass of `base`. A built-in may be a `module:Class` to import."""
    if not is_plugin(name):
        if name.lower() not in built_in:
            raise InputError(
                f"unknown name '{name}'. {suggest(name, built_in)} Your own goes as file.py:Class."
            )
        known = built_in[name.lower()]
        return cast("type[T]", resolve_name(known)) if isinstance(known, str) else known
    found = load_object(name)
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{name} must be a subclass of {base.__module__}.{base.__name__}.")
    if missing := abstract_methods(found):
        raise InputError(f"{name} must define {', '.join(missing)}.")
    for key, member in vars(base).items():
        if isinstance(member, classmethod) and inspect.isfunction(inspect.getattr_static(found, key)):
            raise InputError(f"{name}: {key} is called on the class. Put @classmethod above it.")
    return cast("type[T]", found)

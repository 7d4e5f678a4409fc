"""Typed settings, read from the YAML files that users edit."""

import difflib
import re
import typing
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pydantic
import yaml
from ruamel.yaml import YAML, AliasEvent, MappingNode, Node, SequenceNode
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from adp_core.errors import AdpError
from adp_core.slots import SLOT_NAMES

MAX_FILE_BYTES = 256 * 1024

_PACKAGED = Path(__file__).parent / "config"
CONFIG_DIR = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2] / "config"
"""The shipped YAML files: inside the package in a wheel, at the root of a checkout."""


class Settings(pydantic.BaseModel):
    """Base of every settings class: frozen, with no unknown key and no non-finite number."""

    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    def as_yaml(self) -> str:
        """Text that `load_settings` reads back as the same settings."""
        return yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False)

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _as_meant(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        """`true` is not a number, and a section whose keys are all commented out is the default."""
        field = cls.model_fields[info.field_name or ""]
        if isinstance(value, bool) and field.annotation in (int, float):
            raise ValueError("expected a number")
        return field.default if value is None and isinstance(field.default, Settings) else value


S = TypeVar("S", bound=Settings)
T = TypeVar("T")


def one_of(name: T, valid: Collection[T]) -> T:
    """For a validator."""
    if name not in valid:
        raise ValueError(f"'{name}' is none of {', '.join(map(str, valid))}")
    return name


JointName = Annotated[str, pydantic.AfterValidator(lambda name: one_of(name, SLOT_NAMES))]


def load_settings(
    kind: type[S],
    path: Path | None,
    overrides: Sequence[str] = (),
    *,
    python_tags: bool = False,
    base: Mapping[str, Any] | None = None,
) -> S:
    """Read `path` over `base` and the defaults of `kind`, then apply `dotted.key=value` overrides.

    With `python_tags`, a value that PyYAML has tagged `!!python/...` is read as plain data.
    """
    data, tree = ({}, None) if path is None else _read(path, python_tags)
    overridden = [_apply_override(data, override) for override in overrides]
    try:
        return kind.model_validate(overlaid(base, data))
    except pydantic.ValidationError as error:
        lines = []
        for problem in error.errors():
            place = problem["loc"]
            from_file = path and not any(place[: len(k)] == k[: len(place)] for k in overridden)
            source = f"{path}:{_line_of(tree, place)}" if from_file else "command line"
            lines.append(f"{source}: {_explain(kind, problem)}")
        raise AdpError("\n".join(lines)) from None


def validated(kind: type[S], layers: Mapping[tuple[str, ...], Any], path: Path) -> S:
    """Settings from sections of the file `path`, by their places. Later ones overlay earlier."""
    data: dict[str, Any] = {}
    for layer in layers.values():
        data = overlaid(data, layer)
    try:
        return kind.model_validate(data)
    except pydantic.ValidationError as error:
        problem, tree = error.errors()[0], _read(path)[1]
        place = max(reversed([*layers]), key=lambda key: _depth(layers[key], problem["loc"]))
        line = _line_of(tree, (*place, *problem["loc"]))
        raise AdpError(f"{path}:{line}: {'.'.join(place)}: {_explain(kind, problem)}") from None


def overlaid(under: Any, over: Any) -> Any:
    """`over`, with the keys that it lacks at any depth taken from `under`."""
    if not (isinstance(under, dict) and isinstance(over, dict | None)):
        return over
    return under | {key: overlaid(under.get(key), value) for key, value in (over or {}).items()}


def _depth(data: Any, place: Sequence[str | int]) -> int:
    """How many steps towards `place` lie within `data`."""
    if not (place and isinstance(data, dict) and place[0] in data):
        return 0
    return 1 + _depth(data[place[0]], place[1:])


def _read(path: Path, python_tags: bool = False) -> tuple[dict[str, Any], Node | None]:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise AdpError(f"cannot read {path}: {error.strerror}") from None
    if len(text) > MAX_FILE_BYTES:
        raise AdpError(f"{path} is larger than {MAX_FILE_BYTES // 1024} KiB, the limit for YAML")
    text = text.replace("\N{NO-BREAK SPACE}".encode(), b" ")  # From a web page or a chat.
    if python_tags:
        text = re.sub(rb"!!python/\S+", b"", text)
    data = _parse(text, str(path))
    if data is None:
        return {}, None
    if not isinstance(data, dict):
        raise AdpError(f"{path}: expected 'key: value' lines")
    return data, _yaml().compose(text)


def _yaml() -> YAML:
    """A reader of YAML 1.2. In PyYAML's 1.1, `1e-3` is text, `010` is 8 and `1:30` is 90."""
    return YAML(typ="safe", pure=True)


def _parse(text: bytes | str, source: str) -> Any:
    try:
        for event in _yaml().parse(text):
            if isinstance(event, AliasEvent):  # A few of them can explode in size.
                raise AdpError(f"{source}:{event.start_mark.line + 1}: aliases are not supported")
        return _yaml().load(text)
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        hint = ". Use spaces, not tabs" if r"'\t'" in str(error.problem) else ""
        raise AdpError(f"{source}:{line}: {error.problem}{hint}") from None
    except (YAMLError, ValueError, TypeError, RecursionError) as error:
        raise AdpError(f"{source} is not readable as UTF-8 YAML: {error}") from None


def _apply_override(data: dict[str, Any], override: str) -> tuple[str, ...]:
    name, equals, value = override.partition("=")
    if not equals:
        raise AdpError(f"'{override}' is not of the form key=value")
    *parents, leaf = name.split(".")
    for parent in parents:
        if data.get(parent) is None:
            data[parent] = {}
        data = data[parent]
        if not isinstance(data, dict):
            raise AdpError(f"cannot set '{name}': '{parent}' has no keys")
    data[leaf] = _parse(value, override)
    return (*parents, leaf)


def _line_of(node: Node | None, place: Sequence[str | int]) -> int:
    line = 0
    for step in place:
        if isinstance(node, MappingNode):
            for key, value in node.value:
                if key.value == step:
                    line, node = key.start_mark.line, value
                    break
        elif isinstance(node, SequenceNode) and step in range(len(node.value)):
            node = node.value[int(step)]
            line = node.start_mark.line
    return line + 1


def _keys_at(annotation: Any, place: Sequence[str | int]) -> list[str]:
    """The valid keys of the section at `place`."""
    if not (isinstance(annotation, type) and hasattr(annotation, "model_fields")):
        return [key for inner in typing.get_args(annotation) for key in _keys_at(inner, place)]
    fields = annotation.model_fields
    names = [step for step in place if step in fields]
    if not names:
        return list(fields)
    return _keys_at(fields[names[0]].annotation, place[place.index(names[0]) + 1 :])


def _explain(kind: type[Settings], problem: Any) -> str:
    place = problem["loc"]
    name = ".".join(str(step) for step in place if step != "[key]")
    if problem["type"] == "extra_forbidden":
        valid = _keys_at(kind, place[:-1])
        near = difflib.get_close_matches(str(place[-1]), valid, n=1)
        hint = f"Did you mean '{near[0]}'?" if near else f"Valid keys: {', '.join(valid)}"
        return f"unknown key '{name}'. {hint}"
    message = problem["msg"].removeprefix("Value error, ")
    if not isinstance(problem["input"], dict):
        message += f" (got {problem['input']!r:.60})"
    return f"{name}: {message}" if name else message

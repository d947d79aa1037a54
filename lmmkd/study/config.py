"""A YAML file to the options of a run, with every mistake located before any work begins."""

from collections.abc import Iterator
from dataclasses import is_dataclass, replace
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints

import yaml
from pydantic import TypeAdapter, ValidationError

from lmmkd.data import decode, is_built_in
from lmmkd.errors import OptionError, did_you_mean
from lmmkd.options import RunOptions

MAX_VALUES = 100_000  # aliases can make a small file stand for any number
CONDITIONS = ("where", "reference", "rated", "user")  # a mapping here means its NAME=VALUE pairs
_COMMA_LISTS = ("random", "methods", "genres")
_PLAIN_TAGS = {
    f"tag:yaml.org,2002:{kind}"
    for kind in ("str", "int", "float", "bool", "null", "timestamp", "seq", "map", "value")
}

type Place = tuple[str | int, ...]


def read_config(path: str | Path) -> RunOptions:
    """Paths in the result are no longer relative to the file."""
    path = Path(path)
    try:
        text = decode(path.read_bytes(), path.name)[0].removeprefix("\ufeff")
        root = yaml.compose(text, yaml.SafeLoader)
    except OSError as error:
        raise OptionError(f"Cannot read the config '{path}': {error.strerror}.") from error
    except (yaml.YAMLError, RecursionError) as error:
        reason = str(error).replace('"<unicode string>"', path.name)
        raise OptionError(f"'{path.name}' is not valid YAML: {reason}") from error
    if not isinstance(root, yaml.MappingNode):
        raise OptionError(f"'{path.name}' must hold keys such as 'data' and 'studies'.")

    reader, faults = _Reader(), []
    values = reader.value(root, RunOptions, ())
    try:
        options = TypeAdapter(RunOptions).validate_python(values)
    except ValidationError as error:
        faults = list(reader.explained(error))
    if faults := sorted(reader.faults + faults):
        raise OptionError("\n".join(f"{path.name}, line {line}: {fault}" for line, fault in faults))
    return _beside(options, path.parent)


class _Reader:
    """Nodes to plain values, guided by the type that is wanted.

    Every scalar stays text until pydantic converts it, so a title such as `No` or `1:30` is never
    taken for a boolean or a number.
    """

    def __init__(self) -> None:
        self.lines: dict[Place, int] = {}
        self.faults: list[tuple[int, str]] = []

    def value(self, node: yaml.Node, wanted: Any, place: Place) -> Any:
        self.lines.setdefault(place, node.start_mark.line + 1)
        if len(self.lines) > MAX_VALUES or len(place) > 8:
            raise OptionError("The config is too large or too deep. Does an alias refer to itself?")
        if node.tag not in _PLAIN_TAGS:
            self._fault(place, f"the tag {node.tag} is not allowed.")
        kinds = (wanted, *get_args(wanted)) if get_origin(wanted) is not tuple else (wanted,)
        section = next((kind for kind in kinds if is_dataclass(kind)), None)
        listed = next((get_args(kind)[0] for kind in kinds if get_origin(kind) is tuple), None)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, listed, (*place, at)) for at, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            if place and place[-1] in CONDITIONS:
                pairs = [
                    f"{key.value}={self.value(value, str, (*place, 0))}"
                    for key, value in node.value
                ]
                return pairs if listed else ",".join(pairs)
            if listed:
                return [self._section(node, listed, (*place, 0))]
            return self._section(node, section, place)
        if section and (node.tag.endswith("null") or node.value.lower() in ("true", "yes")):
            return {}
        if section and node.value.lower() in ("false", "no"):
            return None
        if listed:
            parts = node.value.split(",") if place[-1] in _COMMA_LISTS else [node.value]
            return [part.strip() for part in parts]
        choices = [choice for kind in kinds for choice in get_args(kind) if isinstance(choice, str)]
        return node.value.lower() if node.value.lower() in choices else node.value

    def _section(self, node: yaml.MappingNode, section: Any, place: Place) -> dict[str, Any]:
        types = get_type_hints(section) if is_dataclass(section) else {}
        own = {id(key) for key, _ in node.value}
        try:  # This puts the keys that `<<` merges first, so that the section's own override them.
            yaml.SafeLoader("").flatten_mapping(node)
        except (yaml.YAMLError, RecursionError) as error:
            raise OptionError(f"The config has a bad '<<': {error}") from error
        values, seen = {}, set()
        for key, value in node.value:
            name = "_".join(str(key.value).replace("-", " ").lower().split())
            self.lines[(*place, name)] = key.start_mark.line + 1
            if name not in types:
                hint = did_you_mean(name, types, most=30)
                self._fault((*place, name), f"there is no such key here. {hint}")
            elif name in seen and id(key) in own:
                self._fault((*place, name), "this key is given twice.")
            elif not value.tag.endswith("null") or name in ("discover", "evaluate", "recommender"):
                values[name] = self.value(value, types[name], (*place, name))
            if id(key) in own:
                seen.add(name)
        return values

    def explained(self, error: ValidationError) -> Iterator[tuple[int, str]]:
        messages: dict[Place, list[str]] = {}
        for fault in error.errors():
            place = fault["loc"]
            while fault["type"] != "missing" and place not in self.lines:
                place = place[:-1]  # the name of one arm of a union
            messages.setdefault(place, []).append(fault["msg"].replace("Input should", "should"))
        for place, said in messages.items():
            line = self.lines.get(place) or self.lines.get(place[:-1], 1)
            message = ", or ".join(said).replace("Field required", "this key is needed")
            yield line, f"{_spelt(place)}: {message}."

    def _fault(self, place: Place, message: str) -> None:
        self.faults.append((self.lines[place], f"{_spelt(place)}: {message}"))


def _spelt(place: Place) -> str:
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place)
    return "".join(parts).lstrip(".")


def _beside(options: RunOptions, folder: Path) -> RunOptions:
    def located(path: Any) -> str | None:
        if path is not None and not isinstance(path, str):
            raise OptionError(f"Expected one path in the config, not {path}.")
        return None if path is None else str(folder / Path(path).expanduser())

    data = located(options.data)
    if recommender := options.recommender:
        requests = tuple(
            replace(each, users=located(each.users), ratings=located(each.ratings))
            for each in recommender.recommend
        )
        recommender = replace(recommender, save=located(recommender.save), recommend=requests)
    return replace(
        options,
        data=options.data if is_built_in(options.data, folder) else data,
        users=located(options.users),
        items=located(options.items),
        output=located(options.output),
        table=located(options.table),
        studies=tuple(
            replace(study, predict=located(study.predict), save=located(study.save))
            for study in options.studies
        ),
        recommender=recommender,
    )

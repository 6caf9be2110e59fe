"""Settings from YAML files and `--set`, and the schema as a parameter file or a reference page."""

import logging
import math
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml

from mola_lo_py.config import Config
from mola_lo_py.errors import InputError
from mola_lo_py.files.tables import read_text

log = logging.getLogger(__name__)

NODE_NAME = "lidar_odometry"
ROS_OWN_PARAMETERS = {"use_sim_time", "start_type_description_service", "qos_overrides"}
_PARAMETERS = "ros__parameters"

_REFERENCE = """\
# Settings

The defaults are meant to work with any lidar. The same names serve everywhere:

| Where | How |
|---|---|
| Command line | `mola-lo run BAG --out DIR --set registration.method=gicp` |
| File | `mola-lo config > my.yaml`, edit it, then `mola-lo run BAG --out DIR --config my.yaml` |
| Node | `--ros-args --params-file my.yaml`, or `--ros-args -p registration.method:=gicp` |
| Python | `Config().update({"registration.method": "gicp"})`, or assign to the attributes |

`--set` overrides `--config`. An unknown key, a key given twice in a file, or a value of the wrong kind is an error.

`--config` takes a plain YAML file, with nested or dotted keys, or a ROS 2 parameter file. Of the latter it reads the
section of the node `lidar_odometry`, in any namespace, on top of the wildcard sections that match it, such as `/**`.
It skips other nodes' sections and ROS's own parameters, such as `use_sim_time`.

The table is the output of `mola-lo config --markdown`.

| Setting | Default | Meaning |
|---|---|---|
"""


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, where PyYAML would keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


# YAML 1.1 takes 1e-3 and 1.0e3 for text; ROS and people mean numbers.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def load_config(path: Path | None = None, assignments: Iterable[str] = ()) -> Config:
    """The defaults, then the file, then each `KEY=VALUE`."""
    config = Config()
    if path is not None:
        if (document := _parse(read_text(path), str(path))) is None:
            log.warning("%s holds no settings.", path)
        try:
            for section in _sections(document):
                config.update(_without_ros_own(section, config))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except RecursionError:
            raise InputError(f"{path}: an alias refers to itself") from None
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {assignment!r}")
        config.update({key.removesuffix(":").strip(): _parse(value, f"--set {assignment}")})  # ROS writes :=
    config.check()
    return config


def parameter_file(config: Config) -> str:
    lines = [f"# Settings of the node {NODE_NAME} and of `mola-lo run --config`.", "/**:", f"  {_PARAMETERS}:"]
    opened: list[str] = []
    for leaf in config.settings():
        *path, name = leaf.key.split(".")
        for depth, part in enumerate(path):
            if opened[: depth + 1] != path[: depth + 1]:
                lines += ["", f"{'  ' * (depth + 2)}{part}:"]
        opened, indent = path, "  " * (len(path) + 2)
        lines += textwrap.wrap(leaf.description, 120, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")
        lines.append(f"{indent}{name}: {_scalar(leaf.value)}")
    return "\n".join(lines) + "\n"


def reference_page(config: Config) -> str:
    rows = ([f"`{leaf.key}`", f"`{_scalar(leaf.value)}`", leaf.description] for leaf in config.settings())
    return _REFERENCE + "".join("| " + " | ".join(cell.replace("|", r"\|") for cell in row) + " |\n" for row in rows)


def _scalar(value: Any) -> str:
    if isinstance(value, str) and not re.fullmatch(r"[a-z/][\w/]+", value):  # ROS would read y or 1e3 as no text.
        return yaml.safe_dump(value, default_style='"', width=math.inf).strip()
    return yaml.safe_dump(value, width=math.inf).splitlines()[0]


def _parse(text: str, source: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = "; indent with spaces, not tabs" if r"'\t'" in str(error.problem) else ""
        raise InputError(f"{source}{line}: {error.problem}{hint}") from None
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{source}: {error}") from None


def _leaves(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, (*path, str(key)))
    else:
        yield path, value


def _sections(document: Any) -> list[dict[str, Any]]:
    """The parts of the file that apply, with dotted keys, the weakest first."""
    if not isinstance(document, dict | None):
        raise InputError("expected lines of `key: value`, with a space after the colon")
    by_node: dict[str | None, dict[str, Any]] = {}
    for path, value in _leaves(document or {}):
        node = None
        if _PARAMETERS in path:
            split = path.index(_PARAMETERS)
            node, path = "/" + "/".join(part.strip("/") for part in path[:split]), path[split + 1 :]
        section, key = by_node.setdefault(node, {}), ".".join(path)
        if key in section:
            raise InputError(f"{key!r} is given twice")
        section[key] = value
    if len(by_node) <= 1:  # A plain file, or one for a single node, whatever that was renamed to.
        return list(by_node.values())
    if None in by_node:
        raise InputError(f"{next(iter(by_node[None]))!r} is outside {_PARAMETERS}; check its indentation")
    return [by_node[node] for node in _our_nodes([node for node in by_node if node])]


def _our_nodes(nodes: list[str]) -> list[str]:
    named = [node for node in nodes if node.endswith(f"/{NODE_NAME}") and "*" not in node]
    if len(named) > 1:
        raise InputError(f"it has settings for several nodes ({', '.join(named)}); keep one")
    name = named[0] if named else f"/{NODE_NAME}"
    wildcards = {"**": "(/[^/]+)*", "*": "/[^/]+"}
    matching = [
        node
        for node in nodes
        if re.fullmatch("".join(wildcards.get(part, f"/{re.escape(part)}") for part in node[1:].split("/")), name)
    ]
    if not matching:
        raise InputError(f"it has no section for {NODE_NAME}, only for {', '.join(nodes)}")
    if not any(node.endswith(NODE_NAME) for node in matching) and len(matching) < len(nodes):
        log.warning("Skipping the settings of %s.", ", ".join(node for node in nodes if node not in matching))
    return sorted(matching, key=lambda node: "*" not in node)


def _without_ros_own(section: dict[str, Any], config: Config) -> dict[str, Any]:
    """Also drops headings that have nothing under them, as when their lines are commented out."""
    headings = {"", *(leaf.key[: dot.start()] for leaf in config.settings() for dot in re.finditer(r"\.", leaf.key))}
    return {
        key: value
        for key, value in section.items()
        if key.split(".")[0] not in ROS_OWN_PARAMETERS and not (value is None and key in headings)
    }

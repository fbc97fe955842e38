"""---
title: API
description: Every public name, with its parameters and an example
---"""

# nbdev runs this script when it builds the site, and what it prints is the page.
import inspect
import re
from collections.abc import Callable
from typing import Any

from fastcore.docments import docments

import massnb
import massnb.plots


def call_of(name: str, function: Callable[..., Any]) -> str:
    "How `function` is called, without type hints or `self`."
    parameters = inspect.signature(function).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def parameter_table(function: Callable[..., Any]) -> str:
    "The parameters that have a comment beside them in the source."
    comments = docments(function)
    rows = [
        f"| `{name}` | {'' if p.default is p.empty else f'`{p.default!r}`'} | {comments[name]} |"
        for name, p in inspect.signature(function).parameters.items()
        if comments.get(name)
    ]
    return "\n".join(["| Parameter | Default | Meaning |", "|:--|:--|:--|", *rows]) if rows else ""


def prose(thing: Any) -> str:
    "The docstring as Markdown, with its examples fenced as code."
    return re.sub(r"(?m)^ *>>>.*(\n.+)*", r"\n```python\n\g<0>\n```", inspect.getdoc(thing) or "")


def methods(cls: type) -> list[str]:
    "An entry for each public method that massnb defines for `cls`."
    return [
        f"\n#### `{call_of(name, method)}`\n\n{prose(method)}\n\n{parameter_table(method)}"
        for name, method in inspect.getmembers(cls, inspect.isfunction)
        if not name.startswith("_") and method.__module__.startswith("massnb")
    ]


for package in massnb, massnb.plots:
    for name in package.__all__:
        thing = getattr(package, name)
        function = thing.__init__ if inspect.isclass(thing) else thing
        print(
            f"## {name} {{#{name}}}", f"`{package.__name__}.{call_of(name, function)}`", sep="\n\n"
        )
        print("", prose(thing), parameter_table(function), sep="\n\n")
        print(*(methods(thing) if inspect.isclass(thing) else []), "\n", sep="\n")

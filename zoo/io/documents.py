"""Users' JSON, XML and YAML, within the limits."""

import json
import re
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from zoo.io import limits
from zoo.io.damage import report_damage
from zoo.io.text import decode_text

_ALL_BUT_BRACKETS = re.compile(r'(?:"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++)++', re.DOTALL)


def read_user_json(path: Path, kind: str = "JSON") -> Any:
    with report_damage(path, kind):
        limits.TEXT_BYTES.check(path, path.stat().st_size)
        text = decode_text(path.read_bytes())
        # The parser has no limit of depth but Python's stack, which is far above ours.
        steps = (1 if bracket in "[{" else -1 for bracket in _ALL_BUT_BRACKETS.sub("", text))
        limits.NESTING.check(path, max(accumulate(steps), default=0))
        return json.loads(text)


def read_xml(path: Path) -> Element:
    """The root. Entities, which can unpack to anything or name other files, are refused."""
    from defusedxml.ElementTree import iterparse

    with report_damage(path, "XML"), path.open("rb") as file:
        limits.TEXT_BYTES.check(path, path.stat().st_size)
        events = iterparse(file, ("start", "end"))
        for depth in accumulate(1 if event == "start" else -1 for event, _ in events):
            limits.NESTING.check(path, depth)
        return events.root


def check_yaml(path: Path) -> None:
    """For a file that Hydra will read."""
    import yaml

    with report_damage(path, "YAML"), path.open("rb") as file:
        limits.TEXT_BYTES.check(path, path.stat().st_size)
        steps = (
            isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            for event in yaml.parse(file, yaml.SafeLoader)
        )
        with suppress(yaml.YAMLError):  # Hydra says where the slip is
            for depth in accumulate(steps):
                limits.NESTING.check(path, depth)

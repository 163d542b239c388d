"""Each entry of the API reference documents its arguments and result, and has an example that runs."""

import doctest
import inspect
import re
import shutil
from pkgutil import resolve_name

import numpy as np
import polars as pl
import pytest

import zoo
from tests import tiny
from tests.docs.inputs import provide
from tests.docs.pages import PAGES, blocks, prose
from zoo.assays.base import Batch

pytestmark = pytest.mark.slow

ENTRY = re.compile(r"^::: (\S+)\n(?:    options: \{members: \[(.*)\]\})?", re.MULTILINE)
MEMBERS = {name: re.findall(r"\w+", members) for name, members in ENTRY.findall(prose("api"))}
TRAINED = "trained/checkpoint"


def _check_documented(name, entry):
    """A subclass need not repeat the arguments that its base documents."""
    text = inspect.getdoc(entry)
    assert text, f"{name} has no docstring"
    if inspect.isclass(entry):
        text = "\n".join(inspect.cleandoc(base.__doc__ or "") for base in entry.__mro__)
    elif not inspect.isfunction(entry):
        return
    signature = inspect.signature(entry)
    documented = re.findall(r"^    \**(\w+): \S", text, re.MULTILINE)
    assert not set(signature.parameters) - {"self", *documented}, f"{name} has undocumented arguments"
    if inspect.isfunction(entry) and signature.return_annotation is not None:
        assert "\nReturns:\n" in text, f"{name} does not say what it returns"


@pytest.mark.parametrize("name", MEMBERS)
def test_arguments_and_result_are_documented(name):
    entry = resolve_name(name)
    _check_documented(name, entry)
    for member in MEMBERS[name]:
        _check_documented(f"{name}.{member}", getattr(entry, member))


def test_all_that_zoo_offers_and_the_manual_imports_is_listed():
    code = "\n".join(block.code for page in PAGES for block in blocks(page))
    imports = re.findall(r"^from (zoo\S*) import (.+)", code, re.MULTILINE)
    public = {f"{module}.{name}" for module, names in imports for name in names.split(", ")}
    public |= {f"zoo.{name}" for name in dir(zoo) if not name.startswith("_")}
    assert not public - set(MEMBERS)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    tiny.saved(tiny.feature_table(), folder / "cells.csv")
    return zoo.train("logistic", {"data.path": folder / "cells.csv"}, folder / "trained").checkpoint


@pytest.fixture(scope="module")
def guide():
    """What the guide to a new assay defines, and a batch."""
    exec(blocks("new_assay")[0].code, scope := {"__name__": "__main__"})
    tables = {"fields": pl.DataFrame({"covered_percent": [41.5]}), "cells": pl.DataFrame({"kept": [True]})}
    return scope | {"batch": Batch(scope["Settings"](), pl.DataFrame(), tables, lambda file: {})}


@pytest.mark.usefixtures("cli")  # for its empty folder, and its guard against connections
@pytest.mark.parametrize("name", MEMBERS)
def test_example_runs(name, guide, request):
    entry = resolve_name(name)
    parts = [entry, *(getattr(entry, member) for member in MEMBERS[name])]
    text = "\n\n".join(inspect.cleandoc(part.__doc__ or "") for part in parts)
    scope = guide | vars(inspect.getmodule(entry)) | {"zoo": zoo, "np": np, "pl": pl}
    test = doctest.DocTestParser().get_doctest(text, scope, name, None, None)
    assert test.examples, f"{name} has no example"
    provide(re.findall(r'"(.+?)"', "".join(example.source for example in test.examples)))
    if TRAINED in text:
        shutil.copytree(request.getfixturevalue("trained"), TRAINED)
    assert not doctest.DocTestRunner(verbose=False).run(test).failed

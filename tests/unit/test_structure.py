"""Rules about the source itself, which no linter checks."""

import ast
import re
import tomllib
from collections import Counter
from functools import cache
from pathlib import Path

import pratique
import pytest

pytestmark = pytest.mark.slow

PACKAGE = Path(pratique.__file__).parent
MAX_MODULES = 20


@cache
def modules():
    return {path.relative_to(PACKAGE): ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}


def test_no_folder_has_over_twenty_modules():
    sizes = Counter(path.parent for path in modules())
    assert {str(folder): size for folder, size in sizes.items() if size > MAX_MODULES} == {}


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    assert {".".join(("pratique", *path.parent.parts)) for path in modules()} <= set(listed)


def tables(pattern):
    """Each table whose name follows `pattern` in a string, with the top folder of the code that holds it."""
    return {
        (path.parts[0], table)
        for path, tree in modules().items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
        for table in re.findall(rf"\b(?:{pattern}) ([a-z_]+)\b", node.value)
    }


def test_a_table_is_named_only_in_the_sql_of_the_service_that_makes_it():
    made = tables("CREATE TABLE(?: IF NOT EXISTS)?")
    ours = {table for _, table in made}
    used = {(folder, table) for folder, table in tables("FROM|INTO|UPDATE|JOIN") if table in ours}
    assert ("chat", "lanes") in used and used - made == set()


def is_bool(node, names=()):
    match node:
        case ast.Compare() | ast.UnaryOp(op=ast.Not()):
            return True
        case ast.BoolOp(values=values):
            return any(is_bool(value, names) for value in values)
        case ast.Call(func=ast.Name(id=called) | ast.Attribute(attr=called)):
            return called in ("bool", "any", "all", "isinstance", "startswith", "endswith") or called in names
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name in names
    return False


def bool_names(tree):
    """Each name that the module anywhere annotates as a bool, or assigns one."""
    for node in ast.walk(tree):
        match node:
            case (
                ast.arg(arg=name, annotation=ast.Name(id="bool"))
                | ast.AnnAssign(target=ast.Name(id=name), annotation=ast.Name(id="bool"))
                | ast.FunctionDef(name=name, returns=ast.Name(id="bool"))
            ):
                yield name
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if is_bool(value):
                yield name


def products_with_a_bool(tree):
    names = set(bool_names(tree))
    for node in ast.walk(tree):
        match node:
            case ast.BinOp(one, ast.Mult(), other) | ast.AugAssign(one, ast.Mult(), other):
                if is_bool(one, names) or is_bool(other, names):
                    yield node.lineno


def test_no_condition_is_written_as_a_product():
    found = [f"{path}:{line}" for path, tree in modules().items() for line in products_with_a_bool(tree)]
    assert found == [], "write an `if`"


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ("'s' * (n != 1)", True),
        ("bool(rows) * [heading]", True),
        ("late = now > due\ntext * late", True),
        ("def f(late: bool): seen *= late", True),
        ("'-' * width + ' ' * (n or 1)", False),
    ],
)
def test_control_such_a_product_is_found(code, found):
    assert any(products_with_a_bool(ast.parse(code))) == found

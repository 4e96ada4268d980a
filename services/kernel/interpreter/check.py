"""Refuses, before anything runs, all that is not in the language. Its messages are for the planner."""

import ast
import warnings
from collections.abc import Collection
from contextlib import suppress
from difflib import get_close_matches
from typing import Annotated, Any

from pydantic import TypeAdapter, ValidationError, create_model

from ..records import fields_of
from ..tools import Tool, problems
from . import schemas
from .functions import BUILTINS, FUNCTIONS
from .limits import MAX_CODE_CHARS, MAX_NESTING
from .methods import ATTRIBUTES, CHANGING
from .operators import BINARY, ORDERINGS
from .syntax import COMPREHENSIONS, called_tool
from .toolbox import Toolbox
from .values import PlanError

SYNTAX = {
    *(ast.Module, ast.Expr, ast.Assign, ast.AugAssign, ast.If, ast.For, ast.While, ast.Break, ast.Continue),
    *(ast.Pass, ast.FunctionDef, ast.Return, ast.Raise, ast.Lambda, ast.arguments, ast.arg, ast.keyword),
    *(ast.Call, ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.Starred, ast.List),
    *(ast.Tuple, ast.Set, ast.Dict, *COMPREHENSIONS, ast.comprehension, ast.JoinedStr, ast.FormattedValue),
    *(ast.IfExp, ast.BoolOp, ast.And, ast.Or, ast.Compare, *ORDERINGS, ast.Is, ast.IsNot, ast.In, ast.NotIn),
    *(ast.UnaryOp, ast.Not, ast.USub, ast.UAdd, ast.BinOp, *BINARY, ast.Load, ast.Store),
}
ADVICE = {
    "Try": "there is no `try`: test first with `if`. An error ends the plan, and the owner is told",
    "NamedExpr": "there is no `:=`: assign on a line of its own",
    "Delete": "there is no `del`: use .pop()",
    "Global": "there is no `global`: return the value",
    "Nonlocal": "there is no `nonlocal`: return the value",
    "Match": "there is no `match`: use if and elif",
    "ClassDef": "define classes at the top level",
}
MODULES = {"datetime", "decimal", "typing", "pydantic", "__future__"}
TYPE_WORDS = {
    "BaseModel",
    "Field",
    "Literal",
    "Optional",
    "Union",
    "List",
    "Dict",
    "Set",
    "Tuple",
    "Any",
    "annotations",
}
CLASS_ATTRIBUTES = {name for function in FUNCTIONS for name in function.attributes} - ATTRIBUTES


def refuse(node: ast.AST, reason: str) -> PlanError:
    return PlanError(f"line {getattr(node, 'lineno', 1)}: {reason}")


def _unknown(node: ast.AST, what: str, name: str, known: Collection[str], hint: str = "") -> PlanError:
    hints = [hint] if hint else [f"did you mean `{other}`?" for other in get_close_matches(name, known, 1)]
    return refuse(node, "; ".join([f"unknown {what} `{name}`", *hints]))


def parse(code: str) -> ast.Module:
    if len(code) > MAX_CODE_CHARS:
        raise PlanError(f"a plan may have at most {MAX_CODE_CHARS} characters")
    too_deep = PlanError(f"the code nests more than {MAX_NESTING} deep: use variables for its parts")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(code)
            level: list[ast.AST] = [tree]
            for _ in range(MAX_NESTING):
                level = [child for node in level for child in ast.iter_child_nodes(node)]
            if level:
                raise too_deep
            compile(tree, "plan", "exec")  # never run: it finds a misplaced `break` or `return`
    except SyntaxError as error:
        raise PlanError(f"line {error.lineno}: {error.msg}") from None
    except (RecursionError, MemoryError):
        raise too_deep from None
    except ValueError:
        raise PlanError("the code is not valid text") from None
    return tree


def _dotted(callee: ast.expr) -> str:
    """`name` or `group.name`. Empty for any other expression."""
    match callee:
        case ast.Name(id=name):
            return name
        case ast.Attribute(value=ast.Name(id=group), attr=name):
            return f"{group}.{name}"
    return ""


def _defined(nodes: list[ast.AST]) -> set[str]:
    defined = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    defined |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    return defined | {node.name for node in nodes if isinstance(node, ast.FunctionDef)}


class Simplify(ast.NodeTransformer):
    """Removes what never runs (imports, classes, annotations), marks tool calls, names their arguments."""

    def __init__(self, toolbox: Toolbox, available: Collection[str]) -> None:
        self.schemas: schemas.Schemas = {}
        self._toolbox, self._available, self._own = toolbox, available, set[str]()

    def visit_Module(self, node: ast.Module) -> ast.AST:
        functions = {n.name for n in ast.walk(node) if type(n) is ast.FunctionDef}
        self._own = (functions | _defined([*ast.walk(node)]) - {*self._available}) & self._toolbox.shadowable
        for line in node.body:
            if isinstance(line, ast.ClassDef):
                self.schemas[line.name] = schemas.define(line, self.schemas)
        node.body = [line for line in node.body if not isinstance(line, ast.ClassDef)]
        return ast.fix_missing_locations(self.generic_visit(node))

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> list[ast.AST]:
        whole = isinstance(node, ast.Import)
        lines: list[ast.AST] = [ast.Pass()]
        for alias in node.names:
            module = alias.name if whole else getattr(node, "module", "")
            if module not in MODULES or not (whole or alias.name in BUILTINS or alias.name in TYPE_WORDS):
                raise refuse(
                    node, f"`{alias.name}` cannot be imported: plans have only what the manual lists"
                )
            if alias.asname:
                target = ast.Name(alias.asname, ast.Store())
                lines.append(ast.Assign([target], ast.Name(alias.name, ast.Load())))
        return [ast.copy_location(line, node) for line in lines]

    visit_ImportFrom = visit_Import

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        line = ast.Assign([node.target], node.value) if node.value else ast.Pass()
        return self.generic_visit(ast.copy_location(line, node))

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        error = ast.Raise(
            ast.Call(ast.Name("AssertionError", ast.Load()), [node.msg] if node.msg else [], [])
        )
        line = ast.copy_location(ast.If(ast.UnaryOp(ast.Not(), node.test), [error], []), node)
        return self.generic_visit(ast.fix_missing_locations(line))

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        match node.exc:
            case ast.Call(func=ast.Name(id=name), args=[] | [_] as args, keywords=[]):
                pass
            case ast.Name(id=name):
                args = []
            case _:
                name = ""
        if not name.endswith(("Error", "Exception", "Exit")):
            raise refuse(node, 'write `raise ValueError("reason")`')
        return ast.copy_location(ast.Raise(self.visit(args[0]) if args else ast.Constant(name)), node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        if (tool := self._toolbox.tools.get(_dotted(node.func))) and tool.id not in self._own:
            if tool.id not in self._available or tool.internal:
                raise refuse(node, f"`{tool.id}` is not available here")
            node.keywords, node.args = self._arguments(node, tool), []
            vars(node)["convention"] = self._toolbox.convention(tool)
        return self.generic_visit(node)

    def _arguments(self, node: ast.Call, tool: type[Tool]) -> list[ast.keyword]:
        fields = tool.declared_arguments()
        if tool.rest:
            own = {None, *fields} - {tool.rest}
            rest = [keyword for keyword in node.keywords if keyword.arg not in own]
            data = ast.Dict([ast.Constant(keyword.arg) for keyword in rest], [k.value for k in rest])
            node.keywords = [*(k for k in node.keywords if k.arg in own), ast.keyword(tool.rest, data)]
        given = [*map(ast.keyword, fields, node.args), *node.keywords]
        names = [keyword.arg for keyword in given]
        required = {name for name, field in fields.items() if field.is_required()}
        if (
            len(set(names)) != len(node.args) + len(node.keywords)
            or not required <= set(names) <= set(fields)
            or any(isinstance(arg, ast.Starred) for arg in node.args)
        ):
            usage = ", ".join(name if name in required else f"{name}=..." for name in fields)
            if tool.rest:
                usage += ", other_name=..."
            raise refuse(node, f"wrong arguments; call it as {tool.id}({usage}), without * or **")
        for keyword in given:
            field = fields[str(keyword.arg)]
            if keyword.arg == tool.type_argument:
                wanted = schemas.resolve(keyword.value, self.schemas)
                answer: Any = create_model("Answer", value=(wanted, ...))
                keyword.value = ast.Constant(answer)
                continue
            with suppress(ValueError, TypeError):  # not a literal: it is checked when the plan runs
                literal = ast.literal_eval(keyword.value)
                if literal is None and tool.empty_by_default(str(keyword.arg)):
                    continue
                try:
                    kind: Any = Annotated[field.annotation, *field.metadata, None]
                    TypeAdapter(kind).validate_python(literal)
                except ValidationError as error:
                    raise refuse(node, f"{tool.id}: `{keyword.arg}`: {problems(error)}") from None
        return given


def verify(
    tree: ast.Module,
    names: Collection[str],
    fields: Collection[str],
    named: Collection[str],
    toolbox: Toolbox,
) -> None:
    """`names`, `fields` and the tools `named` are those that the plan may use without defining them."""
    nodes = list(ast.walk(tree))
    fields = {*fields, *(name for record in toolbox.records for name in fields_of(record))}
    known, attributes = {*_defined(nodes), *names, *BUILTINS}, {*ATTRIBUTES, *CLASS_ATTRIBUTES, *fields}
    calls = [node for node in nodes if isinstance(node, ast.Call)]
    callees, taken = {call.func for call in calls}, toolbox.tools.keys() - toolbox.shadowable
    tools = {part for call in calls if called_tool(call) for part in ast.walk(call.func)}
    groups = {name.split(".")[0] for name in named if "." in name} - known
    for node in nodes:
        kind = type(node).__name__
        if type(node) not in SYNTAX:
            raise refuse(node, ADVICE.get(kind, f"{kind} is not part of the plan language"))
        match node:
            case _ if node in tools:
                pass
            case ast.Name(id=name) | ast.arg(arg=name) | ast.FunctionDef(name=name) if name in taken:
                raise refuse(node, f"`{name}` is a tool: call it directly, and name variables otherwise")
            case ast.Name(id=name) if name not in known or name.startswith("__"):
                raise _unknown(node, "name", name, [*known, *named], toolbox.hints.get(name, ""))
            case ast.Attribute(value=ast.Name(id=group), attr=name) if group in groups:
                raise _unknown(node, "tool", f"{group}.{name}", named)
            case ast.Attribute(ctx=ast.Store()):
                raise refuse(node, "records cannot be changed: build a new one, or use a dict")
            case ast.Attribute(value=ast.Name(id=group), attr=name) if (
                node in callees and group not in known and name not in attributes
            ):
                raise refuse(node, f"no tool `{group}.{name}` is set up")
            case ast.Attribute(attr=name) if name not in attributes:
                raise _unknown(node, "attribute", name, attributes)
            case ast.Attribute(attr=name) if name in CHANGING and name not in fields and node not in callees:
                raise refuse(node, f"`.{name}` must be called where it is named")
            case ast.Compare(ops=ops) if len(ops) > 10:
                raise refuse(node, "a chain may have at most 10 comparisons")
            case ast.Call(func=ast.Name(id="next"), args=[ast.Name(), *_]):
                raise refuse(
                    node,
                    "`next` does not advance a variable: give it a generator expression, or use an index",
                )
            case ast.Constant(value=bytes() | complex()):
                raise refuse(node, "plans have no bytes or complex numbers")
            case ast.FunctionDef(decorator_list=[_, *_]):
                raise refuse(node, "there are no decorators")
            case ast.FunctionDef(args=args) | ast.Lambda(args=args) if args.vararg or args.kwarg:
                raise refuse(node, "a function cannot take *args or **kwargs: pass a list or a dict")

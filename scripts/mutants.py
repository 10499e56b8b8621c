"""Small wrong changes to a module, and putting one into the running process."""

import ast
import copy
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import CodeType, FunctionType

OPERATORS: dict[type[ast.AST], type[ast.AST]] = {
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.FloorDiv,
    ast.FloorDiv: ast.Mult,
}
OPPOSITES = {"min": "max", "max": "min", "any": "all", "all": "any"}
NAME_CHARS = 70

Node = ast.expr | ast.stmt


@dataclass(frozen=True)
class Mutant:
    """Its name holds no line number, so that it outlives edits elsewhere in the file."""

    name: str
    path: Path
    function: ast.FunctionDef
    node: Node
    replacement: Node


def mutants_of(path: Path, label: str) -> Iterator[Mutant]:
    seen: Counter[str] = Counter()
    for function in _functions(ast.parse(path.read_text(encoding="utf-8"))):
        for node in (node for statement in function.body for node in _walk(statement)):
            for replacement in _replacements(node):
                name = f"{label} {function.name}: {_brief(node)} -> {_brief(replacement)}"
                seen[name] += 1
                yield Mutant(name if seen[name] == 1 else f"{name} #{seen[name]}", path, function, node, replacement)


def rewrite(live: FunctionType, function: ast.FunctionDef, change: Callable[[Node, Node], Node]) -> None:
    """Gives a function new code in place, so that every import of it and every decorator round it sees the change.

    `change` gets each node as it was parsed and a copy with its children changed, and returns what goes there.
    """

    def rebuilt(node: object) -> object:
        if isinstance(node, list):
            return [rebuilt(item) for item in node]
        if not isinstance(node, ast.AST):
            return node
        twin = _with(node, **{field: rebuilt(value) for field, value in ast.iter_fields(node)})
        return ast.copy_location(change(node, twin), node) if isinstance(node, Node) else twin

    changed = rebuilt(function)
    # The code must fit the function's closure, which `super()` gave it: so it compiles in a class, and still names
    # `__class__` when the mutant drops that call.
    changed.body += [ast.Expr(ast.Name(name, ast.Load())) for name in live.__code__.co_freevars]
    module = ast.parse("class _: pass")
    module.body[0].body = [changed]
    code = compile(ast.fix_missing_locations(module), live.__code__.co_filename, "exec")
    live.__code__ = _inner(_inner(code, "_"), function.name)


def statements(function: ast.FunctionDef) -> set[ast.stmt]:
    return {node for node in ast.walk(function) if isinstance(node, ast.stmt)} - {function}


def first_line(function: ast.FunctionDef) -> int:
    """As its code object has it."""
    return min(node.lineno for node in (function, *function.decorator_list))


def _inner(code: CodeType, name: str) -> CodeType:
    return next(inner for inner in code.co_consts if isinstance(inner, CodeType) and inner.co_name == name)


def _functions(scope: ast.Module | ast.ClassDef) -> Iterator[ast.FunctionDef]:
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield from _functions(node)
        elif isinstance(node, ast.FunctionDef):
            yield node


def _walk(node: ast.AST) -> Iterator[Node]:
    """Leaves out annotations, the wording of messages, and patterns, where not every expression may stand."""
    if isinstance(node, ast.JoinedStr | ast.pattern):
        return
    if isinstance(node, Node):
        yield node
    annotations = getattr(node, "annotation", None), getattr(node, "returns", None)
    for child in ast.iter_child_nodes(node):
        if child not in annotations:
            yield from _walk(child)


def _replacements(node: Node) -> Iterator[Node]:
    match node:
        case ast.Compare(ops=operators):
            for index, operator in enumerate(operators):
                yield _with(node, ops=[*operators[:index], OPERATORS[type(operator)](), *operators[index + 1 :]])
        case ast.BinOp(op=operator) if type(operator) in OPERATORS:
            yield _with(node, op=OPERATORS[type(operator)]())
        case ast.BinOp(op=ast.BitOr(), left=left):
            yield left
        case ast.BoolOp(values=values):
            for index in range(len(values)):
                rest = values[:index] + values[index + 1 :]
                yield _with(node, values=rest) if rest[1:] else rest[0]
        case ast.IfExp(body=body, orelse=otherwise):
            yield from (body, otherwise)
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            yield operand
        case ast.Constant(value=bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(value=int(value)):
            yield ast.Constant(value + 1)
        case ast.Call(func=ast.Name(id=name)) if name in OPPOSITES:
            yield _with(node, func=ast.Name(OPPOSITES[name], ast.Load()))
        case ast.If():
            yield _with(node, test=ast.Constant(False))
        case ast.Expr(value=ast.Call()) | ast.AugAssign():
            yield ast.Pass()


def _with(node: ast.AST, **fields: object) -> Node:
    twin = copy.copy(node)
    vars(twin).update(fields)
    return twin


def _brief(node: Node) -> str:
    text = ast.unparse(node).partition("\n")[0]
    return text if len(text) <= NAME_CHARS else f"{text[: NAME_CHARS // 2]}…{text[-NAME_CHARS // 2 :]}"

"""Arithmetic that users write in a config. It is parsed to a small tree, and never run as Python."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import reduce
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np

from resample_pipeline.arrays import Floats, snapped
from resample_pipeline.errors import ResampleError, suggest

MOST_CHARACTERS = 2000
MOST_DEPTH = 100


@dataclass(frozen=True)
class Variable:
    name: str


@dataclass(frozen=True)
class Call:
    function: str
    arguments: tuple["Node", ...]
    text: str = field(default="", compare=False)


Value: TypeAlias = Any  # a number, text, or a column of either: NumPy finds out which of them go together
Node = float | str | Variable | Call
Signatures = Mapping[str, tuple[str, ...]]  # a last argument in square brackets may be left out


def expit(value: Value) -> Value:
    return 1 / (1 + np.exp(-value))


FROM_NUMPY = ("log", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
FUNCTIONS: dict[str, Callable[..., Value]] = {name: getattr(np, name) for name in FROM_NUMPY} | {"expit": expit}
OPERATORS: dict[str, Callable[..., Value]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mult": np.multiply,
    "Div": np.divide,
    "Mod": np.mod,
    "Pow": np.power,
    "USub": np.negative,
    "UAdd": np.positive,
}
COMPARISONS = {"Lt": operator.lt, "LtE": operator.le, "Gt": operator.gt, "GtE": operator.ge}
COMPARISONS |= {"Eq": operator.eq, "NotEq": operator.ne}


def _and(*parts: Value) -> Value:
    """0 if any part is, even where another is NaN."""
    product = reduce(np.multiply, (np.sign(np.abs(part)) for part in parts))
    return np.where(reduce(np.logical_or, (part == 0 for part in parts)), 0.0, product)


def _not(part: Value) -> Value:
    return 1 - np.sign(np.abs(part))


def _or(*parts: Value) -> Value:
    return _not(_and(*map(_not, parts)))


LOGIC: dict[str, Callable[..., Value]] = {"And": _and, "Or": _or, "Not": _not}
ELEMENTWISE = FUNCTIONS | OPERATORS | COMPARISONS | LOGIC
JUMPS = {"Mod", *COMPARISONS, *LOGIC}  # the functions that are not continuous
SPELLINGS = {"^": "**", "&": " and ", "&&": " and ", "|": " or ", "||": " or ", "!": " not ", "%in%": " in "}

TOKEN = re.compile(
    r"""`(?P<quoted>[^`]+)`
    | "[^"]*" | '[^']*' | \d[\d_.]*(?:[eE][+-]?\d+)?
    | (?:and|or|not|in)\b(?=\s*[\w"'`(\[!]|\s+[-+.]\S)
    | (?P<name>(?>[^\W\d][\w.]*))(?!\s*(?:\(|=[^=]))
    | [\w.]+ | \^ | &&? | \|\|? | !(?!=) | %in%""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Expression:
    key: str
    text: str
    root: Node

    def refuse(self, cause: str) -> ResampleError:
        return ResampleError(f'{self.key}: in "{self.text}", {cause}')

    def columns(self) -> list[str]:
        return list(dict.fromkeys(node.name for node in walk(self.root) if isinstance(node, Variable)))

    def calls(self, *functions: str) -> list[Call]:
        return [node for node in walk(self.root) if isinstance(node, Call) and node.function in functions]

    def evaluate(
        self, resolve: Callable[[Variable | Call], Value], node: Node | None = None, *, cancels: bool = False
    ) -> Value:
        """Does the arithmetic of `node`, or of the whole, and asks `resolve` for columns and other calls.

        With `cancels`, a difference that is only rounding is 0, as a denominator needs.
        """
        node = self.root if node is None else node
        if isinstance(node, float | str):
            return node
        if isinstance(node, Variable) or node.function not in ELEMENTWISE:
            return resolve(node)
        arguments = [
            self.evaluate(resolve, argument, cancels=cancels or (node.function, place) == ("Div", 1))
            for place, argument in enumerate(node.arguments)
        ]
        if node.function not in COMPARISONS and any(isinstance(argument, str) for argument in arguments):
            raise self.refuse(f'"{node.text}" does arithmetic on text. A column\'s name goes in backticks, not quotes.')
        try:
            with np.errstate(all="ignore"):
                value = ELEMENTWISE[node.function](*arguments)
        except TypeError:
            raise self.refuse(f'"{node.text}" mixes numbers with text or levels.') from None
        if node.function in ("Add", "Sub") and cancels:
            return snapped(value, np.abs(arguments[0]) / 100)
        return _undefined_with(value, arguments) if node.function in COMPARISONS else value


def _undefined_with(truth: Value, arguments: list[Value]) -> Floats:
    """A comparison as 0 or 1, or NaN where either side is."""
    value = np.asarray(truth, dtype=float)
    for argument in arguments:
        value = np.where(argument != argument, np.nan, value)
    return value


def walk(node: Node) -> Iterator[Node]:
    yield node
    if isinstance(node, Call):
        for argument in node.arguments:
            yield from walk(argument)


def parse(text: str, key: str, signatures: Signatures, find: Callable[[str, str], str]) -> Expression:
    """Reads `text`, which may call FUNCTIONS and `signatures`. `find(name, key)` gives a column's real name."""
    if len(text) > MOST_CHARACTERS:
        raise ResampleError(f"{key}: {len(text):,} characters is past the limit of {MOST_CHARACTERS:,}.")
    reader = _Reader(Expression(key, text, 0.0), dict.fromkeys(FUNCTIONS, ("x",)) | dict(signatures), find)
    source = TOKEN.sub(reader.hide, " ".join(text.splitlines())).strip()
    try:
        tree = ast.parse(source, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        offset = getattr(error, "offset", None) or len(source)
        ends = (word.end() for word in re.finditer(r"\w+", source) if word.start() < offset < word.end())
        read = reader.reveal(source[: next(ends, offset)])  # half an alias could not be revealed
        hint = "Equality is written ==." if re.search(r"(?<![=<>!])=$", read) else "Check brackets and operators."
        raise reader.refuse(f'the text after "{read}" is not arithmetic. {hint}') from None
    try:
        return Expression(key, text, reader.node(tree, 0))
    except RecursionError:
        raise reader.refuse(f"operations nest deeper than the limit of {MOST_DEPTH}.") from None


def _compared(tree: ast.Compare) -> tuple[str, list[ast.expr]]:
    """The function and its arguments. A chain is an `and` of its links, and `x in [a, b]` an `or` of equalities."""
    match tree.ops, tree.comparators:
        case [ast.In()], [ast.List(elts=[_, *_] as choices) | ast.Tuple(elts=[_, *_] as choices)]:
            return "Or", [ast.Compare(tree.left, [ast.Eq()], [choice]) for choice in choices]
        case [ast.NotIn()], choices:
            return "Not", [ast.Compare(tree.left, [ast.In()], choices)]
        case [relation], [right]:
            return type(relation).__name__, [tree.left, right]
    links = zip(tree.ops, pairwise([tree.left, *tree.comparators]), strict=True)
    return "And", [ast.Compare(left, [relation], [right]) for relation, (left, right) in links]


class _Reader:
    """Hides column names from Python's parser, so that `yield`, `Sepal.Length` and `a b` all work."""

    def __init__(self, source: Expression, signatures: Signatures, find: Callable[[str, str], str]) -> None:
        self.key, self.refuse, self.signatures, self.find = source.key, source.refuse, signatures, find
        self.names: dict[str, str] = {}

    def hide(self, token: re.Match[str]) -> str:
        if token["quoted"] or token["name"]:
            self.names[alias := f"_{len(self.names)}_"] = token[0]
            return alias
        return SPELLINGS.get(token[0], token[0])

    def reveal(self, source: str) -> str:
        return re.sub(r"_\d+_", lambda alias: self.names.get(alias[0], alias[0]), source).replace("**", "^")

    def node(self, tree: ast.expr, depth: int) -> Node:
        if depth > MOST_DEPTH:
            raise self.refuse(f"operations nest deeper than the limit of {MOST_DEPTH}.")
        match tree:
            case ast.Constant(value=str(text)):
                return text
            case ast.Constant(value=int() | float() as number):
                return float(str(+number))
            case ast.Name(id=alias) if alias in self.names:
                return Variable(self.find(self.names[alias].strip("`"), self.key))
            case ast.UnaryOp(op=sign, operand=operand):
                function, arguments = type(sign).__name__, [operand]
            case ast.BinOp(left=left, op=sign, right=right):
                function, arguments = type(sign).__name__, [left, right]
            case ast.BoolOp(op=connective, values=arguments):
                function = type(connective).__name__
            case ast.Compare():
                function, arguments = _compared(tree)
                self.check_quotes(function, arguments)
            case ast.Call(func=called):
                function = self.reveal(ast.unparse(called))
                arguments = self.arguments(function, tree)
            case _:
                function, arguments = "", []
        inner = tuple(self.node(argument, depth + 1) for argument in arguments)
        if function not in ELEMENTWISE and function not in self.signatures:
            raise self.refuse(f'"{self.reveal(ast.unparse(tree))}" is not part of plain arithmetic.')
        return Call(function, inner, self.reveal(ast.unparse(tree)))

    def check_quotes(self, function: str, arguments: list[ast.expr]) -> None:
        """A word that a column should equal, and that is no column, is most often a level."""
        match function, arguments:
            case "Eq" | "NotEq", [ast.Name() as column, ast.Name(id=alias) as word]:
                self.node(column, 0)
                try:
                    self.node(word, 0)
                except ResampleError as error:
                    raise ResampleError(
                        f'{error} If it is a value, put it in quotes: "{self.reveal(alias)}".'
                    ) from None

    def arguments(self, function: str, call: ast.Call) -> list[ast.expr]:
        if function not in self.signatures:
            raise self.refuse(f'"{function}" is not an allowed function. {suggest(function, self.signatures)}')
        wanted = self.signatures[function]
        named = {keyword.arg: keyword.value for keyword in call.keywords}
        given = [name.strip("[]") for name in wanted if not name.startswith("[") or name.strip("[]") in named]
        rest = given[len(call.args) :]
        if len(call.args) > len(wanted) or set(named) != set(rest):
            raise self.refuse(f"{function} is called as {function}({', '.join(wanted)}).")
        return [*call.args, *(named[name] for name in rest)]

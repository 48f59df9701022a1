"""Model formulas. Factors are this package's own safe expressions; formulaic crosses their aliases."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from resample_pipeline.data.design import LEARNERS, Design
from resample_pipeline.data.expressions import MOST_CHARACTERS, Call, Expression, Node, Signatures, Variable, parse
from resample_pipeline.data.time_series.date_parts import PARTS, DatePart
from resample_pipeline.data.time_series.lags import Lag
from resample_pipeline.errors import ResampleError

KEY = "data.formula"
OF_A_TARGET = dict.fromkeys(["I", "C", "factor"], ("x",)) | dict.fromkeys(["lag", "rolling_mean"], ("x", "k"))
SIGNATURES = OF_A_TARGET | dict.fromkeys([*LEARNERS, "offset"], ("x",)) | {"poly": ("x", "degree"), "ns": ("x", "df")}
SIGNATURES |= dict.fromkeys(PARTS, ("t",))
MOST_COLUMNS_A_FACTOR = 100
MOST_TERMS = 10_000

NAME = re.compile(r"`[^`]+`|[^\W\d][\w.]*")
POWER = re.compile(r"\s*(\^|\*\*)\s*-?[\d.]+")
SYMBOL = re.compile(r"(\^|\*\*)\s*\d+|[-+*:/()\s]|[01](?![\w.]|[^()]*\))")  # 0 and 1 stand outside brackets
BRACKET = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|[()]""")
SHAPE = 'should have one target and its terms, as in "y ~ x + log(z)".'


@dataclass(frozen=True)
class Formula:
    target: Expression
    design: Design
    categorical: list[str]


def parse_formula(text: str, find: Callable[[str, str], str], others: Callable[[], list[str]]) -> Formula:
    """`others` lists the columns that a dot stands for."""
    reader = _Reader(text, find)
    if len(text) > MOST_CHARACTERS:
        raise reader.refuse(f"is past the limit of {MOST_CHARACTERS:,} characters.")
    sides = re.fullmatch(r"((?:`[^`]*`|[^~`])+)~(.*\S)\s*", text.strip(), re.DOTALL)
    if not sides or reader.factor_end(sides[1].strip(), 0) != len(sides[1].strip()):
        raise reader.refuse(SHAPE)
    target = reader.factor(sides[1].strip(), OF_A_TARGET)
    aliased = reader.aliased(sides[2], lambda: [name for name in others() if name not in target.columns()])
    factors = [factor for _, factor in reader.factors.values()]
    terms = [tuple(factors[place] for place in term) for term in _expanded(aliased, reader.refuse)]
    if () not in terms:
        raise reader.refuse('has no intercept, and every model fits one. Remove the "- 1" or "0 +".')
    offsets = [term for term in terms if any(factor.calls("offset") for factor in term)]
    if any(len(term) > 1 for term in offsets):
        raise reader.refuse("crosses an offset with a term. Add it alone, as in y ~ x + offset(log(n)).")
    design = Design(tuple(term for term in terms if term and term not in offsets), offsets=sum(offsets, ()))
    if sum(math.prod(map(factor_width, term)) for term in design.terms) > MOST_TERMS:
        raise reader.refuse(f"makes columns past the limit of {MOST_TERMS:,}.")
    as_levels = [factor.columns()[0] for factor in [target, *design.factors] if _is_as_levels(factor)]
    if both := [factor.text for factor in design.factors if factor.text in as_levels]:
        raise reader.refuse(f'takes "{both[0]}" both as it is and as levels. Keep one.')
    return Formula(target, design, as_levels)


def factor_width(factor: Expression) -> float:
    return next((float(str(call.arguments[1])) for call in factor.calls("poly", "ns")), 1)


def _is_as_levels(factor: Expression) -> bool:
    return isinstance(factor.root, Variable) and factor.text != factor.root.name


@dataclass
class _Reader:
    text: str
    find: Callable[[str, str], str]
    factors: dict[tuple[Node, bool], tuple[str, Expression]] = field(default_factory=dict)  # with their aliases

    def refuse(self, cause: str) -> ResampleError:
        return ResampleError(f'{KEY}: "{self.text[:200]}" {cause}')

    def aliased(self, terms: str, others: Callable[[], list[str]]) -> str:
        """The terms with v0, v1 and so on for their factors. Two spellings of a factor get one alias."""
        parts, start = [], 0
        while start < len(terms):
            if end := self.factor_end(terms, start):
                parts.append(self.alias(self.factor(terms[start:end], SIGNATURES)))
            elif symbol := SYMBOL.match(terms, start):
                parts.append(symbol[0])
            elif terms[start] == ".":
                names = [self.alias(Expression(KEY, name, Variable(name))) for name in others()]
                parts.append(f"({_balanced_sum(names)})")
            elif re.match(r"1?\s*\|", terms[start:]):
                raise self.refuse(
                    "holds a bar. For a random intercept, set data.group and model=mixed. For fixed effects, set "
                    "data.absorb."
                )
            else:
                raise self.refuse(
                    f'cannot be read from "{terms[start:][:20]}". Terms are joined by + - * : / and ^, arithmetic '
                    "goes inside I(), and odd names go in backticks."
                )
            start = end or start + (len(symbol[0]) if symbol else 1)
        return "".join(parts)

    def alias(self, factor: Expression) -> str:
        return self.factors.setdefault((factor.root, _is_as_levels(factor)), (f" v{len(self.factors)} ", factor))[0]

    def factor_end(self, terms: str, start: int) -> int | None:
        """Where a name or a call that starts here ends, with any power after it."""
        if not (name := NAME.match(terms, start)):
            return None
        end, depth = name.end(), 0
        for bracket in BRACKET.finditer(terms, end) if terms[end:].lstrip().startswith("(") else ():
            end, depth = bracket.end(), depth + (bracket[0] == "(") - (bracket[0] == ")")
            if not depth:
                break
        return power.end() if (power := POWER.match(terms, end)) else end

    def factor(self, text: str, signatures: Signatures) -> Expression:
        factor = parse(re.sub(r"^as\.factor\b", "factor", text), KEY, signatures, self.find)
        factor = replace(factor, root=_with_derived(factor, factor.root, stands_alone=True))
        match factor.root:
            case Variable(name):
                return replace(factor, text=name)
            case Call("I", (Variable(name) as column,)):
                return replace(factor, text=name, root=column)
            case Call("C" | "factor", (Variable() as column,), words):
                return replace(factor, text=words, root=column)
            case Call("I", (Call("I", _, words),)):
                return self.factor(words, signatures)
            case Call("Pow"):  # R would read a bare x^2 as x, which nobody means
                return self.factor(f"I({text})", signatures)
            case Call(text=words):
                factor = replace(factor, text=words.replace(" ^ ", "^"))
        _check(factor)
        return factor


def _with_derived(factor: Expression, node: Node, *, stands_alone: bool = False) -> Node:
    """Each lag and each part of a date becomes a column, under its own name."""
    match node:
        case Call("lag" | "rolling_mean", (Variable(name), float(count))) if count.is_integer() and 1 <= count < 10**9:
            return Variable(str(Lag.called(node.function, name, int(count))))
        case Call("lag" | "rolling_mean" as function):
            raise factor.refuse(
                f"{function} takes a column and a whole number from 1, as in log({function}(sales, 3))."
            )
        case Call(function, (Variable(name),)) if function in PARTS:
            return Variable(str(DatePart(function, name, is_number=not stands_alone)))
        case Call(function) if function in PARTS:
            raise factor.refuse(f"{function} takes a column of dates, as in {function}(date).")
        case Call("C" | "factor", (Call(function) as part,)) if function in PARTS and stands_alone:
            return _with_derived(factor, part, stands_alone=True)
        case Call(function, arguments) if function not in ("C", "factor"):  # a lag is never levels
            return replace(node, arguments=tuple(_with_derived(factor, argument) for argument in arguments))
    return node


def _check(factor: Expression) -> None:
    if not factor.columns():
        raise factor.refuse("no column is named. Write arithmetic inside I(), as in I(2 * x).")
    if factor.calls("C", "factor"):
        raise factor.refuse("C takes one column and stands alone, as in C(origin).")
    for call in factor.calls("offset"):
        if call is not factor.root or factor.calls(*LEARNERS):
            raise factor.refuse("offset stands alone, and takes plain arithmetic, as in offset(log(n)).")
    for call in factor.calls("poly", "ns"):
        if call.arguments[1] not in range(1, MOST_COLUMNS_A_FACTOR + 1) or call is not factor.root:
            raise factor.refuse(
                f"{call.function} stands alone, and takes a whole number from 1 to {MOST_COLUMNS_A_FACTOR}."
            )


def _balanced_sum(names: list[str]) -> str:
    """Bracketed in halves, as a flat sum of a wide table's columns is too deep a tree for the parser."""
    half = len(names) // 2
    return f"({_balanced_sum(names[:half])})+({_balanced_sum(names[half:])})" if half else "".join(names) or "1"


def _expanded(aliased: str, refuse: Callable[[str], ResampleError]) -> list[list[int]]:
    """Each term as the numbers of its factors' aliases. The intercept has none."""
    if re.fullmatch(r"\s*v\d+\s*(\+\s*v\d+\s*)*", aliased):  # a plain sum, which spares a slow import
        return [[], *([int(place)] for place in dict.fromkeys(re.findall(r"\d+", aliased)))]
    from formulaic import Formula as Terms
    from formulaic.errors import FormulaicError
    from formulaic.parser import DefaultFormulaParser

    if re.search(r"\(\s*v\d+\s*\)\s*(\^|\*\*)", aliased):
        raise refuse("crosses one term with itself. For a power, write it inside I(), as in I(x^2).")
    try:
        if _most_terms(DefaultFormulaParser().get_ast(aliased)) > MOST_TERMS:
            raise refuse(f"crosses its factors past the limit of {MOST_TERMS:,} terms.")
        terms: Any = Terms(aliased)
        return [[int(factor.expr.partition("v")[2]) for factor in term.factors if factor.expr != "1"] for term in terms]
    except (FormulaicError, RecursionError, OverflowError, ValueError, TypeError, StopIteration):
        raise refuse("cannot be read. Check its brackets and operators, and put arithmetic inside I().") from None


def _most_terms(node: Any) -> float:
    """How many terms a tree makes before equal ones merge."""
    if not hasattr(node, "operator"):
        return 1
    counts, symbol = [_most_terms(argument) for argument in node.args], node.operator.symbol
    if symbol in ("^", "**"):
        return float(max(counts[0], 2) ** min(float(str(node.args[1])), MOST_TERMS.bit_length()))
    return (math.prod(counts) if symbol in ":*" else 0) + (0 if symbol == ":" else sum(counts))

"""The patterns of a `match` statement."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping, Sequence
from functools import partial

from anfora.boundary.signature import MISSING
from anfora.frontend.flow.branches import branch
from anfora.frontend.flow.choices import with_classes, with_options
from anfora.frontend.python.attributes import get_attribute
from anfora.frontend.python.conditions import truth
from anfora.frontend.python.container_subclasses import as_plain_mapping
from anfora.frontend.python.identity import is_identical
from anfora.frontend.python.iteration import unpack
from anfora.frontend.python.membership import contains
from anfora.frontend.python.operators import EQUAL, OPERATORS, apply_operator
from anfora.frontend.state.checks import throw
from anfora.frontend.state.facts import narrowed
from anfora.frontend.state.trace import call
from anfora.frontend.state.values import MAPPINGS, Value, class_of, is_one_of
from anfora.frontend.syntax.expressions import Evaluator, get_item
from anfora.library.python import dicts_and_sets

_SELF_MATCHING = (bool, int, float, str, bytes, tuple, list, dict, set, frozenset)


def all_hold(tests: Sequence[Callable[[], Value]]) -> Value:
    """The short-circuit `and` of some tests, each of which gives an abstract bool."""
    return branch(tests[0](), partial(all_hold, tests[1:]), lambda: False) if tests else True


def matches(evaluate: Evaluator, pattern: ast.pattern, subject: Value) -> Value:
    """Whether the subject matches. The pattern's names are bound on the way."""
    evaluate.frame.locate(pattern)
    if isinstance(pattern, ast.MatchValue):
        return truth(apply_operator(EQUAL, subject, evaluate(pattern.value)))
    if isinstance(pattern, ast.MatchSingleton):
        return is_identical(subject, pattern.value)
    if isinstance(pattern, ast.MatchOr):
        found: Value = False
        for option in pattern.patterns:
            found = branch(found, lambda: True, partial(matches, evaluate, option, subject))
        return found
    if isinstance(pattern, (ast.MatchAs, ast.MatchStar)):
        inner = getattr(pattern, "pattern", None)

        def bind() -> bool:
            if pattern.name:
                evaluate.frame.write(pattern.name, subject)
            return True

        return all_hold([lambda: inner is None or matches(evaluate, inner, subject), bind])
    if isinstance(pattern, ast.MatchSequence):
        return with_options([subject], partial(_matches_sequence, evaluate, pattern.patterns))
    if isinstance(pattern, ast.MatchMapping):
        return with_options([subject], partial(_matches_mapping, evaluate, pattern))
    assert isinstance(pattern, ast.MatchClass)
    return with_classes([subject], partial(_matches_class, evaluate, pattern))


def _each_matches(evaluate: Evaluator, patterns: Sequence[ast.pattern], items: Value) -> Value:
    return all_hold(
        [partial(matches, evaluate, *pair) for pair in zip(patterns, items, strict=True)]
    )


def _matches_sequence(evaluate: Evaluator, patterns: list[ast.pattern], subject: Value) -> Value:
    if not issubclass(class_of(subject), Sequence) or class_of(subject) in (str, bytes):
        return False
    star = next((n for n, part in enumerate(patterns) if isinstance(part, ast.MatchStar)), None)
    test = EQUAL if star is None else OPERATORS[ast.GtE]
    count = len(patterns) - (star is not None)
    return branch(
        apply_operator(test, call(len, subject), count),
        lambda: _each_matches(evaluate, patterns, unpack(subject, len(patterns), star)),
        lambda: False,
    )


def _matches_mapping(evaluate: Evaluator, pattern: ast.MatchMapping, subject: Value) -> Value:
    if not call(isinstance, subject, Mapping):
        return False
    keys = tuple(map(evaluate, pattern.keys))

    def values_match() -> Value:
        return _each_matches(evaluate, pattern.patterns, [get_item(subject, key) for key in keys])

    def bind_rest() -> bool:
        if pattern.rest:
            evaluate.frame.write(
                pattern.rest, call(dicts_and_sets.without, as_plain_mapping(subject), keys)
            )
        return True

    if not is_one_of(subject, MAPPINGS):  # CPython asks any other for its length, and then `get`s.
        is_long_enough = partial(apply_operator, OPERATORS[ast.GtE], call(len, subject), len(keys))
        readers = [partial(call, get_attribute(subject, "get"), key, MISSING) for key in keys]
        found_match = partial(_found_match, evaluate, pattern.patterns, readers)
        return all_hold([is_long_enough, found_match, bind_rest])
    return all_hold([*(partial(contains, subject, key) for key in keys), values_match, bind_rest])


def _matches_class(evaluate: Evaluator, pattern: ast.MatchClass, subject: Value) -> Value:
    cls = evaluate(pattern.cls)
    if not call(isinstance, subject, cls):
        return False
    if cls in _SELF_MATCHING:
        return _each_matches(evaluate, pattern.patterns, [subject] * len(pattern.patterns))
    names = [*getattr(cls, "__match_args__", ())[: len(pattern.patterns)], *pattern.kwd_attrs]
    if len(names) < len(pattern.patterns) + len(pattern.kwd_attrs):
        throw(TypeError, f"{cls.__name__}() accepts fewer positional sub-patterns")
    readers = [partial(call, getattr, subject, name, MISSING) for name in names]
    return _found_match(evaluate, [*pattern.patterns, *pattern.kwd_patterns], readers)


def _found_match(
    evaluate: Evaluator,
    patterns: Sequence[ast.pattern],
    readers: Sequence[Callable[[], Value]],
    found: Sequence[Value] = (),
) -> Value:
    """Whether each reader finds something other than `MISSING`, and all of those match."""
    if len(found) == len(readers):
        return _each_matches(evaluate, patterns, list(map(narrowed, found)))
    item = readers[len(found)]()
    rest = partial(_found_match, evaluate, patterns, readers, [*found, item])
    return branch(is_identical(item, MISSING), lambda: False, rest)

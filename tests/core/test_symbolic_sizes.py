"""Symbolic sizes: simplifying never changes a value, and common formulas come out short."""

import copy
import operator
import pickle
from functools import reduce

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphcore._core.views.symbolic_size import SymbolicSize

NAMES = ("a", "b", "h", "n")
LARGEST = 2**31 - 1
a, b, h, n = map(SymbolicSize, NAMES)


class DoesNotRun(Exception):
    pass


def broadcast_numbers(x, y):
    if min(x, y) < 0 or (x != y and 1 not in (x, y)):
        raise DoesNotRun
    return y if x == 1 else x


# Each operation on symbolic sizes, and on plain numbers.
OPERATIONS = {
    "+": (operator.add, operator.add),
    "-": (operator.sub, operator.sub),
    "*": (operator.mul, operator.mul),
    "//": (operator.floordiv, operator.floordiv),
    "%": (operator.mod, operator.mod),
    "min": (SymbolicSize.min, min),
    "max": (SymbolicSize.max, max),
    "broadcast": (SymbolicSize.broadcast, broadcast_numbers),
    "less": (SymbolicSize.less, lambda x, y: int(x < y)),
    "equal": (SymbolicSize.equal, lambda x, y: int(x == y)),
    "select": (SymbolicSize.select, lambda condition, x, y: x if condition else y),
}


def build(tree):
    if isinstance(tree, tuple):
        return OPERATIONS[tree[0]][0](*map(build, tree[1:]))
    return SymbolicSize(tree) if isinstance(tree, str) else tree


def run(tree, sizes):
    if not isinstance(tree, tuple):
        return sizes.get(tree, tree)
    result = OPERATIONS[tree[0]][1](*(run(operand, sizes) for operand in tree[1:]))
    if abs(result) >= 2**63:
        raise DoesNotRun
    return result


def check_tree(tree, assignments):
    """Compares the simplified size with plain arithmetic, wherever that has a result."""
    runs = []
    for sizes in assignments:
        try:
            runs.append((sizes, run(tree, sizes)))
        except (DoesNotRun, ZeroDivisionError):
            continue
    if not runs:
        return 0
    try:
        size = build(tree)
    except OverflowError:
        return 0
    if isinstance(size, int):
        assert {expected for _, expected in runs} == {size}
        return len(runs)
    low, high = size.bounds
    code = compile(str(size), "size", "eval")
    for sizes, expected in runs:
        assert size.evaluate(sizes) == expected
        assert eval(code, {"__builtins__": {}, "min": min, "max": max}, sizes) == expected
        assert (low is None or low <= expected) and (high is None or expected <= high)
    return len(runs)


def parse(text):
    functions = {name: pair[0] for name, pair in OPERATIONS.items()}
    return eval(text, functions | {name: SymbolicSize(name) for name in NAMES})


trees = st.recursive(
    st.sampled_from(NAMES) | st.integers(-4, 9),
    lambda inner: (
        st.tuples(st.sampled_from([name for name in OPERATIONS if name != "select"]), inner, inner)
        | st.tuples(st.sampled_from(["//", "%", "*", "+"]), inner, st.integers(-3, 8))
        | st.tuples(st.just("select"), inner, inner, inner)
    ),
    max_leaves=10,
)
values = st.integers(0, 2) | st.integers(0, 40) | st.just(LARGEST)
assignments = st.lists(st.fixed_dictionaries(dict.fromkeys(NAMES, values)), min_size=3, max_size=3)


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(trees, assignments)
def test_simplifying_keeps_values_and_bounds_hold(tree, drawn):
    check_tree(tree, [*drawn, dict.fromkeys(NAMES, 0), dict.fromkeys(NAMES, 1)])


@pytest.mark.parametrize(
    ("written", "simplified"),
    [
        ("b*a*768 // 768", "a*b"),
        ("(a*b*768) // (a*b)", "768"),
        ("(a*b + 3*a) // a", "b + 3"),
        ("(a*b*768) // (a*64)", "12*b"),
        ("(6*a*b + 6*a) // (4*b + 4)", "a + a//2"),
        ("(a*n*2) // (b*n*4)", "a//(2*b)"),
        ("a*(h - 2)*(n - 2) // ((h - 2)*(n - 2))", "a"),
        ("(a*b) % a", "0"),
        ("(a*b + n) % a", "n % a"),
        ("n // (n + 1)", "0"),
        ("n - 1", "n - 1"),
        ("(h - 2) * (n - 2) * a * 8", "8*a*(h - 2)*(n - 2)"),
        ("((h - 3)//2 + 1) * a", "a*((h - 1)//2)"),
        ("a*b + a + b", "a*b + a + b"),
        ("-n % a", "(-n) % a"),
        ("max(n, -n)", "n"),
        ("max(max(a - b, b - a), 0)", "max(a - b, b - a)"),
        ("min(a*b*h, 5) + (2**63 - 6) - (2**63 - 6)", "min(a*b*h, 5)"),
        ("1 - n", "1 - n"),
        ("(h - 1)//2 + 1", "(h + 1)//2"),
        ("(h - 3)//2 + 1", "(h - 1)//2"),
        ("-(-h // 4)", "(h + 3)//4"),
        ("-(h // 4)", "-(h//4)"),
        ("h // 2 // 3", "h//6"),
        ("(h // 2) * 2", "2*(h//2)"),
        ("(h // 2) * 2 + h % 2", "h"),
        ("(4*n + h + 6) % 4", "(h + 2) % 4"),
        ("(4*n + 6) % 4", "2"),
        ("h % 4 % 2", "h % 2"),
        ("(h + (4 - h % 4) % 4) // 4", "(h + 3)//4"),
        ("h - h//2 - (h + 1)//2", "0"),
        ("max(n, 0)", "n"),
        ("min(n, n + 1)", "n"),
        ("min(n, 2147483647)", "n"),
        ("min(a*b*h, 2**63 - 1)", "a*b*h"),
        ("max(n - (2**63 - 1), 0)", "0"),
        ("min(n, 512)", "min(n, 512)"),
        ("max(min(a, b), a)", "a"),
        ("min(a*b, a*b + n)", "a*b"),
        ("max(0, (h + 1)//2)", "(h + 1)//2"),
        ("min(h//2, h)", "h//2"),
        ("min(a*(h//2), a*h)", "a*(h//2)"),
        ("min(a // b, a)", "a//b"),
        ("min(a % b, b)", "a % b"),
        ("n - min(n, 1)", "max(n - 1, 0)"),
        ("max(min(max(n - 1, 0), n) - min(n, 1), 0)", "max(n - 2, 0)"),
        ("n - max(n - 1, 0)", "min(n, 1)"),
        ("max(n - 1, 0) + min(n, 1)", "n"),
        ("min(a, b) + max(a, b)", "a + b"),
        ("min(min(b, 7), min(a, 5))", "min(a, b, 5)"),
        ("broadcast(b, a)", "max(a, b)*min(a, b, 1)"),
        ("broadcast(a, broadcast(a, b))", "max(a, b)*min(a, b, 1)"),
        ("broadcast(a + 1, b + 1)", "max(a + 1, b + 1)"),
        ("broadcast(a + 2, b)", "a + 2"),
        ("broadcast(a, 2*b)", "2*b"),
        ("broadcast(a, 0)", "0"),
        ("broadcast(a, 7)", "7"),
        ("broadcast(n, min(n, 512))", "n"),
        ("less(n, n + 1)", "1"),
        ("less(n, 0)", "0"),
        ("less(a, b)", "min(max(b - a, 0), 1)"),
        ("less(0, n)", "min(n, 1)"),
        ("less(2**63 - 2, 2**63 - 1)", "1"),
        ("equal(n, -1)", "0"),
        ("equal(2*n, 2*a + 1)", "0"),
        ("select(less(a, b), a, b)", "min(a, b)"),
        ("select(less(a, b), b, a)", "max(a, b)"),
        ("select(1 - less(n, 5), n, 5)", "max(n, 5)"),
        ("select(equal(a, b), a, b)", "b"),
    ],
)
def test_simplifies(written, simplified):
    assert str(parse(written)) == simplified


def test_strided_convolutions_stay_short():
    same = valid = clamped = h
    for _ in range(20):
        same = (same + 1) // 2
        valid = (valid - 3) // 2 + 1
        clamped = SymbolicSize.max((clamped - 3) // 2 + 1, 0)
    assert str(same) == "(h + 1048575)//1048576"
    assert str(valid) == "(h - 1048575)//1048576"
    assert str(clamped) == "max((h - 1048575)//1048576, 0)"


def test_repeated_slices_stay_short():
    size = n
    for _ in range(100):
        size = SymbolicSize.max(size - SymbolicSize.min(size, 1), 0)
    assert str(size) == "max(n - 100, 0)"


def test_form_does_not_depend_on_order():
    for combine in (operator.add, operator.mul, SymbolicSize.min, SymbolicSize.broadcast):
        forwards, backwards = (reduce(combine, sizes) for sizes in ([a, b, h // 2, n], [n, h // 2, b, a]))
        assert (forwards, hash(forwards), str(forwards)) == (backwards, hash(backwards), str(backwards))
    assert a + b != a * b
    assert a != "a"


def test_merge_prefers_the_simpler_size():
    assert SymbolicSize.merge(a, 3) == 3
    assert SymbolicSize.merge(a * b, n) == n


@pytest.mark.parametrize(("first", "second"), [(n, n + 1), (n + 4, 3), (2 * n, 7), (h // 2, h + 1)])
def test_sizes_that_never_agree_are_refused(first, second):
    with pytest.raises(ValueError) as refusal:
        SymbolicSize.merge(first, second)
    assert f"{first} and {second}" in str(refusal.value)


def test_sizes_that_never_broadcast_are_refused():
    with pytest.raises(ValueError, match=r"n \+ 2 and n \+ 3 cannot be broadcast"):
        SymbolicSize.broadcast(n + 2, n + 3)


@pytest.mark.parametrize(
    "grow",
    [
        lambda size, step: size * size,
        lambda size, step: size * 1000,
        lambda size, step: size + SymbolicSize(f"x{step}"),
        lambda size, step: SymbolicSize.max(size, SymbolicSize(f"x{step}")),
        lambda size, step: size // a + 1,
    ],
)
def test_growth_is_limited(grow):
    with pytest.raises(OverflowError, match="too long an expression"):
        reduce(grow, range(100), n)


def test_is_a_value():
    size = a * b + (h + 1) // 2
    assert repr((a * b, 768)) == "(a*b, 768)"
    assert size.names == {"a", "b", "h"}
    assert pickle.loads(pickle.dumps(size)) == copy.deepcopy(size) == size
    with pytest.raises(AttributeError):
        size.names = frozenset()


def test_evaluate():
    assert (a * b).evaluate({"a": 2, "b": 9, "other": -1}, b=3) == 6
    assert (SymbolicSize("mapping") + SymbolicSize("self")).evaluate(mapping=1, self=2) == 3
    with pytest.raises(ValueError, match="needs a value for b"):
        (a * b).evaluate(a=1)
    for outside in (-1, LARGEST + 1):
        with pytest.raises(ValueError, match=f"a must be from 0 to {LARGEST}, not {outside}"):
            a.evaluate(a=outside)
    with pytest.raises(TypeError, match="must be an integer"):
        a.evaluate(a=1.5)
    with pytest.raises(ZeroDivisionError, match="a//b divides by 0"):
        (a // b).evaluate(a=1, b=0)


@pytest.mark.parametrize("name", ["", "2d", "batch size", "a+b", "lambda", "None", "min", "max", "\ufb01"])
def test_bad_names_are_refused(name):
    with pytest.raises(ValueError, match="Python identifier"):
        SymbolicSize(name)

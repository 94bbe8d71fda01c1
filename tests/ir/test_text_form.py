"""The `.anf` text form: round trips, files as people save them, and bad texts."""

import enum
import importlib
import re
from pathlib import Path

import numpy as np
import pytest

import anfora
from anfora import ir
from tests.corpus.cases import rewrites
from tests.fuzz import texts
from tests.fuzz.search import for_all
from tests.support.compare import difference, flat
from tests.support.harness import translated

SAMPLES = Path(__file__).with_name("samples")
STAGES = ["source", "simplified", "optimised", "lowered"]
WORKLOADS = ["adaptive_ode", "adaptive_simpson", "gp_likelihood", "kalman", "mlp", "soft_dtw"]


def numbered_in_order(text):
    """A report keeps a node's name from pass to pass, so its names have gaps."""
    names = {}
    return re.sub(r"[%@][\w.]+", lambda name: f"%{names.setdefault(name[0], len(names))}", text)


def assert_round_trips(compiled, *args):
    report = anfora.explain(compiled, *args)
    for stage in STAGES:
        text = ir.to_text(ir.parse(report.ir(stage)))
        assert numbered_in_order(text) == numbered_in_order(report.ir(stage))
        assert ir.to_text(ir.parse(text)) == text


@pytest.mark.parametrize("name", WORKLOADS)
def test_workload_round_trips(name):
    workload = importlib.import_module(f"workloads.{name}")
    assert_round_trips(anfora.grad(workload.objective), *workload.make_args("small"))


@pytest.mark.parametrize(
    ("transform", "function", "make_args"),
    [(anfora.jit, *case) for case in rewrites.VALUE_CASES]
    + [(anfora.grad, *case[:2]) for case in rewrites.GRAD_CASES],
)
def test_case_round_trips(transform, function, make_args):
    assert_round_trips(transform(function), *make_args())


@pytest.mark.parametrize("stage", STAGES[2:])
def test_text_computes_what_its_program_did(stage):
    args = (1.5, -0.5), np.array([0.3, -1.2, 2.0])
    program = translated(anfora.grad(rewrites.piecewise), args, stage).program
    guards = [()] * (len(program.entry.parameters) - len(args))
    (gradient,) = ir.interpret(ir.parse(ir.to_text(program)), *args, *guards)
    assert difference(flat(gradient), np.array([0.3**2 + 2.0**2, 1.2**3])) is None


class Colour(enum.Enum):
    RED = 1


class TooColdError(ValueError):
    pass


AWKWARD = 'it\'s "{x}" # \\ (\t\r\n\u2028\ud800é'


def awkward_names(größe, table):
    if größe < 0:
        raise TooColdError(f"{{'\"#\n {größe:.2f}", Colour.RED)
    return table[AWKWARD] + table[-2]


def test_users_names_and_texts_round_trip():
    table = dict.fromkeys([AWKWARD, -2], 1.0)
    assert_round_trips(anfora.jit(awkward_names), 1.0, table)


@pytest.mark.parametrize("dtype", ["?", "i1", "i8", "u1", "u8", "f4", "f8", "c8", "c16"])
def test_constants_keep_their_bits(dtype):
    noise = np.frombuffer(np.random.default_rng(0).bytes(1600), dtype)
    values = [True, False] if dtype == "?" else [*noise[noise == noise]]
    values += [-0.0, np.inf, -np.inf, np.nan, -np.nan] if noise.dtype.kind == "f" else []
    graph = ir.Graph("main")
    graph.set_results([ir.Constant(value, np.dtype(dtype)) for value in values])
    assert ir.parse(ir.to_text(ir.Program(graph))).entry.results == graph.results


# The files in samples/ are version 1 of the format. Every later release must open them as they
# are and give these results: add files, but never edit one.


def run_sample(name, *args):
    return ir.interpret(ir.load(SAMPLES / f"{name}.anf"), *args)


def test_sample_of_a_loop():
    assert run_sample("newton", 9.0) == (3.0, 7)
    with pytest.raises(ValueError, match=r"^-4\.0 has no real root$"):
        run_sample("newton", -4.0)


def test_sample_of_recursion():
    assert run_sample("recursion", 10) == (3628800,)


def test_sample_of_containers():
    table = {"größe # 1": 2.5, 7: [3, True], (1, None): {"it's": [2.0, 6.0]}}
    scaled, present, absent, wrapped, odd = run_sample("containers", table)
    assert (scaled.dtype, scaled.tolist()) == (np.float32, [0.5, 1.5])
    assert (present, absent, wrapped.dtype, wrapped) == (2.5, -0.0015, np.uint8, 0)
    assert [str(value) for value in odd] == ["-0.0", "-inf", "nan", str(-(2**63)), "True"]


def test_sample_of_memory(capsys):
    grid = np.arange(6.0).reshape(2, 3)
    assert ir.load(SAMPLES / "memory.anf").inputs_overlap
    assert run_sample("memory", grid, grid[1, ::2]) == (15.0,)
    assert grid.tolist() == [[10, 1, 2], [10, 4, 5]]
    assert capsys.readouterr().out == "2 weights sum to 15.0\n"
    with pytest.raises(LookupError) as raised:
        run_sample("memory", grid, np.empty(0))
    assert repr(raised.value) == "NoWeights('too few', 0)"


def test_every_op_of_the_format_is_still_known():
    assert set((SAMPLES / "ops.txt").read_text().split()) <= set(dir(ir.ops))


def test_sample_of_a_call_of_lapack():
    (values,) = run_sample("lowered_spectrum", np.diag(np.arange(7.0))[::-1, ::-1].copy(), (), ())
    assert values.tolist() == list(range(7))


def test_sample_of_a_lowered_gradient():
    assert run_sample("lowered_gradient", 2.0, 3) == (((8 * 2.0**7, 2.0**8),),)


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 4),
    "bom": lambda text: "\ufeff" + text,
    "tabs": lambda text: text.replace("  ", "\t").replace(" = ", "\t=\t"),
    "no indentation": lambda text: text.replace("  ", ""),
    "no-break spaces": lambda text: text.replace("  ", "\xa0\xa0"),
    "no spaces after commas": lambda text: text.replace(", ", ","),
    "broken lines": lambda text: text.replace("(%", "(  # first\n %"),
    "comments": lambda text: text.replace("\n", " # it's (%é\n# graph @x {\n"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", " \n\n\t\n"),
    "no last line end": str.rstrip,
    "no header": lambda text: text.replace("anf 1\n", ""),
}


@pytest.mark.parametrize("how", SAVED_AS)
def test_files_as_people_save_them(tmp_path, how):
    for sample in SAMPLES.glob("*.anf"):
        text = SAVED_AS[how](sample.read_text(encoding="utf-8"))
        (tmp_path / "saved.anf").write_bytes(text.encode())
        for program in (ir.load(tmp_path / "saved.anf"), ir.parse(text)):
            assert ir.to_text(program) == ir.to_text(ir.load(sample))


@pytest.mark.parametrize(
    ("data", "place"),
    [
        ("anf 1\n".encode("utf-16"), (1, 1)),
        (b"anf 1\r\n# caf\xe9", (2, 6)),
        ("\ufeffanf 1\r# é".encode() + b"\xe9", (2, 4)),
    ],
)
def test_other_encodings_are_refused(tmp_path, data, place):
    (tmp_path / "saved.anf").write_bytes(data)
    with pytest.raises(ir.ParseError, match=r"saved\.anf:.*save the file as UTF-8") as raised:
        ir.load(tmp_path / "saved.anf")
    assert (raised.value.line, raised.value.column) == place


# In a bad text, § marks where the error must point.

BAD_TEXTS = [
    ("§", "expected `graph`, found the end of the file"),
    ("anf §2\ngraph @f() { return }", "reads version 1"),
    ("anf §one", "expected a version"),
    ("graph §main() { return }", "such as @main"),
    ("graph @f(§x: f64) { return }", "such as %x"),
    ("graph @f(%x§) { return }", "expected `:`"),
    ("graph @f(%x: f64, §%x: i64) { return }", "`%x` is defined twice"),
    ("graph @f(%x: §float) { return }", "unknown type `float`"),
    ("graph @f(%x: f64[§-1]) { return }", "expected a size"),
    ("graph @f(%x: §f64[4294967296,4294967296]) { return }", "this many axes or elements"),
    ("graph @f(%x: §ref<(f64)>) { return }", "points to a tensor"),
    ("graph @f(%x: §dict('a': f64, 'a': i64)) { return }", "a key is repeated"),
    ("graph @f() {\n§}", "expected a statement or `return`"),
    ("graph @f() {\nreturn\n§", "expected `}`, found the end of the file"),
    ("graph @f() { return 1 §2 }", "expected `,`"),
    ("graph @f() -> (f64) { §return 1 }", "gives (i64), but (f64) is declared"),
    ("graph @f() { return }\ngraph §@f() { return }", "`@f` is defined twice"),
    ("graph @helper() { return }\ngraph §@main() { return }", "the entry is the first graph"),
    ("graph @f() {\ncall(§@f)\nreturn\n}", "needs `-> (its results)`"),
    ("graph @f() {\ngraph @g(%x: f64) { return }\nreturn §%x\n}", "`%x` is not defined here"),
    (
        "graph @f() { §return @h }\ngraph @g() -> () {\ngraph @h() { return @g }\nreturn\n}",
        "out of scope",
    ),
    (
        "graph @f() {\n§call(@g)\n%x = add(1, 2)\ngraph @g() -> (i64) { return %x }\nreturn\n}",
        "captures a value defined later",
    ),
]
BAD_STATEMENTS = [
    ("%y = §multipy(%x, %x)", "is it `multiply`?"),
    ("%y = add(%x, §%z)", "`%z` is not defined here"),
    ("%y = add(%x, §%y)", "`%y` is not defined here"),
    ("%y = call(§@g)", "`@g` is not defined here"),
    ("§%x = sin(%x)", "`%x` is defined twice"),
    ("%y §sin(%x)", "expected `=`"),
    ("%y = §%x", "expected an op"),
    ("%y = add(%x §%x)", "expected `,` or `)`"),
    ("%y = add(%x, §sin(%x))", "expected an operand"),
    ("%y = sin(%x) §sin(%x)", "expected the end of the line"),
    ("%y = sin(%x)§;", "unexpected `;`"),
    ("%y = sin(%x)§\u200b", "U+200B ZERO WIDTH SPACE"),
    ("%y = add(%x, §\u22121.0)", "U+2212 MINUS SIGN"),
    ("%y = §add(%x, 1)", "add(f64, i64): operands differ in dtype"),
    ("%y = §add(%x)", "wrong number of operands"),
    ("%y: i64 = §sin(%x)", "gives f64, but i64 is declared"),
    ("%y = negative(§256:u8)", "not a value of u8"),
    ("%y = negative(§1.5:i32)", "not a value of i32"),
    ("%y = negative(§9223372036854775808)", "not a value of i64"),
    ("%y = negative(§1e39:f32)", "not a value of f32"),
    ("%y = negative(§1e999)", "too large for a float"),
    ("%y = negative(§inf+1e999j:c128)", "too large for a float"),
    ("%y = negative(§1+2j)", "only a constant with `:c64` or `:c128` can be complex"),
    ("%y = dim(%v, axis=§1+2j)", "can be complex"),
    ("%y = negative(1:§f16)", "unknown dtype"),
    ("%y = §sin(%x, axis=0)", "not the operands and attributes it takes"),
    ("%y = §reduce_sum(%v)", "not the operands and attributes it takes"),
    ("%y = §reduce_sum(%v, axes=[1])", "reduce_sum(f64[3], axes=...)"),
    ("%y = reduce_sum(%v, §axes=0)", "`axes` must be a list of axes"),
    ("%y = reduce_sum(%v, axes=[0], §axes=[0])", "`axes` is given twice"),
    ("%y = dim(%v, §axis=-1)", "`axis` must be an integer that is not negative"),
    ("%y = dim(%v, §axis=true)", "`axis` must be an integer"),
    ("%y = dim(%v, axis=§)", "expected a value"),
    ("%y = dim(%v, axis=§" + "9" * 5000 + ")", "too many digits"),
    ("%y = cast(%x, §dtype='f32')", "`dtype` must be a dtype"),
    ("%y = cast(%x, §dtype=f32[2])", "`dtype` must be a dtype"),
    ("%y = broadcast(%x, §shape=[2.0])", "`shape` must be a list of sizes"),
    ("%y = slice(%v, 0, 1, 1, axis=0, §size=-1, unit=true)", "`size` must be a size or none"),
    ("%y = slice(%v, 0, 1, 1, axis=0, size=1, §unit=1)", "`unit` must be true or false"),
    ("%y = new_env(§type=3)", "`type` must be a type"),
    ("%y = primitive(§op=3, takes=())", "`op` must be an op's name"),
    ("%y = make_dict(%x, §keys='a')", "`keys` must be a list of keys"),
    ("%y = make_dict(%x, keys=[§'a])", "this string never ends"),
    ("%y = make_dict(%x, keys=[§'\\q'])", "bad escape"),
    ("check(true, §error='no')", "`error` must be an error"),
    ("check(true, error=raise §exit())", "unknown exception `exit`"),
    ("check(true, error=raise §UnicodeDecodeError())", "cannot be raised like this"),
    ("§check(true, error=raise KeyError(operand(0)))", "has no operand 0"),
    ("print(%x, §text='{}')", "`text` must be a format"),
    ("print(%x, text=format(§'{0.real}'))", "empty or an operand's number"),
    ("print(%x, text=format(§'{:99999999}'))", "too wide"),
    ("§print(%x, text=format('{:d}'))", "does not fit the operands"),
]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("marked", "cause"),
    BAD_TEXTS
    + [(f"graph @f(%x: f64, %v: f64[3]) {{\n\t{s}\nreturn\n}}", c) for s, c in BAD_STATEMENTS],
    ids=lambda text: text[:60] if "§" not in text else "",
)
def test_bad_text_gives_line_column_and_cause(marked, cause, line_end):
    *earlier, current = marked.partition("§")[0].split("\n")
    with pytest.raises(ir.ParseError) as raised:
        ir.parse(marked.replace("§", "").replace("\n", line_end))
    assert cause in raised.value.cause
    assert (raised.value.line, raised.value.column) == (len(earlier) + 1, len(current) + 1)


def test_error_shows_the_line():
    with pytest.raises(ir.ParseError) as raised:
        ir.parse("graph @f() {\n\treturn %y\n}", "f.anf")
    assert str(raised.value) == "f.anf:2:9: `%y` is not defined here\n   return %y\n          ^"


def test_error_sends_no_control_codes_to_the_terminal():
    with pytest.raises(ir.ParseError, match=r"unexpected U\+001B\n   \[31mgraph"):
        ir.parse("\x1b[31mgraph @f() { return }")


def test_endless_nesting_is_a_parse_error():
    with pytest.raises(ir.ParseError, match="nested too deeply"):
        ir.parse_type("(" * 100_000)


@pytest.mark.parametrize("strategy", [texts.mutated_files, texts.single_statements])
def test_any_text_round_trips_or_gives_a_located_error(strategy):
    were_valid = []

    def check(text):
        try:
            printed = ir.to_text(ir.parse(text))
        except ir.ParseError as error:
            line = text.split("\n")[error.line - 1]
            assert 1 <= error.column <= len(line) + 1
            assert str(error).startswith(f"<anf>:{error.line}:{error.column}: ")
            were_valid.append(False)
        else:
            assert ir.to_text(ir.parse(printed)) == printed
            were_valid.append(True)

    for_all(strategy(), check, 700)
    assert 0.03 < np.mean(were_valid) < 0.5

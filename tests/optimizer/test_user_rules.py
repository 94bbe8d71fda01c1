"""The IR and the optimizer as a library: building graphs, and rules that users write."""

import numpy as np
import pytest

import anfora
from anfora import ir, opt
from anfora.ir import ops
from anfora.opt import X, Y, rule


@rule(ops.log[ops.exp[X]])
def log_of_exp(node, x):
    return x


def built():
    graph = ir.Graph("main")
    x = graph.add_parameter(ir.parse_type("f64[?]"), "x")
    with ir.Builder.at_end(graph):
        graph.set_results([ops.reduce_sum(ops.log(ops.exp(x)) / 4, axes=(0,))])
    return ir.Program(graph)


def op_names(program):
    return [node.op.name for node in program.nodes()]


def there_and_back(x):
    return np.log(np.exp(x)) * 3.0


def test_build_rewrite_interpret_and_compile():
    program, x = built(), np.array([1000.0, 8.0])
    ir.verify(program)
    assert ir.interpret(program, x) == (np.inf,)
    fired = opt.run(program, [log_of_exp, "simplify"])
    assert fired == {"log_of_exp": 1, "divide_by_power_of_two": 1}
    assert op_names(program) == ["multiply", "reduce_sum"]
    assert ir.interpret(program, x) == anfora.jit(program)(x) == (252.0,)


def test_compiling_leaves_the_program_alone():
    program = built()
    text = ir.to_text(program)
    assert anfora.jit(program, rules=[log_of_exp])([1000.0]) == (250.0,)
    assert ir.to_text(program) == text


@pytest.mark.parametrize("run", [ir.interpret, lambda program, *args: anfora.jit(program)(*args)])
def test_arguments_must_fit_the_entry(run):
    with pytest.raises(TypeError, match="takes 1 arguments, not 0"):
        run(built())
    with pytest.raises(TypeError, match=r"x needs a f64\[\?\]"):
        run(built(), np.ones((2, 2)))


def test_builder_refuses_ill_typed_nodes():
    graph = ir.Graph("main")
    x, n = (graph.add_parameter(ir.parse_type(name)) for name in ("f64", "i64"))
    with ir.Builder.at_end(graph), pytest.raises(ir.InvalidIRError, match=r"add\(f64, i64\)"):
        ops.add(x, n)
    with pytest.raises(RuntimeError, match="inside `with Builder"):
        ops.sin(x)


def test_verifier_shows_the_faulty_line():
    program = built()
    exponential, logarithm, *_ = program.nodes()
    logarithm.move_before(exponential)
    with pytest.raises(ir.InvalidIRError, match=r"(?s)used before defined.*= log\(%\d\)  # <--"):
        ir.verify(program)


def test_rule_joins_jit_and_its_gradient():
    compiled = anfora.jit(there_and_back, rules=[log_of_exp])
    assert anfora.jit(there_and_back)(1000.0) == np.inf
    assert compiled(1000.0) == 3000.0
    assert anfora.grad(compiled)(1000.0) == 3.0
    assert anfora.explain(compiled, np.ones(40)).fired["log_of_exp"] == 1


@pytest.mark.parametrize(
    ("pattern", "statement", "is_matched"),
    [
        (ops.add[X, 2], "add(2.0, %a)", True),
        (ops.add[X, 2], "add(%a, 3.0)", False),
        (ops.subtract[X, 2], "subtract(2.0, %a)", False),
        (ops.subtract[X, X], "subtract(%a, %a)", True),
        (ops.subtract[X, X], "subtract(%a, %b)", False),
        (ops.accumulate_n[X, ...], "accumulate_n(%a, %b, %b)", True),
        (ops.accumulate_n[X, Y], "accumulate_n(%a, %b, %b)", False),
    ],
)
def test_what_a_pattern_matches(pattern, statement, is_matched):
    program = ir.parse(f"graph @f(%a: f64, %b: f64) {{\n%y = {statement}\nreturn %y\n}}")
    opt.run(program, [rule(pattern)(lambda node, x, y=None: x)])
    assert (program.entry.results[0] is program.entry.parameters[0]) == is_matched


def test_rule_that_declines_leaves_nothing_behind():
    @rule(ops.exp[X])
    def thinks_again(node, x):
        ops.sin(x)

    program = built()
    assert opt.run(program, [thinks_again]) == {}
    assert op_names(program) == op_names(built())


@rule(ops.exp[X])
def raises(node, x):
    return 1 / 0


@rule(ops.exp[X])
def changes_type(node, x):
    return ops.cast(x, dtype=np.dtype("f4"))


@rule(ops.exp[X])
def misuses_an_op(node, x):
    return ops.add(x, np.float32(1))


@rule(ops.exp[X])
def returns_a_number(node, x):
    return 1.0


@rule(ops.exp[X])
def builds_on_itself(node, x):
    return ops.sin(node)


@rule(ops.exp[X])
def looks_ahead(node, x):
    return next(iter(node.uses))


@rule(ops.exp[X])
def cycles(node, x):
    return ops.exp(x)


BAD_RULES = [
    (raises, "raises raised ZeroDivisionError"),
    (changes_type, "changes_type turned a f64.* into a f32"),
    (misuses_an_op, "misuses_an_op raised .*operands differ in dtype"),
    (returns_a_number, "returns_a_number returned 1.0, not a node"),
    (builds_on_itself, "builds_on_itself built its replacement on the node it replaces"),
    (looks_ahead, "looks_ahead left invalid IR"),
    (cycles, "does not end: these keep firing: cycles"),
]


@pytest.mark.parametrize(("bad_rule", "message"), BAD_RULES)
def test_bad_rule_is_named(bad_rule, message):
    with pytest.raises(ir.InvalidIRError, match=message):
        opt.run(built(), [bad_rule])
    with pytest.raises(anfora.CompileError, match=f"(?s){message}.*in there_and_back"):
        anfora.jit(there_and_back, rules=[bad_rule])(1.0)


def test_rule_that_undoes_a_built_in_one_is_named_with_it():
    @rule(ops.subtract[X, Y])
    def add_the_negative(node, x, y):
        return x + -y

    with pytest.raises(anfora.CompileError, match="add_the_negative, negated_operand"):
        anfora.jit(lambda x, y: x - y, rules=[add_the_negative])(1.0, 2.0)


def test_what_is_not_a_rule_is_refused():
    with pytest.raises(TypeError, match="needs a pattern"):
        rule(there_and_back)
    with pytest.raises(TypeError, match=r"made with anfora\.opt\.rule"):
        anfora.jit(there_and_back, rules=[there_and_back])
    program = built()
    with pytest.raises(ValueError, match="Is it simplify"):
        opt.run(program, [log_of_exp, "simplfy"])
    assert op_names(program) == op_names(built())

import gzip

import pytest

from starverify.errors import InputError
from starverify.formats.vnnlib import read_vnnlib, reader
from starverify.formats.vnnlib.limits import MAX_DEPTH

X, Y = "(declare-const X_0 Real)", "(declare-const Y_0 Real)"
INPUT, OUTPUT = "(declare-input X float32 [1,2])", "(declare-output Y float32 [1])"
WIDER = "(declare-input U Real [1,3]) (declare-output V Real [1])"
NETWORK = f"(declare-network N {INPUT} {OUTPUT})"


def excerpt(value):
    return str(value)[:40]


def two_way_choices(variable, count):
    return " ".join(f"(or (<= {variable} -0.{k}1) (>= {variable} 0.{k}1))" for k in range(count))


@pytest.mark.parametrize(
    ("assertion", "message"),
    [
        ("(<= Y_0 1", "never closed"),
        ("(<= Y_0 1))", "expected '.' to start a command"),
        ("(<= Y_2 1)", "'Y_2' is not a declared variable"),
        ("(<= Y_0 nan)", "'nan' is not a declared variable"),
        ("(<= Y_0 0,5)", "'0,5' is not a number"),
        ("(<= Y_0 1_0)", "'1_0' is not a number"),
        ("(<= Y_0 - 1)", "'-' is not a number"),
        ("(<= Y_0 \x1b[0m)", r"'\\x1b.0m' is not a number"),
        ("(<= Y_0)", "'<=': expected at least 2, found 1"),
        ("(not true false)", "'not': expected 1, found 2"),
        ("true true", "'assert': expected 1, found 2"),
        ("(and)", "'and': expected at least 1, found 0"),
        ("()", "expected a name or an operator"),
        ("Y_0", "expected a condition, found 'Y_0'"),
        ("(Y_0 <= 1)", "expected a comparison.*found 'Y_0'"),
        ("(<= (sqrt Y_0) 1)", "found 'sqrt'"),
        ("(<= (* (abs Y_0) X_0) 1)", "product of variables is not linear"),
        ("(<= (ite Y_0 1 2) 1)", "expected a condition, found 'Y_0'"),
        ("(= true Y_0)", "expected a condition, found 'Y_0'"),
        ("(! (<= Y_0 1))", "for negation write 'not'"),
        ("(! true :named a (<= Y_0 1))", "takes attributes"),
        ("(let (a 1) true)", "expected a list of pairs"),
        ("(let ((a 1) (a 2)) true)", "'a' is bound twice"),
        ("(let ((1 2)) true)", "'1' cannot be defined"),
        ("(and (let ((a 1)) true) (<= a 1))", "'a' is not a declared variable"),
        ("(<= (* Y_0 (+ 1 X_0)) 1)", "product of variables is not linear"),
        ("(<= (/ 1 Y_0) 1)", "division by a variable"),
        ("(<= (/ Y_0 (- 1 1)) 1)", "division by zero"),
        ("(<= Y_0 1e999999999999)", "exponent"),
        ("(<= Y_0 -1e301)", "larger in magnitude"),
        ("(<= (* 1e-200 X_0) 1e200)", "larger in magnitude"),
        (f"(<= Y_0 0.{'1' * 5000})", "longer than 1,000"),
        (f"(<= Y_0 (*{' 1e-900' * 1000}))", "bits"),
        (f"(distinct{' Y_0' * 101})", "at most 100"),
        (f"(xor{' true' * 101})", "at most 100"),
        ("(not " * 5000 + "true" + ")" * 5000, "nested more than"),
        ("(<= 0 " + "(- " * 5000 + "1" + ")" * 5001, "nested more than"),
        ("(" * 100_001, "parentheses are open"),
        (f"(and {two_way_choices('Y_0', 30)})", "100,000 alternatives"),
        (f"(and {two_way_choices('X_0', 30)})", "100,000 alternatives"),
        (f"(and {two_way_choices('Y_0', 16)} {'(<= Y_1 0)' * 100})", "5,000,000 comparisons"),
    ],
    ids=excerpt,
)
def test_a_bad_assertion_is_refused_with_its_line(read, assertion, message):
    with pytest.raises(InputError, match=rf"query\.vnnlib, line 3: .*{message}"):
        read("true", assertion, "true")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("; nothing", "vnnlib: no variable is declared"),
        (X, "vnnlib: no output variable"),
        (Y, "vnnlib: no input variable"),
        (f"(assert true)\n{X}", "line 1: no variable is declared before"),
        (f"{X}\n{Y}\n{X}", "line 3: X_0 is already declared on line 1"),
        (f"{X}{Y}\n(declare-const Y_2 Real)", "line 2: Y_2 is declared but Y_1 is not"),
        (f"{Y}\n{X}(assert (>= X_0 0))", "line 2: the input X_0 has no upper bound"),
        (f"{X}{Y}(assert (or (<= 0 X_0 1) (<= X_0 -1)))", "X_0 has no lower bound"),
        ("(declare-const x Real)", "line 1: cannot declare 'x'"),
        ("(declare-const X_0 Int)", "must be of sort Real"),
        ("(declare-fun X_0 (Real) Real)", "empty list of parameters"),
        (f"(declare-const X_{'9' * 5000} Real)", "not below 10,000,000"),
        ('(set-info :a "\n" |\n|)\n(push 1)', "line 4: the command 'push' is not supported"),
        (f"{X}{Y}(set-logic QF_LRA\n(assert true))", "line 2: this assertion is inside"),
        ("(vnnlib-version <3.0>)", "expected the version <2.0>"),
        (f"{NETWORK}\n{X}", "line 2: .* cannot be mixed"),
        (f"{NETWORK}\n{NETWORK}", "line 2: the network 'N' is already declared"),
        (f"{NETWORK}\n(declare-network M {INPUT} {OUTPUT})", "line 2: X is already declared"),
        (f"\n(declare-network N {INPUT})", "line 2: the network 'N' declares no output"),
        (f"(declare-network N {INPUT}\n(declare-hidden H Real [1]))", "line 2: .* double quotes"),
        (f"(declare-network N\n(equal-to N) {INPUT} {OUTPUT})", "line 2: .* declared before"),
        (f"{NETWORK}(declare-network M\n(equal-to N) {WIDER})", "line 2: .* the same shapes"),
        (f"{NETWORK}(declare-network M (equal-to N) (equal-to N) {WIDER})", "at most one"),
        ("(declare-network N (declare-input X Real [1] initialized))", "'initialized' are not"),
        (f"{X}{Y}\n(define-const X_0 Real 1)", "line 2: 'X_0' is a declared variable"),
        ("(define-const a Real 1)\n(define-const a Real 2)", "line 2: .* defined on line 1"),
        ("(define-fun f ((a Real)) Real\n(f a))", "line 2: .* refers to itself"),
        ("(define-fun <= ((a Real) (b Real)) Bool true)", "'<=' cannot be defined"),
        ("(define-const a String 1)", "must be of sort Real or Bool"),
        (f"{X}{Y}(define-fun f ((a Real)) Bool true)(assert (f 1 2))", "expected 1, found 2"),
        (f"{X}{Y}\n(assert (<= X_0 1)\n(assert (>= X_0 0))", "line 2: .* never closed"),
        (f"{X}{Y}(assert (<= X_0 1))\n\n(assert (<= X_1 1))", "line 3: 'X_1' is not a declared"),
        (f"{X}{Y}(assert (<= X_0 1))\n\nstray", "line 3: expected '.' to start a command"),
        (f"(declare-network N (declare-input X int8 [1]) {OUTPUT})", "type 'int8'"),
        (f"(declare-network N (declare-input X Real [-1,2]) {OUTPUT})", "a type and a shape"),
        (f"(declare-network N (declare-input X Real [9999,9999]) {OUTPUT})", "10,000,000 elements"),
        (
            f"{NETWORK}(assert (<= X\n[0,\n0] 1))\n(assert (<= X[0,2] 1))",
            "line 4: .*not an element",
        ),
        (f"{NETWORK}(assert (<= X[1] 1))", r"whose shape is \[1, 2\]"),
        (f"{NETWORK}(assert (<= 0 X[0,0] 1))", r"the input X\[0,1\] has no lower bound"),
    ],
    ids=excerpt,
)
def test_a_bad_query_is_refused(read_text, text, message):
    with pytest.raises(InputError, match=message):
        read_text(text)


def doubling(name, operator, first):
    """Sixty definitions, of which each uses the one before it twice."""
    lets = "".join(f"(let (({name} ({operator} {name} {name}))) " for _ in range(60))
    return f"(let (({name} {first})) {lets}{name}{')' * 61}"


@pytest.mark.parametrize(
    "assertion",
    [
        doubling("p", "and", "(<= Y_0 0)"),
        f"(<= {doubling('t', '+', 'Y_0')} 0)",
        f"(<= (+{' (abs Y_0)' * 60}) 1)",
        f"(xor{' (<= Y_0 0)' * 60})",
    ],
    ids=["conditions", "terms", "abs", "xor"],
)
def test_a_short_file_cannot_ask_for_endless_work(read, monkeypatch, assertion):
    monkeypatch.setattr(reader, "MAX_STEPS", 1000)
    with pytest.raises(InputError, match=r"line 2: .* steps"):
        read(assertion)


@pytest.mark.parametrize("body", ["(g a)", "(+ 1 (g a))", "(g (g a))"])
def test_definitions_that_call_each_other_are_refused(read_text, monkeypatch, body):
    monkeypatch.setattr(reader, "MAX_STEPS", 10_000)
    functions = f"(define-fun f ((a Real)) Real {body}) (define-fun g ((a Real)) Real (f a))"
    with pytest.raises(InputError, match=r"steps|too deep"):
        read_text(f"{X}{Y}{functions}(assert (<= (f 1) Y_0))")


def test_a_packed_file_is_held_to_the_limit_when_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(reader, "MAX_BYTES", 1000)
    (tmp_path / "p.vnnlib.gz").write_bytes(gzip.compress(b" " * 1001))
    with pytest.raises(InputError, match="unpacks to more than"):
        read_vnnlib(tmp_path / "p.vnnlib.gz")


def test_the_deepest_nesting_allowed_is_read(read):
    formula = "(<= Y_0 0)"
    for level in range(1, MAX_DEPTH):
        formula = f"({'or' if level % 2 else 'and'} (<= Y_0 {level}) {formula})"
    [case] = read(formula).cases
    assert len(case.alternatives) == MAX_DEPTH // 2 + 1


def test_too_many_large_regions_are_refused(read):
    choices = [f"(or (<= X_{i} -1) (>= X_{i} 1))" for i in range(13)]
    with pytest.raises(InputError, match="20,000,000 inputs in all"):
        read(*choices, inputs=3000)


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"\x08\x01\xff", "not UTF-8"), (b"\x08\x00", "not UTF-8"), (b" " * 101, "limit of 100")],
)
def test_other_kinds_of_file_are_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(reader, "MAX_BYTES", 100)
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=f"file.*: .*{message}"):
        read_vnnlib(tmp_path / "file")


def test_a_missing_file_and_a_directory_are_refused(tmp_path):
    for path in (tmp_path / "missing.vnnlib", tmp_path):
        with pytest.raises(InputError, match=f"{path.name}: cannot be read"):
            read_vnnlib(path)

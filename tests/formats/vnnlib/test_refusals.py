import pytest

from starverify.errors import InputError
from starverify.formats.vnnlib import read_vnnlib, reader
from starverify.formats.vnnlib.limits import MAX_DEPTH

X, Y = "(declare-const X_0 Real)", "(declare-const Y_0 Real)"
INPUT, OUTPUT = "(declare-input X float32 [1,2])", "(declare-output Y float32 [1])"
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
        ("(<= (abs Y_0) 1)", "found 'abs'"),
        ("(<= (* Y_0 (+ 1 X_0)) 1)", "product of variables is not linear"),
        ("(<= (/ 1 Y_0) 1)", "division by a variable"),
        ("(<= (/ Y_0 (- 1 1)) 1)", "division by zero"),
        ("(<= Y_0 1e999999999999)", "exponent"),
        ("(<= Y_0 -1e301)", "larger in magnitude"),
        ("(<= (* 1e-200 X_0) 1e200)", "larger in magnitude"),
        (f"(<= Y_0 0.{'1' * 5000})", "longer than 1,000"),
        (f"(<= Y_0 (*{' 1e-900' * 1000}))", "bits"),
        (f"(distinct{' Y_0' * 101})", "at most 100"),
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
        (f"{NETWORK}\n{NETWORK}", "line 2: several networks are not supported"),
        (f"(declare-network N {INPUT}\n(declare-input Z Real [1]))", "line 2: several inputs"),
        (f'(declare-network N {INPUT}\n(declare-hidden H Real [1] "h"))', "line 2: hidden nodes"),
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
    [(b"\x08\x01\xff", "not UTF-8"), (b"\x08\x00", "binary data"), (b" " * 101, "longer than 100")],
)
def test_other_kinds_of_file_are_refused(tmp_path, monkeypatch, content, message):
    monkeypatch.setattr(reader, "MAX_CHARACTERS", 100)
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=f"file: .*{message}"):
        read_vnnlib(tmp_path / "file")


def test_a_missing_file_and_a_directory_are_refused(tmp_path):
    for path in (tmp_path / "missing.vnnlib", tmp_path):
        with pytest.raises(InputError, match=f"{path.name}: cannot read the file"):
            read_vnnlib(path)

import gzip
from fractions import Fraction

import pytest

from starverify.errors import InputError
from starverify.formats.vnnlib import read_vnnlib
from starverify.graph.property import Case, Constraint, Property, Region

BOX = Region((-9, -9), (9, 9))


def output_at_most(index, bound, strict=False):
    return Constraint((), ((index, 1),), bound, strict)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("5e-1", "1/2"),
        (".6", "3/5"),
        ("-.05", "-1/20"),
        ("1.", "1"),
        ("+1", "1"),
        ("-1.25E+2", "-125"),
        ("(- 0.5)", "-1/2"),
        ("(- 10 3 2)", "5"),
        ("(/ 1 3 2)", "1/6"),
        ("(* 2 (+ 1 2 3) 0.1)", "6/5"),
        ("(* (- Y_1 Y_1) Y_0)", "0"),
        ("0." + "3" * 200, "0." + "3" * 200),
    ],
)
def test_numbers_are_exact(read, text, value):
    [case] = read(f"(<= Y_0 {text})").cases
    assert case.alternatives == ((output_at_most(0, Fraction(value)),),)


def test_each_constraint_goes_to_its_place(read):
    found = read("(< (* -2 X_0) 1)", "(not (>= X_1 3))", "(<= X_0 X_1)", "(> Y_1 (+ X_1 2))")
    relation = Constraint(((0, 1), (1, -1)), (), 0)
    region = Region((Fraction(-1, 2), -9), (9, 3), (relation,), frozenset({0}), frozenset({1}))
    assert found == Property(
        2, 2, (Case(region, ((Constraint(((1, 1),), ((1, -1),), -2, True),),)),)
    )


def test_alternatives_with_one_region_share_a_case_without_duplicates(read):
    found = read(
        """(or (and (<= X_0 20) (<= Y_0 1) (<= Y_1 2))
               (and (>= 2 Y_1) (<= Y_0 1.0) (<= Y_0 1))
               (and (<= X_0 0) (<= X_0 5) (< Y_1 3))
               (and (>= 0 X_0) (<= Y_1 4))
               (and (> X_0 9) (<= Y_1 5)))"""
    )
    assert found.cases == (
        Case(BOX, ((output_at_most(0, 1), output_at_most(1, 2)),)),
        Case(Region((-9, -9), (0, 9)), ((output_at_most(1, 3, True),), (output_at_most(1, 4),))),
    )


@pytest.mark.parametrize("condition", ["false", "(< Y_0 Y_0)", "(or (> 1 2) (not true))"])
def test_a_false_condition_keeps_its_region(read, condition):
    assert read(condition).cases == (Case(BOX, ()),)


@pytest.mark.parametrize("condition", ["true", "(<= Y_0 Y_0)", "(or (<= Y_0 0) (<= X_0 9))"])
def test_a_true_condition_makes_the_region_unsafe(read, condition):
    assert read(condition).cases == (Case(BOX, ((),)),)


def test_a_false_option_needs_no_box(read):
    option = "(and (<= -9 X_0 9) (<= -9 X_1 9) (<= Y_0 1))"
    found = read(f"(or {option} (and (<= X_0 0) false))", boxed=False)
    assert found == read("(<= Y_0 1)")


@pytest.mark.parametrize("condition", ["(>= X_0 10)", "(< X_1 -9)", "(or (> X_0 9) (> X_1 9))"])
def test_an_empty_box_leaves_no_case(read, condition):
    assert read(condition).cases == ()


@pytest.mark.parametrize("operators", [("<", "<="), ("<=", "<")])
def test_a_strict_bound_wins_a_tie(read, operators):
    [case] = read(*(f"({operator} X_0 1)" for operator in operators)).cases
    assert case.region == Region((-9, -9), (1, 9), open_above=frozenset({0}))


def test_many_alternatives_share_one_large_box(read):
    options = " ".join(f"(<= Y_0 {k})" for k in range(1000))
    [case] = read(f"(or {options})", inputs=784).cases
    assert (len(case.region.lower), len(case.alternatives)) == (784, 1000)


def test_long_chains_of_one_operator_are_not_too_deep(read):
    total = "(+ Y_0 " * 3000 + "0" + ")" * 3000
    assert read("(and true " * 3000 + f"(<= {total} 1)" + ")" * 3000) == read("(<= (* 3000 Y_0) 1)")


def test_smt_lib_boilerplate_is_ignored(read_text):
    found = read_text(
        """(set-logic QF_LRA) (set-option :produce-models true) ; an odd " and |
        (set-info :source |two lines; with (
           and " in them|) (set-info :note "a ; and a "" and a )")
        (declare-fun |X_0| () Real) (declare-const Y_0 Real)
        (assert (= X_0 1)) (check-sat) (get-model) (exit)"""
    )
    assert found == Property(1, 1, (Case(Region((1,), (1,)), ((),)),))


def test_version_2_is_flattened_in_row_major_order(read_text):
    pins = " ".join(f"(== in [{i}, {j}] {i}.{j})" for i in range(2) for j in range(3))
    [case] = read_text(
        f"""(vnnlib-version <2.0>)
        (declare-network f (declare-input in float32
                            [2, 3]) (declare-output out Real []))
        (assert (and {pins})) (assert (!= out 1))"""
    ).cases
    tenths = tuple(Fraction(k, 10) for k in (0, 1, 2, 10, 11, 12))
    assert case.region.lower == case.region.upper == tenths
    assert case.alternatives == (
        (output_at_most(0, 1, True),),
        (Constraint((), ((0, -1),), -1, True),),
    )


def test_definitions_are_written_out(read_text, read):
    found = read_text(
        """(define-const reach Real 9)
        (declare-const X_0 Real) (declare-const X_1 Real)
        (declare-const Y_0 Real) (declare-const Y_1 real)
        (define-fun gap () Real (- Y_0 Y_1))
        (define-fun abs ((v Real)) Real (ite (< v 0) (- v) v))
        (define-fun within ((X_1 Real) (r Real)) Bool (<= (- r) X_1 (to_real r)))
        (assert (within X_0 (abs (- reach))))
        (assert (! (let ((X_0 X_1) (X_1 reach)) (within X_0 X_1)) :named second))
        (assert (let ((Y_0 5)) (<= gap Y_0)))"""
    )
    assert found == read("(<= (- Y_0 Y_1) 5)")


def test_a_long_chain_of_lets_is_not_too_deep(read):
    chain = "(let ((sum 0)) " + "(let ((sum (+ sum Y_0))) " * 2000 + "(<= sum 1)" + ")" * 2001
    assert read(chain) == read("(<= (* 2000 Y_0) 1)")


def test_a_box_that_is_written_with_abs_is_one_case(read):
    near = [f"(<= (abs (- X_{i} 1)) 0.5)" for i in range(100)]
    [case] = read(*near, inputs=100, boxed=False).cases
    assert case.region == Region((Fraction(1, 2),) * 100, (Fraction(3, 2),) * 100)


@pytest.mark.parametrize("number", ["-0.25", "3", "3.", "-0", "007.50", "0." + "3" * 60])
@pytest.mark.parametrize("variable", ["X_0", "Y_0"])
def test_the_short_route_reads_a_bound_like_the_general_one(read, variable, number):
    assert read(f"(<= {variable} {number})") == read(f"(>= {number} {variable})")


def test_tensors_take_their_places_in_the_order_of_their_declarations(read_text):
    found = read_text(
        """(vnnlib-version 2.0)
        (declare-network f (declare-input A Real [1]) (declare-input B float32 [])
          (declare-hidden H Real [1 2] "/fc 1/Relu;out") (declare-output Y Real [1]))
        (declare-network f-copy (equal-to f)
          (declare-input C Real [1]) (declare-input D float32 []) (declare-output Z Real [1]))
        (assert (and (== A[0] 1) (== B 2) (== C[0] 3) (== D 4)))
        (assert (<= (+ H[0 1] (* 2 Y[0]) (* 3 Z[0])) 0))"""
    )
    unsafe = Constraint((), ((1, 1), (2, 2), (3, 3)), 0)
    assert found == Property(4, 4, (Case(Region((1, 2, 3, 4), (1, 2, 3, 4)), ((unsafe,),)),))
    assert [network.equal_to for network in found.networks] == [None, "f"]
    assert found.tensors[2].hidden_name == "/fc 1/Relu;out"


def test_a_packed_file(edge, tmp_path):
    plain = edge / "windows_file.vnnlib"
    (tmp_path / "p.vnnlib.gz").write_bytes(gzip.compress(plain.read_bytes()))
    assert read_vnnlib(tmp_path / "p.vnnlib.gz") == read_vnnlib(plain)


def test_a_windows_file(edge):
    unsafe = Constraint((), ((0, -1),), Fraction(-1, 2))
    expected = Property(2, 3, (Case(Region((-1, -1), (1, 1)), ((unsafe,),)),))
    assert read_vnnlib(edge / "windows_file.vnnlib") == expected


UNIT = "(declare-const X_0 Real) (declare-const Y_0 Real) (assert (<= 0 X_0 1)) (assert (>= Y_0 1))"


@pytest.mark.parametrize("rest", ["(assert (>= Y_0 2))", "(assert (<= X_0 0.5))", "notes (("])
def test_nothing_after_exit_is_read(read_text, rest):
    assert read_text(f"{UNIT} (check-sat) (exit)\n{rest}") == read_text(UNIT)


def test_only_a_comment_may_be_in_another_encoding(read_text, tmp_path):
    path = tmp_path / "saved.vnnlib"
    path.write_bytes(f"; m/s\xb2, caf\xe9\n{UNIT} ; \xe2\n".encode("cp1252"))
    assert read_vnnlib(path) == read_text(UNIT)
    path.write_bytes(f"{UNIT}\n(assert (<= Y_0 2\xb2))".encode("cp1252"))
    with pytest.raises(InputError, match="line 2: not UTF-8"):
        read_vnnlib(path)


def test_only_the_faulty_edge_cases_are_refused(edge):
    refused = set()
    for path in edge.glob("*.vnnlib"):
        try:
            read_vnnlib(path, allow_vacuous=True)
        except InputError:
            refused.add(path.stem)
    assert refused == {"product_of_outputs", "unbounded_input", "unclosed"}


def test_acas_xu_property_6_has_two_regions(shared_data):
    found = read_vnnlib(shared_data / "acasxu/vnnlib/prop_6.vnnlib")
    assert [len(case.alternatives) for case in found.cases] == [4, 4]


@pytest.mark.parametrize("number", range(1, 11))
def test_acas_xu_reads_the_same_in_both_versions(shared_data, number):
    name = f"prop_{number}.vnnlib"
    folder = shared_data / "acasxu"
    assert read_vnnlib(folder / "vnnlib" / name) == read_vnnlib(folder / "vnnlib2" / name)

import pytest

from starverify.formats.vnnlib import read_vnnlib


@pytest.fixture(scope="session")
def read_text(tmp_path_factory):
    path = tmp_path_factory.mktemp("properties") / "query.vnnlib"

    def read(text, allow_vacuous=True):
        path.write_text(text, encoding="utf-8")
        return read_vnnlib(path, allow_vacuous=allow_vacuous)

    return read


@pytest.fixture(scope="session")
def read(read_text):
    """Read assertions, one a line from line 2. Unless `boxed` is false, inputs lie in [-9, 9]."""

    def read(*assertions, inputs=2, outputs=2, boxed=True, allow_vacuous=True):
        first = [f"(declare-const X_{i} Real)" for i in range(inputs)]
        first += [f"(declare-const Y_{j} Real)" for j in range(outputs)]
        if boxed:
            first += [f"(assert (<= -9 X_{i} 9))" for i in range(inputs)]
        return read_text(
            "\n".join([" ".join(first), *(f"(assert {a})" for a in assertions)]), allow_vacuous
        )

    return read

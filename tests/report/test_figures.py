import sys
from pathlib import Path

import pytest

from starverify.errors import InputError
from starverify.report.plots.figures import check_plot, new_figure, plain, save_figure


@pytest.mark.parametrize(
    ("name", "start"), [("a.PNG", b"\x89PNG"), ("a.svg", b"<?xml"), ("a.pdf", b"%PDF")]
)
def test_the_suffix_gives_the_format_and_any_text_is_a_label(tmp_path, name, start):
    figure = new_figure(2, 1)
    figure.suptitle(plain("$\\nonsense{$ \udcff.onnx"))
    save_figure(figure, tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


def test_another_suffix_is_refused():
    with pytest.raises(InputError, match=r"\.png, \.svg or \.pdf"):
        check_plot(Path("a.gif"))


def test_a_missing_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(InputError, match="extra `plot`"):
        check_plot(Path("a.png"))

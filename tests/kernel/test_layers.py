import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_cimports_point_down_the_layers_that_imports_do():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    [layers] = [each["layers"] for each in settings["contracts"] if each["name"] == "Inside kernel"]
    depth = {name: k for k, layer in enumerate(layers) for name in layer.split(" | ")}
    pairs = {
        (path.parent.name, target)
        for path in (ROOT / "starverify/kernel").glob("*/*.p[xy]*")
        if path.parent.name in depth
        for target in re.findall(r"starverify\.kernel\.(\w+)", path.read_text())
    }
    assert ("exact", "bounds") in pairs
    assert [(a, b) for a, b in pairs if a != b and depth[a] >= depth[b]] == []

"""The networks that a batch keeps."""

import shutil

from starverify.analysis.reading import SmallNetworkCache


def test_a_small_network_is_read_once_for_each_way_of_reading_it(edge):
    cache, path = SmallNetworkCache(), edge / "pair.onnx"
    first = cache.read(path, units=None)
    assert cache.read(path, units=None) is first
    assert cache.read(path, units="raw") is not first


def test_only_the_first_few_dozen_are_kept(edge, tmp_path):
    cache, paths = SmallNetworkCache(), [tmp_path / f"{number}.onnx" for number in range(80)]
    for path in paths:
        shutil.copy(edge / "pair.onnx", path)
    networks = [cache.read(path) for path in paths]
    assert cache.read(paths[0]) is networks[0]
    assert cache.read(paths[-1]) is not networks[-1]

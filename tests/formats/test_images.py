import gzip
import sys

import numpy as np
import pytest
from PIL import Image

from starverify.errors import InputError
from starverify.formats.images import images_from, read_images

GREY = (1, 1, 3, 4)
PICTURE = np.array([[0, 255, 7, 9], [30, 0, 200, 1], [5, 6, 0, 254]], np.uint8)
ROW = ",".join(map(str, PICTURE.ravel()))
GRID = "".join(",".join(map(str, row)) + "\n" for row in PICTURE)
NAMES = ",".join(f"pixel{index}" for index in range(12))
COUNT = ",".join(map(str, range(12)))
COLOURS = np.arange(24, dtype=np.uint8).reshape(2, 4, 3)


@pytest.fixture
def saved(tmp_path):
    def save(name, content=None, **arrays):
        path = tmp_path / "mes données" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif isinstance(content, Image.Image):
            content.save(path)
        elif arrays:
            np.savez(path, **arrays)
        else:
            np.save(path, content)
        return path

    return save


def refusal(paths, shape=GREY, **more):
    with pytest.raises(InputError) as error:
        read_images(paths, shape, **more)
    return str(error.value)


@pytest.mark.parametrize(
    "text",
    [
        ROW,
        GRID,
        ROW.replace(",", "\n"),
        "\ufeff" + GRID.replace("\n", "\r\n"),
        "\n" + GRID.replace("\n", "\n \n") + ",,,\n",
        GRID.replace(",", " , ").replace("\n", " ,\n "),
        GRID.replace(",", ";"),
        GRID.replace(",", "\t"),
        GRID.replace(",", ",\t"),
        GRID.replace(",", ",0;").replace("255,0", "2,55E+02"),
        GRID.replace(",", ",0\t"),
        "# image 3\n" + GRID.replace(",", ".0e0   "),
        '"' + ROW.replace(",", '","') + '"',
        f"A title\n\n{NAMES}\n{ROW}",
        f"{COUNT}\n{ROW}",
        f",{COUNT}\n0,{ROW}",
        f"0001.png,{ROW}",
        f"sep=;\n{NAMES},notes\n{ROW},".replace(",", ";"),
    ],
)
def test_a_csv_file_as_people_save_it(saved, text):
    images = read_images([saved("é 1.CSV", text)], GREY)
    assert images.pixels.tolist() == [PICTURE.ravel().tolist()]
    assert (images.labels, images.white) == (None, None)


@pytest.mark.parametrize(
    "text",
    [
        f"7,{ROW}\n2,{ROW}",
        f"label,{NAMES}\n7,{ROW}\n2,{ROW}",
        f"label,{NAMES}\nnone{',grey' * 12}\n7,{ROW}\n2,{ROW}",
        f"label\n7,{ROW}\n2,{ROW}",
        f"{',' * 12}label\n{ROW},7\n{ROW},2",
        f"{COUNT},12\n7,{ROW}\n2,{ROW}",
        f"{NAMES}, Class\n{ROW},7\n{ROW},2",
        f",{COUNT},label\n0,{ROW},7\n1,{ROW},2",
        f"file,label,{NAMES}\na.png,7,{ROW}\nb.png,2,{ROW}",
        f'Targets,split,{NAMES},remark\n7,test,{ROW}\n2,test,{ROW},"dim; 1.5, or so"',
        f"7,{ROW},seven\n2,{ROW},two",
    ],
)
def test_the_labels_of_a_csv_file(saved, text):
    images = read_images([saved("set.csv", text)], GREY)
    assert images.pixels.tolist() == [PICTURE.ravel().tolist()] * 2
    assert images.labels.tolist() == [7, 2]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no row of numbers"),
        (GRID.replace("255", "2S5"), "line 1: column 2 holds '2S5'"),
        (GRID.replace("200", ""), "line 2: column 3 is empty"),
        (GRID.replace(",200", ""), "line 2: the row has 3 values, but the rows above have 4"),
        (GRID.replace(",", ";").replace("255", "1,255"), "column 2 holds '1,255', which is not a"),
        (f"id,{NAMES}\n1,{ROW}", "13 columns for 12 pixels; head that of the labels `label`"),
        (f"{ROW},7\n{ROW},2", "head that of the labels"),
        pytest.param("0\n" * 1_000_001, "limit of 1,000,000 lines", id="long"),
        pytest.param("0," * 1_000_001, "limit of 1,000,000 columns", id="wide"),
        (GRID.replace("200", "nan"), "pixel 6 of image 0 is NaN"),
        (f"{ROW}\n#N/A{ROW[1:]}", "line 2: column 1 holds '#N/A'"),
        (GRID.replace(",", ",5;").replace("254", "1.254"), "line 3: numbers hold both points and"),
        (NAMES.replace("pixel0", "label") + f"\n{ROW}", "holds 11 values"),
        (
            f"label,{NAMES}\n7,{ROW.rpartition(',')[0]}",
            "the header has 13 names, but the rows have 12",
        ),
        (GRID.encode("utf-16"), "UTF-8"),
        (f"{ROW},1,1", "holds 14 values, but the network takes images of 3x4"),
        (f"{ROW}\nzero{ROW[1:]}", "line 2: column 1 holds 'zero'"),
        (f"7,{ROW.replace('254', 'NA')}", "line 1: column 13 holds 'NA'"),
        (f"a.png,{ROW.replace('255', '2S5')}", "line 1: column 3 holds '2S5'"),
        (f"0.5,{ROW}", "the label 0.5 is not"),
    ],
)
def test_a_bad_csv_file_is_refused_with_its_cause(saved, content, cause):
    assert cause in refusal([saved("image.csv", content)])


@pytest.mark.parametrize("shape", [(12,), (3, 4), (1, 3, 4), (3, 4, 1)])
def test_one_array_or_a_stack(saved, shape):
    one = read_images([saved("one.npy", PICTURE.reshape(shape))], GREY)
    stack = np.stack([PICTURE.reshape(shape) / 255] * 5)
    five = read_images([saved("five.npz", x_test=stack, y_test=np.arange(5))], GREY)
    assert (one.pixels.tolist(), one.white) == ([PICTURE.ravel().tolist()], 255)
    assert (five.pixels.tolist(), five.white) == ([(PICTURE.ravel() / 255).tolist()] * 5, None)
    assert five.labels.tolist() == [0, 1, 2, 3, 4]


def test_bad_arrays_are_refused_with_their_cause(saved):
    assert "holds 4x3 values" in refusal([saved("turned.npy", PICTURE.T)])
    assert "no image" in refusal([saved("none.npy", np.zeros((0, 12)))])
    assert "pickled" in refusal([saved("objects.npy", np.array([{}] * 12))])
    assert "damaged" in refusal([saved("cut.npz", saved("a.npz", a=PICTURE).read_bytes()[:-30])])
    assert "not real numbers" in refusal([saved("words.npy", np.array(["a"] * 12))])
    assert "['a', 'b']" in refusal([saved("two.npz", a=PICTURE, b=PICTURE)])
    assert "2 labels for 1" in refusal([saved("l.npz", images=PICTURE, labels=[1, 2])])
    assert "must end in .npy" in refusal([saved("photo.jpg", "")])
    assert "cannot be read" in refusal([saved("a.npy", PICTURE).with_name("missing.npy")])


@pytest.mark.parametrize("mode", ["L", "P", "LA", "RGB", "RGBA"])
def test_a_grey_png_in_any_mode(saved, mode):
    images = read_images([saved("grey.png", Image.fromarray(PICTURE).convert(mode))], GREY)
    assert (images.pixels.tolist(), images.white) == ([PICTURE.ravel().tolist()], 255)


def test_a_png_of_sixteen_bits(saved):
    deep = PICTURE.astype(np.uint16) * 257
    images = read_images([saved("deep.png", Image.fromarray(deep))], GREY)
    assert (images.pixels.tolist(), images.white) == ([deep.ravel().tolist()], 65535)


def test_colours_go_to_the_axis_on_which_the_network_has_them(saved):
    planes = COLOURS.transpose(2, 0, 1)
    files = saved("c.png", Image.fromarray(COLOURS)), saved("planes.npy", planes)
    for wanted in (COLOURS, planes):
        pixels = read_images(files, (1, *wanted.shape)).pixels
        assert pixels.tolist() == [wanted.ravel().tolist()] * 2


def test_bad_pngs_are_refused_with_their_cause(saved, monkeypatch):
    colour = [saved("colour.png", Image.fromarray(COLOURS))]
    assert "is 4x2 pixels, but the network takes 12 values" in refusal(colour)
    assert "in colour" in refusal(colour, (2, 4))
    assert "order of the colours" in refusal(colour, (1, 24))
    assert "transparent" in refusal([saved("clear.png", Image.new("LA", (4, 3)))])
    assert "not a PNG" in refusal([saved("text.png", ROW)])
    monkeypatch.setitem(sys.modules, "PIL", None)
    assert "need Pillow" in refusal(colour)


def test_a_folder_is_read_in_the_order_of_its_numbers(saved):
    for number in (10, 2, 1):
        folder = saved(f"set/{number}.png", Image.new("L", (4, 3), number)).parent
    labels = saved("labels.csv.gz", gzip.compress(b"label\n4\n5\n6\n"))
    images = read_images([folder], GREY, labels)
    assert images.pixels[:, 0].tolist() == [1, 2, 10]
    assert images.labels.tolist() == [4, 5, 6]
    assert "no PNG" in refusal([folder.parent])


@pytest.mark.parametrize("text", [COUNT, "id,label\n" + "".join(f"9,{n}\n" for n in range(12))])
def test_a_file_of_labels(saved, text):
    files = [saved("set.npy", np.stack([PICTURE] * 12))]
    assert read_images(files, GREY, saved("labels.csv", text)).labels.tolist() == list(range(12))


def test_an_array_in_memory_is_taken_as_from_a_file():
    images = images_from([PICTURE, PICTURE], GREY, [3, 1])
    assert images.pixels.tolist() == [PICTURE.ravel().tolist()] * 2
    assert (images.labels.tolist(), images.white) == ([3, 1], 255)
    for array, cause in (([[1, 2], [3]], "differ in length"), (None, "not real"), ([1], "holds 1")):
        with pytest.raises(InputError, match=f"the array: .*{cause}"):
            images_from(array, GREY)


def test_files_that_do_not_go_together_are_refused(saved):
    plain = saved("plain.csv", ROW)
    assert "another type" in refusal([plain, saved("bytes.npy", PICTURE)])
    assert "has labels" in refusal([plain, saved("labelled.csv", f"1,{ROW}")])

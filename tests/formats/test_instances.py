import pytest

from starverify.errors import InputError
from starverify.formats.instances import Instance, read_instances


@pytest.fixture
def listing(tmp_path):
    return tmp_path / "instances.csv"


@pytest.mark.parametrize(
    "content",
    [
        b"a.onnx,p.vnnlib,20\nmy b.onnx,q.vnnlib\n",
        b"\xef\xbb\xbfa.onnx,p.vnnlib,20\r\nmy b.onnx,q.vnnlib",
        b"a.onnx,p.vnnlib,20\rmy b.onnx,q.vnnlib\r",
        b"\n a.onnx , p.vnnlib ,\t20.0 \n  \n,,\nmy b.onnx,q.vnnlib\n\n",
        b'"a.onnx", "p.vnnlib" ,"20"\n"my b.onnx","q.vnnlib",""\n',
        b"Network,Property,Timeout (sec.)\na.onnx,p.vnnlib,20\nmy b.onnx,q.vnnlib\n",
        b"onnx,vnnlib\na.onnx,p.vnnlib,2e1,,\nmy b.onnx,q.vnnlib,,,\n",
    ],
    ids=["clean", "windows", "cr", "spaces", "quotes", "header", "trailing commas"],
)
def test_files_as_people_save_them(listing, content):
    listing.write_bytes(content)
    assert read_instances(listing) == [
        Instance("a.onnx", "p.vnnlib", 20.0),
        Instance("my b.onnx", "q.vnnlib", None),
    ]


def test_a_first_row_that_names_files_without_suffixes_is_no_header(listing):
    listing.with_name("net").touch()
    listing.write_text("net,prop\n")
    assert read_instances(listing) == [Instance("net", "prop")]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (b"a.onnx", "expected network,property"),
        (b"a.onnx;p.vnnlib;20", "with commas"),
        (b",p.vnnlib,20", "expected network,property"),
        (b"a.onnx,p.vnnlib,0,5", "found 'a.onnx,p.vnnlib,0,5'"),
        (b"a.onnx,p.vnnlib,soon", "not 'soon'"),
        (b"a.onnx,p.vnnlib,0", "positive number"),
        (b"a.onnx,p.vnnlib,nan", "positive number"),
        (b'a.onnx,"p.vnnlib,20', "quote is not closed"),
        (b"caf\xe9.onnx,p.vnnlib", "not UTF-8"),
    ],
)
def test_a_bad_row_is_named_with_its_line_and_cause(listing, row, cause):
    listing.write_bytes(b"a.onnx,p.vnnlib\n\n" + row + b"\na.onnx,p.vnnlib\n")
    with pytest.raises(InputError, match=rf"instances\.csv, line 3: .*{cause}"):
        read_instances(listing)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no instances"),
        (b"onnx,vnnlib\n", "no instances"),
        ("a.onnx,p.vnnlib".encode("utf-16-le"), "not UTF-8"),
    ],
)
def test_a_file_without_instances_is_refused(listing, content, cause):
    listing.write_bytes(content)
    with pytest.raises(InputError, match=rf"instances\.csv: {cause}"):
        read_instances(listing)


def test_a_missing_file_is_named(listing):
    with pytest.raises(InputError, match=r"instances\.csv: cannot be read"):
        read_instances(listing)

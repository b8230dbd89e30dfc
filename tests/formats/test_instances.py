import contextlib
import gzip
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from starverify.errors import InputError
from starverify.formats.results.cells import locate_networks
from starverify.formats.results.instances import MAX_BYTES, Instance, read_instances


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
        b'a.onnx,p.vnnlib,20,slow; see "log"\nmy b.onnx,q.vnnlib,,new\n',
        b'net,prop,timeout,notes\na.onnx,p.vnnlib,20,"two\nlines"\nmy b.onnx,q.vnnlib,,7\n',
        b"Notes;Time limit (s);VNNLIB file;Model\na, b;20,0;p.vnnlib;a.onnx\n;;q.vnnlib;my b.onnx",
        b'# mine, "all\na.onnx,p.vnnlib,20\n #c.onnx,p.vnnlib,5\nmy b.onnx,q.vnnlib\n"#d",e\n',
        b"\xef\xbb\xbfsep=|\r\na.onnx|p.vnnlib|20\r\nmy b.onnx|q.vnnlib\r\n",
        b"Release 3.1\n\nnet,prop,seconds\na.onnx,p.vnnlib,20\nmy b.onnx,q.vnnlib\n",
        b"Netz,Eigenschaft,Zeit\na.onnx,p.vnnlib,20\nmy b.onnx,q.vnnlib\n",
    ],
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
        (b'a.onnx,p.vnnlib,20,"a note', "quote is not closed"),
        (b"a.onnx,p.vnnlib,20,b.onnx,q.vnnlib", "expected network,property"),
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


def test_a_packed_list(tmp_path):
    (tmp_path / "i.csv.gz").write_bytes(gzip.compress(b"a.onnx,p.vnnlib\r\n"))
    assert read_instances(tmp_path / "i.csv.gz") == [Instance("a.onnx", "p.vnnlib")]


def test_a_list_past_the_limit_is_refused(listing):
    with listing.open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(InputError, match="more than the limit"):
        read_instances(listing)


def test_a_cell_may_list_a_file_for_each_network(listing):
    listing.write_text(""""[('f', 'a.onnx'), ('g',""b's (1).onnx"")]",p.vnnlib,5""")
    [instance] = read_instances(listing)
    found = locate_networks(instance.network, Path("nets"))
    assert found == {"f": Path("nets/a.onnx"), "g": Path("nets/b's (1).onnx")}
    assert locate_networks("[1].onnx", Path("nets")) == Path("nets/[1].onnx")
    with pytest.raises(InputError, match="names a network twice"):
        locate_networks("[('f', 'a'), ('f', 'b')]", Path())


@given(st.lists(st.sampled_from([*"\",\r\n [('/.\0é1", "a.onnx", "x" * 300]), max_size=12))
def test_any_text_is_read_or_refused(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    path.write_text("".join(pieces), encoding="utf-8")
    with contextlib.suppress(InputError):
        assert all(each.network and each.property for each in read_instances(path))


@pytest.mark.parametrize("mark", [";", "\t"])
def test_a_spreadsheet_may_part_the_cells_otherwise(listing, mark):
    listing.write_text("net,prop,seconds\na b.onnx,p.vnnlib,20\n".replace(",", mark))
    assert read_instances(listing) == [Instance("a b.onnx", "p.vnnlib", 20)]


def test_a_file_whose_name_starts_like_a_comment_is_kept(listing):
    listing.with_name("#1.onnx").touch()
    listing.write_text("#1.onnx,p.vnnlib\n#2.onnx,p.vnnlib\n")
    assert read_instances(listing) == [Instance("#1.onnx", "p.vnnlib")]


def test_headings_may_be_the_names_of_folders(listing):
    listing.with_name("onnx").mkdir()
    listing.write_text("vnnlib,onnx,notes\np.vnnlib,onnx/a.onnx,fast\n")
    assert read_instances(listing) == [Instance("onnx/a.onnx", "p.vnnlib")]


def test_a_column_that_may_hold_time_limits_is_not_guessed(listing):
    listing.write_text("network,property,t\na.onnx,p.vnnlib,0.01\n")
    with pytest.raises(InputError, match="line 2: the column 't' may hold time limits"):
        read_instances(listing)


def test_a_mark_that_may_separate_thousands_is_not_guessed(listing):
    listing.write_text("a.onnx;p.vnnlib;1.200\n")
    with pytest.raises(InputError, match="may separate thousands"):
        read_instances(listing)

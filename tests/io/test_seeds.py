import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import CENTRES, REAL_FILES, Threshold, needs_real_files, noise, nuclei, write_ome

from cytoteach import CytoteachError, Stack, open_stack, segment_files
from cytoteach.io.seeds import SeedTable, read_seeds
from cytoteach.stack import Channel

STACK = Stack(np.zeros((8, 30, 40), "u1"), voxel_size=(2, 0.5, 0.25))
POINTS = [[2, 10, 20.5], [5, 21, 7]]


def markers(*points):
    each = "<Marker><MarkerX>{2}</MarkerX><MarkerY>{1}</MarkerY><MarkerZ>{0}</MarkerZ></Marker>"
    inner = "".join(each.format(*point) for point in points)
    return f"<CellCounter_Marker_File><Marker_Type>{inner}</Marker_Type></CellCounter_Marker_File>"


@pytest.fixture
def read(tmp_path):
    def read(text, stack=STACK, encoding="utf-8", **options):
        (path := tmp_path / ("a.xml" if text.startswith("<") else "a.csv")).write_bytes(text.encode(encoding))
        return read_seeds(path, stack, **options).tolist()

    return read


SPELLINGS = {
    "plain": "z,y,x\n2,10,20.5\n5,21,7\n",
    "any order and case": "X,Z,Y,Note\n20.5,2,10,a\n7,5,21,b",
    "Excel in Germany": "\ufeffz;y;x\r\n2;10;20,5\r\n5;21;7\r\n",
    "quoted decimal commas": 'z,y,x\n2,10,"20,5"\n5,21,7\n',
    "title and empty rows": "My seeds, embryo 3\n,,\n\nz,y,x\n\n2,10,20.5\n,,\n5,21,7\n\n",
    "tabs": "z\ty\tx\n2\t10\t20,5\n5\t21\t7\n",
    "spaces": "# z y x\n 2  10  20.5\n 5  21  7\n",
    "old Mac": "z, y, x\r2, 10, 20.5\r5, 21, 7\r",
    "comments": "cell,z,y,x\n# one, two, three, four, five\n#1,2,10,20.5\n#2,5,21,7\n",
    "summary rows": "n,z,y,x\n1,2,10,20.5\n2,5,21,7\nMean,3.5,15.5,13.75\n",
    "micrometres": "Z (µm),Y (µm),X (µm)\n4,5,5.125\n10,10.5,1.75\n",
    "nanometres": "z_nm,y_nm,x_nm\n4000,5000,5125\n10000,10500,1750\n",
    "Imaris": "Position X,Position Y,Position Z,Unit\n5.125,5,4,µm\n1.75,10.5,10,µm\n",
    "napari": "index,axis-0,axis-1,axis-2\n0,2,10,20.5\n1,5,21,7\n",
    "Fiji, from the corner and from slice 1": " ,Area,X,Y,Slice\n1,0,5.250,5.250,3\n2,0,1.875,10.750,6\n",
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_ordinary_spellings_give_the_same_seeds(read, name):
    assert read(SPELLINGS[name]) == POINTS


def test_a_micro_sign_from_windows(read):
    assert read(SPELLINGS["micrometres"], encoding="cp1252") == POINTS


@settings(deadline=None, derandomize=True, max_examples=80, database=None)
@given(
    st.lists(st.tuples(st.integers(0, 28), st.integers(0, 116), st.integers(0, 156)), min_size=1, max_size=4),
    st.permutations(range(3)),
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("\t", ".")]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["", "\ufeff", "Seeds of 3 May\n"]),
    st.sampled_from([str.lower, str.upper]),
)
def test_points_survive_any_mix_of_spellings(tmp_path_factory, quarters, order, marks, newline, top, case):
    points, (separator, decimal) = np.array(quarters) / 4, marks
    rows = [[case("zyx"[k] + "_vox") for k in order]]
    rows += [[f"{point[k]:g}".replace(".", decimal) for k in order] for point in points]
    path = tmp_path_factory.getbasetemp() / "seeds.csv"
    path.write_bytes((top + newline.join(map(separator.join, rows))).encode())
    assert np.array_equal(read_seeds(path, STACK), points)


def test_a_workbook_gives_its_first_sheet_with_a_header(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in (["Seeds"], [], ["Z", "Y", "X"], *POINTS):
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    assert read_seeds(tmp_path / "a.xlsx", STACK).tolist() == POINTS


def test_cell_counter_counts_the_pictures_of_a_hyperstack_from_1(read):
    assert read(markers((3, 10, 20))) == [[2, 10, 20]]
    two = Stack(STACK.data, channels=[Channel("", STACK.data)] * 2)
    assert read(markers((5, 10, 20), (15, 1, 2)), two) == [[2, 10, 20], [7, 1, 2]]
    with pytest.raises(CytoteachError, match="planes times channels"):
        read(markers((5, 10, 20)), two)


def test_numbers_that_fit_as_voxels_and_as_micrometres_need_their_unit(read):
    text = "z,y,x\n4,5,6\n"
    with pytest.raises(CytoteachError, match=r"both as voxels and as micrometres.*--seed-units"):
        read(text)
    assert (read(text, units="voxels"), read(text, units="um")) == ([[4, 5, 6]], [[2, 10, 24]])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("2,10,20\n5,21,7\n", "no header that tells the order of the axes"),
        ("z,y,x\n", "no points"),
        ("x,y\n1,2\n", "no z"),
        ("z,y,x\n2,10,20,5\n", "line 2 has more cells"),
        ("z,y,x\n2,10,20\n2,ten,20\n", 'line 3: y is "ten"'),
        ("z,y,x\n#DIV/0!,10,20\n2,10,20\n", 'line 2: z is "#DIV/0!"'),
        ("z,y,x\n#REF!,#REF!,#REF!\n2,10,20\n", 'line 2: z is "#REF!"'),
        ("z,y,x\n2,,20\n", 'line 2: y is ""'),
        ("z,y,x\n2,10,20\n20,10,2\n", "line 3.*outside the stack"),
        ("z,y,x,x\n1,2,3,4\n", 'two columns "x"'),
        ("<points/>", "not from Fiji's Cell Counter"),
        (markers((3, 10, 20))[:-9], "cannot be read as seeds"),
    ],
)
def test_refusals_name_their_cause(read, text, cause):
    with pytest.raises(CytoteachError, match=cause):
        read(text)


def test_a_thousand_is_not_taken_for_a_fraction(read):
    wide = Stack(np.zeros((4, 4, 2000), "u1"))
    with pytest.raises(CytoteachError, match="may be a thousand"):
        read("z;y;x\n1;2;1.234\n", wide)


def test_lengths_need_a_voxel_size(read):
    with pytest.raises(CytoteachError, match="--voxel-size"):
        read(SPELLINGS["micrometres"], Stack(STACK.data))


def test_one_table_serves_several_files_and_time_points(tmp_path):
    path = write_ome(tmp_path / "b.tif", noise(2, 4, 8, 8), "TZYX")
    (tmp_path / "a.csv").write_text(
        "file,time,z_vox,y_vox,x_vox\na.tif,1,1,1,1\nb.tif,0,2,2,2\nb.tif,1,3,3,3\n"
    )
    assert SeedTable(tmp_path / "a.csv").points(open_stack(path, time=1), times=2).tolist() == [[3, 3, 3]]


def test_a_table_of_results_is_a_seed_table(tmp_path):
    path = write_ome(tmp_path / "a.tif", nuclei())
    assert np.array_equal(
        read_seeds(segment_files(path, tmp_path / "out", Threshold()).table, open_stack(path)), CENTRES
    )


@needs_real_files
@pytest.mark.parametrize("name", ["cells.xml", "cells_two_types.xml", "generated_fiji_results.csv"])
def test_real_files_give_all_their_points(name):
    text = (path := REAL_FILES / "points" / name).read_text()
    points = read_seeds(path, Stack(np.broadcast_to(np.uint8(0), (5000,) * 3)))
    assert len(points) == (text.count("<Marker>") or text.count("\n") - 1)

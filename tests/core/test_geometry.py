import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.grid import Grid, Tiling, centres, overlapping
from rsretrieval_gui.core.positions import format_position, parse_position
from rsretrieval_gui.core.shapes import Box, Patch, Tile

boxes = st.builds(Box, *[st.integers(-50, 50)] * 2, *[st.integers(1, 60)] * 2)
grids = st.builds(Grid, *[st.integers(1, 900)] * 2, *[st.floats(8, 70)] * 2)


def shape(box):
    return shapely.box(box.col, box.row, box.right, box.bottom)


@given(boxes, boxes)
def test_boxes_meet_as_shapely_says(one, other):
    area, shared = shape(one).intersection(shape(other)).area, one.intersection(other)
    assert area == (shape(shared).area if shared else 0)
    assert overlapping(np.array([one]), other)[0] == (area > 0)


@given(boxes, st.integers(5, 70), st.integers(5, 70))
def test_the_pieces_of_a_box_fill_it_once(box, width, height):
    covered = np.zeros((box.height, box.width), int)
    for piece in box.split(width, height):
        assert piece.width <= width and piece.height <= height
        covered[piece.within(box)] += 1
    assert (covered == 1).all()


@given(st.text(min_size=1), boxes)
def test_an_id_names_its_tile_whatever_the_scene_is_called(scene, box):
    tile = Tile(scene, box)
    assert Tile.from_id(tile.id) == tile
    assert tile.patch.box == box


@pytest.mark.parametrize("text", ["", "1,2,3", "a,b,c,d", "0,0,0,5", "0,0,inf,5", "nan,0,5,5"])
def test_what_is_no_box_is_refused(text):
    with pytest.raises(RetrievalError, match="box"):
        Box.parse(text)


@pytest.mark.parametrize("last", [(), ((np.nan, 1),), ((1e300, 1),)])
def test_what_is_no_outline_is_refused(last):
    with pytest.raises(RetrievalError, match="three or more corners"):
        Patch("scene", ((0, 0), (5, 0), *last))


@pytest.mark.parametrize("sizes", [(64, 128), (4, 4), (5000, 100), (64, 0)])
def test_a_tiling_with_gaps_or_of_absurd_size_is_refused(sizes):
    with pytest.raises(RetrievalError, match="tile"):
        Tiling(*sizes)


@given(grids, st.floats(0.2, 12), st.floats(0.2, 12), st.floats(0.1, 1))
def test_a_window_grid_covers_every_cell_and_no_more(grid, width, height, step):
    covered = np.zeros((grid.cells.height, grid.cells.width), bool)
    windows = grid.sliding((width, height), step).windows()
    assert len(np.unique(windows, axis=0)) == len(windows)
    for window in map(Box._make, windows.tolist()):
        assert window.intersection(grid.cells) == window
        covered[window.within(grid.cells)] = True
    assert covered.all()


@given(grids, st.floats(1, 5))
def test_a_windows_pixels_lead_back_to_it(grid, side):
    for window in map(Box._make, grid.sliding((side, side), 1).windows()[-40:].tolist()):
        box = grid.box(window)
        assert box.intersection(Box(0, 0, grid.width, grid.height)) == box
        assert grid.window(box) == window


@given(grids, boxes, st.floats(1, 6))
def test_a_window_grid_finds_what_brute_force_does(grid, box, side):
    sliding = grid.sliding((side, side), 0.5)
    windows = sliding.windows()
    assert np.array_equal(sliding.touching(box).windows(), windows[overlapping(windows, box)])
    distances = np.linalg.norm(centres(windows) - box.centre, axis=1)
    assert distances[sliding.nearest(np.array([box.centre]))[0]] == pytest.approx(distances.min())


@given(grids, boxes)
def test_a_windows_area_is_its_part_in_the_scene(grid, window):
    scene = shapely.box(0, 0, grid.width / grid.cell_width, grid.height / grid.cell_height)
    expected = scene.intersection(shape(window)).area
    assert grid.area(np.array([window]))[0] == pytest.approx(expected)


@given(st.floats(-180, 180), st.floats(-90, 90))
def test_a_shown_position_can_be_typed_back(lon, lat):
    assert parse_position(format_position((lon, lat))) == pytest.approx((lon, lat), abs=1e-5)


@pytest.mark.parametrize(
    "text",
    ["33.5, -118.25", " 33.5 \u2212118.25 ", "118.25w 33.5n", "33°30'N; 118° 14' 60\" W"],
)
def test_positions_are_read_as_people_write_them(text):
    assert parse_position(text) == pytest.approx((-118.25, 33.5))


@pytest.mark.parametrize("text", ["", "33.5", "95, 10", "10, 190", "10 N 20 S", "10 E 20 W"])
def test_what_is_no_position_is_refused(text):
    with pytest.raises(RetrievalError, match="not a position"):
        parse_position(text)

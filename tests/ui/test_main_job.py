import json
import math

import numpy as np
import rasterio
from PIL import Image
from PySide6.QtCore import QRectF
from PySide6.QtTest import QTest
from rasterio.warp import transform
from ui.analyst import OPTICAL


def test_from_a_dropped_scene_to_exports_and_back_next_week(
    newcomer, sample, example, weights, tmp_path
):
    analyst, grid = newcomer, newcomer.grid
    analyst.drop(sample.optical)
    analyst.wait()
    assert analyst.session.project.path.is_relative_to(tmp_path / "documents")
    assert analyst.window.indexer.shares == {OPTICAL: 1}

    analyst.search(OPTICAL, example)
    drawn = analyst.query.patches[0].box
    assert np.allclose(drawn, example, atol=3)
    assert [sample.class_at(tile.box) for tile in analyst.tiles[:4]] == ["suburb"] * 4
    assert all(math.dist(t.box.centre, drawn.centre) > drawn.width / 2 for t in analyst.tiles)

    # A click on a hit flies the map to it.
    analyst.click_row(grid, 1)
    analyst.wait()
    seen = analyst.canvas(OPTICAL).view.viewRect()
    assert seen.adjusted(-1, -1, 1, 1).contains(QRectF(*analyst.tiles[1].box))
    assert seen.height() < 0.7 * sample.height

    # Marks re-rank what is to come, and nothing up to the tile under the cursor.
    under_cursor = grid.visualRect(analyst.hits.index(7)).center()
    QTest.mouseMove(grid.viewport(), under_cursor)
    on_screen, before = grid.viewport().mapToGlobal(under_cursor), analyst.tiles
    analyst.press("R", "Right", "W")
    analyst.wait()
    assert (analyst.query.relevant, analyst.query.wrong) == ((before[1],), (before[3],))
    assert analyst.tiles[:8] == before[:8]
    assert analyst.tiles[8:] != before[8:]
    assert grid.indexAt(grid.viewport().mapFromGlobal(on_screen)).row() == 7

    analyst.press("Ctrl+Z")
    analyst.wait()
    assert (analyst.query.relevant, analyst.query.wrong) == ((before[1],), ())
    analyst.press("F5")
    assert analyst.tiles[0] == before[1]

    # A click on the map selects the hit.
    analyst.press("F")
    analyst.click_map(OPTICAL, analyst.tiles[2].box.centre)
    assert analyst.hits.current.tile == analyst.tiles[2]

    analyst.will_pick(tmp_path / "mosaic")
    analyst.press("Ctrl+E")
    analyst.will_pick(tmp_path / "hits.geojson")
    analyst.press("Ctrl+Shift+E")
    analyst.wait()
    with Image.open(tmp_path / "mosaic.png") as mosaic:
        assert min(mosaic.size) > 400
    features = json.loads((tmp_path / "hits.geojson").read_text())["features"]
    assert [feature["properties"]["id"] for feature in features] == [t.id for t in analyst.tiles]
    with rasterio.open(sample.optical) as scene:
        ring = np.array(features[2]["geometry"]["coordinates"][0])
        cols, rows = ~scene.transform @ np.array(transform("EPSG:4326", scene.crs, *ring.T))
    box = analyst.tiles[2].box
    bounds = cols.min(), rows.min(), cols.max(), rows.max()
    assert np.allclose(bounds, (box.col, box.row, box.right, box.bottom), atol=0.5)

    analyst.press("+", "M")
    query, tiles, seen = analyst.query, analyst.tiles, analyst.canvas(OPTICAL).view.viewRect()
    analyst.restart()
    assert (analyst.query, analyst.tiles) == (query, tiles)
    assert set(analyst.window.layers.heat.overlays) == set(tiles)
    again = analyst.canvas(OPTICAL).view.viewRect()
    assert (again.center() - seen.center()).manhattanLength() < 2
    assert np.isclose(again.height(), seen.height(), rtol=0.02)

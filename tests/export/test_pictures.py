import base64
import io
from html.parser import HTMLParser

import numpy as np
import pytest
from PIL import Image, ImageDraw, PdfParser
from skimage.color import rgb2lab

from rsretrieval_gui.core.arrays import Pixels
from rsretrieval_gui.core.shapes import Box, Patch
from rsretrieval_gui.core.steps import run
from rsretrieval_gui.core.surface import Surface
from rsretrieval_gui.core.work import Work
from rsretrieval_gui.engine.answers.exports import export
from rsretrieval_gui.engine.answers.score_layer import score_layers
from rsretrieval_gui.engine.answers.sites import find_sites, suggest_threshold
from rsretrieval_gui.export import mosaic
from rsretrieval_gui.export.cards import SIDE, spotlit
from rsretrieval_gui.export.colours import colour_map, heat_colours, overlay
from rsretrieval_gui.export.lettering import UNASSIGNED, Lettering


def grey(rows, cols):
    return Pixels(np.full((3, rows, cols), 100, np.uint8), np.ones((rows, cols), bool))


def test_the_colour_map_lightens_evenly():
    colours = colour_map(np.r_[np.linspace(0, 1, 16), np.nan])
    steps = np.diff(rgb2lab(colours[None, :-1, :3])[0, :, 0])
    assert steps == pytest.approx(steps.mean(), rel=0.2) and steps.mean() > 4
    assert colours[:, 3].tolist() == [255] * 16 + [0]


def test_heat_lands_on_its_own_pixels():
    surface = Surface("a", Box(100, 200, 80, 40), np.array([[0, 0, 1, np.nan]]))
    row = overlay(grey(10, 50), Box(110, 200, 100, 20), surface, 1).rgb[:, 5].T
    high = colour_map(np.ones(1))[0, :3]
    assert (row[:10] == 100).all() and (row[20:25] == high).all() and (row[25:] == 100).all()
    assert (np.diff(row[14:20, 1].astype(int)) > 0).all()


def test_the_weak_end_of_a_heatmap_is_transparent():
    strength = heat_colours(np.array([np.nan, 0, 0.3, 0.6, 1]))[:, 3].tolist()
    assert strength[:3] == [0, 0, 0] and 0 < strength[3] < strength[4] == 255


def test_a_polygon_query_shows_its_shape():
    triangle = Patch("a", ((10, 10), (50, 10), (10, 50)))
    lit = spotlit(grey(20, 20), triangle.box, triangle).rgb[0]
    assert lit[2, 2] == 100 > lit[17, 17]


def test_the_mosaic_shows_the_hits_in_order_with_their_marks(search, picture, tmp_path):
    first = search("utm")
    results = search("utm", top=7, relevant=(first.hits[1].tile,), wrong=(first.hits[0].tile,))
    sheet = Image.open(*run(export(results, tmp_path / "hits.png")))
    for number, tile in enumerate([hit.tile for hit in results.hits] + [first.hits[0].tile]):
        row, col = divmod(number, 5)
        x = mosaic.MARGIN + col * (SIDE + mosaic.GAP)
        y = mosaic.MARGIN + mosaic.HEADER + row * (SIDE + mosaic.CAPTION)
        card = sheet.crop((x, y, x + SIDE, y + SIDE))
        source = picture[:, *tile.box.within(Box(0, 0, 384, 384))].transpose(1, 2, 0)
        assert np.abs(np.asarray(card.reduce(4), int) - source)[16:-2, 2:-2].mean() < 3
        edge = "#" + bytes(card.getpixel((1, 100))).hex()
        marks = [mark for mark, colour in mosaic.MARK_COLOURS.items() if colour == edge]
        assert marks == {0: ["relevant"], 7: ["wrong"]}.get(number, [])


def test_the_pdf_has_a4_pages(search, tmp_path):
    results = search("utm", "rotated", top=30)
    (path,) = run(export(results, tmp_path / "hits.pdf", heatmaps=True))
    with PdfParser.PdfParser(str(path)) as pdf:
        sizes = [pdf.read_indirect(page)[b"MediaBox"][2:] for page in pdf.pages]
    assert sizes == [pytest.approx([595, 842], abs=1)] * 2


def written(text, room=1e9):
    image = Image.new("L", (400, 40))
    Lettering(20, "white").write(ImageDraw.Draw(image), 0, 28, text, room)
    return image


def test_a_long_name_is_cut_to_fit():
    assert 150 < written("S1A_IW_GRDH_\n" * 300, 200).getbbox()[2] <= 200


@pytest.mark.parametrize("letters", ["Жя", "东京"])
def test_other_scripts_are_not_drawn_as_blanks(letters):
    if written(letters[0]) == written(UNASSIGNED):
        pytest.skip("the system has no font for this script")
    assert written(f"a{letters}") != written(f"a{letters[::-1]}")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def test_the_report_is_whole_and_keeps_text_as_text(search, project, unlocated, tmp_path):
    name, note = "</title><script>a</script>", '<img src="x"> {{ 7 * 7 }}'
    results = search("utm", unlocated, "chips", top=8, wrong=(search("utm").hits[0].tile,))
    work = Work(searches={name: results.query}, notes={results.hits[0].tile.id: note})
    layers = run(score_layers(results))
    sites = find_sites(layers, project.scenes, suggest_threshold(layers))
    page = Page(
        *run(
            export(
                results, tmp_path / "report.html", threshold=suggest_threshold(layers), work=work
            )
        )
    )
    for text in (name, note, f"{len(sites)} sites", "1 wrong", f"{unlocated}.png"):
        assert text in page.text
    assert "script" not in dict(page.tags)
    links = [tag[key] for _, tag in page.tags for key in ("src", "href") if key in tag]
    assert len(links) == 1 + 2 + 8 + 1  # The query, the overviews, the hits and the wrong one.
    for link in links:
        Image.open(
            io.BytesIO(base64.b64decode(link.removeprefix("data:image/jpeg;base64,")))
        ).load()

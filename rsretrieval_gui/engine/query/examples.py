"""What is sought: shapes drawn on the project's scenes, or an image file from outside it."""

from typing import NamedTuple

from rsretrieval_gui.core.arrays import Floats
from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.core.query import Query
from rsretrieval_gui.core.shapes import Box, Patch
from rsretrieval_gui.engine.index.feature_map import EmptyPatchError, box_inside
from rsretrieval_gui.engine.index.index import Index
from rsretrieval_gui.engine.index.scale import Scale
from rsretrieval_gui.engine.query.example_image import describe_example
from rsretrieval_gui.imagery import Scene


class Example(NamedTuple):
    scene: Scene
    """One of the project's, or an image file from outside it."""
    patch: Patch

    @property
    def box(self) -> Box:
        """The part that lies in the scene."""
        return box_inside(self.scene, self.patch)

    def size_at(self, resolution: float | None) -> tuple[float, float]:
        """Its width and height in pixels of `resolution` metres; as drawn where that is unknown."""
        box, size = self.box, self.scene.georef.pixel_size
        if resolution and size and not self.scene.chips:
            return box.width * size[0] / resolution, box.height * size[1] / resolution
        return box.width, box.height

    def embed(self, index: Index, scale: Scale) -> Floats:
        return index.map_of(self.scene).embed(self.patch, scale)


def coarsest_first(example: Example) -> tuple[float, int, str]:
    """The first example sets the scale and the reference, whatever order they were drawn in."""
    scene = example.scene
    return -(Scale.of(scene).resolution or 0), -scene.width * scene.height, scene.name


def drawn(index: Index, patch: Patch) -> Example:
    return Example(index[patch.scene].scene, patch)


def examples_of(index: Index, query: Query) -> tuple[list[Example], list[str]]:
    """The examples that can be used, and a note on each that now lies outside its scene."""
    examples, notes = [], []
    for example in (drawn(index, patch) for patch in query.patches):
        try:
            box_inside(*example)
            examples.append(example)
        except EmptyPatchError as error:
            notes.append(str(error))
    if query.image:
        image = describe_example(index, query.image, query.image_modality)
        examples.append(Example(image, Patch(image.name, query.image_outline or image.box.corners)))
    if not examples:
        raise RetrievalError(
            " ".join(notes) or "There is no query: draw a patch, or name an image."
        )
    return examples, [f"{note} That example is not used." for note in notes]

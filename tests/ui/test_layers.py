import numpy as np
from ui.analyst import OPTICAL

from rsretrieval_gui.ui.layers.layer import Layer


class Red(Layer):
    def paint(self, frame):
        frame.painter.fillRect(frame.screen, "red")


def test_order_visibility_and_opacity_decide_what_is_seen(analyst):
    layers, viewport = analyst.window.layers, analyst.canvas(OPTICAL).viewport()

    def seen():
        analyst.wait()
        image = viewport.grab().toImage()
        return np.array(image.pixelColor(image.rect().center()).getRgb()[:3])

    seen()  # This asks for the imagery.
    ground, red = seen(), Red(layers)
    layers.add(red)
    np.testing.assert_array_equal(seen(), (255, 0, 0))
    red.opacity = 0.5
    np.testing.assert_allclose(seen(), np.mean([ground, (255, 0, 0)], 0), atol=2)
    red.opacity = 1
    layers.order = (red, *layers.order[:-1])
    np.testing.assert_array_equal(seen(), ground)
    layers.imagery.visible = False
    np.testing.assert_array_equal(seen(), (255, 0, 0))

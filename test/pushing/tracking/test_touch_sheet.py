import io

import cv2
import numpy as np
import pytest

from simreal_ros import Rig
from simreal_ros.pushing.tracking import layout, printing

PIXELS = 5000  # a metre


@pytest.mark.parametrize("paper", printing.PAPERS)
def test_the_crosses_lie_where_the_fit_has_them_from_the_sheets_two_lines(paper):
    rig, picture = Rig.load("so101"), io.BytesIO()
    printing.pages(rig, paper)[2].savefig(picture, format="png", dpi=127)
    ink = 255 - cv2.imdecode(np.frombuffer(picture.getvalue(), np.uint8), cv2.IMREAD_GRAYSCALE)
    cut = ink[:150].sum(axis=1).argmax()
    line = ink[cut : cut + 100].sum(axis=0).argmax()
    for x, y in layout.touch_marks(rig).values():
        row, column = cut + round((layout.cut_line(rig) - y) * PIXELS), line + round(x * PIXELS)
        near = ink[row - 20 : row + 21, column - 20 : column + 21]
        middle = near.sum(axis=0).argmax(), near.sum(axis=1).argmax()
        assert middle == pytest.approx((20, 20), abs=1.5)
        assert min(row, column, *np.subtract(ink.shape, (row, column))) > 0.02 * PIXELS

"""PNG, JPEG and BMP, which matter as numbered planes."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image
import PIL.ImageMode
from numpy.typing import NDArray

from cytoteach.io.image import Image, Index


def read(path: Path, closing: ExitStack) -> list[Image]:
    with PIL.Image.open(path) as picture:
        mode, (width, height) = PIL.ImageMode.getmode(picture.mode), picture.size
    colours = len(mode.bands) if len(mode.bands) > 1 else 0

    def fetch(index: Index) -> NDArray[Any]:
        with PIL.Image.open(path) as picture:
            return np.asarray(picture)[index]

    axes, shape = ("YXS", (height, width, colours)) if colours else ("YX", (height, width))
    return [Image(axes, shape, np.dtype(mode.typestr), fetch, chunk=shape)]

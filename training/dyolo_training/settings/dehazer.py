"""The keys of a dehazer's recipe."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from dyolo_training.settings.common import BaseRecipe, Fraction, LoaderSettings, Range, Section
from dyolo_training.settings.detector import Classes

Side = Annotated[int, Field(ge=32)]
Kernel = Literal[1, 3, 5, 7]


class AodNetwork(Section):
    """AOD-Net's five convolutions. The defaults are Table 1."""

    width: PositiveInt = 3
    kernels: tuple[Kernel, Kernel, Kernel, Kernel, Kernel] = (1, 3, 5, 7, 3)
    dilations: Annotated[tuple[PositiveInt, ...], Field(min_length=5, max_length=5)] = (1, 1, 1, 1, 1)


class HazeSource(Section):
    path: Path  # relative to --data: a directory of clear images, unless `paired` or `showing` is set
    paired: bool = False  # RESIDE's hazy and clear directories, which get no synthetic haze
    showing: Classes = ()  # a labelled dataset, of which the images with one of these classes are used


class Haze(Section):
    airlight: Range = (180, 255)
    density: Range = (0.1, 0.9)  # optical depth of the farthest part of the scene


class DehazerRecipe(BaseRecipe):
    kind: Literal["dehazer"]
    input_size: tuple[Side, Side]  # height and width at which K is estimated, in training and inference
    network: AodNetwork = AodNetwork()
    sources: tuple[HazeSource, ...] = Field(min_length=1)
    samples: LoaderSettings = LoaderSettings()
    haze: Haze = Haze()
    structure: Fraction = 0.0  # alpha of equation 14: the weight of MS-SSIM against L2

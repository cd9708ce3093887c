"""Normalisation of class names, so that they match across models and datasets."""

import re
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

_COCO_CLASS_LIST = (
    "person,bicycle,car,motorcycle,airplane,bus,train,truck,boat,traffic light,fire hydrant,stop sign,"
    "parking meter,bench,bird,cat,dog,horse,sheep,cow,elephant,bear,zebra,giraffe,backpack,umbrella,handbag,"
    "tie,suitcase,frisbee,skis,snowboard,sports ball,kite,baseball bat,baseball glove,skateboard,surfboard,"
    "tennis racket,bottle,wine glass,cup,fork,knife,spoon,bowl,banana,apple,sandwich,orange,broccoli,carrot,"
    "hot dog,pizza,donut,cake,chair,couch,potted plant,bed,dining table,toilet,tv,laptop,mouse,remote,"
    "keyboard,cell phone,microwave,oven,toaster,sink,refrigerator,book,clock,vase,scissors,teddy bear,"
    "hair drier,toothbrush"
)
COCO_CLASSES = tuple(_COCO_CLASS_LIST.split(","))

_CLASS_ALIASES = {
    "person": ("people", "persons", "pedestrian", "pedestrians"),
    "bicycle": ("bicycles", "bike", "bikes"),
    "car": ("cars", "automobile"),
    "motorbike": ("motorbikes", "motor bike", "motorcycle", "motorcycles", "motor cycle", "motor"),
    "bus": ("buses",),
    "truck": ("trucks", "lorry"),
}
_CANONICAL_NAMES = {alias: name for name, aliases in _CLASS_ALIASES.items() for alias in aliases}
_CONFUSABLE_CLASSES = {"bus": "car", "truck": "car", "motorbike": "bicycle"}


def normalise_class_name(name: str) -> str:
    """Return person, bicycle, car, motorbike, bus or truck if `name` is an alias of that class.

    Any other `name` is returned in lower case, with single spaces between its words.
    """
    normalised_name = re.sub(r"[\s_-]+", " ", name.casefold()).strip()
    return _CANONICAL_NAMES.get(normalised_name, normalised_name)


@lru_cache
def get_class_group_ids(class_names: tuple[str, ...]) -> NDArray[np.int64]:
    """Return a group id for each of `class_names`. Classes that a detector confuses share an id."""
    group_names = [_CONFUSABLE_CLASSES.get(name, name) for name in map(normalise_class_name, class_names)]
    return np.array([group_names.index(name) for name in group_names])


@lru_cache
def find_class_mask(class_names: tuple[str, ...], normalised_name: str) -> NDArray[np.bool_]:
    """Return True for each of `class_names` that is an alias of `normalised_name`."""
    return np.array([normalise_class_name(name) == normalised_name for name in class_names])

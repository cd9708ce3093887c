"""The keys of a detector's recipe."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, NonNegativeFloat, PositiveFloat, PositiveInt, model_validator

from dyolo_ros.model_files.class_names import normalise_class_name
from dyolo_training.settings.common import (
    BaseRecipe,
    Fraction,
    LoaderSettings,
    PositiveRange,
    Range,
    Section,
    Validation,
)
from dyolo_training.settings.networks import CompactNetwork, DistillationSettings, Network


def _normalise_class_names(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(normalise_class_name, names)))


Side = Annotated[int, Field(ge=64, multiple_of=32)]
Classes = Annotated[tuple[str, ...], AfterValidator(_normalise_class_names)]


class Source(Section):
    path: Path  # a labelled dataset, relative to --data
    split: str | None = None  # by default the dataset's training split
    share: PositiveFloat = 1.0  # sampling weight, relative to the other sources
    close_ups: bool = False  # downscale its objects to `samples.object_size`
    hazy: bool = False  # true for real adverse weather, which gets no synthetic fog
    labelled: bool = True  # false for a directory of images without labels, which needs `teacher.model`
    soft_labels: bool = False  # train on the `score` of each box of a COCO file, as `dyolo label` writes it
    other_classes: Literal["refuse", "skip"] = "refuse"  # `skip` also drops images with only those


class Samples(LoaderSettings):
    # The side length of a crop around an object, or its height and width. Null gives whole images.
    crop: Side | tuple[Side, Side] | None = 256
    mosaic: Fraction = 0.6  # probability that a sample is a mosaic of four images
    zoom: PositiveRange = (0.75, 1.9)  # scale of street scenes, relative to the scale of inference
    object_size: PositiveRange = (24, 230)  # pixels, for close-ups
    rarity: Fraction = 0.5  # class balancing: 0 keeps the class frequencies, and 1 makes them equal
    whole_frames_from: Fraction = 0.9  # the progress from which frames of `input_size` replace crops
    near: Fraction = 0.0  # probability that a sample shows one object that fills or exceeds the view
    padded: Fraction = 0.0  # probability that a sample has the letterbox padding of another aspect ratio
    dehazed: Fraction = 0.0  # the fraction of each batch that passes through `dehazer` first
    uses: PositiveInt = 1  # steps per loaded batch, mirrored every second time, if loading limits a GPU


class Weather(Section):
    fog: Fraction = 0.65  # probability that a sample is fogged
    depth: Literal["road", "centred"] = "road"  # `centred` is D-YOLO's equation 6, with nothing added
    airlight: Range = (110, 240)
    density: Range = (0.2, 2.2)  # optical depth at the horizon, or with `centred` the paper's beta
    lamps: Fraction = 0.4  # probability that a vehicle's lamps glow through road fog
    rain: Fraction = 0.0  # probability of streaks, with or without fog
    monochrome: Fraction = 0.1
    lens: Fraction = 0.0  # probability of water or dirt on the lens
    blur: Fraction = 0.0  # probability of defocus or motion blur


class DetectorValidation(Validation):
    sources: tuple[Path, ...] = ()  # labelled datasets for validation only, relative to --data


class LossWeights(Section):
    box: NonNegativeFloat = 7.5
    classes: NonNegativeFloat = 1.0
    distribution: NonNegativeFloat = 1.5  # compact and yolov8 only
    objectness: NonNegativeFloat = 1.0  # yolov5 only


class DetectorRecipe(BaseRecipe):
    kind: Literal["detector"] = "detector"
    classes: Classes = ("person", "bicycle", "car", "motorbike", "bus", "truck")  # [] takes the sources'
    input_size: tuple[Side, Side] = (384, 640)  # height and width of the exported model
    min_score: Fraction = 0.3  # the exported model's default threshold
    dehazer: str = "aod-net"  # the dehazer that preprocesses the exported model's input
    dehaze_up_to: Fraction = 0.0  # the visibility up to which `--dehaze auto` uses it: 1 is always
    network: Network = CompactNetwork()
    pretrained: bool = True  # timm backbones start from the hub's ImageNet weights
    teacher: DistillationSettings | None = None
    sources: tuple[Source, ...] = Field(min_length=1)
    samples: Samples = Samples()
    weather: Weather = Weather()
    loss: LossWeights = LossWeights()
    validation: DetectorValidation = DetectorValidation()

    @model_validator(mode="after")
    def _check_unlabelled_sources(self) -> "DetectorRecipe":
        unlabelled = [source.path for source in self.sources if not source.labelled]
        if unlabelled and not (self.teacher and self.teacher.model):
            raise ValueError(f"the source {unlabelled[0]} has `labelled: false`, which needs teacher.model")
        return self

"""The keys of every recipe."""

from typing import Annotated, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)


def _validate_range(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError(f"expected [minimum, maximum], got {list(bounds)}")
    return bounds


Fraction = Annotated[float, Field(ge=0, le=1)]
Range = Annotated[tuple[NonNegativeFloat, NonNegativeFloat], AfterValidator(_validate_range)]
PositiveRange = Annotated[tuple[PositiveFloat, PositiveFloat], AfterValidator(_validate_range)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class LoaderSettings(Section):
    batch: PositiveInt = 16  # for each training process
    cache_gb: NonNegativeFloat = 4.0  # decoded images kept in memory; several loading processes share them
    workers: NonNegativeInt = 0  # loading processes; 0 loads in the training process


class Optimiser(Section):
    method: Literal["adamw", "muon", "sgd"] = "adamw"  # SGD has Nesterov momentum, and sums a batch's loss
    rate: PositiveFloat = 3e-3
    backbone_rate: PositiveFloat = 8e-4
    transformer_rate: PositiveFloat = 1.5e-4  # of a transformer's last block; earlier blocks get less
    frozen: tuple[str, ...] = ()  # layers of the network, by name, that keep their initial weights
    frozen_statistics: bool = False  # every batch normalisation keeps its initial mean and variance
    weight_decay: NonNegativeFloat = 0.03
    warm_up: Fraction = 0.01  # the fraction of the run over which the learning rate rises
    decay_from: Fraction = 0.3  # the progress from which the learning rate decays to zero
    decay: Literal["linear", "cosine"] = "linear"
    averaging: Fraction = 0.998  # decay of the weights' moving average, which is exported


class Validation(Section):
    held_out: Annotated[float, Field(ge=0, le=0.5)] = 0  # the validation fraction of each source
    times: PositiveInt = 4  # validations per run, evenly spaced, with the last at its end


class BaseRecipe(Section):
    name: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]  # of the exported files; by default the recipe's
    minutes: PositiveFloat | None = None  # the run ends at whichever limit comes first
    epochs: PositiveFloat | None = None  # an epoch is as many samples as the sources have images
    seed: NonNegativeInt = 0
    start_from: str | None = None  # a shipped model's name, an exported file or a run's directory
    optimiser: Optimiser = Optimiser()
    validation: Validation = Validation()

    @model_validator(mode="after")
    def _validate_limit(self) -> "BaseRecipe":
        if not (self.minutes or self.epochs):
            raise ValueError("expected a limit in minutes or epochs, got neither")
        return self

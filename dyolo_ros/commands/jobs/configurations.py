"""The combinations of models and settings that `dyolo eval` compares."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import product
from pathlib import Path

from dyolo_ros.choices import Backend, Dehaze
from dyolo_ros.commands.options import open_pipeline
from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.evaluator import ModelEvaluation

MAX_COMBINATION_COUNT = 12


@contextmanager
def open_model_evaluations(
    models: list[str] | None,
    class_names: list[str] | None,
    dehaze_modes: list[Dehaze] | None,
    backends: list[Backend] | None,
    min_scores: list[float] | None,
    *,
    tracking: bool,
    class_min_scores: str = "",
    input_size: str | None = None,
) -> Iterator[list[ModelEvaluation]]:
    """Open a pipeline for every combination of `models`, `dehaze_modes`, `backends` and `min_scores`.

    None selects an option's default. Each evaluation is named after its model and the settings that vary.

    Raises:
        InputError: `class_names` does not have one entry per model, or there are more than
            `MAX_COMBINATION_COUNT` combinations.
    """
    models = models or ["default"]
    if class_names and len(class_names) != len(models):
        raise InputError(
            f"--class-names must be given once for each --model: expected {len(models)}, "
            f"got {len(class_names)}; use '' for a model whose file has class names"
        )
    class_names_by_model = dict(zip(models, class_names or [""] * len(models), strict=True))
    display_names = {model: Path(model).stem for model in models}
    if len(set(display_names.values())) < len(display_names):
        display_names = {model: model for model in models}
    unique_modes = dict.fromkeys(dehaze_modes or [Dehaze.AUTO])
    unique_backends = dict.fromkeys(backends or [Backend.AUTO])
    unique_scores: list[float | None] = [*dict.fromkeys(min_scores or [])] or [None]
    combinations = list(product(display_names, unique_modes, unique_backends, unique_scores))
    if len(combinations) > MAX_COMBINATION_COUNT:
        raise InputError(
            f"expected at most {MAX_COMBINATION_COUNT} combinations of --model, --dehaze, --backend and "
            f"--min-score, got {len(combinations)}"
        )

    with ExitStack() as stack:
        evaluations = []
        for model, mode, backend, min_score in combinations:
            settings = (
                (f"dehaze {mode}", unique_modes),
                (str(backend), unique_backends),
                (f"min-score {min_score}", unique_scores),
            )
            name = ", ".join(
                [display_names[model], *(label for label, values in settings if len(values) > 1)]
            )
            pipeline = stack.enter_context(
                open_pipeline(
                    model,
                    mode,
                    backend,
                    min_score,
                    class_names_by_model[model],
                    class_min_scores=class_min_scores,
                    input_size=input_size,
                )
            )
            evaluations.append(ModelEvaluation(name, pipeline, tracking=tracking))
        yield evaluations

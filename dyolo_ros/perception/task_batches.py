"""Grouping of inference tasks into batches, and the inference and NMS of one batch."""

from collections.abc import Iterator, Sequence

from dyolo_ros.model_files.loader import Model
from dyolo_ros.perception.inference.output_validation import validate_finite_output
from dyolo_ros.perception.inference_task import InferenceTask


def split_into_batches(tasks: Sequence[InferenceTask]) -> Iterator[list[InferenceTask]]:
    """Yield lists of the `tasks` that share a detector, each within that detector's batch size."""
    for detector in dict.fromkeys(task.detector for task in tasks):
        group = [task for task in tasks if task.detector is detector]
        for start_index in range(0, len(group), detector.batch_size):
            yield group[start_index : start_index + detector.batch_size]


def run_batch(tasks: Sequence[InferenceTask], model: Model, *, keep_raw_output: bool) -> None:
    """Run `tasks` on their common detector of `model`, and store the detections or the exception in each."""
    detector = tasks[0].detector
    try:
        outputs = detector([task.network_input for task in tasks])
    except Exception as error:
        for task in tasks:
            task.outcome = error
        return
    for task, output in zip(tasks, outputs, strict=True):
        try:
            task.stage_timer.record_stage("inference")
            validate_finite_output(output, detector.runner.backend, model.name)
            if keep_raw_output:
                task.raw_output = output.copy()  # the runner reuses its output buffer
            task.outcome = task.decode_output(output, model.metadata.class_names, task.thresholds)
            task.stage_timer.record_stage("nms")
        except Exception as error:
            task.outcome = error

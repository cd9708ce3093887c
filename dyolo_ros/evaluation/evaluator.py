"""The evaluation loop, which runs several model configurations on the same frames."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from dyolo_ros.bags.frame_reader import NANOSECONDS_PER_SECOND, BagFrame
from dyolo_ros.bags.skip_counter import SkipCounter
from dyolo_ros.errors import FrameError, InputError
from dyolo_ros.evaluation.activity import CameraActivity
from dyolo_ros.evaluation.class_mapping import ClassMapping
from dyolo_ros.evaluation.datasets.dataset import LabelledImage
from dyolo_ros.evaluation.disagreement import find_disagreements
from dyolo_ros.evaluation.metrics.average_precision import MIN_SCORE
from dyolo_ros.evaluation.metrics.matching import match_detections
from dyolo_ros.evaluation.report.error_gallery import ErrorGallery
from dyolo_ros.evaluation.report.event_galleries import EventGalleries
from dyolo_ros.evaluation.sources import Sample
from dyolo_ros.imaging.image_decoder import DecodedImage
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.inference_task import InferenceTask
from dyolo_ros.perception.pipeline import Pipeline
from dyolo_ros.perception.stream import Stream
from dyolo_ros.prefetch import prefetch_items

_SCENE_DURATION_NS = NANOSECONDS_PER_SECOND  # bag frames in one such interval are one scene in the gallery


class ModelEvaluation:
    """One model configuration and its accumulated results."""

    def __init__(self, name: str, pipeline: Pipeline, *, tracking: bool) -> None:
        self.name, self.pipeline, self.tracking = name, pipeline, tracking
        self._streams: dict[str, Stream] = defaultdict(lambda: Stream(pipeline, tracking=tracking))
        self.latency_seconds = array("d")  # per processed frame
        self.stage_seconds: dict[str, float] = defaultdict(float)
        self.detection_counts: dict[str, int] = defaultdict(int)  # by class name
        self.thresholded_detections: list[Detections] = []  # per scored frame, at the operating threshold
        self.ap_detections: list[Detections] = []  # per scored frame, at MIN_SCORE
        self.confusion_counts = Counter[tuple[str, str]]()  # by (labelled class, detected class)

    def process_sample(self, sample: Sample, image: DecodedImage) -> tuple[Detections, InferenceTask]:
        """Return the detections that the node would publish for `sample`, and their inference task.

        Bag frames share one `Stream` per camera. A dataset image gets a new one, without tracking.
        """
        if sample.bag_frame:
            stream = self._streams[sample.bag_frame.camera.image]
            prepared_frame = sample.bag_frame.prepare_for_stream(stream)
        else:
            stream = Stream(self.pipeline, tracking=False)
            sample.setup.apply_to_stream(stream)
            prepared_frame = stream.prepare(image, 0)
        # The raw output is thresholded again at MIN_SCORE for AP.
        return stream.process_prepared_frame(prepared_frame, keep_raw_output=True), prepared_frame.task

    def record_detections(self, detections: Detections) -> None:
        """Add the latency and the class counts of one frame's `detections` to the totals."""
        self.latency_seconds.append(sum(detections.seconds.values()))
        for stage, seconds in detections.seconds.items():
            self.stage_seconds[stage] += seconds
        for name in detections.names:
            self.detection_counts[name] += 1


@dataclass
class Timeline:
    """One camera's values per frame, with None for a skipped frame. The fields are JSON keys."""

    seconds: list[float] = field(default_factory=list)  # since the first frame of any camera
    visibility: list[float | None] = field(default_factory=list)
    objects: dict[str, list[int | None]] = field(default_factory=dict)  # detection counts, by configuration
    latency_ms: dict[str, list[float | None]] = field(default_factory=dict)


class Evaluator:
    """Runs all configurations on the same frames. A frame that fails in one is skipped for all.

    Args:
        evaluations: The model configurations, which accumulate their own results.
        class_mapping: The classes to score, or None to measure no accuracy.
        collect_errors: Whether to fill the error and event galleries, which decode at full resolution.
    """

    def __init__(
        self,
        evaluations: Sequence[ModelEvaluation],
        class_mapping: ClassMapping | None,
        *,
        collect_errors: bool,
    ) -> None:
        self.evaluations, self.class_mapping = evaluations, class_mapping
        self.error_galleries = {evaluation: ErrorGallery() for evaluation in evaluations if collect_errors}
        self.labels: list[LabelledImage] = []  # per scored frame
        self.timelines: dict[str, Timeline] = {}  # by image topic
        self.activities: dict[str, CameraActivity] = {}  # by image topic
        self.event_galleries = EventGalleries() if collect_errors else None
        self.skipped = SkipCounter()
        self._start_time_ns: int | None = None

    def evaluate_samples(self, samples: Iterable[Sample]) -> None:
        """Process and score `samples`. Scoring a frame overlaps with inference on the next one.

        Raises:
            InputError: No frame was processed, or there are labels and no frame was scored.
        """
        for sample, result in prefetch_items((sample, self._process_sample(sample)) for sample in samples):
            if isinstance(result, FrameError):
                self.skipped.record_error(sample.name, result)
                self._append_to_timeline(sample, [None] * len(self.evaluations))
                self._record_activity(sample.bag_frame, result, [None] * len(self.evaluations[1:]))
                continue
            model_detections, tasks = zip(*result, strict=True)
            self._append_to_timeline(sample, model_detections)
            self._record_activity(sample.bag_frame, model_detections[0], model_detections[1:])
            for evaluation, detections in zip(self.evaluations, model_detections, strict=True):
                evaluation.record_detections(detections)
            self._score_sample(sample, model_detections, tasks)
        if not self.evaluations[0].latency_seconds or (self.class_mapping and not self.labels):
            raise InputError(
                f"no frame could be {'scored' if self.class_mapping else 'processed'}; {self.skipped}"
            )

    def _process_sample(self, sample: Sample) -> list[tuple[Detections, InferenceTask]] | FrameError:
        if isinstance(sample.decoded_image, FrameError):
            return sample.decoded_image
        try:
            return [
                evaluation.process_sample(sample, sample.decoded_image) for evaluation in self.evaluations
            ]
        except FrameError as error:
            return error

    def _score_sample(
        self, sample: Sample, model_detections: Sequence[Detections], tasks: Sequence[InferenceTask]
    ) -> None:
        if not (self.class_mapping and sample.labels):
            return
        labels = self.class_mapping.map_labels(sample.labels)
        self.labels.append(labels)
        scene_key = sample.bag_frame.log_time_ns // _SCENE_DURATION_NS if sample.bag_frame else sample.name
        for evaluation, detections, task in zip(self.evaluations, model_detections, tasks, strict=True):
            thresholded_detections = self.class_mapping.map_detections(detections)
            matches = match_detections(labels, thresholded_detections)
            ap_detections = evaluation.pipeline.extract_detections(task, MIN_SCORE)
            evaluation.ap_detections.append(self.class_mapping.map_detections(ap_detections))
            evaluation.thresholded_detections.append(thresholded_detections)
            evaluation.confusion_counts.update(matches.get_confusion_pairs())
            if gallery := self.error_galleries.get(evaluation):
                gallery.add_frame(sample.name, scene_key, task.decoded_image, matches)

    def _record_activity(
        self, frame: BagFrame | None, result: Detections | FrameError, others: Sequence[Detections | None]
    ) -> None:
        """Record the first configuration's `result`, and its disagreement with the `others`."""
        if not frame:
            return
        first_name, *other_names = (evaluation.name for evaluation in self.evaluations)
        counts: dict[str, int | None] = dict.fromkeys(other_names)
        unmatched_boxes = {}
        for name, detections in zip(other_names, others, strict=True):
            if detections is not None and not isinstance(result, FrameError):
                only_first, only_other = find_disagreements(result, detections)
                counts[name] = len(only_first) + len(only_other)
                unmatched_boxes[f"from {first_name} but not {name}"] = only_first
                unmatched_boxes[f"from {name} but not {first_name}"] = only_other
        seconds = self.timelines[frame.camera.image].seconds[-1]
        self.activities.setdefault(frame.camera.image, CameraActivity()).add_frame(seconds, result, counts)
        if self.event_galleries:
            self.event_galleries.add_frame(frame, seconds, result, unmatched_boxes)

    def _append_to_timeline(self, sample: Sample, model_detections: Sequence[Detections | None]) -> None:
        if not (frame := sample.bag_frame):
            return
        if self._start_time_ns is None:
            self._start_time_ns = frame.log_time_ns
        timeline = self.timelines.setdefault(frame.camera.image, Timeline())
        timeline.seconds.append(round((frame.log_time_ns - self._start_time_ns) / NANOSECONDS_PER_SECOND, 3))
        first_detections = model_detections[0]
        timeline.visibility.append(
            None if first_detections is None else round(first_detections.visibility, 3)
        )
        for evaluation, detections in zip(self.evaluations, model_detections, strict=True):
            detection_count = None if detections is None else len(detections)
            latency_ms = None if detections is None else round(1000 * sum(detections.seconds.values()), 2)
            timeline.objects.setdefault(evaluation.name, []).append(detection_count)
            timeline.latency_ms.setdefault(evaluation.name, []).append(latency_ms)

"""The accurate detector, applied to several views of an image and combined by weighted box fusion."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from dyolo_ros.errors import BlankFrameError
from dyolo_ros.imaging.image import Image
from dyolo_ros.model_files.class_names import get_class_group_ids
from dyolo_ros.perception.detections import Detections
from dyolo_ros.perception.pipeline import Pipeline
from dyolo_ros.perception.tracking.association import compute_iou_matrix
from dyolo_ros.perception.visibility.estimation import Condition

_CANDIDATE_SCORE_RATIO = 0.2  # of the model's threshold
_SECOND_SIZE_SCALE = 1.5
_INPUT_STRIDE = 32
_MIN_FUSION_IOU = 0.55


class Teacher:
    """Detects boxes down to a fraction of `min_score`. Call `close` to release the backend.

    A model that fuses its views inside its graph runs once. Any other runs plain and mirrored, at its own
    input size and, if its graph is dynamic, at a larger one.

    Args:
        open_pipeline: Opens the model for an input size given as WIDTHxHEIGHT, or for its own if None.
    """

    def __init__(self, open_pipeline: Callable[[str | None], Pipeline]) -> None:
        with ExitStack() as stack:
            pipeline = stack.enter_context(open_pipeline(None))
            self.model, self.min_score, self._pipelines = pipeline.model, pipeline.min_score, [pipeline]
            self._has_fused_views = bool(self.model.metadata.recipe.get("network", {}).get("scales"))
            if self.model.has_dynamic_size and not self._has_fused_views:
                height, width = (
                    round(side * _SECOND_SIZE_SCALE / _INPUT_STRIDE) * _INPUT_STRIDE
                    for side in pipeline.input_size
                )
                self._pipelines.append(stack.enter_context(open_pipeline(f"{width}x{height}")))
            self.close = stack.pop_all().close

    def detect_candidates(self, image: Image) -> Detections:
        """Return the boxes in the upright `image`. Raise `BlankFrameError` if it shows no scene."""
        min_score, width, views = _CANDIDATE_SCORE_RATIO * self.min_score, image.shape[1], []
        for pipeline in self._pipelines:
            views.append(pipeline(image, min_score=min_score))
            if views[0].condition is Condition.BLANK:
                raise BlankFrameError("the frame is blank")
            if self._has_fused_views:
                return views[0]
            mirrored_detections = pipeline(np.ascontiguousarray(image[:, ::-1]), min_score=min_score)
            xyxy = mirrored_detections.xyxy[:, [2, 1, 0, 3]]
            xyxy[:, ::2] = width - xyxy[:, ::2]
            views.append(replace(mirrored_detections, xyxy=xyxy))
        return fuse_detections(views)


def fuse_detections(views: Sequence[Detections]) -> Detections:
    """Merge overlapping boxes of one class group. A view without a box in a cluster has the score 0."""
    xyxy, scores, class_ids = (
        np.concatenate([getattr(view, name) for view in views]) for name in ("xyxy", "scores", "class_ids")
    )
    view_indices = np.repeat(np.arange(len(views)), [len(view) for view in views])
    group_ids = get_class_group_ids(views[0].class_names)[class_ids]
    is_neighbour = (compute_iou_matrix(xyxy, xyxy) >= _MIN_FUSION_IOU) & (group_ids[:, None] == group_ids)
    is_unassigned, cluster_indices = np.ones(len(scores), bool), []
    fused_detections = replace(views[0], xyxy=xyxy.copy(), scores=scores.copy(), class_ids=class_ids.copy())
    for index in np.argsort(-scores, kind="stable"):
        if is_unassigned[index]:
            members = np.flatnonzero(is_neighbour[index] & is_unassigned)
            is_unassigned[members] = False
            view_scores = np.zeros(len(views))
            np.maximum.at(view_scores, view_indices[members], scores[members])
            fused_detections.xyxy[index] = np.average(xyxy[members], axis=0, weights=scores[members])
            fused_detections.scores[index] = view_scores.mean()
            fused_detections.class_ids[index] = np.bincount(class_ids[members], scores[members]).argmax()
            cluster_indices.append(int(index))
    return fused_detections[
        np.array(sorted(cluster_indices, key=lambda index: -fused_detections.scores[index]), int)
    ]

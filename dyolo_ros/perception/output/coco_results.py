"""Export of detections in the COCO results format."""

from typing import Any

from dyolo_ros.perception.detections import Detections


def build_coco_results(detections: Detections, file_name: str, **extra_fields: Any) -> list[dict[str, Any]]:
    """Return one entry per detection, with `bbox` as x, y, width and height, and with `extra_fields`."""
    # Multiples of 1/64 are exact in floating point, so x + width never exceeds the frame width.
    xyxy = (detections.xyxy.astype(float) * 64).round() / 64
    entries = [
        {
            "file_name": file_name,
            **extra_fields,
            "category_id": class_id,
            "category_name": detections.class_names[class_id],
            "bbox": [left, top, right - left, bottom - top],
            "score": round(score, 6),
        }
        for (left, top, right, bottom), score, class_id in zip(
            xyxy.tolist(), detections.scores.tolist(), detections.class_ids.tolist(), strict=True
        )
    ]
    if detections.track_ids is not None:
        for entry, track_id in zip(entries, detections.track_ids.tolist(), strict=True):
            entry["track_id"] = track_id
    return entries

"""Text tables of a recording's activity, shared by the terminal output and the HTML report."""

from statistics import median

from dyolo_ros.evaluation.activity import CameraActivity
from dyolo_ros.evaluation.report.tables import Table
from dyolo_ros.evaluation.summary import EvaluationSummary

_MAX_FAULT_ROW_COUNT = 20
_SHORT_TRACK_SECONDS = 1.0


def build_activity_tables(summary: EvaluationSummary) -> list[Table]:
    """Build the tables of cameras, faults, tracks and disagreements. A table without rows is left out."""
    cameras = summary.activities.items()
    camera_rows = [
        [
            camera,
            _format_smallest_time_to_collision(activity),
            str(len(activity.times_to_collision)),
            str(sum(interval.frame_count for interval in activity.faults)),
        ]
        for camera, activity in cameras
    ]
    faults = [(camera, interval) for camera, activity in cameras for interval in activity.faults]
    longest_faults = sorted(faults, key=lambda item: -item[1].frame_count)[:_MAX_FAULT_ROW_COUNT]
    fault_rows = [
        [camera, item.fault, f"{item.start_seconds:.1f}", f"{item.end_seconds:.1f}", str(item.frame_count)]
        for camera, item in sorted(longest_faults, key=lambda item: (item[0], item[1].start_seconds))
    ]
    fault_suffix = (
        f", the longest {len(fault_rows)} of {len(faults)}" if len(fault_rows) < len(faults) else ""
    )
    disagreement_rows = [
        [camera, name, str(sum(filter(None, counts))), str(sum(map(bool, counts)))]
        for camera, activity in cameras
        for name, counts in activity.disagreements.items()
    ]
    tables = [
        Table(
            "Cameras",
            ["Camera", "Smallest time to collision", "Frames", "Frames with a fault"],
            camera_rows,
            2,
        ),
        Table(f"Camera faults{fault_suffix}", ["Camera", "Fault", "From s", "To s", "Frames"], fault_rows, 2),
        Table(
            "Track lengths",
            ["Camera", "Class", "Tracks", f"Under {_SHORT_TRACK_SECONDS:g} s", "Median s", "Longest s"],
            [[camera, *row] for camera, activity in cameras for row in _build_track_rows(activity)],
            2,
        ),
        Table(
            f"Disagreement with {summary.results[0].name}",
            ["Camera", "Model", "Unmatched boxes", "Frames with any"],
            disagreement_rows,
            2,
        ),
    ]
    return [table for table in tables if table.rows]


def _format_smallest_time_to_collision(activity: CameraActivity) -> str:
    if collision_times := [time for time in activity.times_to_collision if time is not None]:
        return f"{min(collision_times):.1f} s"
    if activity.ranged_frame_count:
        return f"no collision course in {activity.ranged_frame_count} ranged frames"
    return "unknown: requires a calibration and tracking"


def _build_track_rows(activity: CameraActivity) -> list[list[str]]:
    durations_by_class: dict[str, list[float]] = {}
    for span in activity.tracks.values():
        durations_by_class.setdefault(span.class_name, []).append(span.end_seconds - span.start_seconds)
    return [
        [
            name,
            str(len(durations)),
            str(sum(duration < _SHORT_TRACK_SECONDS for duration in durations)),
            f"{median(durations):.1f}",
            f"{max(durations):.1f}",
        ]
        for name, durations in sorted(durations_by_class.items(), key=lambda item: -len(item[1]))
    ]

"""The HTML report: one file without scripts or external resources. All interpolated text is escaped."""

from base64 import b64encode
from collections.abc import Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from dyolo_ros.evaluation.report import charts, tables
from dyolo_ros.evaluation.report.activity_tables import build_activity_tables
from dyolo_ros.evaluation.report.error_gallery import ErrorGallery, GalleryEntry
from dyolo_ros.evaluation.summary import EvaluationSummary
from dyolo_ros.evaluation.thresholds import ThresholdCheck


def render_report(
    summary: EvaluationSummary,
    error_galleries: Sequence[ErrorGallery],
    checks: Sequence[ThresholdCheck],
    event_galleries: Mapping[str, Sequence[GalleryEntry]],
) -> str:
    """Render the report as HTML. `error_galleries` is in the order of `summary.results`."""
    environment = Environment(
        loader=PackageLoader("dyolo_ros.evaluation.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["base64"] = lambda data: b64encode(data).decode()
    return environment.get_template("report.html").render(
        title=Path(summary.source).resolve().name,
        summary=summary,
        checks=checks,
        overview_tables=tables.build_overview_tables(summary),
        breakdown_tables=tables.build_breakdown_tables(summary),
        precision_recall_charts=charts.build_precision_recall_charts(summary),
        timeline_charts={
            camera: charts.build_timeline_charts(timeline, summary.activities[camera])
            for camera, timeline in summary.timelines.items()
        },
        error_galleries=error_galleries,
        activity_tables=build_activity_tables(summary),
        event_galleries=event_galleries,
    )

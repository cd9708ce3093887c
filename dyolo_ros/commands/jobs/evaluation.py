"""The implementation of `dyolo eval`."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from dyolo_ros.commands.console import create_progress_bar, print_stderr, print_table
from dyolo_ros.commands.termination import DeferredTermination
from dyolo_ros.errors import InputError
from dyolo_ros.evaluation.class_mapping import ClassMapping
from dyolo_ros.evaluation.evaluator import Evaluator, ModelEvaluation
from dyolo_ros.evaluation.report.activity_tables import build_activity_tables
from dyolo_ros.evaluation.report.page import render_report
from dyolo_ros.evaluation.report.tables import build_breakdown_tables, build_overview_tables
from dyolo_ros.evaluation.sources import SampleSource
from dyolo_ros.evaluation.summary import EvaluationSummary, build_summary
from dyolo_ros.evaluation.thresholds import MetricThresholds, ThresholdCheck
from dyolo_ros.files import prepare_output_path, select_partial_result_path, write_atomically
from dyolo_ros.prefetch import prefetch_items

THRESHOLD_FAILED_EXIT_CODE = 3  # 1 is an error, and 2 a usage error
_RESULT_JSON_PREFIX = b'{"source":'
_REPORT_MARKER = b"Evaluated by dyolo."

logger = logging.getLogger(__name__)


class EvaluationJob:
    """One run of `dyolo eval`. The constructor validates the options, so that invalid ones fail early."""

    def __init__(
        self,
        thresholds: MetricThresholds,
        aliases: Sequence[str],
        ignored_classes: Sequence[str],
        *,
        json_path: Path | None,
        report_path: Path | None,
    ) -> None:
        self._thresholds, self._ignored_classes = thresholds, ignored_classes
        self._json_path, self._report_path = json_path, report_path
        self._aliases = dict(map(_parse_alias, aliases))
        if report_path and report_path.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"--report must be an .html file, got {report_path}")
        if report_path and report_path == json_path:
            raise InputError(f"--json and --report must be different files, got {report_path} for both")
        if json_path and json_path.exists() and not _can_overwrite_json(json_path):
            raise InputError(f"--json {json_path} exists, and is not an earlier result: specify another path")
        if report_path and report_path.is_file() and not _can_overwrite_report(report_path):
            raise InputError(
                f"--report {report_path} exists, and is not an earlier report: specify another path"
            )

    def run_evaluation(self, source: SampleSource, evaluations: Sequence[ModelEvaluation]) -> int:
        """Run `evaluations` on the samples of `source`, write the results, and return the exit code."""
        class_mapping = None
        if source.dataset:
            class_names = {evaluation.name: evaluation.pipeline.class_names for evaluation in evaluations}
            class_mapping = ClassMapping(source.dataset, class_names, self._aliases, self._ignored_classes)
        elif self._thresholds.minimums:
            raise InputError(f"--fail-under requires ground truth, and {source.path} has none: use --labels")
        for path in filter(None, (self._json_path, self._report_path)):
            prepare_output_path(path)

        evaluator = Evaluator(evaluations, class_mapping, collect_errors=bool(self._report_path))
        input_sizes = [size for evaluation in evaluations for size in evaluation.pipeline.decode_sizes]
        with DeferredTermination() as termination:
            with create_progress_bar() as progress_bar:
                samples = prefetch_items(termination.truncate_items(source.read_samples(input_sizes)))
                evaluator.evaluate_samples(
                    progress_bar.track(samples, source.sample_count, description="frames")
                )
            is_complete = not termination.is_requested
            summary = build_summary(evaluator, str(source.path), source.notes)
            checks = self._thresholds.check_summary(
                summary, len(source.dataset.images) if source.dataset else 0
            )
            if not is_complete:
                text = f"the run was interrupted after {summary.frames} of {source.sample_count} frames"
                checks.insert(0, ThresholdCheck(text, False))
            self._write_results(evaluator, summary, checks, is_complete=is_complete)
            _print_summary(summary, checks)
        if not all(check.passed for check in checks):
            return THRESHOLD_FAILED_EXIT_CODE
        return 1 if evaluator.skipped.unreadable or source.has_lost_frames() else 0

    def _write_results(
        self,
        evaluator: Evaluator,
        summary: EvaluationSummary,
        checks: list[ThresholdCheck],
        *,
        is_complete: bool,
    ) -> None:
        def write_text(path: Path, text: str) -> None:
            with write_atomically(
                path if is_complete else select_partial_result_path(path)
            ) as temporary_path:
                temporary_path.write_text(text + "\n", encoding="utf-8", errors="replace")

        if self._json_path:
            write_text(self._json_path, json.dumps({**asdict(summary), "checks": list(map(asdict, checks))}))
        if self._report_path:
            error_galleries = list(evaluator.error_galleries.values())
            event_galleries = evaluator.event_galleries.list_galleries() if evaluator.event_galleries else {}
            write_text(self._report_path, render_report(summary, error_galleries, checks, event_galleries))


def _parse_alias(text: str) -> tuple[str, str]:
    old_name, _, new_name = text.partition("=")
    if not (old_name.strip() and new_name.strip()):
        raise InputError(f"--alias must be OLD=NEW, as in van=car, got {text!r}")
    return old_name, new_name


def _can_overwrite_json(path: Path) -> bool:
    """Return whether `path` is empty or an earlier result. Any other JSON file may contain the labels."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_RESULT_JSON_PREFIX)) in (b"", _RESULT_JSON_PREFIX)


def _can_overwrite_report(path: Path) -> bool:
    """Return whether the file `path` is empty or an earlier report."""
    content = path.read_bytes()
    return not content or _REPORT_MARKER in content


def _print_summary(summary: EvaluationSummary, checks: Sequence[ThresholdCheck]) -> None:
    print(f"frames processed: {summary.frames}, scored: {summary.scored_frames}")
    for table in (
        *build_activity_tables(summary),
        *build_breakdown_tables(summary),
        *build_overview_tables(summary),
    ):
        print_table(table.header, table.rows, title=table.title)
    for note in summary.notes:
        logger.warning("%s", note)
    for check in checks:
        print_stderr(f"{'passed' if check.passed else 'failed'}: {check.text}")

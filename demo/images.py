"""Runs a directory of images through the node, so that the published detections can be evaluated."""

import json
from collections.abc import Sequence
from pathlib import Path

from demo.player import open_frame_player
from dyolo_ros.commands.console import create_progress_bar
from dyolo_ros.commands.jobs.input_files import InputFiles, prepare_result_file
from dyolo_ros.errors import InputError
from dyolo_ros.files import write_atomically
from dyolo_ros.imaging.media_files import is_video, read_image
from dyolo_ros.perception.output.coco_results import build_coco_results


def play_images(image_directory: Path, json_path: Path, node_parameters: Sequence[str]) -> None:
    """Publish each image in `image_directory`, and write the node's detections as a COCO result list.

    Args:
        image_directory: The directory to search recursively for images.
        json_path: The output file. The node's log is written to the same path, with `.log` appended.
        node_parameters: Parameters of the node, each as NAME:=VALUE.

    Raises:
        DyoloError: If there is no image, or the node publishes no result for one. No JSON is written then.
    """
    input_paths = InputFiles([image_directory]).relative_paths
    relative_paths = {path: relative for path, relative in input_paths.items() if not is_video(path)}
    if not relative_paths:
        raise InputError(f"expected at least one image in {image_directory}, found none")
    prepare_result_file(json_path, relative_paths)
    log_path, coco_entries = json_path.with_name(f"{json_path.name}.log"), []
    with (
        open_frame_player(["tracking:=false", *node_parameters], log_path) as player,
        create_progress_bar() as progress_bar,
    ):
        for path, relative_path in progress_bar.track(relative_paths.items(), description="images"):
            detections = player.process_frame(read_image(path))
            coco_entries += build_coco_results(detections, relative_path.as_posix())
    with write_atomically(json_path) as temporary_path:
        temporary_path.write_text(json.dumps(coco_entries))
    print(f"{len(relative_paths)} images processed over DDS, with {len(coco_entries)} boxes: {json_path}")

"""The `dyolo replay` subcommand."""

from pathlib import Path
from typing import Annotated

import typer

from dyolo_ros.choices import (
    DEFAULT_CORRIDOR_HALF_WIDTH,
    DEFAULT_GROUND_FRAME,
    Backend,
    Dehaze,
    Rectification,
)
from dyolo_ros.commands import options


def replay_bag(
    bag_path: Annotated[
        Path, typer.Argument(metavar="BAG", help="An MCAP, SQLite or ROS 1 bag: a directory or a file.")
    ],
    output_path: Annotated[
        Path,
        typer.Option("--out", metavar="BAG", help="The new bag: a directory, or a .mcap, .db3 or .bag file."),
    ],
    image_topics: options.CameraOption = None,
    copy_source: Annotated[
        bool, typer.Option("--copy", help="Copy the source's topics into the new bag.")
    ] = False,
    video_path: Annotated[
        Path | None, typer.Option("--video", dir_okay=False, help="Write an annotated .mp4 for each camera.")
    ] = None,
    model: options.ModelOption = "default",
    dehaze: options.DehazeOption = Dehaze.AUTO,
    backend: options.BackendOption = Backend.AUTO,
    min_score: options.MinScoreOption = None,
    class_min_scores: options.ClassMinScoresOption = "",
    input_size: options.InputSizeOption = None,
    tracking: options.TrackingOption = True,
    class_names: options.ClassNamesOption = "",
    camera_info_topics: Annotated[
        list[str] | None,
        typer.Option(
            "--camera-info",
            metavar="TOPIC",
            help="Per camera, its CameraInfo topic.",
            show_default="in the camera's namespace",
        ),
    ] = None,
    output_prefixes: Annotated[
        list[str] | None,
        typer.Option(
            "--output-prefix",
            help="Per camera, the namespace of its outputs.",
            show_default="the camera's namespace",
        ),
    ] = None,
    camera_heights: Annotated[
        list[float] | None,
        typer.Option(
            "--camera-height", min=0, help="Per camera, metres above the road.", show_default="from TF"
        ),
    ] = None,
    camera_pitches: Annotated[
        list[float] | None,
        typer.Option("--camera-pitch", help="Per camera with a height, radians below the horizon."),
    ] = None,
    camera_rotations: options.CameraRotationOption = None,
    camera_masks: options.CameraMaskOption = None,
    camera_rectifications: Annotated[
        list[Rectification] | None,
        typer.Option(
            "--camera-rectified",
            help="Per camera, whether its images are rectified.",
            show_default="auto: guessed from the topic's name",
        ),
    ] = None,
    corridor_half_width: Annotated[
        float, typer.Option(help="Metres on each side of a camera's axis, for the time to collision.")
    ] = DEFAULT_CORRIDOR_HALF_WIDTH,
    ground_frame: Annotated[
        str, typer.Option(help="A TF frame on the road, with z up.")
    ] = DEFAULT_GROUND_FRAME,
    target_frame: Annotated[
        str, typer.Option(help="The TF frame of the 3D outputs.", show_default="the image's frame")
    ] = "",
    odometry_topic: Annotated[
        str, typer.Option(metavar="TOPIC", help="The vehicle's Odometry, for Autoware's tracked_objects.")
    ] = "",
) -> None:
    """Run the pipeline on every frame of a bag, and write the node's topics to a new bag."""
    from dyolo_ros.bags.camera_topics import find_camera_topics, resolve_topic_name
    from dyolo_ros.bags.frame_reader import BagFrameReader
    from dyolo_ros.bags.reader import BagReader
    from dyolo_ros.bags.typestore import CAMERA_INFO
    from dyolo_ros.commands.jobs.replay import ReplayJob
    from dyolo_ros.messages.topics import build_camera_topics
    from dyolo_ros.perception.camera_setup import build_camera_setups

    with BagReader(bag_path) as bag:
        resolved_info_topics = [
            resolve_topic_name(bag, name, bag.get_topic_names(CAMERA_INFO), "CameraInfo")
            for name in camera_info_topics or []
        ]
        cameras = build_camera_topics(
            find_camera_topics(bag, image_topics or []),
            output_prefixes=output_prefixes or [],
            camera_info_topics=resolved_info_topics,
        )
        setups = build_camera_setups(
            len(cameras),
            heights=camera_heights or [],
            pitches=camera_pitches or [],
            rotations=camera_rotations or [],
            mask_paths=camera_masks or [],
            rectifications=camera_rectifications or [],
            corridor_half_width=corridor_half_width,
        )
        frame_reader = BagFrameReader(
            bag,
            cameras,
            setups=setups,
            ground_frame=ground_frame,
            target_frame=target_frame,
            odometry_topic=odometry_topic,
        )
        job = ReplayJob(
            bag, frame_reader, output_path=output_path, video_path=video_path, copy_source=copy_source
        )
        with options.open_pipeline(
            model,
            dehaze,
            backend,
            min_score,
            class_names,
            class_min_scores=class_min_scores,
            input_size=input_size,
        ) as pipeline:
            raise typer.Exit(job.run_replay(pipeline, tracking=tracking))

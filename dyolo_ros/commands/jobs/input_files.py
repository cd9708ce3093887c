"""Processing many input files, so that an invalid file does not stop the others and none is overwritten."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from dyolo_ros.commands.console import create_progress_bar, print_error
from dyolo_ros.commands.termination import DeferredTermination
from dyolo_ros.errors import BackendError, InputError
from dyolo_ros.files import prepare_output_path
from dyolo_ros.imaging.image import Image
from dyolo_ros.imaging.image_decoder import DecodedImage
from dyolo_ros.imaging.letterbox import TargetSize
from dyolo_ros.imaging.media_files import (
    IMAGE_SUFFIXES,
    VIDEO_SUFFIXES,
    VideoReader,
    decode_image_file,
    is_video,
)
from dyolo_ros.imaging.memory_errors import convert_memory_errors
from dyolo_ros.prefetch import prefetch_items

MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES
OUTPUT_MARKER_FILE = ".dyolo-output"  # identifies an output directory inside an input directory


def prepare_result_file(path: Path, input_paths: Iterable[Path]) -> None:
    """Prepare `path` for writing. Raise `InputError` if it may be an input, as with `--json *.jpg`."""
    has_input_suffix = path.suffix.lower() in {*MEDIA_SUFFIXES, ".onnx"}
    if has_input_suffix or path.resolve() in {input_path.resolve() for input_path in input_paths}:
        raise InputError(
            f"{path} is an input, an image, a video or a model: specify another file for the results"
        )
    prepare_output_path(path)


class InputFiles:
    """The images and videos in `inputs`. Directories are searched recursively, except earlier outputs.

    Attributes:
        relative_paths: For each file, its path relative to the common parent directory of all files.
        failure_count: The number of errors so far. Each is printed when it occurs.
    """

    def __init__(self, inputs: Sequence[Path]) -> None:
        self.failure_count = 0
        self._input_directories = [path.resolve() for path in inputs if path.is_dir()]
        files_by_absolute_path = {
            Path(os.path.abspath(file)): file  # noqa: PTH100
            for path in inputs
            for file in self._find_files(path)
        }
        parents = [path.parent for path in files_by_absolute_path]
        common_directory = os.path.commonpath(parents) if parents else ""
        self.relative_paths = {
            file: absolute_path.relative_to(common_directory)
            for absolute_path, file in files_by_absolute_path.items()
        }

    def prepare_output_paths(
        self, output_directory: Path, get_image_suffix: Callable[[Path], str]
    ) -> dict[Path, Path]:
        """Create `output_directory`, and return the output path of each input file.

        The output suffix replaces the input's. It is appended instead for inputs that differ only in suffix.

        Args:
            output_directory: The root of the output paths.
            get_image_suffix: Returns the output suffix for an input image. Videos get .mp4.

        Raises:
            InputError: An output path equals another output path or an input file.
        """
        suffixes = {
            path: ".mp4" if is_video(path) else get_image_suffix(path) for path in self.relative_paths
        }
        names = {path: name.with_suffix(suffixes[path]) for path, name in self.relative_paths.items()}
        name_counts = Counter(names.values())
        output_paths = {
            path: output_directory
            / (name if name_counts[name] == 1 else f"{self.relative_paths[path]}{suffixes[path]}")
            for path, name in names.items()
        }
        if collisions := [
            path for path, input_count in Counter(output_paths.values()).items() if input_count > 1
        ]:
            raise InputError(f"two inputs have the same output path {collisions[0]}: rename one")
        resolved_inputs = {path.resolve() for path in self.relative_paths}
        if collisions := [path for path in output_paths.values() if path.resolve() in resolved_inputs]:
            raise InputError(
                f"{collisions[0]} is an input, and would be overwritten: specify another directory for --save"
            )
        output_directory.mkdir(parents=True, exist_ok=True)
        is_inside_input = any(map(output_directory.resolve().is_relative_to, self._input_directories))
        if is_inside_input and not any(output_directory.iterdir()):
            (output_directory / OUTPUT_MARKER_FILE).touch()
        return output_paths

    def process_files(
        self,
        on_image: Callable[[Path, DecodedImage], None],
        on_video: Callable[[VideoReader, Iterable[Image]], None],
        termination: DeferredTermination,
        target_size: TargetSize | None = None,
    ) -> None:
        """Call `on_image` or `on_video` for each file, with prefetching and a progress bar.

        Images are decoded for a network input of `target_size`, or at full resolution if it is None.
        `termination` is checked after each file and each frame.
        """
        with create_progress_bar() as progress_bar:
            files = prefetch_items(_open_media_file(path, target_size) for path in self.relative_paths)
            files = termination.iterate_items(files)
            for path, content in progress_bar.track(files, len(self.relative_paths), description="files"):
                try:
                    with convert_memory_errors(f"{path}: "):
                        if isinstance(content, InputError):
                            self.record_failure(content)
                        elif isinstance(content, VideoReader):
                            task_id, frame_count = (
                                progress_bar.add_task(path.name),
                                content.frame_count or None,
                            )
                            frames = termination.iterate_items(prefetch_items(content))
                            on_video(content, progress_bar.track(frames, frame_count, task_id=task_id))
                            progress_bar.remove_task(task_id)
                        else:
                            on_image(path, content)
                except (InputError, OSError) as error:
                    self.record_failure(error)
                except BackendError as error:
                    self.record_failure(BackendError(f"{path}: {error}"))

    def _find_files(self, path: Path) -> list[Path]:
        if path.is_file():
            return [path]
        if not path.is_dir():
            self.record_failure(InputError(f"{path}: no such file or directory"))
            return []
        files = sorted(self._walk_directory(path))
        if not files:
            self.record_failure(InputError(f"{path}: the directory contains no images or videos"))
        return files

    def _walk_directory(self, root: Path) -> Iterator[Path]:
        visited_directories: set[Path] = set()  # symbolic links can form cycles
        for directory, subdirectories, file_names in os.walk(
            root, onerror=self.record_failure, followlinks=True
        ):
            resolved_directory = Path(directory).resolve()
            if resolved_directory in visited_directories or (
                visited_directories and OUTPUT_MARKER_FILE in file_names
            ):
                subdirectories.clear()
                continue
            visited_directories.add(resolved_directory)
            subdirectories[:] = sorted(name for name in subdirectories if not name.startswith("."))
            paths = (Path(directory, name) for name in file_names if not name.startswith("."))
            yield from (path for path in paths if path.suffix.lower() in MEDIA_SUFFIXES)

    def record_failure(self, error: Exception) -> None:
        print_error(error)
        self.failure_count += 1


def _open_media_file(
    path: Path, target_size: TargetSize | None
) -> tuple[Path, DecodedImage | VideoReader | InputError]:
    try:
        return path, VideoReader(path) if is_video(path) else decode_image_file(path, target_size)
    except InputError as error:
        return path, error

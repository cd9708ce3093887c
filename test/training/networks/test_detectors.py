import onnx
import pytest
import torch
from support.tensorrt_bindings import COMPILE_SCRIPT, get_bindings_directory, run_with_bindings

from dyolo_ros.model_files.loader import load_model
from dyolo_training.export import measure_network
from dyolo_training.networks.factory import build_network
from dyolo_training.networks.layers.shuffle import interleave_channels
from dyolo_training.settings.loader import load_recipe
from dyolo_training.tables.measuring import measure_detection

FAMILIES = ("default", "lite-yolov5s", "dyolo")


def test_users_of_the_overfitted_models_share_one_worker(train_overfitted_model, request):
    """Otherwise each xdist worker trains and exports every model."""
    assert request.node.get_closest_marker("xdist_group").args == ("overfitted",)


@pytest.mark.parametrize("name", FAMILIES)
def test_overfitted_detector_reaches_high_ap_through_the_runtime(name, train_overfitted_model, voc_directory):
    metrics = measure_detection(train_overfitted_model(name), None, voc_directory, "train", ("car", "person"))
    assert metrics["car"] > 0.9
    assert metrics["person"] > 0.9


@pytest.mark.parametrize("name", FAMILIES)
def test_export_has_only_static_operators_and_compiles_with_tensorrt_rtx(name, train_overfitted_model):
    graph = load_model(train_overfitted_model(name)).graph
    operators = {node.op_type for node in onnx.load_from_string(graph).graph.node}
    assert not operators & {"Range", "Shape", "ConstantOfShape", "Expand"}
    assert all(
        int(size) > 0 for size in run_with_bindings(get_bindings_directory("rtx"), COMPILE_SCRIPT, graph)
    )


@pytest.mark.parametrize(
    ("name", "parameter_millions", "gflops"),
    [
        ("yolov5s", 7.2, 16.5),
        ("yolov5s-shufflenet", 3.8, 8.1),
        ("yolov5s-gsconv", 3.4, 7.5),
        ("yolov5s-bifpn", 3.9, 8.1),
        ("lite-yolov5s", 4.5, 9.4),
        ("yolov8n", 3.2, 8.7),  # Ultralytics' published values, for 80 classes
    ],
)
def test_parameter_count_and_gflops_are_within_ten_percent_of_the_published_values(
    name, parameter_millions, gflops
):
    sizes = measure_network(build_network(load_recipe(f"paper/{name}")), (640, 640))
    assert sizes == pytest.approx((parameter_millions * 1e6, gflops), rel=0.1)


def test_interleave_channels_alternates_the_inputs():
    first, second = torch.arange(6.0).view(2, 1, 3, 1, 1)
    assert interleave_channels(first, second).flatten().tolist() == [0, 3, 1, 4, 2, 5]

from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from support.detectors import write_red_detector
from support.tensorrt_bindings import COMPILE_SCRIPT, get_bindings_directory, run_with_bindings
from support.training import make_colourful_image, to_set_arguments

from dyolo_ros.backends.openvino import OpenVinoRunner
from dyolo_ros.backends.tensorrt.batching import set_batch_size
from dyolo_ros.errors import ModelError
from dyolo_ros.model_files.loader import list_shipped_models, load_model
from dyolo_training.checkpoint import TrainedModel
from dyolo_training.export import compute_max_error, export_model, measure_network
from dyolo_training.networks.factory import ExportWrapper, build_network
from dyolo_training.settings.loader import load_recipe


@pytest.mark.parametrize("name", list_shipped_models())
def test_shipped_graph_matches_the_network_that_is_restored_from_it(name):
    model, trained_model = load_model(name), TrainedModel.load(name)
    image = make_colourful_image(*((96, 224) if model.has_dynamic_size else model.metadata.input_size))[None]
    with torch.no_grad():
        expected = ExportWrapper(trained_model.build_network())(torch.from_numpy(image)).numpy()
    actual = OpenVinoRunner(model.stored_graph, image.shape, fp32=True)(image)
    assert model.has_dynamic_size == (model.metadata.kind == "detector")
    assert model.metadata.recipe["trained"]["samples"] == trained_model.sample_count
    assert compute_max_error(actual, expected, 0) < 0.01
    assert b"site-packages" not in model.stored_graph


def test_model_file_holds_the_state_dict_once_and_exactly(train_overfitted_model):
    path = train_overfitted_model("default")
    expected, actual = TrainedModel.load(path.parent).get_stored_weights(), TrainedModel.load(path).weights
    torch.testing.assert_close(actual, expected, rtol=0, atol=0)
    assert {value.dtype for value in actual.values() if value.ndim > 1} == {torch.float16}
    assert path.stat().st_size < 1.15 * sum(value.nbytes for value in expected.values())
    assert not path.with_suffix(".safetensors").exists()
    assert TrainedModel.load(path.with_suffix(".safetensors")).weights.keys() == expected.keys()


def test_export_applies_overrides_and_records_the_training_totals(run_dyolo_train, train_overfitted_model):
    model_path = train_overfitted_model(
        "default"
    )  # in FP16 already: fusion amplifies this network's rounding
    run_directory = model_path.parent
    overrides = to_set_arguments("min_score=0.5", "input_size=[64, 192]", "network.scales=[8]")
    result = run_dyolo_train(
        "export", model_path, "--out", "m.onnx", "--weights", "w.safetensors", *overrides
    )
    assert result.code == 0, result.err
    metadata = load_model("m.onnx").metadata
    assert (metadata.min_score, metadata.input_size) == (0.5, (64, 192))
    assert metadata.recipe["network"]["scales"] == [8]
    minutes = round(TrainedModel.load(run_directory).training_seconds / 60, 1)
    assert metadata.recipe["trained"] == {"minutes": minutes, "samples": 400}
    weights = [TrainedModel.load(path).weights for path in ("m.onnx", "w.safetensors")]
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_export_averages_the_weights_with_another_model(run_dyolo_train):
    trained_model = TrainedModel.load("aod-net")
    zeros = {key: torch.zeros_like(value) for key, value in trained_model.weights.items()}
    replace(trained_model, weights=zeros).write_safetensors(Path("zeros.safetensors"))
    result = run_dyolo_train("export", "aod-net", "--out", "m.onnx", "--average-with", "zeros.safetensors")
    assert result.code == 0, result.err
    expected = {key: value / 2 for key, value in trained_model.weights.items() if value.is_floating_point()}
    weights = TrainedModel.load("m.onnx").weights
    torch.testing.assert_close({key: weights[key] for key in expected}, expected)


def test_export_updates_an_existing_weights_file_beside_the_model(tmp_path):
    trained_model = TrainedModel.load("aod-net")
    replace(trained_model, sample_count=1).write_safetensors(tmp_path / "m.safetensors")
    export_model(trained_model, tmp_path / "m.onnx")
    assert TrainedModel.load(tmp_path / "m.safetensors").sample_count == trained_model.sample_count


def test_transformer_exports_in_fp16_and_can_be_batched_and_compiled(tmp_path):
    recipe = load_recipe("gpu/hybrid", ["network.depth=1", "input_size=[96, 160]"])
    torch.manual_seed(0)
    export_model(TrainedModel(recipe, build_network(recipe).state_dict(), 0, 0), tmp_path / "m.onnx")
    model = load_model(tmp_path / "m.onnx")
    assert model.path.stat().st_size < 2.1 * model.metadata.parameters
    batched_graph = set_batch_size(model.graph, 2)
    image = make_colourful_image(96, 160)[None]
    batch_output = OpenVinoRunner(batched_graph, fp32=True)(np.concatenate([image * 0, image]))
    assert compute_max_error(batch_output[1:], OpenVinoRunner(model.graph, fp32=True)(image), 0) < 1e-3
    script = COMPILE_SCRIPT.replace('("fp16", "fp32")', '["fp16"]')
    assert int(run_with_bindings(get_bindings_directory("rtx"), script, model.graph)[0]) > 0


def test_attention_is_counted_in_gflops():
    class Attention(torch.nn.Module):
        def forward(self, pixels):
            return torch.nn.functional.scaled_dot_product_attention(pixels, pixels, pixels)

    token_count, channel_count = 1000, 100
    expected_gflops = 3 * 2 * 2 * token_count**2 * channel_count / 1e9  # 3 heads, 2 matrix products
    assert measure_network(Attention(), (token_count, channel_count)) == (0, expected_gflops)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("nothing", "--out", "m.onnx"), "neither a file nor one of"),
        (("junk.ckpt", "--out", "m.onnx"), "damaged"),
        (("junk.safetensors", "--out", "m.onnx"), "damaged"),
        (("junk.onnx", "--out", "m.onnx"), "not an ONNX file"),
        (("red.onnx", "--out", "m.onnx"), "not exported by dyolo-train"),
        (("edited.onnx", "--out", "m.onnx"), "the weights have no 'layers.0.0"),
        (("aod-net", "--out", "junk.ckpt"), "must end in .onnx"),
        (("aod-net", "--out", "m.onnx", "--set", "epochs=100"), "can change only"),
        (("aod-net", "--out", "m.onnx", "--average-with", "dyolo"), "another network or classes"),
    ],
)
def test_invalid_export_arguments_give_a_single_line_error(run_dyolo_train, arguments, message):
    for name in ("junk.ckpt", "junk.safetensors", "junk.onnx"):
        Path(name).write_text("junk")
    write_red_detector(Path("red.onnx"))
    edited_model = onnx.load(list_shipped_models()["aod-net"])
    del edited_model.graph.initializer[0]
    onnx.save(edited_model, "edited.onnx")
    result = run_dyolo_train("export", *arguments)
    assert (result.code, len(result.err.splitlines())) == (1, 1)
    assert message in result.err


@pytest.mark.parametrize(
    ("score", "factor", "is_accepted"), [(1e-9, 2, True), (0.001, 2, False), (1e-9, np.inf, False)]
)
def test_only_a_box_with_a_negligible_score_may_differ(score, factor, is_accepted):
    expected = np.array([[9, 9, 5, 5, 0.9], [9, 9, 1e6, 5, score]]).T[None]
    actual = expected.copy()
    actual[0, 2, 1] *= factor
    with np.errstate(invalid="ignore"):
        assert (compute_max_error(actual, expected, 1e-3) <= 0.05) == is_accepted


def test_weights_outside_the_fp16_range_are_not_exported(tmp_path):
    """The scaled network has the same output in FP32, so only the validation in FP16 can fail."""
    trained_model = TrainedModel.load("aod-net")
    weights = {key: value.float() for key, value in trained_model.weights.items()}
    weights["layers.3.0.weight"] *= 1e-9
    weights["layers.3.0.bias"] *= 1e-9
    weights["layers.4.0.weight"][:, -trained_model.recipe.network.width :] *= 1e9
    with pytest.raises(ModelError, match="differs from the network"), np.errstate(over="ignore"):
        export_model(replace(trained_model, weights=weights), tmp_path / "m.onnx")
    assert not list(tmp_path.iterdir())

import pytest
import torch
from support.training import make_colourful_image, to_set_arguments, write_voc

from dyolo_ros import Pipeline
from dyolo_ros.imaging.media_files import read_image
from dyolo_training.checkpoint import TrainedModel
from dyolo_training.engine.finetuning import build_finetuning_recipe
from dyolo_training.networks.factory import ExportWrapper, build_network


def test_finetuning_learns_a_new_class_that_the_pipeline_reports(
    run_dyolo_train, train_overfitted_model, tmp_path
):
    dataset = write_voc(tmp_path / "our images", ("cone", "car"), image_count=10)
    overrides = to_set_arguments(
        "samples={crop: null, batch: 4, mosaic: 0}", "weather.fog=0", "optimiser.rate=0.005"
    )
    result = run_dyolo_train(
        "finetune", dataset, "--from", train_overfitted_model("default"), "--epochs", 40, *overrides
    )
    assert result.code == 0, result.err
    assert "At 100%, on the held-out images: pooled AP50" in result.err
    with Pipeline("runs/finetuned/finetuned.onnx") as pipeline:
        assert sorted(pipeline.class_names) == ["car", "cone"]
        assert set(pipeline(read_image(dataset / "JPEGImages" / "0.png")).names) == {"car", "cone"}


@pytest.mark.parametrize("name", ["default", "lite-yolov5s", "dyolo"])
def test_class_keeps_its_scores_at_a_new_index(name, train_overfitted_model):
    base_model = TrainedModel.load(train_overfitted_model(name))
    recipe = build_finetuning_recipe(str(train_overfitted_model(name)), ["Cars", "cone", "pedestrian"], ())
    network = build_network(recipe)
    base_model.transfer_weights(network, recipe)
    image = torch.from_numpy(make_colourful_image()[None])
    base_output, new_output = (
        ExportWrapper(each_network.eval())(image)[0] for each_network in (base_model.build_network(), network)
    )
    torch.testing.assert_close(new_output[[0, 1, 2, 3, 4, 6]], base_output[[0, 1, 2, 3, 6, 4]])

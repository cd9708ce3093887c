import pytest
from support.training import TINY_DETECTOR_OVERRIDES, WHOLE_IMAGE_OVERRIDES

from dyolo_training.checkpoint import CHECKPOINT_NAME, read_checkpoint
from dyolo_training.engine.detector_task import DetectorTask
from dyolo_training.engine.fit import fit
from dyolo_training.networks.factory import build_network
from dyolo_training.settings.loader import load_recipe


def test_adapter_is_frozen_when_distillation_ends(voc_directory, tmp_path):
    teacher_override = "teacher={backbone: mobilenetv4_conv_small, weights: null}"
    recipe = load_recipe(
        "dyolo", (*TINY_DETECTOR_OVERRIDES, *WHOLE_IMAGE_OVERRIDES, "epochs=10", teacher_override)
    )
    fit(recipe, voc_directory, tmp_path, precision="32-true")
    step_counts = [
        int(state["step"])
        for state in read_checkpoint(tmp_path / CHECKPOINT_NAME)["optimizer_states"][0]["state"].values()
    ]
    adapter_parameter_count, matching_layer_count = len(list(build_network(recipe).adaption.parameters())), 3
    assert set(step_counts) == {3, 10}
    assert step_counts.count(3) == adapter_parameter_count + matching_layer_count


def test_interrupted_distillation_run_resumes_with_its_teacher(voc_directory, tmp_path, monkeypatch):
    overrides = ("epochs=4", "teacher.model=default", "network.width=8", "validation.sources=[]")
    overrides += ("input_size=[384, 640]", "samples={crop: 64, whole_frames_from: 1}")  # no upscaling
    recipe = load_recipe("gpu/default", (*TINY_DETECTOR_OVERRIDES, *WHOLE_IMAGE_OVERRIDES, *overrides))
    compute_losses, step_indices = DetectorTask.compute_losses, []

    def fail_once_at_third_step(task, batch):
        step_indices.append(task.global_step)
        if step_indices == [0, 1, 2]:
            raise RuntimeError("interrupted")
        loss, loss_terms = compute_losses(task, batch)
        assert loss_terms.keys() >= {"teacher", "features"}
        return loss, loss_terms

    monkeypatch.setattr(DetectorTask, "compute_losses", fail_once_at_third_step)
    with pytest.raises(RuntimeError, match="interrupted"):
        fit(recipe, voc_directory, tmp_path, precision="32-true", checkpoint_interval_seconds=0.001)
    fit(recipe, voc_directory, tmp_path, precision="32-true")

    assert step_indices == [0, 1, 2, 2, 3]
    state_dict = read_checkpoint(tmp_path / CHECKPOINT_NAME)["state_dict"]
    assert {key.split(".")[1] for key in state_dict if key.startswith("teacher.")} == {"match"}

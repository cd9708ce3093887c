import pytest

from dyolo_ros.errors import InputError
from dyolo_training.settings.loader import load_recipe


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("extends: default\nsamples: {bacth: 8}", "samples.bacth: Extra inputs"),
        ("extends: dyolo\nnetwork: {cbam: true}", "cbam: Extra inputs"),
        ("extends: default\nnetwork: {family: yolov9}", "yolov9"),
        ("extends: default\nminutes: null", "limit in minutes or epochs"),
        ("extends: default\nminutes: .nan", "minutes"),
        ("extends: default\ninput_size: [100, 640]", "multiple of 32"),
        ("extends: default\nweather: {airlight: [200, 100]}", "minimum, maximum"),
        ("extends: default\nname: ../up", "name"),
        ("extends: mine.yaml", "extends itself"),
        ("extends: nothing", "neither a file nor"),
        ("- a list", "mapping"),
        ("minutes: [", "line"),
    ],
)
def test_invalid_recipe_is_rejected(tmp_path, text, message):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_recipe(str(tmp_path / "mine.yaml"))


def test_file_and_overrides_replace_only_their_keys(tmp_path):
    (tmp_path / "my fog.yaml").write_bytes(b"\xef\xbb\xbfextends: default\r\nsamples: {batch: 8}\r\n")
    recipe = load_recipe(str(tmp_path / "my fog.yaml"), ["samples.crop=128", "classes=[Motorcycle, Cone]"])
    assert (recipe.name, recipe.classes) == ("my-fog", ("motorbike", "cone"))
    assert recipe.samples == load_recipe("default").samples.model_copy(update={"batch": 8, "crop": 128})


def test_changing_the_network_family_discards_inherited_keys():
    assert load_recipe("default", ["network.family=yolov8"]).network == load_recipe("yolov8n").network
    assert load_recipe("dyolo", ["network.family=yolov8"]).network == load_recipe("dyolo").network


def test_printed_recipe_round_trips(run_dyolo_train, tmp_path):
    (tmp_path / "copy.yaml").write_text(run_dyolo_train("recipes", "paper/dyolo").out)
    assert load_recipe("copy.yaml") == load_recipe("paper/dyolo")
    assert "paper/lite-yolov5s" in run_dyolo_train("recipes").out

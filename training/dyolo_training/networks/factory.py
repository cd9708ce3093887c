"""Construction of a recipe's network, and its wrapper for export."""

from torch import Tensor, nn

from dyolo_training.networks.aod import AodNet
from dyolo_training.networks.compact import CompactDetector
from dyolo_training.networks.hybrid import HybridDetector
from dyolo_training.networks.yolov5 import Yolov5Detector
from dyolo_training.networks.yolov8 import Yolov8Detector
from dyolo_training.settings.dehazer import DehazerRecipe
from dyolo_training.settings.loader import Recipe
from dyolo_training.settings.networks import HybridNetwork, Yolov5Network, Yolov8Network


def build_network(recipe: Recipe, *, pretrained: bool = False) -> nn.Module:
    """Build `recipe`'s network. Only the compact and hybrid families can be `pretrained`, from the hub."""
    if isinstance(recipe, DehazerRecipe):
        return AodNet(recipe.network)
    if isinstance(recipe.network, Yolov5Network):
        return Yolov5Detector(recipe.network, len(recipe.classes))
    if isinstance(recipe.network, Yolov8Network):
        return Yolov8Detector(recipe.network, len(recipe.classes))
    if isinstance(recipe.network, HybridNetwork):
        return HybridDetector(recipe.network, len(recipe.classes), pretrained=pretrained)
    return CompactDetector(recipe.network, len(recipe.classes), pretrained=pretrained)


class ExportWrapper(nn.Module):
    """A network with the runtime's input and output: (1, height, width, 3) bytes to boxes, or to K."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, image: Tensor) -> Tensor:
        # For a channels-last tensor, torch exports global pooling as a Gather over the whole batch.
        output = self.network(image.float().permute(0, 3, 1, 2).contiguous())
        return output.permute(0, 2, 3, 1) if isinstance(self.network, AodNet) else output[0].decode_output()

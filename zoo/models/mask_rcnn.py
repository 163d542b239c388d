"""torchvision's Mask R-CNN on a timm backbone, with heads sized for cells rather than for COCO."""

from collections.abc import Sequence
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.mask_rcnn import MaskRCNNHeads, MaskRCNNPredictor
from torchvision.ops import FeaturePyramidNetwork, MultiScaleRoIAlign

from zoo.errors import UserError

_LEVELS = ["0", "1", "2", "3"]  # strides 4 to 32
_CLASSES = 2  # background and object
_BOX_PX = 7


class _Pyramid(nn.Module):
    def __init__(self, backbone: str, pretrained: bool, channels: int, width: int) -> None:
        super().__init__()
        body: Any = timm.create_model(
            backbone,
            pretrained=pretrained,
            in_chans=channels,
            features_only=True,
            out_indices=(-4, -3, -2, -1),
        )
        self.body = body
        self.merge = FeaturePyramidNetwork(body.feature_info.channels(), width)
        self.out_channels = width

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        return self.merge(dict(zip(_LEVELS, self.body(images), strict=True)))


class MaskRcnn(nn.Module):
    """Finds objects of one class, so ``n_outputs`` goes unused. ``mask_px`` is the side of each mask."""

    def __init__(
        self,
        input_shape: Sequence[int],
        n_outputs: int,
        backbone: str = "resnet18",
        pretrained: bool = False,
        width: int = 64,
        mask_px: int = 28,
        anchors_px: Sequence[int] = (16, 32, 64, 128),
        most_objects: int = 400,
    ) -> None:
        super().__init__()
        if mask_px % 2 or mask_px < 2 or len(anchors_px) != len(_LEVELS):
            raise UserError(
                "model.mask_px must be even and positive, and model.anchors_px must hold four sizes."
            )
        self.channels = input_shape[0]
        self.detector = MaskRCNN(
            _Pyramid(backbone, pretrained, self.channels, width),
            image_mean=[0.0] * self.channels,
            image_std=[1.0] * self.channels,
            rpn_anchor_generator=AnchorGenerator(
                [(size,) for size in anchors_px], [(0.5, 1, 2)] * len(_LEVELS)
            ),
            rpn_pre_nms_top_n_train=300,
            rpn_post_nms_top_n_train=200,
            rpn_post_nms_top_n_test=2 * most_objects,
            box_roi_pool=MultiScaleRoIAlign(_LEVELS, _BOX_PX, sampling_ratio=2),
            box_head=TwoMLPHead(width * _BOX_PX**2, 4 * width),
            box_predictor=FastRCNNPredictor(4 * width, _CLASSES),
            box_batch_size_per_image=64,
            box_score_thresh=0.2,
            box_nms_thresh=0.3,
            box_detections_per_img=most_objects,
            mask_roi_pool=MultiScaleRoIAlign(_LEVELS, mask_px // 2, sampling_ratio=2),
            mask_head=MaskRCNNHeads(width, (width, width), dilation=1),
            mask_predictor=MaskRCNNPredictor(width, width // 2, _CLASSES),
        )
        self.detector.transform.resize = _keep_size

    def forward(self, images: Tensor, targets: list[dict[str, Tensor]] | None = None) -> Any:
        """Each image's detections or, given ``targets``, the losses."""
        # torchvision gives losses only in training mode, which batch norm must not enter to validate.
        self.detector.train(targets is not None).backbone.train(self.training)
        return self.detector(images.unbind(), targets)

    def backbone_before(self, level: int) -> list[nn.Parameter]:
        """The backbone's weights in the stages before ``level``. As in ResNet, level 4 has stride 16."""
        body = self.detector.backbone.body
        weights = list(body.parameters())
        was_training = body.training
        # Backbones name their stages in many ways, but the gradient shows what a stage rests on.
        with torch.enable_grad():
            features = body.eval()(weights[0].new_zeros(1, self.channels, 64, 64))
            used = torch.autograd.grad(features[level - 3].sum(), weights, allow_unused=True)
        body.train(was_training)
        return [weight for weight, gradient in zip(weights, used, strict=True) if gradient is not None]


def _keep_size(image: Tensor, target: Any = None) -> tuple[Tensor, Any]:
    return image, target

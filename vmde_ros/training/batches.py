"""Random, augmented batches of view pairs."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.lens import resize
from vmde_ros.networks.site_network import to_tensor
from vmde_ros.training.views import View, ViewStore

LANDMARKS_PER_VIEW = 256
MAX_ZOOM = 1.3


@dataclass(frozen=True)
class Batch:
    """B views: the first views of B / 2 pairs, then their second views."""

    camera: Pinhole
    images: Tensor  # (B, 3, H, W)
    sources: Tensor  # (2, B, 3, H, W)
    sources_from_view: Tensor  # (2, B, 4, 4); a first view's first source is its second view
    landmarks: Tensor  # (B, N, 4): ray x, ray y, depth, relative standard deviation
    floors: Tensor  # (B, 5), as in `View`
    usable: Tensor  # (1, 1, H, W): 0 on parts of the robot, 1 elsewhere


class BatchSampler:
    def __init__(self, store: ViewStore, camera: Pinhole, device: torch.device) -> None:
        assert store.camera is not None
        self._store, self._stored_camera = store, store.camera
        self._camera, self._device = camera, device
        self._pairs = store.training_pairs()
        self._held_out = store.held_out

    def draw(self) -> Batch:
        self._random = np.random.default_rng(int(torch.randint(2**62, ())))
        pairs = 12 if self._device.type == "cuda" else 3
        chosen = [self._pairs[i] for i in self._random.integers(len(self._pairs), size=pairs)]
        numbers = [first for first, _ in chosen] + [second for _, second in chosen]
        counterparts = numbers[pairs:] + numbers[:pairs]
        camera, crop = self._random_crop()
        pictures, poses, landmarks, floors = [], [], [], []
        for number, counterpart in zip(numbers, counterparts, strict=True):
            view = self._store.view(number)
            sources = self._choose_sources(number, view, counterpart)
            used = [number, *view.partners[sources]]
            pictures.append([resize(self._store.image(n)[crop], camera.size) for n in used])
            poses.append(view.partners_from_view[sources])
            rows = view.landmarks[
                self._random.integers(len(view.landmarks), size=LANDMARKS_PER_VIEW)
            ]
            rows[:, :2] = self._stored_camera.unproject(rows[:, :2])[:, :2]
            landmarks.append(rows)
            floors.append(view.floor)
        images = [to_tensor(stack, self._device).contiguous() for stack in np.stack(pictures, 1)]
        usable = np.ones(camera.size[::-1], bool)
        if self._store.ignored is not None:
            usable = resize(self._store.ignored[crop] * np.uint8(255), camera.size) == 0
        return Batch(
            camera,
            images[0],
            torch.stack(images[1:]),
            torch.from_numpy(np.stack(poses, axis=1)).float().to(self._device),
            torch.from_numpy(np.stack(landmarks)).float().to(self._device),
            torch.from_numpy(np.stack(floors)).float().to(self._device),
            torch.from_numpy(usable).float().to(self._device)[None, None],
        )

    def _choose_sources(self, number: int, view: View, counterpart: int) -> list[int]:
        """The counterpart, and a view on the other side, which sees what that one cannot."""
        partners = view.partners
        preference = self._random.random(len(partners)) - 4 * np.isin(partners, self._held_out)
        first = int(np.argmax(preference + 2 * (partners == counterpart)))
        opposite = (partners > number) != (partners[first] > number)
        return [first, int(np.argmax(preference + 2 * opposite - (partners == partners[first])))]

    def _random_crop(self) -> tuple[Pinhole, tuple[slice, slice]]:
        whole = self._stored_camera
        zoom = max(1.0, self._random.uniform(0.9, MAX_ZOOM))
        width, height = round(whole.width / zoom), round(whole.height / zoom)
        left = int(self._random.integers(whole.width - width + 1))
        top = int(self._random.integers(whole.height - height + 1))
        cropped = replace(whole, width=width, height=height, cx=whole.cx - left, cy=whole.cy - top)
        return cropped.resized(*self._camera.size), np.s_[top : top + height, left : left + width]

"""The ideal camera that every picture is brought to."""

import math
from dataclasses import dataclass

import numpy as np
import torch


@dataclass(frozen=True)
class Pinhole:
    """Pixel centres lie at whole coordinates, as in OpenCV and ROS."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def from_matrix(cls, width: int, height: int, matrix: np.ndarray) -> "Pinhole":
        fx, fy, cx, cy = (float(matrix[index]) for index in ((0, 0), (1, 1), (0, 2), (1, 2)))
        return cls(width, height, fx, fy, cx, cy)

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    @property
    def intrinsics(self) -> np.ndarray:
        return np.array([self.fx, self.fy, self.cx, self.cy])

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])

    @property
    def grid_matrix(self) -> np.ndarray:
        """From a ray to grid coordinates, which span -1 to 1 over the picture at any size."""
        width, height = self.size
        return np.array(
            [
                [2 * self.fx / width, 0, (2 * self.cx + 1) / width - 1],
                [0, 2 * self.fy / height, (2 * self.cy + 1) / height - 1],
                [0, 0, 1],
            ]
        )

    def resized(self, width: int, height: int) -> "Pinhole":
        sx, sy = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * sx - 0.5, (self.cy + 0.5) * sy - 0.5
        return Pinhole(width, height, self.fx * sx, self.fy * sy, cx, cy)

    def with_pixels(self, pixels: int, multiple: int = 8) -> "Pinhole":
        """The same view in about that many pixels, each side a multiple of `multiple`."""
        scale = math.sqrt(pixels / (self.width * self.height))
        width, height = (max(2, round(side * scale / multiple)) * multiple for side in self.size)
        return self.resized(width, height)

    def rays(self, device: torch.device | str = "cpu") -> torch.Tensor:
        """(3, H, W): the point at depth 1 behind each pixel."""
        x = (torch.arange(self.width, device=device) - self.cx) / self.fx
        y = (torch.arange(self.height, device=device) - self.cy) / self.fy
        y, x = torch.meshgrid(y, x, indexing="ij")
        return torch.stack([x, y, torch.ones_like(x)])

    def unproject(self, pixels: np.ndarray) -> np.ndarray:
        """(..., 2) pixels to (..., 3) points at depth 1."""
        xy = (pixels - (self.cx, self.cy)) / (self.fx, self.fy)
        return np.concatenate([xy, np.ones_like(xy[..., :1])], axis=-1)

    def project(self, points: np.ndarray) -> np.ndarray:
        """(..., 3) points to (..., 2) pixels. Points behind the camera land far outside."""
        xy = points[..., :2] / np.maximum(points[..., 2:], 1e-9)
        return xy * (self.fx, self.fy) + (self.cx, self.cy)

    def contains(self, pixels: np.ndarray, margin: float = 0.0) -> np.ndarray:
        x, y, first = pixels[..., 0], pixels[..., 1], margin - 0.5
        return (
            (x > first) & (y > first) & (x < self.width - 1 - first) & (y < self.height - 1 - first)
        )

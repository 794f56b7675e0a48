"""One simulated recording: a scene, a path through it, and an imperfect camera."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from vmde_ros.frame import NANOSECONDS, Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.pose import relative
from vmde_ros.simulation.render import render
from vmde_ros.simulation.scene import Scene
from vmde_ros.simulation.scene_builder import log_uniform

CAMERA_FRAME = "camera_optical_frame"
_FIRST_STAMP = 1000 * NANOSECONDS
_SUPERSAMPLING = 1.5


@dataclass(frozen=True)
class Sensor:
    noise: float = 1.5  # grey levels
    defocus: float = 0.4  # pixels
    exposure_time: float = 0.004  # seconds
    readout_time: float = 0.0  # seconds from the first row to the last
    flicker: float = 0.02  # relative change of exposure between frames
    brightness: float = 0.25  # what the automatic exposure aims for, before gamma
    gamma: float = 0.6
    focal_error: float = 0.0  # of the calibration, relative
    monochrome: bool = False
    blotches: float = 0.0  # grey levels of coloured noise, which spans a few pixels
    stripes: float = 0.0  # grey levels by which each column is off, alike in all pictures
    white: float = 255.0  # less in poor light, once the exposure is at its longest
    jpeg_quality: int = 93

    @classmethod
    def at_random(cls, random: np.random.Generator) -> "Sensor":
        return cls(
            noise=log_uniform(random, 0.4, 3),
            defocus=log_uniform(random, 0.25, 0.9),
            exposure_time=log_uniform(random, 0.002, 0.03),
            readout_time=random.uniform(0, 0.03) * (random.random() < 0.5),
            flicker=log_uniform(random, 0.003, 0.06),
            brightness=random.uniform(0.12, 0.5),
            gamma=random.uniform(0.42, 0.9),
            focal_error=random.normal(0, 0.008),
            monochrome=random.random() < 0.07,
        )

    def cheapened(self, random: np.random.Generator) -> "Sensor":
        """As a webcam in poor light."""
        noise = log_uniform(random, 1.5, 6)
        return replace(
            self,
            noise=noise,
            blotches=noise * random.uniform(0, 0.8),
            stripes=noise * max(random.uniform(-0.7, 0.5), 0),
            white=min(log_uniform(random, 100, 400), 255),
            jpeg_quality=int(random.integers(50, 96)),
        )

    def gain(self, radiance: np.ndarray) -> float:
        """What the automatic exposure settles at."""
        return self.brightness / (float(np.minimum(radiance, 0.8).mean()) + 0.01)


@dataclass(frozen=True)
class Shot:
    frame: Frame  # with the odometry's pose
    depth: np.ndarray  # (H, W) exact metres; inf for the sky
    shape_index: np.ndarray  # (H, W)
    world_from_camera: np.ndarray


@dataclass(frozen=True)
class Episode:
    scene: Scene
    camera: Pinhole
    sensor: Sensor
    times: np.ndarray  # (N,) seconds
    body_from_camera: np.ndarray
    world_from_body: np.ndarray  # (N, 4, 4)
    odom_from_body: np.ndarray  # (N, 4, 4)
    on_wheels: bool = True  # the body's origin is then on the floor

    def shots(self) -> Iterator[Shot]:
        imager = Imager(self.scene, self.camera, self.sensor, self.body_from_camera, self.on_wheels)
        poses = self.world_from_body @ self.body_from_camera
        turns = Rotation.from_matrix(relative(poses[:-1], poses[1:])[:, :3, :3]).as_rotvec()
        rates = turns / np.diff(self.times)[:, None]
        for number, time in enumerate(self.times):
            true, stated = self.world_from_body[number], self.odom_from_body[number]
            yield imager.shot(time, true, stated, rates[max(number - 1, 0)])


class Imager:
    """Takes one picture after another, from poses that need not be known in advance."""

    def __init__(
        self,
        scene: Scene,
        camera: Pinhole,
        sensor: Sensor,
        body_from_camera: np.ndarray,
        on_wheels: bool = True,
    ) -> None:
        self._scene, self._camera, self._sensor = scene, camera, sensor
        self._mount, self._on_wheels = body_from_camera, on_wheels
        self._random = np.random.default_rng(len(scene.shapes))
        fine = camera.resized(*(round(side * _SUPERSAMPLING) for side in camera.size))
        zoom = 1 + sensor.focal_error
        self._fine = replace(fine, fx=fine.fx * zoom, fy=fine.fy * zoom)
        self._gain: float | None = None

    def shot(
        self,
        time: float,
        world_from_body: np.ndarray,
        odom_from_body: np.ndarray,
        turning: np.ndarray,
    ) -> Shot:
        """`turning` is in radians a second, about the optical frame's axes."""
        camera, sensor, pose = self._camera, self._sensor, world_from_body @ self._mount
        tilt_rate, pan_rate, _ = turning
        # A rolling shutter turns each row a little further, which to first order is a shear.
        shear = np.eye(4)
        shear[:2, 1] += (
            np.array([pan_rate, -tilt_rate]) * sensor.readout_time * camera.fy / camera.height
        )
        radiance, depth, index = render(self._scene, time, pose @ shear, self._fine)
        radiance = cv2.resize(radiance, camera.size, interpolation=cv2.INTER_AREA)

        wanted = sensor.gain(radiance)
        self._gain = wanted if self._gain is None else 0.8 * self._gain + 0.2 * wanted
        exposure = self._gain * (1 + self._random.normal(0, sensor.flicker))
        streak = np.array([-pan_rate, tilt_rate]) * sensor.exposure_time * camera.fx
        frame = Frame(
            _FIRST_STAMP + round(time * NANOSECONDS),
            CAMERA_FRAME,
            develop(radiance * np.float32(exposure), streak, sensor, self._random),
            camera,
            odom_from_body @ self._mount,
            body_from_camera=self._mount,
            footprint_height=float(self._mount[2, 3]) * self._on_wheels,
        )
        return Shot(frame, _nearest(depth, camera), _nearest(index.astype(np.int32), camera), pose)


def _nearest(values: np.ndarray, camera: Pinhole) -> np.ndarray:
    return cv2.resize(values, camera.size, interpolation=cv2.INTER_NEAREST_EXACT)


def develop(
    radiance: np.ndarray, streak: np.ndarray, sensor: Sensor, random: np.random.Generator
) -> np.ndarray:
    """Blur by focus and by motion (`streak`, in pixels), then gamma, noise and JPEG."""
    offsets = np.stack(np.meshgrid(np.arange(-4, 5), np.arange(-4, 5)), axis=-1)
    centres = np.linspace(-0.5, 0.5, 7)[:, None, None, None] * np.clip(streak, -8, 8)
    kernel = np.exp(-((offsets - centres) ** 2).sum(axis=-1) / (2 * sensor.defocus**2)).sum(axis=0)
    kernel[kernel < 0.01 * kernel.max()] = 0
    blurred = cv2.filter2D(radiance, -1, kernel / kernel.sum())
    if sensor.monochrome:
        blurred = cv2.cvtColor(cv2.cvtColor(blurred, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    levels = sensor.white * np.maximum(blurred, 1e-4) ** np.float32(sensor.gamma)
    levels += sensor.noise * random.standard_normal((*levels.shape[:2], 1), np.float32)
    if sensor.blotches:
        grain = cv2.GaussianBlur(random.standard_normal(levels.shape, np.float32), (0, 0), 1)
        levels += sensor.blotches / grain.std() * (grain[..., :1] if sensor.monochrome else grain)
    levels += sensor.stripes * np.random.default_rng(0).standard_normal((levels.shape[1], 1))
    image = np.clip(levels, 0, 255).astype(np.uint8)
    encoded = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, sensor.jpeg_quality])[1]
    decoded = cv2.imdecode(encoded, cv2.IMREAD_COLOR)
    assert decoded is not None
    return decoded

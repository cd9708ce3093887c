"""Weather augmentation: fog, lamp glow and rain."""

import cv2
import numpy as np
from numpy.typing import NDArray

from dyolo_ros.imaging.fog_synthesis import apply_scattering_model
from dyolo_ros.imaging.image import Image
from dyolo_training.data.augmentation.depth import generate_smooth_noise
from dyolo_training.data.augmentation.mosaic import Canvas
from dyolo_training.data.augmentation.rain import add_rain
from dyolo_training.settings.detector import DetectorRecipe

_MIN_CONTRAST = 1.5  # grey levels
_CLASSES_WITH_LAMPS = ("car", "bus", "truck")
_LAMP_COLOURS = np.array(
    [(1, 1, 1), (0.7, 0.95, 1), (0.35, 0.75, 1), (0.1, 0.15, 1), (0.1, 0.15, 1)], np.float32
)


def add_weather(canvas: Canvas, recipe: DetectorRecipe, rng: np.random.Generator) -> Image:
    """Return the image of `canvas` with random weather. Objects that fog hides become ignore regions."""
    weather, image = recipe.weather, canvas.image
    if rng.random() < weather.fog:
        image = (_add_road_fog if weather.depth == "road" else _add_centred_fog)(canvas, recipe, rng)
    return add_rain(image, rng) if weather.rain and rng.random() < weather.rain else image


def _add_centred_fog(canvas: Canvas, recipe: DetectorRecipe, rng: np.random.Generator) -> Image:
    """Apply D-YOLO's equations 4 and 5 to `canvas`."""
    transmission = np.exp(-rng.uniform(*recipe.weather.density) * canvas.distance)
    return apply_scattering_model(canvas.image, transmission, rng.uniform(*recipe.weather.airlight))


def _add_road_fog(canvas: Canvas, recipe: DetectorRecipe, rng: np.random.Generator) -> Image:
    """Apply non-uniform, tinted fog with blur and lamp glow to `canvas`."""
    weather = recipe.weather
    height, width = canvas.distance.shape
    density_factors = generate_smooth_noise((height, width), 0.7, 1.2, rng)
    transmission = np.exp(-rng.uniform(*weather.density) * canvas.distance * density_factors)
    is_night = canvas.image[::8, ::8].mean() < 45 and rng.random() < 0.7
    airlight = rng.uniform(*weather.airlight) * (0.5 if is_night else 1)
    colour_shift = rng.normal(0, 0.12 if rng.random() < 0.15 else 0.03)  # blue dusk to yellow smog
    colour = np.clip(airlight * np.array([1 - 1.5 * colour_shift, 1, 1 + colour_shift]), 0, 255)

    image = canvas.image
    if rng.random() < 0.5:
        image = np.asarray(cv2.GaussianBlur(image, (5, 5), rng.uniform(0.4, 1.2)))
    image = apply_scattering_model(image, transmission, colour)
    is_visible = _compute_object_contrasts(canvas, transmission) >= _MIN_CONTRAST
    for index, (box, class_id) in enumerate(zip(canvas.xyxy, canvas.class_ids, strict=True)):
        is_fogged = canvas.distance[int(box[1]), int(box[0])] > 0
        if is_fogged and recipe.classes[class_id] in _CLASSES_WITH_LAMPS and rng.random() < weather.lamps:
            is_visible[index] |= _add_vehicle_lamps(image, box, rng)
    canvas.filter_objects(is_visible)  # an invisible object would teach false positives in fog
    for _ in range(rng.poisson(weather.lamps)):  # street lamps, as negatives for vehicle lamps
        _add_glow(
            image, rng.random(2) * (width, height), rng.uniform(1, 5), _sample_lamp_colour(rng, 80, 250)
        )
    return image


def _compute_object_contrasts(canvas: Canvas, transmission: NDArray[np.float32]) -> NDArray[np.float64]:
    """Return each object's standard deviation after fog, in grey levels, or infinity without fog."""
    contrasts = []
    for x0, y0, x1, y1 in canvas.xyxy.astype(int):
        centre_transmission = transmission[(y0 + y1) // 2, (x0 + x1) // 2]
        contrasts.append(
            cv2.meanStdDev(canvas.image[y0:y1, x0:x1])[1].max() * centre_transmission
            if centre_transmission < 1
            else np.inf
        )
    return np.array(contrasts)


def _add_vehicle_lamps(image: Image, box: NDArray[np.float32], rng: np.random.Generator) -> bool:
    """Add two lamps inside `box`, in place, and return whether its aspect ratio allowed them."""
    width, height = box[2:] - box[:2]
    if not 0.6 < width / height < 1.8:  # a side view, or a truncated box
        return False
    colour = _sample_lamp_colour(rng, 60, 260)
    y, lamp_offset = box[1] + height * rng.uniform(0.45, 0.7), width * rng.uniform(0.27, 0.38)
    radius = max(0.8, width * rng.uniform(0.035, 0.09))
    for side in (-lamp_offset, lamp_offset):
        _add_glow(image, np.array([box[0] + width / 2 + side, y]), radius, colour)
    return True


def _sample_lamp_colour(
    rng: np.random.Generator, min_intensity: float, max_intensity: float
) -> NDArray[np.float32]:
    return np.asarray(rng.choice(_LAMP_COLOURS) * rng.uniform(min_intensity, max_intensity))


def _add_glow(image: Image, centre: NDArray[np.float64], radius: float, colour: NDArray[np.float32]) -> None:
    """Add a bright core with a wide halo, in place."""
    (x0, y0), (x1, y1) = np.clip(
        [centre - 7 * radius, centre + 7 * radius + 1], 0, image.shape[1::-1]
    ).astype(int)
    rows, columns = np.ogrid[y0:y1, x0:x1]
    squared_distance = (((columns - centre[0]) ** 2 + (rows - centre[1]) ** 2) / radius**2).astype(np.float32)
    intensity = (np.exp(-squared_distance / 2) + 0.3 * np.exp(-squared_distance / 14))[..., None]
    blended_pixels = image[y0:y1, x0:x1] + intensity * (
        colour - 0.3 * (colour.max() - colour)
    )  # a red lamp also tints
    image[y0:y1, x0:x1] = np.clip(blended_pixels, 0, 255)

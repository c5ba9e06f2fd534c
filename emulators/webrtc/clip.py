"""The picture that the sender's camera shows: a panning texture with sensor noise, as a YUV4MPEG2 file.

The texture is cheap to encode, so that a slow call keeps its resolution. The noise takes up any bitrate that is left,
so that the encoder can follow a high target. Chromium plays the file in a loop, which has no seam.
"""

from pathlib import Path

import numpy as np

from scenarios.features import Floats

WIDTH, HEIGHT = 640, 360
FRAMES = 80
PAN_PIXELS = 2  # a frame; the texture repeats after FRAMES of these steps
GREY = 128
TEXTURE_CONTRAST = 30.0  # standard deviations, in levels of 255
NOISE = 4.0
GRAIN_PIXELS = 4.0  # of the blur that makes the texture from white noise
MAX_FRAME_MEGABITS = 0.35  # what a frame takes with the finest quantiser that Chromium gives VP8


def write_clip(path: Path, fps: float) -> None:
    """Every call shows the same clip."""
    rng = np.random.default_rng(0)
    period = FRAMES * PAN_PIXELS
    tile = GREY + TEXTURE_CONTRAST * _blurred(rng.standard_normal((HEIGHT, period)))
    texture = np.tile(tile, (1, WIDTH // period + 2)).astype(np.int16)
    noise = np.rint(NOISE * rng.standard_normal(2 * HEIGHT * WIDTH)).astype(np.int16)
    colour = bytes([GREY]) * (WIDTH * HEIGHT // 2)

    with path.open("wb") as file:
        file.write(f"YUV4MPEG2 W{WIDTH} H{HEIGHT} F{round(1000 * fps)}:1000 Ip A1:1 C420jpeg\n".encode())
        for frame in range(FRAMES):
            view = texture[:, frame * PAN_PIXELS :][:, :WIDTH]
            grain = noise[rng.integers(HEIGHT * WIDTH) :][: HEIGHT * WIDTH].reshape(HEIGHT, WIDTH)
            luma = np.clip(view + grain, 0, 255).astype(np.uint8)
            file.write(b"FRAME\n" + luma.tobytes() + colour)


def _blurred(field: Floats) -> Floats:
    """A Gaussian blur that wraps around at the edges, scaled to a standard deviation of 1."""
    down, across = np.meshgrid(*map(np.fft.fftfreq, field.shape), indexing="ij")
    response = np.exp(-2 * (np.pi * GRAIN_PIXELS) ** 2 * (down**2 + across**2))
    blurred = np.fft.ifft2(np.fft.fft2(field) * response).real
    return np.asarray(blurred / blurred.std())

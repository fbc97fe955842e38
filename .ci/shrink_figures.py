"""Store the figures of the given notebooks with a 256-colour palette, at about a third the size."""

import base64
import io
import sys
from pathlib import Path

import nbformat
from PIL import Image


def with_palette(png: str) -> str:
    image = Image.open(io.BytesIO(base64.b64decode(png)))
    if image.mode == "P":
        return png
    small = image.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE, dither=Image.Dither.NONE)
    palette, corner = small.getpalette(), 3 * small.getpixel((0, 0))
    palette[corner : corner + 3] = image.getpixel((0, 0))[:3]  # or the background turns off-white
    small.putpalette(palette)
    small.save(buffer := io.BytesIO(), "png", optimize=True)
    return base64.b64encode(buffer.getvalue()).decode()


for path in map(Path, sys.argv[1:]):
    text = path.read_text(encoding="utf-8")
    for cell in nbformat.reads(text, 4).cells:
        for output in cell.get("outputs", []):
            if png := output.get("data", {}).get("image/png", "").strip():
                text = text.replace(png, with_palette(png))
    path.write_text(text, encoding="utf-8")

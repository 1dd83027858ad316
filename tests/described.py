"""Records with a manifest that says what a test wants it to."""

import io
import json
from pathlib import Path

from PIL import Image

from support import write_examples


def encoded(pixels, format):
    Image.fromarray(pixels).save(file := io.BytesIO(), format)
    return file.getvalue()


def with_features(path, records, **features):
    """A file whose manifest says this of its features."""
    write_examples(path, records)
    manifest = Path(f"_meta/{path}.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"features": features}))
    return path

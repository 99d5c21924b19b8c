import numpy as np
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def picture():
    """A smooth, colourful, asymmetric RGB picture with the full range of tones: picture(seed, width, height)."""

    def make(seed=0, width=96, height=64):
        cells = np.random.default_rng(seed).integers(0, 256, (4, 5, 3), np.uint8)
        cells[0, :2], cells[-1, -2:] = 255, 0
        return np.array(Image.fromarray(cells).resize((width, height), Image.Resampling.BILINEAR))

    return make


@pytest.fixture(scope="session")
def save(picture):
    """Write the picture with this seed to a path, making its folders."""

    def write(path, seed=0, **size):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture(seed, **size)).save(path)
        return path

    return write


@pytest.fixture(scope="session")
def write_pdf():
    """Write a PDF whose pages are (entries of the page's dictionary, drawing commands). Object 3 is the number 2.5."""

    def write(path, pages, trailer=""):
        kids = " ".join(f"{4 + 2 * index} 0 R" for index in range(len(pages)))
        objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>", "2.5"]
        for entries, drawing in pages:
            objects.append(f"<</Type/Page/Parent 2 0 R/Contents {len(objects) + 2} 0 R{entries}>>")
            objects.append(f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream")
        text, table = "%PDF-1.6\n", f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
        for number, body in enumerate(objects, 1):
            table += f"{len(text):010d} 00000 n \n"
            text += f"{number} 0 obj\n{body}\nendobj\n"
        end = f"trailer\n<</Size {len(objects) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(text)}\n%%EOF\n"
        path.write_bytes((text + table + end).encode())
        return path

    return write

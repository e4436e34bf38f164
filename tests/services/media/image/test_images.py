"""Images decode as in Pillow and resize as in torchvision, and damaged ones are refused."""

import io
import random
import struct
import subprocess
import zlib

import numpy as np
import pytest
import torch
from PIL import Image, ImageCms, ImageOps, PngImagePlugin
from torchvision.transforms.v2 import functional
from transformers.image_utils import load_image

from tests.support.paths import FFMPEG, shared
from tests.support.pictures import avif, decode, error, on_white, photo, pillow, refusal, run, save

# FFmpeg decodes the same planes as libwebp, which converts them in fixed point.
WEBP = 1
# Against the picture before it was coded, at the best quality.
AVIF = 4


ANIMATED = {"save_all": True, "append_images": [photo().rotate(180)]}
# The format, Pillow's mode, the options for saving, and the tolerance.
KINDS = {
    "jpeg-420": ("JPEG", "RGB", {}, 0),
    "jpeg-422": ("JPEG", "RGB", {"subsampling": 1}, 0),
    "jpeg-444": ("JPEG", "RGB", {"subsampling": 0}, 0),
    "jpeg-progressive": ("JPEG", "RGB", {"progressive": True}, 0),
    "jpeg-restarts": ("JPEG", "RGB", {"restart_marker_blocks": 2}, 0),
    "jpeg-rgb": ("JPEG", "RGB", {"keep_rgb": True}, 0),
    "jpeg-grey": ("JPEG", "L", {}, 0),
    "jpeg-cmyk": ("JPEG", "CMYK", {}, 0),
    "png": ("PNG", "RGBA", {}, 0),
    "png-animated": ("PNG", "RGBA", ANIMATED, 0),
    "webp": ("WEBP", "RGB", {}, WEBP),
    "webp-alpha": ("WEBP", "RGBA", {}, WEBP),
    "webp-lossless": ("WEBP", "RGBA", {"lossless": True}, 0),
    "webp-animated": ("WEBP", "RGBA", {"lossless": True, **ANIMATED}, 0),
    "gif": ("GIF", "P", {}, 0),
    "gif-transparent": ("GIF", "P", {"transparency": 3}, 0),
    "gif-animated": ("GIF", "RGB", ANIMATED, 0),
    "bmp": ("BMP", "RGB", {}, 0),
    "bmp-32-bit": ("BMP", "RGBA", {}, 0),
    "bmp-palette": ("BMP", "P", {}, 0),
    "bmp-1-bit": ("BMP", "1", {}, 0),
    "tiff": ("TIFF", "RGB", {}, 0),
    "tiff-lzw": ("TIFF", "RGBA", {"compression": "tiff_lzw"}, 0),
    "tiff-palette": ("TIFF", "P", {"compression": "tiff_adobe_deflate"}, 0),
    "tiff-cmyk": ("TIFF", "CMYK", {}, 0),
    "tiff-fax": ("TIFF", "1", {"compression": "group4"}, 0),
}


def sample(name):
    if name == "avif":
        return avif(photo().convert("RGB"))
    kind, mode, options, _ = KINDS[name]
    image = photo() if mode == "RGBA" else photo().convert("RGB").convert(mode)
    return save(image, kind, **options)


@pytest.mark.parametrize("name", KINDS)
def test_pixels_are_pillows(name):
    file = sample(name)
    assert error(decode(file), pillow(file)) <= KINDS[name][-1]


def test_png_suite_is_exact():
    paths = sorted(shared("data/png").glob("*.png"))
    assert len(paths) > 100
    wrong = [p.name for p in paths if error(decode(p.read_bytes()), pillow(p.read_bytes())) > 0]
    assert wrong == []


@pytest.mark.parametrize("name", ["jpeg-420", "png", "webp-lossless", "tiff"])
def test_every_exif_orientation_comes_out_upright(name):
    kind, mode, options, tolerance = KINDS[name]
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x0112] = orientation
        file = save(photo().convert(mode), kind, exif=exif, **options)
        assert error(decode(file), pillow(file)) <= tolerance, orientation


def xmp(orientation):
    return f'<x:xmpmeta><rdf:Description tiff:Orientation="{orientation}"/></x:xmpmeta>'.encode()


def png_with_text(key, text, *, international=False, **options):
    notes = PngImagePlugin.PngInfo()
    (notes.add_itxt if international else notes.add_text)(key, text, **options)
    return {"pnginfo": notes}


def raw_profile(exif):
    data = exif.tobytes()
    return f"\nexif\n{len(data):8}\n{data.hex()}\n"


# The format, and the options for saving with an orientation and its EXIF data.
ORIENTATION_PLACES = {
    "jpeg-xmp": ("JPEG", lambda n, _: {"xmp": xmp(n)}),
    "webp-xmp": ("WEBP", lambda n, _: {"xmp": xmp(n), "lossless": True}),
    "webp-animated": ("WEBP", lambda _, exif: {"exif": exif, "lossless": True, **ANIMATED}),
    "tiff-xmp": ("TIFF", lambda n, _: {"tiffinfo": {700: xmp(n)}}),
    "png-xmp": ("PNG", lambda n, _: png_with_text("XML:com.adobe.xmp", xmp(n), international=True)),
    "png-imagemagick": (
        "PNG",
        lambda _, exif: png_with_text("Raw profile type exif", raw_profile(exif), zip=True),
    ),
}


@pytest.mark.parametrize("place", ORIENTATION_PLACES)
def test_orientation_is_found_wherever_writers_put_it(place):
    kind, options = ORIENTATION_PLACES[place]
    for orientation in range(1, 9):
        image = photo().convert("RGB")
        image.getexif()[0x0112] = orientation
        upright = np.asarray(ImageOps.exif_transpose(image))
        file = save(photo().convert("RGB"), kind, **options(orientation, image.getexif()))
        stored = decode(save(photo().convert("RGB"), kind, **options(1, Image.Exif())))
        assert error(decode(file), upright) == error(stored, np.asarray(image)), orientation


@pytest.mark.parametrize("orientation", range(9))
def test_camera_jpegs_come_out_the_same_way_up(orientation):
    file, upright = (shared(f"data/exif/Landscape_{n}.jpg").read_bytes() for n in (orientation, 1))
    ours = decode(file)
    assert error(ours, pillow(file)) == 0
    # Each file was coded apart, with its own number drawn on it, so they are only alike.
    views = (np.flip(pillow(upright), axes).astype(int) for axes in ((), 0, 1, (0, 1)))
    same_way_up, *mirrored = (np.abs(ours - view).mean() for view in views)
    assert same_way_up < min(mirrored) / 10


def with_chunk(png, name, data, checksum=None):
    checksum = zlib.crc32(name + data) if checksum is None else checksum
    chunk = struct.pack(f">I4s{len(data)}sI", len(data), name, data, checksum)
    return png[:33] + chunk + png[33:]


@pytest.mark.parametrize("exif", [b"", b"junk", b"MM\0*\x7f\0\0\0", b"MM\0*\0\0\0\x08\0\2\1"])
def test_faulty_exif_in_a_png_is_ignored(exif):
    file = save(photo().convert("RGB").quantize(), "PNG", transparency=3)
    assert error(decode(with_chunk(file, b"eXIf", exif)), pillow(file)) == 0


@pytest.mark.parametrize("chunk", [(b"iCCP", b"x\0\0junk"), (b"tEXt", b"a\0b", 0)])
def test_a_png_with_other_faulty_metadata_is_still_turned_upright(chunk):
    exif = Image.Exif()
    exif[0x0112] = 6
    file = save(photo(), "PNG", exif=exif)
    assert error(decode(with_chunk(file, *chunk)), pillow(file)) == 0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_a_picture_with_a_colour_profile_has_the_pixels_of_transformers(kind, tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    red_for_blue = (
        srgb.replace(b"rXYZ", b"?XYZ").replace(b"bXYZ", b"rXYZ").replace(b"?XYZ", b"bXYZ")
    )
    file = tmp_path / "picture"
    file.write_bytes(save(photo().convert("RGB"), kind, icc_profile=red_for_blue))
    assert Image.open(file).info["icc_profile"] == red_for_blue != srgb
    assert error(decode(file.read_bytes()), np.asarray(load_image(str(file)))) == 0


def test_a_png_with_damaged_pixels_is_refused_whatever_its_metadata():
    file = bytearray(with_chunk(sample("png"), b"eXIf", b"junk"))
    file[len(file) // 2] ^= 1
    assert "damaged" in refusal(bytes(file))


def test_bytes_after_a_jpeg_are_ignored():
    file = sample("jpeg-420")
    assert error(decode(file + sample("jpeg-grey")[:-99]), decode(file)) == 0


@pytest.mark.parametrize(
    "options",
    [
        "-pix_fmt yuv444p -color_range pc",
        "-pix_fmt yuv444p10le -color_range tv -colorspace bt709",
        "-pix_fmt gbrp",
    ],
)
def test_avif_colours(options):
    image = photo().convert("RGB")
    assert error(decode(avif(image, options)), on_white(image)) <= AVIF


def test_a_colour_matrix_that_would_come_out_wrong_is_refused():
    options = "-vf format=yuv444p,setparams=colorspace=ycgco"
    assert "colour matrix" in refusal(avif(photo().convert("RGB"), options))


@pytest.mark.parametrize("turn", ["rotation 90", "rotation 180", "rotation 270", "hflip", "vflip"])
def test_a_heif_file_is_turned_by_its_own_properties(turn):
    """As HEIC and AVIF store an orientation, which this FFmpeg reads but does not write."""
    kind, _, degrees = turn.partition(" ")
    name, value = (b"irot", int(degrees) // 90) if degrees else (b"imir", int(kind == "hflip"))
    file = avif(photo().convert("RGB"), "-pix_fmt gbrp")
    # The property takes the place of `pixi`, which a decoder does not need.
    at = file.index(b"pixi")
    turned = file[:at] + name + bytes([value]) + file[at + 5 :]
    upright = np.rot90(decode(file), value) if degrees else np.flip(decode(file), value)
    assert error(decode(turned), upright) == 0


def test_avif_alpha():
    options = "-filter_complex [0]format=gbrp[c];[0]alphaextract,setparams=colorspace=unknown[a]"
    options += " -map [c] -map [a]"
    assert error(decode(avif(photo(), options)), on_white(photo())) <= AVIF


def test_a_phones_tiled_heic_is_what_ffmpeg_shows():
    path = shared("data/heic/phone.heic")
    command = [FFMPEG, "-v", "quiet", "-i", path, "-f", "image2pipe", "-c:v", "ppm", "-"]
    shown = Image.open(io.BytesIO(subprocess.run(command, capture_output=True, check=True).stdout))
    ours = decode(path.read_bytes())
    assert ours.shape == (3313, 2566, 3)
    # The command rounds odd sides down, and interpolates chroma in its own way.
    assert np.abs(ours[: shown.height, : shown.width].astype(int) - np.asarray(shown)).mean() < 1


def test_a_heic_cut_short_is_refused():
    assert "cut short" in refusal(shared("data/heic/phone.heic").read_bytes()[:20000])


@pytest.mark.parametrize("method", ["bilinear", "bicubic"])
def test_resizing_equals_torchvision(method):
    rng = np.random.default_rng(0)
    cases = [
        ((640, 480), (768, 768)),
        ((1920, 1080), (1056, 576)),
        ((4000, 10), (13440, 48)),
        ((768, 900), (768, 768)),
        ((900, 768), (768, 768)),
        ((48, 48), (48, 48)),
        ((2, 3), (96, 96)),
        ((3001, 2), (2, 3)),
        *rng.integers(2, 200, (16, 2, 2)).tolist(),
    ]
    for (width, height), (new_width, new_height) in cases:
        noise = rng.integers(0, 256, (height, width, 3), np.uint8)
        expected = functional.resize(
            torch.from_numpy(noise).permute(2, 0, 1).contiguous(),
            [new_height, new_width],
            functional.InterpolationMode(method),
            antialias=True,
        )
        ours = decode(save(Image.fromarray(noise), "BMP"), new_width, new_height, method)
        assert error(ours, expected.permute(1, 2, 0).numpy()) == 0, (width, height)


@pytest.mark.parametrize("name", [*KINDS, "avif"])
def test_a_file_cut_short_is_refused_unless_no_pixel_is_lost(name):
    file = sample(name)
    whole = run(file).stdout
    assert whole
    for share in (0.05, 0.6, 0.97):
        result = run(file[: int(len(file) * share)])
        assert result.stdout == whole or b"cut short" in result.stderr, share


@pytest.mark.parametrize("name", ["jpeg-420", "png", "webp", "gif", "bmp", "tiff", "avif"])
def test_damage_never_crashes(name):
    rng = random.Random(0)
    whole = sample(name)
    for _ in range(6):
        file = bytearray(whole)
        for _ in range(3):
            file[rng.randrange(400)] = rng.randrange(256)
        result = run(bytes(file))
        assert result.returncode == 0 or result.stderr.startswith(b"INVALID_ARGUMENT: ")


@pytest.mark.parametrize(
    "file",
    [
        b"BMX bikes are small.",
        b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>',
        b"\0\0\0\x14ftypisom\0\0\0\0mp41",
        b"RIFF\x04\0\0\0WAVE",
    ],
)
def test_other_files_are_not_images(file):
    assert "not an image" in refusal(file)


def test_a_tiff_with_a_damaged_strip_is_refused():
    file = bytearray(sample("tiff-palette"))
    file[100:200] = bytes(100)
    assert "damaged" in refusal(bytes(file))


@pytest.mark.parametrize("side", [17000, 60000])
def test_the_size_in_the_header_is_enough_to_refuse_a_huge_image(side):
    png, jpeg, gif = (bytearray(sample(name)) for name in ("png", "jpeg-420", "gif"))
    struct.pack_into(">II", png, 16, side, side)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
    struct.pack_into("<HH", gif, 6, side, side)
    for file in (png, jpeg, gif):
        assert f"{side} x {side} pixels" in refusal(bytes(file)), file[:4]


def test_a_very_long_side_is_refused():
    assert "65535 a side" in refusal(save(Image.new("L", (1, 65536)), "PNG"))

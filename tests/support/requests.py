"""Requests that several tests send."""

from tests.support.paths import DEMO
from tools.parity.audio import Audio, synthetic_clip
from tools.parity.image import synthetic_image
from tools.parity.request import Message, Request

SAMPLE_FILE = DEMO / "sample.wav"
SAMPLE = Request.user("Transcribe this.", Audio.read(SAMPLE_FILE), max_tokens=32)

PROSE = (
    "The ferry left at 7:45, an hour late, and by then the fog had lifted from the harbour. "
    "Nobody on board knew why. A café on the upper deck sold tea, 饺子 and postcards; "
    "the postcards showed a different ferry, in better weather, leaving on time."
)

SHORT_TEXT = Request.user("Hi")
# Longer than the random models' window, and than a step of 128 tokens.
LONG_TEXT = Request.user(PROSE)
CONVERSATION = Request(
    (
        Message("system", ("Be brief.",)),
        Message("user", ("Name a colour.",)),
        Message("assistant", ("Teal.",)),
        Message("user", ("And another?",)),
    )
)
# The second clip's rows lie across position 128, where the first step ends.
TWO_CLIPS = Request.user(
    "Compare", synthetic_clip(21_000, seed=1), "with", synthetic_clip(70_001, seed=2), "briefly."
)

CLIP = synthetic_clip(21_000, seed=1)
# Gemma 3n's small towers stretch it one way and squeeze it the other.
PICTURE = synthetic_image(250, 110)
ONE_CLIP = Request.user("Listen.", CLIP)
ONE_IMAGE = Request.user("Look.", PICTURE)
IMAGE_AND_CLIP = Request.user("Do these match?", PICTURE, CLIP)

# Gemma 3n's mel frames, and the rows that come from them, by the samples in a clip.
GEMMA3N_CLIP_LENGTHS = {
    513: (1, 1),
    16_000: (97, 7),
    16_001: (98, 7),
    160_000: (997, 63),
    480_000: (2997, 188),
}
# Gemma 4's mel frames and prompt positions, by the samples in a clip.
GEMMA4_CLIP_LENGTHS = {
    161: (1, 1),
    512: (3, 1),
    513: (3, 1),
    16_000: (99, 25),
    16_001: (100, 25),
    160_000: (999, 250),
    480_000: (2999, 750),
}


def clip_request(samples):
    return Request.user("Listen.", synthetic_clip(samples), max_tokens=4)

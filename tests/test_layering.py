"""Includes point one way: services, models, backend.h, tensor, base."""

import re

import pytest

from tests.support.paths import product_sources

BASE = ["common/base/", "common/telemetry/"]
TENSOR = [*BASE, "common/tensor/"]
CHECKPOINT = [*TENSOR, "common/checkpoint/"]
# What describes a model, and holds none of its maths.
RECIPE = [*CHECKPOINT, "common/models/recipe/", "common/models/media_spec.h"]
BACKEND = [*TENSOR, "common/backend/*"]
MODELS = [*RECIPE, *BACKEND, "common/models/"]
RPC = [*BASE, "common/rpc/", "plexus/v1/", "grpcpp/", "grpc/", "google/protobuf/"]

STAGES = ("gateway", "media", "encoder", "decoder")
GATEWAY = "services/gateway/"
REQUEST = [*RECIPE, f"{GATEWAY}request/"]
PROMPT = [*REQUEST, f"{GATEWAY}prompt/", "common/grammar/", "common/tokenizer/"]
REPLY = [*PROMPT, f"{GATEWAY}reply/"]
# A protocol knows nothing of templates, grammars or replicas.
CODEC = [
    *REQUEST,
    *(
        f"{GATEWAY}{each}"
        for each in ("reply/events.h", "reply/reply.h", "pipeline/", "api/json/", "api/media_urls/")
    ),
    "common/tokenizer/",
]
HTTP_CODEC = [*CODEC, f"{GATEWAY}http/", f"{GATEWAY}api/common/"]
MEDIA = [
    *RECIPE,
    *(f"services/media/{each}" for each in ("byte_order.h", "cancellation.h", "ffmpeg/")),
]
SCHEDULING = [*BACKEND, "services/decoder/kv/", "services/decoder/scheduling/"]
ENGINE = [
    *RECIPE,
    *SCHEDULING,
    "services/decoder/*",
    "services/decoder/drafting/",
    "services/decoder/engine/",
    "common/grammar/",
]

# What each folder may include beside itself; the first that fits counts.
# "folder/*" leaves out the folders within.
ALLOWED = {
    "common/base/": [],
    "common/telemetry/": BASE,
    "common/tensor/": BASE,
    "common/language/": BASE,
    "common/speech/": BASE,
    "common/tokenizer/": BASE,
    "common/grammar/": [*BASE, "common/tokenizer/string_list.h"],
    "common/checkpoint/": [*TENSOR, "common/tokenizer/regex.h"],
    "common/rpc/": RPC,
    "common/backend/*": TENSOR,
    "common/backend/cpu/": BACKEND,
    "common/backend/cuda/": [*BACKEND, "common/backend/cpu/thread_pool.h"],
    "common/backend/devices/": [*BACKEND, "common/backend/cpu/", "common/backend/reference/"],
    "common/backend/reference/": BACKEND,
    "common/models/media_spec.h": BASE,
    "common/models/recipe/": RECIPE,
    "common/models/backbone": [*RECIPE, *BACKEND, "common/models/layers/", "common/models/*"],
    "common/models/": MODELS,
    f"{GATEWAY}prompt/jinja/": BASE,
    f"{GATEWAY}prompt/schema/": [*BASE, "common/grammar/"],
    f"{GATEWAY}request/sampling_proto": [*REQUEST, *RPC],
    f"{GATEWAY}request/": REQUEST,
    f"{GATEWAY}prompt/": PROMPT,
    f"{GATEWAY}reply/": REPLY,
    f"{GATEWAY}keys/": BASE,
    f"{GATEWAY}store/": BASE,
    f"{GATEWAY}pipeline/": [*REPLY, f"{GATEWAY}keys/", "common/language/", "common/speech/"],
    f"{GATEWAY}fleet/": [*REPLY, *RPC, f"{GATEWAY}pipeline/", f"{GATEWAY}options.h"],
    f"{GATEWAY}http/server/": BASE,
    f"{GATEWAY}http/": [*REQUEST, f"{GATEWAY}pipeline/", f"{GATEWAY}options.h"],
    f"{GATEWAY}api/json/": REQUEST,
    f"{GATEWAY}api/media_urls/": BASE,
    f"{GATEWAY}api/grpc/": [*CODEC, *RPC],
    f"{GATEWAY}api/common/": HTTP_CODEC,
    f"{GATEWAY}api/openai/": HTTP_CODEC,
    f"{GATEWAY}api/responses/": [*HTTP_CODEC, f"{GATEWAY}api/openai/", f"{GATEWAY}store/"],
    f"{GATEWAY}api/realtime/": [
        *HTTP_CODEC,
        f"{GATEWAY}api/openai/",
        f"{GATEWAY}options.h",
        "common/speech/",
    ],
    f"{GATEWAY}api/anthropic/": HTTP_CODEC,
    GATEWAY: [*RECIPE, *RPC],
    "services/media/ffmpeg/": RECIPE,
    "services/media/audio/": [*MEDIA, "common/language/", "common/speech/"],
    "services/media/image/": MEDIA,
    "services/media/video/": [*MEDIA, "services/media/image/"],
    "services/media/rpc/": [*RECIPE, *RPC, "services/media/"],
    "services/media/": [*RECIPE, "common/speech/"],
    "services/encoder/rpc/": [*MODELS, *RPC, "services/encoder/"],
    "services/encoder/": MODELS,
    "services/decoder/drafting/": ["common/base/"],
    "services/decoder/kv/": BACKEND,
    "services/decoder/scheduling/": SCHEDULING,
    "services/decoder/engine/": ENGINE,
    "services/decoder/runner/": [*ENGINE, *MODELS],
    "services/decoder/rpc/": [*MODELS, *RPC, "services/decoder/", "common/tokenizer/"],
    "services/decoder/": [*RECIPE, *BACKEND, "common/grammar/"],
    "services/diagnostics/": [
        *MODELS,
        "common/backend/devices/",
        *ENGINE,
        "services/decoder/runner/",
        "services/encoder/*",
    ],
    "services/gpu_check/": BASE,
    "services/host/": [*RPC, "common/", *(f"services/{name}/" for name in STAGES)],
    "services/cli/": [*RPC, "common/", "services/"],
}
GOVERNED = ["common/", "services/", "tests/", "./", "../", *RPC]


def within(path, place):
    if place.endswith("*"):
        return path.rpartition("/")[0] == place.removesuffix("/*")
    return path.startswith(place)


def may_include(source, header):
    layer = next((place for place in ALLOWED if within(source, place)), None)
    assert layer, f"{source} is in no layer; add its folder to ALLOWED"
    governed = any(within(header, place) for place in GOVERNED)
    return not governed or any(within(header, place) for place in [layer, *ALLOWED[layer]])


def test_every_include_keeps_to_its_layer():
    includes = [
        (path, header)
        for path, text in product_sources().items()
        for header in re.findall(r'^#\s*include\s*["<](.+?)[">]', text, re.MULTILINE)
    ]
    assert includes
    assert [include for include in includes if not may_include(*include)] == []


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("common/tensor/view.h", "common/backend/backend.h"),
        ("common/backend/arena.h", "common/backend/cpu/kernels.h"),
        ("common/models/backbone.cc", "common/backend/cpu/cpu_backend.h"),
        ("common/models/backbone.cc", "plexus/v1/common.pb.h"),
        ("common/models/recipe/model.h", "common/models/backbone.h"),
        ("services/gateway/gateway.cc", "common/backend/backend.h"),
        ("services/gateway/gateway.cc", "services/media/service.h"),
        ("common/models/backbone.cc", "common/models/gemma3n/altup_stack.h"),
        ("services/gateway/api/openai/api.cc", "services/gateway/prompt/chat_template.h"),
        ("services/gateway/api/openai/api.cc", "services/gateway/fleet/pool.h"),
        ("services/gateway/request/request.h", "services/gateway/prompt/jinja/value.h"),
        ("services/media/segments.cc", "plexus/v1/media.pb.h"),
        ("services/gateway/http/router.cc", "services/gateway/api/openai/api.h"),
        ("services/decoder/scheduling/scheduler.h", "services/decoder/engine/engine.h"),
        ("services/media/service.cc", "../gateway/gateway.h"),
    ],
)
def test_the_rules_forbid(source, header):
    assert not may_include(source, header)

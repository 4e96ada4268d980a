"""Real speech, and a real model to hear it.

The model is OpenAI's whisper-tiny, put into faster-whisper's format here: the usual converter needs PyTorch.
"""

import io
import json
import shutil
import subprocess
import tempfile
from pathlib import Path

import av
import numpy
from ctranslate2.specs import WhisperSpec
from huggingface_hub import hf_hub_download
from pratique.launcher import programs

ESPEAK = shutil.which("espeak-ng")


def encoded(frames, container="ogg", codec="libopus"):
    """By default as Telegram's apps record."""
    with av.open(file := io.BytesIO(), "w", container) as output:
        stream = output.add_stream(codec, 48_000, layout="mono")
        for frame in [*frames, None]:
            output.mux(stream.encode(frame))
    return file.getvalue()


def spoken(words, voice="en-us", **format):
    wave = subprocess.check_output([ESPEAK, "-v", voice, "-s", "140", "--stdout", words])
    with av.open(io.BytesIO(wave)) as source:
        return encoded(source.decode(audio=0), **format)


def silence(seconds, **format):
    frame = av.AudioFrame.from_ndarray(numpy.zeros((1, seconds * 48_000), "int16"), layout="mono")
    frame.sample_rate = 48_000
    return encoded([frame], **format)


def _tensors(path):
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = file.read()
    return {
        name.removeprefix("model."): numpy.frombuffer(data[slice(*entry["data_offsets"])], "float32").reshape(
            entry["shape"]
        )
        for name, entry in header.items()
        if name != "__metadata__"
    }


def _convert(folder):
    names = ("model.safetensors", "generation_config.json", "tokenizer.json")
    weights, generation, tokenizer = (Path(hf_hub_download("openai/whisper-tiny", name)) for name in names)
    tensors, spec = _tensors(weights), WhisperSpec(4, 6, 4, 6)

    def linear(target, *names):
        target.weight = numpy.concatenate([tensors[f"{name}.weight"] for name in names])
        none = numpy.zeros(len(target.weight) // len(names), "float32")
        target.bias = numpy.concatenate([tensors.get(f"{name}.bias", none) for name in names])

    def norm(target, name):
        target.gamma, target.beta = tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    def attention(target, name, *fused):
        norm(target.layer_norm, f"{name}_layer_norm")
        for layer, projections in zip(target.linear, [*fused, ["out"]], strict=True):
            linear(layer, *(f"{name}.{projection}_proj" for projection in projections))

    for side in ("encoder", "decoder"):
        stack = getattr(spec, side)
        stack.position_encodings.encodings = tensors[f"{side}.embed_positions.weight"]
        norm(stack.layer_norm, f"{side}.layer_norm")
        for n, layer in enumerate(stack.layer):
            name = f"{side}.layers.{n}"
            attention(layer.self_attention, f"{name}.self_attn", "qkv")
            if side == "decoder":
                attention(layer.attention, f"{name}.encoder_attn", "q", "kv")
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
            linear(layer.ffn.linear_0, f"{name}.fc1")
            linear(layer.ffn.linear_1, f"{name}.fc2")
    linear(spec.encoder.conv1, "encoder.conv1")
    linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = tensors["decoder.embed_tokens.weight"]
    tokens, config = json.loads(tokenizer.read_bytes()), json.loads(generation.read_bytes())
    ids = tokens["model"]["vocab"] | {token["content"]: token["id"] for token in tokens["added_tokens"]}
    spec.register_vocabulary(sorted(ids, key=ids.get))
    spec.config.suppress_ids = config["suppress_tokens"]
    spec.config.suppress_ids_begin = config["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(config["lang_to_id"].values())
    spec.config.alignment_heads = config["alignment_heads"]
    spec.validate()
    spec.optimize("float16")
    spec.save(str(folder))
    shutil.copy(tokenizer, folder)


def model():
    folder = programs.cache() / "tests" / "whisper-tiny"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        _convert(draft := Path(tempfile.mkdtemp(dir=folder.parent)))
        draft.rename(folder)
    return folder

"""Spoken answers, transcribed on this machine by Whisper."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ktkit.artifacts.sources import PathLike
from ktkit.errors import InputError, import_extra
from ktkit.progress import track
from ktkit.verbatim.texts import column_of, has_column, read_texts
from ktkit.verbatim.words import language_code

AUDIO_SUFFIXES = {".wav", ".flac", ".ogg", ".opus", ".mp3"}
RATE, MAX_SECONDS, WINDOW_SECONDS = 16_000, 600, 30
# Whisper makes up words for silence.
SILENCE = 1e-3


def find_audio(path: Path) -> list[Path]:
    """The recordings in a folder, or the one that is named."""
    paths = sorted(path.rglob("*")) if path.is_dir() else [path]
    return [found for found in paths if found.suffix.lower() in AUDIO_SUFFIXES and not found.name.startswith(".")]


def read_spoken(path: PathLike, text: str, audio: str | None, columns: list[str], **options: Any) -> pd.DataFrame:
    """A table of texts. For recordings, or a table that has their paths in `audio`, the texts are transcripts."""
    if paths := find_audio(Path(path)):
        table = pd.DataFrame({"file": list(map(str, paths))})
    elif Path(path).is_dir():
        raise InputError(f"{path} holds no recording. The kinds that are read: {', '.join(sorted(AUDIO_SUFFIXES))}.")
    else:
        table = read_texts(path, text, audio or text, *columns)
        # Labelled texts may be typed, where the answers to score are spoken.
        if not audio or has_column(table, text):
            return table
        paths = [Path(path).parent / name for name in column_of(table, audio, "--audio").names()]
    return table.assign(**{text: transcribe(paths, **options)})


def _request(generation: Any, model: str, language: str | None) -> dict[str, str | None]:
    """An English-only checkpoint refuses to be told a language or a task."""
    code = language and language_code(language)
    if getattr(generation, "is_multilingual", True):
        return {"language": code, "task": "transcribe"}
    if code not in (None, "en", "english"):
        raise InputError(f"{model} knows only English, and the language is '{language}'. Name another with --whisper.")
    return {}


def _words_in(sound: np.ndarray, rate: int, processor: Any, whisper: Any, asked: dict[str, str | None]) -> str:
    from scipy.signal import resample_poly  # slow to import, and typed texts pass through this module too

    if abs(sound).max(initial=0) <= SILENCE:
        return ""
    is_long = len(sound) > WINDOW_SECONDS * rate
    inputs = processor(
        resample_poly(sound.mean(axis=1), RATE, rate),
        sampling_rate=RATE,
        return_tensors="pt",
        return_attention_mask=True,
        truncation=False,
        padding="longest" if is_long else "max_length",
    ).to(whisper.device)
    tokens = whisper.generate(**inputs, **asked, return_timestamps=is_long)
    return processor.batch_decode(tokens, skip_special_tokens=True)[0].strip()


def transcribe(
    paths: list[Path], language: str | None, model: str, device: str = "auto", jobs: int | None = None
) -> list[str]:
    # Typed texts pass through this module too, and need no torch.
    from ktkit.nn.devices import choose_device
    from ktkit.verbatim.threads import side_by_side

    soundfile, transformers = (import_extra(name, "speech", "Transcribing") for name in ("soundfile", "transformers"))
    try:
        if too_long := [path for path in paths if soundfile.info(path).duration > MAX_SECONDS]:
            raise InputError(f"{too_long[0]} is longer than the limit of {MAX_SECONDS // 60} minutes.")
        transformers.logging.disable_progress_bar()
        transformers.logging.set_verbosity_error()
        processor = transformers.WhisperProcessor.from_pretrained(model)
        whisper = transformers.WhisperForConditionalGeneration.from_pretrained(model, dtype="float32")
        whisper, asked = whisper.to(choose_device(device)), _request(whisper.generation_config, model, language)

        def hear(path: Path) -> str:
            sound, rate = soundfile.read(path, dtype="float32", always_2d=True)
            text = _words_in(sound, rate, processor, whisper, asked)
            advance(1)
            return text

        with track("Transcribing", len(paths)) as advance:
            return side_by_side(hear, paths, jobs, whisper.device)
    except soundfile.LibsndfileError as error:
        raise InputError(f"{error} Save it as WAV, FLAC, Ogg or MP3.") from None
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot use {model}: {str(error).splitlines()[0][:200]} Check --whisper and --language."
        ) from None

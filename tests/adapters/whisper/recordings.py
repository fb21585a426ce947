import io
import re
import wave


def words(text):
    return re.findall(r"\w+", text.lower())


def silence(seconds):
    return bytes(2 * round(16_000 * seconds))


def wav(pcm, rate=16_000, channels=1):
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((channels, 2, rate, 0, "NONE", ""))
        writer.writeframes(pcm)
    return file.getvalue()


async def chunks_of(pcm, size=3201):
    for start in range(0, len(pcm), size):
        yield pcm[start : start + size]

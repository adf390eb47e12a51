"""An OpenAI-compatible server on loopback that answers after a fixed time, and prints its port."""

import asyncio
import json
import random
import re
import sys
import time
from contextlib import suppress

_SHORT_REPLY = "and she did that work well for many years."
_OPENINGS = (
    "Thank you for writing to us about",
    "I am sorry to hear about the trouble with",
    "We have looked into",
    "Our billing team has carefully reviewed",
    "Unfortunately we could not confirm",
    "I am glad to help with",
    "A colleague is already checking",
    "There seems to have been a mistake in",
)
_SUBJECTS = (
    "your recent order",
    "the delayed delivery",
    "the charges on your statement",
    "the damaged parcel",
    "your request for a refund",
    "the replacement that you were promised",
    "the settings of your account",
    "the warranty on this item",
)
_ENDINGS = (
    "and we will send you an update within {} days.",
    "but the payment of {} dollars is still pending.",
    "so please keep reference {} for your records.",
    "and a credit of {} dollars has been approved.",
    "although it may take {} hours to appear online.",
    "which was not handled well on {} occasions.",
    "and I hope that the {} options below are useful!",
    "because {} other customers reported a problem.",
)
SENTENCES = 6
"""About 100 words."""


def varied_reply(seed: bytes | str) -> str:
    draw = random.Random(seed)
    sentences = (" ".join(map(draw.choice, (_OPENINGS, _SUBJECTS, _ENDINGS))) for _ in range(SENTENCES))
    return " ".join(sentence.format(draw.randrange(2, 100)) for sentence in sentences)


def _response(text: str) -> bytes:
    choice = {"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
    usage = {"prompt_tokens": 20, "completion_tokens": 10, "total_tokens": 30}
    about = {"id": "chatcmpl-0", "object": "chat.completion", "created": 0, "model": "benchmark"}
    body = json.dumps(about | {"choices": [choice], "usage": usage}).encode()
    return (
        b"HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n" % len(body) + body
    )


async def read_message(reader: asyncio.StreamReader) -> bytes:
    length = re.search(rb"(?i)content-length: (\d+)", await reader.readuntil(b"\r\n\r\n"))
    return await reader.readexactly(int(length[1]) if length else 0)


async def serve(latency: float, varied: bool) -> None:
    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                body = await read_message(reader)
                due = time.monotonic() + latency
                response = _response(varied_reply(body) if varied else _SHORT_REPLY)
                await asyncio.sleep(due - time.monotonic())
                writer.write(response)
        writer.close()

    server = await asyncio.start_server(converse, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve(float(sys.argv[1]), "varied" in sys.argv[2:]))

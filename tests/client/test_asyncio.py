"""The SDK under asyncio, and the Wyoming bridge that is built on it."""

import asyncio
import inspect
import subprocess
import threading

import numpy as np
import pytest
from wyoming.audio import AudioChunk, AudioStart, AudioStop
from wyoming.client import AsyncClient as WyomingClient
from wyoming.info import Describe, Info
from wyoming.wake import Detect

from ostend import AsyncClient, Client, InputError, Lexicon, NotFoundError, aio, fusion
from ostend.v1 import phoneme_pb2
from ostend_services.media.audio import to_int16
from support import DOG_SENTENCE, LESSON, RATE, command, in_chunks, ostend


@pytest.mark.parametrize(
    "blocking, twin",
    [(Client, AsyncClient), (Lexicon, aio.AsyncLexicon), (fusion.Fusion, aio.AsyncFusion)],
)
def test_every_call_has_a_twin(blocking, twin):
    public = {name for name, _ in inspect.getmembers(blocking, callable) if name[0] != "_"}
    assert public <= set(dir(twin))


def test_the_twins_give_the_same(address, client, toys, speech):
    async def microphone():
        for chunk in in_chunks(speech):
            yield chunk

    async def main():
        async with AsyncClient(address) as own:
            lexicon = own.lexicon("toys")
            assert await asyncio.gather(own.phones(DOG_SENTENCE), lexicon.listen(DOG_SENTENCE)) == [
                client.phones(DOG_SENTENCE),
                toys.listen(DOG_SENTENCE),
            ]
            live = [word.word async for word in lexicon.listen_live(microphone())]
            assert live == [toys.listen(DOG_SENTENCE)[0].word]
            good, bad = [seen async for seen in lexicon.look_each([LESSON / "new/dog.jpg", b"x"])]
            assert good[0].word == live[0] and isinstance(bad, InputError)
            with pytest.raises(NotFoundError):
                await own.lexicon("none").words()

    asyncio.run(main())


def test_cancelling_a_task_ends_its_call(address, monkeypatch):
    arrived, ended = threading.Event(), threading.Event()

    def slow(self, request, context):
        context.add_callback(ended.set)
        arrived.set()
        ended.wait(60)
        return phoneme_pb2.RecognizeResponse()

    async def main():
        async with AsyncClient(address) as own:
            task = asyncio.create_task(own.phones(DOG_SENTENCE))
            await asyncio.to_thread(arrived.wait, 60)
            task.cancel()
            assert await asyncio.to_thread(ended.wait, 30)

    monkeypatch.setattr("ostend_services.phoneme.servicer.Servicer.Recognize", slow)
    asyncio.run(main())


def test_words_are_wake_words(address, toys, name_of, speech):
    async def said(client, names):
        for message in (Detect(names), AudioStart(RATE, 2, 1)):
            await client.write_event(message.event())
        for n, piece in enumerate(np.array_split(to_int16(speech), 40)):
            await client.write_event(AudioChunk(RATE, 2, 1, piece.tobytes(), 5000 + n).event())
        await client.write_event(AudioStop().event())
        return await client.read_event()

    async def main(uri):
        async with WyomingClient.from_uri(uri) as client:
            await client.write_event(Describe().event())
            (program,) = Info.from_event(await client.read_event()).wake
            assert {model.name for model in program.models} == set(name_of.values())
            heard, (word,) = await said(client, None), toys.listen(DOG_SENTENCE)
            assert (heard.type, heard.data["name"]) == ("detection", name_of["dog"])
            assert heard.data["timestamp"] == pytest.approx(5000 + 1000 * word.end, abs=50)
            assert (await said(client, [name_of["fish"]])).type == "not-detected"
            assert "has no word 'nobody'" in (await said(client, ["nobody"])).data["text"]

    arguments = command("wyoming", "-l", "toys", "--server", address, "--listen", "127.0.0.1:0")
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as bridge:
        try:
            asyncio.run(asyncio.wait_for(main(bridge.stdout.readline().split()[-1]), 60))
        finally:
            bridge.terminate()
    assert bridge.returncode == 0
    assert "--insecure" in ostend("wyoming", "--listen", "0.0.0.0:0").err

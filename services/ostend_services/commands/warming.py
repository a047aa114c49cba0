"""`python -m ostend_services.commands.warming` runs every compiled loop once, to fill its cache."""

import tempfile

import ostend
from ostend_services.commands.demo import LESSON


def warm() -> None:
    sounds, pictures = (sorted(LESSON.glob(f"new/*.{kind}"))[:2] for kind in ("opus", "jpg"))
    with tempfile.TemporaryDirectory() as home, ostend.Client(home=home) as client:
        lexicon = client.lexicon()
        lexicon.learn(ostend.read_events(LESSON / "events.csv"))
        lexicon.listen(sounds[0])
        client.phones(sounds[0], model="paper")
        client.compare(sounds, "hmm")
        client.nearest_shapes(list(pictures), encoder="paper")


if __name__ == "__main__":
    warm()

"""`ostend demo`."""

import shlex
import tempfile
from collections import Counter
from pathlib import Path

import ostend
from ostend.cli import output
from ostend.cli.options import connect

LESSON = Path(__file__).with_name("lesson")


def demo() -> None:
    """Learn a few words from a small built-in lesson, and put them to the test."""
    with tempfile.TemporaryDirectory() as home, connect(None, Path(home)) as client:
        events = ostend.read_events(LESSON / "events.csv")
        print(
            f"The lesson is {len(events)} sentences of synthetic speech, each said while a drawn "
            "toy is shown.\nOstend is given no text, and is not told how many words there are.\n"
        )
        lexicon = client.lexicon("demo")
        with output.progress() as update:
            words = lexicon.learn(events, update).words
        # File names tell the reader what is in each file. The learner sees only sound and pixels.
        toys = {w.word: Counter(Path(p).parent.parent.name for p in w.images) for w in words}
        print(f"It found {len(words)} words, and spelled them by their sound:\n")
        output.print_table(
            ["word", "phones", "said for"],
            ([w.word, " ".join(w.phones), ", ".join(toys[w.word])] for w in words),
        )

        print("\nIt hears them in new sentences:\n")
        rows = []
        for path in sorted(LESSON.glob("new/*.opus")):
            heard = [f"{w.word} at {w.start:.2f} s" for w in lexicon.listen(path)]
            rows.append([path.stem.replace("-", " "), ", ".join(heard) or "-"])
        output.print_table(["said", "heard"], rows)

        print("\nAnd it names toys that it has not seen. It was shown no ladder:\n")
        output.print_table(
            ["shown", "named"],
            (
                [path.stem, ", ".join(w.word for w in lexicon.look(path)) or "-"]
                for path in sorted(LESSON.glob("new/*.jpg"))
            ),
        )
    table = shlex.quote(str(LESSON / "events.csv"))
    print(f"\nNothing was kept. To learn the same lesson for yourself:\n\n  ostend learn {table}")

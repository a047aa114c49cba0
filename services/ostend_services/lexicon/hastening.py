"""A second template for each taught word, from its examples sped up.

Warping alone is not enough: the net hears a fast sound as another sound, and not as a shorter one.
"""

import dataclasses
from collections.abc import Sequence

from ostend_services.lexicon import hearing, store
from ostend_services.lexicon.learning import teaching
from ostend_services.lexicon.speech import Span
from ostend_services.lexicon.words import Word
from ostend_services.media import audio
from ostend_services.runtime import calls
from ostend_services.runtime.storage import Database

PACE = 1.8
_EXAMPLES, _MARGIN_SECONDS = 6, 0.25


def hastened(words: Sequence[Word], database: Database, ears: hearing.Hearing) -> list[Word]:
    """The words, each with its brisk template if it is to have one."""
    lacking = [word for word in words if word.taught and word.brisk is None]

    def sayings(word: Word) -> list[Span]:
        with database.read() as db:
            sounds = store.sounds(db, word.examples[:_EXAMPLES], _MARGIN_SECONDS)
        model_id = hearing.template(word.template).model_id
        encodings = (ears.encode(audio.faster(pcm, PACE), model_id) for pcm in sounds)
        return list(filter(None, map(teaching.trimmed, map(hearing.recording, encodings))))

    made = {word.name: dataclasses.replace(word, brisk=b"") for word in lacking}
    heard = zip(made, calls.overlap(sayings, lacking), strict=True)
    if groups := {name: spans for name, spans in heard if spans}:
        for name, fast in zip(groups, teaching.fit(list(groups.values()), ears), strict=True):
            made[name] = dataclasses.replace(
                made[name], brisk=fast.template.features, brisk_radius=fast.radius
            )
    return [made.get(word.name, word) for word in words]

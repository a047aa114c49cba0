"""Words taught from three examples: errors, misses, and false alarms in other speech."""

from common import heading, parser, percent, row, rows, server

SETS = ("commands/other-talkers", "arabic/other-talkers", "arabic/same-talker")


def main() -> None:
    data = parser(__doc__).parse_args().data
    lengths = {
        data / "phones" / r["audio"]: float(r["end"]) for r in rows(data / "phones/truth.csv")
    }
    heading("Set", "Forced-choice error %", "Missed %", "False alarms an hour")
    with server() as (client, _, _):
        for name in SETS:
            table, wrong, missed = data / f"keywords/{name}.csv", [], []
            listed = rows(table)
            for trial in sorted({r["trial"] for r in listed}):
                clips = {"example": [], "query": []}
                for r in listed:
                    if r["trial"] == trial:
                        clips[r["role"]].append((r["word"], table.parent / r["audio"]))
                lexicon = client.lexicon(f"{name} {trial}")
                lexicon.teach(clips["example"])
                words, files = zip(*clips["query"], strict=True)
                for word, heard in zip(words, lexicon.listen_each(files, best=True), strict=True):
                    best = max(heard, key=lambda found: found.score)
                    wrong.append(best.word != word)
                    missed.append(best.word != word or best.score < 0.5)
            alarms = sum(map(len, lexicon.listen_each(lengths)))
            row(name, percent(wrong), percent(missed), 3600 * alarms / sum(lengths.values()))


if __name__ == "__main__":
    main()

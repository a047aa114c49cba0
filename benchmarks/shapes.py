"""Shape retrieval on ETH-80 and MPEG-7, from files through gRPC, with Ostend's own masks."""

import time

from common import heading, parser, percent, row, server


def main() -> None:
    data = parser(__doc__).parse_args().data
    heading("Set", "Measure", "%", "ms an image")
    with server("shape") as (client, _, _):

        def neighbours(pattern: str, count: int):
            files, began = sorted(data.glob(pattern)), time.perf_counter()
            found = client.nearest_shapes(files, count)
            each = 1000 * (time.perf_counter() - began) / len(files)
            return {
                f: [files[n.index] for n in near] for f, near in zip(files, found, strict=True)
            }, each

        found, each = neighbours("eth80/*/*/*.jpg", 41)
        others = {f: next(n for n in near if n.parent != f.parent) for f, near in found.items()}
        right = (file.parts[-3] == other.parts[-3] for file, other in others.items())
        row("ETH-80", "class of the nearest view of another object", percent(right), each)

        found, each = neighbours("mpeg7/*.png", 39)
        kind = {file: file.stem.rpartition("-")[0] for file in found}
        same = sum(kind[n] == kind[file] for file, near in found.items() for n in [file, *near])
        row("MPEG-7", "bullseye", 100 * same / (20 * len(found)), each)


if __name__ == "__main__":
    main()

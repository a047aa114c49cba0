"""Write the typed Python stubs from protos/, or with --check, fail if they are out of date."""

import sys
import tempfile
from importlib import resources
from pathlib import Path

from grpc_tools import protoc

ROOT = Path(__file__).parent.parent
STUBS = ROOT / "clients/python/ostend/v1"


def generate() -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        arguments = [
            "protoc",
            f"-I{ROOT / 'protos'}",
            f"-I{resources.files('grpc_tools') / '_proto'}",
            *(f"--{kind}_out={folder}" for kind in ("python", "grpc_python", "mypy", "mypy_grpc")),
            *map(str, sorted((ROOT / "protos/ostend/v1").glob("*.proto"))),
        ]
        if protoc.main(arguments):
            sys.exit("protoc failed")
        return read(Path(folder, "ostend/v1"))


def read(folder: Path) -> dict[str, str]:
    files = (path for path in folder.glob("*_pb2*") if not path.name.startswith("common_pb2_grpc"))
    return {path.name: path.read_text("utf-8") for path in files}


if __name__ == "__main__":
    stubs = generate()
    if "--check" not in sys.argv:
        for name, text in stubs.items():
            (STUBS / name).write_text(text, "utf-8")
    if stubs != read(STUBS):
        sys.exit("The stubs do not match protos/. Run: python scripts/generate_stubs.py")

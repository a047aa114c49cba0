"""Write the Python stubs and docs/api.md from protos/. With --check, fail if they are stale."""

import sys
import tempfile
from importlib import resources
from pathlib import Path

from grpc_tools import protoc

from api_reference import reference

ROOT = Path(__file__).parent.parent
STUBS, REFERENCE = ROOT / "clients/python/ostend/v1", ROOT / "docs/api.md"


def generate() -> tuple[dict[str, str], str]:
    with tempfile.TemporaryDirectory() as folder:
        arguments = [
            "protoc",
            f"-I{ROOT / 'protos'}",
            f"-I{resources.files('grpc_tools') / '_proto'}",
            *(f"--{kind}_out={folder}" for kind in ("python", "grpc_python", "mypy", "mypy_grpc")),
            f"--descriptor_set_out={folder}/set",
            "--include_source_info",
            *map(str, sorted((ROOT / "protos/ostend/v1").glob("*.proto"))),
        ]
        if protoc.main(arguments):
            sys.exit("protoc failed")
        return read(Path(folder, "ostend/v1")), reference(Path(folder, "set").read_bytes())


def read(folder: Path) -> dict[str, str]:
    files = (
        path
        for path in folder.glob("*_pb2*")
        if not path.name.startswith(("common_pb2_grpc", "archive_pb2_grpc"))
    )
    return {path.name: path.read_text("utf-8") for path in files}


if __name__ == "__main__":
    stubs, page = generate()
    if "--check" not in sys.argv:
        for name, text in stubs.items():
            (STUBS / name).write_text(text, "utf-8")
        REFERENCE.write_text(page, "utf-8")
    if stubs != read(STUBS) or page != REFERENCE.read_text("utf-8"):
        sys.exit(
            "The stubs or the reference do not match protos/. Run: python scripts/generate_stubs.py"
        )

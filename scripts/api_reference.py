"""The protos and their comments as one Markdown page."""

from collections.abc import Iterator

from google.protobuf import descriptor_pb2 as d

ORDER = ("phoneme", "segment", "shape", "lexicon", "fusion", "common", "archive")
HEAD = """# API reference

Generated from [`protos/ostend/v1`](../protos/ostend/v1), package `ostend.v1`, by
`scripts/generate_stubs.py`. [Serving](serving.md#calls) gives the statuses and limits.
"""


def reference(descriptor_set: bytes) -> str:
    files = {file.name: file for file in d.FileDescriptorSet.FromString(descriptor_set).file}
    pages = (_file(name, files[f"ostend/v1/{name}.proto"]) for name in ORDER)
    return "\n".join([HEAD, *(line for page in pages for line in page)])


def _file(name: str, file: d.FileDescriptorProto) -> Iterator[str]:
    comments = {tuple(at.path): at.leading_comments for at in file.source_code_info.location}

    def prose(*path: int) -> str:
        return "".join(line.removeprefix(" ") for line in comments[path].splitlines(True))

    def cell(*path: int) -> str:
        return " ".join(prose(*path).split()).replace("|", "\\|")

    yield f"## {name}.proto\n"
    for s, service in enumerate(file.service):
        yield f"### {service.name}\n\n{prose(6, s)}\n| Call | Takes | Gives | |\n|---|---|---|---|"
        for m, call in enumerate(service.method):
            takes = "stream of " * call.client_streaming + _link(call.input_type)
            gives = "stream of " * call.server_streaming + _link(call.output_type)
            yield f"| `{call.name}` | {takes} | {gives} | {cell(6, s, 2, m)} |"
        yield ""
    for m, message in enumerate(file.message_type):
        yield f"### {message.name}\n\n{prose(4, m)}"
        if message.field:
            yield "| Field | Type | |\n|---|---|---|"
            for f, field in enumerate(message.field):
                yield f"| `{field.name}` | {_type(field, message)} | {cell(4, m, 2, f)} |"
            yield ""
    for e, enum in enumerate(file.enum_type):
        yield f"### {enum.name}\n\n{prose(5, e)}\n| Value | |\n|---|---|"
        yield from (
            f"| `{value.name}` | {cell(5, e, 2, v)} |" for v, value in enumerate(enum.value)
        )
        yield ""


def _type(field: d.FieldDescriptorProto, message: d.DescriptorProto) -> str:
    for entry in message.nested_type:
        if field.type_name.endswith(f".{entry.name}"):
            return "map of " + " to ".join(_type(part, entry) for part in entry.field)
    plain = d.FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()
    kind = _link(field.type_name) if field.type_name else plain
    if field.proto3_optional:
        return f"optional {kind}"
    if field.HasField("oneof_index"):
        return f"{kind}, one of `{message.oneof_decl[field.oneof_index].name}`"
    return "repeated " * (field.label == field.LABEL_REPEATED) + kind


def _link(full_name: str) -> str:
    name = full_name.rpartition(".")[2]
    return f"[{name}](#{name.lower()})" if full_name.startswith(".ostend") else name

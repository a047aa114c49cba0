"""Tokens and TLS, on servers that listen on loopback."""

import json

import pytest
import trustme

from ostend import Client, OstendError, Tls
from ostend_services.errors import BadInput
from ostend_services.runtime.access import Tokens
from ostend_services.runtime.server import Server
from ostend_services.runtime.settings import Settings
from support import DOG_SENTENCE, in_chunks, serving

OWNER, READER, GUEST = (name.ljust(16, "-") for name in ("owner", "reader", "guest"))
TOKENS = f"""
token = [
    {{ secret = "{OWNER}" }},
    {{ secret = "{READER}", read_only = true }},
    {{ secret = "{GUEST}", lexicons = ["guest"] }},
]
"""


@pytest.fixture
def tokens(tmp_path):
    (tmp_path / "tokens.toml").write_text(TOKENS)
    return tmp_path / "tokens.toml"


@pytest.fixture
def start(tmp_path):
    servers = []

    def start(*services, **settings):
        servers.append(Server(Settings(tmp_path, services, "127.0.0.1:0", **settings)))
        return servers[-1].address

    yield start
    for server in servers:
        server.drain(0)


def reason(call, *arguments):
    with pytest.raises(OstendError) as caught:
        call(*arguments)
    return caught.value.reason


def test_a_token_may_do_only_what_it_is_granted(start, tokens, sayings):
    address = start("phoneme", "segment", "shape", "lexicon", "fusion", tokens=tokens)
    owner, reader, guest, nobody = (
        Client(address, token=t) for t in (OWNER, READER, GUEST, "x" * 16)
    )
    examples = [("dog", sayings["dog"][0])]
    for client, name in ((owner, "own"), (guest, "guest")):
        client.lexicon(name).teach(examples)
    heard = reader.lexicon("own").listen_live(in_chunks(sayings["dog"][0].samples))
    assert [word.word for word in heard] == ["dog"]
    assert [summary.name for summary in guest.lexicons()] == ["guest"]
    assert reason(nobody.lexicons) == reason(Client(address).phones, DOG_SENTENCE) == "BAD_TOKEN"
    assert (
        reason(reader.lexicon("own").delete)
        == reason(reader.lexicon("own").teach, examples)
        == reason(reader.lexicon("own").save, tokens.with_name("export"))
        == "NOT_ALLOWED"
    )
    assert (
        reason(guest.lexicon(" own").words) == reason(guest.fusion.export, "any") == "NOT_ALLOWED"
    )


@pytest.mark.parametrize(
    "text",
    [
        "",
        "token = []",
        "[[token]]\nsecret = 'short'",
        TOKENS.replace("read_only", "readonly"),
        TOKENS.replace('["guest"]', '"guest"'),
    ],
)
def test_a_slip_in_the_tokens_stops_the_server(tokens, text):
    tokens.write_text(text)
    with pytest.raises(BadInput, match=r"tokens\.toml"):
        Tokens(tokens)


@pytest.mark.parametrize("address", ["0.0.0.0:0", "[::]:0"])
def test_it_does_not_listen_beyond_loopback_unguarded(tmp_path, address):
    with pytest.raises(BadInput, match="--insecure"):
        Server(Settings(tmp_path, listen=address))


def test_mutual_tls_holds_between_services_too(start, tmp_path, sayings):
    authority, tls = trustme.CA(), Tls(*(tmp_path / name for name in ("ca", "cert", "key")))
    issued = authority.issue_cert("127.0.0.1")
    for pem, path in zip(
        (authority.cert_pem, issued.cert_chain_pems[0], issued.private_key_pem),
        vars(tls).values(),
        strict=True,
    ):
        pem.write_to_path(path)
    phoneme = "grpcs://" + start("phoneme", tls=tls, mutual_tls=True)
    address = start(
        "segment", "shape", "lexicon", tls=tls, mutual_tls=True, peers={"phoneme": phoneme}
    )
    assert Client(f"grpcs://{address}", tls=tls).lexicon().teach([("dog", sayings["dog"][0])]).words
    for client in (Client(f"grpcs://{address}", tls=Tls(tls.ca)), Client(address)):
        assert reason(client.lexicons) == "UNREACHABLE"
    assert (
        Client("grpcs://" + start("phoneme", tls=tls), tls=Tls(tls.ca)).phones(DOG_SENTENCE).phones
    )


def test_a_request_id_follows_the_call_and_the_token_is_not_logged(tokens):
    with serving("phoneme", "segment", "--tokens", tokens) as (process, entry):
        Client(entry["address"], token=OWNER).compare([DOG_SENTENCE], "edit")
        lines = [process.stderr.readline() for _ in range(2)]
    inner, outer = map(json.loads, lines)
    assert inner["request"] == outer["request"] and inner["method"] != outer["method"]
    assert OWNER not in "".join(lines)

import pytest

from ostend import Event, InputError, read_events, read_examples

CLEAN = "audio,images,start,end\nsound/é 1.wav,toy [a],0.5,1.25\nsound/2.wav,toy [a]/1.jpg,,\n"


@pytest.fixture
def save(tmp_path):
    names = ["sound/é 1.wav", "sound/2.wav", "toy [a]/1.jpg", "toy [a]/2.PNG", "b/1.jpg"]
    for name in [*names, "toy [a]/._1.jpg", "toy [a]/Thumbs.db"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()

    def save(text):
        (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "table.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\N{BYTE ORDER MARK}" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";").replace("0.5", "0,5").replace("1.25", "1,25"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("audio,images,start,end", "Audio,IMAGES,Start (s),end_s"),
        "My lesson,,,\n\n" + CLEAN.replace("\n", "\n,,,\n\n"),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("0.5", '"0,5"'),
        CLEAN.replace("\n", ",notes\n", 1),
        CLEAN + "audio,images,start,end\n",
    ],
    ids=range(13),
)
def test_any_spreadsheets_csv_gives_the_same_events(save, tmp_path, text):
    toy = tmp_path / "toy [a]"
    assert read_events(save(text)) == [
        Event(tmp_path / "sound/é 1.wav", (toy / "1.jpg", toy / "2.PNG"), 0.5, 1.25),
        Event(tmp_path / "sound/2.wav", (toy / "1.jpg",)),
    ]


def test_a_pattern(save, tmp_path):
    (event,) = read_events(save("images,audio\n*/1.*,sound/2.wav"))
    assert event.images == (tmp_path / "b/1.jpg", tmp_path / "toy [a]/1.jpg")


def test_words_stay_text(save):
    words = ["=1+1", "007", "<b>", "水", "../x"]
    table = save("audio,word\n" + "".join(f"sound/2.wav,{word}\n" for word in words))
    assert [word for word, _ in read_examples(table)] == words


def test_a_word_with_a_line_break_names_its_line(save):
    with pytest.raises(InputError, match="line 3: word holds a line break"):
        read_examples(save('audio,word\nsound/2.wav,"big\ndog"\n'))


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "audio and images among"),
        ("audio,images\n", "no rows"),
        (CLEAN.encode("cp1252"), "save it as CSV UTF-8"),
        (CLEAN.replace("2.wav", "3.wav"), "line 3: there is no file"),
        (CLEAN.replace("1.jpg", "*.gif"), "line 3: there are no images"),
        (CLEAN.replace("toy [a],", ","), "line 2: images is empty"),
        (CLEAN.replace("0.5", "soon"), "line 2: start is 'soon'"),
        (CLEAN.replace("0.5", "nan"), "line 2: start is 'nan'"),
        (CLEAN.replace("0.5", "2"), "line 2: it cannot run from 2 to 1.25 s"),
        (CLEAN.replace("0.5", "0,5"), "line 2: it has more cells"),
        (CLEAN.replace("1.25", '"1,250"'), "line 2: end 1,250 can be read two ways"),
        (CLEAN.replace("start", "start_ms"), "if 'start_ms' is in seconds"),
        (CLEAN.replace("start", "audio"), "two columns named audio"),
    ],
    ids=range(13),
)
def test_a_bad_table_names_the_line_and_the_cause(save, text, message):
    with pytest.raises(InputError, match=message):
        read_events(save(text))

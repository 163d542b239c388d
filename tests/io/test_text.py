import random

import pytest

from zoo.io.text import decode_text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_comes_back_however_odd_it_looks(encoding):
    rng = random.Random(0)
    letters = "ab1,;\n\t µéß“É²°€" + ("" if encoding == "cp1252" else "細ж\x01")
    for length in [0, 1, 2, 3, 40, 900] * 20:
        text = "".join(rng.choices(letters, k=length)) + "µ µ"
        assert decode_text(text.encode(encoding)) == text


def test_bytes_of_no_known_encoding_are_not_guessed_at():
    with pytest.raises(UnicodeDecodeError):
        decode_text(b"a,\x81\x8d")

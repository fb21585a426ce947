import pytest

from iris_domain.encodings import encoding_of

RUSSIAN = "Сборка завершилась с ошибкой в третьем модуле\n"
CODE = "def main():\n    return print('Hello, world')\n" * 100


@pytest.mark.parametrize(
    ("text", "saved_as"),
    [
        (RUSSIAN, "koi8-r"),
        (f"\x1b[31m{RUSSIAN}\x1b[0m", "cp1251"),
        (f"{CODE}# {RUSSIAN}", "cp1251"),
        (f"{RUSSIAN * 3}\0{RUSSIAN}", "cp1251"),
        ("Zażółć gęślą jaźń, proszę pana", "cp1250"),
        ("Η συνάντηση μεταφέρθηκε στις τρεις.", "cp1253"),
        ("会議は午後三時に変更されました。", "cp932"),
        ("회의가 오후 세 시로 변경되었습니다.", "cp949"),
        ("會議改到下午三點，請大家準時參加。", "big5"),
        ("As PowerShell prints it\r\n", "utf-16-le"),
        ("\x1b[31mfailed\x1b[0m", "utf-8"),
        (f"{CODE}\0", "utf-8"),
        ("\0价格", "utf-8"),
    ],
    ids=lambda value: ascii(value[-12:]),
)
def test_text_is_read_as_it_was_written(text, saved_as):
    encoding = encoding_of(data := text.encode(saved_as))
    assert encoding.decode(data) == text
    assert bool(encoding.note) is (saved_as != "utf-8")


def test_utf_8_that_ends_in_half_a_character_is_still_utf_8():
    assert encoding_of("今天的会议".encode()[:-1]).name == "utf-8"


@pytest.mark.parametrize("data", [b"\x7fELF\0\0", bytes(range(256)) * 9, bytes(99), b"\x89PNG\r\n\x1a\n\0\0"])
def test_what_is_not_text_has_no_encoding(data):
    assert encoding_of(data) is None

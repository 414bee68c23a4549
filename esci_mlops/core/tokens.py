"""The terms that BM25 reads in a text. No term spans a space."""

import re
import unicodedata
from collections.abc import Callable
from functools import cache
from typing import Literal

Tokenizer = Callable[[str], list[str]]
TokenRule = Literal["words", "bigrams", "language"]

# ESCI names a locale after its market.
_LANGUAGE_OF_MARKET = {"us": "en", "uk": "en", "gb": "en", "au": "en", "jp": "ja", "mx": "es"}
_WORD = re.compile(r"\w+")
# Kana, ideographs (with extension A and the compatibility block), half-width katakana, Hangul.
_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\uff66-\uff9f가-힣"
_CJK_RUN = re.compile(f"([{_CJK}]+)")
# Thai, Lao, Burmese and Khmer have no spaces between words either.
_UNSPACED_RUN = re.compile(f"([{_CJK}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]+)")
# What shoppers do not type: Latin and Greek accents, Hebrew and Arabic points, emoji variants.
_OPTIONAL_MARKS = re.compile(
    "(?<=[a-zα-ω])[\u0300-\u036f]+|[\u0591-\u05bd\u05c1\u05c2\u0640\u064b-\u0652\ufe00-\ufe0f]"
)
_PLAIN_LETTERS = str.maketrans({"ı": "i", "ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe"})


def language_of(locale: str) -> str:
    """
    >>> language_of("us"), language_of("pt-BR")
    ('en', 'pt')
    """
    return _LANGUAGE_OF_MARKET.get(locale.lower(), re.split("[-_]", locale.lower())[0])


def tokenizer(rule: TokenRule = "bigrams", locale: str = "") -> Tokenizer:
    """The tokenizer of a rule in a locale or language. Japanese is read as the study reads it.

    >>> tokenizer("language", "es")("Camisetas de algodón")
    ['camiset', 'de', 'algodon']
    """
    language = language_of(locale)
    if rule == "words":
        return words
    if language == "ja":
        return words_and_bigrams
    return _stemming(language) if rule == "language" else folded_terms


def words(text: str) -> list[str]:
    """The study's terms."""
    return _WORD.findall(text.lower())


def words_and_bigrams(text: str) -> list[str]:
    """Words, with each run of Chinese, Japanese or Korean split into overlapping pairs.

    >>> words_and_bigrams("ステンレス水筒500ml 革")
    ['ステ', 'テン', 'ンレ', 'レス', 'ス水', '水筒', '500ml', '革']
    """
    return words(text) if text.isascii() else _with_bigrams(words(text), _CJK_RUN)


def folded_terms(text: str) -> list[str]:
    """Words and bigrams without case, accents or character widths. Vowel signs stay in a word.

    >>> folded_terms("İSTANBUL™ Café ＵＳＢ पानी")
    ['istanbul', 'cafe', 'usb', 'पानी']
    """
    if text.isascii():
        return words(text)
    # Words are cut out first, since a symbol such as ™ would turn into letters.
    spaced = " ".join(_marked_word().findall(text))
    plain = _OPTIONAL_MARKS.sub("", unicodedata.normalize("NFKD", spaced).casefold())
    composed = unicodedata.normalize("NFC", plain.translate(_PLAIN_LETTERS))
    return _with_bigrams(composed.split(), _UNSPACED_RUN)


def _with_bigrams(found: list[str], run: re.Pattern[str]) -> list[str]:
    terms: list[str] = []
    for word in found:
        for index, part in enumerate(run.split(word)):
            if index % 2 and len(part) > 1:
                terms.extend(map(str.__add__, part, part[1:]))
            elif part:
                terms.append(part)
    return terms


@cache
def _marked_word() -> re.Pattern[str]:
    """Python's `\\w` leaves out combining marks, which are the vowels of many scripts."""
    marks = (sign for sign in map(chr, range(0x10000)) if unicodedata.category(sign)[0] == "M")
    return re.compile(rf"\w[\w{''.join(marks)}]*")


def _stemming(language: str) -> Tokenizer:
    from Stemmer import Stemmer

    try:
        stem = Stemmer(language).stemWords
    except KeyError:  # Snowball does not know the language.
        return folded_terms
    terms = _unaccented_words if language in ("en", "es") else folded_terms
    return lambda text: stem(terms(text))


def _unaccented_words(text: str) -> list[str]:
    """How the study's authors fold English and Spanish."""
    signs = unicodedata.normalize("NFKD", text)
    return words("".join(sign for sign in signs if not unicodedata.combining(sign)))

from unicodedata import normalize

import pytest

from crawler.features.search.index.languages import language_of
from tests.features.search.indexes import Page, indexed

PAGES = {
    "en": Page("She was running to the café with a naïve ﬁle of data\u00adbases.", language="en-GB"),
    "es": Page("Más información en Español sobre las canciones.", language="es"),
    "es-plain": Page("Sin tildes: informacion en espanol.", language="es"),
    "de": Page("Die Häuser an der Straße sind alt.", language="de"),
    "fr": Page(normalize("NFD", "L'élève a vu les chevaux de sa sœur."), language="fr"),
    "fr-forms": Page("Une publication.", language="fr"),
    "de-forms": Page("Herr Mueller.", language="de"),
    "nl": Page("De bomen zijn geprobeerd en de lamp is aangezet.", language="nl"),
    "el": Page("Η οδός των ανθρώπων.", language="el"),
    "ru": Page("Зелёная ёлка и новые книги, еще одна.", language="ru"),
    "tr": Page("İstanbul ve Diyarbakır için kitaplar, KAPILAR.", language="tr"),
    "pl": Page("Łódź running", language="pl"),
    "vi": Page("Học tiếng Việt ở Đà Nẵng.", language="vi"),
    "ar": Page("هذا الكِتَاب جديد", language="ar"),
    "zh": Page("我们用Python编写数据库程序。猫很可爱。", language="zh-CN"),
    "zh-apart": Page("数学，根据，仓库。", language="zh"),
    "ja": Page("東京タワーでガイドとＡＰＩを学ぶ。ﾃﾞｰﾀもある。", language="ja"),
    "ko": Page("서울에서 데이터베이스를 배웁니다.", language="ko"),
    "th": Page("ฉันเรียนภาษาไทยและดื่มน้ำทุกวัน", language="th"),
    "hi": Page("मुझे हिन्दी की किताब पसंद है।", language="hi"),
    "hi-other": Page("कातिब का काम", language="hi"),
}
# A query, the pages that it finds, and what is marked on the first of them.
CASES = [
    ("runs", "en", "running"),
    ("running", "en pl", "running"),
    ("CAFE", "en", "café"),
    ("naive", "en", "naïve"),
    ("espanol", "es es-plain", "Español"),
    ("ESPAÑOL", "es-plain es", "espanol"),
    ("informacion", "es es-plain", "información"),
    ("información", "es-plain es", "informacion"),
    (normalize("NFD", "información"), "es es-plain", "información"),
    ("españ*", "es es-plain", "Español"),
    ("canción", "es", "canciones"),
    ("cancion", "es", "canciones"),
    ("el español", "es es-plain", "Español"),
    ("Haus", "de", "Häuser"),
    ("strasse", "de", "Straße"),
    ("STRAẞEN", "de", "Straße"),
    ("soeur", "fr", "sœur"),
    ("ΟΔΟΣ", "el", "οδός"),
    ("άνθρωπος", "el", "ανθρώπων"),
    ("елка", "ru", "ёлка"),
    ("ЁЛКИ", "ru", "ёлка"),
    ("зеленый", "ru", "Зелёная"),
    ("ещё", "ru", "еще"),
    ("книга", "ru", "книги"),
    ("istanbul", "tr", "İstanbul"),
    ("DİYARBAKIR", "tr", "Diyarbakır"),
    ("kitap", "tr", "kitaplar"),
    ("kapılar", "tr", "KAPILAR"),
    ("lodz", "pl", "Łódź"),
    ("da nang", "vi", "Đà Nẵng"),
    ("الكتاب", "ar", "الكِتَاب"),
    ("كتاب", "ar", "الكِتَاب"),
    ("数据库", "zh", "数据库"),
    ('"数据库程序"', "zh", "数据库程序"),
    ("猫", "zh", "猫"),
    ("数 -数据库", "zh-apart", "数"),
    ("python", "zh", "Python"),
    ("用Python编写", "zh", "用Python编写"),
    ("東京", "ja", "東京"),
    ("ﾀﾜｰ", "ja", "タワー"),
    (normalize("NFD", "ガイド"), "ja", "ガイド"),
    ("カイト", "", ""),
    ("api", "ja", "ＡＰＩ"),
    ("서울", "ko", "서울"),
    (normalize("NFD", "데이터베이스"), "ko", "데이터베이스"),
    ("ภาษาไทย", "th", "ภาษาไทย"),
    ("किताब", "hi", "किताब"),
    ("हिन्दी है", "hi", "हिन्दी है"),
]
# The letters on the page are not one for one with those of the stem.
RESHAPED = [
    ("file", "en", "ﬁle"),
    ("database", "en", "data\u00adbases"),
    ("strass*", "de", "Straße"),
    ("élèves", "fr", normalize("NFD", "élève")),
    ("eleve", "fr", normalize("NFD", "élève")),
    ("cheval", "fr", "chevaux"),
    ("publique", "fr-forms", "publication"),
    ("Müller", "de-forms", "Mueller"),
    ("boom", "nl", "bomen"),
    ("probeer", "nl", "geprobeerd"),
    ("aanzetten", "nl", "aangezet"),
    ("データ", "ja", "ﾃﾞｰﾀ"),
    ("น้ำ", "th", "น้ำ"),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return indexed(tmp_path_factory.mktemp("languages"), PAGES)


@pytest.mark.parametrize(("query", "expected"), [case[:2] for case in CASES + RESHAPED])
def test_each_page_is_matched_as_its_own_language_reads_the_query(site, query, expected):
    assert site.found(query, exact=True) == set(expected.split())


@pytest.mark.parametrize(("query", "pages", "expected"), [case for case in CASES if case[1]])
def test_the_found_words_are_marked_in_every_script(site, query, pages, expected):
    (hit,) = (hit for hit in site.search(query)["results"] if hit["url"].endswith("/" + pages.split()[0]))
    assert [hit["snippet"][start:end] for start, end in hit["highlights"]] == expected.split()


def test_a_phrase_is_found_in_each_of_many_forms(tmp_path):
    endings = ["ar", "ado", "ada", "ados", "adas", "ando", "amos", "aron", "aban", "aba", "abas", "an", "as", "aste"]
    pages = {ending: Page(f"cant{ending} hoy", language="es") for ending in endings}
    assert indexed(tmp_path, pages).found('"cantar hoy"') == set(endings)


def test_a_phrase_may_have_a_word_that_is_too_long_for_a_pattern(tmp_path):
    phrase = f"{'я' * 900} run run"
    assert indexed(tmp_path, {"long": f"{phrase}, runs and running"}).found(f'"{phrase}"') == {"long"}


@pytest.mark.parametrize(
    ("declared", "text", "expected"),
    [
        ("pt_BR", "the and of it", "pt"),
        (" DE-at, en", "", "de"),
        ("nb", "", "no"),
        ("pl", "the and of it", "und"),
        (None, "", "en"),
        (None, "de la x y", "en"),
        (None, "The film Die Hard is in the list with La La Land and Les Misérables.", "en"),
        (None, "El perro de mi vecino es muy grande y no le gusta que los niños jueguen con él.", "es"),
        (None, "Der Hund ist nicht mit dem Kind auf die Straße gegangen.", "de"),
        (None, "Le chien est dans la maison avec les enfants et il ne sort pas.", "fr"),
        (None, "Это не то, что он хотел, но она была там.", "ru"),
        (None, "Η οδός των ανθρώπων είναι μεγάλη (PDF).", "el"),
        (None, "هذا الكتاب جديد في المكتبة", "ar"),
        (None, "The angles α, β and γ of a triangle.", "en"),
        ("und", "Der Hund ist nicht mit dem Kind auf die Straße gegangen.", "de"),
        ("{{ lang }}", "It is running.", "en"),
    ],
)
def test_a_language_is_declared_or_else_guessed(declared, text, expected):
    assert language_of(declared, text).code == expected

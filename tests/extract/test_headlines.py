"""Front pages in the styles of papers, blogs, aggregators and shops, and `auto`'s choice between list and article."""

import pytest

from tests.extract.support import HOME, extract, read

# Six stories, a label for "read more", a section, and a sentence of prose.
LANGUAGES = {
    "en": "Council votes to close the old bridge|Storm floods the harbour district|Rates stay put|"
    "Why bees dance at dawn|"
    "Striker signs for rivals after ten years|A new vaccine passes its trial|Continue reading this story|Politics|"
    "The decision was taken on Tuesday after a long debate in which most of the members spoke against it. ",
    "de": "Bundesverfassungsgericht kippt Wahlrechtsreform|Sturm überflutet das Hafenviertel|Zinsen bleiben stabil|"
    "Warum Bienen am Morgen tanzen|Stürmer wechselt zum Rivalen|Neuer Impfstoff besteht Prüfung|"
    "Lesen Sie den ganzen Artikel|Politik|"
    "Die Entscheidung fiel am Dienstag nach einer langen Debatte, in der die meisten Mitglieder dagegen waren. ",
    "ru": "Совет решил закрыть старый мост|Шторм затопил портовый район|Центробанк сохранил ставку|"
    "Почему пчёлы танцуют на рассвете|Нападающий перешёл к соперникам|Новая вакцина прошла испытания|"
    "Читать всю статью на сайте|Политика|"
    "Решение было принято во вторник после долгих споров, в которых большинство депутатов выступило против. ",
    "ar": "المجلس يصوت على إغلاق الجسر القديم|عاصفة تغرق حي الميناء|البنك يثبت الفائدة|لماذا يرقص النحل عند الفجر|"
    "المهاجم ينتقل إلى الغريم|لقاح جديد يجتاز التجارب|اقرأ المزيد من هذا المقال|سياسة|"
    "اتخذ القرار يوم الثلاثاء بعد نقاش طويل تحدث فيه معظم الأعضاء ضد المشروع الذي قدمته الحكومة. ",
    "ja": "市議会、旧橋の閉鎖を可決|台風で港湾地区が浸水|日銀が金利据え置き|ミツバチはなぜ踊るのか|"
    "エースが宿敵へ移籍|"
    "新ワクチン、治験に成功|この記事の続きを読む|政治|"
    "この決定は火曜日、多くの議員が反対を表明した長い議論の末に下された。橋は来年の春に閉鎖される。",
    "zh": "市议会表决关闭老桥|台风导致港区被淹|央行维持利率不变|蜜蜂为何在黎明起舞|"
    "前锋十年后转投对手|新疫苗通过临床试验|"
    "点击阅读全文内容|政治|这项决定是在周二经过长时间辩论后作出的，多数议员在辩论中表示反对。老桥将于明年春天关闭。",
    "th": "สภาลงมติปิดสะพานเก่าแก่|พายุทำน้ำท่วมย่านท่าเรือ|ธนาคารกลางคงอัตราดอกเบี้ย|ทำไมผึ้งจึงเต้นรำยามเช้า|"
    "กองหน้าย้ายไปทีมคู่ปรับ|วัคซีนใหม่ผ่านการทดลอง|อ่านข่าวนี้ต่อทั้งหมดที่นี่|การเมือง|"
    "การตัดสินใจมีขึ้นเมื่อวันอังคารหลังการอภิปรายอันยาวนานซึ่งสมาชิกส่วนใหญ่คัดค้านข้อเสนอของรัฐบาล ",
    "ko": "시의회, 옛 다리 폐쇄 의결|태풍에 항구 지역 침수|한은, 기준금리 동결|"
    "꿀벌은 왜 새벽에 춤추나|공격수, 라이벌 구단 이적|"
    "새 백신 임상시험 통과|이 기사 전체 내용 보기|정치|"
    "이번 결정은 대다수 의원이 반대한 긴 토론 끝에 화요일에 내려졌다. 다리는 내년 봄에 폐쇄된다. ",
}
STYLES = {
    "paper": '<article><a href="/politics/">{section}</a><a href="{url}"><img alt="Photo" src=a.jpg></a>'
    '<h3><a href="{url}?utm_source=home">{title}</a></h3><p>{prose}</p><a href="{url}#comments">12</a></article>',
    "cards": '<a class="gs-promo" href="{url}"><div><span>{section}</span><h2>{title}</h2><p>{prose}</p></div></a>',
    "kickers": '<a href="{url}"><h4>{section}</h4><h3>{title}</h3><time>10:30</time></a>',
    "overlays": '<div class=card><h3>{title}</h3><p>{prose}</p><a class=overlay href="{url}"></a></div>',
    "buttons": '<div class=card><h3>{title}</h3><p>{prose}</p><div><a href="{url}">»</a></div></div>',
    "blog": '<article class="post category-social tag-cookies"><header><h2 class=entry-title><a href="{url}" '
    "rel=bookmark>{title}</a></h2></header>"
    '<p>{prose}</p><p>{prose}</p><p>{prose}</p><a href="{url}">{more}</a></article>',
    "wire": '<li><a href="{url}"><time>10:30</time> {title}</a></li>',
    "shop": '<li class=product><a href="{url}"><img src=a.jpg alt=""><span class=product-title>{title}</span>'
    "<span class=price>19,99 €</span></a></li>",
}
AROUND = """<body class="home has-sidebar"><header><a href="/">The Daily Example, since 1887</a></header>
<nav><a href="/world-news-today">World news from all our desks</a></nav>
<div class="cookie-banner"><a href="/how-we-use-data">How we use cookies and your data</a></div>
<div class="page nav-closed"><div class=list>{}</div>
<div class="ad-slot"><h3><a href="/offers/2024-best-loans">The best loans of the whole year</a></h3></div>
<a href="/subscribe">Get unlimited access for one dollar</a>
<a href="https://other.example/app">Download our app for phones</a>
</div><footer><a href="/about-the-daily">All about the Daily Example</a></footer>"""


def front(language, style):
    *titles, more, section, prose = LANGUAGES[language].split("|")
    stories = [{"title": title, "url": f"{HOME}news/{20240 + at}"} for at, title in enumerate(titles)]
    cards = "".join(STYLES[style].format(**each, more=more, section=section, prose=prose) for each in stories)
    return AROUND.format(cards), stories


@pytest.mark.parametrize("style", STYLES)
def test_a_front_page_gives_its_stories_and_nothing_else(style):
    for language in LANGUAGES:
        markup, stories = front(language, style)
        for url in (HOME, f"{HOME}politics/europe/"):
            assert read(markup, "auto", url=url).extracted == {"headlines": stories}, language


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_article_with_other_stories_beside_it_is_an_article(language):
    title, *_, prose = LANGUAGES[language].split("|")
    head = f'<html lang={language}><title>{title}</title><meta name=author content="Ada Byron">'
    head += '<meta property="article:published_time" content="2024-03-05T10:00:00Z">'
    others, paragraphs = front(language, "wire")[0], [f"{number}. {prose * 2}" for number in range(6)]
    for body in ("<p>".join(["", *paragraphs]), f"<div class=article-body>{'<br><br>'.join(paragraphs)}</div>"):
        found = read(f"{head}<article><h1>{title}</h1>{body}</article><aside>{others}</aside>", "auto").extracted
        assert list(found) == ["article"]
        assert found["article"].pop("text").count(prose.strip()) == 12
        assert found["article"] == {"title": title, "author": "Ada Byron", "date": "2024-03-05", "language": language}


def test_an_aggregator_gives_the_stories_and_not_their_discussions():
    titles = ["Zig 0.14", "Show: my tiny editor", "The cost of a cache miss", "Postgres 17", "How rivers choose a path"]
    urls = ["https://a.example/", "https://b.example/user/ed", "https://c.example/x.pdf", "https://d.example/n"]
    urls += [f"{HOME}item?id=40004"]
    rows = (
        f'<tr><td class=title><span class=titleline><a href="{url}">{title}</a>'
        f'<span class=sitebit> (<a href="from?site='
        f'{at}">site{at}.example</a>)</span></span><tr><td class=subtext>'
        f'<a href="user?id=x">someone</a> <a href="item?id=4000{at}">{at} hours ago</a> '
        f'<a href="item?id=4000{at}">{at}12 comments</a>'
        for at, (title, url) in enumerate(zip(titles, urls, strict=True))
    )
    found = extract("headlines", f"<table>{''.join(rows)}</table>", url=HOME)
    assert [(each["title"], each["url"]) for each in found] == list(zip(titles, urls, strict=True))


def test_what_only_a_screen_reader_or_a_stylesheet_says_is_not_in_a_title():
    title = '<span class="visually-hidden">Video, 2 minutes</span>'
    title += "Rain<style>a{}</style> stops<svg><title>Play</title></svg>"
    found = extract("headlines", f'<h2><a href="/a-b-c">{title} the fi&shy;nal<br>again</a></h2>', url=HOME)
    assert found == [{"title": "Rain stops the final again", "url": f"{HOME}a-b-c"}]


def test_a_product_page_and_a_short_note_are_not_lists():
    product = (
        "<meta property=og:type content=product><h1>Oak table</h1><p>Solid oak, oiled, and made to last for years."
    )
    assert list(read(product + front("en", "shop")[0], "auto").extracted) == ["article"]
    assert list(read("<h1>Closed</h1><p>We are closed on Monday.", "auto").extracted) == ["article"]

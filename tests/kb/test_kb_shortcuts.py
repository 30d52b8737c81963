"""What the matcher skips to save time must never change what it finds."""

import random
import re

import jinja2
import pytest

import kb
from kb import cascade, phrases, squashing, templates
from kb.phrase_parts import Part, compile_part
from kb.phrases import Phrase, Phrases
from kb.questions import read_question
from kb.scan import Log, Scanner, nearby
from kb.search import GuideSearch
from kb.sieve import Sieve


def spans(finds):
    return [(found.start, found.end) for found in finds]


@pytest.mark.parametrize(
    ("source", "log", "expected"),
    [
        ("fan stalled", "fan stalled, FAN\nSTALLED", [(0, 11), (13, 24)]),
        ("stalled fan {_} a!b", "stalled fan x a1b", [(0, 17)]),
        ("{Key|Index}Error: ... {fan|pump}", "IndexError: in pump", [(0, 19)]),
        ("{Key|Index}Error: ... {fan|pump}", "ValueError: in pump", []),
        ("stalled{ fan|}", "stalled", [(0, 7)]),
        ("{/|\\}stalled", "\\stalled", [(0, 8)]),
        ("{stalled|stuck}", "stuck", [(0, 5)]),
        ("fan stalled", "FAN STALLED, fan stalled", [(0, 11), (13, 24)]),
        ("fan stalled", "the fan stalled", [(4, 15)]),
        ("fan stalled", "the fan, stalled", []),
        ("fan {_:int} stalled", "fan x, fan 3 stalled", [(7, 20)]),
        ("fan {_:int} stalled", "fan x stalled", []),
        ("[E] fan stalled", "a [E] fan stalled", [(2, 17)]),
        ("[E] fan stalled", "the fan stalled", []),
        ("fan{_:joined}Stalled", "fan stalled, FanStalled", [(13, 23)]),
        ("the {fan|pump} stalled", "the\nPUMP  stalled", [(0, 17)]),
        ("the {old |}{fan|pump} stalled", "the old fan stalled", [(0, 19)]),
        ("stalled!{fan|pump} at {_:int}", "stalled1pump at 3", [(0, 17)]),
        ("stalled '{fan|pump}' twice", "stalled fan' twice", [(0, 18)]),
        ("stalled!fan", "stalled1fan, stalled!fan", [(0, 11), (13, 24)]),
        ("stalled: 'fan' (3)", "STALLED\t:\nfan(3 )", [(0, 17)]),
        ("stalled: {(|}{fan|pump}", "stalled: pump", [(0, 13)]),
        ("fan stalled", "fan\x0bstalled", []),
        ("风扇 stalled", "风扇stalled", [(0, 13)]),
        ("\u212aiosk stalled", "kiosk stalled", [(0, 13)]),
    ],
)
def test_a_phrase_is_found_whatever_it_is_made_of(source, log, expected):
    phrase = Phrase(source)
    assert spans(found for _, found in Scanner([phrase]).scan(Log(log))) == expected
    assert spans(phrase.find(log.encode())) == expected


def test_a_part_beyond_a_gap_may_lie_outside_the_stretch():
    phrases = Phrases([Phrase("fan stalled ... badly")])
    assert spans(nearby(phrases, Log("fan stalled so badly"), 0, 12)) == [(0, 20)]


def test_a_stretch_gives_the_same_answer_when_asked_again():
    phrases = Phrases(Phrase(source) for source in ("pump stalled", "fan {_:int} hums", "fan", "valve"))
    stretch = Log("the fan hums; valve, valve, pump stalled").stretch(0, 100)
    assert spans(stretch.find_nth(phrases, 0)) == [(28, 40)]
    for _ in range(2):
        assert spans(stretch.find_all(phrases)) == [(28, 40), (4, 7), (14, 19), (21, 26)]


def test_a_question_leaves_nothing_behind_for_the_next():
    base = kb.load()
    questions = [guide.questions[0] for guide in base.guides]
    alone = [GuideSearch(base.guides).best(read_question(question)) for question in questions[:5]]
    shared = GuideSearch(base.guides)
    assert [shared.best(read_question(question)) for question in reversed(questions)][:-6:-1] == alone


def test_anchors_may_overlap_or_be_shared():
    scanner = Scanner([Phrase(source) for source in ("fan stalled", "stalled at", "stalled", "fan stalled")])
    assert [index for index, _ in scanner.scan(Log("fan stalled at 3"))] == [0, 1, 2, 3]


def test_the_first_logs_are_scanned_as_later_ones_are():
    chance = random.Random(4)
    words = ["".join(chance.choices("ab", k=chance.randrange(3, 9))) for _ in range(60)]
    scanner = Scanner(list(map(Phrase, words)))
    for _ in range(400):  # Enough text for it to change to an automaton on the way.
        text = "".join(chance.choices("abc", k=40))
        assert scanner.likely(Log(text)) == [place for place, word in enumerate(words) if word in text]


@pytest.mark.parametrize(("chars", "logs"), [(10**9, 0), (0, 0), (10**9, 1)], ids=["none", "plain", "sharp"])
def test_a_sieve_keeps_every_phrase_that_a_search_would_find_with_any_index(monkeypatch, chars, logs):
    monkeypatch.setattr("kb.sieve._CHARS_TO_PAY_OFF", chars)
    monkeypatch.setattr("kb.sieve._LOGS_TO_PAY_OFF", logs)
    chance = random.Random(8)
    words = ["failed", "fan!", "(pump)", "'valve'", "is", "Overheated:", "l0w pressure", "=="]

    def piece():
        choice = "{" + "|".join(chance.sample([*words, ""], 2)) + "}"
        return chance.choice([chance.choice(words), choice, "{_:int}"])

    parts = [[" ".join(piece() for _ in range(3)) for _ in range(chance.choice([1, 2]))] for _ in range(150)]
    many = [Phrase(" ... ".join(own)) for own in parts]
    sieve, kept, found = Sieve(many), 0, 0
    for _ in range(300):
        said = chance.choices([*words, "FAN1", "valve", "LOW\npressure", "7"], k=8)
        log = chance.choice([" ", "", "\n"]).join(said).encode()
        present = {
            index
            for index, own in enumerate(parts)
            if all(compile_part(part).pattern.search(log, 0, len(log)) for part in own)
        }
        squashed = squashing.squash(log)
        likely = sieve.likely_in(squashed)
        assert present <= set(likely) <= set(sieve.anchored_in(squashed))
        assert all(squashing.Needs(parts[index], 0).room_in(squashed, True) for index in present)
        kept, found = kept + len(likely), found + len(present)
    assert 300 < found < kept < 300 * len(many) / 2


def test_a_phrases_choices_rule_out_only_logs_that_lack_it(monkeypatch):
    examples = [example.log for entry in kb.load().entries for example in entry.examples]
    logs = random.Random(7).sample(examples, 600)
    found = list(map(kb.load().match, logs))
    for module in (phrases, squashing):
        monkeypatch.setattr(module, "word_choices", lambda part: ())
    assert list(map(kb.KnowledgeBase().match, logs)) == found


def test_general_phrases_are_skipped_only_where_they_add_nothing(monkeypatch):
    base, chance = kb.load(), random.Random(5)
    examples = [example.log for entry in base.entries for example in entry.examples]
    general = [it.log for entry in base.entries if entry.role == "fallback" for it in entry.examples]
    neighbours = [f"{log}\n{examples[place - chance.randrange(1, 30)]}" for place, log in enumerate(examples)]
    logs = [*chance.sample(examples, 300), *chance.sample(neighbours, 600)]
    logs += [f"{chance.choice(examples)}\n{log}" for log in general]
    found = list(map(base.match, logs))
    monkeypatch.setattr(cascade, "unexplained", lambda names, hits, log: names)
    assert list(map(base.match, logs)) == found


def test_trying_one_place_finds_what_a_search_finds(monkeypatch):
    base, chance = kb.load(), random.Random(6)
    examples = chance.sample([example.log for entry in base.entries for example in entry.examples], 400)
    logs = [form for log in examples for form in (log, f"{log.upper()}\n{log}", log[len(log) // 4 :])]
    found = list(map(base.match, logs))
    monkeypatch.setattr(Part, "search", lambda part, log, start, end, _: part.pattern.search(log, start, end))
    assert list(map(base.match, logs)) == found


def test_every_template_is_filled_as_jinja_fills_it():
    plain = jinja2.Environment()
    plain.filters["quote"] = templates._environment().filters["quote"]
    for entry in kb.load().entries:
        given = {
            name: str(len(name)) for name in (*entry.captures, "op", "op_name", "node", "version", "ops")
        }
        for source in (entry.title, entry.explanation, entry.remedy):
            template = plain.from_string(source)
            asked_about = re.findall(r'"([^"]*)"', " ".join(re.findall(r"\{%.*?%\}", source)))
            alike = [dict.fromkeys([*given, "host"], text) for text in {"", *asked_about}]
            for values in (given, given | {"op": "", "node": ""}, dict.fromkeys(entry.captures, "1"), *alike):
                assert templates.render(source, values) == template.render(values).strip(), entry.id


@pytest.mark.parametrize(
    "source",
    [
        '{% if op == "" %}a{% elif op in ["Mod", "0"] %}b{% elif op %}c{% else %}d{% endif %}',
        '{% if op in "Modulo" %}a{% endif %}{% if op == 0 %}b{% endif %}',
        '{{ op or "it" }} and {{ op }}',
        "{{ op or 0 }}",
    ],
)
@pytest.mark.parametrize("op", ["", "Mod", "0", "Abs"])
def test_a_condition_is_judged_as_jinja_judges_it(source, op):
    assert templates.render(source, {"op": op}) == jinja2.Template(source).render(op=op).strip()


def test_a_missing_value_is_not_an_empty_one():
    assert templates.render('{% if op == "" %}empty{% else %}missing{% endif %}', {}) == "missing"


def test_a_long_chain_of_conditions_is_followed_to_its_end():
    chain = "".join(f'{{% elif op == "A{number}" %}}{number}' for number in range(1100))
    assert templates.render(f"{{% if node %}}{chain}{{% else %}}other{{% endif %}}", {"op": "B"}) == "other"

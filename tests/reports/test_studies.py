from datetime import UTC, datetime

import dialin
from dialin import Chooser, Seeker, Study, Tracker
from dialin.automata import RewardInaction
from dialin.reports.blocks import Answer
from dialin.reports.charts import Chart
from dialin.reports.studies import overview, store_report


def test_every_kind_of_study_opens_with_its_answer(tmp_path):
    goal = {"low": 0, "high": 9, "target": 5, "tolerance": 1}
    for learner in (Chooser(["a", "b"]), Seeker(**goal), Tracker(**goal)):
        study = Study(tmp_path / "s.db", learner.kind, learner)
        assert isinstance(dialin.report(study).blocks[0], Answer)
        ticket = study.ask()
        assert "Ticket 1 awaits" in str(dialin.report(study))
        study.tell(ticket.id, 1)
        assert isinstance(dialin.report(study).blocks[0], Answer)


def test_tickets_keep_their_digits_and_units(tmp_path):
    seeker = Seeker(low=1500, high=1500.5, target="1500.25ms", tolerance="0.05ms")
    study = Study(tmp_path / "s.db", "s", seeker)
    ticket = study.record(1500.12345678, 1500.2712)
    assert overview(study).tickets([ticket]).rows[0][1:3] == ("1,500.12346", "1,500.2712 ms")


def test_tickets_are_timed_in_the_learners_zone(tmp_path):
    study = Study(tmp_path / "s.db", "s", Chooser(["a", "b"], timezone="Asia/Tokyo"))
    ticket = study.ask(at=datetime(2024, 7, 1, 3, tzinfo=UTC))
    assert overview(study).tickets([ticket]).rows[0][-1] == "2024-07-01 12:00 JST"


def test_an_empty_store_is_named():
    assert "lab.db holds no studies" in str(store_report([], "lab.db"))


def test_a_mistyped_outcome_does_not_flatten_the_view_near_the_answer(tmp_path):
    study = Study(tmp_path / "s.db", "s", Seeker(low=0, high=20, target=7.4, tolerance=0.05))
    for step, setting in enumerate([1, 19, 7.6, 7.9, 8.1, 8, 8.2, 7.8, 8, 8.1, 7.9]):
        study.record(setting, (5 + 0.3 * setting + step % 3 / 50) * (10 if step == 5 else 1))
    seen = overview(study)
    whole, near = (block.y.view for block in seen.blocks if isinstance(block, Chart))
    assert list(seen.suspects) == [6]
    assert near[1] < 8 < 74 < whole[1]


def test_an_automaton_names_no_favourite_until_it_has_one():
    automaton = RewardInaction(["a", "b"], rate=0.5)
    assert "no favourite" in dialin.report(automaton).blocks[0].text
    automaton.tell("b", 1)
    assert "option b next, with a chance of 75%" in dialin.report(automaton).blocks[0].text


def test_a_tracker_spells_its_setting_as_its_ticket_does(tmp_path):
    study = Study(tmp_path / "s.db", "s", Tracker(low=1500, high=1500.5, target=5, tolerance=1))
    study.record(1500.12345678, 9)
    answer = overview(study).answer
    assert "The setting is 1,500.12346." in answer.text
    assert answer.sure.startswith("The only outcome, at step 0, missed the goal.")


def test_a_chooser_names_no_favourite_in_a_tie():
    chooser = Chooser(["a", "b"], max_period=4)
    for option in "abba":
        chooser.tell(option, 1)
    assert dialin.report(chooser).blocks[0].text.startswith("No option stands out")

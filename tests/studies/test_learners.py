"""The four real learners: a study must behave exactly as the learner would alone."""

import csv
from datetime import UTC, datetime, timedelta, timezone

import pytest

from dialin import Chooser, InputError, Seeker, Study, Tracker
from dialin.experiments.logs import read_log
from dialin.planning import Planner
from dialin.studies import ConflictError

WORLDS = {
    "seeker": (
        lambda: Seeker(low=0, high=10, target=7, tolerance=0.5, seed=1),
        lambda value, step: value + step % 3 / 10,
    ),
    "planner": (Planner, lambda value, step: step % 5 - 2),
    "chooser": (
        lambda: Chooser(["east", 7], max_period=8, seed=1),
        lambda value, step: float((value == 7) == step % 2),
    ),
    "tracker": (
        lambda: Tracker(low=0, high=10, target=7, tolerance=0.5, max_period=8, seed=1),
        lambda value, step: value + step % 2,
    ),
}


@pytest.mark.parametrize("kind", WORLDS)
@pytest.mark.parametrize("snapshots", [False, True])
def test_reopening_at_every_step_changes_no_decision(store, kind, snapshots, request):
    if snapshots:
        request.getfixturevalue("eager_snapshots")
    make, respond = WORLDS[kind]
    alone = make()
    for step in range(12):
        with Study(store, kind, make()) as study:
            ticket = study.ask()
            assert ticket.value == alone.ask()
            study.tell(ticket.id, respond(ticket.value, step))
            alone.tell(ticket.value, respond(ticket.value, step))
    assert Study(store, kind).learner.to_state() == alone.to_state()


@pytest.mark.parametrize("kind", WORLDS)
def test_an_export_imports_into_the_same_history(tmp_path, kind):
    make, respond = WORLDS[kind]
    first, second = (Study(tmp_path / "s.db", name, make()) for name in "ab")
    for step in range(8):
        ticket = first.ask()
        first.tell(ticket.id, 99 if step == 2 else respond(ticket.value, step))
    first.correct(3, 1)
    first.undo(5)
    first.ask()
    first.export_history(tmp_path / "out.csv")
    assert second.import_history(tmp_path / "out.csv") == 7
    facts = [
        [(t.value, t.outcome, t.at, t.probability) for t in s.history()] for s in (first, second)
    ]
    assert facts[0] == facts[1]
    assert [study.import_history(tmp_path / "out.csv") for study in (first, second)] == [0, 0]


def test_every_kind_of_outcome_survives_the_record_and_a_file(tmp_path):
    def seeker():
        return Seeker(low=1, high=9, limits=["p99 <= 200", "errors <= 1%"], seed=0)

    outcomes = [{"p99": 150, "errors": (0, 20)}, "too far", {"p99": 250.5, "errors": False}]
    study, copy, alone = *(Study(tmp_path / "s.db", name, seeker()) for name in "ab"), seeker()
    for outcome in outcomes:
        study.tell(study.ask().id, outcome)
        alone.tell(alone.ask(), outcome)
    study.export_history(tmp_path / "out.csv")
    copy.import_history(tmp_path / "out.csv")
    assert Study(tmp_path / "s.db", "a").learner.history == copy.learner.history == alone.history


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_option_names_stay_text_and_come_back(tmp_path, suffix):
    options = ["=1+1", "@SUM(A1)", "-2", "'quoted", "007", "NA", 'a,"b"\nc', "true"]
    study, copy = (Study(tmp_path / "s.db", name, Chooser(options)) for name in "ab")
    start = datetime(2027, 3, 1, 9, tzinfo=timezone(timedelta(hours=2)))
    for hour, option in enumerate(options):
        ticket = study.ask(at=start + timedelta(hours=hour), available=[option])
        study.tell(ticket.id, -hour)
    study.export_history(path := tmp_path / f"out{suffix}")
    copy.import_history(path)
    assert [(t.value, t.at.hour) for t in copy.history()] == list(
        zip(options, range(9, 17), strict=True)
    )
    if suffix == ".csv":
        rows = list(csv.DictReader(path.read_text().splitlines(keepends=True)))
        assert [row["value"] for row in rows[:3]] == ["'=1+1", "'@SUM(A1)", "'-2"]
        assert [(row["outcome"], row["probability"]) for row in rows][1] == ("-1", "1.0")


def test_one_bad_row_refuses_the_import(tmp_path):
    study = Study(tmp_path / "s.db", "s", Chooser(["east", "west"]))
    with pytest.raises(InputError, match="row 2: option must be"):
        study.import_history({"Option": ["east", "north"], "Reward": [1, 0]})
    with pytest.raises(InputError, match="row 2: outcome must be"):
        study.import_history({"arm": ["EAST", "west"], "reward": ["1", "inf"]})
    assert (study.revision, study.learner.summary()["rewards"]) == (0, 0)


def test_a_log_is_imported_in_the_order_of_time(tmp_path):
    study = Study(tmp_path / "s.db", "s", Chooser(["east", "west"]))
    (tmp_path / "log.csv").write_text(
        "Date;Option;Reward\n14.03.2027;east;0,5\n13.03.2027;west;1\n"
    )
    study.import_history(tmp_path / "log.csv")
    assert [(t.at.day, t.value, t.outcome) for t in study.history()] == [
        (13, "west", 1),
        (14, "east", 0.5),
    ]


def test_a_late_tell_counts_at_the_time_of_its_ask(store):
    study, alone = Study(store, "s", Chooser(["a", "b"], seed=0)), Chooser(["a", "b"], seed=0)
    tickets = [study.ask() for _ in range(5)]
    values = [(alone.ask(), alone.last_probability) for _ in tickets]
    for step in (3, 0, 4):
        study.tell(tickets[step].id, step)
        alone.tell(values[step][0], step, at=step)
    assert [(ticket.value, ticket.probability) for ticket in tickets] == values
    assert Study(store, "s").learner.to_state() == alone.to_state()


@pytest.mark.parametrize(
    ("periods", "wall_clock", "dated"),
    [
        ({}, False, False),
        ({}, True, True),
        ({"max_period": 24}, True, False),
        ({"max_period": timedelta(days=7)}, False, True),
        ({"timezone": "Asia/Tokyo"}, False, True),
    ],
)
def test_the_time_of_an_ask_without_one(tmp_path, periods, wall_clock, dated):
    study = Study(tmp_path / "s.db", "s", Chooser(["a", "b"], **periods), wall_clock=wall_clock)
    before, at, after = datetime.now(UTC), study.ask().at, datetime.now(UTC)
    assert before <= at <= after if dated else at == 0


def test_every_door_keeps_the_time_that_the_study_was_made_with(cli):
    Study("dialin.db", "python", Chooser(["a", "b"]))
    cli("new", "shell", "chooser", "a", "b")
    tracker = ["tracker", "--low", 0, "--high", 1, "--target", 1, "--tolerance", 0.1]
    cli("new", "counting", *tracker)
    cli("new", "hourly", *tracker, "--step", "1h")
    for name in ("python", "counting"):
        assert cli("ask", name, "--json").json()["context"] == {"at": 0}
        assert "counts steps" in cli("show", name).out
    assert isinstance(Study("dialin.db", "shell", Chooser(["a", "b"])).ask().at, datetime)
    assert isinstance(Study("dialin.db", "hourly").ask().at, datetime)
    assert "made to count asks" in cli("new", "python", "chooser", "a", "b").err


def test_rows_with_no_time_cannot_take_a_study_off_the_wall_clock(tmp_path):
    study = Study(tmp_path / "s.db", "s", Chooser(["a", "b"]), wall_clock=True)
    with pytest.raises(InputError, match="needs a column 'at'"):
        study.import_history({"option": ["a"], "reward": [1]})


def test_an_export_never_replaces_the_store(tmp_path):
    study = Study(tmp_path / "s.db", "s", Chooser(["a", "b"]))
    with pytest.raises(InputError, match="the store itself"):
        study.export_history(tmp_path / "s.db")


@pytest.mark.parametrize("start", [0, datetime(2027, 3, 1)])
def test_an_export_replays_at_the_times_of_its_asks(tmp_path, start):
    study = Study(tmp_path / "s.db", "s", Chooser(["a", "b"], seed=0))
    times = [start + n * (timedelta(hours=1) if start else 10) for n in range(6)]
    tickets = [study.ask(at=at) for at in times]
    for ticket in tickets[:4]:
        study.tell(ticket.id, ticket.id % 2 == 0)
    study.tell(5, 1, value="a" if tickets[4].value == "b" else "b")  # Not the chooser's pick.
    study.export_history(tmp_path / "out.csv")
    log = read_log(tmp_path / "out.csv")
    assert (log.times.moments(), log.blanks) == (times[:4], 2)
    assert log.probabilities.tolist() == [ticket.probability for ticket in tickets[:4]]


def test_options_come_and_go(store):
    study = Study(store, "s", Chooser(["east", "west"]))
    late = study.ask(available=["west"])
    study.change("add", "north")
    study.change("retire", "west")
    study.tell(late.id, 1)
    study.correct(late.id, 0)
    for method, arguments in (("to_state", ()), ("add", ()), ("add", ("north",))):
        with pytest.raises(InputError, match="must be"):
            study.change(method, *arguments)
    assert Study(store, "s", Chooser(["east", "west"])).learner.options == ["east", "north"]


@pytest.mark.parametrize("told", [False, True])
def test_undoing_the_latest_tickets_takes_back_a_mistyped_time(store, told):
    study = Study(store, "s", WORLDS["tracker"][0]())
    study.tell(study.ask().id, 5)
    before = study.learner.to_state()
    first, second = study.ask(at=20_000, target=70), study.ask()
    if told:
        study.tell(first.id, 5)
    for ticket in (second, first, first):
        study.undo(ticket.id)
    assert study.learner.to_state() == Study(store, "s").learner.to_state() == before
    assert (study.ask().at, study.counts().withdrawn) == (1, 2)


def test_a_long_export_keeps_values_whose_type_changes(tmp_path, monkeypatch):
    monkeypatch.setattr("dialin.studies.exchange.PAGE", 1)
    study, copy = (Study(tmp_path / "s.db", name, Chooser([7, "b"])) for name in "ab")
    study.export_history(tmp_path / "out.csv")
    told = [(7, True), ("b", 0), (7, 0.5)]
    for option, reward in told:
        study.record(option, reward)
    study.export_history(tmp_path / "out.csv")
    copy.import_history(tmp_path / "out.csv")
    assert [(ticket.value, ticket.outcome) for ticket in copy.history()] == told


def test_a_new_target_holds_after_reopening(tmp_path):
    Study(tmp_path / "s.db", "s", WORLDS["tracker"][0]()).ask(target=3)
    assert Study(tmp_path / "s.db", "s").summary()["conclusion"]["target"] == 3
    with pytest.raises(ConflictError, match="holds a tracker, not a chooser"):
        Study(tmp_path / "s.db", "s", Chooser(["a"]))

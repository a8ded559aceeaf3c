import pytest

from dialin import DialinError, InputError
from dialin.programs.goal import parse_goal
from dialin.programs.probe import MeasurementError, Probe, Recipe
from dialin.programs.running import Run

WRK = """Running 2s test @ http://127.0.0.1:8000/
  Latency Distribution
     50%  850.00us
     99%    1.20s
  4021 requests in 2.00s, 1.52MB read
Requests/sec:   2010.50
Transfer/sec:    777.21KB
"""


def read(stdout, units=None, *, stderr="", status=0, **options):
    probe = Probe(Recipe(["measure", "{}"], **options), units or {"": ""})
    return probe.outcome(1, Run(status, 0.25, stdout, stderr))


@pytest.mark.parametrize(
    ("printed", "number"),
    [
        ("warming up 3 times\n42\n", 42),
        ("took 12.5ms.", 12.5),
        ("total: 1,234,567.5 rows", 1234567.5),
        ("loss=-2.5e-3", -0.0025),
        ("\N{MINUS SIGN}.5", -0.5),
        ("17 at p99 on x86_64 with sha-256", 17),
        ("\x1b[1;32m8.25\x1b[0m\x1b(B", 8.25),
        ("10%\r55%\rscore 0.91\r\n", 0.91),
        ("12.3k requests", 12300),
        ("1_000", 1000),
        ("running 3 tests...42", 42),
        ("run,3,12.5", 12.5),
        ("3,-12.5", -12.5),
        ("[1.5, 2.5]", 2.5),
        ("real\t1m2.5s", 62.5),
        ("7 samples, information only", 7),
    ],
)
def test_the_last_number(printed, number):
    assert read(printed) == pytest.approx(number)


@pytest.mark.parametrize(
    "printed",
    ["", "done", "3 runs: nan", "5 -inf", "1e999", "12,5", "1.234,5", "2024-01-02", "1.2.3", "3/4"],
)
def test_output_in_doubt_is_an_error_that_shows_it(printed):
    with pytest.raises(MeasurementError) as error:
        read(printed, stderr="warning on line 3")
    assert printed in str(error.value)
    assert "warning on line 3" in str(error.value)


@pytest.mark.parametrize(
    ("printed", "unit", "number"),
    [
        ("850us", "ms", 0.85),
        ("1.2 s", "ms", 1200),
        ("1.2 milliseconds", "s", 0.0012),
        ("40", "ms", 40),
        ("2 MiB", "KiB", 2048),
        ("0.5%", "%", 0.005),
        ("0.005", "%", 0.005),
    ],
)
def test_readings_take_the_unit_of_the_goal(printed, unit, number):
    assert read(printed, {"": unit}) == pytest.approx(number)


def test_a_unit_of_another_kind_is_refused():
    with pytest.raises(MeasurementError, match="cannot be converted to ms"):
        read(WRK, {"": "ms"})


def test_a_change_of_unit_is_refused_when_the_goal_has_none():
    probe = Probe(Recipe(["measure", "{}"]), {"": ""})
    assert probe.outcome(1, Run(0, 1, "900ms")) == 900
    with pytest.raises(MeasurementError, match="changed from ms to s"):
        probe.outcome(2, Run(0, 1, "1.1s"))


def test_a_regex_keeps_the_unit_that_its_group_left_out():
    assert read(WRK, {"": "ms"}, regex=r"99%\s+([\d.]+)") == pytest.approx(1200)


def test_named_groups_serve_several_limits_from_either_stream():
    regex = r"slow (?P<p99>\S+) bad (?P<errors>\S+)"
    outcome = read("", {"p99": "", "errors": ""}, stderr="slow 1 bad 2\nslow 3 bad 4", regex=regex)
    assert outcome == {"p99": 3, "errors": 4}


def test_labelled_numbers():
    outcome = read(WRK, {"50%": "ms", "Requests/sec": ""})
    assert outcome == pytest.approx({"50%": 0.85, "Requests/sec": 2010.5})


def test_json_is_found_among_log_lines():
    printed = '[INFO] go\n{"jobs": [{"99.9": 1}]}\n{\n "jobs": [{"99.9": 7}]\n}\n{"bye": 1}\nend 3'
    assert read(printed, field="jobs.0.99.9") == 7


@pytest.mark.parametrize("value", ["null", "NaN", "[1]", '"fast"'])
def test_a_field_that_is_no_number_is_refused(value):
    with pytest.raises(MeasurementError, match="cannot read"):
        read(f'{{"p99": 1}}\n{{"p99": {value}}}', field="p99")


def test_a_missing_field_lists_those_that_are_there():
    with pytest.raises(MeasurementError, match=r"has read\.p99, write\.p99"):
        read('{"read": {"p99": 1}, "write": {"p99": 2}}', field="p99")


def test_time_status_counts_and_standard_error():
    assert read("", {"": "ms"}, time=True) == pytest.approx(250)
    assert read("bad=2", {"time": "", "bad": ""}, time=True) == {"time": 0.25, "bad": 2}
    assert [read("", status=status, exit_status=True) for status in (0, 1)] == [True, False]
    assert read("17", out_of=20) == {"successes": 17, "trials": 20}
    assert read("1", stderr="2", status=99, ignore_status=True) == 1
    assert Probe(Recipe(["{}"], stderr=True), {"": ""}).outcome(1, Run(0, 1, "1", "2")) == 2


def test_a_crash_is_an_error_unless_it_means_too_far():
    with pytest.raises(MeasurementError, match="status 1"):
        read("5", status=1)
    assert read("5", status=-9, too_far="high") == "too far"


@pytest.mark.parametrize("options", [{"too_far": "high"}, {"exit_status": True}])
def test_a_program_that_a_shell_cannot_find_is_never_a_measurement(options):
    with pytest.raises(MeasurementError, match="status 127"):
        read("", status=127, **options)


def test_settings_are_spelt_without_exponents():
    probe = Probe(Recipe(["x", "--rate={}", "{}"]), {"": ""})
    assert probe.arguments(2e-7) == ["x", "--rate=0.0000002", "0.0000002"]
    assert probe.arguments(10**15)[2] == "1000000000000000"


def test_goals_lose_their_units():
    assert parse_goal("2s", "100ms", ()) == ({"target": 2, "tolerance": 0.1}, {"": "s"})
    goal = parse_goal(None, None, ["p99<=0.2s", "errors <= 1%"])
    assert goal == ({"limits": ["p99 <= 0.2", "errors <= 1.0%"]}, {"p99": "s", "errors": "%"})


@pytest.mark.parametrize(
    "goal", [(None, None, []), ("1", None, []), ("1", "1", ["<=2"]), (None, None, ["p99"])]
)
def test_a_goal_in_doubt_is_refused(goal):
    with pytest.raises(InputError):
        parse_goal(*goal)


@pytest.mark.parametrize(
    "options",
    [{"regex": "("}, {"regex": "(a)(b)"}, {"time": True, "field": "a"}, {"placeholder": "@"}],
)
def test_a_bad_recipe_is_refused_before_anything_runs(options):
    with pytest.raises(DialinError):
        Probe(Recipe(["measure", "{}"], **options), {"": ""})

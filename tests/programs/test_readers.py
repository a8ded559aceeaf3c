import pytest

from dialin import DialinError, InputError
from dialin.programs.goal import Goal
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


def read(stdout, *limits, stderr="", status=0, **options):
    probe = Probe(Recipe(["measure", "{}"], **options), Goal(limits=limits or ["<=1"]).levels())
    return probe.outcome(Run(status, 0.25, stdout, stderr))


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
        ("get,100,900", 900),
        ("850ms 12ms", 12),
        ("after 30s 412", 412),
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
        ("latency_ms: 40", "s", 0.04),
        ('{"durationMs": 40}', "s", 0.04),
        ("59.4 [ms] (mean)", "us", 59_400),
        ("took 1m 30s", "s", 90),
        ("took 2 min 3.5 sec", "s", 123.5),
        ("178.8kbits/s", "Mbit/s", 0.1788),
        ("2 MBytes/sec", "KiB/s", 2048),
        ("1 kB/s", "kbps", 8),
        ("1.5 Mops/s", "/s", 1.5e6),
        ("errors_pct=0.5", "%", 0.005),
        ("%CPU 0.5", "%", 0.005),
        ("lost 0.5 percent", "%", 0.005),
        ("0", "%", 0),
        ("1.0", "%", 1),
        ("2 MiB", "KiB", 2048),
        ("0.5%", "%", 0.005),
        ("0.005", "%", 0.005),
    ],
)
def test_readings_take_the_unit_of_the_goal(printed, unit, number):
    assert read(printed, f"<=1{unit}") == pytest.approx(number)


def test_a_unit_of_another_kind_is_refused():
    with pytest.raises(MeasurementError, match="cannot be converted to ms"):
        read(WRK, "<=1ms")


def test_a_change_of_unit_is_refused_when_the_goal_has_none():
    probe = Probe(Recipe(["measure", "{}"]), {"": "200"})
    assert probe.outcome(Run(0, 1, "900ms")) == 900
    with pytest.raises(MeasurementError, match="changed from ms to s"):
        probe.outcome(Run(0, 1, "1.1s"))


def test_a_regex_keeps_the_unit_that_its_group_left_out():
    assert read(WRK, "<=1ms", regex=r"99%\s+([\d.]+)") == pytest.approx(1200)


def test_named_groups_serve_several_limits_from_either_stream():
    regex = r"slow (?P<p99>\S+) bad (?P<errors>\S+)"
    outcome = read("", "p99<=1", "errors<=1", stderr="slow 1 bad 2\nslow 3 bad 4", regex=regex)
    assert outcome == {"p99": 3, "errors": 4}


def test_labelled_numbers():
    outcome = read(WRK, "50%<=1ms", "Requests/sec>=1")
    assert outcome == pytest.approx({"50%": 0.85, "Requests/sec": 2010.5})


def test_json_is_found_among_log_lines():
    printed = '[INFO] go\n{"jobs": [{"99.9": 1}]}\n{\n "jobs": [{"99.9": 7}]\n}\n{"bye": 1}\nend 3'
    assert read(printed, field="jobs.0.99.9#last") == 7
    assert read(printed, field="bye") == 1
    assert read('12:00:01 INFO done {"latency": {"p99": 5}}', field="latency.p99") == 5


@pytest.mark.parametrize("value", ["null", "NaN", "[1]", '"fast"'])
def test_a_field_that_is_no_number_is_refused(value):
    with pytest.raises(MeasurementError, match="cannot read"):
        read(f'{{"p99": 1}}\n{{"p99": {value}}}', field="p99#last")


def test_a_missing_field_lists_those_that_are_there():
    with pytest.raises(MeasurementError, match=r"read\.p99 +1\n +write\.p99 +2"):
        read('{"read": {"p99": 1}, "write": {"p99": 2}}', field="p99")


def test_time_status_counts_and_standard_error():
    assert read("", "<=1ms", time=True) == pytest.approx(250)
    assert read("bad=2", "time<=1", "bad<=1", time=True) == {"time": 0.25, "bad": 2}
    assert [read("", status=status, exit_status=True) for status in (0, 1)] == [True, False]
    assert read("17", out_of=20) == {"successes": 17, "trials": 20}
    assert read("1", stderr="2", status=99, ignore_status=True) == 1
    assert Probe(Recipe(["{}"], stderr=True), {"": "1"}).outcome(Run(0, 1, "1", "2")) == 2


def test_a_crash_is_an_error_unless_it_means_too_far():
    with pytest.raises(MeasurementError, match="status 1"):
        read("5", status=1)
    assert read("5", status=-9, too_far="high") == "too far"


@pytest.mark.parametrize("options", [{"too_far": "high"}, {"exit_status": True}])
def test_a_program_that_a_shell_cannot_find_is_never_a_measurement(options):
    with pytest.raises(MeasurementError, match="status 127"):
        read("", status=127, **options)


@pytest.mark.parametrize(
    "goal", [(None, None, []), ("1", None, []), ("1", "1", ["<=2"]), (None, None, ["p99"])]
)
def test_a_goal_in_doubt_is_refused(goal):
    with pytest.raises(InputError):
        Goal(*goal).levels()


@pytest.mark.parametrize(
    "options",
    [
        {"regex": "("},
        {"regex": "(a)(b)"},
        {"time": True, "field": "a"},
        {"unit": ["parsec"]},
        {"unit": ["p50=ms"]},
    ],
)
def test_a_bad_recipe_is_refused_before_anything_runs(options):
    with pytest.raises(DialinError):
        Probe(Recipe(["measure", "{}"], **options), {"": "1"})


def test_settings_are_spelt_without_exponents_and_stay_text():
    recipe = Recipe(["x", "--rate={}", "{}", "-d{effort}s"])
    assert recipe.arguments(2e-7, 3) == ["x", "--rate=0.0000002", "0.0000002", "-d3s"]
    assert recipe.arguments(1e15, 3)[2] == "1000000000000000"
    assert recipe.arguments("\\1{effort}", 3)[2] == "\\1{effort}"


@pytest.mark.parametrize(
    ("printed", "limit", "fix"),
    [
        ('{"mean": 0.0708}', "mean<=50ms", "--unit mean=s"),
        ("latency_min: 3", "latency_min<=50ms", "has no unit"),
        ("64 VUs: 3", "VUs<=50ms", "has no unit"),
        ("failed: 4", "failed<=5%", "--out-of"),
        ("failed: 1", "failed<=5%", "--unit failed=fraction"),
        ("accuracy: 93.5", "accuracy>=90%", "--unit accuracy=%"),
        ("size: 430kB", "size<=50000", "430 or 430,000"),
        ("rate: 400 Mbits/sec", "rate>=500", "such as Mbits/sec"),
        ("rate: 1.2 M", "rate>=500", "1.2 or 1,200,000"),
        ("success: 50%", "success>=0.99", "50 or 0.5"),
        ("wait: 3fortnights", "wait<=5s", "cannot be converted"),
        ("p99=1.5,2.5", "p99<=2", "must be one number"),
    ],
)
def test_a_number_in_doubt_is_refused_with_the_fix(printed, limit, fix):
    with pytest.raises(MeasurementError) as error:
        read(printed, limit)
    assert fix in str(error.value)


def test_the_user_may_say_the_unit_of_a_bare_number():
    assert read("0.07", "<=50ms", unit=["s"]) == pytest.approx(70)
    assert read("7ms", "<=50ms", unit=["s"]) == 7
    assert read("1", ">=80%", unit=["fraction"]) == 1
    outcome = read("a=2 b=3", "a<=1%", "b<=1KiB", unit=["a=%", "b=MiB"])
    assert outcome == {"a": 0.02, "b": 3072}


def test_a_goal_with_a_multiple_counts_from_the_unit_without_its_prefix():
    assert read("bitrate= 178.8kbits/s", "bitrate<=100k") == {"bitrate": 178_800}
    assert [read(size, "<=1k") for size in ("900B", "2kB")] == [900, 2000]


def test_a_goal_with_no_level_puts_all_readings_in_one_unit():
    probe = Probe(Recipe(["measure", "{}"]), Goal("min").levels())
    assert [probe.outcome(Run(0, 1, text)) for text in ("900ms", "1.1s")] == [900, 1100]
    assert probe.units == {"": "ms"}
    assert Probe(probe.recipe, Goal("min", "5us").levels()).units == {"": "us"}


def test_a_count_can_be_a_share_beside_another_limit():
    outcome = read("bad: 4\np99: 3ms", "bad<=5%", "p99<=5ms", out_of=100)
    assert outcome == {"bad": {"successes": 4, "trials": 100}, "p99": 3}


@pytest.mark.parametrize(
    "printed",
    ["9.1 ms ± 2.0 ms", "45 of 50", "1s 200ms", "2 minutes 30 seconds", "1h 5m", "1 234 ms"],
)
def test_the_lesser_part_of_a_value_is_not_the_last_number(printed):
    with pytest.raises(MeasurementError, match=f"part of '{printed}'"):
        read(f"result: {printed}")


def test_a_sign_or_a_word_beside_the_digits_is_not_lost():
    assert read("profit: -$12.5") == read("profit: -$12.5", "profit>=0")["profit"] == -12.5
    with pytest.raises(MeasurementError, match="million"):
        read("rows: 1.2 million")


def test_a_count_of_iterations_is_not_taken_for_a_benchmark():
    printed = "BenchmarkParse-8   \t 1000000\t      1234 ns/op\t  56 B/op\nPASS"
    with pytest.raises(MeasurementError, match=r"BenchmarkParse-8\.2"):
        read(printed, "BenchmarkParse-8<=2000")
    assert read(printed, "<=2us", field="BenchmarkParse-8.2") == pytest.approx(1.234)


@pytest.mark.parametrize("printed", ["p99 over 10s: 412", '{"slower_than_100ms": 412}'])
def test_an_amount_in_a_label_does_not_lend_its_unit(printed):
    with pytest.raises(MeasurementError, match="412 has no unit"):
        read(printed, "<=200ms")

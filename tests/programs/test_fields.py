"""Names for the numbers in outputs written after the manner of common tools."""

import pytest

from dialin import InputError
from dialin.programs.readers import every_field, named
from dialin.programs.running import Run

TABLES = """Failed requests:        2
Requests per second:    812.5 [#/sec] (mean)
Time per request:       9.846 [ms] (mean)
Time per request:       1.231 [ms] (mean, across all concurrent requests)

Connection Times (ms)
              min  mean[+/-sd] median   max
Connect:        0    2   1.5      1      11
Total:          3   10   4.2      9      41

Served within (ms)
  50%      9
  99%     38
elapsed: 7

  Thread Stats   Avg      Stdev     Max
    Latency     6.10ms    2.00ms  31.00ms
  9100 requests in 3.00s, 1.20MB read

| op | p50 | p99 |
|---|---|---|
| get | 1.5 | 30 |
"""
SUMMARY = """    duration.......: avg=41.2ms min=9ms p(95)=77.7ms
    iteration......: avg=43ms   min=10ms p(95)=80ms
    failed.........: 2.50%  5 out of 200
"""
ENCODER = (
    "  Duration: N/A, bitrate: N/A\n"
    "frame= 1 bitrate= 9.0kbits/s\rframe= 90 bitrate= 250.5kbits/s speed=2x  \r\n"
    "[psnr @ 0x7f] PSNR y:44.1 average:43.25 min:40.5 max:47\n"
)
BENCHMARK = """{"read": {"clat_ns": {"percentile": {"99.000000": 812000}}},
"cases": [{"real_time": 4.5, "time_unit": "us"}], "sum": {"bits_per_second": 9e8}}"""


@pytest.mark.parametrize(
    ("printed", "name", "text", "unit"),
    [
        (TABLES, "Failed requests", "2", ""),
        (TABLES, "Requests per second", "812.5", "/sec"),
        (TABLES, "Time per request#1", "9.846", "ms"),
        (TABLES, "Time per request#last", "1.231", "ms"),
        (TABLES, "Total.median", "9", "ms"),
        (TABLES, "99%", "38", "ms"),
        (TABLES, "Served within (ms).50%", "9", "ms"),
        (TABLES, "elapsed", "7", ""),
        (TABLES, "Latency", "6.10ms", "ms"),
        (TABLES, "Latency.Max", "31.00ms", "ms"),
        (TABLES, "get.p99", "30", ""),
        (SUMMARY, "duration.p(95)", "77.7ms", "ms"),
        (SUMMARY, "failed", "2.50%", "%"),
        (ENCODER, "bitrate", "250.5kbits/s", "kbits/s"),
        (ENCODER, "average", "43.25", ""),
        (BENCHMARK, "read.clat_ns.percentile.99.000000", "812000", "ns"),
        (BENCHMARK, "cases.0.real_time", "4.5", "us"),
        (BENCHMARK, "sum.bits_per_second", "900000000.0", "bit/s"),
        ("avg 50 min 48 max 52", "avg", "50", ""),
        ("rtt min/avg/max = 0.03/0.04/0.05 ms", "avg", "0.04 ms", "ms"),
        ("== 5 passed, 2 failed in 3.1s ==", "passed", "5", ""),
        ("== 5 passed, 2 failed in 3.1s ==", "failed", "2", ""),
        ("3 loss 0.5", "loss", "0.5", ""),
        ("latency: 5\nmax latency: 9", "latency", "5", ""),
        ("errors: 3, 100 requests", "errors", "3", ""),
        ("time: 52.1 ms ± 0.3 ms", "time", "52.1 ms", "ms"),
        ("Peak memory (kbytes): 992", "Peak memory", "992", "kbytes"),
        ("{'loss': 0.25}", "loss", "0.25", ""),
        ('{"level": "info", "message": "done, p99=12ms"}', "p99", "12ms", "ms"),
    ],
    ids=lambda value: value[:24],
)
def test_a_name_selects_its_number(printed, name, text, unit):
    field = named(name)(Run(0, 1, printed))
    assert (field.text, field.unit) == (text, unit)


@pytest.mark.parametrize(
    ("printed", "name", "choices"),
    [
        (TABLES, "Time per request", ["Time per request#1", "Time per request#2"]),
        (TABLES, "Total", ["Total.min", "Total.max"]),
        (SUMMARY, "p(95)", ["duration.p(95)", "iteration.p(95)"]),
        ("loss: 1\nloss: 1\n", "loss", ["loss#1", "loss#last"]),
        ("p99: 5\np99: N/A\n", "p99", ["p99#1"]),
        ("5 passed 2 failed", "passed", ["5 passed"]),
        ('{"url": "a", "p99": 300}\n{"url": "b", "p99": 10}', "p99", ["p99#1", "p99#2"]),
        ("latency 99th percentile: 87", "latency", ["latency 99th percentile"]),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_name_in_doubt_is_refused_with_the_choices(printed, name, choices):
    with pytest.raises(InputError) as error:
        named(name)(Run(0, 1, printed))
    assert all(choice in str(error.value) for choice in choices)


@pytest.mark.parametrize("printed", [TABLES, SUMMARY, ENCODER, BENCHMARK], ids=range(4))
def test_every_name_listed_reads_the_value_listed(printed):
    run = Run(0, 1, printed)
    listed = every_field(run)
    assert len(listed) >= 3
    for name, value, _ in listed:
        assert value.startswith(named(name)(run).text)


def test_the_command_lists_both_streams(cli):
    finished = cli("fields", "--json", "--", "sh", "-c", "echo p99: 5ms; echo rss_kb=7 >&2")
    assert finished.json() == [
        {"name": "p99", "value": "5ms", "stream": "stdout"},
        {"name": "rss_kb", "value": "7 kB", "stream": "stderr"},
    ]
    assert cli("fields", "--", "echo", "hello").status == 2

"""tracepointctl metrics, judged by Prometheus's own programs."""

import json
import re
import socket
import urllib.error
import urllib.parse
import urllib.request

import harness
import pytest
import servers

COMM = 'a"b\\c\n} 1'


def fetch(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(url, timeout=harness.TIMEOUT) as response:
        return response.read().decode()


def samples(text):
    return {name.removeprefix("tracepointd_"): float(value)
            for name, value in re.findall(r"^([^#].*) (\S+)$", text, re.M)}


def await_count(daemon, count):
    harness.wait_for(lambda: daemon.request("totals")["subscriptions"]["a"]["count"] >= count)


@pytest.fixture
def counted(start, lseeks, magic, workload):
    """A daemon whose subscriptions of every kind have seen the numbers 0 to 99."""
    workload_pairs = f"{lseeks}\nuntil = syscalls:sys_exit_lseek\nmatch = tid\n" \
                     "until_filter = ret == -9"
    daemon = start(f"""
        [subscription plain]\n{lseeks}
        [subscription count]\n{lseeks}\ninterval = 100ms
        [subscription sizes]\n{lseeks}\ninterval = 100ms\nby = comm\nsum = offset
        histogram = offset
        [subscription times]\n{workload_pairs}\ninterval = 100ms\nhistogram = duration_ns""")
    workload.run(100, comm=COMM, cpu=harness.CPUS[-1])
    harness.wait_for(lambda: [sub["count"] for sub in
                              daemon.request("totals")["subscriptions"].values()] == [100] * 3)
    return daemon


@pytest.fixture
def serve(spawn, scratch):
    """serve(daemon) returns the exporter and its HOST:PORT."""
    def start_exporter(daemon):
        exporter = servers.Logged(spawn, [*daemon.ctl_argv, "metrics", "--listen", "0"],
                                  scratch / "metrics.log")
        exporter.wait_log("/metrics\n")
        return exporter, re.search(r"http://(127\.0\.0\.1:\d+)/", exporter.log)[1]
    return start_exporter


def test_counters_and_histograms_are_cumulative_and_exact(counted):
    found = samples(counted.ctl("metrics").stdout)
    sizes = r'sub="sizes",comm="a\"b\\c\n} 1",field="offset"'
    assert found["up"] == 1
    assert found['published_total{sub="plain"}'] == 100
    assert found['events_total{sub="count"}'] == 100
    assert found[f'cpu_events_total{{sub="count",cpu="{harness.CPUS[-1]}"}}'] == 100
    assert found[f"amount_total{{{sizes}}}"] == 4950
    assert found[f"value_sum{{{sizes}}}"] == 4950
    assert [found[f'value_bucket{{{sizes},le="{bound}"}}']
            for bound in (0, 1, 31, 63, 127, "+Inf")] == [1, 2, 32, 64, 100, 100]
    assert found['duration_seconds_count{sub="times"}'] == 100
    assert found['duration_seconds_sum{sub="times"}'] > 0


def test_a_trace_leaves_no_series(start, magic):
    daemon = start()
    daemon.api().request("trace", event="sys_enter_lseek", filter=f"whence == {magic}",
                         interval="1s")
    assert "sub=" not in daemon.ctl("metrics").stdout


@pytest.mark.host_only
def test_promtool_finds_no_fault(counted):
    done = harness.run(["promtool", "check", "metrics"], input=counted.ctl("metrics").stdout)
    assert done.stdout + done.stderr == ""


def test_the_exporter_outlasts_the_daemon(start, serve):
    daemon = start()
    exporter, address = serve(daemon)
    with pytest.raises(urllib.error.HTTPError, match="404"):
        fetch(f"http://{address}/")
    daemon.stop()
    assert samples(fetch(f"http://{address}/metrics")) == {"up": 0}
    daemon.start()
    assert samples(fetch(f"http://{address}/metrics"))["up"] == 1
    exporter.stop()


@pytest.mark.host_only
def test_prometheus_scrapes_the_right_values(counted, serve, spawn, scratch):
    def query(expression):
        url = f"http://127.0.0.1:{port}/api/v1/query?query={urllib.parse.quote(expression)}"
        return json.loads(fetch(url))["data"]["result"]

    port, = servers.free_ports(1)
    (scratch / "prometheus.yml").write_text(json.dumps({"scrape_configs": [{
        "job_name": "tracepointd", "scrape_interval": "500ms",
        "static_configs": [{"targets": [serve(counted)[1]]}]}]}))
    servers.Logged(spawn, ["prometheus", f"--config.file={scratch}/prometheus.yml",
                           f"--storage.tsdb.path={scratch}/data",
                           f"--web.listen-address=127.0.0.1:{port}"],
                   scratch / "prometheus.log").wait_log("ready to receive web requests")
    amount, = harness.wait_for(lambda: query("tracepointd_amount_total"))
    assert (amount["metric"]["comm"], amount["value"][1]) == (COMM, "4950")
    median, = query("histogram_quantile(0.5, tracepointd_value_bucket)")
    assert float(median["value"][1]) == 49


@pytest.mark.host_only
def test_a_scraper_that_sends_and_never_reads_is_held_back(start, serve):
    exporter, address = serve(start())
    requests = b"GET /metrics HTTP/1.1\r\nHost: h\r\n\r\n" * 30000
    with socket.create_connection(("127.0.0.1", int(address.split(":")[1])), 1) as scraper:
        with pytest.raises(TimeoutError):
            for _ in range(64):  # megabytes, far more than the kernel's buffers take
                scraper.sendall(requests)
        assert samples(fetch(f"http://{address}/metrics"))["up"] == 1
    exporter.stop()


def test_a_label_cannot_act_on_a_terminal(start, lseeks, workload):
    daemon = start(f"[subscription a]\n{lseeks}\ninterval = 100ms\nby = comm")
    workload.run(comm="é\x7f\x9b\u202e\U000e0041")
    await_count(daemon, 1)
    assert r'comm="é\\x7f\\u009b\\u202e\\U000e0041"' in daemon.ctl("metrics").stdout


def test_a_sum_that_can_fall_is_a_gauge_and_no_counter(start, lseeks, workload):
    daemon = start(f"[subscription a]\n{lseeks}\nuntil = syscalls:sys_exit_lseek\nmatch = tid\n"
                   "until_filter = ret == -9\ninterval = 100ms\nsum = end.ret")
    workload.run(10)
    await_count(daemon, 10)
    text = daemon.ctl("metrics").stdout
    assert samples(text)['amount{sub="a",field="end.ret"}'] == -90
    assert "# TYPE tracepointd_amount gauge" in text and "amount_total" not in text


def test_sampled_events_are_scaled_by_their_weight(start, lseeks, workload):
    daemon = start(f"[subscription a]\n{lseeks}\nsample_every = 10\ninterval = 100ms\n"
                   "sum = whence\nhistogram = whence")
    workload.run(1000, cpu=harness.CPUS[-1])
    await_count(daemon, 100)
    totals = daemon.request("totals")["subscriptions"]["a"]
    found = samples(daemon.ctl("metrics").stdout)
    assert 1000 <= found['events_total{sub="a"}'] == 10 * totals["count"]
    assert found['value_count{sub="a",field="whence"}'] == 10 * totals["count"]
    assert found['amount_total{sub="a",field="whence"}'] == 10 * totals["groups"][0]["sum"]

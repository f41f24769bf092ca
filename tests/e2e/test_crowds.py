"""Clients that misbehave. The benchmark has the times."""
import contextlib
import gzip
import os
import select
import signal
import socket

import pytest

from harness import SYNTHETIC, protobuf, wait_for
from harness.crowd import Crowd, is_established
from harness.daemon import descriptors_of


@pytest.mark.parametrize("n_cgroups", [1, 150])
def test_a_crowd_does_not_keep_a_scraper_out(cgroups, start, n_cgroups):
    for i in range(n_cgroups):
        cgroups.make(str(i))
    pmud = start(f"max_age = 100ms\n[soft]\ncgroups = {cgroups.name}/*\nper = cpu",
                 attribution="descriptors")
    assert (pmud.counter_descriptors() > 1024) == (n_cgroups > 1)
    pmud.metrics()
    web = pmud.web_pid()

    def scrape():
        assert pmud.metrics().select("pmud_soft_page_faults_total")
        assert len(descriptors_of(web)) < 1100

    with Crowd(pmud.port) as crowd:
        crowd.for_rounds(3, scrape)
    wait_for(lambda: len(descriptors_of(web)) < 20)
    assert pmud.web_pid() == web


def test_a_request_that_never_ends_is_dropped(start):
    with socket.create_connection(("127.0.0.1", start("").port), timeout=1) as client:
        def is_dropped():
            try:
                client.send(b"G")
                return client.recv(1) == b""
            except TimeoutError:
                return False
            except ConnectionError:
                return True

        wait_for(is_dropped)


LARGE = "[synthetic]\nmax_targets = 1000"  # 100,000 series, whose values take 2.4 MB


def ask_and_do_not_read(pmud, stack, request_end):
    client = stack.enter_context(socket.create_connection(("127.0.0.1", pmud.port), 30))
    client.send(f"GET /metrics?collect[]=synthetic {request_end}\r\nHost: pmud\r\n\r\n".encode())
    assert client.recv(12).endswith(b" 200")
    return client


@pytest.mark.parametrize("accept, least_bytes", [("text/plain", 2.4e6),
                                                 (protobuf.CONTENT_TYPE, 9e6)])
def test_answers_that_are_not_read_do_not_pile_up(start, accept, least_bytes):
    pmud = start(LARGE, program=SYNTHETIC)
    with contextlib.ExitStack() as stack:
        clients = [ask_and_do_not_read(pmud, stack, f"HTTP/1.1\r\nAccept: {accept}")
                   for _ in range(40)]
        assert pmud.fetch("/metrics").count("\npmud_synthetic_") == 100000
        assert 4 <= sum(map(is_established, clients)) <= (64 << 20) / least_bytes + 1
    assert pmud.log.count("the oldest are cut off") == 1


def ask_at_once(pmud, paths, headers):
    """Returns a connection for each path, whose requests the web process finds all at one time."""
    clients = [pmud.connect() for _ in paths]
    os.kill(pmud.web_pid(), signal.SIGSTOP)
    for client, path in zip(clients, paths):
        client.request("GET", path, headers=headers)
    os.kill(pmud.web_pid(), signal.SIGCONT)
    return clients


def test_requests_are_refused_while_answers_pile_up_faster_than_they_are_dropped(start):
    pmud = start("max_age = 1h\n[synthetic]\nmax_targets = 4000", program=SYNTHETIC)
    with contextlib.ExitStack() as stack:
        for _ in range(4):
            ask_and_do_not_read(pmud, stack, "HTTP/1.0")
        clients = ask_at_once(pmud, ["/metrics"] * 30, {})
        refusal = clients[-1].getresponse()
        assert refusal.status == 503 and b"too many answers" in refusal.read()
        for client in clients:
            client.close()
    wait_for(lambda: pmud.request("/metrics").status == 200)


def test_a_large_answer_has_a_length_where_it_cannot_have_chunks(start):
    pmud = start(LARGE, program=SYNTHETIC)
    assert int(pmud.request("/metrics", "HEAD").getheader("Content-Length")) > 9e6
    with socket.create_connection(("127.0.0.1", pmud.port), 30) as client:
        client.send(b"GET /metrics HTTP/1.0\r\n\r\n")
        headers, body = client.makefile("rb").read().split(b"\r\n\r\n", 1)
    assert len(body) > 9e6 and f"Content-Length: {len(body)}".encode() in headers


@pytest.mark.parametrize("encoding, targets, pairs", [("gzip", 7500, 5), ("identity", 1000, 15)])
def test_many_scrapers_of_a_large_exposition_all_get_it_whole(start, encoding, targets, pairs):
    """In either case, the texts are more than may wait to be read."""
    pmud = start(f"max_age = 1h\n[synthetic]\nmax_targets = {targets}", program=SYNTHETIC)
    wait_for(lambda: pmud.request("/-/healthy").status == 200)
    for client in ask_at_once(pmud, ["/metrics", "/metrics?collect[]=synthetic"] * pairs,
                              {"Accept-Encoding": encoding}):
        response = client.getresponse()
        text = gzip.decompress(response.read()) if encoding == "gzip" else response.read()
        assert response.status == 200 and text.count(b"\npmud_synthetic_") == targets * 100
    assert "warning" not in pmud.log


def test_a_health_check_does_not_wait_for_scrapes_that_came_first(start):
    pmud = start("max_age = 1h\n" + LARGE, program=SYNTHETIC)
    pmud.fetch("/metrics")
    # No two are the same, so that each needs a body of its own.
    paths = ["/metrics?" + "&".join(["collect[]=synthetic"] * n) for n in range(1, 17)]
    scrapers = ask_at_once(pmud, paths, {"Accept-Encoding": "gzip"})
    probe = pmud.connect()
    sockets = [scraper.sock for scraper in scrapers]

    select.select(sockets, [], [], 60)
    probe.request("GET", "/-/healthy")
    assert probe.getresponse().status == 200
    assert len(select.select(sockets, [], [], 0)[0]) < len(sockets)
    assert all(scraper.getresponse().status == 200 for scraper in scrapers)


@pytest.mark.parametrize("accept", ["text/plain", "application/openmetrics-text",
                                    protobuf.CONTENT_TYPE])
def test_a_large_answer_is_the_same_streamed_and_compressed(start, accept):
    pmud = start("max_age = 1h\ninterval = 1h\n[synthetic]\nmax_targets = 100\n"
                 "[histograms]\nevents = wait, size\nmax_targets = 200", program=SYNTHETIC)

    def scrape(encoding):
        response = pmud.request("/metrics", headers={"Accept": accept, "Accept-Encoding": encoding})
        body = gzip.decompress(response.body) if encoding == "gzip" else response.body
        if accept != protobuf.CONTENT_TYPE:
            return [line for line in body.split(b"\n") if b"sample_age" not in line]
        return {name: family for name, family in protobuf.decode(body).items()
                if "sample_age" not in name}

    plain = scrape("identity")
    assert len(repr(plain)) > 1 << 20 and plain == scrape("gzip")


def test_headers_have_a_limit(start):
    pmud = start("")
    assert pmud.request("/metrics", headers={"Cookie": "x" * 15000}).status == 200
    assert pmud.request("/metrics", headers={"Cookie": "x" * 33000}).status == 431
    assert pmud.request("/metrics?" + "x" * 33000).status == 414

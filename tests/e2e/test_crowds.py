"""Clients that misbehave. The benchmark has the times."""
import contextlib
import os
import signal
import socket

import pytest

from harness import SYNTHETIC, wait_for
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


def test_answers_that_are_not_read_do_not_pile_up(start):
    pmud = start("[synthetic]\nmax_targets = 1000", program=SYNTHETIC)
    with contextlib.ExitStack() as stack:
        clients = [stack.enter_context(socket.create_connection(("127.0.0.1", pmud.port), 30))
                   for _ in range(20)]
        for client in clients:
            client.send(b"GET /metrics?collect[]=synthetic HTTP/1.1\r\nHost: pmud\r\n\r\n")
            assert client.recv(12) == b"HTTP/1.1 200"
        size = len(pmud.fetch("/metrics"))
        assert size > 9e6 and 4 <= sum(map(is_established, clients)) <= (64 << 20) / size + 1


def test_requests_are_refused_while_answers_pile_up_faster_than_they_are_dropped(start):
    pmud = start("[synthetic]\nmax_targets = 1000", program=SYNTHETIC)
    pmud.fetch("/metrics")
    clients = [pmud.connect() for _ in range(30)]
    os.kill(pmud.web_pid(), signal.SIGSTOP)  # so that they all come at once
    for client in clients:
        client.request("GET", "/metrics?collect[]=synthetic")
    os.kill(pmud.web_pid(), signal.SIGCONT)

    refusal = clients[-1].getresponse()
    assert refusal.status == 503 and b"too many answers" in refusal.read()
    for client in clients:
        client.close()
    wait_for(lambda: pmud.request("/metrics").status == 200)


def test_headers_have_a_limit(start):
    pmud = start("")
    assert pmud.request("/metrics", headers={"Cookie": "x" * 15000}).status == 200
    assert pmud.request("/metrics", headers={"Cookie": "x" * 33000}).status == 431
    assert pmud.request("/metrics?" + "x" * 33000).status == 414

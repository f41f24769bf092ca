"""The live page, in headless Chromium. With SCREENSHOTS set to a directory, it leaves pictures."""
import os
import re
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from harness import PROGRAMS, SYNTHETIC, wait_for
from harness.daemon import CPUS

TAG = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    for argument in ("--headless=new", "--no-sandbox", "--disable-gpu", "--window-size=1280,900",
                     "--disable-dev-shm-usage", "--disable-background-networking",
                     "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"):
        options.add_argument(argument)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options) as driver:
        yield driver


def texts(browser, selector):
    return browser.execute_script(
        "return [...document.querySelectorAll(arguments[0])]"
        ".filter(node => node.checkVisibility()).map(node => node.textContent)", selector)


def visit(browser, pmud):
    browser.get("about:blank")
    browser.get_log("browser")
    browser.get(f"http://127.0.0.1:{pmud.port}/")
    wait_for(lambda: "Live" in texts(browser, "#state")[0])


def photograph(browser, name):
    if directory := os.environ.get("SCREENSHOTS"):
        browser.save_screenshot(f"{directory}/{name}.png")


def test_the_page_shows_a_known_load(browser, cgroups, start, spawn):
    busy = cgroups.make(TAG)
    cgroups.make("idle")
    pmud = start(f"""
        interval = 500ms
        [soft]
        events = page-faults, cpu-clock, sched:no_such_event
        [soft:services]
        cgroups = {cgroups.name}/*
        event.calls = syscalls:sys_enter_getitimer""")
    load = spawn(*cgroups.enter(TAG), PROGRAMS / "load", "each-millisecond", 200000)
    visit(browser, pmud)

    wait_for(lambda: texts(browser, "#workloads td")[::3] == [busy, f"{cgroups.name}/idle"]
             and texts(browser, "#workloads td")[2::3] == ["1 k/s", "0/s"])
    assert not browser.find_elements(By.TAG_NAME, "img")
    wait_for(lambda: f"{len(CPUS)} s/s" in texts(browser, ".card b"))
    assert len(texts(browser, ".cell")) == len(CPUS)
    assert "pmud list" in texts(browser, "#failures td")[3]
    assert "descriptors" in texts(browser, "#resources td")
    assert browser.find_element(By.CSS_SELECTOR, ".card polyline").get_attribute("points")
    photograph(browser, "light")

    browser.find_elements(By.CSS_SELECTOR, ".card")[1].click()
    assert texts(browser, "#heat small")[0].startswith("page_faults")
    body = browser.find_element(By.TAG_NAME, "body")
    light = body.value_of_css_property("background-color")
    browser.find_element(By.ID, "theme").click()
    assert body.value_of_css_property("background-color") != light
    browser.find_element(By.ID, "search").send_keys("IDLE")
    assert texts(browser, ".card span:first-child") == ["calls"]
    assert texts(browser, "#workloads td")[::3] == [f"{cgroups.name}/idle"]
    assert browser.get_log("browser") == []

    load.kill()
    load.wait()
    assert pmud.stop() == 0
    wait_for(lambda: "unreachable" in texts(browser, "#state")[0])
    photograph(browser, "unreachable")


def test_a_histogram_shows_its_percentiles(browser, start):
    pmud = start("interval = 200ms\n[histograms]\nevents = wait, size, idle\nmax_targets = 2",
                 program=SYNTHETIC)
    visit(browser, pmud)
    wait_for(lambda: re.fullmatch(r"p99 –,p99 6\.\d+ MB,p99 10\d ms",
                                  ",".join(texts(browser, ".card b"))))
    assert texts(browser, ".card .faint")[2] == "histograms · 2 series, highest"

    browser.find_elements(By.CSS_SELECTOR, ".card")[2].click()
    cells = texts(browser, "#percentiles td")
    assert cells[::5] == ["cgroup=/2", "cgroup=/1"]
    assert [cell.split()[1] for cell in cells[7:]] == ["µs", "ms", "ms"]
    assert texts(browser, "#workloads small")[0].startswith("p99 of wait_seconds")
    assert browser.get_log("browser") == []
    photograph(browser, "histograms")


def test_256_cpus_and_20000_series_make_a_small_page(browser, start):
    pmud = start("[soft]\nevents = cs")
    visit(browser, pmud)
    browser.execute_script("""
        const real = fetch, counters = Array.from({length: 80}, (_, n) => ({
          name: `pmud_cpu_event_${n}_total`, section: "cpu", event: `event-${n}`, type: "counter",
          unit: null, series: Array.from({length: 256}, (_, cpu) => (
            {labels: {cpu: `${cpu}`}, value: 1, rate: cpu * cpu % 251 * 1e7, coverage: 0.7}))}));
        window.fetch = (url, options) => `${url}`.endsWith("api/counters")
          ? Response.json({counters}) : real(url, options);""")
    wait_for(lambda: "20,480 series" in texts(browser, "#state")[0])
    assert browser.execute_script("return document.querySelectorAll('*').length") < 1000
    assert texts(browser, ".cell") == [str(cpu) for cpu in range(256)]
    assert browser.execute_script("""
        return [...document.querySelectorAll(".cell")]
          .every(cell => cell.scrollWidth <= cell.clientWidth)
        """)
    browser.find_element(By.ID, "theme").click()
    browser.find_element(By.ID, "search").send_keys("event-7")
    photograph(browser, "large")

"""Probes in what real compilers and distributions make."""
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import SOURCE, wait_for
from harness.daemon import descriptors_of, run_pmud
from harness.workloads import Worker

SOURCES = SOURCE / "tests/programs"
CALLS = "pmud_soft_calls_total"


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    """Builds each program once. The compilers are the distribution's."""
    directory, known = tmp_path_factory.mktemp("compiled"), {}
    environment = {"PATH": "/usr/bin:/bin", "GOCACHE": directory / "cache", "HOME": directory}

    def compiled(source, *flags):
        if (source, flags) not in known:
            path = directory / f"program{len(known)}"
            compiler = {"c": ["gcc"], "cc": ["g++", "-O2", "-fno-devirtualize"],
                        "go": ["go", "build"], "rs": ["rustc"]}[source.split(".")[1]]
            run(*compiler, *flags, "-o", path, SOURCES / source, env=environment)
            known[source, flags] = path
        return known[source, flags]

    return compiled


def section(path, names, more=""):
    return f"[soft]\nevents = cs\n{more}\n" + "".join(
        f"event.f{i} = uprobe:{path}:{name}\n" for i, name in enumerate(names))


@pytest.fixture
def count(start, spawn):
    """What each name counts in some rounds of the program, or else why it does not."""
    def count(path, names, rounds, **options):
        count.pmud = pmud = start(section(path, names), **options)
        Worker(spawn, path).do("calls", rounds)
        metrics, events = pmud.metrics(), pmud.events("soft")
        return {name: metrics.total(f"pmud_soft_f{i}_total")
                if events[f"f{i}"]["state"] == "counting" else events[f"f{i}"]["cause"]
                for i, name in enumerate(names)}

    return count


def test_each_call_of_a_function_that_was_taken_apart_counts_once(compiled, count):
    path = compiled("clones.c", "-O3")
    assert {"weigh", "weigh.constprop.0", "check.cold", "split", "split.part.0",
            "dissolved.part.0"} <= set(run("nm", path).split())
    counts = count(path, ["weigh", "check", "split", "weigh.constprop.0", "split.part.0",
                          "check.cold", "dissolved"], 1000)
    assert "left only a piece" in counts.pop("dissolved")
    assert counts == {"weigh": 1000, "check": 1000, "split": 1000, "weigh.constprop.0": 500,
                      "split.part.0": 250, "check.cold": 500}
    assert any("has split split" in note for note in count.pmud.section("soft")["notes"])


def test_a_glob_names_its_metrics_after_the_symbols(compiled, start, spawn):
    c, cxx = compiled("clones.c", "-O3"), compiled("till.cc")
    pmud = start(f"[soft]\nevents = uprobe:{c}:weig*, uprobe:{cxx}:*Till4ringEi")
    Worker(spawn, c).do("calls", 10)
    Worker(spawn, cxx).do("calls", 3)
    metrics = pmud.metrics()
    assert {re.sub(r".*program\d+_", "", sample.name): metrics.total(sample.name)
            for sample in metrics.samples if sample.name.startswith("pmud_soft_uprobe")} == {
        "weigh_total": 10, "weigh_constprop_0_total": 5, "zn4till4ringei_total": 3,
        "zthn8_n4till4ringei_total": 3}


@pytest.mark.parametrize("flags", [(), ("-ldflags=-s -w",), ("-buildmode=pie",),
                                   ("-buildmode=pie", "-ldflags=-linkmode=external")], ids=" ".join)
def test_a_go_function_counts_once_though_its_stack_grows(compiled, count, flags):
    expected = {"main.deep": 500, "net/url.Parse": 500, "main.(*Till).Ring": 500,
                '"main.(*BigTill).Ring"': 500}
    if "-ldflags=-s -w" not in flags:
        expected["main.same"] = 1000
    assert count(compiled("till.go", *flags), list(expected), 500) == expected


def test_cxx_names_as_people_write_them(compiled, count):
    expected = {"Till::ring": 20, "Till::ring(int)": 10, '"Till::ring(char const*, int) const"': 10,
                "_ZN4Till4ringEi": 10, "Till::receipt": 10, "Till::operator<": 10,
                "shop::Box::put": 20, "shop::Box<int>::put<char>": 10, "refuse": 10}
    counts = count(compiled("till.cc"), [*expected, "Till::~Till", "Till::rign"], 10)
    assert "variants that may call each other" in counts.pop("Till::~Till")
    assert "did you mean 'Till::ring'" in counts.pop("Till::rign")
    assert counts == expected


@pytest.mark.parametrize("flags", [(), ("-Csymbol-mangling-version=v0",)], ids=["default", "v0"])
def test_rust_names_as_people_write_them(compiled, count, flags):
    expected = {"till::Till::ring": 20, "till::Till::chime": 10, "till::Till::empty": 10,
                "till::back::order": 10, '"till::Till::ring::{{closure}}"': 20}
    assert count(compiled("till.rs", *flags), list(expected), 10) == expected


def test_quotes_make_a_path_and_a_symbol_literal(compiled, start, spawn, tmp_path):
    path = tmp_path / 'a, b:"c" #d'
    run("objcopy", "--redefine-sym", 'check=w* {x}, "y" ;z:1', compiled("clones.c", "-O3"), path)
    quoted = str(path).replace('"', '""')
    event = f'uprobe:"{quoted}":"w* {{x}}, ""y"" ;z:1"'
    assert f"{event} " in run_pmud("list", f'uprobe:"{quoted}":w*').stdout
    pmud = start(f'[soft]\nevents = cs, {event}, uprobe:"{quoted}":"w*"  # a comment\n'
                 f"event.calls = {event}")
    Worker(spawn, path).do("calls", 7)
    assert pmud.metrics().total(CALLS) == 7
    assert {name: event["state"] for name, event in pmud.events("soft").items()} == {
        "cs": "counting", event: "counting", "calls": "counting",
        f'uprobe:"{quoted}":"w*"': "failed"}


@pytest.mark.parametrize("source, known", [("till.go", "net/url.Parse"), ("till.cc", "Till::ring"),
                                           ("till.rs", "till::Till::ring")])
def test_what_is_listed_can_be_pasted(compiled, start, tmp_path, source, known):
    path = compiled(source)
    listed = [line.removesuffix("[soft]").strip()
              for line in run_pmud("list", f"uprobe:{path}:*").stdout.splitlines()]
    assert f"uprobe:{path}:{known}" in listed

    def body(events):
        return "".join(f"[soft:s{i // 500}]\n" * (i % 500 == 0) + f"event.f{i} = {event}\n"
                       for i, event in enumerate(events))

    (tmp_path / "all.conf").write_text(body(listed))
    result = run_pmud("check", "--config", tmp_path / "all.conf")
    assert result.returncode == 0, result.stderr

    odd = sorted(listed, key=lambda event: -len(set(re.sub(r"\w", "", event))))[:8]
    assert [event["state"] for event in start(body(odd)).events("soft:s0").values()] == [
        "counting"] * len(odd)


def strip(program, directory, link):
    stripped, debug = directory / "shop", directory / "shop.debug"
    run("objcopy", "--only-keep-debug", program, debug)
    run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug}"] * link, program, stripped)
    return stripped, debug


def by_build_id(program, debug, directory):
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program))[1]
    place = directory / ".build-id" / build_id[:2] / f"{build_id[2:]}.debug"
    place.parent.mkdir(parents=True)
    return debug.rename(place)


def test_a_debug_file_is_found_by_build_id(compiled, count, tmp_path):
    stripped, debug = strip(compiled("clones.c", "-O3"), tmp_path, link=False)
    by_build_id(stripped, debug, tmp_path / "lib/debug")
    assert "has no function weigh" in count(stripped, ["weigh"], 10)["weigh"]
    assert "debug package" in count.pmud.events("soft")["f0"]["remedy"]
    installed = ["unshare", "-m", "sh", "-c",
                 'mount -t overlay -o lowerdir="$0":/usr/lib none /usr/lib && exec "$@"',
                 tmp_path / "lib"]
    assert count(stripped, ["weigh"], 10, prefix=installed) == {"weigh": 10}


@pytest.mark.parametrize("build_id", ["sha1", "none"])
def test_a_debug_link_is_followed_only_to_the_same_build(compiled, count, tmp_path, build_id):
    flag = f"-Wl,--build-id={build_id}"
    stripped, debug = strip(compiled("clones.c", "-O3", flag), tmp_path, link=True)
    (tmp_path / ".debug").mkdir()
    right = debug.rename(tmp_path / "right")
    run("objcopy", "--only-keep-debug", compiled("clones.c", "-O0", flag), debug)
    assert "has no function weigh" in count(stripped, ["weigh"], 10)["weigh"]
    right.rename(tmp_path / ".debug" / debug.name)
    assert count(stripped, ["weigh"], 10) == {"weigh": 10}


def test_another_users_debug_file_sets_no_probe_amid_a_function(compiled, count, tmp_path):
    program = compiled("clones.c", "-O3")
    stripped, debug = strip(program, tmp_path, link=True)
    run("objcopy", "--add-symbol", "amid=.text:1,function", debug)
    os.chown(debug, 65534, 65534)
    counts = count(stripped, ["weigh", "amid"], 10)
    assert counts["weigh"] == 10 and "another user" in counts["amid"]


@pytest.fixture
def container(cgroups, spawn, tmp_path):
    """Runs /bin/shop in a cgroup, on an overlay of its own over an image."""
    def container(image, cgroup):
        home = tmp_path / f"container{len(list(tmp_path.glob('container*')))}"
        home.mkdir()
        script = """mount -t tmpfs none "$1" && cd "$1" && mkdir upper work root &&
            mount -t overlay -o lowerdir="$0",upperdir=upper,workdir=work none root &&
            cd root && mkdir old && pivot_root . old && exec "$2" """
        worker = Worker(spawn, "/bin/shop", ["unshare", "-m", "sh", "-c", script, image, home])
        worker.do("calls")
        (cgroups.path / cgroup / "cgroup.procs").write_text(str(worker.pid))
        return worker

    return container


def make_image(root, program):
    """With a copy of the C library, which nothing else on the machine runs."""
    for library in re.findall(r"(/\S+) \(", run("ldd", program)):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    (root / "bin").mkdir()
    shutil.copy(program, root / "bin/shop")
    return root


def test_a_library_is_found_in_containers_that_restart(compiled, cgroups, container, start,
                                                       tmp_path, attribution):
    program = compiled("probed.c", "-O1")
    first, second = (make_image(tmp_path / name, program) for name in ("first", "second"))
    a, b = cgroups.make("a"), cgroups.make("b")
    pmud = start(f"[soft]\ncgroups = {cgroups.name}/*\nevent.calls = uprobe:libc:malloc\n"
                 "event.orders = usdt:shop:shop:order")
    assert {event["state"] for event in pmud.events("soft").values()} == {"absent"}

    def rise(worker, cgroup, name=CALLS):
        return pmud.rise(name, lambda: worker.do("malloc", 100), cgroup=cgroup)

    one = container(first, "a")
    wait_for(lambda: pmud.metrics().select(CALLS, cgroup=a))
    other = container(first, "b")
    pmud.reload()
    assert (rise(one, a), rise(other, b), rise(one, b)) == (100, 100, 0)
    assert rise(other, b, "pmud_soft_orders_total") == 100

    one.end()
    other.end()
    total = pmud.metrics().total(CALLS, cgroup=a)
    one = container(first, "a")
    wait_for(lambda: rise(one, a) == 100)
    one.end()
    one = container(second, "a")
    wait_for(lambda: rise(one, a) == 100)
    assert pmud.metrics().total(CALLS, cgroup=a) >= total + 200
    wait_for(lambda: sum("libc.so" in target for target in descriptors_of(pmud.pid)) == 1,
             timeout=90)
    assert rise(one, a) == 100


@pytest.mark.parametrize("collector, key", [("soft", "event"), ("trace", "count")])
def test_a_restart_within_linger_misses_nothing(compiled, cgroups, container, start, tmp_path,
                                                collector, key):
    image = make_image(tmp_path / "image", compiled("probed.c", "-O1"))
    name, metric = cgroups.make("a"), f"pmud_{collector}_calls_total"
    shop = container(image, "a")
    pmud = start(
        f'[{collector}]\ncgroups = {name}\nlinger = 1h\n{key}.calls = uprobe:libc:"malloc"')
    for _ in range(2):
        assert pmud.rise(metric, lambda: shop.do("malloc", 100), cgroup=name) == 100
        shop.end()
        pmud.reload()
        shop = container(image, "a")


def test_a_debug_file_is_found_in_a_container(compiled, cgroups, container, start, tmp_path):
    stripped, debug = strip(compiled("clones.c", "-O3"), tmp_path, link=False)
    image = make_image(tmp_path / "image", stripped)
    place = by_build_id(stripped, debug, image / "usr/lib/debug")
    place.rename(image / "symbols")
    place.symlink_to("/bin/../symbols")
    name = cgroups.make("a")
    shop = container(image, "a")
    pmud = start(f"[soft]\ncgroups = {name}\nevent.calls = uprobe:shop:weigh\n"
                 "event.typo = uprobe:libnone:f")
    assert pmud.rise(CALLS, lambda: shop.do("calls", 10)) == 10
    assert "has a file called libnone" in pmud.events("soft")["typo"]["cause"]


def test_targets_files_take_a_capability(compiled, start, spawn, tmp_path):
    Worker(spawn, shutil.copy(compiled("probed.c", "-O1"), tmp_path / "shop")).do("calls")
    pmud = start("[soft]\nprocesses = shop\nevents = cs\nevent.calls = uprobe:shop:take_order",
                 prefix=["setpriv", "--bounding-set=-sys_ptrace"])
    assert "CAP_SYS_PTRACE" in pmud.events("soft")["calls"]["remedy"]


def upgrade(path, program, spawn):
    Path(shutil.copy(program, path.with_suffix(".new"))).rename(path)
    worker = Worker(spawn, path)
    worker.do("calls")
    return worker


def test_twelve_versions_of_a_file_all_count(compiled, start, spawn, tmp_path):
    program, path = compiled("probed.c", "-O1"), tmp_path / "shop"
    workers = [upgrade(path, program, spawn) for _ in range(2)]
    pmud = start(f"[soft]\nevent.calls = uprobe:{path}:take_order")
    while len(workers) < 12:
        workers.append(upgrade(path, program, spawn))
        wait_for(lambda: pmud.rise(CALLS, lambda: workers[-1].do("calls", 1)) == 1)
    assert pmud.rise(CALLS, lambda: [worker.do("calls", 100) for worker in workers]) == 1200


@pytest.mark.parametrize("by_name", [False, True])
def test_more_files_than_are_kept_are_reported(compiled, start, spawn, tmp_path, by_name):
    program, path = compiled("probed.c", "-O1"), tmp_path / "shop"
    workers = [upgrade(path, program, spawn) for _ in range(65)]
    pmud = start(f"[soft]\ncpus = 0\nevent.calls = uprobe:{'shop' if by_name else path}:take_order"
                 + "\nprocesses = shop" * by_name)
    wait_for(lambda: "more than 64" in (pmud.events("soft")["calls"].get("cause") or ""))
    assert "more than 64" in pmud.log
    assert pmud.metrics().total("pmud_event_failed", event="calls") == 1

    workers.pop(0).end()
    wait_for(lambda: pmud.events("soft")["calls"]["state"] == "counting", timeout=120)
    for worker in workers:
        os.sched_setaffinity(worker.pid, {0})
    wait_for(lambda: pmud.rise(CALLS, lambda: [worker.do("calls", 2) for worker in workers]) == 128)


def test_other_tools_spellings_get_ours(start, tmp_path):
    remedies = {"mem:0x1000": ("breakpoint", "kprobe:"), "sdt_x:y": ("USDT", "usdt:PATH:x:y"),
                "probe_libc:malloc": ("perf probe", "uprobe:libc:malloc"),
                "kretprobe:f": ("return", "kprobe:f")}
    events = start("[soft]\nevents = cs, " + ", ".join(remedies)).events("soft")
    for name, (cause, remedy) in remedies.items():
        assert cause in events[name]["cause"] and remedy in events[name]["remedy"]

    for name, advice in {"uretprobe:/bin/sh:f": "write uprobe:/bin/sh:f",
                         "mem:0x1000/8:w": "breakpoint"}.items():
        (tmp_path / "conf").write_text(f"[soft]\nevents = {name}")
        result = run_pmud("check", "--config", tmp_path / "conf")
        assert result.returncode != 0 and advice in result.stderr


def test_a_rejected_filter_shows_the_fields(start):
    pmud = start("[soft]\nevents = cs\nevent.large = syscalls:sys_enter_write if size > 9")
    assert pmud.events("soft")["large"]["remedy"].endswith("fields are: fd, buf, count")


def test_a_return_probe_is_refused_where_it_would_do_harm(compiled, start, spawn, tmp_path):
    c = compiled("probed.c", "-O1")
    go, cxx, rust = map(compiled, ["till.go", "till.cc", "till.rs"])
    libc = shutil.copy(re.search(r"/\S+/libc\.so\S*", run("ldd", c))[0], tmp_path)
    run("gcc", "-xc", "-o", tmp_path / "fibres", "-",
        input="#include <ucontext.h>\nint main(void) { ucontext_t a; return swapcontext(&a, &a); }")
    causes = {f"{go}:main.deep": "Go ends", f"{cxx}:refuse": "exception",
              f"{rust}:till::back::order": "panic", f"{tmp_path}/fibres:main": "coroutine",
              f"{compiled('clones.c', '-O3')}:check.cold": "jumped to",
              f"{libc}:_setjmp": "returns twice", f"{libc}:__vfork": "returns twice",
              f"{libc}:dlsym": "return address", f"{libc}:qsort": "exception",
              f"{libc}:pause": "cancelled"}
    pmud = start(f"[trace]\nlatency.malloc = uprobe:{libc}:malloc\n"
                 f"latency.order = uprobe:{c}:take_order\n"
                 + "".join(f"latency.f{i} = uprobe:{probe}\n" for i, probe in enumerate(causes)))
    events = pmud.events("trace")
    for i, cause in enumerate(causes.values()):
        assert cause in events[f"f{i}"]["cause"]
    for program in go, cxx:
        assert Worker(spawn, program).do("calls", 10) == "done"

    worker = Worker(spawn, c, env={"LD_LIBRARY_PATH": tmp_path})
    worker.do("calls")
    for name in "malloc", "order":
        assert pmud.rise(f"pmud_trace_{name}_seconds_count", lambda: worker.do("malloc", 50)) == 50


def test_go_passes_arguments_in_its_own_registers(compiled, start, spawn):
    path = compiled("till.go")
    pmud = start(f"[trace]\nsum.depth = arg0 of uprobe:{path}:main.deep\n"
                 f"sum.price = arg1 of uprobe:{path}:main.(*Till).Ring")
    Worker(spawn, path).do("calls", 100)
    metrics = pmud.metrics()
    assert [metrics.total(f"pmud_trace_{name}_total") for name in ("depth", "price")] == [700, 300]


def build(path, text, *flags, language="c"):
    run("gcc" if language == "c" else "g++", "-O2", f"-x{language}", "-", "-o", path, *flags,
        input=text)
    return path


def rounds_of(calls):
    """The main() of a worker."""
    return """
        #include <stdio.h>
        int main(void) {
            for (int n; scanf("%*s %d", &n) == 1; puts("done"), fflush(stdout))
                while (n-- > 0) { CALLS; }
        }""".replace("CALLS", calls)


def test_bodies_that_the_compiler_makes_are_no_calls(count, tmp_path):
    path = build(tmp_path / "shop", """
        #include <coroutine>
        struct Task {
            struct promise_type {
                Task get_return_object() { return {}; }
                std::suspend_never initial_suspend() { return {}; }
                std::suspend_never final_suspend() noexcept { return {}; }
                void return_void() {}
                void unhandled_exception() {}
            };
        };
        volatile int sink;
        Task serve() { co_return; }
        void total() {
            #pragma omp parallel num_threads(2)
            sink = 1;
        }
        #ifdef __x86_64__
        __attribute__((target("default"))) void tuned() { sink = 2; }
        __attribute__((target("sse2"))) void tuned() { sink = 3; }
        void tune() { tuned(); }
        #endif
        """ + rounds_of("serve(); total()"), "-O0", "-std=c++20", "-fopenmp", language="c++")
    counts = count(path, ["serve", "serve()", "total", "tuned"], 10)
    tuned = counts.pop("tuned")
    assert counts == {"serve": 10, "serve()": 10, "total": 10}
    assert "several kinds of CPU" in str(tuned) or os.uname().machine != "x86_64"


def test_a_return_probe_is_refused_though_symbols_hide_the_harm(start, spawn, tmp_path):
    work = "__attribute__((noipa)) void work(void) {}\n"
    plain = build(tmp_path / "plain", work + rounds_of("work()"), "-static")
    entered = build(tmp_path / "entered", work, "-nostdlib", "-Wl,-e,work")
    fibres = build(tmp_path / "fibres", "#include <ucontext.h>\nucontext_t a;\n" + work
                   + rounds_of("swapcontext(&a, &a)"), "-static")
    (tmp_path / "exports").write_text("{ global: parse; local: *; };")
    library = build(tmp_path / "library", 'extern "C" void parse() { throw 1; }', "-shared", "-s",
                    "-fPIC", "-static-libstdc++", "-static-libgcc",
                    f"-Wl,--version-script={tmp_path}/exports", language="c++")
    libc = shutil.copy(re.search(r"/\S+/libc\.so\S*", run("ldd", "/bin/sh"))[0], tmp_path)
    causes = {f"{plain}:_start": "without a call", f"{entered}:work": "without a call",
              f"{plain}:_Unwind_Resume": "return address",
              f"{library}:parse": "exception", f"{fibres}:work": "coroutine"}
    causes |= {f"{libc}:{name}": "cancelled"
               for name in ["fgets", "getaddrinfo", "syslog", "__read_chk", "__open_2"]}
    if os.uname().machine == "x86_64":
        causes[f"{plain}:__restore_rt"] = "without a call"
    safe = [f"{libc}:{name}" for name in ["free", "getpid", "mmap", "pthread_mutex_lock"]]
    pmud = start(f"[trace]\nlatency.work = uprobe:{plain}:work\n" + "".join(
        f"latency.f{i} = uprobe:{probe}\n" for i, probe in enumerate([*causes, *safe])))
    events = pmud.events("trace")
    assert [probe for i, (probe, cause) in enumerate(causes.items())
            if cause not in (events[f"f{i}"].get("cause") or "")] == []
    assert {events[f"f{len(causes) + i}"]["state"] for i in range(len(safe))} == {"counting"}
    worker = Worker(spawn, plain)
    assert pmud.rise("pmud_trace_work_seconds_count", lambda: worker.do("calls", 50)) == 50


@pytest.mark.parametrize("collector, key", [("soft", "event"), ("trace", "count")])
def test_a_copy_up_neither_doubles_nor_hides_hits(compiled, cgroups, container, start, spawn,
                                                  tmp_path, collector, key):
    image = make_image(tmp_path / "image", compiled("probed.c", "-O1"))
    a, b, metric = cgroups.make("a"), cgroups.make("b"), f"pmud_{collector}_calls_total"
    old = container(image, "a")
    pmud = start(f"[{collector}]\ncgroups = {cgroups.name}/*\n{key}.calls = uprobe:shop:take_order")

    def rise(worker, cgroup):
        return pmud.rise(metric, lambda: worker.do("calls", 100), cgroup=cgroup)

    assert rise(old, a) == 100
    os.chmod(f"/proc/{old.pid}/root/bin/shop", 0o700)
    wait_for(lambda: "copied" in (pmud.events(collector)["calls"].get("cause") or ""))

    new = Worker(spawn, "/bin/shop", ["chroot", f"/proc/{old.pid}/root"])
    new.do("calls")
    (cgroups.path / "a/cgroup.procs").write_text(str(new.pid))
    other = container(image, "b")
    wait_for(lambda: pmud.events(collector)["calls"]["state"] == "counting")
    wait_for(lambda: (rise(old, a), rise(new, a), rise(other, b)) == (100, 100, 100))


def test_a_whole_path_follows_a_copy_up(compiled, cgroups, container, start, spawn, tmp_path):
    cgroups.make("a")
    old = container(make_image(tmp_path / "image", compiled("probed.c", "-O1")), "a")
    root = f"/proc/{old.pid}/root"
    pmud = start(f"[soft]\nevent.calls = uprobe:{root}/bin/shop:take_order")
    assert pmud.rise(CALLS, lambda: old.do("calls", 100)) == 100
    os.chmod(f"{root}/bin/shop", 0o700)
    new = Worker(spawn, "/bin/shop", ["chroot", root])
    wait_for(lambda: pmud.rise(CALLS, lambda: new.do("calls", 100)) == 100)
    assert any("copied" in note for note in pmud.section("soft")["notes"])


def test_a_name_that_doubles_with_each_level_is_given_up(count, tmp_path):
    levels = "".join(f"using T{i + 1} = Pair<T{i}, T{i}>;" for i in range(22))
    path = build(tmp_path / "shop", """
        #include <map>
        #include <string>
        #include <vector>
        template <class A, class B> struct Pair {};
        using T0 = int;""" + levels + """
        using Shelf = std::map<std::string, std::vector<std::map<std::string, std::wstring>>>;
        void deep(T22 *) {}
        void nested(T9 *) {}
        void stock(std::map<Shelf, Shelf> *, Shelf::iterator *, Shelf::value_type *, Shelf *) {}
        """ + rounds_of("deep(0); nested(0); stock(0, 0, 0, 0)"), "-O0", language="c++")
    symbol = re.search(r"_Z4deep\w+", run("nm", path))[0]
    counts = count(path, ["deep", symbol, "nested", "stock"], 10)
    assert "has no function deep" in str(counts.pop("deep"))
    assert counts == {symbol: 10, "nested": 10, "stock": 10}


def test_a_lease_is_reported_and_outlasted(compiled, start, spawn, tmp_path):
    program, path = compiled("probed.c", "-O1"), tmp_path / "shop"
    shutil.copy(program, path)
    pmud = start(f"[soft]\nevents = cs\nevent.calls = uprobe:{path}:take_order")
    holder = spawn(sys.executable, "-c", """if True:
        import fcntl, os, signal, sys
        signal.signal(signal.SIGIO, signal.SIG_IGN)
        fcntl.fcntl(os.open(sys.argv[1], os.O_RDONLY), fcntl.F_SETLEASE, fcntl.F_WRLCK)
        os.rename(*sys.argv[1:])
        signal.pause()""", shutil.copy(program, tmp_path / "new"), path)
    wait_for(lambda: "lease" in (pmud.events("soft")["calls"].get("cause") or "").split())
    holder.kill()
    wait_for(lambda: pmud.events("soft")["calls"]["state"] == "counting")
    worker = Worker(spawn, path)
    wait_for(lambda: pmud.rise(CALLS, lambda: worker.do("calls", 100)) == 100)


@pytest.mark.parametrize("by_name", [False, True])
def test_a_process_counts_after_its_main_thread_has_ended(cgroups, start, spawn, tmp_path, by_name):
    path = build(tmp_path / "shop", """
        #include <pthread.h>
        __attribute__((noipa)) void work(void) {}
        #define main serve""" + rounds_of("work()") + """
        #undef main
        static void *run(void *unused) { serve(); return unused; }
        int main(void) { pthread_t t; pthread_create(&t, 0, run, 0); pthread_exit(0); }""",
                 "-pthread")
    name = cgroups.make("a")
    worker = Worker(spawn, path, ["sh", "-c", 'echo $$ > "$0" && exec "$1"',
                                  cgroups.path / "a/cgroup.procs"])
    wait_for(lambda: "zombie" in Path(f"/proc/{worker.pid}/status").read_text())
    Path(shutil.copy(path, tmp_path / "new")).rename(path)
    pmud = start(f"[soft]\ncgroups = {name}\nevents = cs\n"
                 f"event.calls = uprobe:{'shop' if by_name else path}:work")
    assert pmud.rise(CALLS, lambda: worker.do("calls", 100)) == 100


def test_functions_that_were_folded_get_a_note(count, tmp_path):
    path = build(tmp_path / "shop", """
        volatile int sink;
        __attribute__((noinline)) static int on_get(int x) { sink = x; return x * 3; }
        __attribute__((noinline)) static int on_put(int x) { sink = x; return x * 3; }
        __attribute__((noipa)) void work(void) {}
        void __shop_work(void) __attribute__((alias("work")));
        """ + rounds_of("sink = on_get(n); sink = on_put(n); work()"))
    assert count(path, ["on_get", "work"], 10) == {"on_get": 20, "work": 10}
    assert [note for note in count.pmud.section("soft")["notes"] if "its address" in note] == [
        f"on_get in {path} shares its address with on_put; their calls are counted too"]


def test_destructors_and_operators_have_metrics_of_their_own(start, spawn, tmp_path):
    path = build(tmp_path / "shop", """
        struct Till {
            Till() {}
            ~Till() {}
            void operator<(int) {}
            void operator>(int) {}
            void operator<=(int) {}
            void operator()() {}
            void operator[](int) {}
            void operators() {}
        };""" + rounds_of("Till t; t < 1; t > 1; t > 2; t <= 1; t(); t[0]; t.operators()"),
                 "-O0", language="c++")
    pmud = start(f"[soft]\nevents = uprobe:{path}:Till::*")
    Worker(spawn, path).do("calls", 10)
    metrics = pmud.metrics()
    assert {sample.name.partition("_shop_till_")[2]: metrics.total(sample.name)
            for sample in metrics.samples if sample.name.startswith("pmud_soft_uprobe")} == {
        "till_total": 10, "destructor_till_total": 10, "operator_lt_total": 10,
        "operator_gt_total": 20, "operator_lt_eq_total": 10, "operator_call_total": 10,
        "operator_index_total": 10, "operators_total": 10}

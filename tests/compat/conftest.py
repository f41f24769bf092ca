from e2e.conftest import cgroups, privileges, spawn, start, sysfs, worker  # noqa: F401


def pytest_addoption(parser):
    parser.addoption("--freeze", action="store_true",
                     help="write tests/compat/VERSION from this build, before checking it")

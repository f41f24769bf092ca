"""A real Prometheus on loopback."""
import json
import socket
import urllib.error
import urllib.parse
import urllib.request


def job(name, *ports, **settings):
    return {"job_name": name, "scrape_interval": "500ms", **settings,
            "static_configs": [{"targets": [f"127.0.0.1:{port}" for port in ports]}]}


class Prometheus:
    """With `native` it prefers protobuf, and keeps native histograms in place of their buckets."""

    def __init__(self, spawn, directory, *jobs, native=False, **settings):
        directory.mkdir(exist_ok=True)
        config = directory / "prometheus.yml"
        config.write_text(json.dumps({"scrape_configs": jobs, **settings}))
        with socket.create_server(("127.0.0.1", 0)) as placeholder:
            self.address = f"127.0.0.1:{placeholder.getsockname()[1]}"
        spawn("prometheus", f"--config.file={config}", f"--web.listen-address={self.address}",
              f"--storage.tsdb.path={directory / 'tsdb'}", "--log.level=warn",
              *(["--enable-feature=native-histograms"] if native else []))

    def rows(self, expression):
        """Pairs of labels and value; none while it is starting. A native histogram is a dict."""
        url = f"http://{self.address}/api/v1/query?query={urllib.parse.quote(expression)}"
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    url, timeout=30) as response:
                return [(row["metric"],
                         float(row["value"][1]) if "value" in row else row["histogram"][1])
                        for row in json.load(response)["data"]["result"]]
        except urllib.error.HTTPError as error:
            assert error.code == 503, f"{expression}: {error.read()}"
        except urllib.error.URLError:
            pass
        return []

    def query(self, expression):
        return [value for _, value in self.rows(expression)]

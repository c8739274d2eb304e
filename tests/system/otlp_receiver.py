"""An OTLP receiver on loopback, which answers as a test tells it to."""

import dataclasses
import functools
import gzip
import http.server
import subprocess
import threading
import time
from pathlib import Path

import harness


@functools.cache
def messages():
    """The classes of otlp_receiver.proto by name, made by Google's protobuf library."""
    from google.protobuf import descriptor_pb2, message_factory  # the guest does not have it

    compiled = subprocess.run(
        ["protoc-c", "--descriptor_set_out=/dev/stdout", "otlp_receiver.proto"],
        cwd=Path(__file__).parent, stdout=subprocess.PIPE, check=True).stdout
    return message_factory.GetMessages(descriptor_pb2.FileDescriptorSet.FromString(compiled).file)


def plain(value):
    """An AnyValue as Python's own value."""
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [plain(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return as_dict(value.kvlist_value.values)
    return kind and getattr(value, kind)


def as_dict(attributes):
    found = {pair.key: plain(pair.value) for pair in attributes}
    assert len(found) == len(attributes), "a key is repeated"
    return found


@dataclasses.dataclass
class Answer:
    status: int = 200  # 0 closes the connection without an answer
    body: bytes = b""
    headers: dict = dataclasses.field(default_factory=dict)


def refusal(status, message="", **headers):
    return Answer(status, messages()["Status"](message=message).SerializeToString(), headers)


def partial_success(rejected, message):
    return Answer(200, messages()["ExportLogsServiceResponse"](partial_success={
        "rejected": rejected, "error_message": message}).SerializeToString())


@dataclasses.dataclass
class Request:
    path: str
    headers: object
    body: bytes
    time: float
    port: int
    status: int = 0

    @property
    def is_logs(self):
        return self.path.endswith("/v1/logs")

    @functools.cached_property
    def decoded(self):
        """Its one ResourceLogs or ResourceMetrics."""
        name = "Logs" if self.is_logs else "Metrics"
        request = messages()[f"Export{name}ServiceRequest"].FromString(self.body)
        only, = getattr(request, f"resource_{name.lower()}")
        return only

    @property
    def resource(self):
        return as_dict(self.decoded.resource.attributes)

    @functools.cached_property
    def logs(self):
        """The attributes of each log record, and under "", the record itself."""
        return [{"": record, **as_dict(record.attributes)}
                for record in (self.decoded.scope_logs[0].log_records if self.is_logs else [])]

    @functools.cached_property
    def points(self):
        """(Metric, attributes, data point) for each data point."""
        return [(metric, as_dict(point.attributes), point)
                for metric in ([] if self.is_logs else self.decoded.scope_metrics[0].metrics)
                for point in getattr(metric, metric.WhichOneof("data")).data_points]


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        request = Request(self.path, self.headers, body, time.time(), self.client_address[1])
        answer = self.server.answer(request) or Answer()
        request.status = answer.status
        self.server.requests.append(request)
        self.close_connection = not answer.status
        if answer.status:
            self.send_response(answer.status)
            for name, value in {"Content-Type": "application/x-protobuf",
                                "Content-Length": len(answer.body), **answer.headers}.items():
                self.send_header(name.replace("_", "-"), str(value))
            self.end_headers()
            self.wfile.write(answer.body)

    def log_message(self, *args):
        pass


class Receiver(http.server.ThreadingHTTPServer):
    """`answer(request)` returns an Answer, or None for a plain success."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"otlp+http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.requests = []
        self.answer = lambda request: None
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def script(self, *answers):
        """Gives these answers in turn, and then successes."""
        left = iter(answers)
        self.answer = lambda request: next(left, None)

    @property
    def accepted(self):
        return [request for request in self.requests if request.status == 200]

    def logs(self, kind="event"):
        return [log for request in self.accepted for log in request.logs
                if log["tracepointd.type"] == kind]

    def await_logs(self, count, kind="event"):
        harness.wait_for(lambda: len(self.logs(kind)) >= count, f"{count} of {kind}")
        return self.logs(kind)

    def points(self, name, **labels):
        return [(metric, point) for request in self.accepted
                for metric, attributes, point in request.points
                if metric.name == f"tracepointd.{name}" and labels.items() <= attributes.items()]

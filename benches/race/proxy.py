"""A loopback proxy that counts what passes through it, and delays it as a distant server would."""

import queue
import socket
import threading
import time
from contextlib import suppress

HTTP_METHODS = (b"GET /", b"PUT /", b"HEAD /", b"POST /", b"DELETE /")


class Proxy:
    def __init__(self, server: str, round_trip: float) -> None:
        host, port = server.rsplit(":", 1)
        self.server = (host, int(port))
        self.delay = round_trip / 2
        self.lock = threading.Lock()
        self.requests = self.sent = self.fetched = 0
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.listener.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def take_counts(self) -> tuple[int, float, float]:
        """HTTP requests, MB sent and MB fetched since the last call."""
        with self.lock:
            counts = (self.requests, self.sent / 1e6, self.fetched / 1e6)
            self.requests = self.sent = self.fetched = 0
        return counts

    def accept(self) -> None:
        while True:
            client, _ = self.listener.accept()
            server = socket.create_connection(self.server)
            for source, sink in ((client, server), (server, client)):
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self.carry, args=(source, sink, source is client), daemon=True).start()

    def carry(self, source: socket.socket, sink: socket.socket, upward: bool) -> None:
        """Bytes are held back but keep flowing, so the delay does not limit the bandwidth."""
        line: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
        threading.Thread(target=self.deliver, args=(line, sink), daemon=True).start()
        with suppress(OSError):
            while data := source.recv(1 << 20):
                with self.lock:
                    self.requests += upward and data.startswith(HTTP_METHODS)
                    self.sent += len(data) * upward
                    self.fetched += len(data) * (not upward)
                line.put((time.monotonic() + self.delay, data))
        line.put((time.monotonic() + self.delay, b""))

    @staticmethod
    def deliver(line: "queue.SimpleQueue[tuple[float, bytes]]", sink: socket.socket) -> None:
        with suppress(OSError):
            while True:
                due, data = line.get()
                time.sleep(max(0.0, due - time.monotonic()))
                if not data:
                    sink.shutdown(socket.SHUT_WR)
                    return
                sink.sendall(data)

"""A link of limited bandwidth to the tests' Kafka, on loopback."""

import socket
import threading
import time
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

HOST = "127.0.0.1"
PACKET_BYTES = 2**13


class SlowLink(ThreadingTCPServer):
    """All its connections share the bandwidth. Kafka's metadata is made to name the link's port."""

    daemon_threads = True

    def __init__(self, kafka, bytes_per_second):
        super().__init__((HOST, 0), Connection)
        self.kafka_port, self.port = int(kafka.address.split(":")[1]), self.server_address[1]
        self.address, self.bytes_per_second = f"{HOST}:{self.port}", bytes_per_second
        self._free_at, self._lock = 0.0, threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def carry(self, reply):
        with self._lock:
            start = max(self._free_at, time.monotonic())
            self._free_at = arrival = start + len(reply) / self.bytes_per_second
        time.sleep(max(arrival - time.monotonic(), 0))
        own, kafkas = (HOST.encode() + port.to_bytes(4) for port in (self.port, self.kafka_port))
        return reply.replace(kafkas, own)


class Connection(BaseRequestHandler):
    def handle(self):
        with socket.create_connection((HOST, self.server.kafka_port)) as kafka:
            threading.Thread(target=relay, args=(self.request, kafka, bytes), daemon=True).start()
            relay(kafka, self.request, self.server.carry)


def relay(sender, receiver, carry):
    with suppress(OSError):
        while packet := sender.recv(PACKET_BYTES):
            receiver.sendall(carry(packet))
        receiver.shutdown(socket.SHUT_RDWR)

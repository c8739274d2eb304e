"""scene.py COMM: does a little of everything under that name, for comparing tracers."""

import contextlib
import os
import signal
import socket
import sys
import tempfile
import time

import calls


def talk(family, host):
    with socket.socket(family) as server, socket.socket(family) as client:
        server.bind((host, 0))
        server.listen()
        address = server.getsockname()
        client.connect(address)
        with server.accept()[0] as peer:
            client.send(b"hello")
            peer.recv(5)
    with socket.socket(family) as client, contextlib.suppress(ConnectionRefusedError):
        client.connect(address)


def main():
    signal.signal(signal.SIGUSR1, lambda *_: None)
    calls.set_comm(sys.argv[1])
    signal.raise_signal(signal.SIGUSR1)
    for _ in range(5):
        time.sleep(0.005)
    talk(socket.AF_INET, b"127.0.0.1")
    with contextlib.suppress(OSError):  # a host without IPv6
        talk(socket.AF_INET6, b"::1")
    with tempfile.TemporaryFile(dir="/var/tmp", buffering=0) as file:
        file.write(bytes(9000))
        file.seek(-10, os.SEEK_END)
        os.fsync(file.fileno())
    if not (child := os.fork()):
        calls.set_comm("child")
        os._exit(0)
    os.waitpid(child, 0)
    calls.set_comm("done")


if __name__ == "__main__":
    main()

"""Recurses for a second of CPU time, in itself and in a forked child. Each prints its PID."""
import os
import time


def fib(n: int) -> int:
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def work() -> None:
    print(os.getpid(), flush=True)
    while time.process_time() < 1:
        fib(12)


def child() -> None:
    work()


def main() -> None:
    if os.fork() == 0:
        child()
    else:
        work()
        os.wait()


main()

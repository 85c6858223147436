"""take_turns.py HOW SECONDS: changes function every millisecond. It needs turns.c as ./turns.so."""
import _thread
import posix
import sys
import time

sys.path.insert(0, posix.getcwd())
import turns

US = 1000


def plain_a():
    turns.spin_a(US)  # line of a


class Worker:
    def method_b(self):
        unused = [
            US,
        ]
        turns.spin_b(US)  # line of b


def größe_c(value):
    return turns.spin_c(US)


def generator_a():
    while True:
        yield turns.spin_a(US)


async def coroutine_b():
    turns.spin_b(US)


async def awaits():
    await coroutine_b()


def plain(end):
    generator = generator_a()
    while time.monotonic() < end:
        plain_a()
        Worker().method_b()
        sorted([0], key=größe_c)
        next(generator)
        try:
            awaits().send(None)
        except StopIteration:
            pass


def threads(end):
    done = _thread.allocate_lock()
    done.acquire()

    def in_thread():
        plain(end)
        done.release()

    _thread.start_new_thread(in_thread, ())
    plain(end)
    done.acquire()


def forks(end):
    while time.monotonic() < end:
        if posix.fork() == 0:
            plain(time.monotonic() + 0.02)
            posix._exit(0)
        posix.wait()


def freed(end):
    """Each code object lives for a millisecond, and the next takes its address."""
    while time.monotonic() < end:
        for letter in "abc":
            names = {"turns": turns}
            exec(f"def made_{letter}(): turns.spin_{letter}({US})\nmade_{letter}()", names)
            names.clear()


def deep(end, depth=300):
    return deep(end, depth - 1) if depth else plain(end)


def counts(end):
    while time.monotonic() < end:
        total = 0
        for number in range(10000):
            total += number * number % 7  # hot line


def sleeper(seconds):
    time.sleep(seconds)


def naps(end):
    _thread.start_new_thread(sleeper, (600,))
    time.sleep(0.05)
    posix.close(posix.open("ready", posix.O_CREAT))
    while time.monotonic() < end:
        time.sleep(0.01)  # line of the nap


def serves(end):
    posix.close(posix.open("ready", posix.O_CREAT))
    threads(end)


time.sleep(0.2)  # for krec to notice it, even on a busy machine
globals()[sys.argv[1]](time.monotonic() + float(sys.argv[2]))

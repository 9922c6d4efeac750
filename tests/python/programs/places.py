"""Launches from every kind of frame. Each launch has a kernel of its own, and prints where the
interpreter itself says that it is."""

import asyncio
import json
import sys
import threading

from driver import arguments, cuda

launch = cuda.cuLaunchKernel
places = {}


def here():
    frame, name = sys._getframe(1), f"kernel_{len(places)}"
    code = frame.f_code
    function = getattr(code, "co_qualname", code.co_name)
    places[name] = {"function": function, "file": code.co_filename, "line": frame.f_lineno}
    return arguments(name)


def generator():
    for _ in range(2):
        yield launch(*here())


async def coroutine():
    await asyncio.sleep(0)
    launch(*here())


class Layer:
    def __init__(self):
        launch(*here())

    def größe(self):
        try:
            raise ValueError
        except ValueError:
            launch(*here())
        finally:
            launch(*here())


def recursion(depth):
    return recursion(depth - 1) if depth else launch(*here())


def hot(turn):
    """The interpreter rewrites its instructions once it has run often."""
    if turn % 250 == 0:
        launch(*here())


launch(*here())
list(generator())
asyncio.run(coroutine())
Layer().größe()
[launch(*here()) for _ in range(2)]
sorted([1], key=lambda _: launch(*here()))
recursion(700)
for turn in range(1000):
    hot(turn)
thread = threading.Thread(target=recursion, args=[1])
thread.start()
thread.join()
# Each code object is freed before the next is made, mostly at the same address.
for gap in (0, 1, 2, 3, 200, 70_000):
    exec(compile("\n" * gap + "launch(*here())", "made.py", "exec"))
for name in ("one.py", "two.py", "模型.py", "🚀.py"):
    exec(compile("x = 1\n" * 300 + "launch(*here())", name, "exec"))
print(json.dumps(places))

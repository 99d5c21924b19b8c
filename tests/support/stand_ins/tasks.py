"""Functions for worker processes, which cannot import a test module."""

import os
import signal
import time

from bovw_sft.errors import UserError


def slower_first(number):
    time.sleep(0.02 * (number % 3 == 0))
    return number * number, os.getpid()


def refuse(name):
    raise UserError(f"{name} is wrong")


def die(_):
    os.kill(os.getpid(), signal.SIGKILL)


def thread_counts(_):
    import cv2
    from threadpoolctl import threadpool_info

    return {cv2.getNumThreads(), *(library["num_threads"] for library in threadpool_info())}

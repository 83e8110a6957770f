import threading
import time

from torchkiln.graph.gate import Gate, priorities
from torchkiln.steps.step import Step


def test_a_short_step_outranks_a_long_one_if_a_longer_one_waits_for_it():
    generate, lone = Step("Generate", "a", "a", print), Step("Compile", "b", "b", print)
    user = Step("Compile", "c", "c", print, needs=(generate,))
    seconds = {generate: 1, lone: 30, user: 40}
    assert priorities([generate, lone, user], seconds) == {generate: 41, lone: 30, user: 40}


def test_waiting_work_starts_longest_first():
    gate, order = Gate(1), []

    def work(priority):
        with gate.slot(priority):
            order.append(priority)

    threads = [threading.Thread(target=work, args=(priority,)) for priority in (2, 9, 1, 5)]
    with gate.slot(0):
        for thread in threads:
            thread.start()
        while len(gate._waiting) < len(threads):
            time.sleep(0.001)
    for thread in threads:
        thread.join()
    assert order == [9, 5, 2, 1]

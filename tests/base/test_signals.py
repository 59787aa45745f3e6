import subprocess
import sys

START_A_PROCESS = """
import multiprocessing, signal
from broker.base.signals import holding_ctrl_c

with holding_ctrl_c():
    multiprocessing.get_context("spawn").Process().start()
    assert signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, [])
"""


def test_ctrl_c_stays_held_while_a_programs_first_process_starts():
    program = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    subprocess.run([sys.executable, "-c", program + START_A_PROCESS], check=True)

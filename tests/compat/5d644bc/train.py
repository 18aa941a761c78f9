import sys
import time


def step():
    time.sleep(0.003)


assert len(sys.argv) > 1
while True:
    step()

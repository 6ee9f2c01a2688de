"""Scores a run on SUN RGB-D."""

from data_prep.sunrgbd import SOURCE
from experiments.public_data import eval_main

if __name__ == "__main__":
    eval_main(SOURCE)

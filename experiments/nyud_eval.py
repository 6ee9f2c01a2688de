"""Scores a run on NYUDv2."""

from data_prep.nyud import SOURCE
from experiments.public_data import eval_main

if __name__ == "__main__":
    eval_main(SOURCE)

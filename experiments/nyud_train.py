"""Trains teacher and student on NYUDv2."""

from data_prep.nyud import SOURCE
from experiments.public_data import train_main

if __name__ == "__main__":
    train_main(SOURCE)

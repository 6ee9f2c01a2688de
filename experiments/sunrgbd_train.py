"""Trains teacher and student on SUN RGB-D."""

from data_prep.sunrgbd import SOURCE
from experiments.public_data import train_main

if __name__ == "__main__":
    train_main(SOURCE)
